"""What a model says about the objects that it learns and classifies.

Plain data without numpy, so that the client hands out the same types as the engine.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from hedgerow.names import canonical


class Outcome(IntEnum):
    """What the coverage gate made of a labelled object."""

    COVERED = 0
    WIDENED = 1
    EXCEPTION = 2
    REBUILT = 3
    REJECTED = 4  # never reached the gate


class Cause(IntEnum):
    """Why part of a tree changed."""

    GROWTH = 0
    REVIEW = 1
    DRIFT = 2
    EVICTION = 3
    FORGET = 4


class Verdict(IntEnum):
    """A mark, with the reason if it is unknown."""

    YES = 0
    NO = 1
    TOO_FEW_EXAMPLES = 2
    MIXED_EVIDENCE = 3
    DRIFT_SUSPECTED = 4
    MISSING_VALUE = 5
    UNFAMILIAR = 6

    @property
    def mark(self) -> str:
        return self.name.lower() if self <= Verdict.NO else "unknown"

    @property
    def reason(self) -> str:
        return "" if self <= Verdict.NO else self.name.lower()


class Novelty(IntEnum):
    """How an object lies outside what the model has seen."""

    UNKNOWN_FEATURE = 1
    UNSEEN_CATEGORY = 2
    OUT_OF_RANGE = 3
    MISSING_FEATURE = 4
    UNFAMILIAR = 5
    CUT_TEXT = 6


@dataclass(frozen=True)
class Rejection:
    """A row that was left out, and why."""

    row: int  # counted from 0 in its batch
    field: str  # a feature's name, "label" or "id"
    cause: str

    def moved(self, offset: int) -> "Rejection":
        return Rejection(self.row + offset, self.field, self.cause)

    def __str__(self) -> str:
        return f"row {self.row}, field {self.field!r}: {self.cause}"


@dataclass(frozen=True)
class Flag:
    """A warning that one of an object's fields is new to the model."""

    feature: str
    kind: str  # a Novelty in lower case
    message: str


@dataclass(frozen=True)
class Condition:
    """What a rule asks of one feature.

    A present value must pass every bound that is set; `missing` says whether an absent one passes.
    """

    feature: str
    above: float | None = None
    at_most: float | None = None
    one_of: tuple[str, ...] | None = None  # empty: no present value passes, whatever its kind
    none_of: tuple[str, ...] = ()
    missing: bool = False
    text: str = ""  # the same for people, such as "amount > 900"


@dataclass(frozen=True)
class Explanation:
    """The evidence behind a mark."""

    conditions: tuple[Condition, ...]
    rows: int  # window rows in the rule's region
    members: int  # those of them that have the class
    fresh_rows: int  # the rows that came after the rule was made
    fresh_members: int
    supporting_ids: tuple[str, ...]  # recent rows on the region's majority side
    exception_ids: tuple[str, ...]  # recent rows on the other
    verdict: str = "unknown"  # of MULTI-α's test on those counts: "yes", "no" or "unknown"
    p_value: float = 1.0  # of that test


@dataclass(frozen=True)
class Mark:
    """What the model says of one class."""

    name: str
    mark: str  # "yes", "no" or "unknown"
    p_value: float
    score: float  # ranks the classes; from 0 to 1
    reason: str = ""  # of an unknown: a Verdict in lower case
    why: str = ""  # the rule with its counts, and the record of like answers, in one line
    explanation: Explanation | None = None  # on request


@dataclass(frozen=True)
class Clue:
    """A word or a value of the object that weighed for or against its best class."""

    feature: str
    text: str  # such as '"refund"' or 'amount is 900'
    weight: float  # in log-odds; above 0 is for the best class


@dataclass(frozen=True)
class Precedent:
    """A labelled object that is near the one that was classified."""

    id: str  # empty if it was learned without one
    classes: tuple[str, ...]
    distance: float


@dataclass(frozen=True)
class Edit:
    """A change to one of an object's values. None stands for a missing value."""

    feature: str
    was: float | str | None
    to: float | str | None
    text: str  # the same for people


@dataclass(frozen=True)
class Toward:
    """The smallest change to an object that would earn a yes for a class."""

    class_name: str
    possible: bool
    edits: tuple[Edit, ...] = ()  # none if the object has its yes already, or cannot get one
    why: str = ""  # the rule that would give the yes, with its counts, or why there is none
    explanation: Explanation | None = None  # of that rule


@dataclass(frozen=True)
class Answer:
    """A set of classes for one object. `answer["fraud"]` is that class's mark."""

    classes: tuple[str, ...] = ()  # the set that the strategy chose, best score first
    best: str | None = None  # the top-scoring class; None before anything is learned
    marks: Mapping[str, Mark] = field(default_factory=dict)  # best score first
    flags: tuple[Flag, ...] = ()
    omitted: int = 0  # marks left out, as happens with many classes unless all are asked for
    revision: str = ""  # set by the service
    stale: bool = False  # the service could not check its store for newer objects
    clues: tuple[Clue, ...] = ()  # under `explain`
    precedents: tuple[Precedent, ...] = ()  # under `explain`; nearest first
    toward: Toward | None = None  # on request
    override: str = ""  # the name of the override that gave the best class, if one did

    def __getitem__(self, name: object) -> Mark:
        return self.marks[canonical(name)]

    @property
    def yes(self) -> tuple[str, ...]:
        return self._marked("yes")

    @property
    def no(self) -> tuple[str, ...]:
        return self._marked("no")

    @property
    def unknown(self) -> tuple[str, ...]:
        return self._marked("unknown")

    def _marked(self, mark: str) -> tuple[str, ...]:
        return tuple(name for name, its in self.marks.items() if its.mark == mark)


@dataclass(frozen=True)
class Learned:
    """What became of a batch."""

    outcomes: bytes  # an Outcome for each row
    rejections: Sequence[Rejection] = ()
    replaced: int = 0  # rows that took the place of an earlier one with their id
    notices: Sequence[str] = ()  # such as a feature passing the limit on categories

    @property
    def learned(self) -> int:
        return len(self.outcomes) - self.outcomes.count(Outcome.REJECTED)

    @property
    def counts(self) -> dict[str, int]:
        return {o.name.lower(): self.outcomes.count(o) for o in Outcome if o != Outcome.REJECTED}
