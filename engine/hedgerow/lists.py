"""Lists as values. Both kinds travel as text, which the wire, the log and the window all carry.

Tags are joined by bars. A vector is a prefix and then a printable byte for each dimension. Only its
direction counts, so its largest number takes the whole range, and a cosine moves by about 0.001.
"""

import numbers
import re
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hedgerow.limits import DIMENSIONS_MAX
from hedgerow.names import canonical, is_missing

TAG_SEPARATOR = "|"
# The core's `spelling.pxd` repeats this prefix's length, and the byte for 0.
VECTOR_PREFIX = "#vector:"
VECTOR_ZERO, VECTOR_STEPS = ord("P"), 45  # the byte for 0, and how far others lie from it
MEANING = "(meaning)"  # the vector feature that a model's encoder fills in

_TAGS_MAX = 64  # More whole numbers than this are a vector.
_BETWEEN_NUMBERS = re.compile(r"[\s|,;]+", re.ASCII)
_NUMBER_LENGTH_MAX = 32


def list_text(items: Collection[Any]) -> str | None:
    """A vector if it lists measurements, and else tags. TypeError if it can be neither."""
    is_array = isinstance(items, np.ndarray)
    if isinstance(items, np.ndarray) and items.ndim != 1:
        raise TypeError(f"an array of shape {items.shape} is not a vector or a list of tags")
    if len(items) > DIMENSIONS_MAX:
        raise TypeError(f"a list may have at most {DIMENSIONS_MAX} items (dimensions_max)")
    kinds = {items.dtype.type} if is_array and items.dtype != object else set(map(type, items))  # type: ignore[attr-defined]
    if not all(issubclass(kind, str | numbers.Real | np.bool_ | None) for kind in kinds):
        raise TypeError("a list may hold only text or numbers")
    numeric = all(issubclass(kind, numbers.Real) and kind is not bool for kind in kinds)
    if numeric and len(items) > 1 and not isinstance(items, set | frozenset):
        try:
            values = np.asarray(items, np.float64)
        except OverflowError:
            raise TypeError("a vector's numbers must all be finite") from None
        if len(values) > _TAGS_MAX or (values != np.floor(values)).any():
            return vector_text(values)
    tags = [canonical(item) for item in items if not is_missing(item)]
    return TAG_SEPARATOR.join(sorted(tags) if isinstance(items, set | frozenset) else tags) or None


def vector_text(vector: ArrayLike) -> str:
    values = np.asarray(vector, np.float64)
    if not np.isfinite(values).all():
        raise TypeError("a vector's numbers must all be finite")
    steps = np.rint(values / (np.abs(values).max() or 1) * VECTOR_STEPS)
    return VECTOR_PREFIX + bytes((steps + VECTOR_ZERO).astype(np.uint8)).decode()


def read_vector(text: str) -> str:
    """Pack numbers that are written out, as in `[0.1, -2]` or `0.1|-2`. Empty if they are not."""
    if len(text) > DIMENSIONS_MAX * _NUMBER_LENGTH_MAX or not text.isascii():
        return ""
    items = _BETWEEN_NUMBERS.split(text.strip("[](){} \r\n"))
    try:
        return vector_text(list(map(float, items))) if 1 < len(items) <= DIMENSIONS_MAX else ""
    except (TypeError, ValueError):
        return ""
