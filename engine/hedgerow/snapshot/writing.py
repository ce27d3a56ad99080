"""A model as named, sealed parts."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.frozen import Frozen
from hedgerow.history import History
from hedgerow.layout import DROPPED, EVENT, NEXT, NONE, PREVIOUS, STEP
from hedgerow.model import LEARNER_VERSION, Model
from hedgerow.stored.contents import class_content, head_content
from hedgerow.stored.packing import fields_of, pack, pack_fields, seal
from hedgerow.tree.shape import trees_of

_CHUNK_SERIALS = 2048


def dump_parts(model: Model) -> dict[str, bytes]:
    """A chunk of the window keeps its name, and its bytes until one of its rows goes."""
    learner = model.learner
    learner.collect()
    frozen = Frozen(learner.schema, learner.state, learner.ids)
    rows = frozen.window.rows[: frozen.head["end"]]
    live = np.flatnonzero(rows["alive"])
    parts = {"history": seal(_history_content(learner.history))}
    for label in range(len(frozen.classes)):
        dropped = [_dropped(frozen, tree, live) for tree in trees_of(frozen.forest, label)]
        parts[f"class/{label}"] = seal(class_content(frozen, label) | {"dropped": dropped})
    chunks, starts = np.unique(rows["serial"][live] // _CHUNK_SERIALS, return_index=True)
    bounds = itertools.pairwise([*starts.tolist(), len(live)])
    for chunk, (start, stop) in zip(chunks.tolist(), bounds, strict=True):
        parts[f"window/{chunk}"] = seal(_chunk_content(frozen, live[start:stop]))
    about = {"learner": LEARNER_VERSION, "declared": model.declared, "chunks": chunks.tolist()}
    return {"head": seal(head_content(model.settings, frozen) | about), **parts}


def dumps(model: Model) -> bytes:
    return seal({"parts": dump_parts(model)})


def _dropped(model: Frozen, tree: int, live: NDArray[np.intp]) -> dict[str, bytes]:
    """The rows that drift took out of a tree, each with the row that raised the alarm."""
    links, rows = model.window.links[tree], model.window.rows
    slots = live[links[live, PREVIOUS] == DROPPED]
    alarms = links[slots, NEXT]
    alarms = np.where((alarms != NONE) & rows["alive"][alarms], live.searchsorted(alarms), NONE)
    return {
        "rows": pack(live.searchsorted(slots).astype(np.int32)),
        "alarms": pack(alarms.astype(np.int32)),
    }


def _chunk_content(model: Frozen, slots: NDArray[np.intp]) -> dict[str, Any]:
    window, id_of = model.window, model.ids.id_of
    serials = window.rows["serial"][slots]
    ids = [id_of.get(serial, "") for serial in serials.tolist()] if id_of else []
    return {
        "serials": pack(serials),
        "values": pack(window.values[slots, : len(model.features)]),
        "labels": pack(window.labels[slots]),
        "ids": ids if any(ids) else [],
    }


def _history_content(history: History) -> dict[str, Any]:
    return {
        "last_event": history.last_event,
        "events": pack_fields(history.events, fields_of(EVENT)),
        "steps": pack_fields(history.steps, fields_of(STEP)),
        "subset_words": history.subsets.shape[1],
        "subsets": pack(history.subsets[history.steps["nominal"]]),
        "by_objects": [pack(series) for series in history.by_objects.values()],
        "by_time": [pack(series) for series in history.by_time.values()],
    }
