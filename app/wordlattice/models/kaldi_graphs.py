"""The language of a Kaldi system: a graph whose input labels are transition ids."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from wordlattice.core.errors import InvalidInput
from wordlattice.core.symbols import Symbols
from wordlattice.core.text import blame, read_model_file
from wordlattice.graph.binary import parse_binary_fst, parse_lookahead_fst
from wordlattice.graph.fst import Fst, to_graph
from wordlattice.graph.graph import Graph, tied
from wordlattice.graph.lookahead import compose
from wordlattice.graph.text import read_symbols
from wordlattice.kaldi.belonging import check_graph
from wordlattice.kaldi.layout import LOOKAHEAD_NAME
from wordlattice.kaldi.phones import read_labels
from wordlattice.kaldi.system import KaldiSystem
from wordlattice.models.model import Language
from wordlattice.models.static import cached_language, read_fst, written_words


def transition_graph(fst: Fst, system: KaldiSystem) -> Graph:
    return tied(to_graph(fst, fst.arcs["input"] - 1, fst.arcs["output"]), system.transitions.table["column"])


def kaldi_language(system: KaldiSystem, graph_file: Path, words_file: Path | None, cache: Path) -> Language:
    model_file = system.layout.model

    def read() -> tuple[Graph, Symbols]:
        fst, words = read_fst(graph_file, words_file, system.units)
        check_graph(fst, system.transitions, model_file.name)
        return transition_graph(fst, system), words

    def read_pair() -> tuple[Graph, Symbols]:
        lexicon, reach = parse_lookahead_fst(read_model_file(graph_file))
        arcs = lexicon.arcs.copy()
        arcs["input"][np.isin(arcs["input"], read_labels(disambiguation_file))] = 0
        lexicon = replace(lexicon, arcs=arcs)
        check_graph(lexicon, system.transitions, model_file.name)
        with blame(grammar_file):
            grammar = parse_binary_fst(read_model_file(grammar_file))
            _check_pair(lexicon, grammar, graph_file.name)
        fst = compose(lexicon, reach, grammar)
        table = fst.output_symbols or read_symbols(words_file)
        with blame(grammar_file if fst.output_symbols else words_file or grammar_file):
            words = written_words(fst, table, system.units, grammar_file.name)
        return transition_graph(fst, system), words

    with blame(graph_file):
        if (stated := read_labels(system.layout.beside_graph("num_pdfs"))) not in ([], [system.transitions.pdfs]):
            raise InvalidInput(
                f"it was built for {stated[0]} pdfs, but {model_file.name} has {system.transitions.pdfs}"
            )
    if graph_file.name != LOOKAHEAD_NAME:
        return cached_language(graph_file, [words_file, model_file], "transitions", read, cache)
    grammar_file, disambiguation_file = graph_file.with_name("Gr.fst"), graph_file.with_name("disambig_tid.int")
    others = [grammar_file, disambiguation_file, words_file, model_file]
    return cached_language(graph_file, others, "look-ahead", read_pair, cache)


def _check_pair(lexicon: Fst, grammar: Fst, lexicon_name: str) -> None:
    """A grammar may have a few words that the lexicon lacks, such as `<s>`. One that wasn't relabelled has many."""
    read = np.setdiff1d(grammar.arcs["input"], [0])
    if (missing := len(np.setdiff1d(read, lexicon.arcs["output"]))) > len(read) // 2:
        raise InvalidInput(f"{missing} of its {len(read)} words are not in {lexicon_name}; were they built together?")
