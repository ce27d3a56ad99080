"""The blocking client: the asyncio one's methods, run on a transport that never suspends."""

import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from hedgerow_service.client.asynchronous import AsyncClient
from hedgerow_service.client.blocking_transport import BlockingTransport
from hedgerow_service.client.channel import Target, Tls
from hedgerow_service.client.model import AsyncModel
from hedgerow_service.client.session import Session
from hedgerow_service.client.transport import run_without_loop
from hedgerow_service.config import ServerConfig

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _blocking(
    method: Callable[Concatenate[Any, _P], Awaitable[_T]],
) -> Callable[Concatenate[Any, _P], _T]:
    @functools.wraps(method)
    def run(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return run_without_loop(method(self._inner, *args, **kwargs))

    return run


def _iterating(
    method: Callable[Concatenate[Any, _P], AsyncGenerator[_T, None]],
) -> Callable[Concatenate[Any, _P], Generator[_T, None, None]]:
    @functools.wraps(method)
    def run(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> Generator[_T, None, None]:
        items = method(self._inner, *args, **kwargs)
        try:
            while (item := run_without_loop(anext(items, None))) is not None:
                yield item
        finally:
            run_without_loop(items.aclose())

    return run


class Model:
    """A handle on a named model. Any number of threads may share it."""

    def __init__(self, inner: AsyncModel) -> None:
        self.name = inner.name
        self._inner = inner

    @property
    def revision(self) -> str:
        """The revision of this client's latest write to the model; empty if it has made none."""
        return self._inner.revision

    create = _blocking(AsyncModel.create)
    info = _blocking(AsyncModel.info)
    file_batches = _blocking(AsyncModel.file_batches)
    delete = _blocking(AsyncModel.delete)
    learn = _blocking(AsyncModel.learn)
    learn_many = _blocking(AsyncModel.learn_many)
    learn_stream = _iterating(AsyncModel.learn_stream)
    classify = _blocking(AsyncModel.classify)
    classify_many = _blocking(AsyncModel.classify_many)
    classify_arrays = _blocking(AsyncModel.classify_arrays)
    classify_stream = _iterating(AsyncModel.classify_stream)
    label = _blocking(AsyncModel.label)
    label_many = _blocking(AsyncModel.label_many)
    label_older = _blocking(AsyncModel.label_older)
    forget = _blocking(AsyncModel.forget)
    forget_many = _blocking(AsyncModel.forget_many)
    review_queue = _blocking(AsyncModel.review_queue)
    concepts = _blocking(AsyncModel.concepts)
    class_tree = _blocking(AsyncModel.class_tree)
    concept_tree = _blocking(AsyncModel.concept_tree)
    stats = _blocking(AsyncModel.stats)
    events = _blocking(AsyncModel.events)
    watch = _iterating(AsyncModel.watch)
    update = _blocking(AsyncModel.update)
    trial = _blocking(AsyncModel.trial)
    suspects = _blocking(AsyncModel.suspects)
    save = _blocking(AsyncModel.save)
    versions = _blocking(AsyncModel.versions)
    delete_version = _blocking(AsyncModel.delete_version)
    rollback = _blocking(AsyncModel.rollback)
    actions = _blocking(AsyncModel.actions)
    inspect = _blocking(AsyncModel.inspect)
    repair = _blocking(AsyncModel.repair)
    export_to = _blocking(AsyncModel.export_to)
    import_from = _blocking(AsyncModel.import_from)


class Client:
    """A connection to a server. Close it, or use it in `with`."""

    def __init__(self, inner: AsyncClient) -> None:
        self._inner = inner

    def model(self, name: str, *, revision: str = "") -> Model:
        """A handle, with no call made. Reads see `revision`, such as another client's, or later."""
        return Model(self._inner.model(name, revision=revision))

    list_models = _blocking(AsyncClient.list_models)
    close = _blocking(AsyncClient.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(
    address: str = ServerConfig.listen,
    *,
    token: str | None = None,
    tls: Tls | None = None,
    timeout: float = 30,
    retry_seconds: float = 10,
    read_your_writes: bool = True,
) -> Client:
    """Make a client for HOST:PORT, which connects at its first call.

    `timeout` is the deadline of each call, or of each reply on a stream. An unavailable or busy
    server is tried again for `retry_seconds`, with the same request id.
    """
    target = Target(address, token, tls, timeout, retry_seconds)
    return Client(AsyncClient(Session(BlockingTransport(target), read_your_writes)))
