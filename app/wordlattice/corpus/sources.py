"""Lists the recordings in files, folders, Kaldi script files and archives. Nothing is read until it is wanted."""

import io
import mmap
import re
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import Limits
from wordlattice.core.sniff import HEAD_BYTES, TEXT_FORMATS, sniff
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.corpus.folders import SUFFIXES, files_in
from wordlattice.corpus.kaldi_data_dir import Kind, Source, script_entries, utterances
from wordlattice.lattice.io import kaldi
from wordlattice.lattice.io.detect import lattice_entries
from wordlattice.scores.kaldi_ark import matrix_entries

_KALDI_MATRICES = ("kaldi_matrix", "kaldi_text_matrix")
_NPY_HEADER_BYTES = 10_000
_LATTICE_LINE = re.compile(rb"^(\d+[ \t]+(\d+([ \t]+\S+){1,3}|\S*,\S*,\S*)\s*$|\s*\w+=)", re.MULTILINE)
"""An arc or a final state of Kaldi's, or a field of HTK's."""
_TWO_NUMBERS = re.compile(rb"(\d|inf)[\"\t ,;|]+[-+.\d]", re.IGNORECASE)
_SPECIFIER = re.compile(r"(ark|scp)(,\w+)*:")


class Corpus(NamedTuple):
    """The recordings that a command's arguments name, and what else lies in their folders."""

    sources: list[Source]
    skipped: list[Path]


def list_corpus(arguments: Sequence[str], limits: Limits, kind: Kind | None = None) -> Corpus:
    """List the recordings that a command's arguments name.

    Each argument is a file, a folder or `-`; Kaldi's `ark:` and `scp:` may come first. No command is ever run. Unless
    `kind` says, a file's first bytes and its suffix tell what it holds.
    """
    sources, skipped = dict[str, Source](), list[Path]()
    for argument in arguments:
        prefix = None if Path(argument).exists() else _SPECIFIER.match(argument)
        path = Path(argument[prefix.end() :] if prefix else argument)
        with errors_name_file(path):
            if str(path) == "-":
                found = list(_in_data(sys.stdin.buffer.read(), Path("recording"), "recording", limits, kind))
            elif path.is_dir():
                found = list(_in_folder(path, limits, kind, skipped))
            elif path.suffix.lower() == ".scp" or (prefix and prefix[1] == "scp"):
                found = _in_script(path, limits, kind)
            else:
                found = list(_in_file(path, path.stem, limits, kind))
            if not found:
                others = f", only other files such as {skipped[-1]}" if skipped else ""
                raise InvalidInput(f"it holds no recordings{others}")
            for source in found:
                if sources.setdefault(source.name, source) is not source:
                    raise InvalidInput(f"a second recording is called {quoted(source.name)}; name their common folder")
    return Corpus(list(sources.values()), skipped)


def _in_folder(folder: Path, limits: Limits, kind: Kind | None, skipped: list[Path]) -> Iterator[Source]:
    """Its `wav.scp`, or else its files. Two that differ only in their suffixes keep those in their names."""
    if (folder / "wav.scp").is_file() and kind in (None, "audio"):
        yield from _in_script(folder / "wav.scp", limits, "audio")
        return
    found, files, others = files_in(folder, kind)
    skipped += others
    stems = Counter(path.with_suffix("") for path in files)
    for path in files:
        name = (path if stems[path.with_suffix("")] > 1 else path.with_suffix("")).relative_to(folder).as_posix()
        if found == "audio" or path.suffix == ".npy":
            yield Source(name, "audio" if found == "audio" else "scores", partial(path.open, "rb"), path=path)
        else:
            with errors_name_file(path):
                yield from _in_file(path, name, limits, kind)


def _in_file(path: Path, name: str, limits: Limits, kind: Kind | None) -> Iterator[Source]:
    if not path.is_file():  # a pipe can be read only once
        return _in_data(path.read_bytes(), path, name, limits, kind)
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    kind = kind or _kind_of(head, path)
    if kind == "lattice" or (kind == "scores" and sniff(head) in (*_KALDI_MATRICES, "zip")):
        return _in_data(_mapped(path), path, name, limits, kind)
    return iter([Source(name, kind, partial(path.open, "rb"), path=path)])


def _in_data(data: Any, path: Path, name: str, limits: Limits, kind: Kind | None) -> Iterator[Source]:
    head = data[:HEAD_BYTES]
    kind = kind or _kind_of(head, path)
    if kind == "scores" and sniff(head) == "zip":
        try:
            archive = zipfile.ZipFile(path if path.is_file() else io.BytesIO(data))
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise InvalidInput("the .npz file is damaged") from None
        for member in archive.namelist():
            yield Source(member.removesuffix(".npy"), kind, partial(_unzipped, archive, member, limits))
    elif kind == "scores" and sniff(head) in _KALDI_MATRICES:
        yield from (Source(key or name, kind, read) for key, read in matrix_entries(data, limits))
    elif kind == "lattice" and all(keys := dict(entries := list(lattice_entries(memoryview(data))))) and keys:
        yield from (Source(key, kind, read) for key, read in entries)
    else:
        yield Source(name, kind, lambda: io.BytesIO(data))


def _kind_of(head: bytes, path: Path) -> Kind:
    suffix, form = path.suffix.lower(), sniff(head)
    if form in ("audio", "mpeg_frames") or suffix in SUFFIXES["audio"] or suffix in (".raw", ".pcm"):
        return "audio"
    if form in (*_KALDI_MATRICES, "npy", "zip") or (form == "json" and b"{" not in head) or suffix in (".csv", ".tsv"):
        return "scores"
    if form == "text" and suffix not in (".ark", *SUFFIXES["lattice"]) and not _LATTICE_LINE.search(head):
        return "scores" if _TWO_NUMBERS.search(head) or b"\n" not in head or b"," in head else "lattice"
    return "lattice" if form in (*TEXT_FORMATS, "fst") or suffix in (".gz", ".ark", *SUFFIXES["lattice"]) else "audio"


def _in_script(script: Path, limits: Limits, kind: Kind | None) -> list[Source]:
    mapped, sources = lru_cache(64)(_mapped), []
    for name, path, offset in script_entries(script):
        if offset is None:
            by_suffix = (kind for kind, suffixes in SUFFIXES.items() if path.suffix.lower() in suffixes)
            sources.append(Source(name, kind or next(by_suffix, "audio"), partial(path.open, "rb"), path=path))
        else:
            found = kind or _kind_of(mapped(path)[offset : offset + HEAD_BYTES], path)
            sources.append(Source(name, found, partial(_at_offset, partial(mapped, path), offset, found, limits)))
    return utterances(sources, script.parent) if script.name == "wav.scp" else sources


def _at_offset(mapped: Callable[[], Any], offset: int, kind: Kind, limits: Limits) -> Any:
    data = mapped()
    if kind == "audio":
        return io.BytesIO(data[offset : offset + 8 + int.from_bytes(data[offset + 4 : offset + 8], "little")])
    entries = matrix_entries(data, limits, offset) if kind == "scores" else kaldi.entries(memoryview(data)[offset:])
    for _, read in entries:
        return read()
    raise InvalidInput(f"its archive has nothing at byte {offset}")


def _unzipped(archive: zipfile.ZipFile, member: str, limits: Limits) -> io.BytesIO:
    if (size := archive.getinfo(member).file_size) > 8 * limits.max_matrix_cells + _NPY_HEADER_BYTES:
        raise TooLarge(f"it unpacks to {size} bytes, which is past the limit of {limits.max_matrix_cells} cells")
    try:
        with archive.open(member) as file:
            return io.BytesIO(file.read(size))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError, OSError):
        raise InvalidInput("its part of the .npz file is damaged") from None


def _mapped(path: Path) -> Any:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
