"""HMM topologies. As in Kaldi, a state's self-loop comes after the transition that leaves it, and is added last."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.compiler.compose_lexicon import Gap, Substitution, Substitutions, substitute
from wordlattice.compiler.topology.base import Topology
from wordlattice.core.arrays import Floats, Ints, Longs, readonly
from wordlattice.fst.fst import Fst, FstArcs
from wordlattice.fst.minimize import minimize
from wordlattice.fst.ops import Pairings, emit, product, reach, splice, transducer
from wordlattice.jit.compile import kernel

_STATE_NAME = re.compile(r"(.+)_s?(\d{1,3})")
_MOST_COPIED = 4  # a state that needs several self-loops is copied if it has so few arcs; else epsilon arcs lead to it


class Loops(NamedTuple):
    """The self-loop that follows each input label."""

    label: Ints  # 0 for none
    cost: Floats


def add_loops(fst: Fst, loops: Loops, max_arcs: int) -> Fst:
    """Add each HMM state's self-loop after the arc that leaves the state, as Kaldi's `add-self-loops` does."""
    return product(fst, _add_loops, (readonly(loops.label, np.int32), readonly(loops.cost, np.float32)), max_arcs)


def hmm_states(units: Sequence[str]) -> dict[str, list[int]]:
    """Each phone's units in order: `a_1`, `a_2`... are the states of `a`, and any other name is a one-state phone."""
    numbered: dict[str, list[tuple[int, int]]] = {}
    for unit, name in enumerate(units):
        match = _STATE_NAME.fullmatch(name)
        numbered.setdefault(match[1] if match else name, []).append((int(match[2]) if match else -1, unit))
    return {phone: [unit for _, unit in sorted(states)] for phone, states in numbered.items()}


class MonophoneTopology(Topology):
    """Left-to-right HMMs without skips. A word's label is on an epsilon arc just after its last frame."""

    def __init__(self, units: Sequence[str], loops: Sequence[float], silence: str | None, silence_prob: float) -> None:
        """`loops` is each unit's probability of lasting another frame."""
        states = hmm_states(units)
        self.phones = {name: number for number, name in enumerate(states, 1)}
        self.gap = Gap([self.phones[silence]], silence_prob) if silence else Gap()
        self.filler, self.garbage = (len(states) + 1,), (len(states) + 2, 0)
        hmms: list[list[Substitution]] = [
            [(tuple(unit + 1 for unit in chain), -sum(math.log1p(-loops[unit]) for unit in chain))]
            for chain in states.values()
        ]
        self._readings = Substitutions.of([[((), 0.0)], *hmms, [((len(loops) + 1,), 0.0)]])
        prob = np.array([0, *loops, 1.0])
        self._loops = Loops(np.where(prob > 0, np.arange(len(prob)), 0), -np.log(np.where(prob > 0, prob, 1)))
        speech = [number for name, number in self.phones.items() if name != silence]
        self._any_word = transducer(0, [np.inf, 0], ([[0], [1]], speech, 0, math.log(max(len(speech), 1)), 1))

    def symbols(self, phones: Sequence[str]) -> tuple[int, ...]:
        """The phones of one word, and then an epsilon for its label."""
        return (*map(self.phones.__getitem__, phones), 0)

    def expand(self, fst: Fst, max_arcs: int, *, minimal: bool) -> Fst:
        """Put each phone's HMM states in its place, and add their self-loops."""
        fst = splice(minimize(fst) if minimal else fst, {self.garbage[0]: self._any_word}, max_arcs)
        return add_loops(substitute(fst, self._readings, max_arcs, share_last=True), self._loops, max_arcs)


@kernel
def _add_loops(
    start: int,
    final: Floats,
    first: Longs,
    arcs: FstArcs,
    loop_label: Ints,
    loop_cost: Floats,
    seen: Longs,
    pairings: Pairings,
    sources: Ints,
    made: FstArcs,
) -> tuple[int, int]:
    """The walk of `product` that adds self-loops.

    A state remembers the self-loop that the arc into it calls for.
    """
    only = np.full(len(final), -1, np.int32)  # the loop that every arc into the state calls for; 0 if they differ
    only[start], cost = 0, np.zeros(len(loop_cost), np.float32)
    for label in range(len(loop_label)):
        cost[loop_label[label]] = loop_cost[label]
    for arc in arcs:
        agrees = only[arc.target] < 0 or only[arc.target] == loop_label[arc.input]
        only[arc.target] = loop_label[arc.input] if agrees else 0
    _, states = reach(seen, pairings, 0, start, 0)
    source = count = 0
    while source < states:
        state, loop = pairings[source].state, pairings[source].memory
        pairings[source].final, degree = np.inf, first[state + 1] - first[state]
        if states + degree + 2 > len(pairings) or count + degree + 2 > len(made):
            return 0, count
        if loop:
            count = emit(sources, made, count, source, loop, 0, cost[loop], source)
        if loop and loop != only[state] and degree > _MOST_COPIED:
            target, states = reach(seen, pairings, states, state, 0)
            count = emit(sources, made, count, source, 0, 0, 0.0, target)
        else:
            pairings[source].final = final[state]
            for arc in arcs[first[state] : first[state + 1]]:
                target, states = reach(seen, pairings, states, arc.target, loop_label[arc.input])
                count = emit(sources, made, count, source, arc.input, arc.output, arc.weight, target)
        source += 1
    return states, count
