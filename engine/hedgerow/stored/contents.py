"""A model's trees and counters as plain data that does not depend on where things lie in memory.

Snapshots store this, and the digest is its hash.
"""

import hashlib
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

from hedgerow.arrays import taken
from hedgerow.frozen import Frozen
from hedgerow.layout import CLASS, NODE, NONE, TALLY, Records
from hedgerow.settings import Settings
from hedgerow.stored.packing import fields_of, pack, pack_fields
from hedgerow.tree.shape import breadth_first, trees_of

HEAD_FIELDS = (
    *("learned", "forgotten", "rows_hash", "run_class", "run_rows"),
    *("mixer", "thresholds", "conformal_hits", "conformal_sizes"),
)
FEATURE_FIELDS = ("low", "high", "present")
CLASS_FIELDS = fields_of(CLASS, "weight")
COUNT_FIELDS = ("rows", "members", "fresh_rows", "fresh_members")
NODE_FIELDS = fields_of(NODE, "left", "first_row")


def head_content(settings: Settings, model: Frozen) -> dict[str, Any]:
    schema = model.schema
    return {
        "settings": settings.as_text(),
        "features": schema.feature_names,
        "categories": [[code, list(names)] for code, names in sorted(schema.categories.items())],
        "pooled": sorted(schema.pooled),
        "classes": schema.class_names,
        "counters": pack_fields(model.forest.head, HEAD_FIELDS),
        "ranges": pack_fields(model.features, FEATURE_FIELDS),
        "totals": pack_fields(model.totals, fields_of(TALLY)),
    }


def class_content(model: Frozen, label: int) -> dict[str, Any]:
    return {
        "counters": pack_fields(model.forest.classes[label : label + 1], CLASS_FIELDS),
        "trees": [_tree_content(model, tree) for tree in trees_of(model.forest, label)],
    }


def _tree_content(model: Frozen, tree: int) -> dict[str, Any]:
    forest, order = model.forest, breadth_first(model.forest, tree)
    nodes = taken(forest.nodes, order)
    leaves = order[with_references(nodes, forest.trees["extra"][tree], model.head["mirrored"])]
    return {
        "inner": pack(nodes["left"] != NONE),
        "nodes": pack_fields(nodes, NODE_FIELDS),
        "subsets": pack(forest.subsets[order[nodes["nominal"]]]),
        "spans": pack(model.references.spans[leaves, :, : len(model.features)]),
        "held": pack(model.references.held[leaves]),
    }


def with_references(nodes: Records, extra: bool, mirrored: bool) -> NDArray[np.bool_]:
    """Which nodes are leaves in a concept."""
    lead = 2 * nodes["members"] - nodes["rows"]
    chosen: NDArray[np.bool_] = (nodes["left"] == NONE) & (lead != 0 if mirrored else lead > 0)
    return chosen & (not extra)


def digest(settings: Settings, model: Frozen) -> str:
    """The window's rows take part through `rows_hash`, which the kernels keep up to date."""
    hashed = hashlib.sha256(msgpack.packb(head_content(settings, model)))
    for label in range(len(model.classes)):
        hashed.update(msgpack.packb(class_content(model, label)))
    return hashed.hexdigest()
