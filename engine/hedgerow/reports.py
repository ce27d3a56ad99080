"""What a model says about itself: its concepts, trees, statistics and recent changes.

Plain data without numpy, so that the client hands out the same types as the engine.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hedgerow.results import Condition


class Moment(NamedTuple):
    """When the caller says that a change happens; the engine has no clock."""

    sequence: int = 0  # the change's place in the model's log
    unix_ms: int = 0


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str  # "numeric", "nominal", "time", "text" or "vector"
    categories: tuple[str, ...] = ()
    low: float | None = None  # the range of every number learned so far
    high: float | None = None
    banned: bool = False  # callers may send it, but no rule or adviser uses it


@dataclass(frozen=True)
class Selector:
    """A reference set: the values that a complex's members took in one feature.

    With no values and no intervals, every member lacked the feature.
    """

    feature: str
    values: tuple[str, ...] = ()  # of a nominal feature
    intervals: tuple[tuple[float, float], ...] = ()  # of a numeric one; closed, in rising order


@dataclass(frozen=True)
class Complex:
    """An l-complex: a leaf where its class is the strict majority."""

    region: tuple[Condition, ...]  # the leaf's path, simplified
    selectors: tuple[Selector, ...]  # one for each feature; a missing value fails none
    support: int  # window rows of the class in the region
    exceptions: int  # the other rows there
    p_value: float
    exception_ids: tuple[str, ...] = ()  # of the most recent ones

    @property
    def rule(self) -> str:
        return rule_text(self.region)


@dataclass(frozen=True)
class Concept:
    """A class as the OR of its complexes, largest support first."""

    name: str
    rows: int  # window rows of the class
    complexes: tuple[Complex, ...]
    words: tuple[str, ...] = ()  # of text features: those that tell most for the class


@dataclass(frozen=True)
class TreeNode:
    """A node of a class's tree or of the concept tree, for showing and exporting."""

    branch: str  # the condition that leads here from the parent; empty at the root
    label: str  # what an inner node tests, or what a leaf concludes
    rows: int
    members: int | None = None  # in a class's tree: the rows that have the class
    children: tuple["TreeNode", ...] = ()


@dataclass(frozen=True)
class Rule:
    """A leaf of a class's tree, at one time."""

    text: str
    holds: bool  # the class was the strict majority there
    rows: int
    members: int


@dataclass(frozen=True)
class Event:
    """A rebuild or a drift alarm, with the rule that held the object before it and after."""

    number: int  # counts the model's events from 1, without gaps
    at: Moment
    learned: int  # objects learned by then
    class_name: str
    cause: str  # a Cause in lower case
    changed: bool  # false only for a drift alarm that left the rules as they were
    depth: int  # of the subtree's root
    rows_touched: int
    rows_dropped: int  # by drift: older rows that this tree no longer counts
    began: int  # by drift: objects learned when the change is thought to have begun
    leaves_before: int  # in the subtree
    leaves_after: int
    before: Rule
    after: Rule


@dataclass(frozen=True)
class Tally:
    """Counts over a stretch of the stream. Quality is that of the answers that were served."""

    learned: int = 0
    covered: int = 0
    widened: int = 0
    exception: int = 0
    rebuilt: int = 0
    growth: int = 0  # rebuilds by cause; one object may rebuild in several classes
    review: int = 0
    drift: int = 0
    eviction: int = 0
    forget: int = 0
    drift_alarms: int = 0
    idle_attempts: int = 0  # searches that changed nothing
    rows_touched: int = 0  # by rebuilds and idle attempts
    right: int = 0  # objects whose best class was one of theirs
    with_yes: int = 0  # objects with at least one yes
    marks: int = 0
    yes_marks: int = 0
    yes_right: int = 0
    unknown_marks: int = 0
    set_classes: int = 0  # the sizes of the answer sets, summed
    set_hits: int = 0  # objects whose set held all their classes
    conformal_hits: int = 0  # the same for the conformal set at `Stats.conformal_alpha`
    true_marks: int = 0  # the marks of objects' own classes
    missed: int = 0  # those of them that were no

    @property
    def outcomes(self) -> dict[str, int]:
        return {
            name: getattr(self, name) for name in ("covered", "widened", "exception", "rebuilt")
        }

    @property
    def shares(self) -> dict[str, float | None]:
        """The figures that people watch; None where there is nothing to divide by."""
        fractions = {
            "rebuild_rate": (self.rebuilt, self.learned),
            "accuracy": (self.right, self.learned),
            "yes_rate": (self.with_yes, self.learned),
            "yes_precision": (self.yes_right, self.yes_marks),
            "missed_rate": (self.missed, self.true_marks),
            "unknown_share": (self.unknown_marks, self.marks),
            "mean_set_size": (self.set_classes, self.learned),
            "coverage": (self.set_hits, self.learned),
            "conformal_coverage": (self.conformal_hits, self.learned),
        }
        return {name: part / whole if whole else None for name, (part, whole) in fractions.items()}


@dataclass(frozen=True)
class Period:
    """One step of a history, in objects learned or in Unix milliseconds."""

    start: int
    end: int
    tally: Tally


@dataclass(frozen=True)
class Bounds:
    """Donskoy's bounds for one tree. The error bounds use only its fresh rows."""

    vc_dimension: float
    description_bits: int
    fresh_rows: int
    fresh_error: float
    margin: float  # the next three bound P(true error ≥ fresh_error + margin)
    chebyshev: float
    exponential: float
    hoeffding: float


@dataclass(frozen=True)
class Rebuilds:
    count: int
    depth_sum: int
    rows_touched: int


@dataclass(frozen=True)
class ClassQuality:
    """How a class was answered, over a stretch that reaches back to its latest 100 members."""

    objects: int  # in the stretch
    members: int  # those of them that have the class
    answers: int  # those that had it as the best class or, if multilabel, with a score over ½
    right: int  # those that are both
    recall: float | None
    precision: float | None
    average_precision: float | None  # of its scores, over about its latest 1,000 members


@dataclass(frozen=True)
class Confusion:
    """Objects of one class whose best class was another."""

    label: str
    answered: str
    rows: int
    share: float  # of the objects that have the label
    ids: tuple[str, ...]  # of the latest few, newest first


@dataclass(frozen=True)
class ClassStats:
    name: str
    learned: int
    window_rows: int
    complexes: int
    exceptions: int
    leaves: int
    depth: int
    rebuilds: Mapping[str, Rebuilds]  # by cause
    idle_attempts: int
    drift_alarms: int
    best: int  # answers that had it as the best class
    best_right: int
    bounds: Bounds
    recent_share: float  # of the objects in `Stats.recent`, those that have the class
    quality: ClassQuality


@dataclass(frozen=True)
class Coverage:
    """What conformal sets promised at one level, and what they did."""

    alpha: float
    observed: float | None
    mean_set_size: float | None


@dataclass(frozen=True)
class Automation:
    """How much could have been answered with a yes at one level, and how well."""

    alpha: float
    yes_rate: float | None
    yes_precision: float | None


@dataclass(frozen=True)
class OverrideStats:
    """An override, and how it fares on the window's latest 5,000 rows, whenever those came."""

    name: str
    condition: str
    class_name: str
    rows: int  # that were looked at
    hits: int  # those that it answers
    right: int  # those of them that have its class


@dataclass(frozen=True)
class Stats:
    totals: Tally
    recent: Tally  # the last 1,000 to 1,100 objects
    window_rows: int
    forgotten: int
    features: int
    events: int  # the number of the latest event
    classes: Sequence[ClassStats]
    conformal_alpha: float  # the tracked level nearest to the model's alpha
    conformal: Sequence[Coverage]
    by_objects: Mapping[int, Sequence[Period]]  # by step: 100 and 10,000 objects; oldest first
    by_time: Mapping[int, Sequence[Period]]  # by step in ms: 10 s and 1 h; idle steps are left out
    automation: Sequence[Automation]
    promised_alpha: float | None  # bounds wrong yeses and missed classes, under evidence=served
    confusions: Sequence[Confusion]  # the commonest among the window's latest 5,000 rows
    overrides: Sequence[OverrideStats]  # Every other figure is of the model beneath them.


@dataclass(frozen=True)
class Update:
    """A change to a live model, made whole or not at all."""

    settings: Mapping[str, str] = field(default_factory=dict)  # as text; the others stay
    rename: Mapping[str, str] = field(default_factory=dict)  # classes; a taken name merges them
    drop: tuple[str, ...] = ()  # classes
    ban: tuple[str, ...] = ()  # features
    allow: tuple[str, ...] = ()  # features that were banned
    kinds: Mapping[str, str] = field(default_factory=dict)  # features, each with its new kind
    drop_features: tuple[str, ...] = ()
    overrides: Mapping[str, str] = field(default_factory=dict)  # "CONDITION => CLASS", by name
    drop_overrides: tuple[str, ...] = ()

    @property
    def erases(self) -> bool:
        """Whether it may take rows or values out of the window, whatever its settings do."""
        return bool(self.drop or self.kinds or self.drop_features)


@dataclass(frozen=True)
class Difference:
    """One figure of a trial, without the update and with it."""

    present: float
    proposed: float
    margin: float  # half the 95% interval of the difference


@dataclass(frozen=True)
class Trial:
    """A backtest of an update on the model's own window."""

    rows: int
    accuracy: Difference
    log_loss: Difference
    yes_rate: Difference
    yes_precision: Difference | None  # None unless both sides gave a yes
    rebuild_rate: Difference


@dataclass(frozen=True)
class Suspect:
    """A row of the window whose label is probably wrong.

    In a multilabel model one of the two classes is empty: the row should lose or gain the other.
    """

    id: str
    label: str  # the class that it has
    likely: str  # the class that it probably should have
    score: float  # from ½ to 1: one minus the score that the other rows give its label


@dataclass(frozen=True)
class Version:
    """A saved state of a model, which is read as MODEL@NAME."""

    name: str
    revision: str
    unix_ms: int
    learned: int
    by: str  # the token's name or role


@dataclass(frozen=True)
class Action:
    """Something that a person did to a model, shown with its events."""

    at: Moment
    learned: int  # objects learned by then
    kind: str  # such as "update", "save", "rollback" or "import"
    by: str  # the token's name or role
    text: str


def rule_text(conditions: Sequence[Condition]) -> str:
    return " and ".join(condition.text for condition in conditions) or "always"
