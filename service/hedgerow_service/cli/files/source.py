"""Reads any file, or standard input, as tables of text of a steady size."""

import codecs
import dataclasses
import functools
import io
import os
import sys
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow_service.cli.files import cells, delimited, header, json_records, parquet
from hedgerow_service.cli.files.options import STDIN, Dialect, Format
from hedgerow_service.cli.files.pipe import Pipe

BATCH_ROWS_MAX = 4096
BATCH_CELLS_MAX = 200_000

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_FORMATS = {
    ".tsv": Format.TSV,
    ".tab": Format.TSV,
    ".jsonl": Format.JSONL,
    ".ndjson": Format.JSONL,
    ".json": Format.JSON,
    ".parquet": Format.PARQUET,
    ".pq": Format.PARQUET,
    ".xlsx": Format.XLSX,
    ".xlsm": Format.XLSX,
}
_NOT_READ = (".xls", ".ods", ".numbers", ".zip", ".xz")


class Wanted(NamedTuple):
    expected: Collection[str]  # These names tell the header from a title above it.
    ignore: Collection[str]
    empty_rows: bool  # A CSV row of empty cells is then an object, as it is in other formats.


class Source:
    """A file to be read once, from top to bottom."""

    def __init__(self, path: str, dialect: Dialect) -> None:
        self.name = "standard input" if path == STDIN else path
        self.share_read: float | None = None  # It stays None if the size is unknown.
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
        self.live = not self._compression and _is_pipe(path)  # Its rows may come at any time.
        self.can_reread = path != STDIN and os.path.isfile(path)  # noqa: PTH113
        self.is_json = chosen in (Format.JSON, Format.JSONL)
        self.structure = cells.Structure(has_typed_numbers=self.is_json or chosen == Format.PARQUET)
        self._pipe: Pipe | None = None

    def tables(self, wanted: Wanted, warn: Callable[[str], None]) -> Iterator[pa.Table]:
        try:
            with sys.stdin.buffer if self._path == STDIN else Path(self._path).open("rb") as file:
                blocks = self._blocks(file, wanted, warn)
                yield from self._regrouped(self._tidied(one, wanted.empty_rows) for one in blocks)
        except UnicodeError as error:
            raise InputError(_not_text(self.dialect.encoding, error)) from None
        except (OSError, pa.ArrowException) as error:
            raise InputError(getattr(error, "strerror", None) or str(error)) from None

    def _blocks(
        self, file: BinaryIO, wanted: Wanted, warn: Callable[[str], None]
    ) -> Iterator[pa.Table]:
        dialect = self.dialect
        if dialect.format in (Format.PARQUET, Format.XLSX) and not file.seekable():
            raise InputError(f"{dialect.format} is read from its end, so give a file, not a pipe")
        if dialect.format == Format.PARQUET:
            opened = parquet.open_file(file)
            for table in parquet.tables(opened, wanted.ignore, self.structure):
                self.share_read = table[cells.ROW][-1].as_py() / opened.metadata.num_rows
                yield table
            return
        if dialect.format == Format.XLSX:
            from hedgerow_service.cli.files import workbook  # openpyxl is slow to import.

            yield from workbook.tables(file, dialect, wanted.expected, self.structure, warn)
            return
        size = Path(self._path).stat().st_size if self.can_reread else 0
        stream = pa.CompressedInputStream(file, self._compression) if self._compression else file
        encoding = cells.checked_encoding(dialect.encoding)
        self._pipe = Pipe(file.fileno(), encoding) if self.live else None
        text: cells.Text = self._pipe or io.TextIOWrapper(stream, encoding)
        if self.is_json:
            blocks = json_records.tables(text, dialect.skip_rows, self._stalled)
        else:
            blocks = delimited.tables(text, dialect, wanted.expected, self.structure)
        for table in blocks:
            self.share_read = file.tell() / size if size else None
            yield table

    def _tidied(self, table: pa.Table, keep_empty: bool) -> pa.Table:
        """Remove the padding from cells, and the rows that are blank or repeat the header."""
        trimmed = cells.trimmed_table(table)
        if self.is_json or self.dialect.format == Format.PARQUET:
            return trimmed
        judged = (table if keep_empty else trimmed).drop_columns(cells.ROW)
        is_filled = functools.reduce(pc.or_, map(pc.is_valid, judged.columns))
        kept = pc.and_not(is_filled, header.repeats(trimmed))
        return trimmed if pc.all(kept).as_py() else trimmed.filter(kept)

    def _stalled(self) -> bool:
        return self._pipe is not None and self._pipe.stalled()

    def _regrouped(self, blocks: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """Cut by rows, not bytes, so that line ends and padding do not move the cuts.

        A stalled pipe adds a cut.
        """
        held, is_first = None, True
        names: set[str] = set()
        for block in blocks:
            both = [block] if held is None else [held, block]
            held = pa.concat_tables(both, promote_options="default")
            names.update(cells.column_names(block))
            cells.check_width(len(names))
            rows = min(BATCH_ROWS_MAX, BATCH_CELLS_MAX // max(1, len(names)))
            while held.num_rows >= rows:
                yield held.slice(0, rows)
                held, is_first = held.slice(rows), False
                self._restart_wait()
            if self._stalled():
                if held.num_rows:
                    yield held
                    held, is_first = held.schema.empty_table(), False
                self._restart_wait()
            if not is_first:  # Otherwise each key that a JSON line ever had would slow every batch.
                held = held.select([*cells.filled_columns(held), cells.FAULT, cells.ROW])
        if held is not None and held.num_rows:
            yield held

    def _restart_wait(self) -> None:
        if self._pipe:
            self._pipe.restart_wait()


def _not_text(encoding: str, error: UnicodeError) -> str:
    """Suggest a usual encoding only if it reads the bytes at which the given one failed."""
    data = getattr(error, "object", b"")
    other = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "cp1252"
    fits = b"\0" not in data or other == "utf-16"
    fits &= other != codecs.lookup(encoding).name and "\ufffd" not in data.decode(other, "replace")
    such_as = f", such as --encoding {other}" * fits
    return f"it is not {encoding} text; save it as UTF-8, or name its format or encoding{such_as}"


def _is_pipe(path: str) -> bool:
    if path == STDIN:
        return sys.stdin.isatty() or not sys.stdin.buffer.seekable()
    try:
        return Path(path).is_fifo()
    except OSError:  # Opening the file will name the cause.
        return False
