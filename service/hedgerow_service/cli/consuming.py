"""`hedgerow consume`: its arguments and help. The work is in `consumer`."""

import os
from typing import Annotated

from hedgerow.errors import InputError
from hedgerow_service.cli.flags import AsJson, ModelName, Notation, Remote, Training, option


def consume(
    model: ModelName,
    *,
    url: Annotated[str, option("--from", "The Redis that has the stream.", "URL")],
    key: Annotated[str, option("--stream", "The stream's key.", "KEY")],
    training: Training,
    group: Annotated[
        str | None, option("--group", "The consumer group; by default hedgerow-MODEL.", "NAME")
    ] = None,
    dead_letters: Annotated[
        str | None, option("--dead-letters", "Gets the bad messages; by default KEY:dead.", "KEY")
    ] = None,
    once: Annotated[bool, option("--once", "Stop when no message is left.")] = False,
    as_json: AsJson = False,
    notation: Notation,
    remote: Remote,
) -> None:
    """A message has a field for each column, or one field that holds a JSON object."""
    from hedgerow_service.cli.consumer import Consumer
    from hedgerow_service.store.redis_stream import Stream
    from hedgerow_service.store.redis_url import parse

    if not url.startswith(("redis:", "rediss:", "redis+", "rediss+")):
        raise InputError("--from takes a Redis URL, such as redis://127.0.0.1:6379")
    sentinel_password = os.environ.get("HEDGEROW_SENTINEL_PASSWORD", "").rstrip("\r\n")
    address = parse(url.strip(), None, sentinel_password or None)
    stream = Stream(address, key, group or f"hedgerow-{model}", dead_letters)
    with remote.connect() as client:
        Consumer(client.model(model), stream, training, notation.dialect(), as_json).run(once)
