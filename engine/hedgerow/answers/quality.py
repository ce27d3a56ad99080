"""Hold the answer that was served against the label that came: count it, and learn from it."""

from hedgerow.answers import conformal, score
from hedgerow.bits import has, lowest
from hedgerow.jit import inline
from hedgerow.layout import BEST, CHOSEN, KNOWN, NONE, Bits, Forest, Record, Records
from hedgerow.results import Verdict


@inline
def judge(forest: Forest, totals: Record, readings: Records, labels: Bits, row: int) -> None:
    head, any_yes, all_held = forest.head[0], False, True
    resting = score.rests(head, _first_class(labels, row))
    for label in range(head.classes):
        reading, member = readings[label], has(labels, row, label)
        chosen, yes = reading.flags & CHOSEN != 0, reading.verdict == Verdict.YES
        all_held &= chosen or not member
        if not reading.flags & KNOWN:  # the class appeared after the answer was given
            continue
        any_yes |= yes
        totals.marks += 1
        totals.yes_marks += yes
        totals.yes_right += yes and member
        totals.unknown_marks += reading.verdict > Verdict.NO
        totals.set_classes += chosen
        if reading.flags & BEST:
            totals.right += member
            forest.classes[label].best += 1
            forest.classes[label].best_right += member
        if (label == 0 or not head.mirrored) and not resting:
            score.train(head, reading, member)
    totals.with_yes += any_yes
    totals.set_hits += all_held
    totals.conformal_hits += conformal.track(forest, readings, labels, row) >> head.level & 1


@inline
def _first_class(labels: Bits, row: int) -> int:
    for word in range(labels.shape[1]):
        if labels[row, word]:
            return 64 * word + lowest(labels[row, word])
    return NONE
