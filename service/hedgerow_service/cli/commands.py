"""Every command's arguments and help. Each imports its work only when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from hedgerow_service.cli.consuming import consume
from hedgerow_service.cli.files.options import Output, Roles
from hedgerow_service.cli.flags import (
    AsJson,
    Change,
    DataFile,
    Ignore,
    Layout,
    ModelName,
    ModelOrVersion,
    Nominal,
    Numeric,
    Query,
    Remote,
    Set,
    Texts,
    Times,
    Training,
    VersionName,
    Yes,
    option,
    seconds,
    with_groups,
)
from hedgerow_service.cli.serving import serve

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing Rich's help would double the time that --help takes
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Every option has a variable too: --skip-rows is HEDGEROW_SKIP_ROWS.",
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("hedgerow", version("hedgerow"))
        raise typer.Exit


@app.callback()
def hedgerow(
    _version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """A classifier that keeps learning, and answers yes, no or unknown with a reason.

    New here? Run `hedgerow demo`.
    """


@app.command()
def demo(
    watch: Annotated[bool, option("--watch", "Keep running on a stream that drifts.")] = False,
    http: Annotated[
        str, option("--http", "Where --watch serves the web page.", "HOST:PORT")
    ] = "127.0.0.1:0",
) -> None:
    """See it all work, on a temporary service and made-up data."""
    from hedgerow_service.cli import demo

    if watch:
        demo.drift(http)
    else:
        demo.tour()


app.command()(serve)


@app.command()
@with_groups
def learn(
    model: ModelName,
    file: DataFile,
    *,
    training: Training,
    again: Annotated[bool, option("--again", "Learn batches that were learned before.")] = False,
    as_json: AsJson = False,
    layout: Layout,
    remote: Remote,
) -> None:
    """Stream a labelled file into a model, creating it if need be.

    If it is interrupted, run it again: batches already learned are skipped.
    """
    from hedgerow_service.cli import learning

    with remote.connect() as client:
        learning.learn(client.model(model), file, layout.dialect(), training, again, as_json)


app.command()(with_groups(consume))


@app.command()
@with_groups
def classify(
    model: ModelOrVersion,
    objects: Annotated[
        list[str],
        typer.Argument(metavar="FILE|NAME=VALUE...", help="A file, or one object's features."),
    ],
    *,
    query: Query,
    explain: Annotated[
        bool,
        option(
            "--explain", "Give the evidence, the weightiest words and values, and the nearest rows."
        ),
    ] = False,
    toward: Annotated[
        str | None, option("--toward", "Find the smallest change that earns it a yes.", "CLASS")
    ] = None,
    all_marks: Annotated[bool, option("--all-marks", "List every class, however many.")] = False,
    id: Annotated[
        str | None,
        option("--id", "The object's id, or a file's column of ids, for `label` later.", "ID|COL"),
    ] = None,
    ignore: Ignore = None,
    output: Annotated[Path | None, option("--output", "Write a .csv or .jsonl.", "FILE")] = None,
    as_json: Annotated[bool, option("--json", "Print JSON; for a file, JSON Lines.")] = False,
    layout: Layout,
    remote: Remote,
) -> None:
    """Classify one object, or every row of a file."""
    from hedgerow_service.cli import classifying

    asking = classifying.Asking(query.alpha, query.strategy, explain, all_marks, toward)
    roles = Roles(id=id, ignore=ignore or ())
    with remote.connect() as client:
        classifying.classify(
            client.model(model), objects, layout.dialect(), roles, asking, Output(output, as_json)
        )


@app.command()
@with_groups
def concepts(
    model: ModelOrVersion,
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
    """Show what each class means, as rules or trees."""
    from hedgerow_service.cli import concepts

    if (dot and as_json) or (factored and (tree or dot)):
        raise typer.BadParameter("--dot goes without --json, and --factored without a tree")
    with remote.connect() as client:
        if tree or dot:
            concepts.show_tree(client.model(model), only, dot, as_json)
        else:
            concepts.show_rules(client.model(model), only, limit, factored, as_json)


@app.command()
@with_groups
def stats(
    model: ModelOrVersion,
    *,
    watch: Annotated[bool, option("--watch", "Keep the view live until Ctrl-C.")] = False,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    """Show how often a model rebuilds, and how well it answers."""
    from hedgerow_service.cli import stats

    if watch and as_json:
        raise typer.BadParameter("--watch is for people; poll --json instead")
    with remote.connect() as client:
        stats.show(client.model(model), watch, as_json)


@app.command()
@with_groups
def evaluate(
    file: DataFile,
    *,
    training: Training,
    delay: Annotated[int, option("--delay", "Labels come this many rows late.", "N", min=0)] = 0,
    query: Query,
    test: Annotated[
        str | None, option("--test", "After learning, score this labelled file instead.", "FILE")
    ] = None,
    plot: Annotated[Path | None, option("--plot", "Draw a .png, .svg or .pdf.", "FILE")] = None,
    as_json: AsJson = False,
    layout: Layout,
) -> None:
    """Backtest on a labelled file. Needs no server.

    Each row is classified before it is learned.
    """
    from hedgerow_service.cli import evaluation

    plan = evaluation.Plan(delay, test, plot)
    evaluation.evaluate(file, layout.dialect(), training, query, plan, as_json)


IdColumn = Annotated[str, option("--id", "The file's column of ids.", "COL")]


@app.command()
@with_groups
def label(
    model: ModelName,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[ID CLASS...]", help="An id and its classes.")
    ] = None,
    *,
    file: Annotated[str | None, option("--file", "A file of ids and classes.", "FILE")] = None,
    id: IdColumn = "id",
    target: Annotated[str, option("--target", "The file's column of classes.", "COL")] = "class",
    older_than: Annotated[
        str | None, option("--older-than", "Label all that have waited this long: 7d.", "AGE")
    ] = None,
    as_class: Annotated[str | None, option("--as", "The class for --older-than.", "CLASS")] = None,
    as_json: AsJson = False,
    layout: Layout,
    remote: Remote,
) -> None:
    """Give the true class of a classified object, or correct a label."""
    from hedgerow_service.cli import feedback

    if bool(words) + bool(file) + (older_than is not None) != 1:
        raise typer.BadParameter("give an id and its class, or --file, or --older-than")
    if (older_than is None) != (as_class is None):
        raise typer.BadParameter("--older-than and --as go together")
    with remote.connect() as client:
        if older_than is not None and as_class is not None:
            feedback.label_older(client.model(model), seconds(older_than), as_class, as_json)
        elif file:
            roles = Roles(target, id)
            feedback.label_file(client.model(model), file, layout.dialect(), roles, as_json)
        elif words:
            feedback.label_one(client.model(model), words[0], words[1:], as_json)


@app.command()
@with_groups
def forget(
    model: ModelName,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID...]", help="Rows' ids.")] = None,
    *,
    file: Annotated[str | None, option("--file", "A file with a column of ids.", "FILE")] = None,
    id: IdColumn = "id",
    as_json: AsJson = False,
    layout: Layout,
    remote: Remote,
) -> None:
    """Remove learned rows by id."""
    from hedgerow_service.cli import feedback

    if bool(ids) == bool(file):
        raise typer.BadParameter("give either ids or --file")
    groups = feedback.ids_in(file, layout.dialect(), id) if file else [ids or []]
    with remote.connect() as client:
        feedback.forget(client.model(model), groups, as_json)


@app.command()
@with_groups
def review(
    model: ModelName,
    *,
    by: Annotated[
        str, option("--by", "Least sure, oldest or likeliest CLASS first.", "doubt|age|CLASS")
    ] = "doubt",
    limit: Annotated[int, option("--limit", "How many to a page.", "N", min=1)] = 20,
    page: Annotated[int, option("--page", "Which page to list.", "N", min=1)] = 1,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    """List the objects that await a label."""
    from hedgerow_service.cli import feedback

    with remote.connect() as client:
        feedback.review(client.model(model), by, limit, page, as_json)


@app.command()
@with_groups
def update(model: ModelName, *, change: Change, as_json: AsJson = False, remote: Remote) -> None:
    """Change a live model's settings, classes or features.

    Each of those options is repeatable, and all apply at once or not at all.
    """
    from hedgerow_service.cli import steering

    with remote.connect() as client:
        steering.update(client.model(model), change, as_json)


@app.command()
@with_groups
def trial(
    model: ModelOrVersion, *, change: Change, as_json: AsJson = False, remote: Remote
) -> None:
    """Backtest an update on the model's window, changing nothing."""
    from hedgerow_service.cli import steering

    with remote.connect() as client:
        steering.trial(client.model(model), change, as_json)


@app.command()
@with_groups
def save(
    model: ModelName, version: VersionName, *, as_json: AsJson = False, remote: Remote
) -> None:
    """Keep the model as it is now, to be read as MODEL@VERSION."""
    from hedgerow_service.cli import steering

    with remote.connect() as client:
        steering.save(client.model(model), version, as_json)


@app.command()
@with_groups
def versions(model: ModelName, *, as_json: AsJson = False, remote: Remote) -> None:
    """List a model's saved versions, and who changed it when."""
    from hedgerow_service.cli import steering

    with remote.connect() as client:
        steering.versions(client.model(model), as_json)


@app.command()
@with_groups
def rollback(
    model: ModelName,
    version: VersionName,
    *,
    yes: Yes = False,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    """Go back to a saved version, after saving the present state."""
    from hedgerow_service.cli import steering

    with remote.connect() as client:
        steering.rollback(client.model(model), version, yes, as_json)


@app.command()
@with_groups
def create(
    model: ModelName,
    *,
    nominal: Nominal = None,
    numeric: Numeric = None,
    text: Texts = None,
    time: Times = None,
    settings: Set = None,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    """Create an empty model, with settings and declared features."""
    from hedgerow_service.cli import models

    roles = Roles(nominal=nominal or (), numeric=numeric or (), text=text or (), time=time or ())
    with remote.connect() as client:
        models.create(client.model(model), settings, roles.declared, as_json)


@app.command("list")
@with_groups
def list_models(*, as_json: AsJson = False, remote: Remote) -> None:
    """List the models' names."""
    from hedgerow_service.cli import models

    with remote.connect() as client:
        models.show_names(client.list_models(), as_json)


@app.command()
@with_groups
def describe(model: ModelOrVersion, *, as_json: AsJson = False, remote: Remote) -> None:
    """Show a model's settings, classes and features."""
    from hedgerow_service.cli import models

    with remote.connect() as client:
        models.describe(client.model(model).info(), as_json)


@app.command()
@with_groups
def delete(
    model: ModelOrVersion, *, yes: Yes = False, as_json: AsJson = False, remote: Remote
) -> None:
    """Delete a model with its versions, or only MODEL@VERSION."""
    from hedgerow_service.cli import models

    with remote.connect() as client:
        models.delete(client, model, yes, as_json)


ModelFile = Annotated[Path, typer.Argument(metavar="FILE", help="A model file; - is a pipe.")]


@app.command()
@with_groups
def export(
    model: ModelOrVersion, file: ModelFile, *, as_json: AsJson = False, remote: Remote
) -> None:
    """Write a model to a file."""
    from hedgerow_service.cli import models

    with remote.connect() as client:
        models.export(client.model(model), file, as_json)


@app.command("import")
@with_groups
def import_model(
    model: ModelName,
    file: ModelFile,
    *,
    replace: Annotated[bool, option("--replace", "Replace a model of that name.")] = False,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    """Load a model from an exported file."""
    from hedgerow_service.cli import models

    with remote.connect() as client:
        models.import_file(client.model(model), file, replace, as_json)


@app.command()
@with_groups
def inspect(model: ModelName, *, as_json: AsJson = False, remote: Remote) -> None:
    """Show what the store holds of a model, and why it will not load."""
    from hedgerow_service.cli import repairing

    with remote.connect() as client:
        repairing.inspect(client.model(model), as_json)


@app.command()
@with_groups
def repair(
    model: ModelName,
    *,
    skip: Annotated[
        int | None, option("--skip", "Drop this entry of the log for good.", "ENTRY", min=1)
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    """Load a stuck model again, skipping an entry if need be."""
    from hedgerow_service.cli import repairing

    with remote.connect() as client:
        repairing.repair(client.model(model), skip, yes, as_json)
