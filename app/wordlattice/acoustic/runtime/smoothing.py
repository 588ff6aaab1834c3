"""Evens out the channels of a product before it is rounded to 8 bits, as in SmoothQuant (Xiao et al., 2023)."""

import numpy as np

from wordlattice.core.arrays import Floats


def smoothing_gains(matrix: Floats, inputs: Floats) -> Floats:
    """[channel] What to multiply the inputs of `inputs @ matrix` by, and divide its rows by, to make both as large."""
    return np.sqrt(_sizes(matrix.T, 0.001) / _sizes(inputs, 0.2))  # a channel that is silent here may not always be


def _sizes(rows: Floats, margin: float) -> Floats:
    """[column] Its root mean square, raised by a share of the typical one."""
    sizes = np.sqrt(np.square(rows).mean(0))
    return sizes + margin * np.median(sizes) + np.float32(1e-12)
