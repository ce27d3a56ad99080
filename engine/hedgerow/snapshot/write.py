"""A model as named, sealed parts of plain data, and the digest of that data."""

import hashlib
import itertools
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from hedgerow.core import NONE, Frozen
from hedgerow.packing import Array, pack
from hedgerow.settings import Settings
from hedgerow.snapshot.format import (
    CHUNK_SERIALS,
    LEARNER_VERSION,
    PERIOD_COLUMNS,
    pack_records,
    seal,
)
from hedgerow.traits import Role


def parts(model: Frozen, settings: Settings, declared: Mapping[str, str]) -> dict[str, bytes]:
    """A chunk of the window keeps its name, and its bytes until one of its rows goes."""
    found, classes = {"timeline": seal(_timeline(model))}, model.classes
    for label in range(len(classes)):
        dropped = [_dropped(model, tree) for tree in model.trees_of(label)]
        found[f"class/{label}"] = seal(_class(model, classes, label) | {"dropped": dropped})
    slots, serials = model.live_rows()
    chunks, starts = np.unique(serials // CHUNK_SERIALS, return_index=True)
    bounds = itertools.starmap(slice, itertools.pairwise([*starts.tolist(), len(slots)]))
    for chunk, rows in zip(chunks.tolist(), bounds, strict=True):
        found[f"window/{chunk}"] = seal(_chunk(model, slots[rows].tolist(), serials[rows]))
    found |= {f"component/{name}": seal(its) for name, its in model.components().items() if its}
    about = {"learner": LEARNER_VERSION, "declared": declared, "chunks": chunks.tolist()}
    return {"head": seal(_head(model, settings) | about), **found}


def digest(model: Frozen, settings: Settings) -> str:
    """The window's rows take part through the counter `rows_hash`."""
    hashed, classes = hashlib.sha256(msgpack.packb(_head(model, settings))), model.classes
    for label in range(len(classes)):
        hashed.update(msgpack.packb(_class(model, classes, label)))
    hashed.update(msgpack.packb(model.components()))
    return hashed.hexdigest()


def _head(model: Frozen, settings: Settings) -> dict[str, Any]:
    kinds, nominal = model.kinds, model.held_words
    names = zip(model.feature_names, kinds["role"].tolist(), strict=True)
    return {
        "settings": settings.as_stored(),
        "features": ["" if role == Role.DERIVED else name for name, role in names],
        "roles": [model.role_of(feature) for feature in range(len(kinds))],
        "kinds": pack_records("kind", kinds),
        "categories": [[feature, model.categories(feature)] for feature in nominal],
        "aliases": [[feature, its] for feature in nominal if (its := model.aliases(feature))],
        "classes": model.class_names,
        "former_names": model.former_names,
        "counters": pack_records("counters", model.counters),
        "ranges": pack_records("range", model.ranges),
        "totals": pack_records("tally", model.totals),
        "moments": pack(model.moments, "f8"),
        "voice_weights": pack(model.voice_weights, "f8"),
        "record": model.stored_record(),
    }


def _class(model: Frozen, classes: Array, label: int) -> dict[str, Any]:
    return {
        "counters": pack_records("class", classes[label : label + 1]),
        "trees": [_tree(model, tree) for tree in model.trees_of(label)],
    }


def _tree(model: Frozen, tree: int) -> dict[str, Any]:
    (nodes, subsets, _), (_, spans, held) = model.tree(tree), model.references(tree)
    return {
        "inner": pack(nodes["left"] != NONE, "?"),
        "nodes": pack_records("node", nodes),
        "subsets": pack(subsets[nodes["nominal"] != 0], "u8"),
        "spans": pack(spans, "f8"),
        "held": pack(held, "u8"),
    }


def _dropped(model: Frozen, tree: int) -> dict[str, bytes]:
    rows, alarms = model.dropped(tree)
    return {"rows": pack(rows, "i4"), "alarms": pack(alarms, "i4")}


def _chunk(model: Frozen, slots: list[int], serials: Array) -> dict[str, Any]:
    (values, labels), ids = model.rows_at(slots), model.ids_at(slots)
    bests, groups = model.arrivals_at(slots)
    return {
        "serials": pack(serials, "i8"),
        "bests": pack(bests, "i2"),
        "groups": pack(groups, "u1"),
        "values": pack(values, "f8"),
        "labels": pack(labels, "u8"),
        "texts": model.texts_at(slots),
        "ids": ids if any(ids) else [],
        "answers": pack(model.answers_at(slots), "u1") if any(ids) else b"",
    }


def _timeline(model: Frozen) -> dict[str, Any]:
    changes, steps, subsets = model.events(0)
    return {
        "last_event": model.last_event,
        "events": pack_records("change", changes),
        "steps": pack_records("step", steps),
        "subset_words": subsets.shape[1],
        "subsets": pack(subsets, "u8"),
        "by_objects": [_periods(series) for series in model.series(by_time=False).values()],
        "by_time": [_periods(series) for series in model.series(by_time=True).values()],
    }


def _periods(series: Array) -> dict[str, bytes]:
    return {name: pack(its, "i8") for name, its in zip(PERIOD_COLUMNS, series.T, strict=True)}
