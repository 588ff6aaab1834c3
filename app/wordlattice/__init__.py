"""Decodes speech and score matrices to words, n-best lists, lattices and word indexes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wordlattice.align.aligner import Aligner as Aligner
    from wordlattice.building.builder import build_model as build_model
    from wordlattice.building.recipe import Recipe as Recipe
    from wordlattice.kws.store import KeywordStore as KeywordStore
    from wordlattice.recognizer.grammar import GrammarRecognizer as GrammarRecognizer
    from wordlattice.recognizer.lattice_formats import export_lattice as export_lattice
    from wordlattice.recognizer.lattice_input import LatticeOptions as LatticeOptions
    from wordlattice.recognizer.lattice_input import read_lattice as read_lattice
    from wordlattice.recognizer.recognizer import Recognizer as Recognizer
    from wordlattice.recognizer.rescoring import rescore as rescore
    from wordlattice.segmentation.length_model import estimate_mean_lengths as estimate_mean_lengths
    from wordlattice.segmentation.segment import segment as segment
    from wordlattice.streaming.stream import Stream as Stream

_HOMES = {
    "Aligner": "align.aligner",
    "GrammarRecognizer": "recognizer.grammar",
    "KeywordStore": "kws.store",
    "LatticeOptions": "recognizer.lattice_input",
    "Recipe": "building.recipe",
    "Recognizer": "recognizer.recognizer",
    "Stream": "streaming.stream",
    "build_model": "building.builder",
    "estimate_mean_lengths": "segmentation.length_model",
    "export_lattice": "recognizer.lattice_formats",
    "read_lattice": "recognizer.lattice_input",
    "rescore": "recognizer.rescoring",
    "segment": "segmentation.segment",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command can print its help without loading numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
