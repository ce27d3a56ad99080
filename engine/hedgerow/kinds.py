"""Judge an undeclared feature's kind by all its values in the window, and say what is doubtful."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from hedgerow import limits
from hedgerow.core import Frozen
from hedgerow.core.inputs.spelling import kind_in

KINDS = ("numeric", "nominal", "text", "time", "vector")

# The gap between these two keeps a feature from changing back and forth.
_MISFITS_TO_LEAVE = 0.08  # of a number's or a time's values, for it to become nominal
_MISFITS_TO_RETURN = 0.04
_SCALE_STEPS = 12
_UNIX_SECONDS = (946_684_800, 2_208_988_800)  # the years 2000 to 2039
_REPEATS_OF_IDS = 5
_SPARSENESS_OF_IDS = 100  # possible values for each that was seen


def judge(model: Frozen, feature: int) -> tuple[str | None, str]:
    """The kind that a feature should change to, if any, and a notice, which may be empty."""
    (values, texts), name = model.column(feature), model.feature_names[feature]
    if model.categories(feature) is not None:
        return _judge_categories(name, Counter(texts))
    numbers = values[~np.isnan(values)]
    what = "time" if model.role_of(feature) == "time" else "number"
    by_kind = Counter(map(kind_in, texts))
    by_kind["numeric" if what == "number" else "time"] += len(numbers)
    if texts and not _suits(
        by_kind,
        "numeric" if what == "number" else "time",
        len(np.unique(numbers)),
        _MISFITS_TO_LEAVE,
    ):
        return (
            "nominal",
            f"feature {name!r} has texts such as {texts[-1]!r:.40} that are no {what}s, so it is"
            " now read as categories or words",
        )
    if texts:
        return (
            None,
            f"feature {name!r} holds {what}s, so a value such as {texts[-1]!r:.40} counts as"
            " missing",
        )
    return None, _ambiguity(name, numbers) if what == "number" else ""


def _judge_categories(name: str, counts: Counter[str]) -> tuple[str | None, str]:
    by_kind = Counter[str | None]()
    for category, count in counts.items():
        by_kind[kind_in(category)] += count
    for kind, what in ("numeric", "numbers"), ("time", "times"):
        if by_kind[kind] and _suits(
            by_kind, kind, sum(kind_in(one) == kind for one in counts), _MISFITS_TO_RETURN
        ):
            others = by_kind.total() - by_kind[None] > by_kind[kind]
            notice = f"feature {name!r} is now read as {what}, and its few other values as missing"
            return kind, notice if others else ""
    return None, ""


def _suits(by_kind: Counter[str | None], kind: str, distinct: int, misfit_share: float) -> bool:
    """A word among a few numbers makes a scale, as in 1, 2 and "more". A leading 0 makes codes."""
    total = by_kind.total() - by_kind[None]
    misfits = total - by_kind[kind]
    is_scale = misfits > 0 and distinct <= _SCALE_STEPS
    return misfits <= misfit_share * total and not by_kind["padded"] and not is_scale


def _ambiguity(name: str, numbers: NDArray[np.float64]) -> str:
    """Whole numbers may be Unix times or ids, and only their sender knows."""
    if len(numbers) < limits.WATCHED_VALUES // 2 or (numbers != np.floor(numbers)).any():
        return ""
    distinct = np.unique(numbers)
    low, high = distinct[0], distinct[-1]
    for unit, scale in ("seconds", 1), ("milliseconds", 1000):
        if _UNIX_SECONDS[0] * scale <= low < high < _UNIX_SECONDS[1] * scale:
            return (
                f"feature {name!r} is read as quantities, but it looks like Unix {unit}; if it is,"
                " declare it a time, or update its kind to time"
            )
    recur = len(numbers) - len(distinct) >= _REPEATS_OF_IDS
    sparse = high - low > _SPARSENESS_OF_IDS * len(distinct)
    alike = len(f"{low:.0f}") == len(f"{high:.0f}") and (distinct % 10 != 0).mean() > 0.5
    if recur and sparse and alike:
        return (
            f"feature {name!r} is read as quantities, but it looks like ids or codes; if it is,"
            " declare it nominal, or update its kind to nominal"
        )
    return ""
