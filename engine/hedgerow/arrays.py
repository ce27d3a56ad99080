"""Copying and resizing numpy arrays, records included."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.layout import Bits

Array = NDArray[Any]


def raw(array: Array) -> Array:
    """Records as opaque bytes. Numpy would otherwise move them a field at a time."""
    return array.view(f"V{array.itemsize}") if array.dtype.names else array


def copied(array: Array) -> Array:
    return raw(array).copy().view(array.dtype)


def taken(array: Array, rows: Array) -> Array:
    return raw(array).take(rows, axis=0).view(array.dtype)


def padded(array: Array, shape: tuple[int, ...], fill: float = 0) -> Array:
    """The array itself if it is at least so large along each axis; otherwise a larger copy."""
    shape = tuple(map(max, array.shape, (*shape, *array.shape[len(shape) :])))
    if shape == array.shape:
        return array
    larger = np.full(shape, fill, array.dtype) if fill else np.zeros(shape, array.dtype)
    raw(larger)[tuple(map(slice, array.shape))] = raw(array)
    return larger


def joined(first: Array, second: Array, axis: int = 0, fill: float = 0) -> Array:
    """Concatenate along an axis, padding the other axes to match."""
    shape = [max(sizes) for sizes in zip(first.shape, second.shape, strict=True)]
    shape[axis] = 0
    parts = [raw(padded(part, tuple(shape), fill)) for part in (first, second)]
    return np.ascontiguousarray(np.concatenate(parts, axis)).view(first.dtype)


def unpacked(sets: Bits, count: int) -> NDArray[np.bool_]:
    """Sets as a boolean for each of the first `count` possible members."""
    octets = np.ascontiguousarray(sets, "<u8").view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=count, bitorder="little").view(np.bool_)
