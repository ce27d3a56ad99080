"""Checks the names that callers give: of models, of requests and of revisions."""

import re

from hedgerow_service import limits
from hedgerow_service.errors import InputError, NotFoundError
from hedgerow_service.store.base import DIGEST_LENGTH, Revision

_MODEL = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")  # nothing that could end a Redis hash tag
_REVISION = re.compile(rf"([0-9a-f]{{1,32}})\.([0-9]{{1,18}})\.([0-9a-f]{{{DIGEST_LENGTH}}})")


def check_model(name: str) -> None:
    limits.check("model_name_length_max", len(name), "characters in a model's name")
    if not _MODEL.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a model: use the letters A to Z in either case, digits and '_',"
            " and after the first character also '-' and '.'"
        )


def check_request(request_id: str) -> None:
    limits.check("request_id_length_max", len(request_id), "characters in a request id")


def revision(text: str) -> Revision:
    parts = _REVISION.fullmatch(text)
    if not parts:
        raise InputError(f"{text!r:.80} is not a revision; pass one from an earlier reply")
    return Revision(parts[1], int(parts[2]), parts[3])


def not_found(name: str) -> NotFoundError:
    return NotFoundError(f"there is no model named {name!r}")
