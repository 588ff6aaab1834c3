"""The two ways in which functions are compiled."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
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

    numba's cache notices edits to the function's own file only, though helpers and constants from other files are
    compiled in. The cache entry is named after the function, so the name gets a checksum of those too.
    """
    function.__qualname__ += f"_{_checksum(function.__module__):08x}"
    return njit(cache=True, nogil=True, error_model="numpy")(function)


def inner(function: F) -> F:
    """Compile a helper that only kernels call. It can't allocate, and so pays for no reference counting."""
    return njit(_nrt=False, forceinline=True, error_model="numpy", no_cpython_wrapper=True)(function)


@cache
def _checksum(name: str) -> int:
    """Of a module's source, and of the imported helpers and constants that its kernels could compile in."""
    module = sys.modules[name]
    parts = [Path(str(module.__file__)).read_bytes()]
    for key, value in list(vars(module).items()):
        if type(value).__module__.startswith("numba") and (home := getattr(value, "__module__", "")) != name:
            parts.append(b"%d" % _checksum(home) if home.startswith("wordlattice") else b"")
        elif isinstance(value, np.ndarray):
            parts.append(value.tobytes())
        elif isinstance(value, int | float | np.generic | np.dtype) or type(value) is tuple:
            parts.append(f"{key}={value!r}".encode())
        elif isinstance(value, type) and issubclass(value, tuple):
            parts.append(repr(getattr(value, "_fields", ())).encode())
    return zlib.crc32(b"\0".join(parts))
