"""An n-gram model as an acceptor, in the usual approximation: backing off is an epsilon arc."""

import numpy as np

from wordlattice.fst.fst import Acceptor
from wordlattice.lm.ngrams import NEVER, SENTENCE_END, SENTENCE_START, NGrams, compile_ngrams

_IMPOSSIBLE = NEVER * 0.75  # takes in the -99 that toolkits write for a probability of 0


def ngram_acceptor(model: NGrams) -> Acceptor:
    """Turn an n-gram model into G, as Kaldi's `arpa2fst` does.

    A sentence has several paths. The best may back off needlessly, and so cost a little less than the model says.
    """
    automaton = compile_ngrams(model)
    arcs, backoffs = automaton.entries[automaton.entries["key"] != 0], automaton.backoffs
    arcs = arcs[arcs["cost"] < _IMPOSSIBLE]
    source, label = arcs["key"] >> 32, arcs["key"] & 0xFFFFFFFF
    marks = [number for number, word in enumerate(model.words) if word in (SENTENCE_START, SENTENCE_END)]
    final, ends = np.full(len(backoffs), np.inf), label == automaton.end_symbol
    final[source[ends]] = arcs["cost"][ends]
    if not ends.any():
        final[0] = 0
    spoken, backing = ~np.isin(label, marks), np.flatnonzero(backoffs["cost"][1:] < _IMPOSSIBLE) + 1
    number = np.arange(len(backoffs))  # an acceptor starts in state 0
    number[[0, automaton.start]] = automaton.start, 0
    return Acceptor.of(
        tuple(model.words),
        number[np.append(source[spoken], backing)],
        number[np.append(arcs["target"][spoken], backoffs["target"][backing])],
        np.append(label[spoken], np.zeros(len(backing), np.int64)),
        np.append(arcs["cost"][spoken], backoffs["cost"][backing]),
        final[number],
    )
