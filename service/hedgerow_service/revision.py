"""Names for points in a model's history. Callers pass them back, so their form is fixed."""

import hashlib
import re
from typing import NamedTuple

from hedgerow_service.errors import InputError

_DIGEST_LENGTH = 16
_FORM = re.compile(rf"([0-9a-f]{{1,32}})\.([0-9]{{1,18}})\.([0-9a-f]{{{_DIGEST_LENGTH}}})")


class Revision(NamedTuple):
    incarnation: str  # names the history, which creating or importing a model begins
    sequence: int = 0
    digest: str = "0" * _DIGEST_LENGTH  # of every entry up to here

    @classmethod
    def parse(cls, text: str) -> "Revision":
        parts = _FORM.fullmatch(text)
        if not parts:
            raise InputError(f"{text!r:.80} is not a revision; pass one from an earlier reply")
        return cls(parts[1], int(parts[2]), parts[3])

    def __str__(self) -> str:
        return f"{self.incarnation}.{self.sequence}.{self.digest}"

    def precedes(self, other: "Revision") -> bool:
        return self.incarnation == other.incarnation and self.sequence < other.sequence

    def after(self, key: str) -> "Revision":
        """The revision that the entry with this key makes. SHA-1, because Redis's Lua has it."""
        chained = hashlib.sha1((self.digest + key).encode(), usedforsecurity=False)
        return Revision(self.incarnation, self.sequence + 1, chained.hexdigest()[:_DIGEST_LENGTH])
