"""How much memory a change may add to a model, worked out before the change is made.

The figures follow the structs in `core/model/state.pxd`. They assume labels of pure noise, which
make the largest trees. `tests/host/test_sizing.py` holds them against real models.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import numpy as np

from hedgerow import limits
from hedgerow.core import ADVISER_TYPES, DERIVATIONS, advisers_for, row_bytes
from hedgerow.data.batch import Batch
from hedgerow.explain.features import own_features
from hedgerow.settings import Settings
from hedgerow.traits import Extent
from hedgerow.view import View

_EMPTY_BYTES = 1 << 20  # the first page of each table
_EVENT_BYTES = 512
_TREE_BYTES = 8 << 10  # the first pages of a tree's tables
_NODE_BYTES = 320  # with its list of rows, in vectors that may be half empty
_ROW_BYTES = 160  # beside its values: its arrival, its id, and scratch space for a rebuild
_NAME_BYTES = 160  # around a name in a dictionary
_NAMES_BYTES = 64 << 20  # that one write may bring as new categories
_TEXT_BYTES = 48  # around a text or an id that a row holds
_SHORT_TEXT = 16  # bytes; a longer one may be held by every row that has it


@dataclass(frozen=True)
class Shape:
    """What decides the size of some rows once they are learned."""

    rows: int = 0
    labels: int = 0  # more than rows if a row may have several
    classes: frozenset[str] = frozenset()
    features: frozenset[str] = frozenset()
    categories: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by feature
    unlisted: Mapping[str, int] = field(default_factory=dict)  # at most so many more categories
    text_bytes: int = 0
    worded: bool = False
    times: int = 0  # features that are declared as such
    dimensions: tuple[int, ...] = ()  # of each vector feature

    @classmethod
    def of_batch(cls, batch: Batch) -> Self:
        names: set[str] = set(batch.columns)
        cells: dict[str, Counter[str]] = defaultdict(Counter)
        for name, column in batch.columns.items():
            if column.codes is not None:
                counts = np.bincount(column.codes + 1)[1:].tolist()
                cells[name].update({t: n for t, n in zip(column.texts, counts, strict=False) if n})
        for features in batch.objects:
            names.update(features)
            for name, value in features.items():
                if isinstance(value, str):
                    cells[name][value] += 1
        text_bytes, worded = sum(map(len, batch.ids or ())), False
        for texts in cells.values():
            for text, count in texts.items():
                size = len(text.encode(errors="replace"))
                text_bytes += size * count if size > _SHORT_TEXT else size
                worded = worded or text.count(" ") + 1 >= limits.PHRASE_WORDS
        return cls(
            batch.rows,
            max(batch.rows, len(batch.labels.codes) if batch.labels else 0),
            frozenset(batch.labels.names if batch.labels else ()),
            frozenset(names),
            {n: frozenset(islice(its, limits.CATEGORIES_MAX + 1)) for n, its in cells.items()},
            text_bytes=text_bytes,
            worded=worded,
        )

    @classmethod
    def of_view(cls, view: View, *, listed: bool = True) -> Self:
        """Unless they are `listed`, which takes time, its categories count as unlike any others."""
        model, declared = view.frozen, list(view.declared.values())
        own, words = own_features(model), model.held_words
        nominal = {name: code for name, code in own.items() if code in words}
        return cls(
            model.window_rows,
            max(model.window_rows, int(model.classes["rows"].sum())),
            frozenset(view.classes),
            frozenset(own),
            {n: frozenset(model.categories(code) or ()) for n, code in nominal.items() if listed},
            {name: 64 * len(words[code]) for name, code in nominal.items() if not listed},
            worded="text" in declared or bool(model.kinds["worded"].any()),
            times=declared.count("time"),
            dimensions=tuple(
                int((model.categories(code) or [limits.DIMENSIONS_MAX])[0])
                for code in own.values()
                if model.role_of(code) == "vector"
            ),
        )

    def __add__(self, other: "Shape") -> "Shape":
        categories = dict(self.categories)
        for name, theirs in other.categories.items():
            ours = categories.get(name, frozenset())
            if len(ours) <= limits.CATEGORIES_MAX and not theirs <= ours:
                categories[name] = ours | theirs
        return Shape(
            self.rows + other.rows,
            self.labels + other.labels,
            self.classes if other.classes <= self.classes else self.classes | other.classes,
            self.features if other.features <= self.features else self.features | other.features,
            categories,
            {**self.unlisted, **other.unlisted},
            self.text_bytes + other.text_bytes,
            self.worded or other.worded,
            self.times + other.times,
            self.dimensions + other.dimensions,
        )


def growth(held: Shape, settings: Settings, added: Shape, changed: Settings | None = None) -> int:
    """The bytes that a model may gain by learning `added`, and by taking `changed` settings."""
    before, after = _Layout(held, settings), _Layout(held + added, changed or settings)
    # Rows that push others out of a full window may still need larger trees than those did.
    staying = max(0, min(held.rows, before.capacity - added.rows))
    return max(0, after.most_bytes(held.rows + added.rows) - before.most_bytes(staying))


class _Layout:
    """The tables that the core makes for rows of some shape."""

    def __init__(self, shape: Shape, settings: Settings) -> None:
        self._shape, self._settings = shape, settings
        counts = Counter(shape.unlisted) + Counter({n: len(c) for n, c in shape.categories.items()})
        self._categories = [min(count, limits.CATEGORIES_MAX + 1) for count in counts.values()]
        self._classes = classes = min(len(shape.classes), limits.CLASSES_MAX)
        extent = Extent(
            rows=0,
            features=len(shape.features),
            classes=classes,
            times=shape.times,
            categories=tuple(self._categories),
            worded=shape.worded and bool(settings.consulted),
            advised=bool(settings.consulted),
            entities=len(settings.entities),
            dimensions=shape.dimensions,
        )
        derived = sum(kind.most_features(extent) for kind, *_ in DERIVATIONS.values())
        derived = min(derived, limits.DERIVED_FEATURES_MAX)
        self._features = min(len(shape.features) + derived, limits.FEATURES_MAX)
        self._extent = extent._replace(features=self._features)
        mirrored = classes <= 2 and not settings.multilabel
        self._trees = settings.trees_per_class * (1 if mirrored else classes)
        fitting = settings.window_bytes // row_bytes(self._features, self._trees)
        self.capacity = max(1, min(settings.window, fitting))

    def most_bytes(self, rows: int) -> int:
        """The memory of a model that has learned so many such rows, at worst."""
        shape, settings, features = self._shape, self._settings, self._features
        objects = rows
        events, rows = min(rows * self._trees, limits.EVENTS_KEPT), min(rows, self.capacity)
        texts = sum(count > limits.CATEGORIES_MAX for count in self._categories) + shape.worded
        texts += len(settings.entities)
        texts += len(shape.dimensions)
        each_row = _ROW_BYTES + 12 * features + self._classes + 8 * self._trees
        return (
            _EMPTY_BYTES
            + rows * (each_row + texts * _TEXT_BYTES)
            + min(2 * shape.text_bytes, 2 * settings.window_bytes + _NAMES_BYTES)
            + events * _EVENT_BYTES
            + (features + self._classes + sum(self._categories)) * _NAME_BYTES
            + self._tree_bytes(rows * shape.labels / max(1, shape.rows))
            + self._component_bytes(rows, objects)
        )

    def _tree_bytes(self, labels: float) -> int:
        settings, words = self._settings, [-(-count // 64) for count in self._categories]
        reference_bytes = 16 * self._features + 8 * sum(words)  # a leaf's ranges and categories
        # Setting a row apart from those of other classes takes more tests the rarer its class is.
        nodes = labels * (1 + math.log2(max(2, self._classes)) / 2)
        pruned = settings.preset != "exact" and settings.stop == "penalty"
        first_nodes = nodes / 3 if pruned else nodes
        all_nodes = first_nodes + nodes * (settings.trees_per_class - 1)
        return int(
            self._trees * (_TREE_BYTES + reference_bytes)
            + all_nodes * (_NODE_BYTES + 8 * max(words, default=1))
            + (self._classes + first_nodes) * reference_bytes
        )

    def _component_bytes(self, rows: int, objects: int) -> int:
        names = advisers_for(self._settings, bool(self._shape.dimensions))
        kinds = [ADVISER_TYPES[name] for name in names]
        kinds += [kind for kind, *_ in DERIVATIONS.values()]
        return sum(
            kind.most_bytes(self._extent._replace(rows=rows, objects=objects)) for kind in kinds
        )
