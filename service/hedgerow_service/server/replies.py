"""Builds replies from what the host and the engine hand back."""

import dataclasses
from collections.abc import Iterable, Iterator, Sized

from hedgerow.explain import render
from hedgerow.explain.render import factored_text
from hedgerow.explain.toward import toward
from hedgerow.lists import MEANING
from hedgerow.reports import Version
from hedgerow.results import Learned
from hedgerow.view import View
from hedgerow_service import limits
from hedgerow_service.errors import InputError
from hedgerow_service.host.reads import Proceed
from hedgerow_service.host.results import Classified, ConceptsPage, Current, Queue, Written
from hedgerow_service.v1 import answers_pb2, changes_pb2, concepts_pb2, objects_pb2, stats_pb2
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire import mirror
from hedgerow_service.wire.answers import write_answer, write_flags, write_packed_answers
from hedgerow_service.wire.objects import write_object, write_rejections

_RENDERERS = {
    pb.TREE_FORMAT_TEXT: render.tree_text,
    pb.TREE_FORMAT_JSON: render.tree_json,
    pb.TREE_FORMAT_DOT: render.tree_dot,
}
# Released clients pass over a setting that they do not know, but refuse a value that they do not.
_RELEASED = {
    "evidence": ("honest", "paper"),
    "advisers": ("all", "scorecard", "precedents", "none"),
}


def model(name: str, current: Current) -> pb.Model:
    view = current.view
    kinds = mirror.enum_numbers(concepts_pb2.FeatureKind.DESCRIPTOR)
    settings = view.settings.as_text()
    newer = {key: settings[key] for key, known in _RELEASED.items() if settings[key] not in known}
    return pb.Model(
        name=name,
        revision=current.revision,
        digest=view.digest,
        learned=view.learned,
        settings={key: text for key, text in settings.items() if key not in newer},
        newer_settings=newer,
        declared={feature: kinds[kind] for feature, kind in view.declared.items()},
        classes=view.classes,
        features=[mirror.encode(feature, concepts_pb2.Feature) for feature in view.features],
        stale=current.stale,
        overrides={one.name: f"{one.condition} => {one.class_name}" for one in view.overrides},
    )


def acknowledgement(written: Written[Learned]) -> objects_pb2.Acknowledgement:
    learned = written.result
    return objects_pb2.Acknowledgement(
        revision=written.revision,
        duplicate=written.replayed,
        outcomes=learned.outcomes,
        rejections=write_rejections(learned.rejections),
        replaced=learned.replaced,
        notices=learned.notices,
        **learned.counts,
    )


def answers(classified: Classified, ask: pb.ClassifyRequest) -> pb.ClassifyResponse:
    """Explained answers are slow, so they are left for the caller to add with `add_answers`."""
    table, reply = classified.answers, pb.ClassifyResponse()
    reply.revision, reply.stale = classified.revision, classified.stale
    if table.rejections:
        reply.rejections.extend(write_rejections(table.rejections))
    if ask.packed_answers:
        write_packed_answers(reply.packed, table)
        flags = 0
        for row in table.flagged.tolist():
            found = table.flags(row)
            flags = _count_flags(flags, found)
            write_flags(reply.packed.flags[row], found)
    elif not ask.explain:
        for _ in add_answers(reply, classified, ask):
            pass
    return reply


def add_answers(
    reply: pb.ClassifyResponse, classified: Classified, ask: pb.ClassifyRequest
) -> Iterator[None]:
    """Add one answer at each step."""
    table, explain, all_marks, flags = classified.answers, ask.explain, ask.all_marks, 0
    for row in range(len(table)):
        answer = table.answer(row, explain=explain, all_marks=all_marks)
        if answer.flags:
            flags = _count_flags(flags, answer.flags)
        write_answer(reply.answers.add(), answer)
        yield


def _count_flags(so_far: int, more: Sized) -> int:
    """A cell of four bytes may earn a flag of hundreds."""
    limits.check("flags_max", so_far + len(more), "or more flags of new features and values")
    return so_far + len(more)


def add_toward(
    reply: pb.ClassifyResponse,
    view: View,
    classified: Classified,
    ask: pb.ClassifyRequest,
    proceed: Proceed,
) -> None:
    table, alpha = classified.answers, ask.alpha if ask.HasField("alpha") else None
    rejected = {rejection.row for rejection in table.rejections}
    for row, answer in enumerate(reply.answers):
        proceed()
        if row not in rejected:
            found = toward(
                view, table.features(row), ask.toward, alpha, list(ask.fixed), table.id(row)
            )
            answer.toward.CopyFrom(mirror.encode(found, answers_pb2.Toward))


def review_queue(queue: Queue) -> pb.GetReviewQueueResponse:
    reply = pb.GetReviewQueueResponse(next_page_token=queue.next_page_token)
    for one in queue.pending:
        message = reply.pending.add(
            best=one.best, doubt=one.doubt, unix_ms=one.classified_unix_ms, score=one.score
        )
        sent = {name: value for name, value in one.features.items() if name != MEANING}
        write_object(message.object, sent, one.id, one.classes)
    return reply


def concepts(
    page: ConceptsPage, ask: pb.GetConceptsRequest, proceed: Proceed
) -> pb.GetConceptsResponse:
    reply = pb.GetConceptsResponse(
        revision=page.revision, stale=page.stale, next_page_token=page.next_page_token
    )
    for concept in page.concepts:
        message = reply.concepts.add(name=concept.name, rows=concept.rows, words=concept.words)
        for one in concept.complexes:
            proceed()
            shown = one if ask.reference_sets else dataclasses.replace(one, selectors=())
            message.complexes.append(mirror.encode(shown, concepts_pb2.Complex))
        if ask.factored:
            message.factored = factored_text(concept)
    return reply


def tree(current: Current, ask: pb.GetConceptsRequest, proceed: Proceed) -> pb.GetConceptsResponse:
    if ask.format and ask.format not in _RENDERERS:
        raise InputError(f"this server knows no tree format {ask.format}")
    view = current.view
    if ask.concept_tree:
        for name in view.classes:  # the view keeps them, and they are most of the tree's cost
            view.concepts(name)
            proceed()
    root = view.concept_tree() if ask.concept_tree else view.class_tree(ask.class_tree)
    proceed()
    reply = pb.GetConceptsResponse(revision=current.revision, stale=current.stale)
    if ask.format:
        reply.rendered = _RENDERERS[ask.format](root)
    else:
        reply.tree.CopyFrom(mirror.encode(root, concepts_pb2.TreeNode))
    return reply


def stats(current: Current, history: bool, pending: int, expired: int) -> pb.GetStatsResponse:
    figures = current.view.stats()
    if not history:
        figures = dataclasses.replace(figures, by_objects={}, by_time={})
    return pb.GetStatsResponse(
        stats=mirror.encode(figures, stats_pb2.Stats),
        revision=current.revision,
        digest=current.view.digest,
        stale=current.stale,
        pending=pending,
        expired=expired,
    )


def versions(saved: Iterable[Version], current: Current) -> pb.ListVersionsResponse:
    return pb.ListVersionsResponse(
        versions=[mirror.encode(version, changes_pb2.Version) for version in saved],
        actions=[mirror.encode(action, changes_pb2.Action) for action in current.actions],
    )
