"""A model's counters and history as reports."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import Frozen, code_length, exponential, logarithm
from hedgerow.explain.by_class import LatestAnswers
from hedgerow.explain.features import own_features
from hedgerow.explain.regions import Turn, conditions, gappy_features, memberships
from hedgerow.explain.rules import ClassTree
from hedgerow.explain.why import marks_by_record
from hedgerow.reports import (
    Automation,
    Bounds,
    ClassQuality,
    ClassStats,
    Coverage,
    Event,
    Moment,
    OverrideStats,
    Period,
    Rebuilds,
    Rule,
    Stats,
    Tally,
    rule_text,
)
from hedgerow.results import Cause
from hedgerow.settings import CONFORMAL_ALPHAS, Settings

_RECENT_PERIODS = 10
_ERASED = "a rule from before the window was learned again"


def totals(model: Frozen) -> Tally:
    return Tally(*model.totals[0].item())


def stats(
    model: Frozen,
    settings: Settings,
    trees: Iterable[ClassTree],
    overrides: Sequence[OverrideStats],
) -> Stats:
    counters, learned, now = model.counters[0], model.learned, model.totals.view(np.int64)
    sums = counters["conformal_hits"].tolist(), counters["conformal_sizes"].tolist()
    answers = int(counters["level_answers"])
    by_level = [
        counters[f"level_{name}"].tolist() for name in ("with_yes", "yes_marks", "yes_right")
    ]
    by_objects, features = model.series(by_time=False), len(own_features(model))
    lately = by_objects[min(by_objects)][-_RECENT_PERIODS - 1 :][0]
    recent = Tally(*(now - lately[1:]).tolist())
    latest, shares = LatestAnswers(model), _recent_shares(model, recent.learned)
    qualities = [latest.quality(label, settings.multilabel) for label in range(len(shares))]
    by_class = zip(trees, model.classes, shares, qualities, strict=True)
    return Stats(
        totals=totals(model),
        recent=recent,
        window_rows=model.window_rows,
        forgotten=int(counters["forgotten"]),
        features=features,
        events=model.last_event,
        classes=[_class_stats(*one, features) for one in by_class],
        conformal_alpha=min(CONFORMAL_ALPHAS, key=lambda level: abs(level - settings.alpha)),
        conformal=[
            Coverage(level, *(part / learned if learned else None for part in parts))
            for level, *parts in zip(CONFORMAL_ALPHAS, *sums, strict=True)
        ],
        by_objects={step: _periods(rows, step, now) for step, rows in by_objects.items()},
        by_time={step: _periods(rows, step, now) for step, rows in model.series(True).items()},
        automation=[
            Automation(
                level, with_yes / answers if answers else None, right / yeses if yeses else None
            )
            for level, with_yes, yeses, right in zip(CONFORMAL_ALPHAS, *by_level, strict=True)
        ],
        promised_alpha=settings.alpha if marks_by_record(settings) else None,
        confusions=latest.confusions(),
        overrides=overrides,
    )


def _recent_shares(model: Frozen, objects: int) -> list[float]:
    """Each class's share of the latest objects that the window still has."""
    slots = model.live_rows()[0][-objects:].tolist()
    return list((memberships(model, slots).sum(axis=0) / max(1, len(slots))).tolist())


def _periods(series: NDArray[np.int64], step: int, now: NDArray[np.int64]) -> list[Period]:
    """The counts of each period in which something happened; the last may be unfinished."""
    counts = np.diff(series[:, 1:], axis=0, append=now[None])
    return [
        Period(start, start + step, Tally(*tally))
        for start, tally in zip(series[:, 0].tolist(), counts.tolist(), strict=True)
        if any(tally)
    ]


def _class_stats(
    tree: ClassTree, about: np.void, recent_share: float, quality: ClassQuality, features: int
) -> ClassStats:
    rows, members = tree.counts(tree.leaves)
    fresh_rows, fresh_members = tree.counts(tree.leaves, "fresh_")
    holds = 2 * members > rows
    fresh_errors = int(np.where(holds, fresh_rows - fresh_members, fresh_members).sum())
    return ClassStats(
        name=tree.name,
        learned=int(about["learned"]),
        window_rows=int(about["rows"]),
        complexes=int(holds.sum()),
        exceptions=int((rows - members)[holds].sum()),
        leaves=len(rows),
        depth=tree.depth,
        rebuilds={c.name.lower(): Rebuilds(*about["rebuilds"][c].tolist()) for c in Cause},
        idle_attempts=int(about["idle_attempts"]),
        drift_alarms=int(about["drift_alarms"]),
        best=int(about["best"]),
        best_right=int(about["best_right"]),
        bounds=tree_bounds(features, len(rows), int(fresh_rows.sum()), fresh_errors),
        recent_share=recent_share,
        quality=quality,
    )


def tree_bounds(
    features: int, leaves: int, fresh_rows: int, fresh_errors: int, margin: float = 0.1
) -> Bounds:
    """Donskoy's bounds for a two-class tree. Without fresh rows, the three probabilities are 1."""
    evidence = fresh_rows * (margin * margin)
    bits = logarithm((features + 1) * leaves) / logarithm(2)
    return Bounds(
        vc_dimension=max((leaves - 1) * (bits + 1), 1.0),  # the formula gives 0 for a lone leaf
        description_bits=code_length(features, leaves),
        fresh_rows=fresh_rows,
        fresh_error=fresh_errors / fresh_rows if fresh_rows else 0.0,
        margin=margin,
        chebyshev=min(1.0, leaves / (4 * evidence)) if evidence else 1.0,
        exponential=exponential(-evidence / leaves),
        hoeffding=exponential(-2 * evidence),
    )


def events(model: Frozen, after: int, cause: str | None) -> list[Event]:
    changes, steps, subsets = model.events(after)
    starts, subset_of = np.append(0, changes["steps"].cumsum()), steps["nominal"].cumsum() - 1
    gappy, first_number = gappy_features(model), model.last_event - len(changes) + 1

    names = (*model.class_names, "a dropped class")

    def turn(place: int) -> Turn:
        step = steps[place]
        subset = subsets[subset_of[place]] if step["nominal"] else subsets[:0]
        return Turn.of(step, subset, bool(step["went_left"]), bool(step["had_more"]))

    def rule(index: int, when: int) -> Rule:
        turns = map(turn, range(*starts[2 * index + when :][:2]))
        rows, members = (int(changes[name][index, when]) for name in ("rows", "members"))
        text = _ERASED if changes["erased"][index] else rule_text(conditions(model, turns, gappy))
        return Rule(text, 2 * members > rows, rows, members)

    return [
        Event(
            number=first_number + index,
            at=Moment(int(change["sequence"]), int(change["unix_ms"])),
            learned=int(change["learned"]),
            class_name=names[change["owner"]],
            cause=Cause(change["cause"]).name.lower(),
            changed=bool(change["changed"]),
            depth=int(change["depth"]),
            rows_touched=int(change["rows_touched"]),
            rows_dropped=int(change["rows_dropped"]),
            began=int(change["began"]),
            leaves_before=int(change["leaves"][0]),
            leaves_after=int(change["leaves"][1]),
            before=rule(index, 0),
            after=rule(index, 1),
        )
        for index, change in enumerate(changes)
        if cause is None or change["cause"] == Cause[cause.upper()]
    ]
