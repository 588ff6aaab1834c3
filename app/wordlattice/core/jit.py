"""The two ways in which functions are compiled."""

import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# Casts for compiled code, where numba and not mypy decides what mixes with what.
f32: Any = np.float32
i64: Any = np.int64
u64: Any = np.uint64  # an unsigned index needs no check for wrap-around


def kernel(function: F) -> F:
    """Compile a function that Python calls: without the GIL, and cached on disk.

    numba's cache notices edits to the function's own file only. The cache entry is named after the function, so the
    name gets a checksum of every other file whose compiled helpers are in reach.
    """
    checksum = 0
    for module in sorted(_helper_modules(function.__module__, set())):
        checksum = zlib.crc32(Path(str(sys.modules[module].__file__)).read_bytes(), checksum)
    function.__qualname__ += f"_{checksum:08x}"
    return njit(cache=True, nogil=True, error_model="numpy")(function)


def inner(function: F) -> F:
    """Compile a helper that only kernels call. It can't allocate, and so pays for no reference counting."""
    return njit(_nrt=False, forceinline=True, error_model="numpy", no_cpython_wrapper=True)(function)


def _helper_modules(module: str, found: set[str]) -> set[str]:
    for value in list(vars(sys.modules[module]).values()):
        compiled = type(value).__module__.startswith("numba.")
        origin = value.__wrapped__.__module__ if compiled and hasattr(value, "__wrapped__") else module
        if origin.startswith("wordlattice.") and origin != module and origin not in found:
            found.add(origin)
            _helper_modules(origin, found)
    return found
