"""Answer for one object: read each class's trees, then rank the classes and choose a set."""

from hedgerow.answers import conformal, score, strategies
from hedgerow.answers.significance import log_p_value, verdict
from hedgerow.jit import inline, kernel
from hedgerow.layout import BEST, ESTIMATES, KNOWN, NONE, Floats, Forest, Record, Records
from hedgerow.results import Verdict
from hedgerow.tree.drift import SUSPICION
from hedgerow.tree.nodes import child


@kernel
def answer(
    forest: Forest,
    row: Floats,
    log_alpha: float,
    strategy: int,
    level: int,
    readings: Records,
    by_leaf: Records,
    trails: Records,
) -> int:
    """Fill a reading for each class, and return the best class.

    Unless `by_leaf` is empty, `readings` already name their leaves, and it remembers each leaf.
    Unless `trails` is empty, it gets the row's way down each tree.
    """
    head = forest.head[0]
    if head.classes == 0:
        return NONE
    for label in range(head.trees // head.trees_per_class):
        if len(by_leaf) and by_leaf[readings[label].leaf].flags:
            readings[label] = by_leaf[readings[label].leaf]
            continue
        _read(forest, label, row, log_alpha, readings[label], trails)
        if len(by_leaf):
            by_leaf[readings[label].leaf] = readings[label]
    if head.mirrored and head.classes == 2:
        readings[1] = readings[0]
        _mirror(readings[1])
    best = _rank(forest, readings)
    conformal.fill_sets(forest, readings)
    strategies.choose(forest, readings, strategy, level)
    return best


@inline
def _read(
    forest: Forest, label: int, row: Floats, log_alpha: float, reading: Record, trails: Records
) -> None:
    head, nodes = forest.head[0], forest.nodes
    overall, recent, latest = 0.0, 0.0, 0.0
    for tree in range(label * head.trees_per_class, (label + 1) * head.trees_per_class):
        index, shares = int(forest.trees[tree].root), (0.5, 0.5, 0.5)
        log_paths, cusum, depth = 0.0, 0.0, 0
        while True:
            node = nodes[index]
            if len(trails):
                trails[tree].path[depth], trails[tree].depth = index, depth
            shares, cusum = score.refine(node, shares), max(cusum, node.cusum)
            if node.left == NONE:
                break
            log_paths += node.log_choices
            index, depth = child(nodes, forest.subsets, index, row), depth + 1
        overall, recent, latest = overall + shares[0], recent + shares[1], latest + shares[2]
        if not forest.trees[tree].extra:
            reading.leaf, reading.flags = index, KNOWN
            reading.log_p = log_p_value(forest.log_factorials, node, log_paths, head.honest)
            reading.verdict = verdict(node, reading.log_p, log_paths, log_alpha, head.honest)
            if head.honest and cusum >= SUSPICION:
                reading.verdict = Verdict.DRIFT_SUSPECTED.value
    reading.estimates[0] = score.log_odds(overall / head.trees_per_class)
    reading.estimates[1] = score.log_odds(recent / head.trees_per_class)
    reading.estimates[2] = score.log_odds(latest / head.trees_per_class)
    reading.score = score.mixed(head, reading)


@inline
def _mirror(reading: Record) -> None:
    reading.score = 1 - reading.score
    for estimate in range(ESTIMATES):
        reading.estimates[estimate] = -reading.estimates[estimate]
    if reading.verdict <= Verdict.NO:
        reading.verdict = Verdict.YES.value + Verdict.NO.value - reading.verdict


@inline
def _rank(forest: Forest, readings: Records) -> int:
    """Apply the class weights, make exclusive classes' scores sum to 1, and flag the best."""
    head, total, best = forest.head[0], 0.0, 0
    for label in range(head.classes):
        reading = readings[label]
        weighted = max(reading.score, 1e-12) * forest.classes[label].weight
        reading.score = weighted / (weighted + 1 - reading.score) if head.multilabel else weighted
        total += reading.score
        if reading.score > readings[best].score:
            best = label
    for label in range(0 if head.multilabel else head.classes):
        readings[label].score *= 1 / total
    readings[best].flags |= BEST
    return best
