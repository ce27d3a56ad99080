"""The split search's inner loops, spelt out in LLVM's portable vector types.

Numba does not vectorise loops of these shapes by itself. Counting rows against sixteen cuts at
once needs no sorting and no bins, so an outlier or a timestamp costs no resolution.
"""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from hedgerow.jit import llvm

LANES = 16
FEATURE_LANES = 8
LOWEST, HIGHEST, SUM = 0, 1, 2

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


@llvm
def count_at_most(
    builder: Any, values: Any, feature: Any, slots: Any, cuts: Any, counts: Any
) -> None:
    """Set `counts[i] = (values[slots, feature] <= cuts[i]).sum()` for each of the lanes."""
    doubles, integers = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(_INT64, LANES)
    limits = builder.load(builder.bitcast(cuts.data, doubles.as_pointer()), align=8)
    total = cgutils.alloca_once_value(builder, ir.Constant(integers, None))
    with cgutils.for_range(builder, slots.nitems) as loop:
        value = builder.load(_cell(builder, values, _slot(builder, slots, loop.index), feature))
        at_most = builder.fcmp_ordered("<=", _spread(builder, value, LANES), limits)
        minus_ones = builder.sext(at_most, integers)
        builder.store(builder.sub(builder.load(total), minus_ones), total)
    _store(builder, builder.load(total), counts.data)


@llvm
def summarise(builder: Any, values: Any, first: Any, slots: Any, summaries: Any) -> None:
    """Fill `summaries[:, first : first + FEATURE_LANES]` from those columns of `values[slots]`.

    The extremes pass over NaN, and the sum does not.
    """
    doubles = ir.VectorType(ir.DoubleType(), FEATURE_LANES)
    lanes = ir.Constant(ir.VectorType(_INT64, FEATURE_LANES), list(range(FEATURE_LANES)))
    features_left = builder.sub(builder.extract_value(values.shape, 1), first)
    inside = builder.icmp_signed("<", lanes, _spread(builder, features_left, FEATURE_LANES))
    starts = [ir.Constant(doubles, [start] * FEATURE_LANES) for start in (math.inf, -math.inf, 0.0)]
    found = [cgutils.alloca_once_value(builder, start) for start in starts]
    with cgutils.for_range(builder, slots.nitems) as loop:
        cells = _cell(builder, values, _slot(builder, slots, loop.index), first)
        load = f"llvm.masked.load.v{FEATURE_LANES}f64.p0"  # reads nothing past the row's end
        row = _call(builder, load, doubles, cells, _INT32(8), inside, starts[SUM])
        for sign, extreme in ("<", found[LOWEST]), (">", found[HIGHEST]):
            old = builder.load(extreme)
            builder.store(builder.select(builder.fcmp_ordered(sign, row, old), row, old), extreme)
        builder.store(builder.fadd(builder.load(found[SUM]), row), found[SUM])
    for kind, vector in enumerate(found):
        _store(builder, builder.load(vector), _cell(builder, summaries, _INT64(kind), first))


@llvm
def prefetch(builder: Any, values: Any, slot: Any, feature: Any) -> None:
    """Start bringing `values[slot, feature]` into the cache, without waiting for it."""
    cell, to_read, to_keep, as_data = _cell(builder, values, slot, feature), *map(_INT32, (0, 3, 1))
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), cell, to_read, to_keep, as_data)


def _slot(builder: Any, slots: Any, position: Any) -> Any:
    return builder.sext(builder.load(builder.gep(slots.data, [position])), _INT64)


def _cell(builder: Any, table: Any, row: Any, column: Any) -> Any:
    width = builder.extract_value(table.shape, 1)
    return builder.gep(builder.gep(table.data, [column]), [builder.mul(row, width)])


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    alone = builder.insert_element(empty, value, _INT64(0))
    return builder.shuffle_vector(alone, alone, ir.Constant(ir.VectorType(_INT32, lanes), None))


def _store(builder: Any, vector: Any, place: Any) -> None:
    builder.store(vector, builder.bitcast(place, vector.type.as_pointer()), align=8)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
