"""A model's counters and history as reports."""

from collections.abc import Callable

import numpy as np

from hedgerow.concepts.class_tree import ClassTree
from hedgerow.concepts.regions import Turn, conditions
from hedgerow.frozen import Frozen
from hedgerow.history import History, periods, tally
from hedgerow.journal import AFTER, BEFORE
from hedgerow.layout import Record
from hedgerow.reports import ClassStats, Coverage, Event, Moment, Rebuilds, Rule, Stats, rule_text
from hedgerow.results import Cause
from hedgerow.settings import CONFORMAL_ALPHAS
from hedgerow.tree.bounds import tree_bounds


def stats(model: Frozen, history: History, tree: Callable[[int], ClassTree]) -> Stats:
    head, totals, learned = model.head, model.totals, int(model.head["learned"])
    sums = zip(head["conformal_hits"].tolist(), head["conformal_sizes"].tolist(), strict=True)
    return Stats(
        totals=tally(totals),
        recent=history.recent(totals),
        window_rows=int(head["rows"]),
        forgotten=int(head["forgotten"]),
        features=len(model.features),
        events=history.last_event,
        classes=[_class_stats(model, label, tree(label)) for label in range(len(model.classes))],
        conformal_alpha=CONFORMAL_ALPHAS[head["level"]],
        conformal=[
            Coverage(alpha, hits / learned, size / learned)
            if learned
            else Coverage(alpha, None, None)
            for alpha, (hits, size) in zip(CONFORMAL_ALPHAS, sums, strict=True)
        ],
        by_objects={step: periods(rows, step, totals) for step, rows in history.by_objects.items()},
        by_time={step: periods(rows, step, totals) for step, rows in history.by_time.items()},
    )


def _class_stats(model: Frozen, label: int, tree: ClassTree) -> ClassStats:
    about = model.forest.classes[label]
    rows, members = tree.counts(tree.leaves)
    fresh_rows, fresh_members = tree.counts(tree.leaves, "fresh_")
    holds = 2 * members > rows
    fresh_errors = int(np.where(holds, fresh_rows - fresh_members, fresh_members).sum())
    return ClassStats(
        name=model.classes[label],
        learned=int(about["learned"]),
        window_rows=int(about["rows"]),
        complexes=int(holds.sum()),
        exceptions=int((rows - members)[holds].sum()),
        leaves=len(rows),
        depth=len(tree.levels) - 1,
        rebuilds={c.name.lower(): Rebuilds(*about["rebuilds"][c].tolist()) for c in Cause},
        idle_attempts=int(about["idle_attempts"]),
        drift_alarms=int(about["drift_alarms"]),
        best=int(about["best"]),
        best_right=int(about["best_right"]),
        bounds=tree_bounds(len(model.features), len(rows), int(fresh_rows.sum()), fresh_errors),
    )


def events(model: Frozen, history: History, after: int, cause: str | None) -> list[Event]:
    first_number = history.last_event - len(history.events) + 1
    wanted = np.arange(len(history.events)) > after - first_number
    if cause is not None:
        wanted &= history.events["cause"] == Cause[cause.upper()]
    bounds, found = np.append(0, history.events["steps"].cumsum()), []
    for index in np.flatnonzero(wanted).tolist():
        event = history.events[index]
        spans = (range(*bounds[2 * index + when :][:2]) for when in (BEFORE, AFTER))
        rules = [_rule(model, history, event, when, steps) for when, steps in enumerate(spans)]
        found.append(
            Event(
                number=first_number + index,
                at=Moment(int(event["sequence"]), int(event["unix_ms"])),
                learned=int(event["learned"]),
                class_name=model.classes[event["owner"]],
                cause=Cause(event["cause"]).name.lower(),
                changed=bool(event["changed"]),
                depth=int(event["depth"]),
                rows_touched=int(event["rows_touched"]),
                rows_dropped=int(event["rows_dropped"]),
                began=int(event["began"]),
                leaves_before=int(event["leaves"][0]),
                leaves_after=int(event["leaves"][1]),
                before=rules[0],
                after=rules[1],
            )
        )
    return found


def _rule(model: Frozen, history: History, event: Record, when: int, steps: range) -> Rule:
    turns = (
        Turn.of(history.steps[step], history.subsets[step], bool(history.steps["went_left"][step]))
        for step in steps
    )
    rows, members = int(event["rows"][when]), int(event["members"][when])
    text = rule_text(conditions(model.schema, turns, model.gappy))
    return Rule(text, 2 * members > rows, rows, members)
