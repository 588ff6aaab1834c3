"""The innermost loop of a matrix product, in floats or in 8 bits, for the processor that numba compiles for.

As in BLIS (Van Zee and van de Geijn, 2015), one tile of the result stays in vector registers while a few rows of the
left matrix and a panel of the right one stream past. A tile has `ROWS` rows and `COLUMNS` columns. Each value of the
result is summed in one fixed order, so a row's result never depends on the rows beside it.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

_I8, _I16, _I32, _I64 = map(ir.IntType, (8, 16, 32, 64))
QUAD = 4
"""An 8-bit instruction multiplies this many neighbouring values of a row by those of a column, and sums them."""


class _Processor(NamedTuple):
    lanes: int  # 32-bit values in a register
    rows: int
    registers: int  # across a tile
    top_level: int  # of the left matrix in 8 bits; 127 where more would overflow, or be read as negative
    dot: str  # LLVM's name for the 8-bit instruction


_PROCESSORS = {
    "avx512vnni": _Processor(16, 6, 4, 255, "llvm.x86.avx512.vpdpbusd.512"),
    "avxvnni": _Processor(8, 6, 2, 255, "llvm.x86.avx512.vpdpbusd.256"),
    "avx2": _Processor(8, 4, 2, 127, "llvm.x86.avx2.pmadd.ub.sw"),
    "dotprod": _Processor(4, 6, 4, 127, "llvm.aarch64.neon.sdot.v4i32.v16i8"),
}


def _processor() -> _Processor:
    features = config.CPU_FEATURES
    if features is None:
        try:
            features = get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM can't tell on every system
            features = ""
    found = (processor for name, processor in _PROCESSORS.items() if f"+{name}" in features.split(","))
    return next(found, _Processor(4, 4, 2, 255, ""))


_THIS = _processor()
ROWS, COLUMNS, TOP_LEVEL = _THIS.rows, _THIS.lanes * _THIS.registers, _THIS.top_level


def in_panels(matrix: np.ndarray) -> np.ndarray:
    """Lay a right-hand matrix out in the order in which tiles read it, padded with zeros.

    Floats become [panel, row, column]; 8-bit values become [panel, quad, column, row of the quad].
    """
    quad = QUAD if matrix.dtype == np.int8 else 1
    padded = np.pad(matrix, ((0, -len(matrix) % quad), (0, -matrix.shape[1] % COLUMNS)))
    return padded.reshape(len(padded) // quad, quad, -1, COLUMNS).transpose(2, 0, 3, 1).ravel()


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    prototype = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), arguments)


def _add_quad_products(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    """Add to each lane the dot product of its four unsigned bytes of `left` with its four signed bytes of `right`."""
    lanes = _THIS.lanes
    if "vpdpbusd" in _THIS.dot:
        return _call(builder, _THIS.dot, sums.type, sums, left, right)
    left, right = (builder.bitcast(side, ir.VectorType(_I8, QUAD * lanes)) for side in (left, right))
    if "sdot" in _THIS.dot:
        return _call(builder, _THIS.dot, sums.type, sums, left, right)
    if _THIS.dot:
        pairs = _call(builder, _THIS.dot, ir.VectorType(_I16, 2 * lanes), left, right)
        return builder.add(
            sums, _call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pairs, pairs.type([1] * 2 * lanes))
        )
    wide = ir.VectorType(_I32, QUAD * lanes)
    products = builder.mul(builder.zext(left, wide), builder.sext(right, wide))
    for first in range(QUAD):
        picked = sums.type(list(range(first, QUAD * lanes, QUAD)))
        sums = builder.add(sums, builder.shuffle_vector(products, products, picked))
    return sums


def _address(builder: Any, start: Any, row: Any, stride: Any, column: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(start, [builder.add(builder.mul(row, stride), column)]), kind.as_pointer())


def _generate_tile(rows: int, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    exact, lanes = signature.args[2].dtype == types.float32, _THIS.lanes
    word = ir.FloatType() if exact else _I32
    vector, floats = ir.VectorType(word, lanes), ir.VectorType(ir.FloatType(), lanes)
    arrays = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 2, 5))
    left, right, out = (builder.bitcast(array.data, word.as_pointer()) for array in arrays)
    _, left_stride, _, right_stride, depth, _, out_stride, ahead, pace = arguments
    address, columns = partial(_address, builder), [_I64(lanes * register) for register in range(_THIS.registers)]
    sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in columns] for _ in range(rows)]
    with cgutils.for_range(builder, depth) as loop:
        later = address(builder.bitcast(right, _I8.as_pointer()), loop.index, pace, ahead, _I8)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), later, _I32(0), _I32(2), _I32(1))
        panel = [builder.load(address(right, loop.index, right_stride, at, vector), align=4) for at in columns]
        for row in range(rows):
            value = builder.load(address(left, _I64(row), left_stride, loop.index, word), align=4)
            first = builder.insert_element(vector(None), value, _I32(0))
            spread = builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)(None))
            for total, weights in zip(sums[row], panel, strict=True):
                if exact:
                    new = _call(builder, f"llvm.fmuladd.v{lanes}f32", vector, spread, weights, builder.load(total))
                else:
                    new = _add_quad_products(builder, builder.load(total), spread, weights)
                builder.store(new, total)
    for row in range(rows):
        for total, at in zip(sums[row], columns, strict=True):
            value = builder.load(total) if exact else builder.sitofp(builder.load(total), floats)
            builder.store(value, address(out, _I64(row), out_stride, at, floats), align=4)


def _tile(rows: int) -> Any:
    def typed(
        typing_context: Any,
        left: Any,
        left_stride: Any,
        right: Any,
        right_stride: Any,
        depth: Any,
        out: Any,
        out_stride: Any,
        ahead: Any,
        pace: Any,
    ) -> Any:
        count = types.intp
        return types.void(left, count, right, count, count, out, count, count, count), partial(_generate_tile, rows)

    return intrinsic(typed)


multiply_tile, multiply_half_tile = _tile(ROWS), _tile(ROWS // 2)
"""Write one tile of `left @ right` at the start of `out`, as floats. Only kernels can call these.

The arguments are `left, left_stride, right, right_stride, depth, out, out_stride, ahead, pace`.
The arrays say only where each matrix starts, and must have room for a whole tile. `depth` and the strides between
rows count words of 32 bits: floats, or quads if `right` is of int8, when `left` holds unsigned bytes. Meanwhile
the memory from `ahead` bytes past the start of `right` is fetched into the cache, `pace` bytes for each word.
"""
