"""Arrays as little-endian bytes and back, and the checks that stored data must pass."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow.errors import SnapshotError

Array: TypeAlias = NDArray[Any]

COUNT_MAX = 2**62  # so that adding to a count cannot overflow


def pack(array: Array, code: str) -> bytes:
    return array.astype(f"<{code}", copy=False).tobytes()


def unpack(data: bytes, code: str, *shape: int) -> Array:
    """Raises ValueError if the size is wrong."""
    if code == "?":
        return unpack(data, "u1", *shape).astype(np.bool_)
    return np.frombuffer(data, f"<{code}").reshape(shape)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise SnapshotError(f"the model is damaged: {fault}")


def within(numbers: Array, low: float, high: float) -> bool:
    """NaN is within no bounds."""
    return bool(((numbers >= low) & (numbers <= high)).all())


def whole_number(value: Any) -> int:
    require(type(value) is int and 0 <= value < COUNT_MAX, "a count is out of range")
    return int(value)
