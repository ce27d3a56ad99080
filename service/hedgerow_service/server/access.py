"""Who may do what: bearer tokens with a role and, optionally, the models that it applies to."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from fnmatch import fnmatchcase
from typing import Any, Self

from hedgerow_service.errors import InputError, PermissionDeniedError, UnauthenticatedError

TOKEN_LENGTH_MIN = 16
_TOKEN = re.compile(rf"[!-~]{{{TOKEN_LENGTH_MIN},}}")
_NAME = re.compile(r"[\w.@-]{1,64}")


class Role(IntEnum):
    """Each role includes those below it."""

    READ = 1
    WRITE = 2
    ADMIN = 3


# The role that each RPC needs on the model that it names. An RPC that is missing is refused to all.
ROLES: Mapping[str, Role] = {
    "Classify": Role.READ,
    "ClassifyStream": Role.READ,
    "GetConcepts": Role.READ,
    "GetModel": Role.READ,
    "GetReviewQueue": Role.READ,
    "GetStats": Role.READ,
    "GetSuspects": Role.READ,
    "ListModels": Role.READ,
    "ListVersions": Role.READ,
    "TrialUpdate": Role.READ,
    "WatchEvents": Role.READ,
    "CreateModel": Role.WRITE,
    "Forget": Role.WRITE,
    "Label": Role.WRITE,
    "LabelOlder": Role.WRITE,
    "Learn": Role.WRITE,
    "LearnStream": Role.WRITE,
    "SaveVersion": Role.WRITE,
    "DeleteModel": Role.ADMIN,
    "DeleteVersion": Role.ADMIN,
    "ExportModel": Role.ADMIN,
    "ImportModel": Role.ADMIN,
    "InspectModel": Role.ADMIN,
    "RepairModel": Role.ADMIN,
    "RollbackModel": Role.ADMIN,
    "UpdateModel": Role.ADMIN,
}


@dataclass(frozen=True)
class Grant:
    """What one caller may do."""

    role: Role
    models: tuple[str, ...] = ()  # shell-style patterns; with none, every model
    label: str = ""  # the name that the list of tokens gives it

    @property
    def name(self) -> str:
        """The name under which the caller's actions are recorded."""
        return self.label or self.role.name.lower()

    def covers(self, model: str) -> bool:
        """A saved version, MODEL@VERSION, goes with its model."""
        model = model.partition("@")[0]
        return not self.models or any(fnmatchcase(model, pattern) for pattern in self.models)

    def require(self, role: Role, model: str | None) -> None:
        """Refuse unless the caller has `role` on `model`, or with None on the whole server."""
        if self.role < role:
            raise PermissionDeniedError(
                f"this needs the {role.name.lower()} role; the token has {self.role.name.lower()}"
            )
        if self.models and (model is None or not self.covers(model)):
            what = "the whole server" if model is None else f"model {model!r:.80}"
            raise PermissionDeniedError(f"the token does not cover {what}")

    def authorize(self, method: str, request: Any) -> None:
        """Refuse a request unless `ROLES` allows it."""
        if method not in ROLES:
            raise PermissionDeniedError(f"no role may call {method}")
        if method == "ListModels":  # It names no model, and lists only those that are covered.
            replace(self, models=()).require(ROLES[method], None)
        else:  # A stream's message wraps the request of the unary call.
            self.require(ROLES[method], getattr(request, "request", request).model)


_EVERYTHING = Grant(Role.ADMIN)


class Access:
    """The tokens that a server accepts, on gRPC and HTTP alike. With none, it is open to all."""

    def __init__(self, grants: Mapping[str, Grant] | None = None) -> None:
        # Looking up a hash takes a time that says nothing about the token, and keeps no secret.
        self._grants = {_hash(token): grant for token, grant in (grants or {}).items()}
        self.open = not self._grants

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read lines of `ROLE[:NAME] TOKEN [MODEL ...]`. Errors quote nothing: it may be secret."""
        grants = {}
        for number, line in enumerate(text.splitlines(), 1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            first, *words = line.split()
            role, colon, name = first.partition(":")
            where = f"line {number} of the tokens"
            if role.upper() not in Role.__members__ or not words:
                raise InputError(f"{where} must be read, write or admin, then a token")
            if colon and not _NAME.fullmatch(name):
                raise InputError(
                    f"{where}: a name is 1 to 64 letters, digits, '_', '.', '@' or '-'"
                )
            token, *models = words
            if not _TOKEN.fullmatch(token):
                raise InputError(f"{where}: a token is {TOKEN_LENGTH_MIN} or more ASCII characters")
            if token in grants:
                raise InputError(f"{where} repeats an earlier token")
            if any(model.startswith("#") for model in models):
                raise InputError(f"{where}: a comment needs a line of its own")
            grants[token] = Grant(Role[role.upper()], tuple(models), name)
        if not grants:
            raise InputError("tokens were asked for, but their list is empty")
        return cls(grants)

    def authenticate(self, authorization: str | None) -> Grant:
        """Find the grant for the value of an `authorization` header."""
        if self.open:
            return _EVERYTHING
        scheme, _, token = (authorization or "").partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthenticatedError("this server needs a bearer token")
        grant = self._grants.get(_hash(token.strip()))
        if grant is None:
            raise UnauthenticatedError("the token is not one that this server accepts")
        return grant


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
