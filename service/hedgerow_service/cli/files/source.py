"""Any file, or standard input, as tables of text of a steady size."""

import dataclasses
import functools
import io
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow_service.cli.files import cells, delimited, json_lines, parquet
from hedgerow_service.cli.files.options import STDIN, Dialect, Format
from hedgerow_service.cli.files.pipe import Pipe

# A re-run of `learn` recognises batches by their content: changing these would cut them elsewhere.
BATCH_ROWS_MAX = 4096
BATCH_CELLS_MAX = 200_000

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_FORMATS = {
    ".tsv": Format.TSV,
    ".tab": Format.TSV,
    ".jsonl": Format.JSONL,
    ".ndjson": Format.JSONL,
    ".json": Format.JSONL,
    ".parquet": Format.PARQUET,
    ".pq": Format.PARQUET,
}
_NOT_READ = (".xlsx", ".xls", ".ods", ".numbers", ".zip", ".xz")


class Cut(NamedTuple):
    table: pa.Table
    place: str  # its batch's number, and where it starts in that batch if a pipe stalled before it


class Source:
    """A file to be read once, from top to bottom."""

    def __init__(self, path: str, dialect: Dialect) -> None:
        self.name = "standard input" if path == STDIN else path
        self.share_read: float | None = None  # None while the size is unknown
        self._path = path
        lowered = Path(path.lower())
        self._compression = _COMPRESSIONS.get(lowered.suffix)
        suffix = Path(lowered.stem).suffix if self._compression else lowered.suffix
        if suffix in _NOT_READ and not dialect.format:
            raise InputError(f"{path}: {suffix} files are not read; unpack it or save it as CSV")
        if suffix == ".arff" and not dialect.format:
            raise InputError(f"{path}: Weka's ARFF format is not read; save it as CSV")
        chosen = dialect.format or _FORMATS.get(suffix, Format.CSV)
        self.dialect = dataclasses.replace(dialect, format=chosen)
        self.live = not self._compression and _is_pipe(path)  # rows may come at any time
        self._pipe: Pipe | None = None

    def tables(
        self, expected: Collection[str], ignore: Collection[str], keep_empty: bool
    ) -> Iterator[Cut]:
        """With `keep_empty`, a CSV row of empty cells is an object, as it is in other formats."""
        try:
            with sys.stdin.buffer if self._path == STDIN else Path(self._path).open("rb") as file:
                blocks = self._blocks(file, expected, ignore)
                yield from self._regrouped(self._tidied(block, keep_empty) for block in blocks)
        except UnicodeError:
            raise InputError(
                f"it is not {self.dialect.encoding} text; name its encoding, such as"
                " --encoding cp1252 or --encoding utf-16, or its --format"
            ) from None
        except (OSError, pa.ArrowException) as error:
            raise InputError(getattr(error, "strerror", None) or str(error)) from None

    def _blocks(
        self, file: BinaryIO, expected: Collection[str], ignore: Collection[str]
    ) -> Iterator[pa.Table]:
        if self.dialect.format == Format.PARQUET:
            if not file.seekable():
                raise InputError("Parquet is read from its end, so give a file and not a pipe")
            opened = parquet.open_file(file)
            for table in parquet.tables(opened, ignore):
                self.share_read = table[cells.ROW][-1].as_py() / opened.metadata.num_rows
                yield table
            return
        size = Path(self._path).stat().st_size if self._path != STDIN and file.seekable() else 0
        stream = pa.CompressedInputStream(file, self._compression) if self._compression else file
        encoding = cells.checked_encoding(self.dialect.encoding)
        self._pipe = Pipe(file.fileno(), encoding) if self.live else None
        text: cells.Text = self._pipe or io.TextIOWrapper(stream, encoding)
        if self.dialect.format == Format.JSONL:
            blocks = json_lines.tables(text, self.dialect.skip_rows, self._stalled)
        else:
            blocks = delimited.tables(text, self.dialect, expected)
        for table in blocks:
            self.share_read = file.tell() / size if size else None
            yield table

    def _tidied(self, table: pa.Table, keep_empty: bool) -> pa.Table:
        """The table without padding in its cells, and without the rows that are no objects."""
        trimmed = cells.trimmed_table(table)
        if self.dialect.format in (Format.JSONL, Format.PARQUET):
            return trimmed
        judged = (table if keep_empty else trimmed).drop_columns(cells.ROW)
        return trimmed.filter(functools.reduce(pc.or_, map(pc.is_valid, judged.columns)))

    def _stalled(self) -> bool:
        return self._pipe is not None and self._pipe.stalled()

    def _regrouped(self, blocks: Iterator[pa.Table]) -> Iterator[Cut]:
        """Cut by rows, not bytes, so that line ends and padding do not move the cuts.

        A stalled pipe adds a cut, and leaves the later ones where they would have been.
        """
        held, batch, sent = None, 0, 0  # `sent` rows of that batch have gone ahead
        names: set[str] = set()
        for block in blocks:
            both = [block] if held is None else [held, block]
            held = pa.concat_tables(both, promote_options="default")
            names.update(cells.column_names(block))
            cells.check_width(len(names))
            rows = min(BATCH_ROWS_MAX, BATCH_CELLS_MAX // max(1, len(names)))
            while held.num_rows >= (rest := max(1, rows - sent)):
                yield Cut(held.slice(0, rest), _place(batch, sent))
                held, batch, sent = held.slice(rest), batch + 1, 0
                self._restart_wait()
            if self._stalled():
                if held.num_rows:
                    yield Cut(held, _place(batch, sent))
                    held, sent = held.schema.empty_table(), sent + held.num_rows
                self._restart_wait()
            if batch:  # or each key that a JSON line ever had would cost time in every batch
                held = held.select([*cells.filled_columns(held), cells.FAULT, cells.ROW])
        if held is not None and held.num_rows:
            yield Cut(held, _place(batch, sent))

    def _restart_wait(self) -> None:
        if self._pipe:
            self._pipe.restart_wait()


def _place(batch: int, sent: int) -> str:
    return f"{batch}.{sent}" if sent else str(batch)


def _is_pipe(path: str) -> bool:
    if path == STDIN:
        return sys.stdin.isatty() or not sys.stdin.buffer.seekable()
    try:
        return Path(path).is_fifo()
    except OSError:  # opening it will name the cause
        return False
