"""A model as a state machine: the same rows in the same order always give the same state."""

from collections.abc import Mapping, Sequence
from typing import Self

from hedgerow import limits, updates
from hedgerow.core import Learner, Rows, apply_update
from hedgerow.data.batch import Batch
from hedgerow.errors import InputError, LimitError
from hedgerow.names import name_fault, too_many
from hedgerow.reports import Moment, Update
from hedgerow.results import Learned
from hedgerow.settings import Settings
from hedgerow.snapshot import migrate, read
from hedgerow.view import View

_NO_MOMENT = Moment()


class Model(Learner):
    """Not to be shared between threads; share its views instead."""

    _view: View | None

    def __init__(
        self, settings: Settings | None = None, declared: Mapping[str, str] | None = None
    ) -> None:
        self.settings, self.declared = settings or Settings(), _checked(declared or {})
        super().__init__(self.settings, self.declared)

    @classmethod
    def from_parts(cls, parts: Mapping[str, bytes]) -> Self:
        """Damage raises SnapshotError, here and in `from_bytes`."""
        return read.load(parts, cls)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.from_parts(read.parts_of(data))

    def view(self) -> View:
        if self._view is None:
            self._view = View(self.freeze(), self.settings, self.declared)
        return self._view

    def learn(self, batch: Batch, at: Moment = _NO_MOMENT) -> Learned:
        """Answer, then learn, each row that is sound. A known id replaces its row."""
        rows = Rows(migrate.receipts(batch), labelled=True)
        outcomes, replaced, pooled = self.learn_rows(rows, *at)
        notices = [_pooled_notice(*feature) for feature in pooled]
        return Learned(outcomes, rows.rejections(), replaced, notices)

    def update(self, update: Update, at: Moment = _NO_MOMENT) -> None:
        """All of it is made or, with an InputError, none."""
        steps = updates.plan(self.freeze(), self.settings, update)
        apply_update(self, steps.settings, steps, at)
        self.settings = steps.settings

    def forget(self, ids: Sequence[str], at: Moment = _NO_MOMENT) -> list[bool]:
        """Remove rows and repair locally. Says for each id whether its row was in the window."""
        found = set(self.forget_ids(ids, *at))
        return [name in found for name in ids]


def _checked(kinds: Mapping[str, str]) -> dict[str, str]:
    if len(kinds) > limits.FEATURES_MAX:
        raise LimitError(too_many("features"))
    for name, kind in kinds.items():
        if fault := name_fault(name):
            raise InputError(f"feature {name!r:.80}: {fault}")
        if kind not in ("numeric", "nominal", "text", "time"):
            kinds_known = "numeric, nominal, text or time"
            raise InputError(f"feature {name!r} must be {kinds_known}, not {kind!r:.80}")
    return dict(sorted(kinds.items()))


def _pooled_notice(feature: str, tracked: bool) -> str:
    if tracked:
        return (
            f"feature {feature!r} has over {limits.CATEGORIES_MAX} categories (categories_max), so"
            " it is taken for ids: each counts by its track record, and rules no longer list them"
        )
    return (
        f"feature {feature!r} has over {limits.CATEGORIES_MAX} categories (categories_max) or text"
        f" over {limits.TEXT_LENGTH_MAX} characters (text_length_max); such values are learned as"
        " one unnamed category"
    )
