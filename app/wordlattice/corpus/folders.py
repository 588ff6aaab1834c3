"""Finds the recordings in a folder, at any depth and through links, and accounts for every file that is none."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from wordlattice.core.sniff import HEAD_BYTES, sniff
from wordlattice.corpus.kaldi_data_dir import Kind

_SOUND = "wav wave w64 rf64 bwf flac mp3 mp2 mpga ogg oga opus spx m4a m4b aac ac3 sph aif aiff aifc au snd caf wma amr"
_VIDEO = "webm weba mp4 m4v mov mkv mka avi flv wmv asf mpg mpeg vob mts m2ts 3gp 3g2 ogv"
SUFFIXES: dict[Kind, frozenset[str]] = {
    "audio": frozenset(f".{suffix}" for suffix in f"{_SOUND} {_VIDEO}".split()),
    "scores": frozenset({".npy", ".npz", ".ark", ".mat", ".csv", ".tsv"}),
    "lattice": frozenset({".lat", ".slf"}),
}
TRANSCRIPT_SUFFIXES = (".txt", ".lab", ".srt", ".vtt", ".TextGrid")
"""Those of a transcript that lies beside its recording."""
_SIDECARS = {".json", *map(str.lower, TRANSCRIPT_SUFFIXES)}
_NO_RECORDINGS = re.compile(r"text|\.DS_Store|Thumbs\.db|desktop\.ini|\._.*|\.git")
_KALDI_LATTICES = re.compile(r"lat\.\d+\.gz")


def files_in(folder: Path, kind: Kind | None) -> tuple[Kind | None, list[Path], list[Path]]:
    """The first kind that a folder has, or else the one given; its files; and all that is skipped.

    A recording's own transcript or metadata doesn't count as skipped.
    """
    skipped: list[Path] = []
    kinds = {path: _kind_of_file(path) for path in _walk(folder, set(), skipped)}
    kind = kind or next((first for first in SUFFIXES if first in kinds.values()), None)
    files = sorted(path for path, its in kinds.items() if kind and its == kind)
    owners = {*files, *(path.with_suffix("") for path in files)}
    for path in kinds.keys() - files:
        if path.suffix.lower() not in _SIDECARS or path.with_suffix("") not in owners:
            skipped.append(path)
    return kind, files, sorted(skipped)


def _walk(folder: Path, seen: set[Path], skipped: list[Path]) -> Iterator[Path]:
    """Each folder is read once, however many links lead to it, and by its own name if it has one here."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path)):
        if _NO_RECORDINGS.fullmatch(path.name) and (path.name != "text" or path.is_file()):
            continue
        if path.name.startswith(".") or not os.access(path, os.R_OK):
            skipped.append(path)
        elif path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in seen and os.access(path, os.X_OK):
            yield from _walk(path, seen, skipped)
        else:
            skipped.append(path)


def _kind_of_file(path: Path) -> Kind | None:
    """By its suffix; or for audio under any other name, by its first bytes."""
    suffix = path.suffix.lower()
    if kind := next((kind for kind, suffixes in SUFFIXES.items() if suffix in suffixes), None):
        return kind
    if _KALDI_LATTICES.fullmatch(path.name):
        return "lattice"
    if suffix in _SIDECARS:
        return None
    with path.open("rb") as file:
        form = sniff(file.read(HEAD_BYTES))
    return "audio" if form == "audio" or (suffix == ".ts" and form == "binary") else None
