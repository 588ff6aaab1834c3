"""Runs a network whose output depends on a fixed span of frames, piece by piece."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wordlattice.acoustics.runtime import Network
from wordlattice.acoustics.splicing import with_context
from wordlattice.core.arrays import Floats

PIECE_FRAMES = 256
"""Of output. Each piece computes its context again, so longer ones waste less."""
_ROUNDED_TO = 8  # the runtime generates code for each length that it sees


@dataclass(frozen=True, slots=True, eq=False)
class TdnnScorer:
    """The network takes rows of features from `left` before its first output to `right` after its last.

    If it has a second input, that takes an i-vector for each of those rows.
    """

    network: Network
    left: int
    right: int
    subsampling: int

    def __call__(self, features: Floats, ivector: Floats | None) -> Iterator[Floats]:
        frames = -(-len(features) // self.subsampling)
        for first in range(0, frames, PIECE_FRAMES):
            count = min(PIECE_FRAMES, frames - first)
            last = first + count + -count % _ROUNDED_TO - 1
            rows = with_context(
                features, first * self.subsampling - self.left, last * self.subsampling + self.right + 1
            )
            yield self.network.run([rows] if ivector is None else [rows, np.tile(ivector, (len(rows), 1))])[:count]
