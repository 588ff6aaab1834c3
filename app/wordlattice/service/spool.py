"""Where a large input is kept while it is worked on, and what is said when that disk is full."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from wordlattice.core.errors import Unavailable

_IN_MEMORY_BYTES = 4 << 20


class DiskFull(Unavailable):
    """There is no room for a file."""


@contextmanager
def spool(folder: Path) -> Iterator[IO[bytes]]:
    """Open a nameless file that moves from memory to the folder when it grows large.

    Within the block, a write that finds no room raises `DiskFull`.
    """
    file = SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(folder))  # noqa: SIM115
    try:
        yield file
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFull(f"the service's disk is full ({error.strerror}); try again when it has room") from error
        raise
    finally:
        with suppress(OSError):  # closing tries once more to write what found no room
            file.close()
