"""What an observation model's network is fed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from wordlattice.core.arrays import Floats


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
    window_type: Literal["povey", "hamming", "hanning", "rectangular", "blackman"] = "povey"
    full_scale: float = 32768.0  # Kaldi reads 16-bit samples as they are; lhotse and torchaudio users often have 1

    def fits(self, rate: int) -> bool:
        """The feature library aborts the process on options that don't."""
        top = self.high_freq if self.high_freq > 0 else rate / 2 + self.high_freq
        lengths = (self.frame_length_ms * rate / 1000, self.frame_shift_ms * rate / 1000)
        bins_fit = 3 <= self.num_mel_bins <= 1024 and 0 <= self.low_freq < top <= rate / 2
        return bins_fit and min(lengths) >= 2 and max(lengths) <= rate and 0 <= self.preemphasis <= 1


def filterbanks(samples: Floats, rate: int, settings: Fbank) -> Floats:
    import kaldi_native_fbank as knf

    options = knf.FbankOptions()
    frame, mel = options.frame_opts, options.mel_opts
    frame.samp_freq, frame.dither, frame.preemph_coeff = rate, 0.0, settings.preemphasis
    frame.frame_length_ms, frame.frame_shift_ms = settings.frame_length_ms, settings.frame_shift_ms
    frame.snip_edges, frame.window_type = settings.snip_edges, settings.window_type
    mel.num_bins, mel.low_freq, mel.high_freq = settings.num_mel_bins, settings.low_freq, settings.high_freq
    computer = knf.OnlineFbank(options)
    computer.accept_waveform(rate, samples * np.float32(settings.full_scale))
    computer.input_finished()
    frames = [computer.get_frame(number) for number in range(computer.num_frames_ready)]
    return np.array(frames, np.float32).reshape(-1, settings.num_mel_bins)


def standardized(values: Floats) -> Floats:
    """Zero mean and unit variance over time."""
    return (values - values.mean(0)) / np.sqrt(values.var(0) + np.float32(1e-7))
