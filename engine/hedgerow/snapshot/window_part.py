"""Read and check a stored window."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hedgerow.allocation import with_slots
from hedgerow.layout import Bits, Floats
from hedgerow.learner import Learner
from hedgerow.schema import UNNAMED, Schema
from hedgerow.stored.packing import require, unpack
from hedgerow.window import count_window


def read_window(learner: Learner, chunks: Sequence[Mapping[str, Any]]) -> None:
    schema, head, words = learner.schema, learner.head, learner.state.window.labels.shape[1]
    features, sizes = len(schema.features), [len(chunk["serials"]) // 8 for chunk in chunks]
    stored = sum(len(chunk["values"]) for chunk in chunks)
    require(sum(sizes) <= head["row_limit"], "it has more rows than its window holds")
    require(stored == 8 * features * sum(sizes), "its rows do not suit its features")
    learner.state = with_slots(learner.state, sum(sizes) + sum(sizes) // 8)
    window, end = learner.state.window, 0
    for chunk, size in zip(chunks, sizes, strict=True):
        slots, serials = slice(end, end + size), unpack(chunk["serials"], np.int64, size)
        window.rows["serial"][slots], window.rows["alive"][slots] = serials, True
        window.values[slots, :features] = unpack(chunk["values"], np.float64, size, features)
        window.labels[slots] = unpack(chunk["labels"], np.uint64, size, words)
        require(all(isinstance(name, str) for name in chunk["ids"]), "an id is not text")
        if chunk["ids"]:
            learner.ids.add(zip(serials.tolist(), chunk["ids"], strict=True))
        end += size
    require((np.diff(window.rows["serial"][:end], prepend=-1) > 0).all(), "rows are out of order")
    require(len(learner.ids.id_of) == len(learner.ids.serial_of), "two rows share an id")
    _check_values(schema, window.values[:end])
    _check_labels(len(schema.classes), window.labels[:end], head["multilabel"])
    head["end"] = end
    count_window(learner.state.forest, window)


def _check_values(schema: Schema, values: Floats) -> None:
    require(not np.isinf(values).any(), "a value is infinite")
    for feature, categories in schema.categories.items():
        codes = values[:, feature]
        named = (codes >= 0) & (codes < len(categories)) & (codes == np.floor(codes))
        unnamed = (codes == UNNAMED) & (feature in schema.pooled)
        require((named | unnamed | np.isnan(codes)).all(), "a row has an unknown category")


def _check_labels(classes: int, labels: Bits, multilabel: bool) -> None:
    in_last_word = classes - 64 * (labels.shape[1] - 1)
    require(int(labels[:, -1].max(initial=0)) >> in_last_word == 0, "a row has an unknown class")
    single = (np.bitwise_count(labels).sum(axis=1) == 1).all()
    require(multilabel or single, "a row has no class, or several")
