"""What the client returns, besides the engine's own result types."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hedgerow.reports import Feature, Stats
from hedgerow.results import Answer, Flag, Learned, Rejection, Verdict
from hedgerow.settings import Settings
from hedgerow_service.results import Pending
from hedgerow_service.v1 import objects_pb2
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire import mirror
from hedgerow_service.wire.answers import read_answer, read_flags
from hedgerow_service.wire.objects import read_features, read_rejections, unpack


@dataclass(frozen=True)
class ModelInfo:
    name: str
    revision: str
    digest: str
    learned: int
    settings: Settings
    declared: Mapping[str, str]
    classes: tuple[str, ...]
    features: tuple[Feature, ...]
    stale: bool
    overrides: Mapping[str, str]  # By name, each is "CONDITION => CLASS".

    @classmethod
    def _read(cls, message: pb.Model, **more: object) -> Self:
        texts = {**message.settings, **message.newer_settings}
        known = Settings().as_text()  # A newer server may have more.
        settings = Settings.parse({k: v for k, v in texts.items() if k in known})
        return mirror.decode(message, cls, settings=settings, **more)

    def _differences(self, settings: Mapping[str, str], declared: Mapping[str, str]) -> list[str]:
        """What the model has in place of these settings and kinds, in words."""
        held = self.settings.as_text()
        kinds = {**self.declared, **{feature.name: feature.kind for feature in self.features}}
        return [
            f"{name}={held[name]} (not {text})"
            for name, text in settings.items()
            if held[name] != text
        ] + [
            f"{name!r} as {kinds.get(str(name), 'undeclared')} (not {kind})"
            for name, kind in declared.items()
            if kinds.get(str(name)) != kind
        ]


@dataclass(frozen=True)
class Updated(ModelInfo):
    saved_as: str  # An update that may drop rows first saves this version; otherwise it is empty.


@dataclass(frozen=True)
class ModelStats(Stats):
    revision: str
    digest: str
    stale: bool
    pending: int  # This many objects wait for a label.
    expired: int  # This many stopped waiting without one.

    @property
    def learned(self) -> int:
        return self.totals.learned

    @property
    def outcomes(self) -> dict[str, int]:
        return self.totals.outcomes


@dataclass(frozen=True)
class Acknowledgement(Learned):
    """What became of labelled objects, now that they are stored and applied."""

    revision: str = ""
    duplicate: bool = False  # The request id was known, and this repeats the first reply.

    @classmethod
    def _join(cls, parts: Sequence[objects_pb2.Acknowledgement]) -> Self:
        outcomes = bytearray()
        rejections: list[Rejection] = []
        for part in parts:
            rejections += _moved(part.rejections, len(outcomes))
            outcomes += part.outcomes
        return cls(
            bytes(outcomes),
            tuple(rejections),
            sum(part.replaced for part in parts),
            tuple(dict.fromkeys(notice for part in parts for notice in part.notices)),
            parts[-1].revision,
            all(part.duplicate for part in parts),
        )


class AnswerList(list[Answer]):
    """An answer for each object. A rejected object's is empty, and `rejections` says why."""

    def __init__(self) -> None:
        super().__init__()
        self.rejections: list[Rejection] = []

    def _add(self, part: pb.ClassifyResponse) -> None:
        self.rejections += _moved(part.rejections, len(self))
        self.extend(read_answer(one, part.revision, part.stale) for one in part.answers)


class Forgotten(list[bool]):
    """For each id, whether the window held it. The saved `versions` still hold one of the rows."""

    versions: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class AnswerArrays:
    """Answers in bulk. Each table has a row for each object and a column for each class."""

    classes: tuple[str, ...]
    best: NDArray[np.int32]  # Each object has an index into `classes`, or -1.
    verdicts: NDArray[np.uint8]  # 0 is yes, 1 is no, and the rest are unknown.
    log_p: NDArray[np.float64]
    scores: NDArray[np.float32]
    chosen: NDArray[np.bool_]
    flags: Mapping[int, tuple[Flag, ...]]  # The keys are the rows that have flags.
    overrides: Mapping[int, str]  # By row, it names the override that gave the best class.
    rejections: Sequence[Rejection]
    revision: str
    stale: bool

    @classmethod
    def _join(cls, parts: Sequence[pb.ClassifyResponse]) -> Self:
        """A class that appears between two parts is unknown in the earlier one."""
        classes = tuple(dict.fromkeys(name for part in parts for name in part.packed.classes))
        places = {name: place for place, name in enumerate(classes)}
        bests = [unpack(part.packed.best, np.int32, "best").copy() for part in parts]
        shape = sum(map(len, bests)), len(classes)
        tables: dict[str, NDArray[Any]] = {
            "verdicts": np.full(shape, Verdict.TOO_FEW_EXAMPLES, np.uint8),
            "log_p": np.zeros(shape, np.float64),
            "scores": np.zeros(shape, np.float32),
            "chosen": np.zeros(shape, np.bool_),
        }
        flags: dict[int, tuple[Flag, ...]] = {}
        overrides: dict[int, str] = {}
        rejections, start = [], 0
        for part, best in zip(parts, bests, strict=True):
            packed, stop = part.packed, start + len(best)
            columns = [places[name] for name in packed.classes]
            best[:] = np.array([*columns, -1])[best]
            where = slice(None) if columns == list(range(len(classes))) else columns
            for name, table in tables.items():
                cells = unpack(getattr(packed, name), table.dtype.type, name)
                table[start:stop, where] = cells.reshape(len(best), len(columns))
            flags |= {start + r: read_flags(packed.flags[r].flags) for r in sorted(packed.flags)}
            overrides |= {start + row: name for row, name in sorted(packed.overrides.items())}
            rejections += _moved(part.rejections, start)
            start = stop
        return cls(
            classes,
            np.concatenate(bests),
            **tables,
            flags=flags,
            overrides=overrides,
            rejections=tuple(rejections),
            revision=parts[-1].revision,
            stale=any(part.stale for part in parts),
        )


@dataclass(frozen=True)
class Settled:
    """What became of the objects that were labelled for their age."""

    learned: int
    rejected: int


def read_pending(message: pb.Pending) -> Pending:
    held, best = message.object, message.best or None
    features = dict(sorted(read_features(held).items()))
    score = message.score if message.HasField("score") else None
    return Pending(
        held.id, features, tuple(held.classes), best, message.doubt, message.unix_ms, score
    )


def _moved(messages: Iterable[objects_pb2.Rejection], offset: int) -> list[Rejection]:
    return [rejection.moved(offset) for rejection in read_rejections(messages)]
