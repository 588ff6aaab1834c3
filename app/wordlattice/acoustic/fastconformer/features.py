"""NeMo's log-mel features, as `ParakeetFeatureExtractor` in `transformers` computes them."""

from typing import Any

import numpy as np

from wordlattice.core.arrays import Doubles, Floats, Ints, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.jit.compile import f32, kernel

_FLOOR = np.float32(2**-24)
_BLOCK = 128  # frames whose spectra stay in the cache


class LogMels:
    """From samples to a row for each 10 ms, with each bin standardised over the whole input."""

    def __init__(self, settings: dict[str, Any], bins: int) -> None:
        self.sample_rate: int = settings.get("sampling_rate", 16000)
        self.hop: int = settings.get("hop_length", 160)
        self._emphasis = np.float32(settings.get("preemphasis", 0.97) or 0)
        size, length = settings.get("n_fft", 512), settings.get("win_length", 400)
        self._window = np.pad(np.hanning(length), ((size - length) // 2, (size - length + 1) // 2)).astype(np.float32)
        banks = _slaney_banks(bins, size, self.sample_rate) * size**2
        self._banks = readonly(banks, np.float32)
        self._spans = readonly(np.c_[(banks > 0).argmax(1), (banks > 0).sum(1)], np.int32)

    def __call__(self, samples: Floats) -> Floats:
        size, frames = len(self._window), max(len(samples) // self.hop, 2)
        padded = np.zeros(len(samples) + size + 2 * self.hop, np.float32)
        mels = np.empty((frames, len(self._banks)), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            padded[size // 2 :][: len(samples)] = samples
            padded[size // 2 + 1 :][: len(samples[1:])] -= self._emphasis * samples[:-1]
            cut = np.lib.stride_tricks.sliding_window_view(padded, size)[:: self.hop][:frames]
            for first in range(0, frames, _BLOCK):
                spectra = np.fft.rfft(cut[first : first + _BLOCK] * self._window, norm="forward")  # stays in float32
                _mel_energies(spectra.view(np.float32), self._banks, self._spans, mels[first : first + _BLOCK])
            np.log(mels + _FLOOR, out=mels)
        if not np.isfinite(mels).all():
            raise InvalidInput("the audio's samples lie far outside -1..1, and its spectrum overflows")
        mels -= mels.mean(0, np.float64).astype(np.float32)
        mels /= np.sqrt(np.square(mels).sum(0) / np.float32(frames - 1)) + np.float32(1e-5)
        return mels


def _slaney_banks(bins: int, size: int, rate: int) -> Doubles:
    """[bin, frequency] Triangles of equal area, evenly spaced on a scale that turns logarithmic at 1 kHz."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(rate / 2000) / step, bins + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))[:, None]
    low, centre, high, hertz = edges[:-2], edges[1:-1], edges[2:], np.fft.rfftfreq(size, 1 / rate)
    return np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre)).clip(0) * 2 / (high - low)


@kernel
def _mel_energies(spectra: Floats, banks: Floats, spans: Ints, out: Floats) -> None:
    """Weigh each frame's power spectrum by each bank.

    `spectra` is [frame, real and imaginary part of each frequency]; `spans` is [bin, first frequency and their count].
    """
    for frame in range(len(spectra)):
        for mel in range(len(banks)):
            total = f32(0)
            for at in range(spans[mel, 0], spans[mel, 0] + spans[mel, 1]):
                real, imaginary = spectra[frame, 2 * at], spectra[frame, 2 * at + 1]
                total += banks[mel, at] * (real * real + imaginary * imaginary)
            out[frame, mel] = total
