"""Prepared files, kept in the user's cache folder and named by the content that they were made from."""

import hashlib
import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import orjson
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from wordlattice.acoustic.runtime.mapping import paged_in
from wordlattice.core.arrays import readonly
from wordlattice.core.text import errors_name_file

log = logging.getLogger(__name__)

FORMAT = 4
"""Part of every entry's name. Raise it when anything prepared changes its layout or its content."""
_REMEMBERED_FROM_BYTES = 10 << 20
_SIZES, _USER = "sizes", "used-by-"
_ENTRY = re.compile(r"(?P<kind>[a-z-]+)-v(?P<format>[0-9]+)-[0-9a-f]{24}(?P<partial>\.partial)?")
USED_BY: ContextVar[str | None] = ContextVar("used_by", default=None)
"""The name of the model that is being loaded, which is noted in each entry that it uses."""

Arrays = TypeVar("Arrays", bound=NamedTuple)


def default_cache() -> Path:
    """The folder that `WORDLATTICE_CACHE` names, or else the user's cache folder."""
    return Path(os.environ.get("WORDLATTICE_CACHE") or user_cache_path("wordlattice"))


def prepared(cache: Path, kind: str, files: Iterable[Path], settings: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` filled for these files and settings, now or earlier.

    It gets its name only when it is whole and on disk, so an interrupted build is simply done again. So is one whose
    files have since been cut short or removed.
    """
    digest = hashlib.sha256(repr(settings).encode())
    for path in files:
        digest.update(_content_digest(path, cache))
    folder = cache / f"{kind}-v{FORMAT}-{digest.hexdigest()[:24]}"
    if not _is_whole(folder):
        _prepare(folder, kind.replace("-", " "), build)
    with suppress(OSError):  # the cache may be read-only
        os.utime(folder)
        if user := USED_BY.get():
            (folder / f"{_USER}{user}").touch()
    return folder


def _prepare(folder: Path, kind: str, build: Callable[[Path], None]) -> None:
    with errors_name_file(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        (lock := FileLock(folder.with_suffix(".lock"))).acquire()
    try:
        if not _is_whole(folder):
            log.info("preparing the %s (%s)", kind, "its files in the cache are damaged" if folder.exists() else "once")
            partial, began = folder.with_suffix(".partial"), time.monotonic()
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                build(partial)
                save_json(partial, _SIZES, {path.name: path.stat().st_size for path in partial.iterdir()})
                for path in partial.iterdir():
                    with path.open("r+b") as written:
                        os.fsync(written.fileno())
                shutil.rmtree(folder, ignore_errors=True)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            log.info("prepared the %s in %.1f s", kind, time.monotonic() - began)
    finally:
        lock.release()


def _is_whole(folder: Path) -> bool:
    try:
        return all((folder / name).stat().st_size == size for name, size in load_json(folder, _SIZES).items())
    except (OSError, ValueError):
        return False


class Entry(NamedTuple):
    """One prepared folder of the cache."""

    folder: Path
    kind: str
    size: int  # bytes
    last_used: float  # seconds since 1970
    users: list[str]  # the names of the models that have used it
    usable: bool  # it is whole, and of this release's format


def entries(cache: Path) -> list[Entry]:
    """List the cache's prepared folders, and what interrupted preparations left. Nothing else there is touched."""
    found = []
    for folder in sorted(cache.glob("*/")):
        if named := _ENTRY.fullmatch(folder.name):
            with suppress(FileNotFoundError):  # another process may be at work here
                files = list(folder.iterdir())
                users = sorted(path.name.removeprefix(_USER) for path in files if path.name.startswith(_USER))
                usable = int(named["format"]) == FORMAT and not named["partial"] and _is_whole(folder)
                size = sum(path.stat().st_size for path in files)
                found.append(Entry(folder, named["kind"], size, folder.stat().st_mtime, users, usable))
    return found


def remove(entry: Entry) -> bool:
    """Delete an entry, unless it is being prepared. A process that has loaded it carries on."""
    try:
        with FileLock(entry.folder.with_suffix(".lock"), timeout=0):
            shutil.rmtree(entry.folder)
    except Timeout:
        return False
    return True


def _content_digest(path: Path, cache: Path) -> bytes:
    """A large file isn't read again while the file system says that it is the same one, untouched."""
    status = path.stat()
    identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = cache / "digests" / "-".join(map(str, identity))
    with suppress(OSError):
        if len(known := note.read_bytes()) == hashlib.sha256().digest_size:
            return known
    settled = time.time() - status.st_ctime > 2  # or a second write might get the same time stamp
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest()
    if settled and status.st_size > _REMEMBERED_FROM_BYTES:
        with suppress(OSError):  # the cache may be read-only
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_bytes(digest)
    return digest


def save_arrays(folder: Path, value: NamedTuple) -> None:
    """Save each field of a tuple of arrays, in files that are named after its class."""
    for name, item in value._asdict().items():
        np.save(folder / f"{type(value).__name__}.{name}.npy", item)


def map_arrays(folder: Path, kind: type[Arrays]) -> Arrays:
    """Map what `save_arrays` saved, so that every process that serves the model shares one copy."""
    items: list[Any] = []
    for name in kind._fields:
        array = paged_in(np.load(folder / f"{kind.__name__}.{name}.npy", mmap_mode="r"))
        items.append(readonly(array) if array.ndim else array.item())
    return kind._make(items)


def save_json(folder: Path, name: str, value: Any) -> None:
    """Save a value in a prepared folder."""
    (folder / f"{name}.json").write_bytes(orjson.dumps(value))


def load_json(folder: Path, name: str) -> Any:
    """Load what `save_json` saved."""
    return orjson.loads((folder / f"{name}.json").read_bytes())
