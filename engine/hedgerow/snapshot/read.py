"""Rebuild a model from its parts, trusting none of them.

Every number is checked here for its range, and every count that the core relies on is worked out
again from the rows. `core/model/restore.pyx` checks sizes and indexes beside its writes.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from hedgerow import limits
from hedgerow.core import NONE, Frozen, Learner, restore
from hedgerow.core.inputs.spelling import FIRST_SECOND, LAST_SECOND
from hedgerow.errors import InputError, SnapshotError
from hedgerow.packing import COUNT_MAX, Array, require, unpack, whole_number, within
from hedgerow.results import Cause
from hedgerow.settings import Settings
from hedgerow.snapshot import migrate
from hedgerow.snapshot.format import (
    FIELDS,
    LEARNER_VERSION,
    PERIOD_COLUMNS,
    unpack_records,
    unseal,
    version_of,
)
from hedgerow.snapshot.schema import Schema, read_schema, words_for
from hedgerow.traits import ROLE_NAMES

Model = TypeVar("Model", bound=Learner)

_MALFORMED = (
    ArithmeticError,
    AttributeError,
    InputError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)
_COUNTS = ("rows", "members", "fresh_rows", "fresh_members")
_UNNAMED = limits.CATEGORIES_MAX
_ROWS_MAX = 2**30  # so that adding to a count of 32 bits cannot overflow
_WEIGHT_MAX = 1e6
_UNIX_MS_MAX = 253_402_300_800_000  # the end of the year 9999


def parts_of(data: bytes) -> Mapping[str, bytes]:
    with _as_damage():
        parts: Mapping[str, bytes] = unseal(data)["parts"]
        require(version_of(data) == version_of(parts["head"]), "its parts have another version")
        return parts


def load(parts: Mapping[str, bytes], make: Callable[[Settings, Mapping[str, str]], Model]) -> Model:
    with _as_damage(), np.errstate(all="ignore"):
        head = unseal(parts["head"])
        if head["learner"] > LEARNER_VERSION:
            raise SnapshotError(
                f"learner version {head['learner']} made the model, and this Hedgerow has"
                f" {LEARNER_VERSION}: upgrade Hedgerow"
            )
        contents = {name: unseal(part) for name, part in parts.items()}
        contents = migrate.snapshot(contents, version_of(parts["head"]))
        stored = contents["head"]["settings"]
        settings = Settings.parse(stored)
        require(stored.keys() == settings.as_stored().keys(), "a setting is missing")
        model = make(settings, contents["head"]["declared"])
        _fill(model, settings, contents)
        return model


def file_batches(parts: Mapping[str, bytes]) -> tuple[str, ...]:
    with _as_damage():
        ids = tuple(unseal(parts["file_batches"])) if "file_batches" in parts else ()
    require(all(isinstance(id, str) for id in ids), "a file's batch has no name")
    return ids


@contextlib.contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except SnapshotError:
        raise
    except _MALFORMED as error:
        cause = f"the model is damaged: a part is missing or malformed ({error!r:.200})"
        raise SnapshotError(cause) from error


def _fill(model: Learner, settings: Settings, parts: Mapping[str, Any]) -> None:
    head = parts["head"]
    schema = read_schema(head)
    row_limit, tree_count = restore.schema(model, schema)
    chunks = [parts[f"window/{chunk}"] for chunk in head["chunks"]]
    serials = _read_window(model, schema, chunks, row_limit, settings.multilabel)
    classes = [parts[f"class/{label}"] for label in range(len(schema.classes))]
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

    _read_counts(model, recounted, head, classes, int(serials.max(initial=-1)))
    _read_timeline(model, schema, parts["timeline"])
    moments = unpack(head["moments"], "f8", -1)
    weights = unpack(head["voice_weights"], "f8", -1)
    valid = within(moments, -2e150, 2e150) and within(weights, 0, _WEIGHT_MAX**2)
    require(valid and within(weights[::3], 0, _WEIGHT_MAX), "a scale or a weight is out of range")
    restore.voices(
        model, moments, weights, head["record"], lambda name: parts.get(f"component/{name}", {})
    )


def _read_counts(
    model: Learner, recounted: Frozen, head: Any, classes: Sequence[Any], last_serial: int
) -> None:
    counters, about = unpack_records("counters", head["counters"], 1), recounted.classes
    same_rows = counters["rows_hash"] == recounted.counters["rows_hash"]
    require(same_rows, "its rows are not the ones that it learned")
    totals = unpack_records("tally", head["totals"], 1)
    require(last_serial < counters["learned"] == totals["learned"], "it miscounts rows")
    require(NONE <= counters["run_class"] < max(1, len(classes)), "its latest class is unknown")
    for label, content in enumerate(classes):
        [its] = unpack_records("class", content["counters"], 1)
        require(its["rows"] == about["rows"][label], "it miscounts a class's rows")
        its["weight"] = about["weight"][label]
        about[label] = its
    ranges = unpack_records("range", head["ranges"], len(recounted.ranges))
    lows, highs = ranges["low"], ranges["high"]
    valid = (np.isfinite(lows) & np.isfinite(highs)) | ((lows == np.inf) & (highs == -np.inf))
    require(valid.all() and within(ranges["present"], -COUNT_MAX, COUNT_MAX), "a range is wrong")
    times = ranges[_is_time(head["roles"]) & np.isfinite(lows)]
    require(_are_times(times["low"]) and _are_times(times["high"]), "a time is out of range")
    for kind, records in ("counters", counters), ("tally", totals), ("class", about):
        _check_counts(kind, records, signed=("run_class", "autocorrelation", "rows_hash"))
    restore.counts(model, counters, totals, ranges, about)


def _check_counts(kind: str, records: Array, signed: Sequence[str]) -> None:
    """None of these is an index, but a wild one would spread to every score or figure."""
    for name, (code, _) in FIELDS[kind].items():
        most = {"i8": COUNT_MAX, "i4": _ROWS_MAX, "f4": _WEIGHT_MAX, "f8": _WEIGHT_MAX}.get(code)
        if most is not None and name != "threshold":
            valid = within(records[name], -most if name in signed else 0, most)
            require(valid, f"the {name} of a {kind} is out of range")


def _is_time(roles: Sequence[str]) -> Array:
    return np.array([role == "time" for role in roles], bool)


def _are_times(seconds: Array) -> bool:
    return within(seconds[~np.isnan(seconds)], FIRST_SECOND, LAST_SECOND + 1)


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
        answers = unpack(chunk["answers"], "u1", rows, -1) if chunk["answers"] else None
        texts = chunk["texts"]
        for _, feature, text in texts:
            require(schema.roles[feature] in ROLE_NAMES, "a row has text in a derived feature")
            text.decode("utf-8", "surrogatepass")
        arrivals = (
            its_serials,
            unpack(chunk["bests"], "i2", rows),
            unpack(chunk["groups"], "u1", rows),
        )
        restore.rows(
            model, np.stack(arrivals, axis=1).tolist(), values, texts, labels, chunk["ids"], answers
        )
    return serials


def _check_values(schema: Schema, values: Array) -> None:
    require(not np.isinf(values).any(), "a value is infinite")
    require(_are_times(values[:, _is_time(schema.roles)]), "a time is wild")
    for feature, categories in schema.categories.items():
        codes = values[:, feature]
        is_text = schema.roles[feature] == "text"  # Its first rows may keep codes that are vacant.
        named = np.isin(codes, [code for code, name in enumerate(categories) if name or is_text])
        unnamed = (codes == _UNNAMED) & bool(schema.kinds["pooled"][feature])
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
    restore.tree(model, nodes, subsets, slots, alarms)
    return counts


def _check_shape(inner: Array, max_depth: int) -> None:
    start, width = 0, 1
    for _ in range(max_depth + 1):
        start, width = start + width, 2 * int(inner[start : start + width].sum())
    require(width == 0 and start == len(inner), "a tree is malformed, or too deep")


def _check_numbers(nodes: Array, inner: Array) -> None:
    _check_counts("node", nodes, signed=("cusum_relief",))
    valid = (nodes["errors"] <= nodes["seen"]) & (nodes["cusum_relief"] <= 0)
    for kind in ("recent", "latest"):
        valid &= nodes[f"{kind}_members"] <= 1.0001 * nodes[f"{kind}_rows"]
    valid &= inner | (nodes["nominal"] == 0)
    require(valid.all(), "a node's statistics are out of range")


def _read_subsets(schema: Schema, tests: Array, data: bytes, words: int) -> Array:
    """Check that tests suit their features, and return the nominal ones' subsets."""
    features = tests["feature"]
    require(((features >= 0) & (features < len(schema.features))).all(), "a test has no feature")
    sizes = np.array([len(schema.categories.get(f, ())) for f in range(len(schema.features))])
    sizes = sizes[features[tests["nominal"] != 0]]
    subsets = unpack(data, "u8", len(sizes), words)
    members = np.unpackbits(subsets.view(np.uint8), axis=1, bitorder="little")
    valid = (sizes > 0).all() and not members[np.arange(64 * words) >= sizes[:, None]].any()
    cuts = tests["threshold"]
    of_times = _is_time(schema.roles)[features] & (cuts < np.inf)
    valid = valid and within(cuts, -np.finfo(float).max, np.inf) and _are_times(cuts[of_times])
    require(valid, "a test does not suit its feature")
    return subsets


def _read_timeline(model: Learner, schema: Schema, timeline: Mapping[str, Any]) -> None:
    last_event = whole_number(timeline["last_event"])
    changes = unpack_records("change", timeline["events"], min(last_event, limits.EVENTS_KEPT))
    _check_counts("change", changes, signed=("owner", "sequence", "unix_ms", "rows", "members"))
    valid = within(changes["owner"], NONE, len(schema.classes) - 1)
    valid &= within(changes["cause"], 0, len(Cause) - 1)
    valid &= within(changes["unix_ms"], 0, _UNIX_MS_MAX)
    require(valid and within(changes["steps"], 0, limits.DEPTH_MAX), "an event is malformed")
    steps = unpack_records("step", timeline["steps"], changes["steps"].sum())
    words = whole_number(timeline["subset_words"])
    require(words <= max(schema.words, default=1), "an event names unknown categories")
    subsets = _read_subsets(schema, steps, timeline["subsets"], words)
    restore.events(model, last_event, changes, steps, subsets)
    for by_time, name in enumerate(("by_objects", "by_time")):
        short, long = (_periods(columns, model.freeze().totals) for columns in timeline[name])
        require(by_time or (len(short) and len(long)), "its timeline has no start")
        restore.series(model, bool(by_time), (short, long))


def _periods(columns: Mapping[str, bytes], totals: Array) -> Array:
    """When each period began, and the totals then. No total may ever fall."""
    table = np.stack([unpack(columns[name], "i8", -1) for name in PERIOD_COLUMNS], axis=1)
    gains = np.diff(table[:, 1:], axis=0, append=totals.view(np.int64)[None])
    valid = within(table, 0, COUNT_MAX) and within(table[:, 0], 0, _UNIX_MS_MAX)
    require(valid and within(gains, 0, COUNT_MAX), "a period's counts are out of range")
    return table
