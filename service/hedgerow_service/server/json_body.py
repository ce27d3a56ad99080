"""Reads a request's JSON body, and refuses one whose shape would make it costly to parse."""

import asyncio
import json
import re

from aiohttp import web

from hedgerow_service import limits
from hedgerow_service.errors import InputError, LimitError

JSON_DEPTH_MAX = 32
JSON_ITEMS_MAX = 1_000_000  # This counts lists, objects, and the entries of lists.

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_TOKEN = re.compile(rb'"[^"]*"?|,+|.')


async def read_body(request: web.Request) -> bytes:
    limits.check("message_bytes_max", request.content_length or 0, "bytes")
    data = bytearray()
    try:
        # A chunked or compressed body may be longer than its header says.
        async for piece in request.content.iter_any():
            limits.check("message_bytes_max", len(data) + len(piece), "bytes")
            data += piece
            await asyncio.sleep(0)  # Inflating the next piece would not wait for other calls.
    except (web.RequestPayloadError, ConnectionError):
        raise InputError("the request's body is cut short, or not in its stated encoding") from None
    return bytes(data)


def check_shape(data: bytes) -> None:
    """Parsing `{},` takes 50 times its bytes, so brackets and commas are counted first.

    Text that is not JSON passes, for the parser to describe.
    """
    nesting: list[tuple[bytes, int]] = []
    bracket, commas, items = b"", 0, 0
    for found in _TOKEN.finditer(_structure(data)):
        token = found[0]
        if token in b"[{":
            nesting.append((bracket, commas))
            bracket, commas, items = token, 0, items + 1
            if len(nesting) > JSON_DEPTH_MAX:
                raise LimitError(f"the JSON is nested over {JSON_DEPTH_MAX} deep (json_depth_max)")
        elif not nesting:
            return
        elif token in b"]}":
            bracket, commas = nesting.pop()
        elif token.startswith(b","):
            commas += len(token)
            items += len(token) if bracket == b"[" else 0
            limits.check("batch_rows_max", commas + 1, "or more entries in one list or object")
        if items > JSON_ITEMS_MAX:
            raise LimitError(
                f"the JSON has over {JSON_ITEMS_MAX} lists, objects and entries of lists"
                " (json_items_max); send smaller batches"
            )


def _structure(data: bytes) -> bytes:
    """Only the brackets and commas, with the quotes around those that are inside strings."""
    if not (encoding := json.detect_encoding(data)).startswith("utf-8"):
        data = data.decode(encoding, "replace").encode()
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    return unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
