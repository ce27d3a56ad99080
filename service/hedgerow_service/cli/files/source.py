"""Any file, or standard input, as tables of text of a steady size."""

import dataclasses
import functools
import io
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow_service.cli.files import cells, delimited, json_lines, parquet
from hedgerow_service.cli.files.options import STDIN, Dialect, Format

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
        chosen = dialect.format or _FORMATS.get(suffix, Format.CSV)
        self.dialect = dataclasses.replace(dialect, format=chosen)

    def tables(self, expected: Collection[str], ignore: Collection[str]) -> Iterator[pa.Table]:
        try:
            with sys.stdin.buffer if self._path == STDIN else Path(self._path).open("rb") as file:
                yield from _regrouped(map(_trimmed, self._blocks(file, expected, ignore)))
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
        try:
            text = io.TextIOWrapper(stream, self.dialect.encoding)
        except LookupError:
            raise InputError(f"--encoding {self.dialect.encoding} is not an encoding") from None
        if self.dialect.format == Format.JSONL:
            blocks = json_lines.tables(text, self.dialect.skip_rows)
        else:
            blocks = delimited.tables(text, self.dialect, expected)
        for table in blocks:
            self.share_read = file.tell() / size if size else None
            yield table


def _trimmed(table: pa.Table) -> pa.Table:
    """The table without padding in its cells, and without its empty rows."""
    columns = {name: cells.trimmed(table[name]) for name in cells.column_names(table)}
    columns[cells.FAULT] = table[cells.FAULT]
    filled = functools.reduce(pc.or_, map(pc.is_valid, columns.values()))
    return pa.table(columns | {cells.ROW: table[cells.ROW]}).filter(filled)


def _regrouped(blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Cut by rows, not bytes, so that line ends and padding do not move the cuts."""
    held = None
    for block in blocks:
        held = block if held is None else pa.concat_tables([held, block], promote_options="default")
        width = max(1, len(cells.column_names(held)))
        cells.check_width(width)
        rows = min(BATCH_ROWS_MAX, BATCH_CELLS_MAX // width)
        while held.num_rows >= rows:
            yield held.slice(0, rows)
            held = held.slice(rows)
    if held is not None and held.num_rows:
        yield held
