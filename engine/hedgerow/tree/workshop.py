"""Working space for growing a subtree. Nothing in it outlives one repair."""

from typing import NamedTuple

import numpy as np

from hedgerow import limits, logs
from hedgerow.layout import NODE, TRAIL, Bits, Counts, Floats, Indexes, Records, words_for
from hedgerow.tree.lanes import LANES

OFFER = np.dtype(  # one feature's best test
    [
        ("merit", "f8"),
        ("cut", "f8"),  # a threshold, or how many of the ranked categories go left
        ("low", "f8"),  # the nearest cuts tried on each side, between which a better may lie
        ("high", "f8"),
        ("log_subsets", "f8"),  # ln of the subsets that a nominal test was chosen from
        ("feature", "i4"),
        ("missing_left", "?"),
        ("coarse", "?"),  # some cuts were not tried
    ],
    align=True,
)

NOTE = np.dtype(  # what the grower knows of a drafted node
    [("penalty", "f8"), ("cost", "f8"), ("depth", "i4"), ("node", "i4"), ("open", "?")], align=True
)

GROUP = np.dtype(  # one class's part of the sample
    [("start", "i8"), ("size", "i8"), ("stride", "i8"), ("missing", "i8")]
)


class Search(NamedTuple):
    """The search for one node's test."""

    sample: Indexes  # slots, class by class
    groups: Records  # GROUP[class]
    summaries: Floats  # [class, LOWEST or HIGHEST or SUM, feature]: of the sampled rows
    cuts: Floats  # [candidate]: thresholds, or the costs of subsets
    left: Counts  # [class, candidate]: sampled rows with a value that a candidate sends left
    histogram: Counts  # [category, class]; all zero between searches
    ranked: Indexes  # the categories in the sample
    offers: Records  # OFFER
    tables: Counts  # [offer, side, class]
    n_log_n: Floats


class Draft(NamedTuple):
    """A subtree in the making. Its root is node 0, and children come after their parents."""

    nodes: Records  # NODE
    subsets: Bits
    notes: Records  # NOTE
    bounds: Indexes  # [node, class + 1]: class c's rows are order[bounds[c]:bounds[c + 1]]
    order: Indexes  # slots; within a node and class, oldest first
    spill: Indexes


class Workshop(NamedTuple):
    search: Search
    draft: Draft
    row: Floats  # the object in hand
    trails: Records  # TRAIL[tree]
    path: Indexes
    found: Indexes  # a subtree's nodes
    marks: Bits  # [1, word]: slots; all zero between uses
    arrived: Bits  # [1, word]: classes


def new_search(slots: int, features: int, categories: int, classes: int) -> Search:
    candidates = max(LANES, categories + 1)
    return Search(
        sample=np.zeros(slots, np.int32),
        groups=np.zeros(classes, GROUP),
        summaries=np.zeros((classes, 3, features + LANES)),  # written a whole vector at a time
        cuts=np.zeros(candidates),
        left=np.zeros((classes, candidates), np.int64),
        histogram=np.zeros((candidates, classes), np.int64),
        ranked=np.zeros(candidates, np.int32),
        offers=np.zeros(features + 1, OFFER),
        tables=np.zeros((features + 1, 2, classes), np.int64),
        # A sampled row counts as a whole stride, so weighted counts run a little past the rows.
        n_log_n=logs.tables(slots + slots // 64 + classes)[0],
    )


def new_draft(slots: int, nodes: int, categories: int, classes: int) -> Draft:
    return Draft(
        nodes=np.zeros(nodes, NODE),
        subsets=np.zeros((nodes, words_for(categories)), np.uint64),
        notes=np.zeros(nodes, NOTE),
        bounds=np.zeros((nodes, classes + 1), np.int32),
        order=np.zeros(slots + 1, np.int32),
        spill=np.zeros(slots + 1, np.int32),
    )


def new_workshop(
    slots: int, nodes: int, trees: int, features: int, categories: int, classes: int
) -> Workshop:
    return Workshop(
        search=new_search(slots, features, categories, 2),
        draft=new_draft(slots, nodes, categories, 2),
        row=np.full(features, np.nan),
        trails=np.zeros(trees, TRAIL),
        path=np.zeros(limits.DEPTH_MAX + 1, np.int32),
        found=np.zeros(nodes, np.int32),
        marks=np.zeros((1, words_for(slots)), np.uint64),
        arrived=np.zeros((1, words_for(classes)), np.uint64),
    )
