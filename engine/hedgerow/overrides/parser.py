"""Read `CONDITION => CLASS`, where the condition is written as `concepts` prints rules.

Rules print names and categories without quotes, whatever they hold. So the parser goes by the
model's own names, and takes the longest that fits.
"""

import difflib
import functools
import math
import re
from collections.abc import Collection, Iterable
from typing import NoReturn

from hedgerow.core import Frozen
from hedgerow.core.inputs.spelling import number_in, time_in
from hedgerow.errors import InputError, LimitError
from hedgerow.explain.rules import ClassTree
from hedgerow.names import canonical, category_name, is_unicode, tidy
from hedgerow.overrides.override import (
    OVERRIDE_DEPTH_MAX,
    OVERRIDE_LENGTH_MAX,
    OVERRIDE_TESTS_MAX,
    Override,
    Step,
    feature_keys,
)

_SPACES = " \t\r\n"
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_TIME = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:UTC|Z|[-+]\d\d:\d\d))?)?"
_QUOTED = r'"((?:[^"\\]|\\.)*)"'
_OPERATOR = r"\s*[<>]|\s+(?:is|contains)\b"
_END = r"\s*(?:\)|=>|\Z)|,?\s+(?:and|or)(?:[\s(]|\Z)|\s+as it never was"
_END_IN_LIST = r"\s*(?:[,}]|\Z)"
_SPAN = rf"(?:over ({_NUMBER})(?: and at most ({_NUMBER}))?|at most ({_NUMBER}))"
_OPPOSITE = {"missing": "present", "present": "missing"}


@functools.lru_cache(256)
def _compiled(pattern: str) -> re.Pattern[str]:
    """What counts as a digit or a space beyond ASCII differs between versions of Python."""
    return re.compile(pattern, re.ASCII | re.DOTALL)


class Vocabulary:
    """The words that a model's rules are made of."""

    def __init__(self, model: Frozen) -> None:
        self.model, self.keys = model, feature_keys(model)
        self.columns = {name: column for column, name in enumerate(model.feature_names)}
        self.phrases = {
            column: phrase.rpartition("\0")[::2]
            for column in range(len(self.keys))
            if (phrase := model.phrase(column, "\0"))
        }

    @functools.cached_property
    def lists(self) -> set[tuple[str, tuple[str, ...]]]:
        """Each list of categories in the present rules, whole, with its feature."""
        trees = (ClassTree(self.model, label) for label in range(len(self.model.class_names)))
        return {
            (condition.feature, condition.one_of or condition.none_of)
            for tree in trees
            for rule in tree.concept.complexes
            for condition in rule.region
        }


def parse(name: str, text: str, vocabulary: Vocabulary, classes: Collection[str]) -> Override:
    """Raises InputError, with the place of the fault."""
    if len(text) > OVERRIDE_LENGTH_MAX:
        raise LimitError(
            f"override {name!r} may have at most {OVERRIDE_LENGTH_MAX} characters"
            " (override_length_max)"
        )
    if not is_unicode(text):
        raise InputError(f"override {name!r} must be valid Unicode")
    return _Parser(name, text, vocabulary).override(classes)


class _Parser:
    def __init__(self, name: str, text: str, vocabulary: Vocabulary) -> None:
        self._name, self._text = name, text
        self._vocabulary, self._model = vocabulary, vocabulary.model
        self._at, self._tests, self._steps = 0, 0, list[Step]()

    def override(self, classes: Collection[str]) -> Override:
        self._any(0)
        condition = self._text[: self._at].strip(_SPACES)
        self._expect("=>", "'and', 'or' or '=> CLASS'")
        self._skip_spaces()
        written = self._text[self._at :].rstrip(_SPACES)
        quoted = _compiled(_QUOTED).fullmatch(written)
        bare = _unescaped(quoted[1]) if quoted else written.removeprefix("class ")
        for name in map(canonical, (written, bare)):
            if name in classes:
                return Override(self._name, condition, name, tuple(self._steps))
        if not written:
            self._fail("expected a class")
        hint = _hint(bare, classes) or "; learn an object of that class first"
        self._fail(f"the model has no class {bare!r:.80}{hint}")

    def _any(self, depth: int) -> None:
        self._all(depth)
        while self._take(r"(?:,\s*)?or\b"):
            self._all(depth)
            self._steps.append(Step("or"))

    def _all(self, depth: int) -> None:
        self._term(depth)
        while self._take(r"and\b"):
            self._term(depth)
            self._steps.append(Step("and"))

    def _term(self, depth: int) -> None:
        self._skip_spaces()
        if self._tests == OVERRIDE_TESTS_MAX:
            limit = f"{OVERRIDE_TESTS_MAX} tests (override_tests_max)"
            self._fail(f"a condition may have at most {limit}", LimitError)
        if (column := self._test()) is not None:
            self._tests += 1
            self._take("as it never was")
            if self._take(rf"or\s+missing(?={_END})"):
                self._add("missing", column)
                self._steps.append(Step("or"))
        elif self._take(rf"always(?={_END})"):
            self._tests += 1
            self._steps.append(Step("always"))
        elif self._take(r"\("):
            if depth == OVERRIDE_DEPTH_MAX:
                limit = f"{OVERRIDE_DEPTH_MAX} deep (override_depth_max)"
                self._fail(f"parentheses may be at most {limit}", LimitError)
            self._any(depth + 1)
            self._expect(r"\)", "'and', 'or' or ')'")
        else:
            self._fail_at_feature()

    def _test(self) -> int | None:
        """Read a test, if one begins here, and return its feature's column."""
        for read in self._phrased, self._between, self._named:
            start = self._at
            if (column := read()) is not None:
                return column
            self._at = start
        return None

    def _phrased(self) -> int | None:
        for column, (before, after) in self._vocabulary.phrases.items():
            if not self._text.startswith(before, self._at):
                continue
            span = _compiled(_SPAN).match(self._text, self._at + len(before))
            if span and self._text.startswith(after, span.end()):
                low = _above(float(span[1])) if span[1] else -math.inf
                self._add_range(column, low, float(span[2] or span[3] or math.inf))
                self._at = span.end() + len(after)
                return column
        return None

    def _between(self) -> int | None:
        lower = self._take(rf"({_NUMBER})\s*<(=?)")
        if not lower or (column := self._feature()) is None:
            return None
        upper = self._expect("<(=?)", "'<=' and an upper bound")
        low, high = float(lower[1]), self._bound(column)
        self._add_range(
            column, low if lower[2] else _above(low), high if upper[1] else _below(high)
        )
        return column

    def _named(self) -> int | None:
        if (column := self._feature()) is None:
            return None
        if sign := self._take("([<>])(=?)"):
            bound = self._bound(column)
            if sign[1] == ">":
                self._add_range(column, bound if sign[2] else _above(bound), math.inf)
            else:
                self._add_range(column, -math.inf, bound if sign[2] else _below(bound))
        elif self._take("contains"):
            if self._model.categories(column) is None:
                self._fail(f"{self._model.feature_names[column]!r} holds no text")
            word = tidy(_unescaped(self._expect(_QUOTED, "a word in double quotes")[1]))
            if not word:
                self._fail("the word before this is empty")
            self._add("contains", column, word)
        else:
            self._take("is")
            self._is(column)
        return column

    def _is(self, column: int) -> None:
        role, categories = self._model.role_of(column), self._model.categories(column) or ()
        if role == "hour" and (hours := self._take(r"(\d\d?):(\d\d) to (\d\d?):(\d\d)")):
            self._add_hours(column, hours)
        elif role == "time" and self._take(r"after\b"):
            low = _above(self._bound(column))
            high = self._bound(column) if self._take(r"and up to\b") else math.inf
            self._add_range(column, low, high)
        elif role == "time" and self._take(r"up to\b"):
            self._add_range(column, -math.inf, self._bound(column))
        elif category := self._longest(categories, _END):  # It may begin with "not", or "in".
            self._add("in", column, category)
        else:
            negated = self._take(r"not\s")
            operator = "not in" if negated else "in"
            if category := self._longest(categories, _END):
                self._add(operator, column, category)
            elif state := self._take(rf"(missing|present)(?={_END})"):
                self._add(_OPPOSITE[state[1]] if negated else state[1], column)
            elif self._take(r"in\s*\{"):
                self._add(operator, column, *self._list(column))
            else:
                self._add(operator, column, self._value(column, _END))

    def _list(self, column: int) -> Iterable[str]:
        values = [self._value(column, _END_IN_LIST)]
        while self._take(","):
            start = self._at
            if more := self._take(r"and (\d{1,9}) more\}"):
                name, size = self._model.feature_names[column], len(values) + int(more[1])
                found = [
                    its
                    for feature, its in self._vocabulary.lists
                    if (feature, len(its), its[: len(values)]) == (name, size, tuple(values))
                ]
                if len(found) == 1:
                    return found[0]
                self._at = start
                self._fail("the list is cut short, and fits no one rule; write it out in full")
            values.append(self._value(column, _END_IN_LIST))
        self._expect(r"\}", "',' or '}'")
        return values

    def _value(self, column: int, end: str) -> str:
        categories, name = self._model.categories(column), self._model.feature_names[column]
        if known := self._longest(categories or (), end):
            return known
        start, quoted = self._at, self._take(_QUOTED)
        text = _unescaped(quoted[1]) if quoted else self._up_to(end)
        value, stop, self._at = category_name(text), self._at, start
        if not value:
            self._fail("expected a value")
        if self._model.role_of(column) == "time":
            self._fail("expected 'after' or 'up to', and a time")
        if categories is None and not math.isfinite(_number(value)):
            self._fail(f"{name!r} is numeric, and {value!r:.80} is no number")
        listed = categories and any(categories) and not self._model.kinds["tracked"][column]
        if categories and listed and not quoted and value not in categories:
            hint = _hint(value, categories) or "."
            self._fail(f"{name!r} has never been {value!r:.80}{hint} Put a new value in quotes")
        self._at = stop
        return value

    def _bound(self, column: int) -> float:
        self._skip_spaces()
        if self._model.role_of(column) != "time":
            return float(self._expect(_NUMBER, "a number")[0])
        start, written = self._at, self._take(_TIME)
        if not written or (seconds := time_in(written[0])) is None:
            self._at = start
            self._fail("expected a time, such as 2024-03-01 09:30 UTC")
        return seconds

    def _feature(self) -> int | None:
        columns = self._vocabulary.columns
        if name := self._longest(columns, _OPERATOR):
            return columns[name]
        quoted = self._take(rf"{_QUOTED}(?={_OPERATOR})")
        return columns.get(_unescaped(quoted[1])) if quoted else None

    def _fail_at_feature(self) -> NoReturn:
        self._take(rf"{_NUMBER}\s*<=?\s*(?=[^-+.\d\s])")
        start, columns = self._at, self._vocabulary.columns
        name = self._up_to(f"{_OPERATOR}|{_END}|\\s*[=!]").strip(_SPACES + '"')
        if name in columns:
            self._fail("expected '>', '<=', 'is' or 'contains'")
        self._at = start
        if not name:
            self._fail("expected a feature")
        self._fail(f"the model has no feature {name!r:.80}{_hint(name, columns)}")

    def _add(self, operator: str, column: int, *operands: float | str) -> None:
        if self._model.role_of(column) == "vector":
            self._fail(f"{self._model.feature_names[column]!r} is a vector, which no rule can test")
        self._steps.append(Step(operator, self._vocabulary.keys[column], operands))

    def _add_range(self, column: int, low: float, high: float) -> None:
        if self._model.categories(column) is not None:
            self._fail(
                f"{self._model.feature_names[column]!r} is not numeric, so test it with 'is'"
            )
        if low > high:
            self._fail("no value lies between the bounds before this")
        self._add("within", column, low, high)

    def _add_hours(self, column: int, hours: re.Match[str]) -> None:
        first, last = float(hours[1]), float(hours[3])
        if (hours[2], hours[4]) != ("00", "59") or max(first, last) > 23:
            self._at = hours.start()
            self._fail("expected whole hours, such as 09:00 to 17:59")
        self._add_range(column, first, last if first <= last else math.inf)
        if first > last:
            self._add_range(column, -math.inf, last)
            self._steps.append(Step("or"))

    def _longest(self, names: Iterable[str], end: str) -> str:
        """Take the longest of the names that stands here before `end`; empty if none does."""
        self._skip_spaces()
        text, at, ends = self._text, self._at, _compiled(end).match
        fitting = (one for one in names if text.startswith(one, at) and ends(text, at + len(one)))
        found = max(fitting, key=len, default="")
        self._at += len(found)
        return found

    def _up_to(self, end: str) -> str:
        # The guard keeps a long run of spaces from being searched once for each of them.
        text = _compiled(rf"(?<!\s)(?:{end})").split(self._text[self._at :], maxsplit=1)[0]
        self._at += len(text)
        return str(text)

    def _skip_spaces(self) -> None:
        self._at = len(self._text) - len(self._text[self._at :].lstrip(_SPACES))

    def _take(self, pattern: str) -> re.Match[str] | None:
        self._skip_spaces()
        if found := _compiled(pattern).match(self._text, self._at):
            self._at = found.end()
        return found

    def _expect(self, pattern: str, what: str) -> re.Match[str]:
        return self._take(pattern) or self._fail(f"expected {what}")

    def _fail(self, cause: str, error: type[InputError] = InputError) -> NoReturn:
        self._skip_spaces()
        rest = self._text[self._at :]
        place = f"at character {self._at + 1} ({repr(rest[:24]) if rest else 'the end'})"
        raise error(f"override {self._name!r}, {place}: {cause}")


def _number(text: str) -> float:
    number = number_in(text)
    return math.nan if number is None else number


def _above(bound: float) -> float:
    return math.nextafter(bound, math.inf)


def _below(bound: float) -> float:
    return math.nextafter(bound, -math.inf)


def _unescaped(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text)


def _hint(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name[:80], [one for one in known if len(one) <= 160], n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
