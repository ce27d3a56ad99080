"""One answer, for people."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text

from hedgerow.explain.render import class_text
from hedgerow.results import Answer, Mark, Toward
from hedgerow_service.cli import terminal
from hedgerow_service.cli.terminal import class_list, plain
from hedgerow_service.monitoring import headline as wording

_TONE_STYLES = {"plain": "", "answer": "bold", "doubt": "yellow"}


def show_answer(answer: Answer) -> None:
    terminal.out.print(headline(answer))
    if answer.best is None:
        return
    terminal.out.print(marks_table(answer.marks.values()))
    if (clues := clues_table(answer)).rows:
        terminal.out.print("", clues)
    if answer.toward:
        _show_toward(answer.toward)
    if answer.omitted:
        terminal.note(f"{answer.omitted:,} more classes are left out; --all-marks lists them.")
    for flag in answer.flags:
        terminal.warn(flag.message)
    if answer.stale:
        terminal.warn("the service could not reach its store, so this answer may be stale")


def headline(answer: Answer) -> Text:
    parts = wording.headline(answer).parts
    return Text.assemble(*((plain(text), _TONE_STYLES[tone]) for text, tone in parts))


def marks_table(marks: Iterable[Mark]) -> Table:
    table = terminal.table("class", "mark", ">p", ">score", "why")
    for mark in marks:
        table.add_row(
            plain(class_text(mark.name)),
            Text(mark.mark, terminal.MARK_STYLES[mark.mark]),
            terminal.p_value(mark.p_value),
            f"{mark.score:.2f}",
            _evidence(mark),
        )
    return table


def _evidence(mark: Mark) -> Text:
    lines = [Text(plain(mark.why), "dim" if mark.mark == "no" else "")]
    if mark.reason:
        lines.insert(0, Text(wording.REASONS.get(mark.reason, mark.reason), "yellow"))
    if explained := mark.explanation:
        details = {
            "the rule alone": wording.rule_verdict(explained),
            "since the rule was made": f"{explained.fresh_members} of {explained.fresh_rows} rows",
            "supported by": ", ".join(explained.supporting_ids),
            "exceptions": ", ".join(explained.exception_ids),
        }
        lines += [Text(plain(f"{what}: {text}"), "cyan") for what, text in details.items() if text]
    return Text("\n").join(lines)


def clues_table(answer: Answer) -> Table:
    """The words and values that weighed most, and the nearest labelled objects."""
    best = class_text(answer.best or "")
    clues = sorted(answer.clues, key=lambda clue: -abs(clue.weight))
    lines = {
        f"For {best}": [f"{c.text} {c.weight:+.2f}" for c in clues if c.weight > 0],
        "Against": [f"{c.text} {c.weight:+.2f}" for c in clues if c.weight < 0],
        "Most like": [
            f"{one.id or 'a row without an id'} ({class_list(one.classes) or 'no class'})"
            for one in answer.precedents
        ],
    }
    table = terminal.table("", "")
    for title, items in lines.items():
        if items:
            table.add_row(Text(plain(f"{title}:"), "bold"), plain(", ".join(items)))
    return table


def _show_toward(toward: Toward) -> None:
    name = class_text(toward.class_name)
    terminal.say()
    if not toward.possible:
        terminal.say(f"No change was found that earns a yes for {name}.", "bold")
    elif not toward.edits:
        terminal.say(f"Nothing need change: {name} has a yes.", "bold")
    else:
        terminal.say(f"The smallest change that earns a yes for {name}:", "bold")
    for edit in toward.edits:
        terminal.say(f"  {edit.text}", "cyan")
    terminal.say(toward.why)
