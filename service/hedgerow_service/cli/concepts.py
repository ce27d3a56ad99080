"""`hedgerow concepts`."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from hedgerow.explain import render
from hedgerow.explain.render import class_text, counted, factored_text
from hedgerow.reports import Concept
from hedgerow_service.cli import terminal
from hedgerow_service.cli.flags import AsJson, ModelOrVersion, Remote, option
from hedgerow_service.cli.terminal import plain, some

if TYPE_CHECKING:
    from hedgerow_service import Model


def concepts(
    name: ModelOrVersion,
    *,
    only: Annotated[str | None, option("--class", "Only this class.", "NAME")] = None,
    limit: Annotated[
        int, option("--limit", "Rules shown for each class; 0 is all.", "N", min=0)
    ] = 10,
    factored: Annotated[bool, option("--factored", "Show the factored form.")] = False,
    tree: Annotated[
        bool, option("--tree", "Show the concept tree, or with --class that class's tree.")
    ] = False,
    dot: Annotated[bool, option("--dot", "Print that tree for Graphviz.")] = False,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    if (dot and as_json) or (factored and (tree or dot)):
        raise typer.BadParameter("--dot goes without --json, and --factored without a tree")
    with remote.model(name) as model:
        if tree or dot:
            _show_tree(model, only, dot, as_json)
            return
        concepts = model.concepts(only)
    if as_json:
        terminal.print_json({"concepts": [_as_json(concept, factored) for concept in concepts]})
    elif not concepts:
        terminal.say(f"{name} has no concepts yet; `hedgerow learn` gives it some.")
    elif factored:
        for concept in concepts:
            _show_factored(concept)
    else:
        terminal.out.print(rules_table(concepts, limit))
        if limit and any(len(concept.complexes) > limit for concept in concepts):
            terminal.note("--limit 0 shows every rule.")


def _as_json(concept: Concept, factored: bool) -> dict[str, Any]:
    complexes = [{"rule": one.rule} | dataclasses.asdict(one) for one in concept.complexes]
    record = {"name": concept.name, "rows": concept.rows, "complexes": complexes}
    record["words"] = concept.words
    return record | {"factored": factored_text(concept)} if factored else record


def _show_factored(concept: Concept) -> None:
    support = sum(one.support for one in concept.complexes)
    exceptions = counted(sum(one.exceptions for one in concept.complexes), "exception")
    name = class_text(concept.name)
    terminal.say(f"{name}: support {support:,} of {concept.rows:,}, {exceptions}", "bold")
    for line in (factored_text(concept) if concept.complexes else _no_rule(concept)).split("\n"):
        terminal.say(f"  {line}")
    terminal.say()


def rules_table(concepts: Sequence[Concept], limit: int) -> Table:
    table = terminal.table("class", "rule", ">support", ">exceptions", ">p")
    for concept in concepts:
        name = Text(plain(class_text(concept.name)), "bold")
        shown = concept.complexes[: limit or None]
        for place, one in enumerate(shown):
            table.add_row(
                "" if place else name,
                Text.assemble(("or " if place else "", "cyan"), plain(one.rule)),
                f"{one.support:,}",
                f"{one.exceptions:,}",
                terminal.p_value(one.p_value),
            )
        if rest := concept.complexes[len(shown) :]:
            support, exceptions = sum(c.support for c in rest), sum(c.exceptions for c in rest)
            more = f"or {counted(len(rest), 'smaller rule')}"
            table.add_row("", more, f"{support:,}", f"{exceptions:,}", style="dim")
        if not shown:
            table.add_row(name, Text(_no_rule(concept), "dim"))
        if concept.words:
            table.add_row("", Text(plain(f"telling words: {', '.join(concept.words)}"), "green"))
    return table


def _no_rule(concept: Concept) -> str:
    if not concept.rows:
        return "no rule: none of its rows is left in the window"
    return f"no rule yet for its {counted(concept.rows, 'row')}: nowhere is it the majority"


def _show_tree(model: "Model", only: str | None, dot: bool, as_json: bool) -> None:
    tree = model.concept_tree() if only is None else model.class_tree(only)
    if as_json or dot:
        print(render.tree_json(tree) if as_json else render.tree_dot(tree))
    else:
        print(terminal.isolate_right_to_left(render.tree_text(tree)))
    if only is None:
        classes = model.stats(history=False).classes
        if left_out := [class_text(one.name) for one in classes if not one.complexes]:
            terminal.note(f"Not in the tree, for want of a rule: {some(left_out)}.")
