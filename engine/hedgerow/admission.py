"""Decide which labelled rows a model accepts, and what they add to its schema.

The result is the same as if the rows came one at a time: a rejected row registers nothing, and
names that arrive together are registered in alphabetical order.
"""

import dataclasses
import heapq
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow import encoding, limits
from hedgerow.batch import NO_TEXT, Batch, Labels
from hedgerow.encoding import Faults
from hedgerow.layout import Bits, Floats, Indexes, words_for
from hedgerow.results import Rejection
from hedgerow.schema import UNNAMED, Schema, is_unicode, name_fault, too_many
from hedgerow.text import canonical

_FEATURE, _CLASS = 0, 1


class Growth(NamedTuple):
    """How many features and classes the model has from this row on."""

    row: int
    features: int
    classes: int


class Admitted(NamedTuple):
    schema: Schema  # with all that the accepted rows add
    rows: NDArray[np.intp]  # the accepted ones; the next three fields count only those
    values: Floats  # [feature, row]
    labels: Bits
    growth: list[Growth]
    rejections: Sequence[Rejection]
    notices: Sequence[str]


def admit(schema: Schema, batch: Batch, multilabel: bool) -> Admitted:
    faults = Faults(batch)
    values = encoding.checked_values(schema, batch, faults)
    labels = _Pairs.of(batch.labels or Labels.of([None] * batch.rows))
    _check_labels(labels, batch, multilabel, faults)
    _check_ids(batch.ids or (), faults)
    known_features = len(schema.features)
    schema, growth = _register_names(schema, batch, labels, faults)
    rows = np.flatnonzero(~faults.bad)
    if len(schema.features) > known_features:
        values = encoding.numeric_values(schema, batch)
    bits = _label_bits(schema, labels, faults)
    if len(rows) < batch.rows:
        values, bits = np.ascontiguousarray(values[:, rows]), bits[rows]
    schema, notices = _fill_categories(schema, batch, rows, values)
    growth = [step._replace(row=int(rows.searchsorted(step.row))) for step in growth]
    return Admitted(schema, rows, values, bits, growth, faults.rejections, notices)


class _Pairs(NamedTuple):
    """Labels as pairs of a row and an index into `names`, which are distinct and canonical."""

    names: list[str]
    rows: NDArray[np.intp]
    codes: NDArray[np.intp]

    @classmethod
    def of(cls, labels: Labels) -> "_Pairs":
        index = {"": 0}
        codes = [index.setdefault(canonical(name), len(index)) for name in labels.names]
        recoded = (np.array(codes, np.intp) - 1).take(labels.codes)
        counts = labels.starts[1:] - labels.starts[:-1]
        rows = np.arange(len(counts))
        if not (counts == 1).all():
            rows = rows.repeat(counts)
        if 0 in codes:  # an empty name is no label
            rows, recoded = rows[recoded >= 0], recoded[recoded >= 0]
        return cls(list(index)[1:], rows, recoded)


def _check_labels(labels: _Pairs, batch: Batch, multilabel: bool, faults: Faults) -> None:
    rows, codes = labels.rows, labels.codes
    if batch.labels is None or not multilabel:
        labelled = np.zeros(batch.rows, np.bool_)
        labelled[rows] = True
        faults.add(np.flatnonzero(~labelled), "label", "the row has no label")
        several = rows[1:][(rows[1:] == rows[:-1]) & (codes[1:] != codes[:-1])]
        faults.add(several, "label", "the row has several classes, and multilabel is not set")
    causes = [name_fault(name) for name in labels.names]
    for cause in sorted(set(causes) - {""}):
        faults.add(rows[(np.array(causes) == cause)[codes]], "label", cause)


def _check_ids(ids: Sequence[str], faults: Faults) -> None:
    if max(map(len, ids), default=0) > limits.NAME_LENGTH_MAX or not is_unicode("".join(ids)):
        for row, name in enumerate(ids):
            if name and (cause := name_fault(name)):
                faults.add([row], "id", cause)


def _new_names(
    schema: Schema, batch: Batch, labels: _Pairs, faults: Faults
) -> dict[tuple[int, str], Iterator[int]]:
    """For each feature or class that the model lacks, the rows that have it."""
    new: dict[tuple[int, str], Iterator[int]] = {}
    for name in sorted(batch.columns.keys() - schema.features.keys()):
        filled = encoding.rows_with_value(batch.columns[name])
        if cause := name_fault(name):
            faults.add(filled, name, cause)
        else:
            new[_FEATURE, name] = filled
    if any(name not in schema.classes for name in labels.names):
        narrow = labels.codes.astype(np.min_scalar_type(len(labels.names)))  # sorts much faster
        rows = labels.rows[np.argsort(narrow, kind="stable")]
        ends = np.bincount(labels.codes, minlength=len(labels.names)).cumsum().tolist()
        for name, start, end in zip(labels.names, [0, *ends], ends, strict=False):
            if name not in schema.classes:
                new[_CLASS, name] = iter(rows[start:end])
    return new


def _register_names(
    schema: Schema, batch: Batch, labels: _Pairs, faults: Faults
) -> tuple[Schema, list[Growth]]:
    """Register each new name at the first row that has it and is accepted."""
    new = _new_names(schema, batch, labels, faults)
    if not new:
        return schema, []
    features, categories = dict(schema.features), dict(schema.categories)
    classes, growth = dict(schema.classes), []
    queue: list[tuple[int, int, str]] = []

    def enqueue(kind: int, name: str) -> None:
        row = next((row for row in new[kind, name] if not faults.bad[row]), None)
        if row is not None:
            heapq.heappush(queue, (int(row), kind, name))

    for key in new:
        enqueue(*key)
    while queue:
        row, arrivals = queue[0][0], (list[str](), list[str]())
        while queue and queue[0][0] == row:
            _, kind, name = heapq.heappop(queue)
            arrivals[kind].append(name)
        if len(features) + len(arrivals[_FEATURE]) > limits.FEATURES_MAX:
            faults.add([row], arrivals[_FEATURE][-1], too_many("features"))
        if len(classes) + len(arrivals[_CLASS]) > limits.CLASSES_MAX:
            faults.add([row], "label", too_many("classes"))
        if faults.bad[row]:
            for kind, names in enumerate(arrivals):
                for name in names:
                    enqueue(kind, name)
            continue
        for name in arrivals[_FEATURE]:
            column, features[name] = batch.columns[name], len(features)
            if column.codes is not None and encoding.has_text(column.take(slice(row, row + 1)))[0]:
                categories[features[name]] = {}
            else:
                faults.add_text(name, column)
        for name in arrivals[_CLASS]:
            classes[name] = len(classes)
        growth.append(Growth(row, len(features), len(classes)))
    return (Schema(features, categories, schema.pooled, classes) if growth else schema), growth


def _fill_categories(
    schema: Schema, batch: Batch, rows: NDArray[np.intp], values: Floats
) -> tuple[Schema, list[str]]:
    grown, pooled, notices = {}, set(), []
    for feature, known in schema.categories.items():
        name = schema.feature_names[feature]
        if name not in batch.columns:
            continue
        texts, codes = encoding.as_categories(batch.columns[name], batch.rows)
        codes = codes[rows]
        if len(known) < UNNAMED and any(text not in known for text in texts):
            extended = _with_categories(known, texts, codes)
            if len(extended) > len(known):
                known = grown[feature] = extended
        values[feature] = encoding.category_values(known, texts, codes)
        if feature not in schema.pooled and (values[feature] == UNNAMED).any():
            pooled.add(feature)
            notices.append(
                f"feature {name!r} has over {UNNAMED} categories (categories_max) or text over"
                f" {limits.TEXT_LENGTH_MAX} characters (text_length_max); such values are learned"
                " as one unnamed category"
            )
    if grown or pooled:
        categories = {**schema.categories, **grown}
        schema = dataclasses.replace(schema, categories=categories, pooled=schema.pooled | pooled)
    return schema, notices


def _with_categories(known: Mapping[str, int], texts: list[str], codes: Indexes) -> dict[str, int]:
    categories, first_rows = dict(known), np.full(len(texts) + 1, len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    first_rows[NO_TEXT] = len(codes)
    for code in np.argsort(first_rows).tolist():
        if first_rows[code] == len(codes) or len(categories) == UNNAMED:
            break
        if 0 < len(texts[code]) <= limits.TEXT_LENGTH_MAX and is_unicode(texts[code]):
            categories.setdefault(texts[code], len(categories))
    return categories


def _label_bits(schema: Schema, labels: _Pairs, faults: Faults) -> Bits:
    bits = np.zeros((len(faults.bad), words_for(len(schema.classes))), np.uint64)
    # A name that is still unknown stands only in rejected rows, so any code will do for it.
    codes = [schema.classes.get(name, 0) for name in labels.names]
    masks = np.array([1 << (code & 63) for code in codes], np.uint64).take(labels.codes)
    places = labels.rows
    if bits.shape[1] > 1:
        places = places * bits.shape[1] + (np.array(codes, np.intp) >> 6).take(labels.codes)
    np.bitwise_or.at(bits.reshape(-1), places, masks)
    return bits
