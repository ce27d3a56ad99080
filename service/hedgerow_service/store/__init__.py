"""Where logs and checkpoints are kept: SQLite in a folder, or Redis."""

from pathlib import Path

import platformdirs

from hedgerow_service.errors import InputError
from hedgerow_service.store.base import Store

__all__ = ["Store", "open_store"]


def open_store(
    location: str | None,
    *,
    password: str | None = None,
    sentinel_password: str | None = None,
    wait_replicas: int = 0,
) -> Store:
    """Choose the store that a `--store` value names. Nothing is connected until it is opened."""
    if wait_replicas < 0:
        raise InputError(f"cannot wait for {wait_replicas} replicas")
    if location and "://" in location:
        from hedgerow_service.store.redis import RedisStore
        from hedgerow_service.store.redis_url import parse

        return RedisStore(parse(location, password, sentinel_password), wait_replicas)
    if wait_replicas:
        raise InputError("waiting for replicas needs a Redis store; the embedded one has none")
    from hedgerow_service.store.sqlite import SqliteStore

    return SqliteStore(Path(location or platformdirs.user_data_dir("hedgerow")).expanduser())
