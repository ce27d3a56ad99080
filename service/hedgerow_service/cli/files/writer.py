"""Writes answers as CSV or JSON Lines, into files that appear whole or not at all."""

import contextlib
import csv
import dataclasses
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from hedgerow.errors import InputError
from hedgerow.results import Answer, Toward
from hedgerow_service.cli.files.options import LABEL_SEPARATOR

# Some spreadsheets also start a cell after a semicolon or a tab, even inside quotes.
_FORMULA_START = re.compile(
    r"(?:^|(?<=[;\t\r\n]))(?=[ \"]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=[\t\r])"
)
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def inert(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet could see the start of a formula."""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _FORMULA_START.sub("'", text)


def answer_json(answer: Answer) -> dict[str, Any]:
    marks: dict[str, dict[str, object]] = {}
    for name, mark in answer.marks.items():
        marks[name] = {"mark": mark.mark, "p_value": mark.p_value, "score": mark.score}
        marks[name] |= {key: text for key in ("reason", "why") if (text := getattr(mark, key))}
        if mark.explanation:
            marks[name]["explanation"] = dataclasses.asdict(mark.explanation)
    asked: dict[str, object] = {}
    if answer.clues or answer.precedents or any(m.explanation for m in answer.marks.values()):
        asked["clues"] = [dataclasses.asdict(clue) for clue in answer.clues]
        asked["precedents"] = [dataclasses.asdict(one) for one in answer.precedents]
    if answer.toward:
        asked["toward"] = dataclasses.asdict(answer.toward)
    if answer.override:
        asked["override"] = answer.override
    return {
        "best": answer.best,
        "classes": answer.classes,
        "yes": answer.yes,
        "no": answer.no,
        "unknown": answer.unknown,
        "marks": marks,
        "omitted": answer.omitted,
        "flags": [dataclasses.asdict(flag) for flag in answer.flags],
        "revision": answer.revision,
        "stale": answer.stale,
    } | asked


def toward_text(toward: Toward | None) -> str:
    if toward is None:
        return ""
    if not toward.possible:
        return "no change found"
    return LABEL_SEPARATOR.join(edit.text for edit in toward.edits) or "it has a yes"


class JsonLinesAnswers:
    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, row: int, id: str | None, answer: Answer, error: str) -> None:
        record: dict[str, Any] = {"row": row} if id is None else {"row": row, "id": id}
        record |= {"error": error} if error else answer_json(answer)
        self._out.write(json.dumps(record) + "\n")


class CsvAnswers:
    def __init__(
        self,
        out: TextIO,
        explain: bool,
        toward: bool = False,
        scored: Sequence[str] = (),
        overrides: bool = False,
    ) -> None:
        self._writer = csv.writer(out, lineterminator="\n")
        self._explain = explain
        self._toward = toward
        self._scored = scored  # Each of these classes has a column for its score.
        self._overrides = overrides
        self._started = False

    def write(self, row: int, id: str | None, answer: Answer, error: str) -> None:
        best = answer.marks.get(answer.best or "")
        record: dict[str, object] = {"row": row} if id is None else {"row": row, "id": id}
        record |= {
            "best": answer.best,
            "mark": best and best.mark,
            "p_value": best and f"{best.p_value:.4g}",
            "score": best and f"{best.score:.4g}",
            "classes": LABEL_SEPARATOR.join(answer.classes),
            "yes": LABEL_SEPARATOR.join(answer.yes),
            "unknown": LABEL_SEPARATOR.join(answer.unknown),
            "flags": LABEL_SEPARATOR.join(f"{flag.kind}:{flag.feature}" for flag in answer.flags),
            "error": error,
        }
        if self._overrides:
            record["override"] = answer.override
        if self._explain:
            record["why"] = best and best.why
            clues = (f"{clue.text} {clue.weight:+.2f}" for clue in answer.clues)
            record["clues"] = LABEL_SEPARATOR.join(clues)
            record["precedents"] = LABEL_SEPARATOR.join(p.id for p in answer.precedents if p.id)
        if self._toward:
            record["toward"] = toward_text(answer.toward)
        for name in self._scored:
            mark = answer.marks.get(name)
            record[f"score:{name}"] = mark and f"{mark.score:.4g}"
        if not self._started:
            self._writer.writerow(map(inert, record))
            self._started = True
        self._writer.writerow(inert(v) if isinstance(v, str) else v for v in record.values())


def check_writable(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: it must name a file in a folder that exists")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to. A file already at `path` is untouched unless all goes well."""
    check_writable(path)
    if path.exists() and not path.is_file():  # It is a pipe or a device.
        yield path
        return
    path = path.resolve()
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
