"""An answer's clues and precedents, and a class's telling words."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import Frozen, Rows, clues_in, nearest_rows, telling_words
from hedgerow.core.answers.clues import weigh_clues
from hedgerow.explain.regions import members_of, number_text
from hedgerow.explain.times import time_text
from hedgerow.names import canonical
from hedgerow.results import Clue, Precedent

_CLUES = 5  # for the best class, and as many against it
_LIKELY_CLUES = 64
_LEAST_WEIGHT = 0.01
_LEAST_SHARE = 0.05  # of the heaviest clue's weight
_DERIVED_DIGITS = 3
_PRECEDENTS = 5
_TELLING_WORDS = 10
_WORD_LETTERS = 40


def clues(
    model: Frozen, rows: Rows, row: int, scores: NDArray[np.float32], best: int, multilabel: bool
) -> tuple[Clue, ...]:
    """Heaviest first. The scorecard only says which are worth weighing before the others."""
    contrast = (scores.astype(np.float64) + 1e-12) * (not multilabel)
    contrast[best] = 0
    contrast /= -(contrast.sum() or 1)
    contrast[best] = 1
    guesses = clues_in(model, rows, row, contrast.tolist())
    likely = sorted(guesses, key=lambda key: -max(guesses[key], -guesses[key] / 2))
    weights = weigh_clues(model, rows, row, best, likely[:_LIKELY_CLUES])
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    least = max(_LEAST_WEIGHT, _LEAST_SHARE * max(map(abs, weights.values()), default=0))
    shown = [key for key in ranked[:_CLUES] if weights[key] >= least]
    shown += [key for key in ranked[-_CLUES:] if weights[key] <= -least]
    [values] = model.encode(rows, row, row + 1).tolist()

    def text(feature: int, word: str | None) -> str:
        if word is not None:
            return f'"{_shown(word)}"'
        name, value = model.feature_names[feature], values[feature]
        categories = model.categories(feature)
        if categories is not None and value >= len(categories):  # It has no code.
            return f"{name} is {_shown(canonical(rows.features(row)[name]))}"
        shown = _value_text(value, categories, model.role_of(feature))
        return (not math.isnan(value) and model.phrase(feature, shown)) or f"{name} is {shown}"

    return tuple(Clue(model.feature_names[key[0]], text(*key), weights[key]) for key in shown)


def _value_text(value: float, categories: Sequence[str] | None, role: str) -> str:
    if math.isnan(value):
        return "missing"
    if categories is not None:
        return categories[int(value)]
    if role == "hour":
        return f"{value:02.0f}:00"
    if role == "time":
        return time_text(value)
    return number_text(value if role == "plain" else float(f"{value:.{_DERIVED_DIGITS}g}"))


def precedents(model: Frozen, rows: Rows, row: int) -> tuple[Precedent, ...]:
    nearest = nearest_rows(model, rows, row, _PRECEDENTS)
    slots = [slot for _, slot in nearest]
    found = zip(model.ids_at(slots), model.rows_at(slots)[1], nearest, strict=True)
    return tuple(
        Precedent(id, tuple(model.class_names[c] for c in members_of(labels)), distance)
        for id, labels, (distance, _) in found
    )


def words_of(model: Frozen, label: int) -> tuple[str, ...]:
    weights = telling_words(model, label)
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)[:_TELLING_WORDS]
    return tuple(_shown(word) for word in ranked if weights[word] >= weights[ranked[0]] / 20 > 0)


def _shown(word: str) -> str:
    """Short enough for a line, and without half characters, which no reply could carry."""
    whole = word[:_WORD_LETTERS].encode(errors="replace").decode()
    return whole + "…" * (len(word) > _WORD_LETTERS)
