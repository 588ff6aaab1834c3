"""From an acceptor over words to a graph over phones or letters: the lexicon, and what may come between words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.compiler.substitution import Reading, Readings, substitute
from wordlattice.compiler.transducers import Arcs, transducer, with_states
from wordlattice.core.arrays import Floats, Longs, Records
from wordlattice.core.jit import kernel
from wordlattice.grammar.acceptor import Acceptor
from wordlattice.graph.fst import Fst
from wordlattice.graph.graph import ARC, EPSILON, FINAL, Graph, assemble, records

FILLER = "\nfiller"  # no word that a user writes has a line break
"""As a word of an acceptor: one or more frames of a unit after the model's last. It costs and writes nothing."""


class Gap(NamedTuple):
    """What may come between two words, and at both ends."""

    symbols: Sequence[int] = ()  # any of which is a gap
    chance: float | None = None  # of one gap, as for silence; None if any number may come, at no cost
    required: bool = False  # whether two words must have one between them


def spoken_graph(acceptor: Acceptor, readings: Sequence[Sequence[Reading]], gap: Gap, most: int) -> Fst:
    """`readings` are the pronunciations of each label from 1 on. A word's label goes on its last symbol."""
    arcs, final, count, pause = acceptor.arcs, acceptor.final, len(acceptor.final), len(acceptor.words)
    fills, between = np.array([word == FILLER for word in acceptor.words]), list[Arcs]()
    states = rest = arrival = np.arange(count)  # [state] where a gap before it is read, and where a word into it leads
    if gap.symbols and gap.chance is None:
        passed = np.unique(
            arcs["target"][arcs["label"] == 0]
        )  # a loop there would count paths twice, so it gets a twin
        rest = arrival = states.copy()
        rest[passed], final = count + np.arange(len(passed)), np.append(final, final[passed])
        between.append((rest, pause, 0, 0, rest))
        copies = [_moved(arcs[rest[arcs["source"]] >= count], rest)]
        if gap.required:
            arrival, final = len(final) + states, np.append(final, _costs_to_end(acceptor))
            between.append((arrival, pause, 0, 0, rest))
            copies.append(_moved(arcs[fills[arcs["label"]]], arrival))
        arcs = np.concatenate((arcs, *copies))
    elif gap.symbols and gap.chance:
        rest = arrival = count + states
        between += [(rest, 0, 0, -math.log1p(-gap.chance), states), (rest, pause, 0, -math.log(gap.chance), states)]
        final = with_states(final, 2 * count)
    label, target = arcs["label"], arcs["target"]
    onward = np.where(label == 0, target, np.where(fills[label], rest[target], arrival[target]))
    words = transducer(rest[0], final, (arcs["source"], label, label * ~fills[label], arcs["cost"], onward), *between)
    table = Readings.of([[((), 0.0)], *readings, [((symbol,), 0.0) for symbol in gap.symbols]])
    return substitute(words, table, most, share_last=False)


def _moved(arcs: Records, sources: Longs) -> Records:
    arcs["source"] = sources[arcs["source"]]
    return arcs


def epsilon_graph(acceptor: Acceptor) -> Graph:
    """Its epsilon arcs alone. Raises `InvalidInput` if they form a cycle of negative cost."""
    arcs = acceptor.arcs[acceptor.arcs["label"] == 0]
    empty = records(ARC, EPSILON, 0, arcs["cost"], arcs["target"])
    return assemble(0, len(acceptor.final), arcs["source"], empty, np.empty(0, FINAL))


def _costs_to_end(acceptor: Acceptor) -> Floats:
    """[state] The least cost of ending there without another word."""
    costs = np.array(acceptor.final, np.float32)
    if not acceptor.arcs["label"].all():
        graph = epsilon_graph(acceptor)
        _relax(graph.states, graph.arcs, np.argsort(-graph.states["rank"]), costs)
    return costs


@kernel
def _relax(states: Records, arcs: Records, order: Records, costs: Floats) -> None:
    """In this order one pass is enough, but for cycles."""
    for _ in range(len(order)):
        lowered = False
        for state in order:
            for arc in arcs[states[state].first : states[state].emitting]:
                if arc.weight + costs[arc.target] < costs[state] - 1e-5:
                    costs[state], lowered = arc.weight + costs[arc.target], True
        if not lowered:
            break
