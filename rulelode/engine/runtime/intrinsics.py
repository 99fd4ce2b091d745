"""Machine instructions that the kernels need, and that numba has no word for."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic


@intrinsic
def popcount(_context: Any, word: Any) -> Any:
    def emit(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


@intrinsic
def latest(_context: Any, array: Any) -> Any:
    """The first number of an int64 array that another thread may change. A plain read would be hoisted out of loops."""

    def emit(target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(target.make_array(array)(target, builder, arguments[0]).data, "monotonic", 8)

    return types.int64(array), emit


@intrinsic
def add_pair(_context: Any, sums: Any, cell: Any, gradient: Any, hessian: Any) -> Any:
    """Add to both numbers of a row of `sums` [cells, 2] in one instruction. numba would use two."""

    def emit(target: Any, builder: Any, signature: Any, arguments: Any) -> None:
        two = ir.VectorType(ir.DoubleType(), 2)
        data = target.make_array(signature.args[0])(target, builder, arguments[0]).data
        place = builder.gep(builder.bitcast(data, two.as_pointer()), [arguments[1]])
        pair = ir.Constant(two, None)
        for lane in range(2):
            pair = builder.insert_element(pair, arguments[2 + lane], ir.IntType(32)(lane))
        builder.store(builder.fadd(builder.load(place, align=8, typ=two), pair), place, align=8)

    return types.none(sums, types.int64, types.float64, types.float64), emit


@intrinsic
def within(_context: Any, octets: Any, word: Any, low: Any, high: Any) -> Any:
    """A bit for each of 64 bytes: it is from `low` to `high`. They are compared side by side."""

    def emit(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(8), 64)

        def in_every_lane(number: Any) -> Any:
            first = builder.insert_element(lanes(None), builder.trunc(number, ir.IntType(8)), ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))

        data = target.make_array(signature.args[0])(target, builder, arguments[0]).data
        own = builder.load(builder.gep(builder.bitcast(data, lanes.as_pointer()), [arguments[1]]), align=1, typ=lanes)
        above = builder.sub(own, in_every_lane(arguments[2]))
        span = builder.sub(arguments[3], arguments[2])
        return builder.bitcast(builder.icmp_unsigned("<=", above, in_every_lane(span)), ir.IntType(64))

    return types.uint64(octets, types.int64, types.int64, types.int64), emit


@njit(inline="always")
def lowest_bit(bits: int) -> int:
    return popcount(~bits & (bits - np.uint64(1)))
