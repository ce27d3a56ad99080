"""Checks the names that callers give to models and to requests."""

import re

from hedgerow_service import limits
from hedgerow_service.errors import InputError, NotFoundError

_MODEL = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")  # nothing that could end a Redis hash tag


def check_model(name: str) -> None:
    limits.check("model_name_length_max", len(name), "characters in a model's name")
    if not _MODEL.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a model: use the letters A to Z in either case, digits and '_',"
            " and after the first character also '-' and '.'"
        )


def check_request(request_id: str) -> None:
    limits.check("request_id_length_max", len(request_id), "characters in a request id")


def not_found(name: str) -> NotFoundError:
    return NotFoundError(f"there is no model named {name!r}")
