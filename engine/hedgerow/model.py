"""A model as a state machine: the same rows in the same order always give the same state."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from hedgerow import limits, relearn, updates
from hedgerow.core import Learner, Rows, apply_update, transplant
from hedgerow.data.batch import Batch
from hedgerow.errors import InputError, LimitError
from hedgerow.kinds import KINDS, judge
from hedgerow.lists import MEANING
from hedgerow.mail import cut_notice
from hedgerow.names import FILE_BATCH_PREFIX, name_fault, too_many
from hedgerow.overrides.override import Override, read_overrides
from hedgerow.reports import Moment, Update
from hedgerow.results import Learned
from hedgerow.settings import Settings
from hedgerow.snapshot import migrate, read
from hedgerow.traits import Role
from hedgerow.view import View, rows_with_ids

_NO_MOMENT = Moment()
_SHRUNK = "with its new features and classes, the window now holds at most"
_FILE_BATCHES_KEPT = 20_000
_ROWS_SHARING_RULES = 2000  # The view that has the rules also keeps its older history in memory.


class Model(Learner):
    """Not to be shared between threads; share its views instead."""

    _view: View | None
    _view_lacks_observations = False
    _observed_rows = 0  # since a view last worked out the rules for itself
    file_batches: tuple[str, ...] = ()  # These request ids say which files' rows it has learned.
    overrides: tuple[Override, ...] = ()

    def __init__(
        self, settings: Settings | None = None, declared: Mapping[str, str] | None = None
    ) -> None:
        self.settings = settings or Settings()
        entities = self.settings.entities  # They have no other kind.
        self.declared = _checked(
            {n: its for n, its in (declared or {}).items() if n not in entities}
        )
        if self.settings.encoder:
            self.declared = _checked(self.declared | {MEANING: "vector"})
        self.notices: list[str] = []  # that nobody has taken yet
        super().__init__(self.settings, self.declared)

    @classmethod
    def from_parts(cls, parts: Mapping[str, bytes]) -> Self:
        """Damage raises SnapshotError, here and in `from_bytes`."""
        model = read.load(parts, cls)
        model.file_batches = read.file_batches(parts)
        model.overrides = read_overrides(parts, model.class_names)
        return model

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.from_parts(read.parts_of(data))

    def view(self) -> View:
        if self._view is None or self._view_lacks_observations:
            earlier = self._view
            self._view = View(
                self.freeze(),
                self.settings,
                self.declared,
                self.file_batches,
                self.overrides,
                earlier,
            )
            self._view_lacks_observations = False
            if earlier is None:
                self._observed_rows = 0
        return self._view

    def learn(self, batch: Batch, at: Moment = _NO_MOMENT, request_id: str = "") -> Learned:
        """Answer, then learn, each row that is sound. A known id replaces its row."""
        rows = Rows(migrate.receipts(batch), labelled=True)
        outcomes, replaced = self.learn_rows(rows, *at)
        if self.settings.entity:
            self.notices += _entity_notices(self.view())
        self._note_cuts(rows)
        learned = Learned(outcomes, rows.rejections(), replaced, self.take_notices())
        if request_id.startswith(FILE_BATCH_PREFIX) and learned.learned:
            self.file_batches = (*self.file_batches, request_id)[-_FILE_BATCHES_KEPT:]
        return learned

    def observe(self, batch: Batch) -> None:
        """Enter the rows that have ids in their entities' history. An id counts only once."""
        if self.settings.entity and batch.ids:
            earlier = self._view
            self.observe_rows(rows_with_ids(batch))
            self._observed_rows += batch.rows
            # Until something is learned, an observed object may add features.
            if earlier and earlier.learned and self._observed_rows <= _ROWS_SHARING_RULES:
                self._view, self._view_lacks_observations = earlier, True

    def _note_cuts(self, rows: Rows) -> None:
        names = sorted({name for its in rows.cut_texts().values() for name in its})
        self.notices += map(cut_notice, names)

    def take_notices(self) -> list[str]:
        notices, self.notices = self.notices, []
        return list(dict.fromkeys(notices))

    def update(self, update: Update, at: Moment = _NO_MOMENT) -> None:
        """All of it is made or, with an InputError, none."""
        steps = updates.plan(self.freeze(), self.settings, self.overrides, update)
        self.settings, self.overrides = steps.settings_in_place, steps.overrides_after
        apply_update(self, self.settings, steps, at)
        if steps.relearned:
            declared = {**self.declared, **steps.kinds}
            kept = {name: kind for name, kind in declared.items() if kind is not None}
            self._relearn(steps.settings, kept, steps.kinds)
        elif steps.rescored and self.settings.evidence == "served":
            self._renew_record(weights=False)
        self.notices.clear()

    def forget(self, ids: Sequence[str], at: Moment = _NO_MOMENT) -> list[bool]:
        """Remove rows and repair locally. Says for each id whether its row was in the window."""
        found = set(self.forget_ids(ids, *at))
        return [name in found for name in ids]

    def _follow_up(
        self,
        pooled: Sequence[tuple[str, bool]],
        row_limit: int | None,
        doubted: Sequence[int],
        record_is_stale: bool,
    ) -> None:
        """The core calls this after a row that needs any of these seen to."""
        self.notices += [_pooled_notice(*feature) for feature in pooled]
        if row_limit is not None:
            self.notices = [one for one in self.notices if not one.startswith(_SHRUNK)]
            self.notices.append(
                f"{_SHRUNK} {row_limit:,} objects; raise window_bytes, or drop features"
            )
        kinds: dict[str, str] = {}
        for feature in doubted:
            frozen = self.view().frozen
            kind, notice = (
                judge(frozen, feature) if frozen.kinds["inferred"][feature] else (None, "")
            )
            self.notices += [notice] if notice else []
            kinds |= {frozen.feature_names[feature]: kind} if kind else {}
        if kinds:
            self._relearn(self.settings, self.declared, kinds)
        elif record_is_stale:
            self._renew_record(weights=True)

    def _relearn(
        self, settings: Settings, declared: Mapping[str, str], kinds: Mapping[str, str | None]
    ) -> None:
        model = relearn.with_kinds(self, self.view(), _Relearning, settings, declared, kinds)
        transplant.take_place(self, model)
        self.settings, self.declared = settings, model.declared
        if model.record_is_stale:
            self._renew_record(weights=True)

    def _renew_record(self, *, weights: bool) -> None:
        transplant.take_record(self, relearn.shuffled(self, self.view(), _Relearning), weights)


class _Relearning(Model):
    """It learns another model's window, which must not set off more of the same."""

    record_is_stale = False

    def _follow_up(
        self, pooled: object, row_limit: object, doubted: object, record_is_stale: bool
    ) -> None:
        self.record_is_stale |= record_is_stale


def _checked(kinds: Mapping[str, str]) -> dict[str, str]:
    if len(kinds) > limits.FEATURES_MAX:
        raise LimitError(too_many("features"))
    for name, kind in kinds.items():
        if fault := name_fault(name):
            raise InputError(f"feature {name!r:.80}: {fault}")
        if kind not in KINDS:
            kinds_known = "numeric, nominal, text, time or vector"
            raise InputError(f"feature {name!r} must be {kinds_known}, not {kind!r:.80}")
    return dict(sorted(kinds.items()))


def _entity_notices(view: View) -> list[str]:
    frozen, chosen = view.frozen, view.settings.entity_time
    times = [frozen.feature_names[at] for at in np.flatnonzero(frozen.kinds["role"] == Role.TIME)]
    if frozen.learned and not (chosen in times if chosen else times):
        lacking = f"{chosen!r} is no time feature" if chosen else "no feature is a time"
        return [f"entities have no history, since {lacking}; send or declare the objects' time"]
    if len(times) > 1 and not chosen:
        return [f"entities' history goes by {times[0]!r}; set entity_time to say which time it is"]
    return []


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
