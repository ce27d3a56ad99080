"""Whether a model is doing well, and if not, why: for the web page, the terminal and alerts."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hedgerow.reports import ClassStats, Event, Stats

WARM_UP_OBJECTS = 1000
HIGH_RATE = 0.10  # of rebuilds: unsettled whatever came before
NOTABLE_RATE = 0.02  # unsettled if it is also twice the earlier rate
LARGE_FALL = 0.10  # of accuracy: degraded whatever it was before
NOTABLE_FALL = 0.03  # degraded if errors have also tripled
LOPSIDED = 0.90  # when guessing would be right this often, beating it is no test of a model
MEMBERS_JUDGED = 50  # With fewer members, or fewer others, a class is not judged.
SURPRISE = math.log(1000)  # What chance would give less than once in 1,000 times is not chance.
PRESENT_RULES = 3  # how many of a changing class's rules go with the verdict

CAUSES = {
    "growth": "a leaf met objects that contradicted it",
    "review": "a better test replaced an old one",
    "drift": "errors jumped, so older objects were set aside",
    "eviction": "old objects left the window",
    "forget": "objects were forgotten on request",
}


@dataclass(frozen=True)
class Stability:
    # "empty", "drifting", "warming up", "degraded", "promise broken", "unsettled" or "stable".
    state: str
    summary: str
    event: Event | None = None  # the change that best explains the state


def assess(stats: Stats, events: Sequence[Event]) -> Stability:
    """Judge the recent objects, given the latest events and drift alarms in order."""
    totals, recent = stats.totals, stats.recent
    if not recent.learned:
        return Stability("empty", "Nothing has been learned yet.")
    rate = recent.rebuilt / recent.learned
    summary = f"{rate:.1%} of the last {recent.learned:,} objects caused a rebuild"
    earlier_objects = totals.learned - recent.learned
    earlier = (totals.rebuilt - recent.rebuilt) / earlier_objects if earlier_objects else rate
    summary += f", against {earlier:.1%} before." if earlier_objects else "."
    poor, broken = degradation(stats), broken_promise(stats)
    summary = " ".join(filter(None, (poor, broken, summary)))
    fresh = [event for event in events if event.learned >= earlier_objects]

    if alarm := _widest_alarm(fresh):
        return Stability("drifting", f"{_drift(alarm)} {summary}", alarm)
    if totals.learned < WARM_UP_OBJECTS:
        return Stability("warming up", f"{summary} That is usual at first.")
    if not (poor or broken) and (rate >= HIGH_RATE or rate >= max(NOTABLE_RATE, 2 * earlier)):
        if not fresh:
            return Stability("unsettled", summary)
        [(busiest, _)] = Counter(event.class_name for event in fresh).most_common(1)
        latest = next(event for event in reversed(fresh) if event.class_name == busiest)
        return Stability("unsettled", f"Class “{busiest}” is changing most. {summary}", latest)
    if alarm := next((event for event in reversed(events) if event.cause == "drift"), None):
        ago = totals.learned - alarm.learned
        summary += f" The last drift alarm was {ago:,} objects ago, in class “{alarm.class_name}”."
    return Stability("degraded" if poor else "promise broken" if broken else "stable", summary)


def degradation(stats: Stats) -> str:
    """What is wrong with the recent answers, over all or in some class, or nothing."""
    if stats.totals.learned < WARM_UP_OBJECTS:
        return ""
    if poor := poor_accuracy(stats):
        return poor
    faults = list(filter(None, map(class_degradation, stats.classes)))
    if len(faults) > 1:
        return f"{faults[0]} In all, {len(faults)} classes are degraded."
    return "".join(faults)


def poor_accuracy(stats: Stats) -> str:
    """What is wrong with the recent accuracy, or nothing.

    Both yardsticks are weighted by the recent mix of classes, so a run of a hard class is no fall.
    """
    if stats.totals.learned < WARM_UP_OBJECTS:
        return ""
    objects, classes = stats.recent.learned, [one for one in stats.classes if one.learned]
    accuracy = stats.recent.right / objects
    usual = sum(one.recent_share * one.best_right / one.learned for one in classes)
    fall = usual - accuracy
    if fall >= LARGE_FALL or fall >= max(NOTABLE_FALL, 2 * (1 - usual)):
        return f"Accuracy has fallen to {accuracy:.1%}, from a usual {usual:.1%}."
    # A lasting fall becomes the usual, so chance is a second yardstick, as in Cohen's kappa.
    chance = sum(one.recent_share * one.best / stats.totals.learned for one in classes)
    if chance < LOPSIDED and accuracy < chance + 3 * math.sqrt(chance * (1 - chance) / objects):
        return f"Accuracy is {accuracy:.1%}, where guessing would give {chance:.1%}."
    return ""


def class_degradation(one: ClassStats) -> str:
    """What is wrong with a class's answers, or nothing. It is judged if it is mostly missed."""
    its = one.quality
    if min(its.members, its.objects - its.members) < MEMBERS_JUDGED or 2 * its.right > its.members:
        return ""
    found = f"Class “{one.name}” was found in {its.right:,} of its latest {its.members:,} objects"
    # A guesser who named the class as often would be right by its share of the recent mix.
    share = its.members / its.objects
    guessed = its.answers * share
    spread = math.sqrt(guessed * (1 - share) * (1 - its.answers / its.objects))
    if its.right <= guessed + 2 * spread + 1:
        return f"{found}, which is no better than guessing."
    # Only a best class is counted for good, so in a multilabel model this is too low to matter.
    usual = one.best_right / max(1, one.learned)
    if _exceeds(its.members - its.right, its.members, 1 - usual / 2):
        return f"{found}, against a usual {usual:.1%}."
    return ""


def broken_promise(stats: Stats) -> str:
    """How the recent marks erred more often than α allows and chance explains, or nothing."""
    alpha, recent = stats.promised_alpha, stats.recent
    if alpha is None:
        return ""
    errors = {
        "yeses were wrong": (recent.yes_marks - recent.yes_right, recent.yes_marks),
        "true classes were marked no": (recent.missed, recent.true_marks),
    }
    return " ".join(
        f"{wrong:,} of the last {marks:,} {what}, where at most {100 * alpha:.10g}% is promised."
        for what, (wrong, marks) in errors.items()
        if _exceeds(wrong, marks, alpha)
    )


def _exceeds(count: int, trials: int, rate: float) -> bool:
    """Whether a count is above its rate beyond chance, by Chernoff's bound on the binomial tail."""
    if count <= rate * trials or rate >= 1:
        return False
    sides = (count, rate), (trials - count, 1 - rate)
    return sum(n * math.log(n / (trials * p)) for n, p in sides if n > 0) > SURPRISE


def _widest_alarm(events: Sequence[Event]) -> Event | None:
    alarms = [event for event in events if event.cause == "drift"]
    return max(alarms, key=lambda alarm: alarm.rows_dropped, default=None)


def _drift(alarm: Event) -> str:
    return f"Class “{alarm.class_name}” began to drift near object {alarm.began:,}."
