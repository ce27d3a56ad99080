"""How much memory a change may add to a model, worked out before the change is made.

The figures follow the records in `core/layout.pxd`, and assume labels that are pure noise, which
make the largest trees. `tests/host/test_sizing.py` holds them against real models.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from hedgerow import limits
from hedgerow.data.batch import Batch
from hedgerow.settings import Settings
from hedgerow.view import View

_EMPTY_BYTES = 1 << 20  # the first page of each table
_EVENT_BYTES = 512
_TREE_BYTES = 8 << 10  # the first pages of a tree's tables
_NODE_BYTES = 320  # with its list of rows, in vectors that may be half empty
_ROW_BYTES = 160  # beside its values: its arrival, its id, and scratch space for a rebuild
_NAME_BYTES = 160  # around a name in a dictionary


@dataclass(frozen=True)
class Shape:
    """What decides the size of some rows once they are learned."""

    rows: int = 0
    labels: int = 0  # more than rows if a row may have several
    classes: frozenset[str] = frozenset()
    features: frozenset[str] = frozenset()
    categories: Mapping[str, int] = field(default_factory=dict)  # by feature that has text
    text_bytes: int = 0

    @classmethod
    def of_batch(cls, batch: Batch) -> Self:
        names: set[str] = set(batch.columns)
        texts: dict[str, set[str]] = defaultdict(set)
        for name, column in batch.columns.items():
            if column.texts:
                texts[name].update(column.texts)
        for features in batch.objects:
            names.update(features)
            for name, value in features.items():
                if isinstance(value, str):
                    texts[name].add(value)
        text_bytes = sum(len(text.encode(errors="replace")) for t in texts.values() for text in t)
        return cls(
            batch.rows,
            max(batch.rows, len(batch.labels.codes) if batch.labels else 0),
            frozenset(batch.labels.names if batch.labels else ()),
            frozenset(names),
            {name: len(its) for name, its in texts.items()},
            text_bytes + sum(map(len, batch.ids or ())),
        )

    @classmethod
    def of_view(cls, view: View) -> Self:
        model = view.frozen
        names = model.feature_names
        return cls(
            model.window_rows,
            max(model.window_rows, int(model.classes["rows"].sum())),
            frozenset(view.classes),
            frozenset(names),
            {names[feature]: 64 * len(words) for feature, words in model.held_words.items()},
        )

    def __add__(self, other: "Shape") -> "Shape":
        categories = dict(self.categories)
        for name, count in other.categories.items():
            categories[name] = categories.get(name, 0) + count
        return Shape(
            self.rows + other.rows,
            self.labels + other.labels,
            self.classes | other.classes,
            self.features | other.features,
            categories,
            self.text_bytes + other.text_bytes,
        )


def growth(held: Shape, settings: Settings, added: Shape, changed: Settings | None = None) -> int:
    """The bytes that a model may gain by learning `added`, and by taking `changed` settings."""
    # Rows that push others out of a full window may still need larger trees than those did.
    staying = max(0, min(held.rows, _capacity(held, settings) - added.rows))
    before = replace(held, rows=staying, labels=held.labels * staying // max(1, held.rows))
    return max(0, most_bytes(held + added, changed or settings) - most_bytes(before, settings))


def most_bytes(shape: Shape, settings: Settings) -> int:
    """The memory of a model that has learned rows of this shape, at worst."""
    features, classes = _features(shape), _classes(shape)
    trees = _trees(shape, settings)
    rows = min(shape.rows, _capacity(shape, settings))
    counts = [min(count, limits.CATEGORIES_MAX + 1) for count in shape.categories.values()]
    words = [-(-count // 64) for count in counts[: limits.FEATURES_MAX]]
    reference_bytes = 16 * features + 8 * sum(words)  # a leaf's ranges and categories

    # Setting a row apart from those of other classes takes more tests the rarer its class is.
    nodes = rows * shape.labels / max(1, shape.rows) * (1 + math.log2(max(2, classes)) / 2)
    pruned = settings.preset != "exact" and settings.stop == "penalty"
    first_nodes = nodes / 3 if pruned else nodes
    all_nodes = first_nodes + nodes * (settings.trees_per_class - 1)
    return int(
        _EMPTY_BYTES
        + rows * (_ROW_BYTES + 12 * features + classes + 8 * trees)
        + min(shape.rows * trees, limits.EVENTS_KEPT) * _EVENT_BYTES
        + trees * (_TREE_BYTES + reference_bytes)
        + all_nodes * (_NODE_BYTES + 8 * max(words, default=1))
        + (classes + first_nodes) * reference_bytes
        + (features + classes + sum(counts)) * _NAME_BYTES
        + 2 * shape.text_bytes
    )


def _features(shape: Shape) -> int:
    return min(len(shape.features), limits.FEATURES_MAX)


def _classes(shape: Shape) -> int:
    return min(len(shape.classes), limits.CLASSES_MAX)


def _trees(shape: Shape, settings: Settings) -> int:
    mirrored = _classes(shape) <= 2 and not settings.multilabel
    return settings.trees_per_class * (1 if mirrored else _classes(shape))


def _capacity(shape: Shape, settings: Settings) -> int:
    """The rows that the window holds, as `core/learn.pyx` works it out."""
    row_bytes = 8 * (_features(shape) + _trees(shape, settings) + 4)
    return max(1, min(settings.window, settings.window_bytes // row_bytes))
