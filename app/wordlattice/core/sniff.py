"""Tells what a file is from its first bytes."""

import re
import struct
from typing import Literal

FileFormat = Literal[
    "audio", "mpeg_frames", "npy", "zip", "gzip", "fst", "kaldi_matrix", "kaldi_text_matrix", "json", "text", "binary"
]

HEAD_BYTES = 1024
"""So many are enough to tell."""

FST_MAGIC = struct.pack("<i", 2125659606)

_KEY = rb"(?:[^\s\0]{1,1000} )?"  # of an entry in a Kaldi archive
_BOM = rb"(?:\xef\xbb\xbf)?"
_TEXT = rb"[^\x00-\x08\x0e-\x1f\xf8-\xff]+\Z"
_CONTAINERS = (
    rb"RIF[FX]|RF64|BW64|riff|fLaC|OggS|ID3[\x02-\x04]|\x1a\x45\xdf\xa3|....(?:ftyp|moov|mdat|wide)|FORM|\.snd|caff|wvpk"
    rb"|#!AMR|FLV\x01|\x30\x26\xb2\x75\x8e\x66\xcf\x11"  # the last is ASF, which holds WMA
    rb"|\0\0\x01\xba[\x20-\x7f]"  # MPEG-PS
)
_TRANSPORT = rb"(?:G.{187}){5}|(?:....G.{187}){5}"  # MPEG-TS, in packets of 188 or 192 bytes
_PATTERNS: dict[FileFormat, bytes] = {
    "npy": rb"\x93NUMPY",
    "zip": rb"PK\x03\x04",
    "gzip": rb"\x1f\x8b",
    "fst": _KEY + rb"(?:\0B)?" + re.escape(FST_MAGIC),  # a graph, or Kaldi's binary lattices
    "kaldi_matrix": rb"\s*" + _KEY + rb"\0B[FDC][MV]",
    # Text may begin with a word such as these.
    "audio": rb"NIST_1A|RIFF....WAVE|(?!" + _TEXT + rb")(?:" + _CONTAINERS + b"|" + _TRANSPORT + b")",
    "mpeg_frames": rb"\xff[\xe2\xe3\xf0-\xf5\xf8-\xfd]|\x0b\x77",  # bare MPEG audio or AC-3; or PCM, by chance
    "json": _BOM + rb"\s*(?:\{|\[\s*(?:[\[\]{]|\d+\]|[^\s\]]+\s*,))",
    "kaldi_text_matrix": _BOM + rb"\s*+(?:[^\s\0\[]++\s++)?\[[\s\d.+-]",
    "text": _TEXT,
}
_FORMATS = {name: re.compile(pattern, re.DOTALL) for name, pattern in _PATTERNS.items()}

TEXT_FORMATS = ("kaldi_text_matrix", "json", "text")


def sniff(data: bytes | memoryview) -> FileFormat:
    """The format of the file that begins with these bytes. What it holds is for its reader to check."""
    head = bytes(data[:HEAD_BYTES])
    return next((name for name, pattern in _FORMATS.items() if pattern.match(head)), "binary")
