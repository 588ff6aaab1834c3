"""Prepares a lexicon transducer and an n-gram acceptor, such as Vosk's `HCLr.fst` and `Gr.fst`, for the search.

The search composes them as it goes, as it does a prefix tree and its n-gram model: a token is a state of each, and the
n-gram's cost is paid where the lexicon writes the word. Until then a path is charged the unigram cost of the likeliest
word that it can still become, so that the beam can judge it. Those charges cancel along a whole path.
"""

from dataclasses import replace

import numpy as np

from wordlattice.core.arrays import Floats, Ints, readonly
from wordlattice.fst.compose_lookahead import Reach, compose
from wordlattice.fst.fst import Fst, FstArcs
from wordlattice.jit.compile import f32, i64, kernel, u64
from wordlattice.lm.backoff_fsa import NEUTRAL, BackoffFsa, follow, from_acceptor

MOST_COMPOSED_ARCS = 50_000
_MOST_LABEL = 1 << 26


def searchable_pair(lexicon: Fst, reach: Reach, grammar: Fst) -> tuple[Fst, BackoffFsa]:
    """A graph, and the language model that the search is to compose with it.

    A small grammar, or one that is no n-gram model, is composed now, which gives the search a sharper look-ahead.
    """
    pair = _on_the_fly(lexicon, grammar) if len(grammar.arcs) > MOST_COMPOSED_ARCS else None
    return pair or (compose(lexicon, reach, grammar), NEUTRAL)


def _on_the_fly(lexicon: Fst, grammar: Fst) -> tuple[Fst, BackoffFsa] | None:
    """The lexicon with the grammar's output labels and unigram look-ahead, and the grammar as a back-off automaton.

    None if the grammar isn't a back-off n-gram model that gives each input label one word.
    """
    read, written = grammar.arcs["input"], grammar.arcs["output"]
    last = int(max(read.max(initial=0), written.max(initial=0), lexicon.arcs["output"].max(initial=0)))
    if last > _MOST_LABEL:
        return None
    word = np.zeros(last + 1, np.int32)
    word[read] = written
    if word[0] or not np.array_equal(word[read], written):
        return None
    arcs = (grammar.source, written, grammar.arcs["weight"], grammar.arcs["target"])
    if (model := from_acceptor(grammar.start, grammar.final, arcs, last + 1)) is None:
        return None
    automaton, unigram_costs = model
    del model  # so that only one copy of the table is kept
    entries = automaton.entries.copy()
    _take_cheaper_backoffs(automaton._replace(entries=entries))
    automaton = automaton._replace(entries=readonly(entries))
    return replace(_with_look_ahead(lexicon, word, unigram_costs), output_symbols=grammar.output_symbols), automaton


@kernel
def _take_cheaper_backoffs(lm: BackoffFsa) -> None:
    """Replace each n-gram by the way round it through the back-off, where that is cheaper, until none is.

    In an FST a back-off is an epsilon arc, which a path may take even where the n-gram is listed.
    """
    changed = True
    while changed:
        changed = False
        for slot in range(len(lm.entries)):
            entry = lm.entries[slot]
            state, word = entry.key >> 32, entry.key & 0xFFFFFFFF
            if state > 0:
                lower_cost, target = follow(lm, i64(lm.backoffs[state].target), word)
                cost = f32(lower_cost + lm.backoffs[state].cost)
                if cost < entry.cost:
                    entry.cost, entry.target, changed = cost, target, True


def _with_look_ahead(lexicon: Fst, word: Ints, unigram_costs: Floats) -> Fst:
    """Relabel the outputs by `word`, and reweight. Arcs that lead to no word of the model become impossible."""
    arcs, cost = lexicon.arcs.copy(), np.where(word > 0, unigram_costs[word], np.inf).astype(np.float32)
    ahead = np.where(lexicon.final < np.inf, cost.min(), np.inf).astype(np.float32)
    _reweight(readonly(lexicon.source), arcs, word, cost, ahead)
    final = lexicon.final + np.where(ahead < np.inf, ahead[lexicon.start] - ahead.clip(max=1e9), 0)
    return replace(lexicon, arcs=arcs, final=final.astype(np.float32))


@kernel
def _reweight(source: Ints, arcs: FstArcs, word: Ints, cost: Floats, ahead: Floats) -> None:
    """Find in `ahead` each state's least `cost` of a next word, by Bellman-Ford sweeps, and push that onto `arcs`."""
    changed = True
    while changed:
        changed = False
        for number in range(len(arcs) - 1, -1, -1):
            arc, state = arcs[u64(number)], u64(source[number])
            least = cost[u64(arc.output)] if arc.output else ahead[u64(arc.target)]
            if least < ahead[state]:
                ahead[state], changed = least, True
    for number, arc in enumerate(arcs):
        if ahead[arc.target] == np.inf or (arc.output and cost[arc.output] == np.inf):
            arc.weight, arc.output = np.inf, 0
        else:
            arc.weight, arc.output = arc.weight + (ahead[arc.target] - ahead[source[number]]), word[arc.output]
