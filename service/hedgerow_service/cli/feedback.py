"""`hedgerow label`, `forget` and `review`."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from hedgerow.errors import InputError
from hedgerow.explain.render import class_text, counted
from hedgerow_service import Model
from hedgerow_service.cli import terminal
from hedgerow_service.cli.files.cells import category
from hedgerow_service.cli.files.options import LABEL_SEPARATOR, Dialect, Roles
from hedgerow_service.cli.files.reader import Piece, Reader
from hedgerow_service.cli.files.source import Source
from hedgerow_service.cli.intake import Rejections
from hedgerow_service.cli.terminal import class_list, plain, some

_ABSENT_IDS_KEPT = 1000


def label_one(model: Model, id: str, words: Sequence[str], as_json: bool) -> None:
    info = model.info()
    if info.settings.multilabel:
        words = [name for word in words for name in word.split(LABEL_SEPARATOR)]
    elif len(words) != 1:
        raise InputError(f"{model.name} takes one class: hedgerow label {model.name} ID CLASS")
    classes = [name for name in map(category, words) if name]
    reply = model.label_many({id: classes})
    for rejection in reply.rejections:
        raise InputError(f"cannot label {id}: {rejection.cause}")
    for name in classes:
        if info.classes and name not in info.classes:
            terminal.warn(f"{name!r} is a new class; if that is a slip, label {id} again")
    if as_json:
        _print_json(model, 1, reply.replaced, Rejections(Roles()))
    else:
        outcome = max(reply.counts, key=reply.counts.__getitem__)
        verb = "Relabelled" if reply.replaced else "Labelled"
        terminal.say(f"{verb} {id} as {class_list(classes) or 'no class'} (outcome: {outcome}).")


def label_file(model: Model, file: str, dialect: Dialect, roles: Roles, as_json: bool) -> None:
    source, multilabel = Source(file, dialect), model.info().settings.multilabel
    rejections = Rejections(roles)
    labelled = replaced = 0
    with terminal.progress("Labelling") as advance:
        for piece in Reader(source, roles, terminal.warn, multilabel=multilabel, features=False):
            rejections.add(piece.batch.unreadable, piece.rows)
            places = _last_places(piece)
            assert piece.batch.labels is not None
            classes = piece.batch.labels.by_row()
            if places:
                reply = model.label_many({id: classes[place] for id, place in places.items()})
                rejections.add(reply.rejections, [piece.rows[place] for place in places.values()])
                labelled += reply.learned
                replaced += reply.replaced
            advance(piece.batch.rows, source.share_read)
    rejections.conclude(labelled + rejections.count)
    if as_json:
        _print_json(model, labelled, replaced, rejections)
    else:
        terminal.say(f"Labelled {counted(labelled, 'object')}; {replaced:,} had a label before.")


def _last_places(piece: Piece) -> dict[str, int]:
    """Where each id last stands among the rows that could be read."""
    faulty = {fault.row for fault in piece.batch.unreadable}
    return {id: place for place, id in enumerate(piece.batch.ids or ()) if place not in faulty}


def _print_json(model: Model, labelled: int, replaced: int, rejections: Rejections) -> None:
    counts = {"labelled": labelled, "replaced": replaced, "revision": model.revision}
    terminal.print_json(counts | rejections.as_json())


def ids_in(file: str, dialect: Dialect, column: str) -> Iterator[list[str]]:
    roles = Roles(id=column)
    rejections = Rejections(roles)
    for piece in Reader(Source(file, dialect), roles, terminal.warn, features=False):
        rejections.add(piece.batch.unreadable, piece.rows)
        yield list(_last_places(piece))


def forget(model: Model, groups: Iterable[Sequence[str]], as_json: bool) -> None:
    asked = forgotten = 0
    absent: list[str] = []
    for ids in filter(None, groups):
        found = model.forget_many(ids)
        asked += len(ids)
        forgotten += sum(found)
        absent += (id for id, was in zip(ids, found, strict=True) if not was)
        del absent[_ABSENT_IDS_KEPT:]
    if as_json:
        terminal.print_json(
            {"forgotten": forgotten, "not_found": asked - forgotten, "not_found_ids": absent}
        )
    else:
        terminal.say(f"Forgot {counted(forgotten, 'row')}.")
    if absent:
        missed = counted(asked - forgotten, "id")
        terminal.warn(f"{missed} not among {model.name}'s learned rows: {some(absent)}")


def review(model: Model, limit: int, as_json: bool) -> None:
    queue = model.review_queue(limit)
    if as_json:
        terminal.print_json({"pending": [dataclasses.asdict(pending) for pending in queue]})
        return
    if not queue:
        terminal.say("Nothing awaits a label. Objects classified with --id wait here.")
        return
    table = terminal.table("id", ">doubt", "best", "set", "features")
    for pending in queue:
        features = [
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value!s:.40}"
            for name, value in pending.features.items()
        ]
        cells = class_text(pending.best or ""), class_list(pending.classes), some(features)
        table.add_row(plain(pending.id), f"{pending.doubt:.2f}", *map(plain, cells))
    terminal.out.print(table)
    terminal.note(f"Answer one with: hedgerow label {model.name} ID CLASS")
