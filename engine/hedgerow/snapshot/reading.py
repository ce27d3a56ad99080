"""Rebuild a model from its parts, trusting none of them.

Kernels do not check indexes. So every index is checked here, and every count that a kernel relies
on is worked out again from the rows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow.errors import SnapshotError
from hedgerow.layout import TALLY
from hedgerow.model import LEARNER_VERSION, Model
from hedgerow.planting import trees_for
from hedgerow.settings import Settings
from hedgerow.snapshot.history_part import read_history
from hedgerow.snapshot.schema_part import read_schema
from hedgerow.snapshot.tree_part import read_tree
from hedgerow.snapshot.window_part import read_window
from hedgerow.stored.contents import CLASS_FIELDS, FEATURE_FIELDS, HEAD_FIELDS
from hedgerow.stored.packing import fields_of, require, unpack_fields, unseal

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def loads(data: bytes) -> Model:
    try:
        return load_parts(unseal(data)["parts"])
    except SnapshotError:
        raise
    except _MALFORMED as error:
        raise _malformed(error) from error


def load_parts(parts: Mapping[str, bytes]) -> Model:
    try:
        with np.errstate(all="ignore"):
            return _load(parts)
    except SnapshotError:
        raise
    except _MALFORMED as error:
        raise _malformed(error) from error


def _malformed(error: Exception) -> SnapshotError:
    return SnapshotError(f"the model is damaged: a part is missing or malformed ({error!r:.200})")


def _load(parts: Mapping[str, bytes]) -> Model:
    about: dict[str, Any] = unseal(parts["head"])
    if about["learner"] > LEARNER_VERSION:
        raise SnapshotError(
            f"learner version {about['learner']} made the model, and this Hedgerow has"
            f" {LEARNER_VERSION}: upgrade Hedgerow"
        )
    model = Model(Settings.parse(about["settings"]), about["declared"])
    learner, head = model.learner, model.learner.head
    schema = read_schema(about, learner.schema)
    features, classes = len(schema.features), len(schema.classes)
    learner.adopt(schema)
    learner.make_room(features, classes)
    read_window(learner, [unseal(parts[f"window/{chunk}"]) for chunk in about["chunks"]])

    forest, rows_hash = learner.state.forest, int(head["rows_hash"])
    class_rows = forest.classes["rows"].copy()
    unpack_fields(about["counters"], forest.head, HEAD_FIELDS)
    unpack_fields(about["ranges"], forest.features[:features], FEATURE_FIELDS)
    unpack_fields(about["totals"], learner.state.journal.totals, fields_of(TALLY))
    require(head["rows_hash"] == rows_hash, "its rows are not the ones that it learned")
    require(learner.live_serials().max(initial=-1) < head["learned"] < 2**62, "it miscounts rows")
    require((np.abs([*head["mixer"], *head["thresholds"]]) < 1e6).all(), "a weight is out of range")
    head["classes"], head["mirrored"] = classes, classes <= 2 and not head["multilabel"]
    for label, name in enumerate(schema.class_names):
        content = unseal(parts[f"class/{label}"])
        unpack_fields(content["counters"], forest.classes[label : label + 1], CLASS_FIELDS)
        forest.classes["weight"][label] = model.settings.class_weights.get(name, 1.0)
        for tree, dropped in zip(content["trees"], content["dropped"], strict=True):
            require(head["trees"] < trees_for(learner.state, classes), "it has too many trees")
            read_tree(learner, tree, dropped)
    require(head["trees"] == trees_for(learner.state, classes), "it lacks a tree")
    require((forest.classes["rows"] == class_rows).all(), "it miscounts a class's rows")
    learner.history = read_history(unseal(parts["history"]), schema)
    return model
