"""All that is known of older formats. Each function runs once, as stored data is loaded."""

import dataclasses
import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow import limits
from hedgerow.core import ANSWER_BYTES, NONE, NUMBER_ALIAS, RECEIPT_FORMAT, Learner, Rows, restore
from hedgerow.data.batch import Batch
from hedgerow.names import canonical, category_name, is_unicode, name_fault
from hedgerow.packing import Array, pack, unpack
from hedgerow.results import Rejection
from hedgerow.snapshot.format import FIELDS, PERIOD_COLUMNS

_ROLES_2 = ("plain", "time", "text", "hour", "weekday", "month", "record", "suggestion")
# A stored model keeps its behaviour under each setting that came later.
_SETTINGS_2 = {
    "advisers": "none",
    "min_gain": "0.0",
    "words": "plain",
    "hours": "utc",
    "timezone": "UTC",
    "entity": "",
    "entity_time": "",
    "label_delay": "0s",
    "encoder": "",
}
_VOICES_2 = ("trees", "scorecard", "precedents")
_COUNTERS_2 = {
    "flow": "autocorrelation",
    "mixer": "estimate_weights",
    "next_survey": "next_rescale",
}
_PERIOD_COLUMNS_2 = """start learned covered widened exception rebuilt growth review drift eviction
forget drift_alarms idle_attempts rows_touched right with_yes marks yes_marks yes_right
unknown_marks set_classes set_hits conformal_hits""".split()  # noqa: SIM905
_PREDICTION_1 = [
    ("log_p", "<f8"),
    ("score", "<f4"),
    ("estimates", "<f4", 3),
    ("leaf", "<i4"),
    ("verdict_and_flags", "u1", 4),
]
_PREDICTIONS = {
    1: np.dtype(_PREDICTION_1),
    2: np.dtype([*_PREDICTION_1, ("voices", "<f4", 3), ("numbering", "<i4")]),
}
_UNRECORDED = 2  # a group of objects whose answers the record leaves out
_UNIX_SECONDS = (1e8, 1e10)  # The first release read a frame's times as such numbers.


def snapshot(parts: dict[str, Any], version: int) -> dict[str, Any]:
    """A snapshot's unsealed parts, in the present format. Format 1 is format 2 with less in it."""
    if version >= 3:
        return parts
    head = parts["head"]
    found = {"head": _head(head), "timeline": _timeline(parts["history"])}
    for chunk in head["chunks"]:
        found[f"window/{chunk}"] = _chunk(parts[f"window/{chunk}"])
    for label in range(len(head["classes"])):
        found[f"class/{label}"] = its = parts[f"class/{label}"]
        its["counters"] = _completed("class", its["counters"], 1)
        for tree in its["trees"]:
            tree["nodes"] = _completed("node", tree["nodes"], len(tree["inner"]))
    _move_advisers(parts, found)
    _mend_counts(found)
    return found


def _completed(kind: str, fields: Mapping[str, bytes], count: int) -> dict[str, bytes]:
    """A field that came later is zero. Format 2 also left out some that were zero."""
    sizes = {
        name: np.dtype(code).itemsize * math.prod(its) for name, (code, its) in FIELDS[kind].items()
    }
    return {name: fields.get(name, bytes(count * size)) for name, size in sizes.items()}


def _head(old: Mapping[str, Any]) -> dict[str, Any]:
    features = len(old["features"])
    nothing = pack(np.full(features, NONE), "i4")
    kinds = {"role": bytes(features), "source": nothing, "label": nothing} | old.get("kinds", {})
    kinds["pooled"] = pack(np.isin(np.arange(features), old["pooled"]), "?")
    counters = {_COUNTERS_2.get(name, name): its for name, its in old["counters"].items()}
    settings = _SETTINGS_2 | old["settings"]
    if settings["advisers"] == "all":
        settings["advisers"] = "scorecard|precedents"
    rounded = old.get("rounded")
    aliases = [
        [feature, _aliases_by_code(names, rounded is None or feature in rounded)]
        for feature, names in old["categories"]
    ]
    return {"former_names": {}, **old} | {
        "settings": settings,
        "roles": [_ROLES_2[role] for role in kinds["role"]],
        "kinds": _completed("kind", kinds, features),
        "aliases": aliases,
        "counters": _completed("counters", counters, 1),
        "totals": _completed("tally", old["totals"], 1),
        "ranges": _completed("range", old["ranges"], features),
        "record": {"places": b"", "cells": b""},
        "moments": bytes(16 * features),
        "voice_weights": b"",
    }


def _aliases_by_code(categories: list[str], rounded: bool) -> dict[str, int]:
    codes = {name: code for code, name in enumerate(categories)}
    return {alias: codes[name] for alias, name in _aliases(categories, rounded).items()}


def _aliases(categories: list[str], rounded: bool) -> dict[str, str]:
    """The first release kept text as it was written, and `rounded` long integers to doubles."""
    aliases: dict[str, str] = {}
    for name in categories:
        aliases.setdefault(category_name(name), name)
        if name.isascii() and name.removeprefix("-").replace(".", "", 1).isdigit():
            number = abs(float(name))
            if _UNIX_SECONDS[0] <= number < _UNIX_SECONDS[1] or (rounded and number >= 2**53):
                aliases[NUMBER_ALIAS + name] = name
    taken = {"", *categories}
    return {alias: name for alias, name in aliases.items() if alias not in taken}


def _chunk(old: Mapping[str, Any]) -> dict[str, Any]:
    """A row kept one byte of its answer for each class, and no answer was in a record."""
    rows = len(old["serials"]) // 8
    sets = unpack(old.get("answers", b""), "u1", -1, 1)
    answers = pack(np.pad(sets, ((0, 0), (0, ANSWER_BYTES - 1))), "u1")
    arrivals = {"bests": pack(np.full(rows, NONE), "i2"), "groups": bytes([_UNRECORDED]) * rows}
    return {"texts": [], **old, **arrivals, "answers": answers}


def _timeline(old: Mapping[str, Any]) -> dict[str, Any]:
    def periods(data: bytes) -> dict[str, bytes]:
        table = unpack(data, "i8", -1, len(_PERIOD_COLUMNS_2))
        columns = dict(zip(_PERIOD_COLUMNS_2, table.T, strict=True))
        return {name: pack(columns.get(name, 0 * table[:, 0]), "i8") for name in PERIOD_COLUMNS}

    series = {name: list(map(periods, old[name])) for name in ("by_objects", "by_time")}
    steps = _completed("step", old["steps"], len(old["steps"]["nominal"]))
    events = _completed("change", old["events"], len(old["events"]["cause"]))
    return {**old, **series, "steps": steps, "events": events}


def _move_advisers(parts: Mapping[str, Any], found: dict[str, Any]) -> None:
    """One part held all the components, and the mixer always had three weights."""
    head, settings = found["head"], found["head"]["settings"]
    records = ("key", "run", "run_rows", "rows", "members", "labels", "run_label", "places")
    found["component/track_records"] = dict.fromkeys(records, b"")
    if settings["preset"] == "exact" or settings["advisers"] == "none":
        return
    old, counters = parts["advisers"], parts["head"]["counters"]
    names = ("direct_weights", "direct_squares", "hashed_weights", "hashed_squares", "documents")
    found["component/scorecard"] = {key: old[key] for key in ("rows_with_text", "crowded")} | {
        name: {"places": places, "cells": cells}
        for name, (places, cells) in zip(names, old["tables"], strict=True)
    }
    features = pack(np.array(old["plotted_features"]), "i4")
    found["component/precedents"] = {"rows": old["precedents"], "features": features}
    found["component/track_records"] = old["records"] | {"places": old["record_places"]}

    columns = ("trust", "trust_squares", "trust_before")
    weights = np.stack([unpack(counters.get(name, bytes(24)), "f8", 3) for name in columns], axis=1)
    voices = [0, *map(_VOICES_2.index, settings["advisers"].split("|"))]
    for absent in {1, 2} - set(voices):  # An adviser that was off repeated another voice.
        repeated = 1 if absent == 2 and not features else 0
        weights[repeated, ::2] += weights[absent, ::2]
    head["moments"], head["voice_weights"] = old["moments"], pack(weights[voices], "f8")


def _mend_counts(found: dict[str, Any]) -> None:
    """Corrections after a merge or a change of alpha could take a count below 0."""
    head, timeline = found["head"], found["timeline"]
    classes = [found[f"class/{label}"]["counters"] for label in range(len(head["classes"]))]
    for fields, names in (
        (head["counters"], ["conformal_hits"]),
        (head["totals"], head["totals"]),
        *((its, ["learned", "best_right"]) for its in classes),
    ):
        for name in names:
            fields[name] = pack(unpack(fields[name], "i8", -1).clip(0), "i8")
    for columns in *timeline["by_objects"], *timeline["by_time"]:
        for name, total in head["totals"].items():
            counts = unpack(columns[name], "i8", -1).clip(0, unpack(total, "i8", 1))
            columns[name] = pack(np.maximum.accumulate(counts), "i8")


def receipts(batch: Batch) -> Batch:
    """Formats 1 and 2 were a format's number and then the core's own structs."""
    if not any(0 < receipt[0] < RECEIPT_FORMAT for receipt in batch.served or () if receipt):
        return batch
    return dataclasses.replace(batch, served=list(map(_receipt, batch.served or ())))


def _receipt(old: bytes) -> bytes:
    stored = _PREDICTIONS.get(old[0]) if old else None
    if stored is None or (len(old) - 1) % stored.itemsize:
        return old
    predictions: Array = np.frombuffer(old, stored, offset=1)
    mixed = old[0] == 2 and predictions["voices"].any()
    numbering = int(predictions["numbering"][0]) if old[0] == 2 and len(predictions) else 0
    fields = [(name, stored[name]) for name in ("log_p", "score", "estimates", "verdict_and_flags")]
    fields += [("band", np.dtype("u1")), ("group", np.dtype("u1"))]
    body = np.zeros(len(predictions), [*fields, *[("voices", "<f4", 3)] * bool(mixed)])
    for name in {*(body.dtype.names or ())} & {*(stored.names or ())}:
        body[name] = predictions[name]
    body["group"] = _UNRECORDED
    return struct.pack("<BBi", RECEIPT_FORMAT, 3 if mixed else 0, numbering) + body.tobytes()


def first_release_batch(model: Learner, batch: Batch) -> Batch:
    """Prepare a model for a batch that the first release logged, and return the rows to learn.

    That release took any text for a category, as it was written, and refused it for a number.
    """
    rows, frozen = Rows(batch), model.freeze()
    known = enumerate(frozen.feature_names)
    numeric = {name: frozen.categories(code) is None for code, name in known}
    categories: dict[str, dict[str, None]] = {}
    refused = {fault.row: fault for fault in batch.unreadable}
    for row in range(batch.rows):
        features = rows.features(row)
        for name, value in features.items():
            if isinstance(value, str) and numeric.get(name):
                refused.setdefault(row, Rejection(row, name, "the feature is numeric"))
        if row in refused or any(map(name_fault, features)):
            continue
        for name, value in features.items():
            its = categories.setdefault(name, {})
            if not numeric.setdefault(name, not isinstance(value, str | bool)):
                its[canonical(value)] = None
    for name, its in categories.items():
        texts = [text for text in its if len(text) <= limits.TEXT_LENGTH_MAX and is_unicode(text)]
        restore.categories(model, name, None if numeric[name] else texts, _aliases(texts, True))
    return dataclasses.replace(batch, unreadable=list(refused.values()))


def estimator(state: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A pickled estimator's attributes. It lacks those `arguments` that came after its release."""
    return {**arguments, **state, "advisers": arguments["advisers"]}
