"""The data behind the page."""

from aiohttp import web

from hedgerow_service.access import Access
from hedgerow_service.host import Host


class Api:
    def __init__(self, host: Host, access: Access) -> None:
        self._host, self._access = host, access

    def routes(self) -> list[web.RouteDef]:
        return []
