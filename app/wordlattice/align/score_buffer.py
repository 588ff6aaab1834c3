"""Scores that are computed once and read twice, in bounded memory."""

import tempfile
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from wordlattice.core.arrays import Floats, Longs
from wordlattice.core.errors import Unavailable
from wordlattice.core.progress import report_progress

KEPT_BYTES = 256 << 20
"""Past this, blocks go to a temporary file. An hour of English characters takes 23 MB; of 3,000 pdfs, 4 GB."""
_BLOCK_CELLS = 1 << 20


class ScoreBuffer:
    """Keeps an input's scores for a second pass, in memory and then in a temporary file."""

    def __init__(self) -> None:
        self._blocks: list[Floats | int] = []  # or where the file has it
        self._starts, self._columns = [0], 0
        self._file: IO[bytes] | None = None

    @property
    def frames(self) -> int:
        """How many frames it holds."""
        return self._starts[-1]

    def record(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """Pass the blocks on, and keep them."""
        for block in blocks:
            self._columns = block.shape[1]
            self._blocks.append(block if 4 * self._columns * self._starts[-1] <= KEPT_BYTES else self._write(block))
            self._starts.append(self._starts[-1] + len(block))
            yield block

    def replay(self, frames: Longs, extra: Floats) -> Iterator[Floats]:
        """Some frames again, in order, with one more column. `extra` has a score for each of them."""
        while len(frames):
            report_progress()
            number = bisect_right(self._starts, frames[0]) - 1
            block, first = self._blocks[number], self._starts[number]
            count = frames.searchsorted(min(self._starts[number + 1], frames[0] + _BLOCK_CELLS // self._columns + 1))
            now, frames, column, extra = frames[:count], frames[count:], extra[:count, None], extra[count:]
            if isinstance(block, int):
                assert self._file is not None
                self._file.seek(block + 4 * self._columns * (now[0] - first))
                data = self._file.read(4 * self._columns * (now[-1] + 1 - now[0]))
                block, first = np.frombuffer(data, np.float32).reshape(-1, self._columns), now[0]
            yield np.concatenate((block.take(now - first, 0), column), axis=1)

    def close(self) -> None:
        """Remove the temporary file."""
        if self._file:
            self._file.close()

    def _write(self, block: Floats) -> int:
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
            place = self._file.tell()
            self._file.write(np.ascontiguousarray(block, np.float32).data)
            self._file.flush()
        except OSError as error:
            raise Unavailable(f"the scores can't be kept in a temporary file: {error.strerror}") from None
        return place
