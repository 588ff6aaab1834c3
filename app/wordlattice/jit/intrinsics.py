"""Machine operations that numba lacks, as generic LLVM code for any processor. Only kernels can call them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
_I32 = ir.IntType(32)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    """Of the item that the first two arguments, an array and an index, name."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), pointee.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. An index out of range is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, ir.IntType(8))
        prototype = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # for reading, into every level, as data

    return types.void(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def lanes_between(typing_context: Any, costs: Any, start: Any, low: Any, high: Any) -> Any:
    """A bit for each of the LANES float32 costs from `start` on: whether it lies in (low, high]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), LANES)
        values = builder.load(_address(context, builder, signature, arguments, vector), align=4)
        lane_zero = ir.VectorType(_I32, LANES)(None)
        low, high = (
            builder.shuffle_vector(builder.insert_element(vector(None), bound, _I32(0)), values, lane_zero)
            for bound in arguments[2:]
        )
        inside = builder.and_(builder.fcmp_ordered(">", values, low), builder.fcmp_ordered("<=", values, high))
        return builder.bitcast(inside, ir.IntType(LANES))

    return types.uint64(costs, types.intp, types.float32, types.float32), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(typing_context: Any, bits: Any) -> Any:
    """Count the bits that are set."""
    return types.uint64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def lowest_one(typing_context: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    defined_at_zero = ir.IntType(1)(0)
    return types.uint64(types.uint64), lambda context, builder, signature, arguments: builder.cttz(
        arguments[0], defined_at_zero
    )


@intrinsic  # type: ignore[untyped-decorator]
def either(typing_context: Any, condition: Any, one: Any, other: Any) -> Any:
    """`one if condition else other`, marked so that the compiler makes no branch of it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate
