"""Writes a file so that a failure, such as a full disk, leaves what was there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from wordlattice.core.errors import InvalidInput


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file to write, which takes the path's place only once it is whole. A pipe or a device is written to."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    unfinished = path.with_name(f".{path.name[:50]}.{os.getpid()}.partial")
    try:
        with unfinished.open("wb") as file:
            yield file
        unfinished.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        unfinished.unlink(missing_ok=True)


def check_output(path: Path | None, overwrite: bool) -> None:
    """Refuse, before the work is done, an output file that can't be made or that would replace one unasked."""
    if path and not path.parent.is_dir():
        raise InvalidInput(f"{path}: its folder doesn't exist")
    if path and path.is_dir():
        raise InvalidInput(f"{path} is a folder; name a file")
    if path and path.is_file() and path.stat().st_size and not overwrite:
        raise InvalidInput(f"{path} exists; choose another name, or add --overwrite")
