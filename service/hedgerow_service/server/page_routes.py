"""The routes that feed the page. They only read, and are no public interface: use gRPC."""

import json
import time
from collections.abc import Callable
from weakref import WeakKeyDictionary

from aiohttp import web

from hedgerow.errors import InputError
from hedgerow.view import View
from hedgerow_service import limits
from hedgerow_service.host import Host
from hedgerow_service.host.results import Current
from hedgerow_service.monitoring import panels
from hedgerow_service.server.access import Access, Grant, Role

MODELS_LISTED = 100

_REST_SECONDS_MIN = 1
_REST_SECONDS_MAX = 60
_CPU_SHARE = 0.002  # of one core, for each part of the page
_OVERVIEW_CPU_SHARE = 0.008
_PANELS = {
    "overview": panels.overview,
    "rules": panels.rules,
    "tree": panels.tree,
    "form": panels.form,
}


class Api:
    def __init__(self, host: Host, access: Access) -> None:
        self._host, self._access = host, access
        self._states = WeakKeyDictionary[View, str]()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/_page/models", self._models),
            web.get(f"/_page/models/{{model}}/{{panel:{'|'.join(_PANELS)}}}", self._panel),
            web.post("/_page/models/{model}/answer", self._answer),
        ]

    async def _models(self, request: web.Request) -> web.Response:
        """Only models that are in memory get a state: listing loads none."""
        grant, search = self._grant(request), request.query.get("search", "").casefold()
        names: list[str] = []
        after = ""
        while len(names) <= MODELS_LISTED:
            page = await self._host.names(after, limits.PAGE_SIZE_MAX)
            names += [name for name in page if grant.covers(name) and search in name.casefold()]
            if len(page) < limits.PAGE_SIZE_MAX:
                break
            after = page[-1]
        views = {model.name: model.view for model in self._host.figures().models}
        return await self._reply(
            lambda: {
                "models": [
                    {"name": name, "state": self._state(views[name]) if name in views else None}
                    for name in names[:MODELS_LISTED]
                ],
                "more": len(names) > MODELS_LISTED,
            }
        )

    def _state(self, view: View) -> str:
        if view not in self._states:
            self._states[view] = panels.state(view)
        return self._states[view]

    async def _panel(self, request: web.Request) -> web.Response:
        view, revision, stale = await self._read(request)
        seen = f"{revision}:{stale}"
        if request.query.get("seen") == seen:
            return web.Response(status=204)
        panel = _PANELS[request.match_info["panel"]]
        return await self._reply(
            lambda: panel(view, request.query) | {"seen": seen, "stale": stale},
            _OVERVIEW_CPU_SHARE if panel is panels.overview else _CPU_SHARE,
        )

    async def _answer(self, request: web.Request) -> web.Response:
        view = (await self._read(request)).view
        try:
            question = json.loads(await request.read())
        except (ValueError, RecursionError) as error:
            raise InputError(f"the request is not JSON: {error}") from None
        return await self._reply(lambda: panels.answer(view, question))

    def _grant(self, request: web.Request) -> Grant:
        return self._access.authenticate(request.headers.get("Authorization"))

    async def _read(self, request: web.Request) -> Current:
        name = request.match_info["model"]
        self._grant(request).require(Role.READ, name)
        return await self._host.peek(name)

    async def _reply(
        self, make: Callable[[], panels.Json], cpu_share: float = _CPU_SHARE
    ) -> web.Response:
        """Each reply says when to ask again, so that an open page takes little from learning."""

        def work() -> str:
            began = time.thread_time()
            reply = make()
            rest = max(_REST_SECONDS_MIN, (time.thread_time() - began) / cpu_share)
            return json.dumps(reply | {"rest_seconds": min(rest, _REST_SECONDS_MAX)})

        return web.json_response(text=await self._host.compute(work))
