"""Tells a lattice file's format from its content."""

from collections.abc import Callable, Iterator
from functools import partial

import orjson

from wordlattice.core.errors import InvalidInput
from wordlattice.core.sniff import sniff
from wordlattice.core.text import decode_text, gunzip, pick_entry
from wordlattice.lattice.io import kaldi, slf
from wordlattice.lattice.io.json import read_json
from wordlattice.lattice.io.raw import EmptyLattice, RawLattice, check_arc_count


def lattice_entries(
    data: bytes | memoryview, frame_shift: float | None = None, max_bytes: int = -1
) -> Iterator[tuple[str, Callable[[], RawLattice]]]:
    """Each lattice's key, and how to read it. Only a Kaldi archive has keys, or more than one lattice.

    `max_bytes` limits what a gzipped file may unpack to, and `frame_shift` is for formats that count in seconds.
    """
    if sniff(data) == "gzip":
        data = gunzip(data, max_bytes)
    if (kind := sniff(data)) in ("audio", "kaldi_matrix", "npy", "zip"):
        raise InvalidInput("the lattice is audio, a matrix or a zip file; send our JSON, a Kaldi lattice or HTK SLF")
    if kind == "json":
        yield "", partial(_from_json, bytes(data))
    elif kind != "fst" and slf.BEGINNING.search(bytes(data[:65536]).replace(b"\r", b"\n")):
        yield "", lambda: slf.read_slf(_text(bytes(data)), frame_shift)
    else:
        if kind != "fst" and b"\0" in bytes(data[:1024]):
            raise InvalidInput("the lattice is neither UTF-8 text nor a binary Kaldi lattice")
        yield from kaldi.entries(data)


def read_raw_lattice(data: bytes, key: str | None, frame_shift: float | None, max_bytes: int) -> RawLattice:
    """The only lattice in the file, or the one with this key."""
    picked = pick_entry(lattice_entries(data, frame_shift, max_bytes), key, "lattices")
    if picked is None:
        raise EmptyLattice("the lattice file is empty")
    return picked[1]()


def _text(data: bytes) -> str:
    try:
        return decode_text(data)
    except InvalidInput as error:
        raise InvalidInput(f"the lattice can't be read: {error}") from None


def _from_json(data: bytes) -> RawLattice:
    check_arc_count((data.count(b"{") + data.count(b"[")) // 2)  # once parsed, each takes 30 times its bytes
    try:
        return read_json(orjson.loads(data.removeprefix(b"\xef\xbb\xbf")))
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"invalid JSON in the lattice: {error}") from None
