"""Times the calls to a store."""

import inspect
import time
from collections.abc import Callable
from typing import Any, cast

from hedgerow_service.store.base import Store


class _Timed:
    def __init__(self, store: Store, observe: Callable[[str, float, bool], None]) -> None:
        self._store = store
        self._observe = observe

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._store, name)
        if not inspect.iscoroutinefunction(member):
            return member

        async def call(*arguments: object, **options: object) -> object:
            began = time.perf_counter()
            try:
                result = await member(*arguments, **options)
            except Exception:
                self._observe(name, time.perf_counter() - began, False)
                raise
            self._observe(name, time.perf_counter() - began, True)
            return result

        setattr(self, name, call)
        return call


def timed(store: Store, observe: Callable[[str, float, bool], None]) -> Store:
    """The same store, telling `observe` each call's name, seconds and success."""
    return cast(Store, _Timed(store, observe))
