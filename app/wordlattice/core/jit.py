"""The two ways in which functions are compiled."""

import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that Python calls: without the GIL, and cached on disk.

    numba's cache notices edits to the function's own file only. The cache entry is named after the function, so the
    name gets a checksum of every other file whose compiled helpers are in reach.
    """
    checksum = 0
    for module in sorted(_helper_modules(function.__module__, set()) | {__name__}):
        checksum = zlib.crc32(Path(str(sys.modules[module].__file__)).read_bytes(), checksum)
    function.__qualname__ += f"_{checksum:08x}"
    return njit(cache=True, nogil=True, error_model="numpy")(function)


def inner(function: F) -> F:
    """Compile a helper that only kernels call. It can't allocate, and so pays for no reference counting."""
    return njit(_nrt=False, forceinline=True, error_model="numpy", no_cpython_wrapper=True)(function)


def _helper_modules(module: str, found: set[str]) -> set[str]:
    for value in list(vars(sys.modules[module]).values()):
        origin = getattr(getattr(value, "py_func", None), "__module__", module)
        if origin != module and origin not in found:
            found.add(origin)
            _helper_modules(origin, found)
    return found


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # for reading, into every level, as data

    return types.void(array, types.intp), generate


prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
"""In compiled code, start loading `array[index]` into the cache. An index out of range is harmless."""


def _lanes_between(typing_context: Any, array: Any, start: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        vector = ir.VectorType(ir.FloatType(), LANES)
        values = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer()), align=4)
        lane_zero = ir.VectorType(ir.IntType(32), LANES)(None)
        low, high = (
            builder.shuffle_vector(builder.insert_element(vector(None), bound, ir.IntType(32)(0)), values, lane_zero)
            for bound in arguments[2:]
        )
        inside = builder.and_(builder.fcmp_ordered(">", values, low), builder.fcmp_ordered("<=", values, high))
        return builder.bitcast(inside, ir.IntType(LANES))

    return types.uint64(array, types.intp, types.float32, types.float32), generate


LANES = 64
lanes_between: Callable[[Any, Any, Any, Any], Any] = intrinsic(_lanes_between)
"""In compiled code, a mask of which of the LANES float32 values from `array[start]` on lie in (low, high]."""
