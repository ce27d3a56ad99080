"""Read and check a stored schema, and check tests against it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow import limits
from hedgerow.arrays import unpacked
from hedgerow.layout import Bits, Records
from hedgerow.schema import Schema
from hedgerow.stored.packing import require, unpack


def read_schema(about: Mapping[str, Any], declared: Schema) -> Schema:
    features = _coded(about["features"], limits.FEATURES_MAX, limits.NAME_LENGTH_MAX)
    categories = {
        code: _coded(names, limits.CATEGORIES_MAX, limits.TEXT_LENGTH_MAX)
        for code, names in about["categories"]
    }
    classes = _coded(about["classes"], limits.CLASSES_MAX, limits.NAME_LENGTH_MAX)
    schema = Schema(features, categories, frozenset(about["pooled"]), classes)
    known = all(type(code) is int and 0 <= code < len(features) for code in categories)
    require(known and schema.pooled <= categories.keys(), "an unknown feature has categories")
    for name, code in declared.features.items():
        same_kind = (code in categories) == (code in declared.categories)
        require(features.get(name) == code and same_kind, "a declared feature has changed")
    return schema


def _coded(names: list[str], most: int, longest: int) -> dict[str, int]:
    codes = {name: code for code, name in enumerate(names)}
    sound = all(isinstance(name, str) and 0 < len(name) <= longest for name in codes)
    require(sound and len(codes) == len(names) <= most, "names repeat, or are past a limit")
    return codes


def read_subsets(schema: Schema, tests: Records, data: bytes, words: int) -> Bits:
    """Check that tests suit their features, and give each its subset."""
    features = tests["feature"]
    require(((features >= 0) & (features < len(schema.features))).all(), "a test has no feature")
    counts = np.array([len(schema.categories.get(f, ())) for f in range(len(schema.features))])
    nominal = tests["nominal"]
    stored = unpack(data, np.uint64, int(nominal.sum()), words)
    unknown = np.arange(64 * words) >= counts[features[nominal], None]
    sound = (counts[features[nominal]] > 0).all() and not (
        unpacked(stored, 64 * words) & unknown
    ).any()
    require(sound and not np.isnan(tests["threshold"]).any(), "a test does not suit its feature")
    subsets = np.zeros((len(tests), words), np.uint64)
    subsets[nominal] = stored
    return subsets
