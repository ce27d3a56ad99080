"""Decides whether a column holds numbers, times, categories or text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hedgerow.core import Learner, Rows
from hedgerow.core.inputs.spelling import time_in
from hedgerow.data.batch import Batch
from hedgerow.explain.features import describe_features
from hedgerow.lists import VECTOR_PREFIX, read_vector
from hedgerow.settings import Settings
from hedgerow_service.cli.files import cells, notation, times
from hedgerow_service.cli.files.numbers import Numbers
from hedgerow_service.cli.files.options import NOMINAL, NUMERIC, TEXT, TIME

MANY_VALUES = 20
CODE_DIGITS_MIN = 5  # With fewer, a leading zero may only pad an hour, a month or a time of day.

_SAMPLE_CELLS = 200
_DIGIT_DATES_MIN = 5  # Fewer different numbers could all look like 20240301 by chance.
_DIMENSIONS_MIN = 16
_REFERENCE_MIN = 1000
_REFERENCE = r"[\pL#][\pL_#/-]*\d[\w/-]*|\d{4,}[-_/]?\pL[\w/-]*"
_WORDS = r"(?s)\D+|.*(\pL{2,}\PL+){2}\pL{2,}.*"


def infer(name: str, column: pa.Array, table: pa.Table, written: notation.Notation) -> str | None:
    """Give the kind that the cells suggest together, or None if they are all missing."""
    sample = sample_of(column)
    if not sample:
        return None
    is_time = [times.is_time(text, written.of(name).date_format) for text in sample]
    dates = [text for text, fits in zip(sample, is_time, strict=True) if fits]
    others = [text for text, fits in zip(sample, is_time, strict=True) if not fits]
    if _prevail(len(dates), len(set(dates)), others):
        return TIME
    are_long = len(sample[0]) >= len("20240301") and len(set(sample)) >= _DIGIT_DATES_MIN
    if are_long and notation.digit_format(column):
        return TIME
    found = written.read_numbers(name, column, table)
    if not len(found.unreadable):
        return NOMINAL if len(padded_number(column)) >= CODE_DIGITS_MIN else NUMERIC
    odd = column.take(found.unreadable)
    if found.readable <= len(odd) or _are_references(odd.unique(), found).sum() > 1:
        return NOMINAL
    is_numeric = _prevail(found.readable, len(np.unique(found.values)), odd.to_pylist())
    return NUMERIC if is_numeric else NOMINAL


def _prevail(count: int, different: int, others: list[str]) -> bool:
    """Numbers or times prevail over a few mistakes, and over a few words such as "unknown".

    Few different numbers beside a word are a scale, such as 1, 2, 3 and "more".
    """
    are_placeholders = len(set(others)) <= MANY_VALUES < different
    return count > len(others) and (
        notation.are_few(len(others), count + len(others)) or are_placeholders
    )


def _are_references(odd: pa.Array, found: Numbers) -> NDArray[np.bool_]:
    """Say which cells are like EU12345, if the column's numbers could be references too."""
    values = found.values[~np.isnan(found.values)]
    could_be = not len(values) or (
        (values == np.floor(values)).all() and np.median(values) >= _REFERENCE_MIN
    )
    return cells.matching(odd, _REFERENCE) & bool(could_be)


def are_deliberate(odd: pa.Array, rows: int, found: Numbers | None) -> NDArray[np.bool_]:
    """Say which unreadable cells are no mistakes: references, and words that fill many rows."""
    deliberate = cells.matching(odd, _WORDS)
    if deliberate.sum() < MANY_VALUES or notation.are_few(deliberate.sum(), rows):
        deliberate[:] = False
    return deliberate | _are_references(odd, found) if found else deliberate


def are_vectors(column: pa.Array) -> bool:
    """Whether the cells list equally many measurements, and more than anybody would name."""
    sample = sample_of(column)[:MANY_VALUES]
    sizes = {len(read_vector(text)) - len(VECTOR_PREFIX) for text in sample}
    return len(sizes) == 1 and sizes.pop() >= _DIMENSIONS_MIN and "." in "".join(sample)


def is_text(column: pa.Array, advisers: str) -> bool:
    """Ask a model whether it would take these categories for text, since it has the rule."""
    objects = [{"x": text} for text in sample_of(column) if time_in(text) is None]
    model = Learner(Settings(advisers=advisers), {})
    model.learn_rows(Rows(Batch.from_objects(objects, "a" * len(objects)), labelled=True), 0, 0)
    return any(feature.kind == TEXT for feature in describe_features(model.freeze()))


def sample_of(column: pa.Array) -> list[str]:
    """Take cells at even steps through the column, so that its start does not decide alone."""
    filled = cells.present(column)
    places = np.linspace(0, len(filled), min(len(filled), _SAMPLE_CELLS), False, dtype=np.intp)
    return list(filled.take(places).to_pylist())


def padded_number(column: pa.Array) -> str:
    """Give a cell with a leading zero, if all the cells are plain digits."""
    if not pc.all(pc.ascii_is_decimal(cells.present(column))).as_py():
        return ""
    padded = column.filter(cells.matching(column, r"0\d+"))
    return padded[0].as_py() if len(padded) else ""
