"""Maps large read-only arrays from files, so that every process that serves a model shares one copy."""

import mmap
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from wordlattice.core.arrays import readonly


def paged_in(array: np.ndarray) -> np.ndarray:
    """Touch every page of a mapped array, in order. Left to the first requests, they would be read one at a time."""
    array.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE].sum()
    return array


def mapped(path: Path, dtype: DTypeLike) -> np.ndarray:
    """Map a file of raw values."""
    return readonly(paged_in(np.memmap(path, dtype, "r")))
