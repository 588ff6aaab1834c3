"""Decoded frames of any form as blocks of floats at a model's rate, within the limits on a recording's size."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput, TooLarge

MIN_RATE, MAX_RATE = 1000, 768_000
MAX_CHANNELS = 64
MEAN_SAMPLES_PER_SECOND = 8 * 48_000
"""Over all channels, for a recording of the longest allowed length. A shorter one may be denser."""
_BLOCK_VALUES = 1 << 20  # the most in a block before resampling; otherwise a block lasts a second


def check_rate(rate: int) -> None:
    """Refuse a sample rate that no recording has."""
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InvalidInput(f"the audio's rate is {rate} Hz; it must be from {MIN_RATE} to {MAX_RATE}")


def check_form(rate: int, channels: int) -> None:
    """Refuse a sample rate or a number of channels that is past its limit."""
    check_rate(rate)
    if channels > MAX_CHANNELS:
        raise TooLarge(f"the audio has {channels} channels; the limit is {MAX_CHANNELS}")


class Resampler:
    """Converts a recording's frames, and keeps count of them. Its rate and channels may change midway."""

    def __init__(self, rate: int, max_seconds: float) -> None:
        self.seconds, self.source_rate = 0.0, 0  # the length so far, and the rate of the first frame
        self.rate, self._max_seconds = rate, max_seconds
        self._source_values = self._made = 0

    def blocks(self, frames: Iterable[tuple[float, av.AudioFrame]]) -> Iterator[Floats]:
        """Yield blocks of channels x samples. Each frame comes with the seconds of silence to put before it."""
        form, fifo, resampler, size = None, av.AudioFifo(), None, 0
        for gap, frame in frames:
            rate, channels = frame.sample_rate, frame.layout.nb_channels
            if gap or form != (rate, frame.format.name, frame.layout.name):
                check_form(rate, channels)
                self.check_size(self.seconds + gap, 0)
                yield from self._flushed(fifo, resampler)
                yield from self._silence(gap, channels)
                form, fifo = (rate, frame.format.name, frame.layout.name), av.AudioFifo()
                resampler = av.AudioResampler("flt", rate=self.rate, threads=1)
                self.source_rate, size = self.source_rate or rate, min(rate, _BLOCK_VALUES // channels)
            self.seconds += frame.samples / rate
            self._source_values += frame.samples * channels
            self.check_size(self.seconds, self._source_values)
            frame.pts = None
            fifo.write(frame)  # a call to the resampler costs more than a short frame's samples do
            while fifo.samples >= size:
                yield from self._converted(fifo.read(size), resampler)
        yield from self._flushed(fifo, resampler)
        if self.seconds and not self._made:  # a millisecond or so, which is less than the filter needs
            yield np.zeros((channels, 1), np.float32)

    def check_estimate(self, seconds: float) -> None:
        """Refuse a recording by an estimate of its whole length, which may be a second too high."""
        self.check_size(seconds - 1, (seconds - 1) * self._source_values / (self.seconds or 1))

    def check_size(self, seconds: float, values: float) -> None:
        """Refuse a recording by its length, and its samples over all channels."""
        if seconds > self._max_seconds + 1e-3:
            raise TooLarge(f"the audio is longer than the limit of {self._max_seconds:g} s; send it in parts")
        if values > self._max_seconds * MEAN_SAMPLES_PER_SECOND:
            raise TooLarge("the audio has too many samples for its length limit; lower its rate or mix its channels")

    def _flushed(self, fifo: av.AudioFifo, resampler: av.AudioResampler | None) -> Iterator[Floats]:
        if fifo.samples:
            yield from self._converted(fifo.read(), resampler)
        yield from self._converted(None, resampler)

    def _converted(self, frame: av.AudioFrame | None, resampler: av.AudioResampler | None) -> Iterator[Floats]:
        for converted in resampler.resample(frame) if resampler else ():
            block: Floats = converted.to_ndarray().reshape(converted.samples, -1).T  # type: ignore[assignment]
            if not np.all(np.abs(block) < 1e12):
                raise InvalidInput(f"the audio has a NaN or infinite sample near {self.seconds:.0f} s")
            self._made += converted.samples
            yield block

    def _silence(self, seconds: float, channels: int) -> Iterator[Floats]:
        self.seconds += seconds
        while seconds and (count := min(round(self.seconds * self.rate) - self._made, self.rate)) > 0:
            self._made += count
            yield np.zeros((channels, count), np.float32)
