"""Read and check a stored history."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow.history import COLUMNS, OBJECT_STEPS, TIME_STEPS, History
from hedgerow.layout import EVENT, STEP, Counts, words_for
from hedgerow.limits import DEPTH_MAX, EVENTS_KEPT
from hedgerow.results import Cause
from hedgerow.schema import UNNAMED, Schema
from hedgerow.snapshot.schema_part import read_subsets
from hedgerow.stored.packing import fields_of, require, unpack, unpack_fields


def read_history(content: Mapping[str, Any], schema: Schema) -> History:
    last_event, count = content["last_event"], len(content["events"]["cause"])
    require(
        type(last_event) is int and count <= min(last_event, EVENTS_KEPT), "it miscounts events"
    )
    events = np.zeros(count, EVENT)
    unpack_fields(content["events"], events, fields_of(EVENT))
    sound = (events["owner"] >= 0) & (events["owner"] < len(schema.classes))
    sound &= ((events["steps"] >= 0) & (events["steps"] <= DEPTH_MAX)).all(axis=1)
    require(sound.all() and (events["cause"] < len(Cause)).all(), "an event is malformed")
    steps, words = np.zeros(events["steps"].sum(), STEP), content["subset_words"]
    unpack_fields(content["steps"], steps, fields_of(STEP))
    require(1 <= words <= words_for(UNNAMED + 1), "an event's categories are malformed")
    subsets = read_subsets(schema, steps, content["subsets"], words)
    by_objects = _series(OBJECT_STEPS, content["by_objects"])
    require(all(map(len, by_objects.values())), "its history has no start")
    by_time = _series(TIME_STEPS, content["by_time"])
    return History(last_event, events, steps, subsets, by_objects, by_time)


def _series(steps: tuple[int, ...], stored: list[bytes]) -> dict[int, Counts]:
    pairs = zip(steps, stored, strict=True)
    return {step: unpack(data, np.int64, -1, COLUMNS) for step, data in pairs}
