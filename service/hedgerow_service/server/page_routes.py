"""The routes that feed the page. They only read, and are no public interface: use the RPCs."""

import json
import time
from collections.abc import Callable, Hashable
from weakref import WeakKeyDictionary

from aiohttp import web

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.view import View
from hedgerow_service import limits
from hedgerow_service.host import Host
from hedgerow_service.host.reads import Proceed
from hedgerow_service.host.results import Current
from hedgerow_service.monitoring import panels
from hedgerow_service.results import Pending
from hedgerow_service.revision import Revision
from hedgerow_service.server.access import Access, Grant, Role
from hedgerow_service.server.json_body import check_shape, read_body
from hedgerow_service.server.suspects import SUSPECTS_DEFAULT, find_suspects

MODELS_LISTED = 100
OBJECTS_REVIEWED = 10

_REST_SECONDS_MIN = 1
_REST_SECONDS_MAX = 60
_LIVE_REST_SECONDS_MAX = 3  # The list of states and the queue mislead when they are old.
_CPU_SHARE = 0.002  # Each part of the page may take this share of one core.
_OVERVIEW_CPU_SHARE = 0.008
_LIST = ""  # The list takes its turn among the reads of models under this name, which none has.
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
            web.post("/_page/models/{model}/review", self._review),
            web.post("/_page/models/{model}/suspects", self._suspects),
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
            rest_seconds_max=_LIVE_REST_SECONDS_MAX,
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
        question = await self._body(request)
        if isinstance(features := question.get("features"), dict):
            batch = await self._host.encoders.encoded(current.view, Batch.from_objects([features]))
            question["features"] = batch.objects[0]
        return await self._reply(name, lambda _: panels.answer(current.view, question))

    async def _review(self, request: web.Request) -> web.Response:
        asked = request.match_info["model"]
        name, _ = await self._read(request)
        skipped = (await self._body(request)).get("skipped", [])
        if not isinstance(skipped, list):
            raise InputError('send a JSON object such as {"skipped": ["T-1"]}')
        waiting, passed = await self._waiting(asked, request.query, set(map(str, skipped)))
        current = await self._host.registry.read(asked)  # It has the labels of other servers too.
        about = {"skipped": passed, "incarnation": Revision.parse(current.revision).incarnation}
        return await self._reply(
            name,
            lambda proceed: panels.review(current.view, waiting, proceed) | about,
            rest_seconds_max=_LIVE_REST_SECONDS_MAX,
        )

    async def _suspects(self, request: web.Request) -> web.Response:
        asked = request.match_info["model"]
        name, _ = await self._read(request)
        sent = (await self._body(request)).get("confirmed", [])
        if not isinstance(sent, list):
            raise InputError(
                'send a JSON object such as {"confirmed": [["T-1", "bug", "billing"]]}'
            )
        confirmed = {tuple(map(str, one)) for one in sent if isinstance(one, list)}
        current = await self._host.registry.read(asked)  # It has other servers' corrections too.
        found = await find_suspects(self._host, asked, current, SUSPECTS_DEFAULT + len(confirmed))
        fresh = [one for one in found if (one.id, one.label, one.likely) not in confirmed]
        about = {"confirmed": len(found) - len(fresh)}
        return await self._reply(
            name, lambda _: panels.suspects(current.view, fresh[:SUSPECTS_DEFAULT]) | about
        )

    async def _waiting(
        self, name: str, query: panels.Query, skipped: set[str]
    ) -> tuple[list[Pending], int]:
        """The first objects that were not skipped, and how many skipped ones were passed."""
        found: list[Pending] = []
        token, passed = "", 0
        while True:
            page, token = await self._host.review.queue(
                name,
                min(OBJECTS_REVIEWED + len(skipped), limits.PAGE_SIZE_MAX),
                by=query.get("order") or "doubt",
                class_name=query.get("class", ""),
                page_token=token,
            )
            found += [one for one in page if one.id not in skipped]
            passed += sum(one.id in skipped for one in page)
            if len(found) >= OBJECTS_REVIEWED or not token:
                return found[:OBJECTS_REVIEWED], passed

    async def _body(self, request: web.Request) -> panels.Json:
        """Anything but an object counts as an empty one, whose reader says what it lacks."""
        data = await read_body(request)

        def parse() -> object:
            check_shape(data)
            try:
                return json.loads(data)
            except ValueError as error:
                raise InputError(f"the request is not JSON: {error}") from None

        parsed = await self._host.runtime.compute(parse)
        return parsed if isinstance(parsed, dict) else {}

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
        rest_seconds_max: float = _REST_SECONDS_MAX,
    ) -> web.Response:
        """Each reply says when to ask again, so that an open page takes little from learning."""

        def work(proceed: Proceed) -> str:
            began = time.thread_time()
            reply = make(proceed)
            rest = max(_REST_SECONDS_MIN, (time.thread_time() - began) / cpu_share)
            return json.dumps(reply | {"rest_seconds": min(rest, rest_seconds_max)})

        return web.json_response(text=await self._host.reads.run(name, key, work))
