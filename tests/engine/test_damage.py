"""The snapshot reader on damaged models, including those whose checksums were made to match."""

import contextlib
import copy
import functools
import math
import os
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hedgerow import SnapshotError
from hedgerow.data.batch import Batch
from hedgerow.explain.toward import toward
from hedgerow.model import Model
from hedgerow.reports import Moment, Update
from hedgerow.settings import Settings
from hedgerow.snapshot.format import seal, unseal
from tests.engine.support import audit, numbered

ODD_VALUES = [None, True, -1, 0, 1, 65, 2**63, 0.5, math.nan, "", "1", "true", b"", [], [[]], {}]
ODD_NUMBERS = [
    *(struct.pack("<i", number) for number in (-3, -1, 0, 1, 2, 70, 2**31 - 1)),
    *(struct.pack("<q", number) for number in (-1, 0, 1, 2**40, 2**63 - 1)),
    *(struct.pack(f"<{size}", x) for size in "fd" for x in (math.nan, math.inf, -1, 0.5, 2000)),
    *(bytes([octet]) for octet in (0, 1, 255)),
]


def lessons(start, stop):
    """Two rules in turn, so that drift drops some rows; and every kind of feature."""
    rows = range(start, stop)
    objects = [{"n": row % 7, "k": "uvw"[row % 3]} | {"f": 1} for row in rows]
    for row, x in zip(rows, objects, strict=True):
        x |= {"at": f"2026-01-0{1 + row % 8}T0{row % 5}:00", "id": f"u{row % 290}", "note": "a b"}
    labels = [(row + (row >= 300)) % 3 for row in rows]
    return Batch.from_objects(objects, labels, numbered(len(rows), start))


@functools.cache
def contents():
    model = Model(Settings(window=120), {"n": "numeric", "note": "text"})
    model.learn(lessons(0, 370), Moment(1, 10**12))
    assert any(event.rows_dropped for event in model.view().events())
    return {name: unseal(part) for name, part in model.view().to_parts().items()}


def places(value, path=()):
    keys = value if isinstance(value, dict) else range(min(2, len(value)))
    for key in keys:
        yield (*path, key)
        if isinstance(value[key], dict | list):
            yield from places(value[key], (*path, key))


def at(value, path):
    return functools.reduce(lambda inner, key: inner[key], path, value)


def resealed(*changes):
    """The model with some values changed, or left out where the new one is Ellipsis."""
    changed = contents() | {path[0]: copy.deepcopy(contents()[path[0]]) for path, _ in changes}
    for path, value in changes:
        with contextlib.suppress(LookupError, TypeError):  # An earlier change took its place away.
            if value is ...:
                del at(changed, path[:-1])[path[-1]]
            else:
                at(changed, path[:-1])[path[-1]] = value
    return seal({"parts": {name: seal(part) for name, part in changed.items()}})


def is_refused_or_sound(data):
    """Whatever opens must answer, report, learn, forget and be saved again."""
    try:
        model = Model.from_bytes(data)
    except SnapshotError:
        return True
    audit(model)
    view = model.view()
    for strategy in ["b"] + ["adt"] * (not model.settings.multilabel):
        answer = view.classify_one({"n": 9, "k": "z"}, strategy=strategy, explain=True)
        assert all(0 <= its.score <= 1 and 0 <= its.p_value <= 1 for its in answer.marks.values())
    view.stats(), view.events(), view.class_tree(view.classes[0]), view.concepts(), view.features
    toward(view, {"n": 1, "k": "u", "at": "2026-01-01"}, view.classes[0])
    list(view.window())
    model.learn(
        Batch.from_objects([{"n": 3, "k": "z"}, {"k": "u", "new": 1}], [0, 1]), Moment(2, 10**13)
    )
    model.learn(lessons(360, 380))
    model.forget(["id311"])
    model.update(Update(rename={view.classes[0]: view.classes[-1]}, ban=(view.features[0].name,)))
    model.view().stats(), model.view().events()
    audit(model)
    return Model.from_bytes(model.view().to_bytes()).view().digest == model.view().digest


@st.composite
def damage(draw):
    path = draw(st.sampled_from(list(places(contents()))))
    old = at(contents(), path)
    if isinstance(old, bytes) and old and draw(st.integers(0, 9)):
        new = draw(st.sampled_from(ODD_NUMBERS))[: len(old)]
        start = len(new) * draw(st.integers(0, len(old) // len(new) - 1))
        return path, old[:start] + new + old[start + len(new) :]
    resized = [old[1:], old[::-1], old * 2] if isinstance(old, bytes | list | str) else []
    return path, draw(st.sampled_from([..., *resized, *ODD_VALUES]))


@settings(max_examples=int(os.environ.get("HEDGEROW_FUZZ_EXAMPLES", "400")))
@given(st.lists(damage(), min_size=1, max_size=4))
def test_changed_values_under_a_valid_checksum_are_refused_or_harmless(changes):
    """`make checked` runs this where any wild index stops the process."""
    assert is_refused_or_sound(resealed(*changes))


def test_events_with_wider_subsets_than_the_model_are_refused():
    timeline, words = contents()["timeline"], 9
    subsets = np.frombuffer(timeline["subsets"], "<u8").reshape(-1, timeline["subset_words"])
    assert len(subsets)
    wider = np.pad(subsets, ((0, 0), (0, words - subsets.shape[1]))).tobytes()
    data = resealed((("timeline", "subset_words"), words), (("timeline", "subsets"), wider))
    with pytest.raises(SnapshotError, match="unknown categories"):
        Model.from_bytes(data)


@given(st.data())
def test_a_file_that_is_cut_short_or_has_a_bit_flipped_is_refused(choices):
    data = resealed()
    place = choices.draw(st.integers(0, 50) | st.integers(0, len(data) - 1))
    flipped = data[:place] + bytes([data[place] ^ 1 << choices.draw(st.integers(0, 7))])
    for damaged in (data[:place], flipped + data[place + 1 :], data + b"\0"):
        with pytest.raises(SnapshotError):
            Model.from_bytes(damaged)


anything = st.recursive(
    st.sampled_from(ODD_VALUES) | st.binary(max_size=9),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["parts", "head"]), inner),
    max_leaves=5,
)


@given(anything, st.binary())
def test_what_never_was_a_model_is_refused(content, noise):
    for data in (
        noise,
        b"HEDGEROW" + noise,
        seal(content),
        seal({"parts": {"head": seal(content)}}),
    ):
        with pytest.raises(SnapshotError):
            Model.from_bytes(data)
