"""`hedgerow classify`."""

import contextlib
import dataclasses
import io
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from hedgerow.errors import InputError
from hedgerow.explain.render import class_text, counted
from hedgerow.results import Answer
from hedgerow_service.cli import terminal
from hedgerow_service.cli.answers import show_answer
from hedgerow_service.cli.files.options import STDIN, Dialect, Output, Roles
from hedgerow_service.cli.flags import (
    Ignore,
    Layout,
    ModelOrVersion,
    Query,
    Remote,
    explicit_option,
    option,
    pairs,
)
from hedgerow_service.cli.models import banned_features, feature_kinds
from hedgerow_service.cli.terminal import class_list, plain

if TYPE_CHECKING:
    from hedgerow_service import Model
    from hedgerow_service.cli.files.writer import CsvAnswers, JsonLinesAnswers
    from hedgerow_service.client.results import ModelInfo

_ROWS_SHOWN = 20
_MARKS_A_CALL = 50_000
_EXPLAINED_MARKS_A_CALL = 1000
_SEARCHES_A_CALL = 50


@dataclasses.dataclass
class Question(Query):
    """The keyword arguments of `Model.classify`."""

    explain: Annotated[
        bool,
        option(
            "--explain", "Give the evidence, the weightiest words and values, and the nearest rows."
        ),
    ] = False
    toward: Annotated[
        str | None, option("--toward", "Find the smallest change that earns it a yes.", "CLASS")
    ] = None
    fixed: Annotated[
        list[str] | None, option("--fixed", "A feature that --toward must not change.", "COL")
    ] = None
    all_marks: Annotated[bool, option("--all-marks", "List every class, however many.")] = False


def classify(
    name: ModelOrVersion,
    objects: Annotated[
        list[str],
        typer.Argument(metavar="FILE|NAME=VALUE...", help="A file, or one object's features."),
    ],
    *,
    question: Question,
    id: Annotated[
        str | None,
        explicit_option(
            "--id", "The object's id, or a file's column of ids, for `label` later.", "ID|COL"
        ),
    ] = None,
    ignore: Ignore = None,
    path: Annotated[Path | None, option("--output", "Write a .csv or .jsonl.", "FILE")] = None,
    as_json: Annotated[bool, option("--json", "Print JSON; for a file, JSON Lines.")] = False,
    layout: Layout,
    remote: Remote,
) -> None:
    from hedgerow_service.cli.files.reader import read_object
    from hedgerow_service.cli.files.writer import answer_json

    first, roles, output = objects[0], Roles(id=id, ignore=ignore or ()), Output(path, as_json)
    with remote.model(name) as model:
        if len(objects) == 1 and ("=" not in first or _is_file(first)):
            _classify_file(model, first, layout.dialect(), roles, question, output)
            return
        texts = {k: v for k, v in pairs(objects, "an object").items() if k not in roles.ignore}
        info = model.info()
        features = read_object(texts, feature_kinds(info), layout.dialect())
        answer = model.classify(features, id=id, **dataclasses.asdict(question))
    if path:
        with _destination(output, question, info) as (rows, _):
            rows.write(1, id, answer, "")
    elif as_json:
        terminal.print_json(answer_json(answer))
    else:
        show_answer(answer)


def _is_file(name: str) -> bool:
    with contextlib.suppress(OSError):  # A NAME=VALUE may be too long for a path.
        return Path(name).is_file()
    return False


def _classify_file(
    model: "Model", file: str, dialect: Dialect, roles: Roles, question: Question, output: Output
) -> None:
    from hedgerow_service.cli.intake import Rejections, compare_columns, open_file

    if output.path and file != STDIN and output.path.resolve() == Path(file).resolve():
        raise InputError("--output would overwrite the file that is being classified")
    info = model.info()
    known = feature_kinds(info)
    reader, pieces = open_file(file, dialect, roles, info.settings, known)
    source = reader.source
    marks = _EXPLAINED_MARKS_A_CALL if question.explain else _MARKS_A_CALL
    step = _SEARCHES_A_CALL if question.toward else max(1, marks // max(1, len(info.classes)))
    rejections = Rejections(roles)
    seen: Counter[str] = Counter()
    prints_as_it_goes = (
        terminal.out.is_terminal and (output.as_json or source.live) and not output.path
    )
    with (
        _destination(output, question, info, source.live) as (destination, flush),
        terminal.progress("Classifying", shown=not prints_as_it_goes) as advance,
    ):
        for piece in pieces:
            for start in range(0, piece.batch.rows, step):
                batch, rows = piece.batch.take(start, start + step), piece.rows[start:]
                answers = model.classify_many(batch, **dataclasses.asdict(question))
                rejections.add(answers.rejections, rows)
                errors = {r.row: rejections.describe(r, rows[r.row]) for r in answers.rejections}
                for place, answer in enumerate(answers):
                    id = None if batch.ids is None else batch.ids[place]
                    destination.write(rows[place], id, answer, errors.get(place, ""))
                    seen["yes"] += bool(answer.yes)
                    seen["flagged"] += bool(answer.flags)
                    seen["stale"] += answer.stale
                flush()
                seen["rows"] += batch.rows
                advance(batch.rows, source.share_read)
        rejections.summarise(seen["rows"])
    if info.learned:
        compare_columns(known, reader.kinds, banned_features(info))
    else:
        terminal.warn("the model has learned nothing yet, so every answer is empty")
    if seen["stale"]:
        terminal.warn("the service could not reach its store, so answers may be stale")
    answered = seen["rows"] - rejections.count
    terminal.note(
        f"Classified {counted(answered, 'row')}: {seen['yes']:,} with a yes,"
        f" {answered - seen['yes']:,} without, {seen['flagged']:,} flagged as new or incomplete."
    )


class _Preview:
    """The first rows as a table, for a person at a terminal."""

    def __init__(self, question: Question) -> None:
        asked = ["why"] * question.explain + ["toward a yes"] * bool(question.toward)
        self.table = terminal.table(">row", "id", "best", "mark", ">p", "set", *asked)
        self.rows = 0
        self._question = question

    def write(self, row: int, id: str | None, answer: Answer, error: str) -> None:
        from hedgerow_service.cli.files.writer import toward_text

        self.rows += 1
        if self.rows > _ROWS_SHOWN:
            return
        if id is None:
            self.table.columns[1].header = ""
        cells: list[str | Text] = ["", Text("rejected", "red") if error else ""]
        if best := answer.marks.get(answer.best or ""):
            cells = [
                Text(plain(class_text(best.name)))
                if best.mark == "yes"
                else Text(plain(f"guess: {class_text(best.name)}"), "yellow"),
                Text(best.mark, terminal.MARK_STYLES[best.mark]),
                "override" if answer.override else terminal.p_value(best.p_value),
                plain(class_list(answer.classes)),
                *[plain(best.why)] * self._question.explain,
                *[plain(toward_text(answer.toward))] * bool(self._question.toward),
            ]
        self.table.add_row(str(row), plain(id or ""), *cells)


@contextlib.contextmanager
def _destination(
    output: Output, question: Question, info: "ModelInfo", live: bool = False
) -> Iterator[tuple["CsvAnswers | JsonLinesAnswers | _Preview", Callable[[], None]]]:
    """Give a writer and its flush. A live source may never end, so its answers cannot wait."""
    from hedgerow_service.cli.files import writer

    if terminal.out.is_terminal and not (output.path or output.as_json or live):
        yield (preview := _Preview(question)), sys.stdout.flush
        terminal.out.print(preview.table)
        if preview.rows > _ROWS_SHOWN:
            terminal.note(f"These are the first {_ROWS_SHOWN}; --output answers.csv saves all.")
        return
    with contextlib.ExitStack() as stack:
        out = sys.stdout
        if output.path:
            path = output.path if live else stack.enter_context(writer.replacing(output.path))
            out = stack.enter_context(path.open("w", encoding="utf-8", newline=""))
        elif isinstance(out, io.TextIOWrapper):
            out.reconfigure(encoding="utf-8")
        if output.is_json:
            yield writer.JsonLinesAnswers(out), out.flush
        else:
            scored, toward = info.classes if question.all_marks else (), bool(question.toward)
            rows = writer.CsvAnswers(out, question.explain, toward, scored, bool(info.overrides))
            yield rows, out.flush
