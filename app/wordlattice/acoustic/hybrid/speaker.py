"""What a Kaldi model has learnt of a speaker, and the text in which a client carries that between requests."""

import base64
import binascii
from dataclasses import dataclass

import numpy as np

from wordlattice.acoustic.hybrid.fmllr import FmllrStats
from wordlattice.acoustic.hybrid.ivector import IvectorStats
from wordlattice.core.arrays import Doubles
from wordlattice.core.errors import InvalidInput

_FORMAT = "1"
_MOST_FRAMES = 1e9
_LARGEST_FEATURE = 1e4
_ROUNDING = 1e-4


@dataclass(slots=True)
class Speaker:
    """Statistics of a speaker's frames. Those that the model doesn't use are None."""

    cmvn: Doubles | None = None
    ivector: IvectorStats | None = None
    fmllr: FmllrStats | None = None
    transform: Doubles | None = None  # fMLLR's, once that is settled
    settled: bool = False  # whether all the speaker's recordings were heard beforehand

    def _arrays(self) -> list[Doubles]:
        return [*([] if self.cmvn is None else [self.cmvn]), *(self.ivector or ()), *(self.fmllr or ())]

    def text(self, model: str) -> str:
        """The statistics as URL-safe text, stamped with their model's fingerprint."""
        values = np.concatenate([np.zeros(0), *(array.ravel() for array in self._arrays())]).astype("<f4")
        return f"{_FORMAT}.{model}.{base64.urlsafe_b64encode(values.tobytes()).decode().rstrip('=')}"

    def restore(self, text: str, model: str) -> None:
        """Fill these empty statistics from a `text`, which anyone may have written. Raises `InvalidInput`."""
        version, _, rest = text.strip().partition(".")
        stamp, _, payload = rest.partition(".")
        if version != _FORMAT or not stamp:
            raise InvalidInput("`adaptation` is not one that a reply gave; ask for a first one with include=adaptation")
        if stamp != model:
            raise InvalidInput("`adaptation` came from another model; ask for a new one with include=adaptation")
        arrays, damaged = self._arrays(), InvalidInput("`adaptation` is cut short or damaged; send it as it came")
        size = 4 * sum(array.size for array in arrays)
        if len(payload) != -(-4 * size // 3):
            raise damaged
        try:
            values = np.frombuffer(base64.b64decode(payload + "=" * (-len(payload) % 4), "-_", validate=True), "<f4")
        except (binascii.Error, ValueError):
            raise damaged from None
        if 4 * len(values) != size or not np.isfinite(values).all():
            raise damaged
        for array in arrays:
            array[...], values = values[: array.size].reshape(array.shape), values[array.size :]
        if not self._is_possible():
            raise damaged

    def _is_possible(self) -> bool:
        """Whether frames of ordinary size could have given these statistics. Others might make the scores overflow."""
        for cmvn in (self.cmvn, self.ivector and self.ivector.cmvn):
            if isinstance(cmvn, np.ndarray):
                count, (sums, squares) = cmvn[0, -1], cmvn[:, :-1]
                if not (
                    0 <= count <= _MOST_FRAMES and 0 <= squares.min() <= squares.max() <= count * _LARGEST_FEATURE**2
                ):
                    return False
                if (sums * sums > count * squares * (1 + _ROUNDING)).any():
                    return False
        if self.ivector:
            counts, sums = self.ivector.counts, self.ivector.sums
            if counts.sum() > _MOST_FRAMES or (np.abs(sums).max(1) > counts * _LARGEST_FEATURE + _ROUNDING).any():
                return False
        return not self.fmllr or 0 <= self.fmllr.frames[0] <= _MOST_FRAMES
