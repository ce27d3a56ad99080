"""The loaded models' statistics as metrics.

Counts are read from the model's own state, so every replica reports the same ones: take the
maximum over servers and workers, never the sum.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Literal

from prometheus_client import Metric

from hedgerow.reports import ClassStats, Event, Stats, Tally
from hedgerow.results import Cause
from hedgerow_service.host.results import ModelFigures
from hedgerow_service.monitoring.stability import broken_promise, class_degradation, poor_accuracy

MODELS_DETAILED_MAX = 200
CLASSES_LABELLED_MAX = 32  # for each model, in order of first appearance
OTHER_CLASSES = ""  # which is no class's name

# A corrected label may lower these.
_AMENDED = ("right", "yes_right", "set_hits", "conformal_hits", "true_marks", "missed")
_CAUSES = [cause.name.lower() for cause in Cause]

# Each table maps a metric to the field that it reports, and its help text.
_REPLICA = {
    "applied_sequence": ("sequence", "The last log entry applied here."),
    "replica_lag_entries": ("lag", "Log entries in the store that are not applied here."),
    "replica_stale": ("stale", "1 if answers may lack objects that the store has."),
    "backlog_bytes": ("backlog_bytes", "Writes accepted here and not yet applied."),
    "model_memory_bytes": ("memory_bytes", "Memory that the model takes here."),
    "quarantined_entries": ("quarantined", "Log entries that failed, which every server skips."),
    "pending_objects": ("pending", "Classified objects that wait for a label."),
    "expired_objects_total": ("expired", "Classified objects that never got a label."),
}
_MODEL = {
    "learned_objects_total": ("totals.learned", "Objects learned."),
    "forgotten_objects_total": ("forgotten", "Objects forgotten on request."),
    "right_answers_total": ("totals.right", "Learned objects whose best class was right."),
    "answers_with_yes_total": ("totals.with_yes", "Learned objects that had been given a yes."),
    "marks_total": ("totals.marks", "Marks that learned objects had been given."),
    "yes_marks_total": ("totals.yes_marks", "Marks that were yes."),
    "right_yes_marks_total": ("totals.yes_right", "Yes marks that were right."),
    "true_marks_total": ("totals.true_marks", "Marks of objects' own classes."),
    "missed_marks_total": ("totals.missed", "Marks of objects' own classes that were no."),
    "unknown_marks_total": ("totals.unknown_marks", "Marks that were unknown."),
    "set_classes_total": ("totals.set_classes", "Sizes of the answer sets, summed."),
    "set_hits_total": ("totals.set_hits", "Answer sets that held the object's classes."),
    "conformal_hits_total": ("totals.conformal_hits", "Conformal sets that held them."),
    "window_rows": ("window_rows", "Objects in the window."),
    "features": ("features", "Features seen."),
}
_CLASS = {
    "drift_alarms_total": ("drift_alarms", "Drift alarms."),
    "idle_attempts_total": ("idle_attempts", "Searches for a better subtree that changed nothing."),
    "concept_rules": ("complexes", "Rules (l-complexes) in the class's concept."),
    "concept_exceptions": ("exceptions", "Foreign objects inside those rules."),
    "tree_leaves": ("leaves", "Leaves of the class's tree."),
}
_CLASS_QUALITY = {
    "class_recall_ratio": ("recall", "Of the class's latest members, those that were found."),
    "class_precision_ratio": ("precision", "Of its latest answers, those that were right."),
    "class_average_precision_ratio": ("average_precision", "Of the class's latest scores."),
}
_AUTOMATION = {
    "automation_yes_ratio": ("yes_rate", "Objects that would have had a yes at this alpha."),
    "automation_precision_ratio": ("yes_precision", "Those yeses that would have been right."),
}
_REBUILD = {
    "rebuilds_total": ("count", "Subtrees rebuilt."),
    "rebuild_depths_total": ("depth_sum", "Depths of the rebuilt subtrees' roots, summed."),
    "rebuild_rows_total": ("rows_touched", "Window rows that rebuilds touched."),
}


class Peaks:
    """The models' totals, with each count held at its highest until the true one passes it.

    Prometheus takes any fall of a counter for a reset, and would then count its whole value again.
    """

    def __init__(self) -> None:
        self._by_model: dict[str, Tally] = {}

    def of(self, model: ModelFigures) -> Tally:
        totals, last = model.view.totals, self._by_model.get(model.name)
        if last and last.learned <= totals.learned:  # or else it is another history
            peaks = {name: max(getattr(last, name), getattr(totals, name)) for name in _AMENDED}
            totals = replace(totals, **peaks)
        self._by_model[model.name] = totals
        return totals


class _Families:
    def __init__(self) -> None:
        self.by_name: dict[str, Metric] = {}

    def add(self, name: str, meaning: str, labels: dict[str, str], value: float) -> None:
        name = f"hedgerow_{name}"
        if name not in self.by_name:
            kind: Literal["counter", "gauge"] = "counter" if name.endswith("_total") else "gauge"
            self.by_name[name] = Metric(name.removesuffix("_total"), meaning, kind)
        self.by_name[name].add_sample(name, labels, value)

    def add_sums(
        self, table: dict[str, tuple[str, str]], labels: dict[str, str], parts: Sequence[object]
    ) -> None:
        for name, (field, meaning) in table.items():
            self.add(name, meaning, labels, sum(map(attrgetter(field), parts)))

    def add_known(
        self, table: dict[str, tuple[str, str]], labels: dict[str, str], part: object
    ) -> None:
        for name, (field, meaning) in table.items():
            if (value := getattr(part, field)) is not None:
                self.add(name, meaning, labels, value)


def model_metrics(models: Sequence[ModelFigures], peaks: Peaks) -> Iterator[Metric]:
    """Peaks are taken at once, in the order of the scrapes; the rest may be read in a thread."""
    models = sorted(models, key=attrgetter("name"))
    return _metrics(models, [peaks.of(model) for model in models[:MODELS_DETAILED_MAX]])


def _metrics(models: Sequence[ModelFigures], totals: Sequence[Tally]) -> Iterator[Metric]:
    families = _Families()
    for place, model in enumerate(models):
        labels = {"model": model.name}
        families.add_sums(_REPLICA, labels, [model])
        if place < len(totals):
            stats = replace(model.view.stats(), totals=totals[place])
            _add_model(families, labels, stats)
            _add_classes(families, labels, stats, model.view.events(cause="drift"))
    omitted = len(models) - len(totals)
    families.add("omitted_models", "Loaded models whose statistics are left out.", {}, omitted)
    yield from families.by_name.values()


def _add_model(families: _Families, labels: dict[str, str], stats: Stats) -> None:
    families.add_sums(_MODEL, labels, [stats])
    for outcome, count in stats.totals.outcomes.items():
        meaning = "Learned objects, by what the coverage gate made of them."
        families.add("outcomes_total", meaning, labels | {"outcome": outcome}, count)
    families.add("classes", "Classes seen.", labels, len(stats.classes))
    meaning = "The share of conformal sets that should be hits."
    families.add("promised_coverage_ratio", meaning, labels, 1 - stats.conformal_alpha)
    meaning = "1 if recent accuracy is far under the usual, or no better than guessing."
    families.add("answers_degraded", meaning, labels, bool(poor_accuracy(stats)))
    if stats.promised_alpha is not None:
        meaning = "The most yeses that should be wrong, and true classes that should be a no."
        families.add("promised_error_ratio", meaning, labels, stats.promised_alpha)
        meaning = "1 if recent marks erred more often than promised, beyond chance."
        families.add("promise_broken", meaning, labels, bool(broken_promise(stats)))
    for level in stats.automation:
        families.add_known(_AUTOMATION, labels | {"alpha": f"{level.alpha:g}"}, level)
    if (accuracy := stats.recent.shares["accuracy"]) is not None:
        families.add("recent_accuracy_ratio", "Of the last 1,000 objects or so.", labels, accuracy)


def _add_classes(
    families: _Families, model: dict[str, str], stats: Stats, alarms: Sequence[Event]
) -> None:
    groups: dict[str, list[ClassStats]] = defaultdict(list)
    for place, one in enumerate(stats.classes):
        groups[one.name if place < CLASSES_LABELLED_MAX else OTHER_CLASSES].append(one)
    latest = {e.class_name if e.class_name in groups else OTHER_CLASSES: e for e in alarms}
    for name, group in groups.items():
        labels = model | {"class": name}
        families.add_sums(_CLASS, labels, group)
        meaning = "1 if the class's recall is far under the usual, or like guessing."
        families.add("class_degraded", meaning, labels, any(map(class_degradation, group)))
        if name != OTHER_CLASSES:
            families.add_known(_CLASS_QUALITY, labels, group[0].quality)
        families.add(
            "tree_depth", "Depth of the class's tree.", labels, max(c.depth for c in group)
        )
        for cause in _CAUSES:
            rebuilds = [one.rebuilds[cause] for one in group if cause in one.rebuilds]
            families.add_sums(_REBUILD, labels | {"cause": cause}, rebuilds)
        if alarm := latest.get(name):
            meaning = "Objects learned at the latest drift alarm."
            families.add("last_drift_objects", meaning, labels, alarm.learned)
            meaning = "When the latest drift alarm was raised."
            families.add("last_drift_timestamp_seconds", meaning, labels, alarm.at.unix_ms / 1000)
