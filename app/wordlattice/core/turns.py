"""Lets work step aside for other work, where something shares out the cores."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple


class Turn(NamedTuple):
    """What a thread may do with the core that it holds."""

    give_way: Callable[[], None] = lambda: None  # lets waiting work that has a better claim go first
    released: Callable[[], AbstractContextManager[None]] = nullcontext  # frees the core for the length of a block


TURN = ContextVar("turn", default=Turn())  # noqa: B039  (it is immutable)
