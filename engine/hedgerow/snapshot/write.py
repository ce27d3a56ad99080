"""A model as named, sealed parts of plain data, and the digest of that data."""

import hashlib
import itertools
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from hedgerow.core import NONE, Frozen
from hedgerow.settings import Role, Settings
from hedgerow.snapshot import advisers
from hedgerow.snapshot.format import CHUNK_SERIALS, LEARNER_VERSION, Array, pack, pack_records, seal


def parts(model: Frozen, settings: Settings, declared: Mapping[str, str]) -> dict[str, bytes]:
    """A chunk of the window keeps its name, and its bytes until one of its rows goes."""
    found, classes = {"history": seal(_history(model))}, model.classes
    for label in range(len(classes)):
        dropped = [_dropped(model, tree) for tree in model.trees_of(label)]
        found[f"class/{label}"] = seal(_class(model, classes, label) | {"dropped": dropped})
    slots, serials = model.live_rows()
    chunks, starts = np.unique(serials // CHUNK_SERIALS, return_index=True)
    bounds = itertools.starmap(slice, itertools.pairwise([*starts.tolist(), len(slots)]))
    for chunk, rows in zip(chunks.tolist(), bounds, strict=True):
        found[f"window/{chunk}"] = seal(_chunk(model, slots[rows].tolist(), serials[rows]))
    if settings.consulted != "none":
        found["advisers"] = seal(advisers.write(model))
    about = {"learner": LEARNER_VERSION, "declared": declared, "chunks": chunks.tolist()}
    about["rounded"] = model.rounded
    return {"head": seal(_head(model, settings) | about), **found}


def digest(model: Frozen, settings: Settings) -> str:
    """The window's rows take part through the counter `rows_hash`."""
    hashed, classes = hashlib.sha256(msgpack.packb(_head(model, settings))), model.classes
    for label in range(len(classes)):
        hashed.update(msgpack.packb(_class(model, classes, label)))
    if settings.consulted != "none":
        hashed.update(msgpack.packb(advisers.write(model)))
    return hashed.hexdigest()


def _head(model: Frozen, settings: Settings) -> dict[str, Any]:
    """What came after format 1 is left out while it is unused, so a model keeps its digest."""
    kinds = model.kinds
    special = any(kinds[name].any() for name in ("role", "undeclared", "tracked", "banned"))
    later = {"kinds": special and pack_records("kind", kinds), "former_names": model.former_names}
    names = zip(model.feature_names, kinds["role"].tolist(), strict=True)
    return {
        "settings": settings.as_stored(),
        "features": [name if role <= Role.TEXT else "" for name, role in names],
        "categories": [[feature, model.categories(feature)] for feature in model.held_words],
        "pooled": model.pooled,
        "classes": model.class_names,
        "counters": pack_records("counters", model.counters),
        "ranges": pack_records("range", model.ranges),
        "totals": pack_records("tally", model.totals),
    } | {key: content for key, content in later.items() if content}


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
    return {
        "serials": pack(serials, "i8"),
        "values": pack(values, "f8"),
        "labels": pack(labels, "u8"),
        "texts": model.texts_at(slots),
        "ids": ids if any(ids) else [],
        "answers": pack(model.answers_at(slots), "u1") if any(ids) else b"",
    }


def _history(model: Frozen) -> dict[str, Any]:
    changes, steps, subsets = model.events(0)
    return {
        "last_event": model.last_event,
        "events": pack_records("change", changes),
        "steps": pack_records("step", steps),
        "subset_words": subsets.shape[1],
        "subsets": pack(subsets, "u8"),
        "by_objects": [pack(series, "i8") for series in model.series(by_time=False).values()],
        "by_time": [pack(series, "i8") for series in model.series(by_time=True).values()],
    }
