"""Gets commands to the Redis that owns a key, all on one connection, and at most once.

redis-py's own clients resend after a lost reply and may split a pipeline over connections. The
first would append twice; the second makes WAIT vouch for nothing. So only its pools are used.
"""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from typing import Any

from redis import exceptions
from redis.asyncio import Connection, ConnectionPool, SSLConnection
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel, SentinelConnectionPool
from redis.backoff import NoBackoff
from redis.crc import key_slot

from hedgerow_service.errors import HedgerowError, StoreFullError, UnavailableError
from hedgerow_service.store.redis_url import RedisAddress

_log = logging.getLogger(__name__)

Command = Sequence[str | bytes | memoryview | int | float]

_CONNECTIONS_MAX = 64  # to each Redis
_SLOT_MOVE_PAUSE_SECONDS = 0.02
_SLOT_MOVING = (exceptions.AskError, exceptions.TryAgainError)  # MOVED is a kind of ASK


class Link:
    """The connections to one Redis."""

    def __init__(self, pool: ConnectionPool, address: RedisAddress) -> None:
        self.pool = pool
        self._address = address
        self._turns = asyncio.Semaphore(_CONNECTIONS_MAX)

    async def exchange(self, commands: Sequence[Command], size: int = 0) -> list[Any]:
        """Send commands together. An error reply is returned in its place, not raised."""
        seconds = self._address.seconds_for(size)
        try:
            async with asyncio.timeout(seconds), self._turns:
                connection = await self.pool.get_connection()  # type: ignore[no-untyped-call]
                try:
                    await connection.send_packed_command(connection.pack_commands(commands))
                    return [await _reply(connection) for _ in commands]
                except BaseException:
                    await connection.disconnect(nowait=True)  # replies may still be on their way
                    raise
                finally:
                    await self.pool.release(connection)
        except TimeoutError:
            raise self.failure(f"no reply within {seconds:.3g} s") from None
        except exceptions.AuthenticationError:
            raise self.failure("the password is missing or wrong") from None
        except exceptions.MaxConnectionsError:
            raise self.failure("too many connections") from None
        except (exceptions.RedisError, OSError) as error:
            # Sentinel's own message lists its clients with their arguments.
            raise self.failure(str(error).split(" : ")[0]) from None

    def failure(self, cause: object) -> HedgerowError:
        where = f"{self._address.role} {self._address.description}"
        if isinstance(cause, exceptions.OutOfMemoryError):
            return StoreFullError(f"{where} is at its maxmemory; raise it, or delete a model")
        return UnavailableError(f"{where} is unavailable: {cause}")


async def _reply(connection: Connection) -> Any:
    try:
        return await connection.read_response()
    except exceptions.ResponseError as error:
        return error


def first_error(replies: Sequence[Any]) -> Exception | None:
    return next((reply for reply in replies if isinstance(reply, Exception)), None)


class Links:
    """One Redis, or the master that a Sentinel group names."""

    def __init__(self, address: RedisAddress) -> None:
        self._address = address
        self._sentinel: Sentinel | None = None
        self._links: dict[tuple[str, int], Link] = {}

    async def owner(self, key: str) -> Link:
        return self._link(self._address.nodes[0])

    async def masters(self) -> list[Link]:
        return [await self.owner("")]

    def distrust(self) -> None:
        """Note that a key was not where it was thought to be."""

    async def run(self, key: str, commands: Sequence[Command], size: int = 0) -> list[Any]:
        """Run commands that concern one model, waiting while its slot moves between masters."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._address.timeout
        while True:
            link = await self.owner(key)
            try:
                replies = await link.exchange(commands, size)
            except UnavailableError:
                self.distrust()
                raise
            error = first_error(replies)
            if error is None:
                return replies
            self.distrust()
            # A redirection aborts the transaction, so nothing ran and sending again is safe.
            if not isinstance(error, _SLOT_MOVING) or loop.time() > deadline:
                raise link.failure(error)
            await asyncio.sleep(_SLOT_MOVE_PAUSE_SECONDS)

    async def close(self) -> None:
        for link in self._links.values():
            with contextlib.suppress(exceptions.RedisError, OSError):
                await link.pool.disconnect()
        for client in self._sentinel.sentinels if self._sentinel else ():
            await client.aclose()

    def _link(self, node: tuple[str, int]) -> Link:
        if node not in self._links:
            self._links[node] = Link(self._pool(*node), self._address)
        return self._links[node]

    def _pool(self, host: str, port: int) -> ConnectionPool:
        address = self._address
        shared: dict[str, Any] = {
            "protocol": 2,
            "retry": Retry(NoBackoff(), 0),
            "socket_keepalive": True,
            "socket_connect_timeout": address.timeout / 4,  # leaves time to try another node
            **(address.tls or {}),
        }
        own: dict[str, Any] = shared | {
            "db": address.db,
            "username": address.username,
            "password": address.password,
            "socket_timeout": None,
            "socket_read_size": 1 << 20,
        }
        tls = address.tls is not None
        if address.kind != "sentinel":
            kind = SSLConnection if tls else Connection
            return ConnectionPool(connection_class=kind, host=host, port=port, **own)
        asking = {
            "username": address.sentinel_username,
            "password": address.sentinel_password,
            "socket_timeout": address.timeout / 4,
        }
        self._sentinel = Sentinel(address.nodes, sentinel_kwargs=shared | asking | {"ssl": tls})
        return SentinelConnectionPool(  # type: ignore[no-untyped-call]
            address.group, self._sentinel, ssl=tls, **own
        )


class ClusterLinks(Links):
    """The masters of a Redis Cluster, by slot."""

    def __init__(self, address: RedisAddress) -> None:
        super().__init__(address)
        self._slots: list[tuple[range, Link]] = []
        self._survey: asyncio.Task[None] | None = None

    async def owner(self, key: str) -> Link:
        await self.masters()
        slot = key_slot(key.encode())
        for slots, link in self._slots:
            if slot in slots:
                return link
        self.distrust()
        raise UnavailableError(f"no master of {self._address.description} serves slot {slot}")

    async def masters(self) -> list[Link]:
        if not self._slots:
            await self._read_slots()
        return list(dict.fromkeys(link for _, link in self._slots))

    def distrust(self) -> None:
        # In the background, so that a dead master does not hold up the models on the others.
        if self._survey is None or self._survey.done():
            self._survey = asyncio.create_task(self._refresh())

    async def close(self) -> None:
        if self._survey:
            self._survey.cancel()
        await super().close()

    async def _refresh(self) -> None:
        try:
            await self._read_slots()
        except UnavailableError:
            pass  # the calls that need the cluster report it
        except Exception:
            _log.exception("reading the slots of %s failed", self._address.description)

    async def _read_slots(self) -> None:
        failure: HedgerowError
        for node in dict.fromkeys([*self._links, *self._address.nodes]):
            link = self._link(node)
            try:
                [ranges] = await link.exchange([("CLUSTER", "SLOTS")])
            except UnavailableError as error:
                failure = error
            else:
                if ranges and not isinstance(ranges, Exception):
                    self._slots = [
                        (range(low, high + 1), self._link(_endpoint(master, node[0])))
                        for low, high, master, *_ in ranges
                    ]
                    return
                failure = link.failure(ranges or "the cluster has no slots assigned")
            self._links[node] = self._links.pop(node)  # ask it last next time
        raise failure


def _endpoint(announced: Sequence[Any], asked: str) -> tuple[str, int]:
    """Where a node of CLUSTER SLOTS is. No host means the host that was asked."""
    host, port, _, *rest = announced
    if host == b"?":  # it should give a host name and has none, so its address comes after
        details = dict(zip(rest[0][::2], rest[0][1::2], strict=True)) if rest else {}
        host = details.get(b"ip")
    return host.decode() if host else asked, port


def links_to(address: RedisAddress) -> Links:
    return (ClusterLinks if address.kind == "cluster" else Links)(address)
