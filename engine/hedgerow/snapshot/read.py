"""Rebuild a model from its parts, trusting none of them.

The core does not check indexes. So every index is checked here, and every count that the core
relies on is worked out again from the rows.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from hedgerow import limits
from hedgerow.core import DTYPES, NONE, Learner, restore
from hedgerow.errors import SnapshotError
from hedgerow.results import Cause
from hedgerow.settings import Settings
from hedgerow.snapshot import advisers
from hedgerow.snapshot.format import (
    LEARNER_VERSION,
    Array,
    require,
    unpack,
    unpack_records,
    unseal,
)
from hedgerow.snapshot.schema import Schema, read_schema, words_for

Model = TypeVar("Model", bound=Learner)

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_COUNTS = ("rows", "members", "fresh_rows", "fresh_members")
_WEIGHTS = ("mixer", "thresholds", "flow", "trust", "trust_before")
_UNNAMED = limits.CATEGORIES_MAX
_PERIOD_COLUMNS = 1 + DTYPES["tally"].itemsize // 8


def parts_of(data: bytes) -> Mapping[str, bytes]:
    with _as_damage():
        parts: Mapping[str, bytes] = unseal(data)["parts"]
        return parts


def load(parts: Mapping[str, bytes], make: Callable[[Settings, Mapping[str, str]], Model]) -> Model:
    with _as_damage(), np.errstate(all="ignore"):
        head = unseal(parts["head"])
        if head["learner"] > LEARNER_VERSION:
            raise SnapshotError(
                f"learner version {head['learner']} made the model, and this Hedgerow has"
                f" {LEARNER_VERSION}: upgrade Hedgerow"
            )
        settings = Settings.stored(head["settings"])
        model = make(settings, head["declared"])
        _fill(model, settings, head, parts)
        return model


@contextlib.contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except SnapshotError:
        raise
    except _MALFORMED as error:
        cause = f"the model is damaged: a part is missing or malformed ({error!r:.200})"
        raise SnapshotError(cause) from error


def _fill(model: Learner, settings: Settings, head: Any, parts: Mapping[str, bytes]) -> None:
    schema = read_schema(head)
    row_limit, tree_count = restore.schema(model, schema)
    chunks = [unseal(parts[f"window/{chunk}"]) for chunk in head["chunks"]]
    serials = _read_window(model, schema, chunks, row_limit, settings.multilabel)
    classes = [unseal(parts[f"class/{label}"]) for label in range(len(schema.classes))]
    trees = [pair for one in classes for pair in zip(one["trees"], one["dropped"], strict=True)]
    require(len(trees) == tree_count, "it has too many trees, or too few")
    stored = [_read_tree(model, schema, *pair, len(serials), settings.max_depth) for pair in trees]

    recounted = model.freeze()
    for number, ((tree, _), counts) in enumerate(zip(trees, stored, strict=True)):
        nodes, (leaves, _, held) = recounted.tree(number)[0], recounted.references(number)
        agree = all((nodes[name] == counts[name]).all() for name in _COUNTS)
        require(agree and (nodes["rows"][1:] > 0).all(), "a tree's counts do not match its rows")
        spans = unpack(tree["spans"], "f8", len(leaves), 2, len(schema.features))
        require(not np.isnan(spans).any(), "a reference set has no bounds")
        restore.references(model, number, leaves, spans, unpack(tree["held"], "u8", *held.shape))

    counters, about = unpack_records("counters", head["counters"], 1), recounted.classes
    same_rows = counters["rows_hash"] == recounted.counters["rows_hash"]
    require(same_rows, "its rows are not the ones that it learned")
    require(serials.max(initial=-1) < counters["learned"] < 2**62, "it miscounts rows")
    weights = np.concatenate([counters[name].ravel() for name in _WEIGHTS])
    sound = (np.abs(weights) < 1e6).all() and (counters["trust_squares"] >= 0).all()
    require(sound, "a weight is out of range")
    require(NONE <= counters["run_class"] < max(1, len(classes)), "its latest class is unknown")
    for label, content in enumerate(classes):
        [its] = unpack_records("class", content["counters"], 1)
        require(its["rows"] == about["rows"][label], "it miscounts a class's rows")
        its["weight"] = about["weight"][label]
        about[label] = its
    ranges = unpack_records("range", head["ranges"], len(schema.features))
    restore.counts(model, counters, unpack_records("tally", head["totals"], 1), ranges, about)
    _read_history(model, schema, unseal(parts["history"]))
    if settings.consulted != "none":
        advisers.read(model, unseal(parts["advisers"]), len(schema.features), len(serials))


def _read_window(
    model: Learner, schema: Schema, chunks: Sequence[Any], row_limit: int, multilabel: bool
) -> Array:
    """Returns the rows' serials."""
    serials = unpack(b"".join(chunk["serials"] for chunk in chunks), "i8", -1)
    require(len(serials) <= row_limit, "it has more rows than its window holds")
    require((np.diff(serials, prepend=-1) > 0).all(), "rows are out of order")
    ids = [name for chunk in chunks for name in chunk["ids"] if name != ""]
    require(all(isinstance(name, str) for name in ids), "an id is not text")
    require(len(set(ids)) == len(ids), "two rows share an id")
    for chunk in chunks:
        its_serials = unpack(chunk["serials"], "i8", -1)
        rows = len(its_serials)
        values = unpack(chunk["values"], "f8", rows, len(schema.features))
        labels = unpack(chunk["labels"], "u8", rows, words_for(len(schema.classes)))
        require(len(chunk["ids"]) in (0, rows), "its ids do not suit its rows")
        _check_values(schema, values)
        _check_labels(len(schema.classes), labels, multilabel)
        answers = unpack(chunk["answers"], "u1", rows, -1) if chunk.get("answers") else None
        texts = chunk.get("texts", ())
        for _, feature, text in texts:
            require(feature in schema.categories, "a row has text in a numeric feature")
            text.decode("utf-8", "surrogatepass")
        restore.rows(model, its_serials.tolist(), values, texts, labels, chunk["ids"], answers)
    return serials


def _check_values(schema: Schema, values: Array) -> None:
    require(not np.isinf(values).any(), "a value is infinite")
    for feature, categories in schema.categories.items():
        codes = values[:, feature]
        named = (codes >= 0) & (codes < len(categories)) & (codes == np.floor(codes))
        unnamed = (codes == _UNNAMED) & (feature in schema.pooled)
        require((named | unnamed | np.isnan(codes)).all(), "a row has an unknown category")


def _check_labels(classes: int, labels: Array, multilabel: bool) -> None:
    in_last_word = classes - 64 * (labels.shape[1] - 1)
    require(int(labels[:, -1].max(initial=0)) >> in_last_word == 0, "a row has an unknown class")
    single = (np.bitwise_count(labels).sum(axis=1) == 1).all()
    require(multilabel or single, "a row has no class, or several")


def _read_tree(
    model: Learner, schema: Schema, tree: Any, dropped: Any, rows: int, max_depth: int
) -> dict[str, Array]:
    """Returns the counts that were stored."""
    inner = unpack(tree["inner"], "?", -1)
    require(len(inner) <= 2 * max(1, rows), "a tree has more leaves than rows")
    _check_shape(inner, max_depth)
    nodes = unpack_records("node", tree["nodes"], len(inner))
    nodes["left"] = np.where(inner, 2 * inner.cumsum() - 1, NONE)
    _check_numbers(nodes, inner)
    subsets = _read_subsets(schema, nodes[inner], tree["subsets"], max(schema.words, default=1))
    counts = {name: nodes[name].copy() for name in _COUNTS}
    for name in _COUNTS:
        nodes[name] = 0
    slots = unpack(dropped["rows"], "i4", -1)
    alarms = unpack(dropped["alarms"], "i4", len(slots))
    sound = (slots >= 0) & (slots < rows) & (alarms >= NONE) & (alarms < rows)
    require(sound.all(), "a tree has dropped rows that are not in the window")
    restore.tree(model, nodes, subsets, slots.tolist(), alarms.tolist())
    return counts


def _check_shape(inner: Array, max_depth: int) -> None:
    start, width = 0, 1
    for _ in range(max_depth + 1):
        start, width = start + width, 2 * int(inner[start : start + width].sum())
    require(width == 0 and start == len(inner), "a tree is malformed, or too deep")


def _check_numbers(nodes: Array, inner: Array) -> None:
    """None of these is an index, but a wild one would spread to every score."""
    never_negative = ("log_choices", "cusum", "seen", "errors", "recent_rows", "latest_rows")
    sound = all(((nodes[name] >= 0) & (nodes[name] < 2**62)).all() for name in never_negative)
    for kind in ("recent", "latest"):
        members = nodes[f"{kind}_members"]
        sound &= bool(((members >= 0) & (members <= 1.0001 * nodes[f"{kind}_rows"])).all())
    sound &= bool((nodes["errors"] <= nodes["seen"]).all() and (nodes["cusum_relief"] <= 0).all())
    require(sound and not nodes["nominal"][~inner].any(), "a node's statistics are out of range")


def _read_subsets(schema: Schema, tests: Array, data: bytes, words: int) -> Array:
    """Check that tests suit their features, and return the nominal ones' subsets."""
    features = tests["feature"]
    require(((features >= 0) & (features < len(schema.features))).all(), "a test has no feature")
    sizes = np.array([len(schema.categories.get(f, ())) for f in range(len(schema.features))])
    sizes = sizes[features[tests["nominal"] != 0]]
    subsets = unpack(data, "u8", len(sizes), words)
    members = np.unpackbits(subsets.view(np.uint8), axis=1, bitorder="little")
    sound = (sizes > 0).all() and not members[np.arange(64 * words) >= sizes[:, None]].any()
    require(sound and not np.isnan(tests["threshold"]).any(), "a test does not suit its feature")
    return subsets


def _read_history(model: Learner, schema: Schema, history: Mapping[str, Any]) -> None:
    last_event, count = history["last_event"], len(history["events"]["cause"])
    counted = type(last_event) is int and count == min(last_event, limits.EVENTS_KEPT)
    require(counted and last_event < 2**62, "it miscounts events")
    changes = unpack_records("change", history["events"], count)
    owners, lengths, words = changes["owner"], changes["steps"], history["subset_words"]
    sound = (owners >= NONE) & (owners < len(schema.classes)) & (changes["cause"] < len(Cause))
    sound &= ((lengths >= 0) & (lengths <= limits.DEPTH_MAX)).all(axis=1)
    require(sound.all() and 1 <= words <= words_for(_UNNAMED + 1), "an event is malformed")
    steps = unpack_records("step", history["steps"], lengths.sum())
    subsets = _read_subsets(schema, steps, history["subsets"], words)
    restore.events(model, last_event, changes, steps, subsets)
    for by_time, name in enumerate(("by_objects", "by_time")):
        short, long = (unpack(data, "i8", -1, _PERIOD_COLUMNS) for data in history[name])
        require(by_time or (len(short) and len(long)), "its history has no start")
        restore.series(model, bool(by_time), (short, long))
