"""A model's settings."""

import dataclasses
import difflib
import math
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Self

from hedgerow import limits
from hedgerow.errors import InputError
from hedgerow.names import canonical, name_fault
from hedgerow.times import seconds_in, zone_name


class Criterion(IntEnum):
    """How splits are ranked. The setting is the name in lower case."""

    ENTROPY = 0
    INFORMATION_GAIN = 1
    GAIN_RATIO = 2
    GINI = 3
    GINI_UNWEIGHTED = 4
    TWOING = 5
    CHI_SQUARE = 6
    MEE = 7
    DKM = 8
    S1 = 9
    S2 = 10
    Z1 = 11
    D = 12
    OMEGA = 13
    LISTBB = 14
    LISTD = 15
    LISTB = 16


class Stop(IntEnum):
    """When growth stops. The numbered rules are Donskoy's; his 2, 4 and 5 are limits beside it."""

    PENALTY = 0  # a split's gain must pay for describing it
    PURITY = 1  # rule 1
    GAIN = 2  # rule 3
    MDL = 3  # rule 6
    PLUS_FIVE = 4  # rule 7
    RISK = 5  # rule 8


class Strategy(IntEnum):
    """How marks and scores become a set of classes."""

    A = 0
    B = 1
    C = 2
    ADT = 3
    CONFORMAL = 4
    CONFORMAL_PER_CLASS = 5


CONFORMAL_ALPHAS = (0.01, 0.02, 0.05, 0.1, 0.2)
ADVISERS = ("scorecard", "precedents", "network")  # in the order in which they are asked

_CHOICES = {
    "criterion": [criterion.name.lower() for criterion in Criterion],
    "stop": [stop.name.lower() for stop in Stop],
    "strategy": [strategy.name.lower() for strategy in Strategy],
    "preset": ["default", "exact"],
    "words": ["mail", "plain"],
    "hours": ["local", "utc"],
    "evidence": ["served", "honest", "paper"],
}
_NAMING = ("timezone", "entity", "entity_time", "encoder")  # Their values keep their case.
_ENTITIES_MAX = 8
_RANGES = {
    "trees_per_class": (1, limits.TREES_PER_CLASS_MAX),
    "window": (10, limits.WINDOW_ROWS_MAX),
    "window_bytes": (limits.WINDOW_BYTES_MIN, limits.WINDOW_BYTES_MAX),
    "max_depth": (1, limits.DEPTH_MAX),
    "max_leaves": (0, limits.WINDOW_ROWS_MAX),
    "min_rows": (2, limits.WINDOW_ROWS_MAX),
    "listbb_p": (0, limits.WINDOW_ROWS_MAX),
    "seed": (0, 2**31 - 1),
}


@dataclass(frozen=True)
class Settings:
    """How a model learns and, unless a query says otherwise, answers."""

    criterion: str = "entropy"
    stop: str = "penalty"
    preset: str = "default"  # `exact` grows to purity and has no advisers, whatever else is set
    evidence: str = "served"  # `preset=exact` takes this for `honest`
    trees_per_class: int = 1
    window: int = 50_000
    window_bytes: int = 128 << 20
    multilabel: bool = False
    max_depth: int = 40
    max_leaves: int = 0  # for each tree; 0 is no cap
    min_rows: int = 2  # a node with fewer rows is not split
    listbb_p: int = 0
    alpha: float = 0.05
    strategy: str = "b"
    class_weights: Mapping[str, float] = field(default_factory=dict)
    seed: int = 0
    advisers: str = "all"
    min_gain: float = 0.004  # Each split must gain this share of its class's whole entropy.
    words: str = "mail"
    hours: str = "local"  # `utc` ignores the offset that a time states
    timezone: str = "UTC"  # for times that state no offset, and for instants
    entity: str = ""  # the features that name a customer or the like, with | between them
    entity_time: str = ""  # the time by which their history goes; by default the model's first
    label_delay: str = "0s"  # from an object's time until its label counts in that history
    encoder: str = ""  # a hub's model or a folder; a model adds @ and a hash of its weights

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            _check_choice(name, getattr(self, name), choices)
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
            if not whole or not low <= value <= high:
                raise InputError(f"{name} must be a whole number from {low} to {high}: {value!r}")
            object.__setattr__(self, name, int(value))  # a grid of settings has numpy's integers
        if not isinstance(self.min_gain, numbers.Real) or not 0 <= self.min_gain < 1:
            raise InputError(f"min_gain must be a share from 0 up to 1: {self.min_gain!r}")
        object.__setattr__(self, "min_gain", float(self.min_gain))
        if self.timezone != "UTC":
            object.__setattr__(self, "timezone", zone_name(self.timezone))
        object.__setattr__(self, "entity", _checked_entities(self.entity))
        if not isinstance(self.entity_time, str):
            raise InputError(f"entity_time must name a feature: {self.entity_time!r:.80}")
        if self.label_delay == "0":  # No delay needs no unit.
            object.__setattr__(self, "label_delay", "0s")
        seconds_in(self.label_delay)
        if not isinstance(self.multilabel, bool):
            raise InputError(f"multilabel must be true or false: {self.multilabel!r}")
        if not isinstance(self.encoder, str) or len(self.encoder) > 1024:
            raise InputError(f"encoder must name a hub's model or a folder: {self.encoder!r:.80}")
        self.query(self.alpha, self.strategy)
        object.__setattr__(self, "advisers", _checked_advisers(self.advisers))
        object.__setattr__(self, "class_weights", _checked_weights(self.class_weights))

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Build settings from values of the right type, or from text as `--set` gives it."""
        defaults = vars(cls())
        parsed: dict[str, Any] = {}
        for name, value in values.items():
            _check_choice("setting", name, defaults)
            parsed[name] = _read(name, value, defaults[name]) if isinstance(value, str) else value
        return cls(**parsed)

    def as_stored(self) -> dict[str, str]:
        """As `as_text`, with the advisers named, since a later release may have more of them."""
        return self.as_text() | ({"advisers": "|".join(ADVISERS)} if self.advisers == "all" else {})

    @property
    def consulted(self) -> tuple[str, ...]:
        """The advisers that it really has. They would outvote an exact tree on its own rows."""
        if self.preset == "exact" or self.advisers == "none":
            return ()
        return ADVISERS if self.advisers == "all" else tuple(self.advisers.split("|"))

    @property
    def entities(self) -> list[str]:
        return self.entity.split("|") if self.entity else []

    def as_text(self) -> dict[str, str]:
        """Every setting as text that `parse` reads back."""
        texts = {name: str(value).lower() for name, value in dataclasses.asdict(self).items()}
        texts["class_weights"] = "|".join(f"{c}:{w!r}" for c, w in self.class_weights.items())
        return texts | {name: getattr(self, name) for name in _NAMING}

    def query(self, alpha: float | None, strategy: str | None) -> tuple[float, Strategy]:
        """Check a query's level and strategy, filling in the model's own where they are None."""
        alpha = self.alpha if alpha is None else alpha
        strategy = self.strategy if strategy is None else strategy
        if not isinstance(alpha, numbers.Real) or not 0 < alpha < 1:
            raise InputError(f"alpha must lie between 0 and 1: {alpha!r}")
        _check_choice("strategy", strategy, _CHOICES["strategy"])
        chosen = Strategy[strategy.upper()]
        if chosen >= Strategy.CONFORMAL and alpha not in CONFORMAL_ALPHAS:
            grid = ", ".join(map(str, CONFORMAL_ALPHAS))
            raise InputError(f"conformal sets are tracked for alpha {grid}; {alpha} is not one")
        if chosen == Strategy.ADT and self.multilabel:
            raise InputError("strategy adt answers with one class, and this model is multilabel")
        return float(alpha), chosen


def split_encoder(setting: str) -> tuple[str, str]:
    """Where an encoder comes from, and the hash of its weights, or "" if none is recorded."""
    recorded = re.fullmatch(r"(.*)@([0-9a-f]{16})", setting)
    return (recorded[1], recorded[2]) if recorded else (setting, "")


def _check_choice(what: str, value: object, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        close = difflib.get_close_matches(str(value)[:64], choices, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"unknown {what} {value!r:.80}.{hint} Choose from: {', '.join(choices)}")


def _checked_advisers(value: object) -> str:
    """One spelling for each choice of advisers."""
    if value in ("all", "none"):
        return str(value)
    names = [name.strip() for name in value.split("|")] if isinstance(value, str) else [value]
    for name in names:
        _check_choice("advisers", name, ADVISERS if len(names) > 1 else ["all", *ADVISERS, "none"])
    chosen = tuple(name for name in ADVISERS if name in names)
    return "all" if chosen == ADVISERS else "|".join(chosen)


def _checked_entities(value: object) -> str:
    """One spelling for a list of names, or for names with | between them."""
    given = value.split("|") if isinstance(value, str) else value or ()
    if not isinstance(given, Iterable):
        raise InputError(f"entity takes a list of feature names: {value!r:.80}")
    names = sorted({str(name) for name in given} - {""})
    for name in names:
        if fault := name_fault(name) or ("'|' separates the entities" if "|" in name else ""):
            raise InputError(f"entity {name!r:.80}: {fault}")
    if len(names) > _ENTITIES_MAX:
        raise InputError(f"a model may have at most {_ENTITIES_MAX} entities, not {len(names)}")
    return "|".join(names)


def _read(name: str, text: str, default: object) -> object:
    try:
        match default:
            case bool():
                return {"true": True, "false": False, "1": True, "0": False}[text.strip().lower()]
            case int() | float():
                return type(default)(text)
            case dict():
                pairs = (pair.rsplit(":", 1) for pair in text.split("|") if pair)
                return {label: float(weight) for label, weight in pairs}
    except (KeyError, ValueError):
        example = "fraud:5|spam:2" if isinstance(default, dict) else str(default).lower()
        raise InputError(f"{name} takes a value such as {example}, not {text!r:.80}") from None
    return text.strip() if name in _NAMING else text.strip().lower()


def _checked_weights(weights: object) -> dict[str, float]:
    if not isinstance(weights, Mapping) or len(weights) > limits.CLASSES_MAX:
        raise InputError(f"class_weights must map up to {limits.CLASSES_MAX} classes to weights")
    for label, weight in weights.items():
        if not isinstance(weight, numbers.Real) or not 0 < float(weight) < math.inf:
            raise InputError(f"the weight of class {label!r} must be above 0: {weight!r}")
        if "|" in canonical(label):
            raise InputError(f"class {label!r} cannot have a weight: '|' separates the weights")
    return dict(sorted((canonical(label), float(weight)) for label, weight in weights.items()))
