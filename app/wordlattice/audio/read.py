"""Opens a recording, to be decoded as it is needed or all at once."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO

import av
import numpy as np

from wordlattice.audio.channels import check_channel, one_channel
from wordlattice.audio.chunks import SoundChunk, check_sound_chunk, wav_header
from wordlattice.audio.container import FileView, Track, UnreadableHeader
from wordlattice.audio.endings import ends_early
from wordlattice.audio.resample import Resampler, check_form, check_rate
from wordlattice.audio.samples import Samples, all_samples
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput, Notice, UnsupportedAudio
from wordlattice.core.progress import report_progress
from wordlattice.core.sniff import HEAD_BYTES, TEXT_FORMATS, sniff

_ACCEPTED = "send WAV, FLAC, MP3, Ogg, M4A, WMA, AMR or a video, or headerless 16-bit PCM with `sample_rate`"
_UNMEASURED_SECONDS = 30  # a recording that proves longer than this, and than it says, has its packets counted
_LONG_SECONDS = 600  # from here on, counting them shows how small a share of the work is done
_TRIAL_FRAMES = 100
_READ_SAMPLES = 1 << 18


@dataclass(frozen=True, slots=True, eq=False)
class Audio:
    """A decoded recording."""

    samples: Floats  # [channel, sample] full scale is 1
    rate: int
    source_rate: int  # before resampling
    duration: float
    warnings: tuple[Notice, ...] = ()

    @staticmethod
    def of_array(samples: np.ndarray, rate: int | None) -> "Audio":
        """Take a caller's array of samples, or of channels x samples, to be opened with `open_array`."""
        if rate is None:
            raise InvalidInput("an array of audio needs its `sample_rate`")
        if samples.ndim not in (1, 2) or not samples.size or (samples.dtype.kind != "f" and samples.dtype != np.int16):
            raise InvalidInput("an array of audio holds floats in -1..1 or int16, as samples or as channels x samples")
        check_rate(rate)
        return Audio(np.atleast_2d(samples), rate, rate, samples.shape[-1] / rate)

    @property
    def truncated(self) -> bool:
        """Whether the file ends early or has parts that can't be decoded."""
        return any(notice.code == "truncated_audio" for notice in self.warnings)

    @property
    def mono(self) -> Floats:
        """The mix of its channels."""
        if len(self.samples) == 1:
            return self.samples[0]
        return all_samples(open_array(self, self.rate, max_seconds=np.inf).samples(None))

    def between(self, start: float, end: float | None) -> "Audio":
        """The part between two times in seconds, as a recording of its own."""
        samples = self.samples[:, int(start * self.rate) : None if end is None else int(end * self.rate)]
        return Audio(samples, self.rate, self.rate, samples.shape[1] / self.rate)


class Recording(ABC):
    """A recording that is decoded as it is read, once. Its `duration` and `warnings` are final only after that."""

    rate: int  # of its blocks
    source_rate: int
    channels: int  # at its start
    expected_seconds: float  # 0 while that is unknown
    blocks: Iterator[Floats]  # of channels x samples

    @property
    def duration(self) -> float:
        """Its length in seconds."""
        return self.expected_seconds

    @property
    @abstractmethod
    def warnings(self) -> tuple[Notice, ...]:
        """What was wrong with the file, and what in it was not decoded."""

    def samples(self, channel: int | None) -> Samples:
        """One of its channels, counted from 0, or with None their mix."""
        check_channel(channel, self.channels)
        return self.as_samples(one_channel(self.blocks, channel))

    def as_samples(self, blocks: Iterator[Floats]) -> Samples:
        """Blocks that were made from its own, as a source that is expected to be as long as it."""
        return Samples(blocks, lambda: round(self.expected_seconds * self.rate))

    def held(self, channel: int | None) -> Audio:
        """Decode all of one channel, or with None of their mix."""
        samples = all_samples(self.samples(channel))
        return Audio(samples[None], self.rate, self.source_rate, self.duration, self.warnings)


def read_audio(
    file: IO[bytes],
    rate: int,
    *,
    max_seconds: float,
    channel: int | None = None,
    track: int | None = None,
    stated_rate: int | None = None,
) -> Audio:
    """Decode all of a file, as `open_audio` does, mixing its channels unless one is picked (counting from 0)."""
    return open_audio(file, rate, max_seconds=max_seconds, track=track, stated_rate=stated_rate).held(channel)


def open_audio(
    file: IO[bytes], rate: int, *, max_seconds: float, track: int | None = None, stated_rate: int | None = None
) -> Recording:
    """Open a seekable file to be decoded at `rate`. It must stay open while the recording is read.

    `stated_rate` is the rate of headerless PCM. A file with a header must agree with it.
    """
    if not (head := file.read(HEAD_BYTES)):
        raise InvalidInput("the audio is empty")
    if head.startswith(b"RIFX"):
        raise UnsupportedAudio("big-endian WAV (RIFX) can't be decoded; save it as an ordinary WAV")
    if (kind := sniff(head)) in TEXT_FORMATS:
        raise UnsupportedAudio(f"the upload is text, not audio; {_ACCEPTED}")
    if stated_rate in (None, rate) and not track and (plain := _PlainWav.of(file, head, rate, max_seconds)):
        return plain
    is_raw = kind != "audio" and stated_rate is not None and not (kind == "mpeg_frames" and _decodes_cleanly(file))
    try:
        recording = _Decoded(file, head, Resampler(rate, max_seconds), track, stated_rate if is_raw else None)
    except UnreadableHeader:
        if kind == "audio":
            raise
        raise InvalidInput(f"the upload has no audio header; {_ACCEPTED}") from None
    if stated_rate not in (None, found := recording.source_rate):
        raise InvalidInput(f"sample_rate is {stated_rate} but the file says {found}; leave sample_rate out")
    return recording


def open_array(audio: Audio, rate: int, *, max_seconds: float) -> Recording:
    """Check samples that are already in memory, as floats or 16-bit integers, to be read at `rate`."""
    return _Array(audio, Resampler(rate, max_seconds))


def _decodes_cleanly(file: IO[bytes]) -> bool:
    """Whether what begins like bare MP3 frames goes on like them, as PCM that begins so by chance doesn't."""
    with suppress(InvalidInput):
        track = Track(partial(FileView, file), None)
        return bool(list(islice(track.frames(0), _TRIAL_FRAMES))) and not track.damaged
    return False


class _Array(Recording):
    def __init__(self, audio: Audio, resampler: Resampler) -> None:
        self._audio, self.rate, self.source_rate = audio, resampler.rate, audio.source_rate
        self.channels, self.expected_seconds = len(audio.samples), audio.duration
        check_form(audio.rate, self.channels)
        resampler.check_size(audio.duration, audio.samples.size)
        self.blocks = resampler.blocks((0.0, frame) for frame in self._frames(audio))

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return self._audio.warnings

    @staticmethod
    def _frames(audio: Audio) -> Iterator[av.AudioFrame]:
        samples, step = audio.samples, _READ_SAMPLES // len(audio.samples)
        scale = np.float32(2**-15 if samples.dtype.kind == "i" else 1)
        for first in range(0, samples.shape[1], step):
            block = samples[:, first : first + step].T.astype(np.float32, order="C") * scale
            frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", f"{len(samples)} channels")
            frame.sample_rate = audio.rate
            yield frame


class _PlainWav(Recording):
    """A whole WAV file of one 16-bit channel at the rate wanted. Opening it in FFmpeg can outlast the search."""

    def __init__(self, view: FileView, rate: int, count: int) -> None:
        self.rate, self.source_rate, self.channels, self.expected_seconds = rate, rate, 1, count / rate
        pieces = iter(partial(view.read, 2 * _READ_SAMPLES), b"")
        self.blocks = (np.frombuffer(piece, "<i2")[None] * np.float32(2**-15) for piece in pieces)

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return ()

    @classmethod
    def of(cls, file: IO[bytes], head: bytes, rate: int, max_seconds: float) -> Recording | None:
        header = wav_header(head) if head.startswith(b"RIFF") else None
        if header is None or not header.is_16_bit or (header.rate, header.channels) != (rate, 1):
            return None
        count = header.data_bytes // 2
        if not 0 < count <= max_seconds * rate or header.size + 2 * count != file.seek(0, io.SEEK_END):
            return None
        (view := FileView(file)).seek(header.size)
        return cls(view, rate, count)


class _Decoded(Recording):
    """Any other file, through FFmpeg."""

    def __init__(
        self, file: IO[bytes], head: bytes, resampler: Resampler, track: int | None, raw_rate: int | None
    ) -> None:
        self._chunk = SoundChunk() if raw_rate else check_sound_chunk(file, head)
        self._is_cut = self._chunk.is_cut or (not raw_rate and ends_early(file, head))
        self._open = partial(Track, partial(FileView, file, self._chunk.correction), track, raw_rate)
        self._track, self._is_chosen, self._resampler = self._open(), track is not None, resampler
        self._stated_end = self._track.stated_end(head)
        self.expected_seconds = self._stated_end or self._track.uncompressed_seconds()
        blocks = self._measured(resampler.blocks(self._track.frames(self._stated_end)))
        if (first := next(blocks, None)) is None:
            if sniff(head) != "audio" and not raw_rate:
                raise UnreadableHeader
            is_damaged = self._track.damaged
            raise InvalidInput("the audio is too damaged to be decoded" if is_damaged else "the file holds no sound")
        resampler.check_estimate(self.expected_seconds)
        self.rate, self.source_rate, self.channels = resampler.rate, resampler.source_rate, len(first)
        self.blocks = chain([first], blocks)

    @property
    def duration(self) -> float:
        return self._resampler.seconds

    @property
    def warnings(self) -> tuple[Notice, ...]:
        track, notices = self._track, []
        if self._is_cut or track.damaged or self.duration < self._stated_end - 0.25:
            message = (
                f"the audio file is cut short or damaged; the {self.duration:.2f} s that could be read were decoded"
            )
            notices.append(Notice("truncated_audio", message))
        if track.count > 1 and not self._is_chosen:
            message = f"only track {track.number} of the file's {track.count} audio tracks was decoded"
            notices.append(Notice("unread_audio", f"{message}; set `track`, counted from 0, for another"))
        if unread := self._chunk.unread_bytes:
            message = f"{unread} bytes follow the end of the recording, as when files are joined, and were not decoded"
            notices.append(Notice("unread_audio", f"{message}; send each recording by itself"))
        return tuple(notices)

    def _measured(self, blocks: Iterator[Floats]) -> Iterator[Floats]:
        """Refuse early what is too long by its packets' lengths, since a small file can decode to days of samples."""
        for block in blocks:
            yield block
            if self.duration > max(self.expected_seconds + 1, _UNMEASURED_SECONDS):
                seconds = 0.0
                for seconds in self._open().packet_seconds():
                    self._resampler.check_estimate(seconds)
                    report_progress(1 / seconds if seconds > _LONG_SECONDS else None)
                self.expected_seconds = seconds
                yield from blocks
        self.expected_seconds = self.duration
