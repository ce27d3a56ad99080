import dataclasses
import json
import math

import numpy as np
import pytest
from google.protobuf import message_factory
from hypothesis import given
from hypothesis import strategies as st

import hedgerow_service
from hedgerow import reports, results
from hedgerow.data.batch import NO_TEXT, Batch
from hedgerow_service import errors
from hedgerow_service import results as service_results
from hedgerow_service.host import results as host_results
from hedgerow_service.v1 import answers_pb2, objects_pb2, service_pb2
from hedgerow_service.wire import mirror, status
from hedgerow_service.wire.answers import read_answer, write_answer
from hedgerow_service.wire.as_json import read_json
from hedgerow_service.wire.methods import METHODS
from hedgerow_service.wire.objects import read_objects, read_packed, write_object, write_packed

words = st.text(max_size=3)
values = st.none() | st.booleans() | st.floats() | st.integers() | words
rows = st.lists(st.tuples(st.dictionaries(words, values, max_size=4), st.lists(words, max_size=2)))


def contents(batch):
    """Each row's present cells and its classes."""
    found = [{} for _ in range(batch.rows)]
    for name, column in batch.in_columns().columns.items():
        for row, cells in enumerate(found):
            number = math.nan if column.numbers is None else column.numbers[row]
            code = NO_TEXT if column.codes is None else column.codes[row]
            if not np.isnan(number):
                cells[name, "number"] = number
            if code != NO_TEXT:
                cells[name, "text"] = column.texts[code]
    labels = batch.labels
    names = [labels.names[code] for code in labels.codes]
    return [
        (cells, names[labels.starts[i] : labels.starts[i + 1]]) for i, cells in enumerate(found)
    ]


@given(rows, st.integers(0, 3))
def test_maps_and_packed_columns_carry_the_same_objects(rows, start):
    whole = Batch.from_objects([x for x, _ in rows], [label for _, label in rows])
    batch = whole.take(min(start, len(rows)), len(rows))
    packed = objects_pb2.PackedObjects()
    write_packed(packed, batch)
    maps = [objects_pb2.Object() for _ in rows[start:]]
    for message, (x, label) in zip(maps, rows[start:], strict=True):
        write_object(message, x, label=label)
    assert contents(read_packed(packed, labelled=True)) == contents(batch)
    assert contents(read_objects(maps, labelled=True)) == contents(batch)


MESSAGES = {
    name: message_factory.GetMessageClass(descriptor)
    for file in (service_pb2.DESCRIPTOR, *service_pb2.DESCRIPTOR.dependencies)
    for name, descriptor in file.message_types_by_name.items()
}
BY_HAND = {"Acknowledgement", "Answer", "LearnRequest", "Pending"}
MIRRORED = {
    kind: MESSAGES[name]
    for module in (reports, results, host_results, service_results)
    for name, kind in vars(module).items()
    if name in MESSAGES.keys() - BY_HAND
} | {
    service_results.Changes: service_pb2.WatchEventsResponse,
    host_results.Erased: service_pb2.ForgetResponse,
    host_results.Settled: service_pb2.LabelOlderResponse,
    host_results.Tried: service_pb2.TrialUpdateResponse,
}


def filled(descriptor, within=()):
    """The arguments of a message in which no field has its default."""

    def one(field):
        if field.message_type:
            return filled(field.message_type, (*within, descriptor))
        return {field.CPPTYPE_STRING: field.name, field.CPPTYPE_BOOL: True}.get(
            field.cpp_type, 1 if field.enum_type else field.number
        )

    if descriptor.name == "Value":
        return {"string_value": "text"}
    arguments = {}
    for field in descriptor.fields:
        if field.message_type and field.message_type.GetOptions().map_entry:
            entry = one(field)
            arguments[field.name] = {entry["key"]: entry["value"]}
        elif field.message_type not in within:
            arguments[field.name] = [one(field)] if field.is_repeated else one(field)
    computed = {"Concept": {"factored": ""}, "Complex": {"rule": "text"}}
    return arguments | computed.get(descriptor.name, {})


@pytest.mark.parametrize("kind", MIRRORED, ids=lambda kind: kind.__name__)
def test_every_field_of_a_mirrored_type_crosses_the_wire(kind):
    message = MIRRORED[kind](**filled(MIRRORED[kind].DESCRIPTOR))
    assert mirror.encode(mirror.decode(message, kind), MIRRORED[kind]) == message


@pytest.mark.parametrize(
    ("names", "unmatched"),
    [
        ("row field reason", "cause, reason"),
        ("row field", "cause"),
        ("row field cause more", "more"),
    ],
)
def test_a_field_that_only_one_side_has_is_an_error(names, unmatched):
    kind = dataclasses.make_dataclass("Rejection", [(name, object, None) for name in names.split()])
    with pytest.raises(TypeError, match=f"has: {unmatched}$"):
        mirror.encode(kind(), objects_pb2.Rejection)
    with pytest.raises(TypeError, match=f"has: {unmatched}$"):
        mirror.decode(objects_pb2.Rejection(), kind)


def test_an_answer_has_the_fields_of_its_message():
    names = {field.name for field in dataclasses.fields(results.Answer)} - {"revision", "stale"}
    assert names == set(answers_pb2.Answer.DESCRIPTOR.fields_by_name)


@pytest.mark.parametrize("one_of", [None, (), ("a", "b")])
@pytest.mark.parametrize("above", [None, 0.0])
def test_a_condition_keeps_apart_unset_and_empty(one_of, above):
    condition = results.Condition("x", above=above, one_of=one_of)
    data = mirror.encode(condition, answers_pb2.Condition).SerializeToString()
    assert mirror.decode(answers_pb2.Condition.FromString(data), results.Condition) == condition


@pytest.mark.parametrize("value", [None, 0.0, 1.5, "", "web"])
def test_an_answer_crosses_the_wire_whole(value):
    answer = results.Answer(
        clues=(results.Clue("body", '"refund"', -0.5),),
        precedents=(results.Precedent("p1", ("a", "b"), 0.25),),
        toward=results.Toward("a", True, (results.Edit("x", value, value, "x changes"),), "why"),
    )
    message = answers_pb2.Answer()
    write_answer(message, answer)
    assert (
        read_answer(answers_pb2.Answer.FromString(message.SerializeToString()), "", False) == answer
    )


@pytest.mark.parametrize(
    ("method", "template"),
    [
        ("Learn", '{"objects": [{"id": @, "classes": [@], "features": {"id": 7}}]}'),
        ("Learn", '{"packed": {"ids": [@], "labels": {"names": [@]}}}'),
        ("Label", '{"labels": [{"id": @, "classes": [@]}]}'),
        ("LabelOlder", '{"classes": [@]}'),
        ("Forget", '{"ids": ["a", @]}'),
        ("Classify", '{"toward": @}'),
        ("GetReviewQueue", '{"byClass": @}'),
        ("GetConcepts", '{"class_name": @, "classTree": @}'),
        ("UpdateModel", '{"update": {"drop": [@], "rename": {"a": @}}}'),
    ],
)
def test_json_may_give_an_id_or_a_class_as_a_number(method, template):
    def read(value):
        return read_json(template.replace("@", value).encode(), METHODS[method].request)

    long = "12345678901234567891"
    for value, text in {"7": "7", "7.0": "7", "0.5": "0.5", "true": "true", long: long}.items():
        assert read(value) == read(json.dumps(text))
    with pytest.raises(errors.InputError):
        read("NaN")


@pytest.mark.parametrize("name", [n for n in hedgerow_service.__all__ if n.endswith("Error")])
def test_every_error_reaches_the_client_as_itself(name):
    kind = getattr(hedgerow_service, name)
    _, message, trailer = status.write_error(kind("é" * 10_000))
    error = status.read_error(trailer, message)
    assert type(error) is kind
    assert str(error) == "é" * 1000


def test_the_client_exports_every_error_of_the_service():
    assert set(errors.__all__) <= set(hedgerow_service.__all__)
