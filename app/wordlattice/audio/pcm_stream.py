"""16-bit PCM that arrives in chunks, cut anywhere, as one channel of samples at a model's rate."""

import struct
from typing import NamedTuple

import av
import numpy as np

from wordlattice.audio.read import MAX_CHANNELS, MAX_RATE, MIN_RATE
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput, TooLarge, UnsupportedAudio

MAX_HEADER_BYTES = 1 << 20
_ACCEPTED = "a stream takes 16-bit PCM, bare or as WAV"
_OTHER_FORMATS = (b"OggS", b"fLaC", b"\x1aE\xdf\xa3", b"ID3\x03", b"ID3\x04", b"RIFX", b"RF64", b"FORM")
_INTEGER, _EXTENSIBLE = 1, 0xFFFE


class WavHeader(NamedTuple):
    size: int
    rate: int | None = None
    channels: int = 1


class PcmReader:
    """The samples are the same however the bytes are cut. A WAV header at the start is read, and skipped."""

    def __init__(self, rate: int, stated_rate: int | None, usual_rate: int) -> None:
        """The source is at `usual_rate` if neither `stated_rate` nor a header says."""
        self._rate, self._stated_rate, self._source_rate = rate, stated_rate, stated_rate or usual_rate
        self._channels = 0  # until the start has been seen
        self._held, self._source_samples = b"", 0
        self._resampler: av.AudioResampler | None = None
        _check_rate(self._source_rate)

    @property
    def seconds(self) -> float:
        """Of all the audio so far."""
        return self._source_samples / self._source_rate

    def read(self, chunk: bytes) -> Floats:
        self._held += chunk
        if not self._channels and (header := _header(self._held)):
            self._begin(header)
        count = len(self._held) // (2 * self._channels) if self._channels else 0
        if not count:
            return np.empty(0, np.float32)
        values = np.frombuffer(self._held, "<i2", count * self._channels).reshape(count, -1)
        samples = values.mean(1, np.float32) * np.float32(2**-15)
        self._held, self._source_samples = self._held[values.nbytes :], self._source_samples + count
        if self._source_rate == self._rate:
            return samples
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = self._source_rate
        self._resampler = self._resampler or av.AudioResampler("flt", rate=self._rate, threads=1)
        return _joined(self._resampler.resample(frame))

    def flush(self) -> Floats:
        """The samples that resampling has held back. More chunks may follow."""
        resampler, self._resampler = self._resampler, None
        return _joined(resampler.resample(None) if resampler else [])

    def _begin(self, header: WavHeader) -> None:
        if header.rate is not None:
            if self._stated_rate not in (None, header.rate):
                raise InvalidInput(f"sample_rate is {self._stated_rate} but the WAV header says {header.rate}")
            _check_rate(header.rate)
            self._source_rate = header.rate
        self._channels, self._held = header.channels, self._held[header.size :]


def _joined(frames: list[av.AudioFrame]) -> Floats:
    return np.concatenate([np.empty(0, np.float32), *(frame.to_ndarray()[0] for frame in frames)])


def _check_rate(rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InvalidInput(f"the audio's rate is {rate} Hz; it must be from {MIN_RATE} to {MAX_RATE}")


def _header(start: bytes) -> WavHeader | None:
    """None while too little has come to tell. The lengths of the file and of its data are ignored, as in a pipe."""
    if len(start) < 12:
        return None
    if start.startswith(_OTHER_FORMATS) or start[4:8] == b"ftyp":
        raise UnsupportedAudio(f"{_ACCEPTED}; post other formats to /v1/decode")
    if not start.startswith(b"RIFF"):
        return WavHeader(0)
    at, form = 12, b""
    while at + 8 <= len(start):
        name, size = struct.unpack_from("<4sI", start, at)
        at += 8
        if name == b"data":
            return WavHeader(at, *_rate_and_channels(form))
        form = start[at : at + size] if name == b"fmt " else form
        if (at := at + size + size % 2) > MAX_HEADER_BYTES:
            raise TooLarge(f"the WAV header is longer than {MAX_HEADER_BYTES} bytes")
    return None


def _rate_and_channels(form: bytes) -> tuple[int, int]:
    encoding, channels, rate, bits, inner = struct.unpack_from("<HHI6xH8xH", form.ljust(26, b"\0"))
    if (inner if encoding == _EXTENSIBLE else encoding) != _INTEGER or bits != 16 or not 0 < channels <= MAX_CHANNELS:
        raise UnsupportedAudio(f"the WAV header states another encoding; {_ACCEPTED}, in up to {MAX_CHANNELS} channels")
    return rate, channels
