"""Make a model's arrays, and replace them with larger ones. Capacity never changes a result."""

import numpy as np

from hedgerow import layout, logs
from hedgerow.answers.score import MIXER_START
from hedgerow.arrays import padded, taken
from hedgerow.journal import EVENTS_PER_CLASS
from hedgerow.layout import NONE, Forest, Journal, References, Window, words_for
from hedgerow.schema import Schema
from hedgerow.settings import CONFORMAL_ALPHAS, Criterion, Settings, Stop, Strategy
from hedgerow.state import State
from hedgerow.tree.workshop import new_workshop
from hedgerow.window import move_links

# The journal's room between collections. A small window gets less.
_SPARE_EVENTS = 512
_SPARE_STEPS = 4096
_SPARE_TICKS = 256


def new_head(settings: Settings) -> layout.Records:
    heads = np.zeros(1, layout.HEAD)
    head = heads[0]
    for name in ("multilabel", "trees_per_class", "max_depth", "max_leaves", "min_rows"):
        head[name] = getattr(settings, name)
    head["listbb_p"], head["seed"] = settings.listbb_p, settings.seed
    head["exact"], head["honest"] = settings.preset == "exact", settings.evidence == "honest"
    head["criterion"] = Criterion[settings.criterion.upper()]
    head["stop"] = Stop.PURITY if head["exact"] else Stop[settings.stop.upper()]
    head["alpha"], head["strategy"] = settings.alpha, Strategy[settings.strategy.upper()]
    head["level"] = nearest_level(settings.alpha)
    head["mixer"], head["thresholds"] = MIXER_START, CONFORMAL_ALPHAS
    head["mirrored"] = not settings.multilabel
    head["free_pair"] = head["outcome"] = NONE
    return heads


def nearest_level(alpha: float) -> int:
    return min(range(layout.LEVELS), key=lambda level: abs(CONFORMAL_ALPHAS[level] - alpha))


def new_state(settings: Settings) -> State:
    def records(dtype: np.dtype[np.void]) -> layout.Records:
        return np.zeros(0, dtype)

    def sets(words: int = 1) -> layout.Bits:
        return np.zeros((0, words), np.uint64)

    trees, nodes = records(layout.TREE), records(layout.NODE)
    classes, features = records(layout.CLASS), records(layout.FEATURE)
    totals, ticks = np.zeros(1, layout.TALLY), records(layout.TALLY)
    return _equipped(
        Forest(new_head(settings), trees, nodes, sets(), classes, features, np.zeros(0)),
        Window(np.zeros((0, 0)), sets(), records(layout.ROW), np.zeros((0, 0, 2), np.int32)),
        References(np.zeros((0, 2, 0)), sets(0)),
        Journal(totals, ticks, records(layout.EVENT), records(layout.STEP), sets()),
    )


def _equipped(forest: Forest, window: Window, references: References, journal: Journal) -> State:
    """Size the working arrays to suit the lasting ones."""
    slots, words = len(window.rows), forest.subsets.shape[1]
    events = EVENTS_PER_CLASS * len(forest.classes)
    steps = 2 * int(forest.head[0]["max_depth"]) * events + min(_SPARE_STEPS, slots)
    journal = journal._replace(
        ticks=padded(journal.ticks, (2 + min(_SPARE_TICKS, slots // layout.TICK_ROWS),)),
        events=padded(journal.events, (events + min(_SPARE_EVENTS, slots // 8),)),
        steps=padded(journal.steps, (steps,)),
        subsets=padded(journal.subsets, (steps, words)),
    )
    nodes, trees, features = len(forest.nodes), len(forest.trees), len(forest.features)
    workshop = new_workshop(slots, nodes, trees, features, 64 * words, 64 * window.labels.shape[1])
    forest = forest._replace(log_factorials=logs.tables(slots)[1])
    return State(forest, window, references, journal, workshop)


def _roomy(needed: int, present: int) -> int:
    return present if needed <= present else max(needed, present + present // 4)


def held_words(schema: Schema, features: int) -> dict[int, range]:
    """Where each nominal feature's categories lie in a row of `References.held`."""
    places, word = {}, 0
    for feature in sorted(code for code in schema.categories if code < features):
        places[feature] = range(word, word + words_for(schema.codes_used(feature)))
        word = places[feature].stop
    return places


def with_schema(state: State, schema: Schema, features: int, classes: int) -> State:
    """Make room for the schema's first features and classes, and for all their categories."""
    forest, window, references, journal, _ = state
    width, classes = _roomy(features, len(forest.features)), _roomy(classes, len(forest.classes))
    places, label_words = held_words(schema, features), words_for(len(schema.classes))
    wanted = width, classes, sum(map(len, places.values())), label_words
    present = len(forest.features), len(forest.classes), references.held.shape[1]
    if wanted == (*present, window.labels.shape[1]):
        return state
    trees = classes * int(forest.head[0]["trees_per_class"])
    about = padded(forest.features, (width,))
    about["low"][len(forest.features) :], about["high"][len(forest.features) :] = np.inf, -np.inf
    spans = padded(references.spans, (0, 2, width), np.inf)
    spans[:, 1, len(forest.features) :] = -np.inf
    held = _with_places(references.held, about, places)
    words = max(map(len, places.values()), default=1)
    forest = forest._replace(
        trees=padded(forest.trees, (trees,)),
        subsets=padded(forest.subsets, (0, words)),
        classes=padded(forest.classes, (classes,)),
        features=about,
    )
    window = window._replace(
        values=padded(window.values, (0, width), np.nan),
        labels=padded(window.labels, (0, label_words)),
        links=padded(window.links, (trees,)),
    )
    return _equipped(forest, window, References(spans, held), journal)


def _with_places(held: layout.Bits, about: layout.Records, places: dict[int, range]) -> layout.Bits:
    """Move each feature's words to their new place, and note it in `about`."""
    total = sum(map(len, places.values()))
    if total == held.shape[1]:
        return held
    starts = about["word"][about["nominal"]].tolist()
    moved = np.zeros((len(held), total), np.uint64)
    ends = [*starts[1:], held.shape[1]]
    for place, start, end in zip(places.values(), starts, ends, strict=False):
        moved[:, place.start : place.start + end - start] = held[:, start:end]
    about["nominal"][list(places)] = True
    about["word"][list(places)] = [place.start for place in places.values()]
    return moved


def with_free_nodes(state: State, wanted: int) -> State:
    forest, window, references, journal, _ = state
    head, present = forest.head[0], len(forest.nodes)
    if head["free_nodes"] >= wanted:
        return state
    size = present + 2 * max(16, (wanted + 1) // 2, present // 2)
    nodes = padded(forest.nodes, (size,))
    nodes["left"][present::2] = [*range(present + 2, size, 2), head["free_pair"]]
    head["free_pair"] = present
    head["free_nodes"] += size - present
    forest = forest._replace(nodes=nodes, subsets=padded(forest.subsets, (size,)))
    references = References(padded(references.spans, (size,)), padded(references.held, (size,)))
    return _equipped(forest, window, references, journal)


def with_slots(state: State, slots: int) -> State:
    """Move the live rows to the front of a new window; views may still hold the old one."""
    forest, old, references, journal, _ = state
    head = forest.head[0]
    live = np.flatnonzero(old.rows["alive"][: head["end"]])
    # Negative links are markers, and index the two entries at the end, which keep them as they are.
    moved = np.full(len(old.rows) + 2, NONE, np.int32)
    moved[live], moved[layout.DROPPED] = np.arange(len(live)), layout.DROPPED
    window = Window(
        np.empty((slots, old.values.shape[1])),
        padded(taken(old.labels, live), (slots,)),
        padded(taken(old.rows, live), (slots,)),
        np.zeros((len(old.links), slots, 2), np.int32),
    )
    old.values.take(live, axis=0, out=window.values[: len(live)], mode="clip")
    window.values[len(live) :] = np.nan
    move_links(old.links[: head["trees"]], live, moved, window.links)
    # Unused nodes hold stale slots, which may lie past the end.
    forest.nodes["first_row"] = moved[np.minimum(forest.nodes["first_row"], len(old.rows))]
    head["oldest"], head["evictable"], head["end"] = 0, 0, len(live)
    return _equipped(forest, window, references, journal)
