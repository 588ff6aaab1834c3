"""Tells whether an Ogg file is whole. Its length is written nowhere but in its last page, so FFmpeg can't."""

import io
from typing import IO

_HEADER_BYTES, _LONGEST_PAGE, _END_OF_STREAM = 27, 65_307, 4


def ends_early(file: IO[bytes]) -> bool:
    """Whether the file stops inside a page, or after one that isn't marked as its stream's last (RFC 3533)."""
    file.seek(max(file.seek(0, io.SEEK_END) - _LONGEST_PAGE, 0))
    tail = file.read()
    header = tail[max(tail.rfind(b"OggS\0"), 0) :]
    if len(header) < _HEADER_BYTES or not header.startswith(b"OggS"):
        return True
    table = header[_HEADER_BYTES:][: header[26]]
    return len(header) < _HEADER_BYTES + header[26] + sum(table) or not header[5] & _END_OF_STREAM
