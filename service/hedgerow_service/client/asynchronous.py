"""The client for asyncio."""

from typing import Self

from hedgerow_service.client.channel import Target, Tls
from hedgerow_service.client.model import AsyncModel
from hedgerow_service.client.session import Session
from hedgerow_service.client.transport import AsyncTransport
from hedgerow_service.config import ServerConfig
from hedgerow_service.v1 import service_pb2 as pb


class AsyncClient:
    """A connection to a server. Close it, or use it in `async with`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def model(self, name: str, *, revision: str = "") -> AsyncModel:
        """A handle, with no call made. Reads see `revision`, such as another client's, or later."""
        if revision:
            self._session.note_revision(name, revision)
        return AsyncModel(self._session, name)

    async def list_models(self) -> list[str]:
        """The names of the models that this client may read, in order."""
        names: list[str] = []
        request = pb.ListModelsRequest()
        while True:
            page = await self._session.call("ListModels", request)
            names += page.models
            if not page.next_page_token:
                return names
            request.page_token = page.next_page_token

    async def close(self) -> None:
        """End the connection and any calls on it."""
        await self._session.transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def connect_async(
    address: str = ServerConfig.listen,
    *,
    token: str | None = None,
    tls: Tls | None = None,
    timeout: float = 30,
    retry_seconds: float = 10,
    read_your_writes: bool = True,
) -> AsyncClient:
    """As `connect`, for asyncio. Call it inside the event loop that will use the client."""
    target = Target(address, token, tls, timeout, retry_seconds)
    return AsyncClient(Session(AsyncTransport(target), read_your_writes))
