"""A search graph cut down to the word sequences of an acceptor, for a model that has no lexicon to build a new one.

It is their composition. Each state of the graph knows roughly which words can come next, so the paths of other
words are seldom entered.
"""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Flags, Floats, Ints, Longs, Records, records
from wordlattice.fst.decoding_graph import Graph, GraphArcs, GraphStates
from wordlattice.fst.fst import Acceptor, Fst, FstArcs, reachable
from wordlattice.fst.ops import Pairings, arcs_of, emit, product, reach, transducer
from wordlattice.jit.compile import i64, inner, kernel

AS_FILLER = -1
"""In place of a word of the graph: one or more frames of the filler unit, between two words."""
_WORD_BITS = 61
_RESTS, _ENDS = 1 << _WORD_BITS, 2 << _WORD_BITS
_AHEAD = np.dtype([("bits", "i8"), ("low", "i4"), ("high", "i4")])
"""Bits for the next words, for a rest before them and for the end; and the range of those words' labels."""
_UNFINISHED_COST = 20.0  # of stopping between words where the graph can't end, as a piece of a transcript may
_GOING, _FILLING, _ARRIVED = range(3)
_PHASES = _ARRIVED + 6
"""On arriving, the acceptor may follow a few epsilon arcs, which the phase counts. It may follow any number at a rest,
but the graph then starts afresh, or else every state of one would meet every state of the other."""


class LookAhead(NamedTuple):
    """What a graph's states lead to."""

    final: Floats  # [state] infinite where it isn't
    rests: Flags  # [state] whether it lies between words
    ahead: Records  # [state] of _AHEAD

    @staticmethod
    def of(graph: Graph, rests: Flags) -> "LookAhead":
        """Work out what each state leads to. `rests` are the states between words."""
        final = np.where(rests, _UNFINISHED_COST, np.inf).astype(np.float32)
        final[graph.finals["state"]] = graph.finals["weight"]
        ahead = records(_AHEAD, _RESTS * rests + _ENDS * (final < np.inf), 2**31 - 1, 0)
        _look_ahead(graph.states, graph.arcs, ahead)
        return LookAhead(final, rests, ahead)


def intersect(graph: Graph, look_ahead: LookAhead, acceptor: Acceptor, words: Longs, filler: int, max_arcs: int) -> Fst:
    """Keep the paths of a graph whose words an acceptor allows, as OpenFst's `Compose` with look-ahead does.

    `words` are the graph's labels for the acceptor's. Input k reads unit k - 1, and outputs are the acceptor's.
    """
    arcs = acceptor.arcs
    moves = transducer(0, acceptor.final, (arcs["source"], 0, arcs["label"], arcs["cost"], arcs["target"]))
    fst = product(moves, _compose, (graph, look_ahead, words, filler + 1), max_arcs)
    alive = reachable(fst.arcs["target"], fst.source, fst.final < np.inf)  # or another word could win the beam, and die
    return transducer(fst.start, fst.final, arcs_of(fst, alive[fst.arcs["target"]]))


@kernel
def _look_ahead(states: GraphStates, arcs: GraphArcs, ahead: Records) -> None:
    """Fill `ahead` with a summary of the words that can come next from each state, by iterating to a fixed point."""
    changed = True
    while changed:
        changed = False
        for state in range(len(states) - 1, -1, -1):
            own = ahead[state]
            bits, low, high = own.bits, own.low, own.high
            for arc in arcs[states[state].first : states[state].end]:
                onward = ahead[arc.target]
                bits |= 1 << arc.output % _WORD_BITS if arc.output else onward.bits
                low, high = min(low, arc.output or onward.low), max(high, arc.output or onward.high)
            changed |= bits != own.bits or low != own.low or high != own.high
            own.bits, own.low, own.high = bits, low, high


@inner
def _may_lead_to(ahead: np.record, moves: FstArcs, words: Longs, ends: bool) -> bool:
    for move in moves:
        word = words[move.output]
        if ahead.bits & (_RESTS if word == AS_FILLER else (ahead.low <= word <= ahead.high) << word % _WORD_BITS):
            return True
    return ends and ahead.bits & _ENDS != 0


@kernel
def _compose(
    start: int,
    final: Floats,
    first: Longs,
    moves: FstArcs,
    graph: Graph,
    look_ahead: LookAhead,
    words: Longs,
    filler: int,
    seen: Longs,
    pairings: Pairings,
    sources: Ints,
    made: FstArcs,
) -> tuple[int, int]:
    """The walk of `product` that composes the acceptor, whose arcs are `moves`, with the graph.

    A state of the acceptor remembers one of the graph, and a phase.
    """
    _, states = reach(seen, pairings, 0, start, _PHASES * graph.start + _ARRIVED)
    source = count = 0
    while source < states:
        place, (state, phase) = pairings[source].state, divmod(pairings[source].memory, _PHASES)
        onward, low, high = moves[first[place] : first[place + 1]], graph.states[state].first, graph.states[state].end
        needed = (i64(high - low) + 1) * (len(onward) + 2)
        if states + needed > len(pairings) or count + needed > len(made):
            return 0, count
        pairings[source].final = np.inf if phase == _FILLING else final[place] + look_ahead.final[state]
        if phase == _FILLING:
            target, states = reach(seen, pairings, states, place, _PHASES * state + _ARRIVED)
            count = emit(sources, made, count, source, filler, 0, 0.0, source)
            count = emit(sources, made, count, source, 0, 0, 0.0, target)
            onward, high = onward[:0], low
        for move in onward:
            label, memory = 0, -1
            if words[move.output] == AS_FILLER and look_ahead.rests[state]:
                label, memory = filler, _PHASES * state + _FILLING
            elif move.output == 0 and _ARRIVED <= phase < _PHASES - 1 and state != graph.start:
                memory = pairings[source].memory + 1
            elif move.output == 0 and look_ahead.rests[state]:
                memory = _PHASES * graph.start + _ARRIVED
            if memory >= 0:
                target, states = reach(seen, pairings, states, move.target, memory)
                count = emit(sources, made, count, source, label, 0, move.weight, target)
        for number in range(i64(low), i64(high)):
            arc = graph.arcs[number]
            label, after = 1 + (graph.units[number] if len(graph.units) else arc.column), _PHASES * i64(arc.target)
            if arc.output == 0 and _may_lead_to(look_ahead.ahead[arc.target], onward, words, final[place] < np.inf):
                target, states = reach(seen, pairings, states, place, after + _GOING)
                count = emit(sources, made, count, source, label, 0, arc.weight, target)
            for move in onward[: len(onward) if arc.output else 0]:
                if words[move.output] == arc.output:
                    target, states = reach(seen, pairings, states, move.target, after + _ARRIVED)
                    count = emit(sources, made, count, source, label, move.output, arc.weight + move.weight, target)
        source += 1
    pairings[states].final = 0  # out of reach, so that the result is a graph even if the two share no sentence
    return states + 1, count
