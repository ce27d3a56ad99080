import dataclasses
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hedgerow_service
from hedgerow import reports, results
from hedgerow.data.batch import NO_TEXT, Batch
from hedgerow_service import errors
from hedgerow_service.v1 import answers_pb2, changes_pb2, concepts_pb2, objects_pb2, stats_pb2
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


@pytest.mark.parametrize("home", [reports, results])
def test_every_field_of_a_mirrored_type_has_a_place_on_the_wire(home):
    messages = {}
    for module in answers_pb2, changes_pb2, concepts_pb2, objects_pb2, stats_pb2:
        messages |= module.DESCRIPTOR.message_types_by_name
    mirrored = [k for n, k in vars(home).items() if dataclasses.is_dataclass(k) and n in messages]
    assert mirrored
    for kind in mirrored:
        fields = {field.name for field in dataclasses.fields(kind)} - {"revision", "stale"}
        assert fields <= set(messages[kind.__name__].fields_by_name), kind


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
