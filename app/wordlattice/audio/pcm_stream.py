"""PCM or G.711 that arrives in chunks, cut anywhere, as one channel of samples at a model's rate."""

from functools import cache
from typing import Literal

import av
import numpy as np
from numpy.typing import NDArray

from wordlattice.audio.chunks import wav_header
from wordlattice.audio.resample import MAX_CHANNELS, check_rate
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput, UnsupportedAudio
from wordlattice.core.sniff import sniff

MAX_HEADER_BYTES = 1 << 20
Encoding = Literal["pcm_s16le", "mulaw", "alaw"]
_ACCEPTED = "a stream takes 16-bit PCM, mu-law or A-law, bare or as WAV"
_G711_TAGS: dict[bytes, Encoding] = {b"\6\0": "alaw", b"\7\0": "mulaw"}  # with which a WAV's `fmt ` chunk begins


class PcmReader:
    """Turns chunks of 16-bit PCM, mu-law or A-law into samples at a model's rate.

    The samples are the same however the bytes are cut. A WAV header at the start is read, and skipped.
    """

    def __init__(self, rate: int, stated_rate: int | None, usual_rate: int, encoding: Encoding | None = None) -> None:
        """The source is 16-bit PCM at `usual_rate` if neither these arguments nor a header say otherwise."""
        self._encoding = encoding
        self._rate, self._stated_rate, self._source_rate = rate, stated_rate, stated_rate or usual_rate
        self._channels = 0  # until the start has been seen
        self._held, self._source_samples = b"", 0
        self._resampler: av.AudioResampler | None = None
        check_rate(self._source_rate)

    @property
    def seconds(self) -> float:
        """The duration of all the audio so far."""
        return self._source_samples / self._source_rate

    def read(self, chunk: bytes) -> Floats:
        """Take a chunk, and return the samples that it completes."""
        self._held += chunk
        if not self._channels and len(self._held) >= 12:
            self._begin()
        table = None if self._encoding in (None, "pcm_s16le") else _g711_table(self._encoding)
        stored = np.dtype("<i2" if table is None else "u1")
        count = len(self._held) // (stored.itemsize * self._channels) if self._channels else 0
        if not count:
            return np.empty(0, np.float32)
        values = np.frombuffer(self._held, stored, count * self._channels).reshape(count, -1)
        samples = (values if table is None else table[values]).mean(1, np.float32) * np.float32(2**-15)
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

    def _begin(self) -> None:
        """Look at the start of the stream. A WAV header's lengths are ignored, as in a pipe."""
        if not self._held.startswith(b"RIFF"):
            if sniff(self._held[:12] + b"\0") == "audio":
                raise UnsupportedAudio(f"{_ACCEPTED}; post other formats to /v1/decode")
            self._channels = 1
        elif header := wav_header(self._held, MAX_HEADER_BYTES):
            encoding = "pcm_s16le" if header.is_16_bit else _G711_TAGS.get(self._held.partition(b"fmt ")[2][4:6])
            if not encoding or not 0 < header.channels <= MAX_CHANNELS:
                reason = f"the WAV header states another encoding; {_ACCEPTED}, in up to {MAX_CHANNELS} channels"
                raise UnsupportedAudio(reason)
            if self._stated_rate not in (None, header.rate):
                raise InvalidInput(f"sample_rate is {self._stated_rate} but the WAV header says {header.rate}")
            if self._encoding not in (None, encoding):
                raise InvalidInput(f"encoding is {self._encoding} but the WAV header says {encoding}")
            check_rate(header.rate)
            self._encoding = encoding
            self._source_rate, self._channels, self._held = header.rate, header.channels, self._held[header.size :]


@cache
def _g711_table(encoding: Encoding) -> NDArray[np.int16]:
    """[byte] Its 16-bit sample, as FFmpeg decodes it."""
    decoder = av.CodecContext.create(f"pcm_{encoding}", "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout = 8000, "mono"
    return decoder.decode(av.Packet(bytes(range(256))))[0].to_ndarray()[0].astype(np.int16)


def _joined(frames: list[av.AudioFrame]) -> Floats:
    return np.concatenate([np.empty(0, np.float32), *(frame.to_ndarray()[0] for frame in frames)])
