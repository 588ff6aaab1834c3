"""A result's lattice in the formats of other programs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Literal

from wordlattice.core.errors import Notice
from wordlattice.lattice.draw import Picture, write_dot, write_svg
from wordlattice.lattice.io.kaldi import write_kaldi
from wordlattice.lattice.io.slf import write_slf
from wordlattice.lattice.lattice import Lattice, as_listed
from wordlattice.recognizer.result import Result, pruning_notices

LatticeFormat = Literal["kaldi", "kaldi_binary", "kaldi_words", "slf", "dot", "svg"]
Exported = tuple[bytes, Sequence[Notice]]


def _numbered(result: Result) -> tuple[Lattice, dict[str, int]]:
    """The lattice, and a number for each word: the one that it came with, or the model's, or else a new one."""
    known: Mapping[str, int] = result.labels or (result.model.vocabulary.labels if result.model else {})
    lattice = as_listed(result.lattice, known)
    words = lattice.words[1:]
    fresh = count(1 if all(map(known.get, words)) else max(known.values(), default=0) + 1)
    return lattice, {word: known.get(word) or next(fresh) for word in words}


def _as_kaldi(result: Result, name: str, *, binary: bool) -> Exported:
    return write_kaldi(*_numbered(result), name, binary=binary), ()


def _as_kaldi_words(result: Result, name: str) -> Exported:
    numbered = sorted((label, "_".join(word.split()) or "_") for word, label in _numbered(result)[1].items())
    return "".join(f"{word} {label}\n" for label, word in [(0, "<eps>"), *numbered]).encode(), ()


def _as_slf(result: Result, name: str) -> Exported:
    return write_slf(_numbered(result)[0], result.frame_shift, name).encode(), ()


def _drawn(result: Result, name: str, *, write: Callable[[Picture], str]) -> Exported:
    picture = result.lattice.picture(result.frame_shift)
    return write(picture).encode(), pruning_notices(picture.beam, result.lattice.beam)


EXPORTS: dict[str, tuple[str, Callable[[Result, str], Exported]]] = {
    "kaldi": ("text/plain", partial(_as_kaldi, binary=False)),
    "kaldi_binary": ("application/octet-stream", partial(_as_kaldi, binary=True)),
    "kaldi_words": ("text/plain", _as_kaldi_words),
    "slf": ("text/plain", _as_slf),
    "dot": ("text/vnd.graphviz", partial(_drawn, write=write_dot)),
    "svg": ("image/svg+xml", partial(_drawn, write=write_svg)),
}
"""Each format's media type, and its writer, which takes the recording's name too."""


def export_lattice(result: Result, format: LatticeFormat, name: str = "recording") -> bytes:
    """Write a result's lattice in another program's format.

    `kaldi_words` is the symbol table for the two Kaldi formats. A drawing of a large lattice is pruned.
    """
    return EXPORTS[format][1](result, name)[0]
