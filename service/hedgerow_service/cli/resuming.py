"""Finds the rows of a file that a model has learned already, so that `learn` leaves them out.

The request id of each batch is a summary of its rows. The model keeps those ids in its own state,
so a rollback, an export or an import carries the summaries of exactly the rows that it carries.
A summary is matched against the rows themselves, however they are cut into batches this time.
"""

import base64
import hashlib
import itertools
import struct
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from hedgerow.data.batch import Batch
from hedgerow.errors import InputError
from hedgerow.names import FILE_BATCH_PREFIX
from hedgerow_service.cli.files import cells
from hedgerow_service.cli.files.reader import Piece

_PROBE_ROWS = 16
_PROBE_DISTINCT_ROWS_MIN = 8  # Fewer different rows could stand in the same order by chance.
_PROBE_WEIGHTS = np.frombuffer(hashlib.shake_128(b"probe").digest(8 * _PROBE_ROWS), "<u8")
# The client would split a larger batch, and only its first part would carry the summary.
_BATCH_BYTES_MAX = 4 << 20
_LAYOUT = struct.Struct("<QI8s8s8s4Q")  # Stored models hold summaries in this form.


class Upload(NamedTuple):
    batch: Batch
    rows: Sequence[int]  # These are the rows' numbers in the file.
    request_id: str


class _Summary(NamedTuple):
    end: int  # The file had this many rows up to the batch's end.
    rows: int
    options: bytes  # This is a hash of the options that the rows were read with.
    prefix: bytes  # This is a hash of all rows up to `end`.
    digest: bytes  # This is a hash of the batch's rows.
    # Each is a hash of a few adjacent rows, or 0. They find a batch that has moved or changed.
    probes: tuple[int, ...]

    @classmethod
    def read(cls, request_id: str) -> "_Summary | None":
        """Return None for an id that another program gave the same prefix."""
        try:
            data = base64.b64decode(request_id.removeprefix(FILE_BATCH_PREFIX).partition(":")[0])
            end, rows, options, prefix, digest, *probes = _LAYOUT.unpack(data)
        except (ValueError, struct.error):
            return None
        return cls(end, rows, options, prefix, digest, tuple(probes))

    def request_id(self, salt: bytes) -> str:
        data = _LAYOUT.pack(*self[:-1], *self.probes)
        return f"{FILE_BATCH_PREFIX}{base64.b64encode(data).decode()}:{salt.hex()}"


class _Sighting(NamedTuple):
    """A row that was learned in a batch, which would begin at `start` if it were unchanged."""

    row: int
    start: int
    summary: _Summary


class NewRows:
    """Positions count a file's rows from 0. Only the latest rows' hashes are held."""

    def __init__(
        self, model: str, learned: Iterable[str], options: str, salt: str, has_ids: bool
    ) -> None:
        """`learned` has the model's request ids. Runs with the same `salt` retry each other."""
        self.skipped = 0
        self._model, self._salt, self._has_ids = model, salt, has_ids
        self._options = _hash(options.encode(errors="replace"))
        self._ranks = {one: n for n, one in enumerate(filter(None, map(_Summary.read, learned)), 1)}
        self._unmatched = set(self._ranks)
        self._longest = max((summary.rows for summary in self._unmatched), default=0)
        self._by_end = defaultdict[int, list[_Summary]](list)
        self._by_probe = defaultdict[int, list[tuple[_Summary, int]]](list)
        for summary in self._unmatched:
            self._by_end[summary.end].append(summary)
            for probe, offset in set(zip(summary.probes, _probe_ends(summary.rows), strict=True)):
                self._by_probe[probe].append((summary, offset))
        self._by_probe.pop(0, None)
        self._first = 0  # The next two arrays begin at this position.
        self._hashes = np.empty(0, "<u4")
        self._learned = np.empty(0, np.int32)  # It has the rank of a row's newest summary, or 0.
        self._earlier = hashlib.blake2b(digest_size=8)  # It has the hashes before that position.
        self._sightings: list[_Sighting] = []
        self._held: deque[tuple[int, Batch, Sequence[int]]] = deque()

    def uploads(self, pieces: Iterable[Piece], live: bool) -> Iterator[Upload]:
        """A batch is recognised at its end, so rows are held back that long, unless `live`."""
        for piece in pieces:
            for batch, rows, texts in _parts(piece.batch, piece.rows, _row_texts(piece.table)):
                self._held.append((self._end, batch, rows))
                self._scan(texts)
            while self._held and self._is_decided(0 if live else self._longest):
                yield from self._release()
        while self._held:
            yield from self._release()

    @property
    def _end(self) -> int:
        return self._first + len(self._hashes)

    def _span(self, start: int, end: int) -> slice:
        return slice(max(0, start - self._first), end - self._first)

    def _scan(self, texts: Sequence[bytes]) -> None:
        start = self._end
        self._hashes = np.append(self._hashes, np.fromiter(map(zlib.crc32, texts), "<u4"))
        self._learned = np.append(self._learned, np.zeros(len(texts), np.int32))
        if not self._by_end:
            return
        ends = range(start + 1, self._end + 1)
        for end, probe in zip(ends, self._probes(start, self._end), strict=True):
            prefix = self._prefix(end) if end in self._by_end else None
            for summary in self._by_end.get(end, ()):
                if summary.prefix == prefix:
                    self._match(summary, end)
            for summary, offset in self._by_probe.get(probe, ()):
                if summary not in self._unmatched:  # Rows that a file has twice count twice.
                    continue
                if offset == summary.rows and self._digest(end - offset, end) == summary.digest:
                    self._match(summary, end)
                else:
                    self._sightings.append(_Sighting(end - 1, end - offset, summary))

    def _match(self, summary: _Summary, end: int) -> None:
        self._unmatched.discard(summary)
        if summary.options == self._options:
            ranks = self._learned[self._span(end - summary.rows, end)]
            np.maximum(ranks, self._ranks[summary], out=ranks)
        else:
            self._sightings.append(_Sighting(end - 1, end - summary.rows, summary))

    def _is_decided(self, lookahead: int) -> bool:
        start, batch, _ = self._held[0]
        end = start + batch.rows
        awaited = [one.start + one.summary.rows for one in self._sightings if one.start < end]
        return self._end >= max([end + lookahead, *awaited])

    def _release(self) -> Iterator[Upload]:
        start, batch, rows = self._held.popleft()
        end = start + batch.rows
        for sighting in self._sightings:
            if sighting.start < end:
                self._resolve(sighting, rows[max(0, sighting.start - start)])
        self._sightings = [one for one in self._sightings if one.start >= end]
        learned = self._learned[self._span(start, end)] > 0
        self.skipped += int(learned.sum())
        edges = np.flatnonzero(np.diff(learned, prepend=True, append=True)).tolist()
        # A summary also covers the learned rows around its own, which make it easier to find.
        covered = itertools.pairwise([*edges[::2], batch.rows])
        for (first, covered_end), last in zip(covered, edges[1::2], strict=True):
            salt = _hash(f"{self._salt} {first} {last}".encode(errors="replace"))
            request_id = self._summary(start, start + covered_end).request_id(salt)
            yield Upload(batch.take(first, last), rows[first:last], request_id)
        dropped = max(0, end - max(self._longest, _PROBE_ROWS) - self._first)
        self._earlier.update(self._hashes[:dropped].tobytes())
        self._hashes, self._learned = self._hashes[dropped:], self._learned[dropped:]
        self._first += dropped

    def _resolve(self, sighting: _Sighting, row: int) -> None:
        """Refuse a batch that has changed, unless its rows have ids and so replace themselves."""
        summary, rank = sighting.summary, self._learned[sighting.row - self._first]
        afresh = f"`hedgerow delete {self._model}`"
        if not rank and summary.options != self._options:
            raise InputError(
                f"{self._model} was already given these rows, read with other options. To start"
                f" afresh, {afresh}; to learn them a second time, add --again"
            )
        if not rank and not self._has_ids:
            raise InputError(
                f"{self._model} has learned rows that follow row {row - 1:,}, but some of them have"
                " since been changed, added or removed, and without ids it cannot tell which. Learn"
                f" new and mended rows from a file of their own; or {afresh} and learn with --id;"
                " or add --again to learn the whole file a second time"
            )
        if self._has_ids and summary in self._unmatched and 0 < rank < self._ranks[summary]:
            # The rows have gone back to an earlier form, which a later one has replaced.
            self._learned[self._span(sighting.start, sighting.start + summary.rows)] = 0

    def _summary(self, start: int, end: int) -> _Summary:
        probes = []
        for probe_end in (start + offset for offset in _probe_ends(end - start)):
            hashes = self._hashes[self._span(probe_end - _PROBE_ROWS, probe_end)]
            is_varied = len(set(hashes.tolist())) >= _PROBE_DISTINCT_ROWS_MIN
            probes += self._probes(probe_end - 1, probe_end) if is_varied else [0]
        hashed = self._prefix(end), self._digest(start, end)
        return _Summary(end, end - start, self._options, *hashed, tuple(probes))

    def _prefix(self, end: int) -> bytes:
        prefix = self._earlier.copy()
        prefix.update(self._hashes[: end - self._first].tobytes())
        return prefix.digest()

    def _digest(self, start: int, end: int) -> bytes:
        return _hash(self._hashes[self._span(start, end)].tobytes())

    def _probes(self, start: int, end: int) -> list[int]:
        """The probe that ends at each of these rows; 0 where too few rows come before it."""
        hashes = self._hashes[self._span(start + 1 - _PROBE_ROWS, end)]
        probes: list[int] = []
        if len(hashes) >= _PROBE_ROWS:
            probes = (sliding_window_view(hashes, _PROBE_ROWS) @ _PROBE_WEIGHTS).tolist()
        return [0] * (end - start - len(probes)) + probes


def _probe_ends(rows: int) -> list[int]:
    """How many of a batch's rows come up to the end of each probe."""
    return [max(min(rows, _PROBE_ROWS), rows * third // 3) for third in range(4)]


def _row_texts(table: pa.Table) -> list[bytes]:
    """Each row's filled cells with their names, whatever the columns' order."""
    columns = sorted(cells.filled_columns(table).items())
    named = [pc.binary_join_element_wise(name, column, "", "\0") for name, column in columns]
    empty = pa.nulls(table.num_rows, pa.string())
    joined = pc.binary_join_element_wise(empty, *named, "", null_handling="replace")
    return list(joined.cast(pa.binary()).to_numpy(zero_copy_only=False))


def _parts(
    batch: Batch, rows: Sequence[int], texts: Sequence[bytes]
) -> Iterator[tuple[Batch, Sequence[int], Sequence[bytes]]]:
    if batch.rows < 2 or sum(map(len, texts)) <= _BATCH_BYTES_MAX:
        yield batch, rows, texts
        return
    for start, end in itertools.pairwise([0, batch.rows // 2, batch.rows]):
        yield from _parts(batch.take(start, end), rows[start:end], texts[start:end])


def _hash(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=8).digest()
