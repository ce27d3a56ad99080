"""Read and check a stored tree, and give it its rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.arrays import taken
from hedgerow.gate import enrol_window
from hedgerow.layout import DROPPED, NEXT, NODE, NONE, PREVIOUS, Records
from hedgerow.learner import Learner
from hedgerow.planting import plant
from hedgerow.snapshot.schema_part import read_subsets
from hedgerow.stored.contents import COUNT_FIELDS, NODE_FIELDS, with_references
from hedgerow.stored.packing import require, unpack, unpack_fields


def read_tree(learner: Learner, content: Mapping[str, Any], dropped: Mapping[str, bytes]) -> None:
    head, words = learner.head, learner.state.forest.subsets.shape[1]
    inner = unpack(content["inner"], np.bool_, -1)
    require(len(inner) <= 2 * max(1, head["rows"]), "a tree has more leaves than rows")
    _check_shape(inner, int(head["max_depth"]))
    stored = np.zeros(len(inner), NODE)
    unpack_fields(content["nodes"], stored, NODE_FIELDS)
    stored["left"], stored["first_row"] = np.where(inner, 0, NONE), NONE
    _check_numbers(stored, inner)
    subsets = np.zeros((len(inner), words), np.uint64)
    subsets[inner] = read_subsets(learner.schema, stored[inner], content["subsets"], words)
    counts = {name: stored[name].copy() for name in COUNT_FIELDS}
    for name in COUNT_FIELDS:
        stored[name] = 0

    tree = int(head["trees"])
    learner.state, places = plant(learner.state, stored, subsets)
    forest, window, (spans, held), _, workshop = learner.state
    _mark_dropped(learner, tree, dropped)
    enrol_window(forest, window, tree, workshop.path)
    nodes = taken(forest.nodes, places)
    agree = all((nodes[name] == counts[name]).all() for name in COUNT_FIELDS)
    require(agree and (nodes["rows"][1:] > 0).all(), "a tree's counts do not match its rows")
    leaves = places[with_references(nodes, forest.trees["extra"][tree], head["mirrored"])]
    features = int(head["features"])
    spans[leaves, 0], spans[leaves, 1] = np.inf, -np.inf
    spans[leaves, :, :features] = unpack(content["spans"], np.float64, len(leaves), 2, features)
    held[leaves] = unpack(content["held"], np.uint64, len(leaves), held.shape[1])
    require(not np.isnan(spans[leaves]).any(), "a reference set has no bounds")


def _check_shape(inner: NDArray[np.bool_], max_depth: int) -> None:
    start, width = 0, 1
    for _ in range(max_depth + 1):
        start, width = start + width, 2 * int(inner[start : start + width].sum())
    require(width == 0 and start == len(inner), "a tree is malformed, or too deep")


def _check_numbers(nodes: Records, inner: NDArray[np.bool_]) -> None:
    """None of these is an index, but a wild one would spread to every score."""
    never_negative = ("log_choices", "cusum", "seen", "errors", "recent_rows", "latest_rows")
    sound = all(((nodes[name] >= 0) & (nodes[name] < 2**62)).all() for name in never_negative)
    for kind in ("recent", "latest"):
        members = nodes[f"{kind}_members"]
        sound &= bool(((members >= 0) & (members <= 1.0001 * nodes[f"{kind}_rows"])).all())
    sound &= bool((nodes["errors"] <= nodes["seen"]).all() and (nodes["cusum_relief"] <= 0).all())
    require(sound and not nodes["nominal"][~inner].any(), "a node's statistics are out of range")


def _mark_dropped(learner: Learner, tree: int, dropped: Mapping[str, bytes]) -> None:
    window, end = learner.state.window, learner.head["end"]
    slots = unpack(dropped["rows"], np.int32, -1)
    alarms = unpack(dropped["alarms"], np.int32, len(slots))
    sound = (slots >= 0) & (slots < end) & (alarms >= NONE) & (alarms < end)
    require(sound.all(), "a tree has dropped rows that are not in the window")
    window.links[tree, slots, NEXT], window.links[tree, slots, PREVIOUS] = alarms, DROPPED
    window.rows["raised_alarm"][alarms[alarms != NONE]] = True
