"""Kaldi's mel filterbank and MFCC features."""

import math
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from wordlattice.audio.resample import MIN_RATE
from wordlattice.audio.samples import Samples, Sound, all_samples
from wordlattice.core.arrays import Doubles, Floats, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.core.memory import GrowingClaim
from wordlattice.core.progress import report_progress
from wordlattice.core.validation import SettingsTable, check
from wordlattice.jit.compile import f32, inner, kernel, u64

Window = Literal["povey", "hamming", "hanning", "rectangular", "blackman", "sine"]
FULL_SCALE = 32768.0
"""Kaldi reads 16-bit samples as they are."""
_FLOOR = float(np.finfo(np.float32).eps)
_BLOCK = 128  # frames whose spectra stay in the cache
_READ = 16 * _BLOCK
_NOISE = 1 << 16  # places in the table of dither at which a frame can start


class FbankOptions(BaseModel):
    """The options of Kaldi's `compute-fbank-feats`, with its names and defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    sample_frequency: int = Field(16000, ge=MIN_RATE, le=192_000)
    frame_length: float = Field(25, gt=0, le=1000)
    frame_shift: float = Field(10, gt=0, le=1000)
    snip_edges: bool = True
    dither: float = Field(1, ge=0, le=FULL_SCALE)
    remove_dc_offset: bool = True
    preemphasis_coefficient: float = Field(0.97, ge=0, le=1)
    window_type: Window = "povey"
    blackman_coeff: float = 0.42
    round_to_power_of_two: bool = True
    num_mel_bins: int = Field(23, ge=3, le=1024)
    low_freq: float = Field(20, ge=0)
    high_freq: float = 0
    use_energy: bool = False
    raw_energy: bool = True
    energy_floor: float = 0
    htk_compat: bool = False
    use_power: bool = True
    use_log_fbank: bool = True

    @property
    def size(self) -> int:
        """The samples in a frame."""
        return int(self.sample_frequency * 0.001 * self.frame_length)

    @property
    def hop(self) -> int:
        """The samples from one frame to the next."""
        return int(self.sample_frequency * 0.001 * self.frame_shift)

    @property
    def top(self) -> float:
        """The highest frequency, in Hz."""
        return self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq

    @property
    def width(self) -> int:
        """The values for each frame."""
        return self.num_mel_bins + self.use_energy

    @model_validator(mode="after")
    def _suits_its_rate(self) -> "FbankOptions":
        if min(self.size, self.hop) < 2 or not self.low_freq < self.top <= self.sample_frequency / 2:
            raise ValueError(f"the filterbank settings don't suit a sample rate of {self.sample_frequency}")
        return self


class MfccOptions(FbankOptions):
    """The options of Kaldi's `compute-mfcc-feats`."""

    use_energy: bool = True
    num_ceps: int = Field(13, ge=1)
    cepstral_lifter: float = 22

    @property
    def width(self) -> int:
        """The values for each frame."""
        return self.num_ceps

    @model_validator(mode="after")
    def _has_enough_bins(self) -> "MfccOptions":
        if self.num_ceps > self.num_mel_bins:
            raise ValueError(f"there are {self.num_ceps} cepstra, but only {self.num_mel_bins} mel bins")
        return self


class MelFeatures:
    """From samples to a row for each frame. Dither comes from a fixed table, so equal audio gives equal features."""

    def __init__(self, options: FbankOptions, full_scale: float = FULL_SCALE) -> None:
        self.options, self._scale, size = options, f32(full_scale), options.size
        self._padded = 1 << (size - 1).bit_length() if options.round_to_power_of_two else size
        self._window = _window(options).astype(np.float32)
        self._banks = (_mel_banks(options, self._padded) * self._padded ** (1 + options.use_power)).astype(np.float32)
        self._cosines = _cosines(options).astype(np.float32) if isinstance(options, MfccOptions) else None
        self._noise = np.random.default_rng(0).standard_normal(_NOISE + size, np.float32) * f32(options.dither)

    def read(self, sound: Sound) -> Floats:
        """The features of a whole recording, whose samples are passed as they are used."""
        if not (isinstance(sound, Samples) and self.options.snip_edges):
            return self(all_samples(sound))
        size, hop, width = self.options.size, self.options.hop, self.options.width
        features, claim, frames = bytearray(), GrowingClaim(), 0
        while len(samples := sound.peek((_READ - 1) * hop + size)) >= size or not frames:
            report_progress()
            claim.reach(3 * 4 * width * max(sound.expected() // hop, frames + _READ))  # they are copied to normalise
            features += self(samples, frames).tobytes()
            frames = len(features) // (4 * width)
            sound.read(_READ * hop)
        return np.frombuffer(features, np.float32).reshape(frames, width)

    def __call__(self, samples: Floats, earlier: int = 0) -> Floats:
        """`earlier` counts the recording's frames before these, which places them in the table of dither."""
        size, hop, snip = self.options.size, self.options.hop, self.options.snip_edges
        frames = 1 + (len(samples) - size) // hop if snip else (len(samples) + hop // 2) // hop
        if frames < 1:
            least, rate = size if snip else hop - hop // 2, self.options.sample_frequency
            raise InvalidInput(f"the audio lasts {len(samples) / rate:.4f} s; the model needs {least / rate:.4f} s")
        features, samples = np.empty((frames, self.options.width), np.float32), readonly(samples, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for first in range(0, frames, _BLOCK):
                start = first * hop + (0 if snip else hop // 2 - size // 2)
                features[first : first + _BLOCK] = self._block(
                    samples, earlier + first, start, min(_BLOCK, frames - first)
                )
        if not np.isfinite(features).all():
            raise InvalidInput("the audio's samples lie far outside -1..1, and its spectrum overflows")
        return features

    def _block(self, samples: Floats, first: int, start: int, count: int) -> Floats:
        options, frames = self.options, np.zeros((count, self._padded), np.float32)
        emphasis, centred = f32(options.preemphasis_coefficient), options.remove_dc_offset
        energy = _cut(
            samples, first, start, options.hop, self._scale, self._noise, centred, emphasis, self._window, frames
        )
        power = _power(np.fft.rfft(frames, norm="forward").view(np.float32))  # unscaled, numpy works in doubles
        values = (power if options.use_power else np.sqrt(power)) @ self._banks
        if options.use_log_fbank:
            values = np.log(np.maximum(values, _FLOOR))
        if self._cosines is not None:
            values = values @ self._cosines
        if options.use_energy:
            energy = energy if options.raw_energy else np.square(frames).sum(1)
            energy = np.log(np.maximum(energy, max(_FLOOR, options.energy_floor)))
            values = np.column_stack((energy, values[:, self._cosines is not None :]))
        elif self._cosines is None:
            return values
        return np.roll(values, -1, 1) if options.htk_compat else values


def _window(options: FbankOptions) -> Doubles:
    angle, blackman = np.linspace(0, 2 * np.pi, options.size), options.blackman_coeff
    return {
        "povey": (0.5 - 0.5 * np.cos(angle)) ** 0.85,
        "hanning": 0.5 - 0.5 * np.cos(angle),
        "hamming": 0.54 - 0.46 * np.cos(angle),
        "sine": np.sin(angle / 2),
        "blackman": blackman - 0.5 * np.cos(angle) + (0.5 - blackman) * np.cos(2 * angle),
        "rectangular": np.ones(options.size),
    }[options.window_type]


def _mel_banks(options: FbankOptions, padded: int) -> Doubles:
    """[frequency, bin] Triangles of equal width on the mel scale."""
    mel = np.log1p(np.arange(padded // 2) * options.sample_frequency / padded / 700)
    low, top = math.log1p(options.low_freq / 700), math.log1p(options.top / 700)
    edges, step = np.linspace(low, top, options.num_mel_bins + 2, retstep=True)
    return np.maximum(1 - np.abs(mel[:, None] - edges[1:-1]) / step, 0)


def _cosines(options: MfccOptions) -> Doubles:
    """[bin, cepstrum] An orthonormal cosine transform, and the lifter."""
    bins, order, lifter = options.num_mel_bins, np.arange(options.num_ceps), options.cepstral_lifter
    cosines = math.sqrt(2 / bins) * np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, order))
    cosines[:, 0] /= 1 if options.htk_compat else math.sqrt(2)
    return cosines * (1 + lifter / 2 * np.sin(np.pi * order / lifter) if lifter else 1)


@inner
def _sum(values: Floats) -> float:
    """Four running sums, since one would wait for each addition."""
    one = two = three = four = f32(0)
    whole = len(values) // 4 * 4
    for at in range(0, whole, 4):
        one, two, three, four = one + values[at], two + values[at + 1], three + values[at + 2], four + values[at + 3]
    for at in range(whole, len(values)):
        one += values[at]
    return one + two + three + four


@kernel
def _cut(
    samples: Floats,
    first: int,
    start: int,
    hop: int,
    scale: float,
    noise: Floats,
    centred: bool,
    emphasis: float,
    window: Floats,
    frames: Floats,
) -> Floats:
    """Cut, dither, pre-emphasise and window frames, as Kaldi's `ExtractWindow` does.

    Fill each row with a frame that is ready for its transform. Returns their energies before pre-emphasis.
    """
    size, energies = u64(len(window)), np.empty(len(frames), np.float32)
    raw, squares = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(len(frames)):
        begin, dither = start + row * hop, u64((first + row) * 40503 % _NOISE)
        if begin >= 0 and begin + len(window) <= len(samples):
            for at in range(size):
                raw[at] = samples[u64(begin) + at]
        else:  # the recording is mirrored at its ends
            for outer in range(len(window)):
                place = (begin + outer) % (2 * len(samples))
                raw[outer] = samples[min(place, 2 * len(samples) - 1 - place)]
        for at in range(size):
            raw[at] = scale * raw[at] + noise[dither + at]
        mean = _sum(raw) / f32(size) if centred else f32(0)
        for at in range(size):
            raw[at] -= mean
            squares[at] = raw[at] * raw[at]
        frame, energies[row] = frames[row], _sum(squares)
        frame[0] = (raw[0] - emphasis * raw[0]) * window[0]
        for at in range(u64(1), size):
            frame[at] = (raw[at] - emphasis * raw[at - u64(1)]) * window[at]
    return energies


@kernel
def _power(spectra: Floats) -> Floats:
    """The power spectrum of each row, from real and imaginary parts in turn, without the highest frequency."""
    power = np.empty((len(spectra), spectra.shape[1] // 2 - 1), np.float32)
    for row in range(len(power)):
        spectrum, squares = spectra[row], power[row]
        for at in range(len(squares)):
            squares[at] = spectrum[2 * at] * spectrum[2 * at] + spectrum[2 * at + 1] * spectrum[2 * at + 1]
    return power


class Fbank(SettingsTable):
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
        """Make the feature extractor for audio at this rate."""
        names = {
            "frame_length_ms": "frame_length",
            "frame_shift_ms": "frame_shift",
            "preemphasis": "preemphasis_coefficient",
        }
        values = {names.get(name, name): value for name, value in self if name != "full_scale"}
        return MelFeatures(
            check(FbankOptions, values | {"sample_frequency": rate, "dither": 0}, "setting"), self.full_scale
        )


def standardized(values: Floats) -> Floats:
    """Zero mean and unit variance over time."""
    return (values - values.mean(0)) / np.sqrt(values.var(0) + np.float32(1e-7))
