"""Array aliases, and small helpers for flat arrays."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

T = TypeVar("T")

Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Records = NDArray[np.void]
"""An array of a structured dtype. Each dtype that modules share has an alias of this beside it."""


def readonly(values: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A contiguous, read-only view.

    numba compiles a kernel anew for each mix of writable and read-only arguments, so arrays that are sometimes
    memory-mapped must be read-only always.
    """
    array = np.ascontiguousarray(values, dtype)
    if array.flags.writeable:
        array = array.view()
        array.setflags(write=False)
    return array


@overload
def with_capacity(attempt: Callable[[int], T | None], start: int, *, factor: int = 8) -> T: ...
@overload
def with_capacity(attempt: Callable[[int], T | None], start: int, limit: int, *, factor: int = 8) -> T | None: ...
def with_capacity(attempt: Callable[[int], T | None], start: int, limit: int = 1 << 62, *, factor: int = 8) -> T | None:
    """Call `attempt` with a growing capacity until it returns something. None if even `limit` is too little.

    Kernels fill arrays that they are given, so work of unknown size is simply begun again with larger ones.
    """
    capacity = min(start, limit)
    while (result := attempt(capacity)) is None and capacity < limit:
        capacity = min(factor * capacity, limit)
    return result


def offsets_of(lengths: Any) -> Longs:
    """Where each of several runs laid end to end starts, and then where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Any, lengths: Any) -> Longs:
    """The concatenation of `arange(start, start + length)` for each pair."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def code_points(texts: Sequence[str]) -> tuple[Ints, Longs]:
    """The texts' characters laid end to end, and their offsets."""
    return np.frombuffer("".join(texts).encode("utf-32-le"), np.int32), offsets_of(list(map(len, texts)))


def records(dtype: np.dtype, *columns: Any) -> Records:
    """A record array from its columns, which broadcast against each other."""
    arrays = np.broadcast_arrays(*columns)
    result = np.empty(arrays[0].shape, dtype)
    for name, values in zip(dtype.names or (), arrays, strict=True):
        result[name] = values
    return result.reshape(-1)
