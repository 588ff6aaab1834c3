"""Operations on one row of a network's activations, written so that the compiler vectorises them."""

from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from wordlattice.acoustic.runtime.tiles import TOP_LEVEL
from wordlattice.core.arrays import Bytes, Floats
from wordlattice.jit.compile import f32, kernel

F = TypeVar("F")
_RUN = 16
_int32: Any = np.int32


def vectorized(function: F) -> F:
    """Compile a helper of kernels whose sums may be reordered. It can't allocate, and takes only finite values."""
    return njit(_nrt=False, fastmath=True, error_model="numpy", no_cpython_wrapper=True)(function)


def _extreme(name: str) -> Any:
    """The larger or smaller of two floats. With numba's own `max` and `min`, a loop isn't vectorised."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        real = ir.FloatType()
        function = builder.module.declare_intrinsic(name, [real], ir.FunctionType(real, [real, real]))
        return builder.call(function, arguments, fastmath=["fast"])

    return intrinsic(lambda typing_context, one, other: (types.float32(types.float32, types.float32), generate))


larger, smaller = _extreme("llvm.maxnum"), _extreme("llvm.minnum")


@vectorized
def rounded_up(count: int, multiple: int) -> int:
    """The least multiple that is no less than the count."""
    return (count + multiple - 1) // multiple * multiple


@vectorized
def _exp(x: float) -> float:
    """e^x to six digits, as a power of two times a polynomial in what remains."""
    power = smaller(larger(x * f32(1.442695041), f32(-60)), f32(60))
    whole = np.rint(power)
    rest = power - whole
    series = f32(0.0096755413) + rest * f32(0.0013276472)
    series = f32(0.2402211972) + rest * (f32(0.0555071327) + rest * series)
    series = f32(1.0000000717) + rest * (f32(0.6931469671) + rest * series)
    return series * _int32((_int32(whole) + 127) << 23).view(np.float32)


@vectorized
def gate(values: Floats, gates: Floats, out: Floats) -> None:
    """Write `values * sigmoid(gates)`: a gated linear unit, or the swish activation if the two are the same."""
    for i in range(len(out)):
        out[i] = values[i] / (f32(1) + _exp(-gates[i]))


@vectorized
def copy(values: Floats, out: Floats) -> None:
    """Fill `out` from the start of `values`."""
    for i in range(len(out)):
        out[i] = values[i]


@vectorized
def add_product(one: Floats, other: Floats, out: Floats) -> None:
    """Add `one * other` to `out`."""
    for i in range(len(out)):
        out[i] += one[i] * other[i]


@vectorized
def standardize(values: Floats, out: Floats) -> None:
    """Write the values with mean 0 and variance 1: layer normalisation, before its gain and bias."""
    count, total, squares = len(out), f32(0), f32(0)
    for i in range(count):
        total += values[i]
    mean = total / f32(count)
    for i in range(count):
        squares += (values[i] - mean) * (values[i] - mean)
    scale = f32(1) / np.sqrt(squares / f32(count) + f32(1e-5))
    for i in range(count):
        out[i] = (values[i] - mean) * scale


@vectorized
def exponentiate(logits: Floats, more: Floats) -> float:
    """Replace the logits by the softmax of `logits + more`, not yet divided by its sum, which is returned."""
    top, total = f32(-1e30), f32(0)
    for i in range(len(logits)):
        logits[i] += more[i]
        top = larger(top, logits[i])
    for i in range(len(logits)):
        logits[i] = _exp(logits[i] - top)
        total += logits[i]
    return total


@intrinsic  # type: ignore[untyped-decorator]
def _butterfly(typing_context: Any, values: Any, at: Any, stride: Any) -> Any:
    """Multiply four runs of `_RUN` values, `stride` apart, by the orthonormal Hadamard matrix of order 4."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        run, (array, at, stride) = ir.VectorType(ir.FloatType(), _RUN), arguments
        data = context.make_array(signature.args[0])(context, builder, array).data
        starts = (builder.add(at, builder.mul(stride, stride.type(number))) for number in range(4))
        places = [builder.bitcast(builder.gep(data, [start]), run.as_pointer()) for start in starts]
        runs = [builder.load(place, align=4) for place in places]
        for _ in range(2):
            runs = [combine(*pair) for combine in (builder.fadd, builder.fsub) for pair in (runs[:2], runs[2:])]
        for result, place in zip(runs, places, strict=True):
            builder.store(builder.fmul(result, run([0.5] * _RUN)), place, align=4)

    return types.void(values, types.intp, types.intp), generate


@vectorized
def rotate(values: Floats) -> None:
    """Spread each value over many, by as much of a fast Walsh-Hadamard transform as their number allows.

    Dot products stay as they are if both sides are rotated, but no outlier is left to take up the range of 8 bits, as
    in QuaRot (Ashkboos et al., 2024).
    """
    stride = _RUN
    while len(values) % (4 * stride) == 0 and stride < len(values):
        for block in range(0, len(values), 4 * stride):
            for at in range(block, block + stride, _RUN):
                _butterfly(values, at, stride)
        stride *= 4


@kernel
def rotate_rows(matrix: Floats) -> None:
    """Apply `rotate` to each row."""
    for row in range(len(matrix)):
        rotate(matrix[row])


@vectorized
def quantize(values: Floats, centre: Floats, gain: Floats, levels: Bytes) -> tuple[float, float]:
    """Rotate `(values - centre) * gain`, and round it to even levels. Returns the value of level 0, and the step."""
    low, high = f32(0), f32(1e-20)
    for i in range(len(values)):
        values[i] = (values[i] - centre[i]) * gain[i]
    rotate(values)
    for i in range(len(values)):
        low, high = smaller(low, values[i]), larger(high, values[i])
    scale = f32(TOP_LEVEL) / (high - low)
    for i in range(len(values)):
        levels[i] = _int32((values[i] - low) * scale + f32(0.5))
    return low, f32(1) / scale
