"""Count rows against sixteen cuts at once: the inner loop of the split search.

This needs no sorting and no bins, so an outlier or a timestamp costs no resolution. Numba does not
vectorise a loop of this shape by itself, so it is spelt out in LLVM's portable vector types.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16


@intrinsic  # type: ignore[untyped-decorator]
def count_at_most(_: Any, values: Any, feature: Any, slots: Any, cuts: Any, counts: Any) -> Any:
    """Set `counts[i] = (values[slots, feature] <= cuts[i]).sum()` for each of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, slot_list, cut_list, count_list = (
            context.make_array(signature.args[i])(context, builder, arguments[i])
            for i in (0, 2, 3, 4)
        )
        doubles, integers = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(_INT64, LANES)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        width = builder.extract_value(table.shape, 1)
        column = builder.gep(table.data, [arguments[1]])
        limits = builder.load(builder.bitcast(cut_list.data, doubles.as_pointer()), align=8)
        total = cgutils.alloca_once_value(builder, ir.Constant(integers, None))
        with cgutils.for_range(builder, slot_list.nitems) as loop:
            slot = builder.sext(builder.load(builder.gep(slot_list.data, [loop.index])), _INT64)
            value = builder.load(builder.gep(column, [builder.mul(slot, width)]))
            alone = builder.insert_element(ir.Constant(doubles, None), value, _INT64(0))
            spread = builder.shuffle_vector(alone, alone, first_lane)
            minus_ones = builder.sext(builder.fcmp_ordered("<=", spread, limits), integers)
            builder.store(builder.sub(builder.load(total), minus_ones), total)
        target = builder.bitcast(count_list.data, integers.as_pointer())
        builder.store(builder.load(total), target, align=8)
        return context.get_dummy_value()

    return types.void(values, types.int64, slots, cuts, counts), generate


_INT64 = ir.IntType(64)
