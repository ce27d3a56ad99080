"""The ids that users gave to rows. Kernels know a row by its serial: its place in the stream."""

from collections.abc import Iterable

import numpy as np

from hedgerow.layout import Counts

_BYTES_EACH = 250  # two dictionary entries, an integer and a short string


class Ids:
    """Evicted rows linger here until `prune`, so check that a serial is still in the window."""

    def __init__(self) -> None:
        self.serial_of: dict[str, int] = {}
        self.id_of: dict[int, str] = {}

    def add(self, pairs: Iterable[tuple[int, str]]) -> None:
        added = {serial: name for serial, name in pairs if name}
        self.id_of.update(added)
        self.serial_of.update(zip(added.values(), added, strict=True))

    def pop(self, name: str) -> int | None:
        serial = self.serial_of.pop(name, None)
        if serial is not None:
            del self.id_of[serial]
        return serial

    def prune(self, live: Counts) -> None:
        serials = np.fromiter(self.id_of, np.int64, len(self.id_of))
        for serial in serials[~np.isin(serials, live)].tolist():
            del self.serial_of[self.id_of.pop(serial)]

    @property
    def nbytes(self) -> int:
        return _BYTES_EACH * len(self.id_of)
