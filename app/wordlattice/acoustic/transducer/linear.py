"""A linear layer with 8-bit weights, for kernels that apply it to a few rows at a time.

Such a product is bound by reading the weights, so they are small and laid out in the order of their use. Inputs are
rounded to 16 bits and summed as integers, so a row's result never depends on the rows beside it.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from wordlattice.core.arrays import Floats, readonly
from wordlattice.jit.compile import f32, kernel

TILE = 64
"""The outputs that are computed together. A layer's outputs are padded to a multiple of it."""
_LANES, _MOST_ROWS = 16, 4
_I8, _I16, _I32 = map(ir.IntType, (8, 16, 32))


class Linear(NamedTuple):
    """Weights rounded to 8 bits, with a scale for each output."""

    weights: NDArray[np.int8]  # [tile, pair of inputs, output of the tile, input of the pair]
    scale: Floats  # [output]
    bias: Floats  # [output]

    @staticmethod
    def of(weights: np.ndarray, bias: np.ndarray) -> "Linear":
        """Round a matrix of outputs x inputs."""
        more_outputs, more_inputs = -len(weights) % TILE, weights.shape[1] % 2
        weights = np.pad(weights.astype(np.float32), ((0, more_outputs), (0, more_inputs)))
        scale = np.maximum(np.abs(weights).max(1), 1e-20) / 127
        tiles = np.rint(weights / scale[:, None]).reshape(len(weights) // TILE, TILE, -1, 2).transpose(0, 2, 1, 3)
        return Linear(readonly(tiles, "i1"), readonly(scale, "f4"), readonly(np.pad(bias, (0, more_outputs)), "f4"))


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _tile_sums(typing_context: Any, weights: Any, inputs: Any, sums: Any, rows: Any) -> Any:
    """Set `sums[row, output]` to the products of one tile of `weights` with the first `rows` of `inputs`.

    It is generic LLVM code, in the pattern that becomes a multiply-add of 16-bit pairs (`vpdpwssd`, `pmaddwd`).
    """
    count = rows.literal_value
    total, wide = ir.VectorType(_I32, _LANES), ir.VectorType(_I32, 2 * _LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        tile, given, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        pairs = builder.extract_value(tile.shape, 0)
        packed = builder.bitcast(tile.data, ir.VectorType(_I8, 2 * _LANES).as_pointer())
        paired = builder.bitcast(given.data, _I32.as_pointer())
        parts = TILE // _LANES
        running = [cgutils.alloca_once_value(builder, total(None)) for _ in range(count * parts)]
        with cgutils.for_range(builder, pairs) as loop:
            first, factors = builder.mul(loop.index, pairs.type(parts)), []
            for part in range(parts):
                address = builder.gep(packed, [builder.add(first, pairs.type(part))])
                factors.append(builder.sext(builder.load(address, align=1), wide))
            for row in range(count):
                at = builder.add(builder.mul(pairs, pairs.type(row)), loop.index)
                pair = builder.insert_element(total(None), builder.load(builder.gep(paired, [at]), align=2), _I32(0))
                spread = builder.shuffle_vector(pair, pair, total(None))
                spread = builder.sext(builder.bitcast(spread, ir.VectorType(_I16, 2 * _LANES)), wide)
                for factor, slot in zip(factors, running[row * parts :], strict=False):
                    products = builder.mul(factor, spread)
                    even, odd = (
                        builder.shuffle_vector(products, products, total(list(range(side, 2 * _LANES, 2))))
                        for side in (0, 1)
                    )
                    builder.store(builder.add(builder.load(slot), builder.add(even, odd)), slot)
        results = builder.bitcast(out.data, total.as_pointer())
        for at, slot in enumerate(running):
            builder.store(builder.load(slot), builder.gep(results, [_I32(at)]), align=4)

    return types.void(weights, inputs, sums, rows), generate


@kernel
def apply_linear(layer: Linear, inputs: Floats, outputs: Floats, add: bool | np.bool_) -> None:
    """Apply the layer to each row of `inputs`, and write the result into that row of `outputs`, or `add` it."""
    rows, width = len(inputs), 2 * layer.weights.shape[1]
    limit = f32(min(32767, (2**31 - 1) // (127 * width) - 1))  # so that no sum overflows
    rounded, step = np.zeros((rows, width), np.int16), np.empty(rows, np.float32)
    for row in range(rows):
        bits, largest = inputs[row].view(np.int32), np.int32(0)  # compared as integers, the loop is vectorised
        for at in range(len(bits)):
            largest = max(largest, np.int32(bits[at] & 0x7FFFFFFF))
        step[row] = max(np.int32(largest).view(np.float32), f32(1e-20)) / limit
        inverse = f32(1) / step[row]
        for at in range(len(bits)):
            rounded[row, at] = np.int16(np.int32(np.rint(inputs[row, at] * inverse)))
    sums = np.empty((_MOST_ROWS, TILE), np.int32)
    for tile in range(len(layer.weights)):
        weights, scale, bias = layer.weights[tile], layer.scale[tile * TILE :], layer.bias[tile * TILE :]
        for first in range(0, rows, _MOST_ROWS):
            count = min(rows - first, _MOST_ROWS)
            if count == 1:
                _tile_sums(weights, rounded[first:], sums, 1)
            elif count == 2:
                _tile_sums(weights, rounded[first:], sums, 2)
            elif count == 3:
                _tile_sums(weights, rounded[first:], sums, 3)
            else:
                _tile_sums(weights, rounded[first:], sums, 4)
            for row in range(count):
                out, size = outputs[first + row, tile * TILE :], step[first + row]
                for at in range(TILE):
                    value = f32(sums[row, at]) * size * scale[at] + bias[at]
                    out[at] = out[at] + value if add else value
