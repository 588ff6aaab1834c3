"""Decodes a recording to one channel of samples."""

import ctypes
import io
import math
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput, TooLarge, UnsupportedAudio
from wordlattice.core.progress import report_progress
from wordlattice.core.sniff import HEAD_BYTES, TEXT_FORMATS, sniff

MIN_RATE, MAX_RATE = 1000, 768_000
MAX_CHANNELS, MAX_TRACKS = 64, 16
MAX_BLOCK_BYTES = 64 << 20
MEAN_SAMPLES_PER_SECOND = 8 * 48_000
"""Over all channels, for a recording of the longest allowed length. A shorter one may be denser."""
_ACCEPTED = "send WAV, FLAC, MP3, Ogg, WebM or M4A, or headerless 16-bit PCM with `sample_rate`"
# Without these lists, a playlist sent as audio would make FFmpeg open the files and URLs that it names.
_DEMUXER_OPTIONS = {
    "format_whitelist": "wav,w64,flac,mp3,aac,ogg,matroska,webm,mov,mp4,m4a,aiff,au,caf,nistsphere,s16le",
    "protocol_whitelist": "none",
    "max_size": "65536",  # bytes in a packet of WAV; each packet costs some 50 microseconds here
    "max_pixels": "1",  # opening a file would decode its cover picture, of any size
}
_MATROSKA = b"\x1a\x45\xdf\xa3"
_PACKETS_AT_ONCE, _UNMEASURED_SECONDS = 100, 300
_INTEGER, _EXTENSIBLE = 1, 0xFFFE
_READ_SAMPLES = 1 << 18


@dataclass(frozen=True, slots=True, eq=False)
class Audio:
    """A decoded recording."""

    samples: Floats  # [channel, sample] full scale is 1
    rate: int
    source_rate: int  # before resampling
    duration: float
    truncated: bool = False  # whether the file ends early or has parts that can't be decoded

    @property
    def mono(self) -> Floats:
        """The mean of its channels."""
        return self.samples[0] if len(self.samples) == 1 else self.samples.mean(0)

    def between(self, start: float, end: float | None) -> "Audio":
        """The part between two times in seconds, as a recording of its own."""
        samples = self.samples[:, int(start * self.rate) : None if end is None else int(end * self.rate)]
        return Audio(samples, self.rate, self.rate, samples.shape[1] / self.rate)


class WavHeader(NamedTuple):
    """What a WAV file says of itself before its samples."""

    size: int  # where the samples begin
    data_bytes: int
    is_16_bit: bool  # whether they are 16-bit integers
    rate: int
    channels: int


def wav_header(start: bytes, max_bytes: float = math.inf) -> WavHeader | None:
    """Read the header at the start of a WAV file; None if the samples don't begin within these bytes."""
    at, form = 12, b""
    while at + 8 <= len(start):
        name, size = struct.unpack_from("<4sI", start, at)
        at += 8
        if name == b"data":
            encoding, channels, rate, bits, inner = struct.unpack_from("<HHI6xH8xH", form.ljust(26, b"\0"))
            is_16_bit = (inner if encoding == _EXTENSIBLE else encoding) == _INTEGER and bits == 16
            return WavHeader(at, size, is_16_bit, rate, channels)
        form = start[at : at + size] if name == b"fmt " else form
        if (at := at + size + size % 2) > max_bytes:
            raise TooLarge(f"the WAV header is longer than {max_bytes} bytes")
    return None


def check_rate(rate: int) -> None:
    """Refuse a sample rate that no recording has."""
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InvalidInput(f"the audio's rate is {rate} Hz; it must be from {MIN_RATE} to {MAX_RATE}")


def limit_decoder_memory() -> None:
    """Limit how much FFmpeg may allocate at once.

    For a process that decodes strangers' files: a few bytes of a header can make FFmpeg ask for gigabytes. The limit is
    on each block, and holds for all of the process's use of PyAV, which has no call for it.
    """
    with suppress(AttributeError):  # Windows finds no function through the library that links to it
        ctypes.CDLL(av.audio.frame.__file__).av_max_alloc(ctypes.c_size_t(MAX_BLOCK_BYTES))


def read_audio(
    file: IO[bytes], rate: int, *, max_seconds: float, channel: int | None = None, stated_rate: int | None = None
) -> Audio:
    """Decode a seekable file at `rate`, mixing its channels unless one is picked (counting from 0).

    `stated_rate` is the rate of headerless PCM. A file with a header must agree with it.
    """
    head, size = file.read(HEAD_BYTES), file.seek(0, io.SEEK_END)
    if not head:
        raise InvalidInput("the audio is empty")
    if head.startswith(b"RIFX"):
        raise UnsupportedAudio("big-endian WAV (RIFX) can't be decoded; save it as an ordinary WAV")
    has_header = (kind := sniff(head)) == "audio"
    if kind in TEXT_FORMATS:
        raise UnsupportedAudio(f"the upload is text, not audio; {_ACCEPTED}")
    if stated_rate in (None, rate) and not channel and (plain := _plain_wav(file, head, size, rate, max_seconds)):
        return plain

    def decode(raw_rate: int | None) -> Audio | None:
        return _decode(lambda: _opened(file, head, raw_rate), head, _Mixer(rate, max_seconds, channel))

    audio = decode(None) if has_header or stated_rate is None or kind == "mpeg_frames" else None
    if not has_header and stated_rate is not None and (audio is None or audio.truncated):
        audio = decode(stated_rate)
    if audio is None:
        if has_header:
            raise InvalidInput(
                f"the audio file is damaged, holds no sound, has over {MAX_TRACKS} tracks, "
                "or is in an encoding that can't be decoded"
            )
        raise InvalidInput(f"the upload has no audio header; {_ACCEPTED}")
    if stated_rate not in (None, audio.source_rate):
        raise InvalidInput(f"sample_rate is {stated_rate} but the file says {audio.source_rate}; leave sample_rate out")
    return replace(audio, truncated=True) if size < _promised_bytes(head) else audio


def array_audio(samples: np.ndarray, source_rate: int, rate: int, *, max_seconds: float, channel: int | None) -> Audio:
    """Check and convert an array of samples, or of channels x samples, as `read_audio` does a file."""
    if samples.ndim not in (1, 2) or not samples.size or not (samples.dtype.kind == "f" or samples.dtype == np.int16):
        raise InvalidInput("an array of audio holds floats in -1..1 or int16, as samples or as channels x samples")
    samples, mixer = np.atleast_2d(samples), _Mixer(rate, max_seconds, channel)
    mixer.check_form(source_rate, len(samples))
    scale = np.float32(2**-15 if samples.dtype == np.int16 else 1)
    for first in range(0, samples.shape[1], _READ_SAMPLES):
        block = samples[:, first : first + _READ_SAMPLES].T.astype(np.float32, order="C") * scale
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", f"{len(samples)} channels")
        frame.sample_rate = source_rate
        mixer.add(frame)
    return mixer.finish(truncated=False)


def _plain_wav(file: IO[bytes], head: bytes, size: int, rate: int, max_seconds: float) -> Audio | None:
    """A whole WAV file of one 16-bit channel at the rate wanted. Opening it in FFmpeg can outlast the search."""
    header = wav_header(head) if head.startswith(b"RIFF") else None
    if header is None or not header.is_16_bit or (header.rate, header.channels) != (rate, 1):
        return None
    count = header.data_bytes // 2
    if not 0 < count <= max_seconds * rate or not header.size + 2 * count == size == _promised_bytes(head) + 8:
        return None
    file.seek(header.size)
    samples = np.empty(count, np.float32)
    for first in range(0, count, _READ_SAMPLES):
        np.multiply(
            np.frombuffer(file.read(2 * _READ_SAMPLES), "<i2"), np.float32(2**-15), samples[first:][:_READ_SAMPLES]
        )
    return Audio(samples[None], rate, rate, count / rate)


def _promised_bytes(head: bytes) -> int:
    """A WAV file's size by its header. A writer that can't seek back leaves 0 or a huge number: no promise."""
    field = {b"RIFF": head[4:8], b"RF64": head[20:28]}.get(head[:4], b"")
    return size if (size := int.from_bytes(field, "little")) < 0x7FFF0000 else 0


def _promised_seconds(container: InputContainer, head: bytes) -> float:
    """The length that the file states, where FFmpeg's figure is more than a guess from the file's size."""
    stream, has_frame_count = container.streams.audio[0], b"Xing" in head or b"Info" in head
    if container.format.name in ("wav", "aac") or (container.format.name == "mp3" and not has_frame_count):
        return 0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


class _Nameless:
    """Hides a file's name and mode, from which FFmpeg would guess the format. It has a position of its own."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._at = file, 0

    def read(self, size: int) -> bytes:
        self._file.seek(self._at)
        data = self._file.read(size)
        self._at += len(data)
        return data

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            self._file.seek(self._at)
            self._at = self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):  # a damaged header can point anywhere
            return -1
        return self._at


def _opened(file: IO[bytes], head: bytes, raw_rate: int | None) -> InputContainer:
    options = _DEMUXER_OPTIONS | ({"sample_rate": str(raw_rate)} if raw_rate else {})
    if not head.startswith(_MATROSKA):  # there a track has no index to unpack, and a film may have dozens
        options["max_streams"] = str(MAX_TRACKS)
    source: Any = _Nameless(file)
    return av.open(source, "r", "s16le" if raw_rate else None, options, metadata_errors="ignore")


def _check_packets(opened: Callable[[], InputContainer], mixer: "_Mixer") -> None:
    """Refuse what is too long by its packets' lengths, since a small file can decode to hours of samples."""
    with suppress(av.FFmpegError, IndexError), opened() as container:
        stream, ticks = container.streams.audio[0], 0
        tick = float(stream.time_base or 0)
        for number, packet in enumerate(container.demux(stream), 1):
            ticks += packet.duration or 0
            mixer.check_estimate(ticks * tick)
            if not number % _PACKETS_AT_ONCE:
                report_progress()


def _decode(opened: Callable[[], InputContainer], head: bytes, mixer: "_Mixer") -> Audio | None:
    try:
        container = opened()
    except av.FFmpegError:
        return None
    with container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            return None
        stream, promised, damaged = container.streams.audio[0], _promised_seconds(container, head), False
        mixer.check_estimate(promised)
        measured = False
        try:
            for number, packet in enumerate(container.demux(stream), 1):
                if not number % _PACKETS_AT_ONCE:
                    report_progress()
                if not measured and (measured := mixer.seconds > _UNMEASURED_SECONDS):
                    _check_packets(opened, mixer)
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    damaged = True
                    continue
                for frame in frames:
                    mixer.add(frame)
        except (av.FFmpegError, IndexError):  # PyAV raises IndexError when a stream appears midway
            damaged = True
        if not mixer.source_rate:
            return None
        damaged |= mixer.seconds < promised - 0.25
    return mixer.finish(damaged)


class _Mixer:
    def __init__(self, rate: int, max_seconds: float, channel: int | None) -> None:
        self._rate, self._max_seconds, self._channel = rate, max_seconds, channel
        self._samples = bytearray()  # grows in place, where a list of arrays would be held twice at the end
        self._resampler: av.AudioResampler | None = None
        self._form: tuple[int, str, str] | None = None
        self.source_rate, self.seconds, self._source_samples = 0, 0.0, 0

    def add(self, frame: av.AudioFrame) -> None:
        form = (frame.sample_rate, frame.format.name, frame.layout.name)
        if form != self._form:
            self.check_form(frame.sample_rate, frame.layout.nb_channels)
            self._convert(None)
            self._form, self._resampler = form, av.AudioResampler("flt", rate=self._rate, threads=1)
            self.source_rate = self.source_rate or frame.sample_rate
        self.seconds += frame.samples / frame.sample_rate
        self._source_samples += frame.samples * frame.layout.nb_channels
        self._check_size(self.seconds, self._source_samples)
        frame.pts = None
        self._convert(frame)

    def check_estimate(self, seconds: float) -> None:
        """Of the whole length, which may be a second too high."""
        self._check_size(seconds - 1, (seconds - 1) * self._source_samples / (self.seconds or 1))

    def _check_size(self, seconds: float, samples: float) -> None:
        if seconds > self._max_seconds + 1e-3:
            raise TooLarge(f"the audio is longer than the limit of {self._max_seconds:g} s; send it in parts")
        if samples > self._max_seconds * MEAN_SAMPLES_PER_SECOND:
            raise TooLarge("the audio has too many samples for its length limit; lower its rate or mix its channels")

    def check_form(self, rate: int, channels: int) -> None:
        check_rate(rate)
        if channels > MAX_CHANNELS:
            raise TooLarge(f"the audio has {channels} channels; the limit is {MAX_CHANNELS}")
        if self._channel is not None and not 0 <= self._channel < channels:
            raise InvalidInput(f"there is no channel {self._channel}: the audio has {channels}, counted from 0")

    def _convert(self, frame: av.AudioFrame | None) -> None:
        for block in self._resampler.resample(frame) if self._resampler else ():
            channels = block.to_ndarray().reshape(block.samples, -1)
            if not np.all(np.abs(channels) < 1e12):
                raise InvalidInput(f"the audio has a NaN or infinite sample near {self.seconds:.1f} s")
            if self._channel is None and channels.shape[1] > 1:
                mono = sum(channels.T[1:], channels[:, 0]) / np.float32(channels.shape[1])
            else:
                mono = channels[:, self._channel or 0]
            self._samples += mono.tobytes()

    def finish(self, truncated: bool) -> Audio:
        self._convert(None)
        samples = np.frombuffer(self._samples, np.float32)[None]
        return Audio(samples, self._rate, self.source_rate, self.seconds, truncated)
