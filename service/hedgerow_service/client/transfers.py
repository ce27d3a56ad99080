"""The calls that stream one way: a model's events, and its file."""

import contextlib
import secrets
import shutil
from collections.abc import AsyncGenerator, Iterator
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeAlias

from hedgerow_service.client.session import Retries, Session
from hedgerow_service.errors import HedgerowError
from hedgerow_service.results import Changes
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire import mirror
from hedgerow_service.wire.methods import FILE_PIECE_BYTES

File: TypeAlias = IO[bytes] | str | PathLike[str]


async def watch(session: Session, request: pb.WatchEventsRequest) -> AsyncGenerator[Changes, None]:
    retries = Retries(session, request.model)
    while True:
        stream = session.transport.stream("WatchEvents", request)
        try:
            reply = await stream.receive()
            while reply is not None:
                retries.succeeded()
                request.after_revision = reply.revision
                yield mirror.decode(reply, Changes)
                reply = await stream.receive(no_timeout=True)
            return
        except HedgerowError as error:
            await retries.pause_or_raise(error)
        finally:
            stream.cancel()


def reading(file: File) -> contextlib.AbstractContextManager[IO[bytes]]:
    return (
        Path(file).open("rb") if isinstance(file, str | PathLike) else contextlib.nullcontext(file)
    )


@contextlib.contextmanager
def writing(file: File) -> Iterator[IO[bytes]]:
    """A path is replaced only once the whole file is written."""
    if not isinstance(file, str | PathLike):
        yield file
    elif (path := Path(file)).exists() and not path.is_file():  # It may be a pipe.
        with path.open("wb") as opened:
            yield opened
    else:
        path = path.resolve()
        draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
        try:
            with draft.open("xb") as opened:
                if path.exists():
                    shutil.copymode(path, draft)
                yield opened
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


async def download(session: Session, request: pb.ExportModelRequest, file: IO[bytes]) -> str:
    retries = Retries(session, request.model)
    revision = ""
    while True:
        stream = session.transport.stream("ExportModel", request)
        try:
            while (reply := await stream.receive()) is not None:
                file.write(reply.data)
                revision = reply.revision
            return revision
        except HedgerowError as error:
            if revision:  # The file has part of a model, which a second try might not match.
                raise
            await retries.pause_or_raise(error)
        finally:
            stream.cancel()


async def upload(session: Session, model: str, file: IO[bytes], replace: bool) -> Any:
    """Tried once, since the file may be a pipe that cannot be read again."""
    stream = session.transport.stream("ImportModel")
    try:
        await stream.send(pb.ImportModelRequest(model=model, replace=replace))
        while data := file.read(FILE_PIECE_BYTES):
            await stream.send(pb.ImportModelRequest(data=data))
        await stream.end_requests()
        return await stream.receive()
    finally:
        stream.cancel()
