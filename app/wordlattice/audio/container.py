"""One audio track of a file, decoded by FFmpeg to frames on the container's clock."""

import ctypes
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from wordlattice.core.errors import InvalidInput, TooLarge, UnsupportedAudio
from wordlattice.core.progress import report_progress

MAX_TRACKS = 16
MAX_BLOCK_BYTES = 64 << 20
# Without these lists, a playlist sent as audio would make FFmpeg open the files and URLs that it names.
_DEMUXER_OPTIONS = {
    "format_whitelist": "wav,w64,flac,mp3,aac,ac3,eac3,ogg,matroska,webm,mov,mp4,m4a,aiff,au,caf,nistsphere,wv,amr,"
    "mpeg,mpegts,avi,flv,asf,s16le",
    "protocol_whitelist": "none",
    "max_size": "65536",  # bytes in a packet of WAV; each packet costs some 50 microseconds here
    "max_pixels": "1",  # opening a file would decode its cover picture, of any size
    "max_streams": str(MAX_TRACKS),  # each may have an index to unpack
}
_MANY_TRACKS = {"format_whitelist": "matroska,webm,mpegts,mpeg", "max_streams": "1000"}  # a film may have dozens
_NO_PROBE = {"max_probe_packets": "0"}  # FFmpeg would search 2 MB of a WAV's samples for a disguised codec: 80 ms
_LONG_PROBE = {"probesize": str(MAX_BLOCK_BYTES), "analyzeduration": str(600 * av.time_base)}
_UNLISTED_TRACKS = ("mpeg", "mpegts", "flv")  # these show a track only where its packets begin
_SPLICED = ("mpeg", "mpegts", "ogg")  # these may be joined end to end, each part with its own clock
_GUESSED_LENGTHS = ("wav", "aac", "ac3", "eac3", "amr", "s16le", "mpeg", "mpegts")
# Before release 19, PyAV refuses a file with a tag that isn't UTF-8 unless it is told not to.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_PACKETS_AT_ONCE = 100
_JITTER_SECONDS, _RESTART_SECONDS, _SPLICE_SECONDS = 0.1, 1.0, 60.0


class UnreadableHeader(InvalidInput):
    """FFmpeg finds no container in the file."""


def limit_decoder_memory() -> None:
    """Limit how much FFmpeg may allocate at once.

    For a process that decodes strangers' files: a few bytes of a header can make FFmpeg ask for gigabytes. The limit is
    on each block, and holds for all of the process's use of PyAV, which has no call for it.
    """
    with suppress(AttributeError):  # Windows finds no function through the library that links to it
        ctypes.CDLL(av.audio.frame.__file__).av_max_alloc(ctypes.c_size_t(MAX_BLOCK_BYTES))


class FileView:
    """A file as FFmpeg reads it: with a position of its own, and no name from which to guess the format.

    `correction` is a place, and bytes to be read there instead of the file's.
    """

    def __init__(self, file: IO[bytes], correction: tuple[int, bytes] | None = None) -> None:
        self._file, self._at, self._correction = file, 0, correction

    def read(self, size: int) -> bytes:
        """Read up to `size` bytes."""
        self._file.seek(start := self._at)
        data = self._file.read(size)
        self._at += len(data)
        at, patch = self._correction or (0, b"")
        if start < at + len(patch) and at < self._at:
            patch, at = patch[max(start - at, 0) :], max(at - start, 0)
            return (data[:at] + patch + data[at + len(patch) :])[: len(data)]
        return data

    def tell(self) -> int:
        """The position."""
        return self._at

    def seek(self, offset: int, whence: int = 0) -> int:
        """Move, and return the position; -1 if that can't be done."""
        try:
            self._file.seek(self._at)
            self._at = self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):  # a damaged header can point anywhere
            return -1
        return self._at


class Track:
    """An audio track of a file, which can be read once. By default it is the one that the file marks so."""

    def __init__(self, view: Callable[[], FileView], number: int | None, raw_rate: int | None = None) -> None:
        """`number` counts the audio tracks from 0. With `raw_rate` the file is headerless 16-bit PCM."""
        self._container = container = _open(view, raw_rate)
        tracks = container.streams.audio
        self.count, self.damaged = len(tracks), False
        if not tracks:
            raise InvalidInput("the file has no audio track")
        if number is None:
            number = next((at for at, each in enumerate(tracks) if each.disposition & Disposition.default), 0)
        if not 0 <= number < self.count:
            raise InvalidInput(f"there is no track {number}: the file has {self.count} of audio, counted from 0")
        self.number, self._stream = number, tracks[number]
        if self._stream.codec_context is None:
            raise UnsupportedAudio("the audio's codec is one that can't be decoded; convert it to WAV or FLAC")
        for stream in container.streams:
            stream.discard = Discard.default if stream.index == self._stream.index else Discard.all

    def stated_end(self, head: bytes) -> float:
        """When the track ends by the file's own account, in seconds; 0 if FFmpeg could only guess it from the size."""
        container, stream, has_frame_count = self._container, self._stream, b"Xing" in head or b"Info" in head
        if container.format.name in _GUESSED_LENGTHS or (container.format.name == "mp3" and not has_frame_count):
            return 0
        if container.format.name in ("asf", "flv", "matroska,webm") and len(container.streams) > 1:
            return 0  # these state only the length of the longest track
        if stream.duration and stream.time_base:
            start = float((stream.start_time or 0) * stream.time_base) - self._origin if self._is_muxed else 0
            return max(start, 0) + float(stream.duration * stream.time_base)
        return (container.duration or 0) / av.time_base - max(self._origin, 0) if not self._is_muxed else 0

    def uncompressed_seconds(self) -> float:
        """The length of a file of PCM, which follows from its size; 0 for any other."""
        container = self._container
        is_plain = container.format.name in ("wav", "s16le") and self._stream.codec_context.name.startswith("pcm_")
        if not (is_plain and self._stream.bit_rate and container.size):
            return 0
        return min((container.duration or math.inf) / av.time_base, 8 * container.size / self._stream.bit_rate)

    def packet_seconds(self) -> Iterator[float]:
        """Read the track without decoding it, and now and then yield its length so far, less any gaps."""
        ticks, tick = 0, float(self._stream.time_base or 0)
        for number, packet in enumerate(self._packets(), 1):
            ticks += packet.duration or 0
            if not number % _PACKETS_AT_ONCE:
                yield ticks * tick
        yield ticks * tick

    def frames(self, stated_end: float) -> Iterator[tuple[float, av.AudioFrame]]:
        """Decode the track, and yield each frame after the seconds of silence that put it at its time.

        Times count from the start of the earliest track, as a player's do. No sound is dropped to keep to them: where
        they run back, or leap at a splice or past the `stated_end`, the clock is set anew.
        """
        seconds, origin, tick = 0.0, self._origin if self._is_muxed else None, float(self._stream.time_base or 0)
        may_leap = self._container.format.name in _SPLICED
        latest = stated_end + _RESTART_SECONDS if stated_end else math.inf
        for packet in self._packets():
            try:
                frames = packet.decode()
            except av.FFmpegError:
                self.damaged = True
                continue
            for frame in frames:
                gap = 0.0
                if frame.pts is not None:
                    origin = frame.pts * tick - seconds if origin is None else origin
                    gap = frame.pts * tick - origin - seconds
                    is_splice = may_leap and seconds and gap > _SPLICE_SECONDS
                    if gap < -_RESTART_SECONDS or is_splice or (gap > _RESTART_SECONDS and seconds + gap > latest):
                        origin, gap = origin + gap, 0.0
                    gap = gap if gap > (_JITTER_SECONDS if seconds else 0.01) else 0.0
                seconds += gap + frame.samples / (frame.sample_rate or 1)
                yield gap, frame

    @property
    def _is_muxed(self) -> bool:
        return sum(not stream.disposition & Disposition.attached_pic for stream in self._container.streams) > 1

    @property
    def _origin(self) -> float:
        return (self._container.start_time or 0) / av.time_base

    def _packets(self) -> Iterator[Any]:
        with self._container:
            try:
                for number, packet in enumerate(self._container.demux(self._stream), 1):
                    if not number % _PACKETS_AT_ONCE:
                        report_progress()
                    yield packet
            except (av.FFmpegError, IndexError):  # PyAV raises IndexError when a stream appears midway
                self.damaged = True


def _open(view: Callable[[], FileView], raw_rate: int | None) -> InputContainer:
    def attempt(more: dict[str, str]) -> InputContainer:
        source: Any = view()
        options = _DEMUXER_OPTIONS | more | ({"sample_rate": str(raw_rate)} if raw_rate else {})
        container: InputContainer = av.open(source, "r", "s16le" if raw_rate else None, options, **_ANY_TAGS)
        return container

    more = _NO_PROBE if not raw_rate and view().read(12)[8:] == b"WAVE" else {}
    try:
        container = attempt(more)
    except av.error.MemoryError:
        container = None
    except av.FFmpegError:
        raise UnreadableHeader("the audio file's header is damaged") from None
    if container is None or len(container.streams) == MAX_TRACKS:  # Matroska leaves further tracks out unasked
        with suppress(av.FFmpegError):
            container, more = attempt(_MANY_TRACKS), _MANY_TRACKS
    if container is None:
        raise TooLarge(f"the file's header is past the limit: {MAX_TRACKS} tracks, in {MAX_BLOCK_BYTES >> 20} MiB")
    if not container.streams.audio and container.format.name in _UNLISTED_TRACKS:
        with suppress(av.FFmpegError):
            container = attempt(more | _LONG_PROBE)
    return container
