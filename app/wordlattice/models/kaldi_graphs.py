"""The language of a Kaldi system: a graph whose input labels are transition ids."""

from pathlib import Path

from wordlattice.core.errors import InvalidInput
from wordlattice.core.symbols import Symbols
from wordlattice.core.text import blame
from wordlattice.graph.fst import Fst, to_graph
from wordlattice.graph.graph import Graph, tied
from wordlattice.kaldi.belonging import check_graph
from wordlattice.kaldi.phones import read_labels
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.models.model import Language
from wordlattice.models.static import cached_language, read_fst


def transition_graph(fst: Fst, system: KaldiSystem) -> Graph:
    return tied(to_graph(fst, fst.arcs["input"] - 1, fst.arcs["output"]), system.transitions.table["column"])


def kaldi_language(system: KaldiSystem, graph_file: Path, words_file: Path | None, cache: Path) -> Language:
    model_file = system.layout.model

    def read() -> tuple[Graph, Symbols]:
        fst, words = read_fst(graph_file, words_file, system.units)
        check_graph(fst, system.transitions, model_file.name)
        return transition_graph(fst, system), words

    with blame(graph_file):
        if (stated := read_labels(system.layout.beside_graph("num_pdfs"))) not in ([], [system.transitions.pdfs]):
            raise InvalidInput(
                f"it was built for {stated[0]} pdfs, but {model_file.name} has {system.transitions.pdfs}"
            )
    return cached_language(graph_file, [words_file, model_file], "transitions", read, cache)
