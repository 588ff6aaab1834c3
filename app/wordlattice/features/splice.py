"""Features that are a linear function of a frame and its neighbours: deltas, splicing and LDA."""

from dataclasses import dataclass, replace

import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput


def with_context(features: Floats, first: int, end: int) -> Floats:
    """The frames from `first` up to `end`, where the first and the last frame repeat without end."""
    return features.take(np.arange(first, end), 0, mode="clip")


@dataclass(frozen=True, slots=True, eq=False)
class Splice:
    """An affine function of a frame and its neighbours."""

    left: int
    right: int
    matrix: Floats  # [value of a frame from -left to right, output]
    offset: Floats  # [output]

    @staticmethod
    def stacking(width: int, left: int, right: int) -> "Splice":
        """Put a frame and its neighbours side by side, as Kaldi's `splice-feats` does."""
        size = width * (left + 1 + right)
        return Splice(left, right, np.eye(size, dtype=np.float32), np.zeros(size, np.float32))

    @staticmethod
    def deltas(width: int, order: int, window: int) -> "Splice":
        """The features, their slope over `window` frames on each side, the slope of that, and so on."""
        slope, filters = np.arange(-window, window + 1) / (2 * np.square(np.arange(window + 1)).sum()), [np.ones(1)]
        for _ in range(order):
            filters.append(np.convolve(filters[-1], slope))
        reach = order * window
        taps = np.column_stack([np.pad(weights, reach - len(weights) // 2) for weights in filters])
        matrix = np.kron(taps, np.eye(width)).astype(np.float32)
        return Splice(reach, reach, matrix, np.zeros(matrix.shape[1], np.float32))

    @property
    def width(self) -> int:
        """The values of each output frame."""
        return len(self.offset)

    def then(self, transform: np.ndarray) -> "Splice":
        """This, followed by a Kaldi transform: a row for each output, and perhaps a last column of offsets."""
        if transform.shape[1] - self.width not in (0, 1):
            raise InvalidInput(
                f"it takes {transform.shape[1]} values, but the feature and splice settings give {self.width}"
            )
        linear, offset = transform[:, : self.width].T, transform[:, self.width :].sum(1)
        return replace(
            self, matrix=(self.matrix @ linear).astype("f4"), offset=(self.offset @ linear + offset).astype("f4")
        )

    def __call__(self, features: Floats, first: int, end: int) -> Floats:
        """The output for the frames from `first` up to `end`."""
        rows = np.arange(first, end)[:, None] + np.arange(-self.left, self.right + 1)
        return features.take(rows, 0, mode="clip").reshape(len(rows), -1) @ self.matrix + self.offset
