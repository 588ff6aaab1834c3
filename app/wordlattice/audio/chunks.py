"""Where the samples lie in a file of chunks: WAV and its relatives, AIFF and CAF."""

import io
import math
import re
import struct
from typing import IO, NamedTuple

from wordlattice.core.errors import TooLarge

_INTEGER, _EXTENSIBLE = 1, 0xFFFE
_PLACEHOLDER = 0x7FFF0000  # a writer that can't seek back leaves a size from here up, or 0
_PADDING_BYTES = 256  # so few after the last chunk are no sound worth the name
_MOST_CHUNKS = 1000
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_TAG_CHUNKS = (b"LIST", b"id3 ", b"ID3 ")  # which are no sound even when they are cut short
_TAG = re.compile(rb"ID3[\x02-\x04]|APETAGEX")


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


class _Layout(NamedTuple):
    first: int  # where the first chunk begins
    header: struct.Struct  # of a chunk: its name and size
    alignment: int
    sound: bytes  # the name of the chunk of samples
    counted: int = 0  # the bytes of the header that a size includes
    size_at: int | None = None  # where the sound's size is kept in 64 bits, if not in its own header


_RF64 = _Layout(12, struct.Struct("<4sI"), 2, b"data", size_at=28)
_LAYOUTS = {
    b"RIFF....WAVE": _RF64._replace(size_at=None),
    b"(RF|BW)64....WAVEds64": _RF64,
    b"riff": _Layout(40, struct.Struct("<4s12xQ"), 8, b"data", counted=24),
    b"FORM....AIF": _Layout(12, struct.Struct(">4sI"), 2, b"SSND"),
    b"caff": _Layout(8, struct.Struct(">4sQ"), 1, b"data"),
}


class SoundChunk(NamedTuple):
    """How a file's chunk of samples compares with what its header says."""

    is_cut: bool = False  # the file ends inside it
    correction: tuple[int, bytes] | None = None  # a place in the header, and the true size that belongs there
    unread_bytes: int = 0  # further on in the file, which are no tags and can't be told to be its samples


def check_sound_chunk(file: IO[bytes], head: bytes) -> SoundChunk:
    """Compare the stated size of the samples with what follows them.

    A recorder that crashed leaves too small a size. Then no chunk follows, and the samples run to the end of the file.
    """
    layout = next((each for start, each in _LAYOUTS.items() if re.match(start, head, re.DOTALL)), None)
    if layout is None:
        return SoundChunk()
    file_size, at, sound, sound_end = file.seek(0, io.SEEK_END), layout.first, None, 0
    for _ in range(_MOST_CHUNKS):
        file.seek(min(at, file_size))
        if len(header := file.read(layout.header.size)) < layout.header.size or _TAG.match(header):
            return SoundChunk()
        name, size = layout.header.unpack(header)
        is_sound = sound is None and name == layout.sound
        if is_sound and layout.size_at:
            size = int.from_bytes(head[layout.size_at :][:8], "little")
        end = at + len(header) + max(size - layout.counted, 0)
        if is_sound:
            if end > file_size:
                return SoundChunk(is_cut=size < _PLACEHOLDER or (bool(layout.size_at) and size < 1 << 62))
            sound, sound_end = at, end + -end % layout.alignment
        elif sound is not None and name in (head[:4], layout.sound):  # a second file was joined to the first
            return SoundChunk(unread_bytes=file_size - at)
        elif sound is not None and (end > file_size or not _CHUNK_NAME.fullmatch(name)):
            if file_size - at <= _PADDING_BYTES or name in _TAG_CHUNKS or _chunk_at(file, at - 1, layout, file_size):
                return SoundChunk()
            if at > sound_end:
                return SoundChunk(unread_bytes=0 if _CHUNK_NAME.fullmatch(name) else file_size - at)
            return SoundChunk(correction=_true_size(layout, sound, file_size))
        at = end + -end % layout.alignment
    return SoundChunk()


def _chunk_at(file: IO[bytes], at: int, layout: _Layout, file_size: int) -> bool:
    """Some writers leave out the byte that pads a chunk of odd size."""
    file.seek(at)
    name, size = layout.header.unpack(file.read(layout.header.size))
    return bool(_CHUNK_NAME.fullmatch(name)) and at + size <= file_size


def _true_size(layout: _Layout, sound: int, file_size: int) -> tuple[int, bytes]:
    size = file_size - sound - layout.header.size + layout.counted
    if layout.size_at:
        return layout.size_at, size.to_bytes(8, "little")
    order, code = layout.header.format[0], layout.header.format[-1]
    field = struct.pack(order + code, min(size, 0xFFFFFFFF) if code == "I" else size)
    return sound + layout.header.size - len(field), field
