"""The part that holds what the advisers and the track records have learned."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow.core import NONE, Frozen, Learner, memory
from hedgerow.snapshot.format import pack, pack_records, require, unpack, unpack_records

_TABLE_TYPES = ("f4", "f4", "f4", "f4", "u4")  # two tables' weights and squares, and terms' counts


def write(model: Frozen) -> dict[str, Any]:
    rows_with_text, crowded, tables = memory.scorecard(model)
    slots, features = memory.precedents(model)
    ranks = np.where(np.equal(slots, NONE), NONE, np.searchsorted(model.live_rows()[0], slots))
    places, records = memory.records(model)
    return {
        "moments": pack(memory.moments(model), "f8"),
        "rows_with_text": rows_with_text,
        "crowded": crowded,
        "tables": [
            [pack(cells, "i4"), pack(numbers, code)]
            for (cells, numbers), code in zip(tables, _TABLE_TYPES, strict=True)
        ],
        "precedents": pack(ranks, "i4"),
        "plotted_features": features,
        "record_places": pack(places, "i4"),
        "records": pack_records("record", records),
    }


def read(model: Learner, part: Mapping[str, Any], features: int, rows: int) -> None:
    moments = unpack(part["moments"], "f8", 2 * features)
    require((np.abs(moments) <= 2e150).all(), "a mean or a scale is out of range")
    memory.put_moments(model, moments)
    tables = [
        (unpack(cells, "i4", -1), unpack(numbers, code, -1))
        for (cells, numbers), code in zip(part["tables"], _TABLE_TYPES, strict=True)
    ]
    sound = all((np.abs(numbers) < 1e15).all() for _, numbers in tables)
    sound &= all((squares >= 0).all() for _, squares in tables[1::2])
    require(sound and 0 <= part["rows_with_text"] < 2**62, "a weight is out of range")
    memory.put_scorecard(model, part["rows_with_text"], part["crowded"], tables)

    slots, plotted = unpack(part["precedents"], "i4", -1), part["plotted_features"]
    seated = slots[slots != NONE]
    sound = len(slots) <= memory.PRECEDENTS_MAX and len(np.unique(seated)) == len(seated)
    sound &= bool(((seated >= 0) & (seated < rows)).all()) and len(plotted) <= features
    sound &= all(0 <= feature < features for feature in plotted)
    require(sound, "a precedent is not in the window")
    memory.put_precedents(model, slots.tolist(), plotted)

    places = unpack(part["record_places"], "i4", -1)
    records = unpack_records("record", part["records"], len(places))
    counts = np.append(records["rows"], records["members"])
    sound = bool(((places >= 0) & (places < memory.RECORDS_MAX)).all())
    require(sound and ((counts >= 0) & (counts < 1e9)).all(), "a track record is out of range")
    memory.put_records(model, places.tolist(), records)
