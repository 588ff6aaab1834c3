"""Tells whether a file was cut short, for the containers of which FFmpeg reads what there is and says nothing."""

import io
from typing import IO

_OGG_HEADER_BYTES, _LONGEST_OGG_PAGE, _END_OF_STREAM = 27, 65_307, 4
_SEGMENT = b"\x18\x53\x80\x67"
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_FLV_HEADER_BYTES = 11


def ends_early(file: IO[bytes], head: bytes) -> bool:
    """Whether an Ogg, Matroska, AVI, ASF or FLV file ends before its container does."""
    size = file.seek(0, io.SEEK_END)
    if head.startswith(b"OggS"):
        return _lacks_last_page(file, size)
    if head.startswith(b"FLV"):
        return _lacks_last_tag(file, size)
    return size < _stated_size(head)


def _stated_size(head: bytes) -> int:
    """0 if the file states none, as when it was written to a pipe."""
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        return size if (size := int.from_bytes(head[4:8], "little")) < 0x7FFF0000 else 0
    if head.startswith(b"\x1a\x45\xdf\xa3") and (field := head.partition(_SEGMENT)[2][:8]):
        width = 9 - field[0].bit_length()  # an EBML integer, which is all ones when it is unknown
        unknown = (1 << 7 * width) - 1
        return (int.from_bytes(field[:width]) & unknown) % unknown
    if head.startswith(b"\x30\x26\xb2\x75") and len(properties := head.partition(_ASF_PROPERTIES)[2]) > 72:
        is_broadcast = properties[72] & 1
        return 0 if is_broadcast else int.from_bytes(properties[24:32], "little")
    return 0


def _lacks_last_page(file: IO[bytes], size: int) -> bool:
    """Whether it stops inside a page, or after one that isn't marked as its stream's last (RFC 3533)."""
    file.seek(max(size - _LONGEST_OGG_PAGE, 0))
    tail = file.read()
    page = tail[max(tail.rfind(b"OggS\0"), 0) :]
    if len(page) < _OGG_HEADER_BYTES or not page.startswith(b"OggS"):
        return True
    segments = page[_OGG_HEADER_BYTES:][: page[26]]
    return len(page) < _OGG_HEADER_BYTES + page[26] + sum(segments) or not page[5] & _END_OF_STREAM


def _lacks_last_tag(file: IO[bytes], size: int) -> bool:
    """A whole FLV file ends with the size of its last tag, which that tag's own header confirms."""
    file.seek(max(size - 4, 0))
    last = int.from_bytes(file.read(4))
    file.seek(max(size - 4 - last, 0))
    return int.from_bytes(file.read(4)[1:]) + _FLV_HEADER_BYTES != last
