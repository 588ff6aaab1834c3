"""Decodes speech and score matrices to words, n-best lists, lattices and word indexes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wordlattice.align.lengths import estimate_mean_lengths as estimate_mean_lengths
    from wordlattice.align.segmentation import segment as segment
    from wordlattice.recognizer.aligner import Aligner as Aligner
    from wordlattice.recognizer.exports import export_lattice as export_lattice
    from wordlattice.recognizer.grammars import GrammarRecognizer as GrammarRecognizer
    from wordlattice.recognizer.posted import LatticeOptions as LatticeOptions
    from wordlattice.recognizer.posted import read_lattice as read_lattice
    from wordlattice.recognizer.recognizer import Recognizer as Recognizer
    from wordlattice.recognizer.rescoring import rescore as rescore
    from wordlattice.recognizer.streaming import Stream as Stream
    from wordlattice.store.keywords import KeywordStore as KeywordStore

_HOMES = {
    "Aligner": "recognizer.aligner",
    "GrammarRecognizer": "recognizer.grammars",
    "KeywordStore": "store.keywords",
    "LatticeOptions": "recognizer.posted",
    "Recognizer": "recognizer.recognizer",
    "Stream": "recognizer.streaming",
    "estimate_mean_lengths": "align.lengths",
    "export_lattice": "recognizer.exports",
    "read_lattice": "recognizer.posted",
    "rescore": "recognizer.rescoring",
    "segment": "align.segmentation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command can print its help without loading numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
