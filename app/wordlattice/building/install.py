"""Puts a built folder in its place all at once, and loses no file that `wordlattice build` didn't write."""

import ctypes
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import orjson

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file
from wordlattice.models.config import MANIFEST_FILE, Manifest

_CURRENT_FOLDER, _EXCHANGE = -100, 2  # Linux's AT_FDCWD and RENAME_EXCHANGE


@contextmanager
def staging(folder: Path, overwrite: bool) -> Iterator[Path]:
    """An empty folder to fill and `seal`. It takes the place of `folder` if the block ends without an error.

    Other files that an earlier build's folder has gained are kept. One that was edited needs `overwrite`.
    """
    with errors_name_file(folder):
        place = folder.resolve()
        if Path.cwd().is_relative_to(place):
            raise InvalidInput("it holds the working directory; name a new folder for the model")
        _users_files(place, overwrite)
        place.parent.mkdir(parents=True, exist_ok=True)
        (partial := place.with_name(f".{place.name}.{uuid4().hex[:8]}.partial")).mkdir()
    try:
        yield partial
        with errors_name_file(folder):
            for name in _users_files(place, overwrite):
                if not os.path.lexists(partial / name):
                    _carry(place / name, partial / name)
                elif not overwrite:
                    raise InvalidInput(f"its {name} is not from an earlier build; move it, or add --overwrite")
            _swap(partial, place)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def seal(partial: Path, manifest: Manifest) -> None:
    """Write the manifest, with a checksum of each file, and bring everything to the disk."""
    files = {name: _checksum(partial / name) for name in _names_in(partial)}
    text = manifest.model_copy(update={"files": files}).model_dump_json(indent=2)
    (partial / MANIFEST_FILE).write_text(text + "\n", "utf-8")
    for name in [*files, MANIFEST_FILE]:
        with (partial / name).open("r+b") as file:
            os.fsync(file.fileno())


def _users_files(folder: Path, overwrite: bool) -> list[str]:
    """Those that no build wrote. The folder must be new, empty or built, in whatever format version."""
    if not folder.exists() or not any(folder.iterdir()):
        return []
    try:
        written = dict(orjson.loads((folder / MANIFEST_FILE).read_bytes())["files"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        raise InvalidInput("it has files, and is not a built model; name a new or an empty folder") from None
    names = [name for name in _names_in(folder) if name != MANIFEST_FILE]
    for name in () if overwrite else names:
        if name in written and _checksum(folder / name) != written[name]:
            raise InvalidInput(f"its {name} has changed since it was built; add --overwrite to replace it")
    return [name for name in names if name not in written]


def _names_in(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


def _carry(old: Path, new: Path) -> None:
    new.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(old, new, follow_symlinks=False)
    except (OSError, NotImplementedError):
        shutil.copy2(old, new, follow_symlinks=False)


def _swap(new: Path, place: Path) -> None:
    """Afterwards `new` is what was in the place, if anything was. On Linux the place is never empty in between."""
    if not place.exists():
        new.rename(place)
        return
    shutil.copymode(place, new)
    with suppress(AttributeError, OSError, TypeError):
        if not ctypes.CDLL(None).renameat2(_CURRENT_FOLDER, bytes(new), _CURRENT_FOLDER, bytes(place), _EXCHANGE):
            return
    old = place.rename(new.with_suffix(".old"))
    try:
        new.rename(place)
    except BaseException:
        old.rename(place)
        raise
    old.rename(new)
