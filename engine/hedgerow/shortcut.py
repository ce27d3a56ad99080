"""Call an entry kernel again without numba's type checks, which cost more than a row does."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from hedgerow.layout import Lessons
from hedgerow.state import State

Entry = TypeVar("Entry", bound=Callable[..., Any])


class Shortcut:
    """Safe only because it needs the very arrays that numba has already looked at."""

    def __init__(self) -> None:
        self._state: State | None = None
        self._lessons: Lessons | None = None
        self._direct: dict[object, Any] = {}

    def to(self, entry: Entry, state: State, lessons: Lessons) -> Entry:
        """The kernel, for a call that takes its arrays from this state and these lessons."""
        if state is not self._state or lessons is not self._lessons:
            self._state, self._direct = state, {}
            self._lessons = lessons if len(lessons.served) == 1 else None  # never hold a batch
        if direct := self._direct.get(entry):
            return cast(Entry, direct)
        # An OrderedDict's own `values` would hash each signature, which costs more than a check.
        compiled = list(dict.values(getattr(entry, "overloads", {})))
        checked = entry in self._direct and len(compiled) == 1  # of several, numba must choose
        self._direct[entry] = compiled[0].entry_point if checked else None
        return entry
