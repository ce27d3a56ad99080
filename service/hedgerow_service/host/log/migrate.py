"""Reads stored records as the present format has them. No other module knows an older one.

A record is converted as it is read. Whatever is written next has the present format.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Action
from hedgerow.snapshot.migrate import first_release_batch
from hedgerow_service.host.log import records

_ROLLBACK = 6


def entry(data: bytes) -> list[Any]:
    """An entry's fields, and then the version of the learner that it was written for."""
    (written, learner, _), *fields = records.unseal(data)
    if written < 3:
        *fields, held = fields
        saved_as = held.pop(0).decode() if fields[0] == _ROLLBACK else ""
        fields += [held, None, saved_as]
    return [*fields, learner]


def batch(model: Model, rows: Batch, learner: int) -> Batch:
    """An entry's rows, as the model must learn them now to get what that learner got."""
    if learner < 3 and rows.objects:  # A list rejected its row then, as a map still does.
        objects = [
            {name: {} if isinstance(value, list | tuple) else value for name, value in one.items()}
            for one in rows.objects
        ]
        rows = dataclasses.replace(rows, objects=objects)
    return first_release_batch(model, rows) if learner == 1 else rows


def manifest(data: bytes) -> list[Any]:
    (written, *_), *fields = records.unseal(data)
    if written < 2:
        fields.append([])  # It had no actions.
    if written < 3:
        fields += [0, 0]  # It kept no forgotten ids and asked for no erasure.
    return fields


def ledger_chunk(data: bytes) -> Iterable[tuple[int, bytes]]:
    """Packed notes, with their sequences. Before store 3 these had no gaps, so one was enough."""
    sequences, notes = records.unpack(data)
    if isinstance(sequences, int):
        return enumerate(notes, sequences)
    return zip(sequences, notes, strict=True)


def version(data: bytes) -> list[Any]:
    (written, *_), *fields = records.unseal(data)
    return fields if written >= 3 else [*fields, 0]  # It is older than every forgotten id kept.


def pending(data: bytes) -> list[Any]:
    (written, *_), *fields = records.unseal(data)
    return fields if written >= 2 else [*fields, None]  # It did not name its receipt's classes.


def keeps_first_class_codes(actions: Sequence[Action]) -> bool:
    """Whether a receipt that names no classes still fits: nothing may have changed their codes."""
    return not any(action.kind in ("update", "rollback", "import") for action in actions)
