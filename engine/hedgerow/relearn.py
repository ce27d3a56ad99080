"""Learn a model's window again in another model: with other kinds, or to take a fresh record."""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from hedgerow.core import NONE, Learner, Rows, transplant
from hedgerow.data.batch import Batch
from hedgerow.settings import Settings
from hedgerow.times import iso_text, zone_table
from hedgerow.view import View

Model = TypeVar("Model", bound=Learner)
Make = Callable[[Settings, Mapping[str, str]], Model]

_RECORD_ROWS = 12_000  # More would take longer, and the record has faded by then.
_ROLES = {
    "numeric": ("plain", False),
    "nominal": ("plain", True),
    "text": ("text", True),
    "time": ("time", False),
    "vector": ("vector", True),
}


def with_kinds(
    source: Learner,
    view: View,
    make: Make[Model],
    settings: Settings,
    declared: Mapping[str, str],
    kinds: Mapping[str, str | None],
) -> Model:
    """The window learned in order, with some features of new kinds and those of None left out."""
    model = make(settings, declared)
    roles = {name: kind and _ROLES[kind] for name, kind in kinds.items()}
    transplant.copy_names(source, model, roles, view.frozen.window_rows)
    rewrites = _rewrites(view, settings, kinds)
    sources = _replay_history(view, model, settings, view.frozen.live_rows()[0].tolist())
    for batch in view.window():
        objects = [_rewritten(features, rewrites) for features in batch.objects]
        _learn(model, dataclasses.replace(batch, objects=objects))
    if sources:
        _history(model).end_replay(_history(source), sources)
    return model


def shuffled(source: Learner, view: View, make: Make[Model]) -> Model:
    """A sample of the window learned in a seeded order, so that every answer is to a fresh row."""
    frozen, settings = view.frozen, view.settings
    model = make(dataclasses.replace(settings, class_weights={}), view.declared)
    transplant.copy_names(source, model, {}, frozen.learned)
    slots = frozen.current_rows()
    seed = f"{settings.seed} {frozen.learned}".encode()
    keys = np.frombuffer(hashlib.shake_128(seed).digest(8 * len(slots)), "<u8")
    order = np.array(slots, np.intp)[np.argsort(keys, kind="stable")[:_RECORD_ROWS]]
    _replay_history(view, model, settings, order.tolist())
    for batch in view.window(order.tolist()):
        _learn(model, dataclasses.replace(batch, ids=None))
    return model


def _replay_history(view: View, model: Learner, settings: Settings, slots: list[int]) -> list[int]:
    """Rows keep the history that they had, since the window alone could not give it again.

    Returns each feature's place in the view's model.
    """
    if not settings.entity or settings.entity_time != view.settings.entity_time:
        return []
    places = {name: place for place, name in enumerate(view.frozen.feature_names)}
    sources = [places.get(name, NONE) for name in model.freeze().feature_names]
    _history(model).begin_replay(view.frozen.rows_at(slots)[0], sources)
    return sources


def _history(model: Learner) -> Any:
    return next(one for one in model.derivations if one.name == "history")


def _learn(model: Learner, batch: Batch) -> None:
    rows = Rows(batch, labelled=True)
    model.learn_rows(rows, 0, 0)
    for rejection in rows.rejections():
        raise AssertionError(f"a row of the window could not be learned again: {rejection}")


def _rewrites(
    view: View, settings: Settings, kinds: Mapping[str, str | None]
) -> dict[str, Callable[[Any], object]]:
    """For each feature that needs it, how to turn the value of a row into what was sent."""
    starts, offsets = zone_table(view.settings.timezone)

    def local(value: Any) -> object:
        if isinstance(value, str):
            return value
        return iso_text(
            value + (offsets[np.searchsorted(starts, value, "right")] if starts else 0), None
        )

    def instant(value: Any) -> object:
        return value if isinstance(value, str) else iso_text(value)

    def as_time(value: Any) -> object:
        """A number that is no Unix time becomes a text that is none either, and so missing."""
        return _finite(value) if isinstance(value, str) or -6e10 < value < 2.5e14 else f"{value}?"

    rewrites: dict[str, Callable[[Any], object]] = {}
    frozen, moved = view.frozen, settings.timezone != view.settings.timezone
    for code, (name, is_local) in enumerate(
        zip(frozen.feature_names, frozen.kinds["local"], strict=True)
    ):
        kind = kinds.get(name, "")
        if kind is None:
            rewrites[name] = lambda _: None
        elif frozen.role_of(code) == "time" and (
            kind in ("nominal", "text") or (moved and is_local)
        ):
            rewrites[name] = local if is_local else instant
        elif kind == "time":
            rewrites[name] = as_time
        elif kind == "numeric":
            rewrites[name] = _finite
    return rewrites


def _finite(value: Any) -> object:
    """A text such as `inf` becomes missing, since as a number it would reject its row."""
    try:
        return None if math.isinf(float(value)) else value
    except ValueError:
        return value


def _rewritten(
    features: Mapping[Any, object], rewrites: Mapping[str, Callable[[Any], object]]
) -> Mapping[Any, object]:
    changed = {name: rewrites[name](features[name]) for name in rewrites.keys() & features.keys()}
    return {name: its for name, its in {**features, **changed}.items() if its is not None}
