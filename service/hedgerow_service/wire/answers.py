"""Answers on the wire. These are converted by hand, since every Classify pays for it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from hedgerow.results import Answer, Clue, Explanation, Flag, Mark, Precedent, Toward
from hedgerow_service.v1 import answers_pb2 as pb
from hedgerow_service.wire import mirror
from hedgerow_service.wire.objects import pack

if TYPE_CHECKING:
    from hedgerow.explain.answers import Answers

_VERDICT_NAMES = mirror.enum_names(pb.Verdict.DESCRIPTOR)
_VERDICT_NUMBERS = mirror.enum_numbers(pb.Verdict.DESCRIPTOR)
_REASON_NAMES = mirror.enum_names(pb.Reason.DESCRIPTOR)
_REASON_NUMBERS = mirror.enum_numbers(pb.Reason.DESCRIPTOR)
_NOVELTY_NAMES = mirror.enum_names(pb.Novelty.DESCRIPTOR)
_NOVELTY_NUMBERS = mirror.enum_numbers(pb.Novelty.DESCRIPTOR)


def write_answer(message: pb.Answer, answer: Answer) -> None:
    message.classes.extend(answer.classes)
    message.best = answer.best or ""
    add = message.marks.add
    for mark in answer.marks.values():
        written = add()  # Setting fields is faster than passing them.
        written.name = mark.name
        written.mark = _VERDICT_NUMBERS[mark.mark]
        written.p_value = mark.p_value
        written.score = mark.score
        written.why = mark.why
        if mark.reason:
            written.reason = _REASON_NUMBERS[mark.reason]
        if mark.explanation:
            written.explanation.CopyFrom(mirror.encode(mark.explanation, pb.Explanation))
    if answer.flags:
        write_flags(message, answer.flags)
    message.omitted = answer.omitted
    if answer.override:
        message.override = answer.override
    for clue in answer.clues:
        message.clues.append(mirror.encode(clue, pb.Clue))
    for precedent in answer.precedents:
        message.precedents.append(mirror.encode(precedent, pb.Precedent))
    if answer.toward:
        message.toward.CopyFrom(mirror.encode(answer.toward, pb.Toward))


def read_answer(message: pb.Answer, revision: str, stale: bool) -> Answer:
    marks = {mark.name: mark for mark in map(_read_mark, message.marks)}
    return Answer(
        tuple(message.classes),
        message.best or None,
        marks,
        read_flags(message.flags),
        message.omitted,
        revision,
        stale,
        tuple([mirror.decode(clue, Clue) for clue in message.clues]),
        tuple([mirror.decode(precedent, Precedent) for precedent in message.precedents]),
        mirror.decode(message.toward, Toward) if message.HasField("toward") else None,
        message.override,
    )


def _read_mark(message: pb.Mark) -> Mark:
    explained = message.HasField("explanation")
    return Mark(
        message.name,
        _VERDICT_NAMES.get(message.mark, "unknown"),
        message.p_value,
        message.score,
        _REASON_NAMES.get(message.reason, ""),
        message.why,
        mirror.decode(message.explanation, Explanation) if explained else None,
    )


def write_packed_answers(message: pb.PackedAnswers, answers: "Answers") -> None:
    """The caller writes the flags."""
    message.classes.extend(answers.classes)
    message.best = pack(answers.best, np.int32)
    message.verdicts = pack(answers.verdicts, np.uint8)
    message.log_p = pack(answers.log_p, np.float64)
    message.scores = pack(answers.scores, np.float32)
    message.chosen = pack(answers.chosen, np.uint8)
    message.overrides.update(answers.override_names())


def write_flags(message: pb.Answer | pb.Flags, flags: Iterable[Flag]) -> None:
    add = message.flags.add
    for flag in flags:
        add(feature=flag.feature, kind=_NOVELTY_NUMBERS[flag.kind], message=flag.message)


def read_flags(messages: Iterable[pb.Flag]) -> tuple[Flag, ...]:
    return tuple([Flag(m.feature, _NOVELTY_NAMES.get(m.kind, ""), m.message) for m in messages])
