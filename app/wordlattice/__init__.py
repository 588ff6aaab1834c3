"""Decodes speech and score matrices to words, n-best lists, lattices and word indexes."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wordlattice.recognizer.recognizer import Recognizer

__all__ = ["Recognizer"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command can print its help without loading numba."""
    if name == "Recognizer":
        from wordlattice.recognizer.recognizer import Recognizer

        return Recognizer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
