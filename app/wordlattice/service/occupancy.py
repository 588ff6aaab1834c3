"""How much the processes of one server have in hand, so that a limit holds for all of them together."""

import time
from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager
from typing import Literal

from wordlattice.core.errors import Unavailable

Kind = Literal["requests", "streams"]
_COLUMNS: dict[str, int] = {"requests": 0, "streams": 1, "last_active": 2}
CELLS_PER_PROCESS = len(_COLUMNS)
_IDLE_SECONDS = 0.1


class Occupancy:
    """A table with a row for each process, which only that process's event loop writes."""

    def __init__(self, cells: MutableSequence[float] | None = None, row: int = 0) -> None:
        self.cells = [0.0] * CELLS_PER_PROCESS if cells is None else cells
        self._start = row * CELLS_PER_PROCESS

    @contextmanager
    def holding(self, kind: Kind, limit: int, refusal: str) -> Iterator[None]:
        """Count one more of a kind during the block. Raises `Unavailable` if that makes more than the limit in all."""
        cell = self._start + _COLUMNS[kind]
        self.cells[cell] += 1
        try:
            if sum(self._column(kind)) > limit:
                raise Unavailable(refusal)
            yield
        finally:
            self.cells[cell] -= 1
            self.mark_active()

    def own(self, kind: Kind) -> int:
        """How many of a kind this process holds."""
        return int(self.cells[self._start + _COLUMNS[kind]])

    def mark_active(self) -> None:
        """Say that this process takes requests, and last had one now."""
        self.cells[self._start + _COLUMNS["last_active"]] = time.monotonic()

    def is_lopsided(self) -> bool:
        """Whether this process has requests in hand while another has had none for a while."""
        if not self.own("requests"):
            return False
        rows, lately = zip(self._column("requests"), self._column("last_active"), strict=True), time.monotonic()
        return any(not requests and 0 < last_active < lately - _IDLE_SECONDS for requests, last_active in rows)

    def clear(self) -> None:
        """Forget what the process of this row held, as it is gone."""
        self.cells[self._start : self._start + CELLS_PER_PROCESS] = [0.0] * CELLS_PER_PROCESS

    def _column(self, name: str) -> MutableSequence[float]:
        return self.cells[_COLUMNS[name] :: CELLS_PER_PROCESS]
