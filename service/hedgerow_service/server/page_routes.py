"""The routes that feed the page. They only read, and are no public interface: use the RPCs."""

import json
import time
from collections.abc import Callable, Hashable
from weakref import WeakKeyDictionary

from aiohttp import web

from hedgerow.errors import InputError
from hedgerow.view import View
from hedgerow_service import limits
from hedgerow_service.host import Host
from hedgerow_service.host.reads import Proceed
from hedgerow_service.host.results import Current
from hedgerow_service.monitoring import panels
from hedgerow_service.server.access import Access, Grant, Role

MODELS_LISTED = 100

_REST_SECONDS_MIN = 1
_REST_SECONDS_MAX = 60
_CPU_SHARE = 0.002  # of one core, for each part of the page
_OVERVIEW_CPU_SHARE = 0.008
_LIST = ""  # takes its turn among the models that are read, under no model's name
_PANELS = {
    "overview": panels.overview,
    "rules": panels.rules,
    "tree": panels.tree,
    "form": panels.form,
}


class PageRoutes:
    def __init__(self, host: Host, access: Access, grpc_address: str) -> None:
        self._host, self._access, self._grpc_address = host, access, grpc_address
        self._states = WeakKeyDictionary[View, str]()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/_page/session", self._session),
            web.get("/_page/models", self._models),
            web.get(f"/_page/models/{{model}}/{{panel:{'|'.join(_PANELS)}}}", self._panel),
            web.post("/_page/models/{model}/answer", self._answer),
        ]

    async def _session(self, request: web.Request) -> web.Response:
        """Costs nothing, so the page also asks it to learn whether the server still answers."""
        role = self._grant(request).role.name.lower()
        about = {"role": role, "grpc_address": self._grpc_address, "tls": request.secure}
        return web.json_response(about | {"open": self._access.open})

    async def _models(self, request: web.Request) -> web.Response:
        """Only models that are in memory have a state. The page loads others if there is `room`."""
        grant, search = self._grant(request), request.query.get("search", "").casefold()
        names: list[str] = []
        after = ""
        while len(names) <= MODELS_LISTED:
            page = await self._host.models.names(after, limits.PAGE_SIZE_MAX)
            names += [name for name in page if grant.covers(name) and search in name.casefold()]
            if len(page) < limits.PAGE_SIZE_MAX:
                break
            after = page[-1]
        figures = self._host.registry.figures()
        views = {model.name: model.view for model in figures.models}

        def item(name: str) -> panels.Json:
            if trouble := figures.health.troubles.get(name):
                return {
                    "name": name,
                    "state": "lost" if trouble.kind == "lost" else "stuck",
                    "trouble": trouble.cause,
                }
            return {"name": name, "state": self._state(views[name]) if name in views else None}

        return await self._reply(
            _LIST,
            lambda _: {
                "models": list(map(item, names[:MODELS_LISTED])),
                "more": len(names) > MODELS_LISTED,
                "room": 2 * figures.memory_bytes < figures.memory_budget,
            },
        )

    def _state(self, view: View) -> str:
        if view not in self._states:
            self._states[view] = panels.state(view)
        return self._states[view]

    async def _panel(self, request: web.Request) -> web.Response:
        name, current = await self._read(request)
        seen = f"{current.revision}:{current.stale}"
        query = {key: value for key, value in request.query.items() if key != "seen"}
        if request.query.get("seen") == seen:
            return web.Response(status=204)
        panel = _PANELS[request.match_info["panel"]]
        return await self._reply(
            name,
            lambda proceed: (
                panel(current.view, query, proceed) | {"seen": seen, "stale": current.stale}
            ),
            key=(request.path, seen, *query.items()),
            cpu_share=_OVERVIEW_CPU_SHARE if panel is panels.overview else _CPU_SHARE,
        )

    async def _answer(self, request: web.Request) -> web.Response:
        name, current = await self._read(request)
        try:
            question = json.loads(await request.read())
        except (ValueError, RecursionError) as error:
            raise InputError(f"the request is not JSON: {error}") from None
        return await self._reply(name, lambda _: panels.answer(current.view, question))

    def _grant(self, request: web.Request) -> Grant:
        return self._access.authenticate(request.headers.get("Authorization"))

    async def _read(self, request: web.Request) -> tuple[str, Current]:
        """The model's name without any version, and the state that was asked for."""
        asked = request.match_info["model"]
        name, _ = limits.split_version(asked)
        self._grant(request).require(Role.READ, name)
        return name, await self._host.registry.peek(asked)

    async def _reply(
        self,
        name: str,
        make: Callable[[Proceed], panels.Json],
        key: Hashable = None,
        cpu_share: float = _CPU_SHARE,
    ) -> web.Response:
        """Each reply says when to ask again, so that an open page takes little from learning."""

        def work(proceed: Proceed) -> str:
            began = time.thread_time()
            reply = make(proceed)
            rest = max(_REST_SECONDS_MIN, (time.thread_time() - began) / cpu_share)
            return json.dumps(reply | {"rest_seconds": min(rest, _REST_SECONDS_MAX)})

        return web.json_response(text=await self._host.reads.run(name, key, work))
