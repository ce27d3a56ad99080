"""One answer, for people."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text

from hedgerow.results import Answer, Mark
from hedgerow_service.cli import terminal
from hedgerow_service.cli.terminal import plain


def show_answer(answer: Answer) -> None:
    if answer.best is None:
        terminal.say("No answer: the model has learned nothing yet.")
        return
    terminal.out.print(headline(answer))
    terminal.out.print(marks_table(answer.marks.values()))
    if answer.omitted:
        terminal.note(f"{answer.omitted:,} more classes are left out; --all-marks lists them.")
    for flag in answer.flags:
        terminal.warn(flag.message)
    if answer.stale:
        terminal.warn("the service could not reach its store, so this answer may be stale")


def headline(answer: Answer) -> Text:
    line = Text.assemble("Answer: ", (plain(", ".join(answer.classes)) or "no class", "bold"))
    if not answer.yes:
        line.append(f" (no class has a yes; the best guess is {plain(answer.best)})", "yellow")
    return line


def marks_table(marks: Iterable[Mark]) -> Table:
    table = terminal.table("class", "mark", ">p", ">score", "why")
    for mark in marks:
        table.add_row(
            plain(mark.name),
            Text(mark.mark, terminal.MARK_STYLES[mark.mark]),
            terminal.p_value(mark.p_value),
            f"{mark.score:.2f}",
            _evidence(mark),
        )
    return table


def _evidence(mark: Mark) -> Text:
    lines = [Text(plain(mark.why), "dim" if mark.mark == "no" else "")]
    if mark.reason:
        lines.insert(0, Text(mark.reason.replace("_", " "), "yellow"))
    if explained := mark.explanation:
        details = {
            "since the rule was made": f"{explained.fresh_members} of {explained.fresh_rows} rows",
            "supported by": ", ".join(explained.supporting_ids),
            "exceptions": ", ".join(explained.exception_ids),
        }
        lines += [Text(plain(f"{what}: {text}"), "cyan") for what, text in details.items() if text]
    return Text("\n").join(lines)
