"""Builds replies from what the host and the engine hand back."""

import dataclasses
from collections.abc import Iterable

from hedgerow.explain import render
from hedgerow.explain.render import factored_text
from hedgerow.reports import Concept
from hedgerow.results import Learned
from hedgerow_service.errors import InputError
from hedgerow_service.host.results import Classified, Current, Pending, Written
from hedgerow_service.v1 import concepts_pb2, objects_pb2, stats_pb2
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire import mirror
from hedgerow_service.wire.answers import write_answer, write_packed_answers
from hedgerow_service.wire.objects import write_object, write_rejections

_RENDERERS = {
    pb.TREE_FORMAT_TEXT: render.tree_text,
    pb.TREE_FORMAT_JSON: render.tree_json,
    pb.TREE_FORMAT_DOT: render.tree_dot,
}


def model(name: str, current: Current) -> pb.Model:
    view = current.view
    kinds = mirror.enum_numbers(concepts_pb2.FeatureKind.DESCRIPTOR)
    return pb.Model(
        name=name,
        revision=current.revision,
        digest=view.digest,
        learned=view.learned,
        settings=view.settings.as_text(),
        declared={feature: kinds[kind] for feature, kind in view.declared.items()},
        classes=view.classes,
        features=[mirror.encode(feature, concepts_pb2.Feature) for feature in view.features],
        stale=current.stale,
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
    table, revision, stale = classified
    rejections = write_rejections(table.rejections)
    reply = pb.ClassifyResponse(revision=revision, stale=stale, rejections=rejections)
    if ask.packed_answers:
        write_packed_answers(reply.packed, table)
        return reply
    explain, all_marks = ask.explain, ask.all_marks
    for row in range(len(table)):
        write_answer(reply.answers.add(), table.answer(row, explain=explain, all_marks=all_marks))
    return reply


def review_queue(queue: Iterable[Pending]) -> pb.GetReviewQueueResponse:
    reply = pb.GetReviewQueueResponse()
    for one in queue:
        message = reply.pending.add(best=one.best, doubt=one.doubt, unix_ms=one.classified_unix_ms)
        write_object(message.object, one.features, one.id, one.classes)
    return reply


def concepts(current: Current, ask: pb.GetConceptsRequest) -> pb.GetConceptsResponse:
    view, revision, stale = current
    reply = pb.GetConceptsResponse(revision=revision, stale=stale)
    if not (ask.concept_tree or ask.HasField("class_tree")):
        if ask.format:
            raise InputError("format is for a tree; ask for class_tree or concept_tree too")
        reply.concepts.extend(_concept(concept, ask) for concept in view.concepts())
        return reply
    if ask.format and ask.format not in _RENDERERS:
        raise InputError(f"this server knows no tree format {ask.format}")
    tree = view.concept_tree() if ask.concept_tree else view.class_tree(ask.class_tree)
    if ask.format:
        reply.rendered = _RENDERERS[ask.format](tree)
    else:
        reply.tree.CopyFrom(mirror.encode(tree, concepts_pb2.TreeNode))
    return reply


def _concept(concept: Concept, ask: pb.GetConceptsRequest) -> concepts_pb2.Concept:
    factored = factored_text(concept) if ask.factored else ""
    if not ask.reference_sets:
        bare = tuple(dataclasses.replace(one, selectors=()) for one in concept.complexes)
        concept = dataclasses.replace(concept, complexes=bare)
    message = mirror.encode(concept, concepts_pb2.Concept)
    message.factored = factored
    return message


def stats(current: Current, history: bool) -> pb.GetStatsResponse:
    view, revision, stale = current
    figures = view.stats()
    if not history:
        figures = dataclasses.replace(figures, by_objects={}, by_time={})
    message = mirror.encode(figures, stats_pb2.Stats)
    return pb.GetStatsResponse(stats=message, revision=revision, digest=view.digest, stale=stale)
