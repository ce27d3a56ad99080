"""A model's features as its users know them, apart from those that it derives."""

import numpy as np

from hedgerow.core import Frozen
from hedgerow.reports import Feature
from hedgerow.traits import Role


def own_features(model: Frozen) -> dict[str, int]:
    """Each one's column."""
    codes = np.flatnonzero(model.kinds["role"] != Role.DERIVED).tolist()
    return {model.feature_names[code]: code for code in codes}


def describe_features(model: Frozen) -> tuple[Feature, ...]:
    kinds, ranges, features = model.kinds, model.ranges, []
    for name, code in own_features(model).items():
        role, banned = kinds["role"][code], bool(kinds["banned"][code])
        categories, (low, high, present, _) = model.categories(code), ranges[code].item()
        named = tuple(filter(None, categories or ()))
        if categories is None:
            low, high = (low, high) if low <= high else (None, None)
            kind = "time" if role == Role.TIME else "numeric"
            features.append(Feature(name, kind, (), low, high, banned))
        elif role == Role.TEXT and not kinds["worded"][code]:
            features.append(Feature(name, "nominal", banned=banned))  # It is an entity.
        elif role == Role.VECTOR:
            features.append(Feature(name, "vector", banned=banned))
        elif role == Role.TEXT or (kinds["worded"][code] and 2 * len(named) > present):
            features.append(Feature(name, "text", banned=banned))
        else:
            features.append(Feature(name, "nominal", named, banned=banned))
    return tuple(features)
