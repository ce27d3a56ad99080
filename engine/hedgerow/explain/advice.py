"""What the advisers went by, in words."""

import numpy as np
from numpy.typing import NDArray

from hedgerow.core import Frozen, Rows, clues_in, nearest_rows, telling_words
from hedgerow.explain.regions import members_of, number_text
from hedgerow.results import Clue, Precedent

_CLUES = 5  # for the best class, and as many against it
_LEAST_WEIGHT = 0.01
_PRECEDENTS = 5
_TELLING_WORDS = 10
_WORD_LETTERS = 40


def clues(
    model: Frozen, rows: Rows, row: int, scores: NDArray[np.float32], best: int, multilabel: bool
) -> tuple[Clue, ...]:
    """Heaviest first. The best class is set against the others as far as they are its rivals."""
    contrast = (scores.astype(np.float64) + 1e-12) * (not multilabel)
    contrast[best] = 0
    contrast /= -(contrast.sum() or 1)
    contrast[best] = 1
    weights = clues_in(model, rows, row, contrast.tolist())
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    shown = [key for key in ranked[:_CLUES] if weights[key] >= _LEAST_WEIGHT]
    shown += [key for key in ranked[-_CLUES:] if weights[key] <= -_LEAST_WEIGHT]
    [values], sent = model.encode(rows, row, row + 1).tolist(), rows.features(row)

    def text(feature: int, word: str | None) -> str:
        name, value = model.feature_names[feature], values[feature]
        if word is not None:
            return f'"{_shown(word)}"'
        if (categories := model.categories(feature)) is None:
            hourly = model.role_of(feature) == "hour"
            return f"{name} is {f'{value:02.0f}:00' if hourly else number_text(value)}"
        return f"{name} is {categories[int(value)] if value < len(categories) else sent[name]}"

    return tuple(Clue(model.feature_names[key[0]], text(*key), weights[key]) for key in shown)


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
