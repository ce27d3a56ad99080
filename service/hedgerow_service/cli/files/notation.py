"""Works out from the cells how each column writes its numbers or times, where no option says.

Some cells have one meaning, such as 1,5 and 31/12/2024. They decide the meaning of the cells that
have two, such as 1,500 and 01/02/2024. Nothing is guessed if no cell decides.
"""

import dataclasses
import itertools
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.errors import InputError
from hedgerow_service.cli.files import cells, numbers, times
from hedgerow_service.cli.files.options import Dialect

_MISTAKES_SHARE_MAX = 0.05
_OVERRULING_CELLS_MIN = 10  # Fewer could be lists or addresses, such as 1,2 and 10.100.200.100.
_SIGN = r"(?P<sign>[A-Z]{0,2}\p{Sc})"
_TWO_MEANINGS = r"[+−-]?[1-9]\d{0,2}[.,]\d{3}"
_CLOCK = r"([ ,T].*)?"
_YEAR = r"[-/.] ?(\d{4}|\d\d)" + _CLOCK
_DAY_ONLY, _MONTH = r"(1[3-9]|2\d|3[01])", r"(0?[1-9]|1[0-2])"
_DIGITS_OF_DAY = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_DIGIT_FORMATS = {"%Y%m%d": _DIGITS_OF_DAY, "%Y%m%d%H%M%S": _DIGITS_OF_DAY + r"[0-2]\d([0-5]\d){2}"}


class AmbiguityError(InputError):
    """A column can be read in two ways. The message names the options that choose."""

    def __init__(self, message: str, costs_few_rows: bool) -> None:
        super().__init__(message)
        self.costs_few_rows = costs_few_rows  # Only a few cells stay unread without an option.


class _Question(NamedTuple):
    """The patterns of the cells that raise a question, and of those that answer it."""

    raised_by: str
    answers: Mapping[str, str]


def _proof_of(decimal: str, thousands: str) -> str:
    """Give the pattern of the numbers that can only have this decimal mark."""
    point, group = re.escape(decimal), re.escape(thousands)
    groups = rf"([{group}'\x{{2019}}\p{{Zs}}]\d{{3}})+"
    return (
        rf"[+−-]?(\d*{point}(\d\d?|\d{{4,}})|(0?|\d{{4,}}){point}\d+|\d+{point}\d+[eE][+-]?\d+"
        rf"|[1-9]\d{{0,2}}({groups}{point}\d+|({group}\d{{3}}){{2,}}))"
    )


_PROOFS = {",": _proof_of(",", "."), ".": _proof_of(".", ",")}
_DECIMAL = _Question("|".join([_TWO_MEANINGS, *_PROOFS.values()]), _PROOFS)
_ORDER = _Question(
    r"\d\d?[-/.] ?\d\d?" + _YEAR,
    {"dm": rf"{_DAY_ONLY}[-/.] ?{_MONTH}{_YEAR}", "md": rf"{_MONTH}[-/.] ?{_DAY_ONLY}{_YEAR}"},
)


class File(NamedTuple):
    """What a file can tell about its notation, beyond the table in hand."""

    structure: cells.Structure
    reread: Callable[[], Iterable[pa.Table]]  # This gives no tables for a pipe.


class Notation:
    """Keeps a dialect for each column, and completes it when the column's cells need more."""

    def __init__(self, dialect: Dialect, file: File | None) -> None:
        """Without a file no question is answered, or each message could be read another way."""
        self._options, self._file = dialect, file
        self._dialects: dict[str, Dialect] = {}
        self._file_answers: dict[tuple[str, bool], str] = {}
        self.structure = file.structure if file else cells.Structure()

    def of(self, name: str) -> Dialect:
        return self._dialects.get(name, self._options)

    def _set(self, name: str, **choices: str) -> None:
        self._dialects[name] = dataclasses.replace(self.of(name), **choices)  # type: ignore[arg-type]

    def read_numbers(self, name: str, column: pa.Array, table: pa.Table) -> numbers.Numbers:
        found = numbers.read(column, before := self.of(name))
        if not len(found.unreadable):
            if before.decimal or not _has(column, "."):
                return found
            if not cells.matching(column.drop_null(), rf"[^.]*|{_TWO_MEANINGS}").all():
                self._set(name, decimal=".")
                return found
        self._complete_numbers(name, column, found, table)
        return found if (after := self.of(name)) == before else numbers.read(column, after)

    def _complete_numbers(
        self, name: str, column: pa.Array, found: numbers.Numbers, table: pa.Table
    ) -> None:
        if self._file and len(found.unreadable) and not self.of(name).currency:
            signs = pc.extract_regex(column.take(found.unreadable), _SIGN).drop_null()
            if len(signs := signs.field(0).unique()) == 1:
                self._set(name, currency=signs[0].as_py())
        column = numbers.with_leading_minus(
            numbers.without_currency(column, self.of(name).currency)
        )
        if not self.of(name).decimal:
            marked = column.filter(cells.matching(column, _DECIMAL.raised_by))
            if len(marked) and _concerns(_DECIMAL, column):
                self._set(name, decimal=self._decimal_mark(name, column, marked, table))
        needs_more = len(found.unreadable) or self.of(name).decimal == ","
        if needs_more and not self.of(name).thousands:
            decimal = self.of(name).decimal or "."
            # The other mark groups digits only if no cell uses it as a decimal mark.
            unused = "".join(mark for mark in ".," if mark not in _votes(_DECIMAL, column))
            for mark in unused * bool(self.of(name).decimal) + " '":
                grouped = numbers.grouped_pattern(mark, decimal)
                if mark != decimal and cells.matching(column, grouped).any():
                    self._set(name, thousands=mark)
                    break

    def _decimal_mark(self, name: str, column: pa.Array, marked: pa.Array, table: pa.Table) -> str:
        commas = marked.filter(pc.match_substring(marked, ","))
        votes = _votes(_DECIMAL, marked)
        # A point is the usual decimal mark, except beside semicolons.
        usual = "." if not len(commas) and self.structure.delimiter != ";" else ""
        if usual and self.structure.has_typed_numbers:
            return usual
        if decimal := self._answer(_DECIMAL, votes, table, has_default=bool(usual)) or usual:
            return decimal
        flags = [f"--decimal {mark}" for mark in sorted(votes or _DECIMAL.answers)]
        example = (commas if len(commas) else marked)[0].as_py()
        raise _ambiguity(
            name,
            "numbers",
            example,
            flags,
            0 < len(commas) <= _MISTAKES_SHARE_MAX * len(column.drop_null()),
        )

    def read_times(self, name: str, column: pa.Array, table: pa.Table) -> times.Times:
        if name not in self._dialects:
            self._set(name, date_format=digit_format(column) or self._options.date_format or "")
        are_instants = name in self.structure.instants
        found = times.read(column, self.of(name).date_format, are_instants)
        if self.of(name).date_format or not len(found.unreadable):
            return found
        others = column.take(found.unreadable)
        days = others.filter(cells.matching(others, _ORDER.raised_by))
        if not len(days):
            return found
        self._set(name, date_format=self._day_format(name, days, len(column.drop_null()), table))
        return times.read(column, self.of(name).date_format, are_instants)

    def _day_format(self, name: str, days: pa.Array, filled: int, table: pa.Table) -> str:
        votes, example = _votes(_ORDER, days), days[0].as_py()
        fields = [re.split(r"\D+", day)[:3] for day in days.unique().to_pylist()]
        mark, has_century = re.sub(r"\d", "", example)[0], len(fields[0][2]) == 4
        formats = {
            order: f"%{order[0]}{mark}%{order[1]}{mark}%{'Y' if has_century else 'y'}"
            for order in _ORDER.answers
        }
        order = self._answer(_ORDER, votes, table, has_default=False)
        choices = [formats[one] for one in ([order] if order else sorted(votes or formats))]
        # In 25/03/01 the year may come first, unless that field varies more than the last one.
        firsts, _, lasts = map(set, zip(*fields, strict=True))
        if not has_century and "md" not in votes and len(firsts) <= len(lasts):
            year_first = mark.join(("%y", "%m", "%d"))
            choices += [year_first] * bool(
                len(fields[0][0]) == 2 and times.iso(example, year_first)
            )
        if order and len(choices) == 1:
            return choices[0]
        flags = [f"--date-format {one}" for one in choices]
        raise _ambiguity(name, "dates", example, flags, len(days) <= _MISTAKES_SHARE_MAX * filled)

    def _answer(
        self, question: _Question, votes: Counter[str], table: pa.Table, has_default: bool
    ) -> str:
        """Go by the column's own cells, or else by the first ones in the file that decide."""
        if not self._file:
            return ""
        if votes:
            return _winner(votes)
        if (key := (question.raised_by, has_default)) not in self._file_answers:
            for later in itertools.chain([table], () if has_default else self._file.reread()):
                for column in cells.filled_columns(later).values():
                    column = pc.replace_substring_regex(column, rf"\p{{Zs}}*{_SIGN}\p{{Zs}}*", "")
                    if _concerns(question, column):
                        votes = votes + _votes(question, column)
                if votes:
                    break
            is_enough = not has_default or votes.total() >= _OVERRULING_CELLS_MIN
            self._file_answers[key] = _winner(votes) if is_enough else ""
        return self._file_answers[key]


def digit_format(column: pa.Array) -> str | None:
    """Give the format of a column whose cells are all like 20240301 or 20240301093000."""
    column = cells.present(column)
    first = column[0].as_py() if len(column) else ""
    for date_format, digits in _DIGIT_FORMATS.items():
        if re.fullmatch(digits, first) and cells.matching(column, digits).all():
            return date_format
    return None


def are_few(count: int, total: int) -> bool:
    """Say whether so many cells could be mere mistakes."""
    return count <= max(1, _MISTAKES_SHARE_MAX * total)


def _has(column: pa.Array, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(column, mark)).as_py())


def _concerns(question: _Question, column: pa.Array) -> bool:
    """Say whether at least half of the cells are whole numbers or raise the question."""
    fitting = cells.matching(column, rf"[+−-]?\d[\d'\p{{Zs}}]*|{question.raised_by}")
    return bool(2 * fitting.sum() >= len(cells.present(column)))


def _votes(question: _Question, column: pa.Array) -> Counter[str]:
    patterns = question.answers.items()
    return +Counter({answer: int(cells.matching(column, its).sum()) for answer, its in patterns})


def _winner(votes: Counter[str]) -> str:
    """Give the answer that all cells but a few support, or else an empty text."""
    for answer, count in votes.most_common(1):
        dissent = votes.total() - count
        if dissent < count and are_few(dissent, votes.total()):
            return answer
    return ""


def _ambiguity(
    name: str, what: str, example: str, flags: list[str], are_rare: bool
) -> AmbiguityError:
    return AmbiguityError(
        f"column {name!r} has {what} written like {example!r:.40}, and its cells do not settle how"
        f" to read them; add {' or '.join(flags)} (or --nominal {shlex.quote(name)} if they are"
        " categories)",
        are_rare,
    )
