"""An answer as bytes, kept until its label comes so that quality is that of what was served."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.arrays import raw
from hedgerow.layout import READING, Records

_FORMAT = b"\x01"  # then a READING for each class, little-endian


def receipt(readings: Records) -> bytes:
    return _FORMAT + raw(readings).tobytes()


def read_receipts(
    receipts: Sequence[bytes], rows: int, classes: int
) -> tuple[NDArray[np.bool_], Records]:
    """Which rows have a receipt, and room for readings with theirs filled in."""
    served = np.zeros(rows, np.bool_)
    readings = np.zeros((rows if any(receipts) else 1, classes), READING)
    for row, data in enumerate(receipts):
        if data[:1] == _FORMAT and len(data) % READING.itemsize == 1:
            its = np.frombuffer(data, READING, offset=1)[:classes]
            served[row] = (np.abs(its["estimates"]) < 100).all()  # NaN would poison the mixer
            raw(readings)[row, : len(its) * served[row]] = raw(its)[: len(its) * served[row]]
    return served, readings
