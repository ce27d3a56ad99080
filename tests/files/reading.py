"""Reading a file as the commands do, into plain values that tests can compare."""

import math
import re
import shlex
from dataclasses import dataclass, field

from hedgerow.data.batch import NO_TEXT
from hedgerow_service.cli.files.options import Dialect, Roles
from hedgerow_service.cli.files.reader import Reader
from hedgerow_service.cli.files.source import Source

TARGET = Roles(target="class")


@dataclass
class Read:
    objects: list = field(default_factory=list)  # (features, classes) of each row that was taken
    ids: list = field(default_factory=list)
    rejected: dict = field(default_factory=dict)  # row number -> (field, cause)
    warnings: list = field(default_factory=list)
    kinds: dict = field(default_factory=dict)


def read(path, roles=TARGET, known=None, multilabel=False, advisers="all", **dialect):
    result = Read()
    source = Source(str(path), Dialect(**dialect))
    reader = Reader(
        source, roles, result.warnings.append, known=known, multilabel=multilabel, advisers=advisers
    )
    for piece in reader:
        batch = piece.batch
        faults = {fault.row: (fault.field, fault.cause) for fault in batch.unreadable}
        result.rejected |= {piece.rows[place]: fault for place, fault in faults.items()}
        for place in range(batch.rows):
            if place not in faults:
                result.objects.append((_features(batch, place), _classes(batch.labels, place)))
                result.ids += [batch.ids[place]] if batch.ids else []
    result.kinds = reader.kinds
    return result


def suggestions(message):
    """The options of `read` for each flag that a message offers as a way to write values."""
    flags = "decimal|date-format|currency|skip-rows|encoding|format"
    found = re.findall(rf"--({flags}) ('[^']*'|\S+)", message)
    values = [(flag.replace("-", "_"), shlex.split(text)[0]) for flag, text in found]
    return [{name: int(text) if name == "skip_rows" else text} for name, text in values]


def _features(batch, place):
    features = {}
    for name, column in batch.columns.items():
        if column.codes is not None and column.codes[place] != NO_TEXT:
            features[name] = column.texts[column.codes[place]]
        elif column.numbers is not None and not math.isnan(column.numbers[place]):
            features[name] = float(column.numbers[place])
    return features


def _classes(labels, place):
    if labels is None:
        return []
    return [labels.names[c] for c in labels.codes[labels.starts[place] : labels.starts[place + 1]]]
