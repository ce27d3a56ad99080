"""`hedgerow label`, `forget`, `review` and `suspects`."""

import dataclasses
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from hedgerow.errors import InputError
from hedgerow.explain.render import class_text, counted
from hedgerow.names import canonical, category_name
from hedgerow.settings import Settings
from hedgerow.times import seconds_in
from hedgerow_service import limits
from hedgerow_service.cli import terminal
from hedgerow_service.cli.files.options import LABEL_SEPARATOR, Dialect, Roles
from hedgerow_service.cli.flags import (
    AsJson,
    Layout,
    ModelName,
    ModelOrVersion,
    Remote,
    explicit_option,
    option,
)
from hedgerow_service.cli.terminal import class_list, plain, some

if TYPE_CHECKING:
    from hedgerow_service import Model
    from hedgerow_service.cli.files.reader import Piece
    from hedgerow_service.client.results import ModelInfo
    from hedgerow_service.results import Pending

IdColumn = Annotated[str, explicit_option("--id", "The file's column of ids.", "COL")]

_ABSENT_IDS_KEPT = 1000
_VALUE_WIDTH = 100


def label(
    name: ModelName,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[ID CLASS...]", help="An id and its classes.")
    ] = None,
    *,
    file: Annotated[
        str | None, explicit_option("--file", "A file of ids and classes.", "FILE")
    ] = None,
    id: IdColumn = "id",
    target: Annotated[
        str, explicit_option("--target", "The file's column of classes.", "COL")
    ] = "class",
    older_than: Annotated[
        str | None,
        explicit_option("--older-than", "Label all that have waited this long: 7d.", "AGE"),
    ] = None,
    as_class: Annotated[
        str | None, explicit_option("--as", "The class for --older-than.", "CLASS")
    ] = None,
    as_json: AsJson = False,
    layout: Layout,
    remote: Remote,
) -> None:
    if bool(words) + bool(file) + (older_than is not None) != 1:
        raise typer.BadParameter("give an id and its class, or --file, or --older-than")
    if (older_than is None) != (as_class is None):
        raise typer.BadParameter("--older-than and --as go together")
    with remote.model(name) as model:
        if older_than is not None and as_class is not None:
            _label_older(model, seconds_in(older_than.strip()), as_class, as_json)
        elif file:
            _label_file(model, file, layout.dialect(), Roles(target, id), as_json)
        elif words:
            _label_one(model, words[0], words[1:], as_json)


def _label_one(model: "Model", id: str, words: Sequence[str], as_json: bool) -> None:
    info = model.info()
    if len(words) != 1 and not info.settings.multilabel:
        raise InputError(f"{model.name} takes one class: hedgerow label {model.name} ID CLASS")
    classes = _classes(words, info)
    reply = model.label_many({id: classes})
    for rejection in reply.rejections:
        raise InputError(f"cannot label {id}: {rejection.cause}")
    _report_unknown_classes(model, info, classes, lambda _: f"label {id} again")
    if as_json:
        counts = {"labelled": 1, "replaced": reply.replaced, "revision": model.revision}
        terminal.print_json(counts | {"rejected": 0, "rejections": []})
    else:
        outcome = max(reply.counts, key=reply.counts.__getitem__)
        verb = "Relabelled" if reply.replaced else "Labelled"
        terminal.say(f"{verb} {id} as {class_list(classes) or 'no class'} (outcome: {outcome}).")


def _label_older(model: "Model", seconds: float, word: str, as_json: bool) -> None:
    info = model.info()
    classes = _classes([word], info)
    if not classes and not info.settings.multilabel:
        raise InputError("--as needs the name of a class")
    settled = model.label_older(seconds, classes)
    if as_json:
        counts = {"labelled": settled.learned, "rejected": settled.rejected}
        terminal.print_json(counts | {"revision": model.revision or info.revision})
    elif settled.learned:
        objects = counted(settled.learned, "object")
        terminal.say(f"Labelled {objects} as {class_list(classes) or 'no class'}.")
    else:
        terminal.say("Nothing has waited that long for a label.")
    if settled.rejected:
        terminal.warn(f"{counted(settled.rejected, 'object')} could not be learned")
    if settled.learned:
        rename = f"hedgerow update {model.name} --rename-class"
        _report_unknown_classes(
            model, info, classes, lambda name: f"run `{rename} {shlex.quote(name)}=CLASS`"
        )


def _report_unknown_classes(
    model: "Model", before: "ModelInfo", given: Sequence[str], remedy: Callable[[str], str]
) -> None:
    """Say what became of labels that named none of the model's classes."""
    unknown = [name for name in given if before.classes and name not in before.classes]
    now = model.info().classes if unknown else ()
    for name in unknown:
        if name in now:
            terminal.warn(f"{name!r} is a new class; if that is a slip, {remedy(name)}")
        else:
            terminal.note(f"{name!r} was renamed or merged, so its new name was learned.")


def _classes(words: Sequence[str], info: "ModelInfo") -> list[str]:
    if info.settings.multilabel:
        words = [name for word in words for name in word.split(LABEL_SEPARATOR)]
    return [name for name in map(category_name, words) if name]


def _label_file(model: "Model", file: str, dialect: Dialect, roles: Roles, as_json: bool) -> None:
    from hedgerow_service.cli.intake import Rejections, open_file

    reader, pieces = open_file(file, dialect, roles, model.info().settings, features=False)
    rejections = Rejections(roles)
    labelled = replaced = 0
    with terminal.progress("Labelling") as advance:
        for piece in pieces:
            rejections.add(piece.batch.unreadable, piece.rows)
            places = _last_places(piece)
            assert piece.batch.labels is not None
            classes = piece.batch.labels.by_row()
            if places:
                reply = model.label_many({id: classes[place] for id, place in places.items()})
                rejections.add(reply.rejections, [piece.rows[place] for place in places.values()])
                labelled += reply.learned
                replaced += reply.replaced
            advance(piece.batch.rows, reader.source.share_read)
    rejections.summarise(labelled + rejections.count)
    if as_json:
        counts = {"labelled": labelled, "replaced": replaced, "revision": model.revision}
        terminal.print_json(counts | rejections.as_json())
    else:
        terminal.say(f"Labelled {counted(labelled, 'object')}; {replaced:,} had a label before.")


def _last_places(piece: "Piece") -> dict[str, int]:
    """Where each id last stands among the rows that could be read."""
    faulty = {fault.row for fault in piece.batch.unreadable}
    return {id: place for place, id in enumerate(piece.batch.ids or ()) if place not in faulty}


def _ids_in(file: str, dialect: Dialect, column: str) -> Iterator[list[str]]:
    from hedgerow_service.cli.intake import Rejections, open_file

    roles = Roles(id=column)
    rejections = Rejections(roles)
    for piece in open_file(file, dialect, roles, Settings(), features=False)[1]:
        rejections.add(piece.batch.unreadable, piece.rows)
        yield list(_last_places(piece))


def forget(
    name: ModelName,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID...]", help="Rows' ids.")] = None,
    *,
    file: Annotated[
        str | None, explicit_option("--file", "A file with a column of ids.", "FILE")
    ] = None,
    id: IdColumn = "id",
    as_json: AsJson = False,
    layout: Layout,
    remote: Remote,
) -> None:
    if bool(ids) == bool(file):
        raise typer.BadParameter("give either ids or --file")
    asked = forgotten = 0
    absent: list[str] = []
    versions: list[str] = []
    with remote.model(name) as model:
        for group in filter(None, _ids_in(file, layout.dialect(), id) if file else [ids or []]):
            found = model.forget_many(group)
            versions += (one for one in found.versions if one not in versions)
            asked += len(group)
            forgotten += sum(found)
            absent += (one for one, was in zip(group, found, strict=True) if not was)
            del absent[_ABSENT_IDS_KEPT:]
    if as_json:
        counts = {"forgotten": forgotten, "not_found": asked - forgotten}
        terminal.print_json(counts | {"not_found_ids": absent, "versions": versions})
    else:
        terminal.say(f"Forgot {counted(forgotten, 'row')}.")
    if absent:
        missed = counted(asked - forgotten, "id")
        terminal.warn(f"{missed} not among {name}'s learned rows: {some(absent)}")
    if versions:
        terminal.warn(
            f"saved versions still hold some of these rows: {', '.join(versions)};"
            f" `hedgerow delete {name}@VERSION` erases one"
        )


def review(
    name: ModelName,
    *,
    by: Annotated[
        str, option("--by", "Least sure, oldest or likeliest CLASS first.", "doubt|age|CLASS")
    ] = "doubt",
    limit: Annotated[int, option("--limit", "How many to a page.", "N", min=1)] = 20,
    page: Annotated[int, option("--page", "Which page to list.", "N", min=1)] = 1,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    with remote.model(name) as model:
        queue = model.review_queue(limit * page + 1, by=by)
    shown, more = queue[limit * (page - 1) : limit * page], len(queue) > limit * page
    if as_json:
        terminal.print_json({"pending": list(map(dataclasses.asdict, shown)), "more": more})
    elif not queue:
        terminal.say("Nothing awaits a label. Objects classified with --id wait here.")
    elif not shown:
        terminal.say(f"There is no page {page}: the queue holds {counted(len(queue), 'object')}.")
    else:
        rank = {"doubt": ">doubt", "age": ">classified"}.get(by, f">{plain(class_text(by))} score")
        table = terminal.table("id", rank, "best", "set", "features")
        for pending in shown:
            features = [f"{key}={_brief(value)}" for key, value in pending.features.items()]
            cells = class_text(pending.best or ""), class_list(pending.classes), some(features)
            table.add_row(plain(pending.id), _rank(pending, by), *map(plain, cells))
        terminal.out.print(table)
        live, _ = limits.split_version(name)
        terminal.note("Best and set are as they were when each object was classified.")
        terminal.note(
            f"Answer one with: hedgerow label {live} ID CLASS"
            + f"; --page {page + 1} lists more" * more
        )


def suspects(
    name: ModelOrVersion,
    *,
    limit: Annotated[int, option("--limit", "How many to list.", "N", min=1)] = 20,
    as_json: AsJson = False,
    remote: Remote,
) -> None:
    """Each row with an id is judged by a model that never saw its label."""
    with remote.model(name) as model, terminal.err.status("Learning the window again"):
        found = model.suspects(limit)
    if as_json:
        terminal.print_json({"suspects": list(map(dataclasses.asdict, found))})
    elif not found:
        terminal.say("No label looks wrong.")
    else:
        table = terminal.table("id", "label", "likely", ">score")
        for one in found:
            label, likely = (class_text(its) for its in (one.label, one.likely))
            cells = one.id, label or f"not {likely}", likely or f"not {label}"
            table.add_row(*map(plain, cells), f"{one.score:.2f}")
        terminal.out.print(table)
        terminal.note(f"Correct one with: hedgerow label {limits.split_version(name)[0]} ID CLASS")


def _rank(pending: "Pending", by: str) -> str:
    if by == "age":
        return terminal.local_time(pending.classified_unix_ms)
    return f"{pending.doubt if pending.score is None else pending.score:.2f}"


def _brief(value: object) -> str:
    text = canonical(value)
    return text if len(text) <= _VALUE_WIDTH else text[: _VALUE_WIDTH - 3] + "..."
