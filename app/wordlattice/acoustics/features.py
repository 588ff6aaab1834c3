"""What an observation model's network is fed."""

from dataclasses import asdict, dataclass

import numpy as np

from wordlattice.acoustics.mel import FULL_SCALE, FbankOptions, MelFeatures, Window
from wordlattice.core.arrays import Floats
from wordlattice.core.validation import check


@dataclass(frozen=True, slots=True)
class Fbank:
    """Kaldi's log mel filterbank options, with its defaults except for the number of bins. There is no dither."""

    num_mel_bins: int = 80
    frame_length_ms: float = 25.0
    frame_shift_ms: float = 10.0
    low_freq: float = 20.0
    high_freq: float = 0.0
    preemphasis: float = 0.97
    snip_edges: bool = True
    window_type: Window = "povey"
    full_scale: float = FULL_SCALE  # lhotse and torchaudio users often have 1

    def at(self, rate: int) -> MelFeatures:
        names = {
            "frame_length_ms": "frame_length",
            "frame_shift_ms": "frame_shift",
            "preemphasis": "preemphasis_coefficient",
        }
        values = {names.get(name, name): value for name, value in asdict(self).items() if name != "full_scale"}
        return MelFeatures(
            check(FbankOptions, values | {"sample_frequency": rate, "dither": 0}, "setting"), self.full_scale
        )


def standardized(values: Floats) -> Floats:
    """Zero mean and unit variance over time."""
    return (values - values.mean(0)) / np.sqrt(values.var(0) + np.float32(1e-7))
