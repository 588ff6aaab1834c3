"""A character lattice as a Markov chain, in which the posterior of a stretch of path is a plain product."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Ints, Longs, readonly, with_capacity
from wordlattice.core.errors import InvalidInput
from wordlattice.jit.compile import kernel
from wordlattice.jit.hashmap import intern, new_map, pair_key
from wordlattice.lattice.forward_backward import forward_backward
from wordlattice.lattice.lattice import Lattice
from wordlattice.lattice.state_lattice import StateLattice, Steps
from wordlattice.units.units import INITIAL, LETTER, SEPARATOR, Units

NOTHING, GAP, HELD = 0, -1, -2
"""What an arc may be besides a character: epsilon, a separator, or more frames of the character before it."""
REPEAT = "\2"
"""The word of a lattice's arcs that are HELD."""
NEGLIGIBLE = 1e-14
"""The share of a word's probability below which a way to go on with it is dropped."""


class Chain(NamedTuple):
    """A lattice whose arcs have transition probabilities.

    Nodes go by time, and arcs by source. Node 0 starts and the last one ends.
    """

    frame: Ints  # [node]
    first: Longs  # [node] its first arc, and after the last node the number of arcs
    target: Ints  # [arc]
    symbol: Ints  # [arc] a character from 1, or NOTHING, GAP or HELD
    prob: Doubles  # [arc] that a path at its source takes it
    opening: Doubles  # [node] the posterior of being there between words
    closing: Doubles  # [node] the chance that a word which has got there has no more characters or frames


class Characters(NamedTuple):
    """A character lattice, with the text of its symbols."""

    chain: Chain
    names: Sequence[str]  # of the symbols


def from_lattice(lattice: Lattice, separators: Collection[int]) -> Characters:
    """Read a lattice as one of characters.

    Each of the lattice's words is a character. `separators` are indexes into them.
    """
    symbol = np.where(np.isin(lattice.word, list(separators)), GAP, lattice.word)
    if lattice.words[-1] == REPEAT:
        symbol[symbol == len(lattice.words) - 1] = HELD
    return Characters(_chain(lattice.frame, lattice.source, lattice.target, symbol, lattice.summed_cost), lattice.words)


def from_state_lattice(tokens: StateLattice, units: Units) -> Characters:
    """Make a character lattice from what a CTC search left. A character lasts while its unit repeats."""
    if units.topology != "ctc" or units.word_labels or INITIAL in units.roles or units.closes.any():
        raise InvalidInput("index_spans=character needs CTC units that are characters, or a character lattice")
    steps = tokens.steps

    def attempt(capacity: int) -> Ints | None:
        arcs = _by_last_unit(steps, units.roles, np.empty((capacity, 4), np.int32), new_map(capacity))
        return arcs if len(arcs) else None

    arcs = with_capacity(attempt, 2 * len(steps), factor=4)
    source, target, symbol, step = arcs.T
    last_in = np.full(target.max() + 1, -1)
    last_in[target] = np.arange(len(arcs))
    by_time = np.argsort(last_in)
    node = np.argsort(by_time)
    frame, order = np.append(0, steps["frame"][step[last_in[by_time[1:]]]]), np.argsort(node[source], kind="stable")
    cost = tokens.scales.total(steps["graph"], steps["acoustic"], steps["output"] > 0)
    chain = _chain(frame, node[source[order]], node[target[order]], symbol[order], cost[step[order]])
    return Characters(chain, ("", *map(units.text, units.spellings)))


@kernel
def _by_last_unit(steps: Steps, roles: Bytes, arcs: Ints, seen: Longs) -> Ints:
    """Split each token by the letter that it last read. Rows are source, target, symbol and step; none if too many."""
    end = steps[-1].target
    newest, held, sibling = np.full(end + 1, -1), np.zeros(len(arcs) + 1, np.int64), np.full(len(arcs) + 1, -1)
    newest[0], nodes, count = 0, 1, 0
    for number, step in enumerate(steps):
        source = newest[step.source]
        while source >= 0:
            if count == len(arcs):
                return arcs[:0]
            letter = held[source] if step.unit < 0 else (step.unit + 1) * (roles[step.unit] == LETTER)
            symbol = GAP if step.unit >= 0 and roles[step.unit] == SEPARATOR else letter
            target = intern(seen, pair_key(step.target, letter * (step.target != end)), nodes)
            if target == nodes:
                held[target], sibling[target], newest[step.target] = letter, newest[step.target], target
                nodes += 1
            arcs[count, 0], arcs[count, 1], arcs[count, 3] = source, target, number
            arcs[count, 2] = HELD if 0 < letter == held[source] else symbol
            source, count = sibling[source], count + 1
    return arcs[:count]


def _chain(frame: Ints, source: Ints, target: Ints, symbol: Ints, cost: Doubles) -> Chain:
    _, beta = forward_backward(source, target, cost, len(frame) - 1, summed=True)
    first = readonly(np.searchsorted(source, np.arange(len(frame) + 1)))
    prob = readonly(np.exp(np.minimum(beta[source] - cost - beta[target], 0)))
    arcs = first, readonly(target, np.int32), readonly(symbol, np.int32), prob
    return Chain(readonly(frame, np.int32), *arcs, *map(readonly, _word_edges(*arcs)))


@kernel
def _word_edges(first: Longs, target: Ints, symbol: Ints, prob: Doubles) -> tuple[Doubles, Doubles]:
    """Compute `Chain.opening` by a forward pass, and `Chain.closing` by a backward one."""
    nodes = len(first) - 1
    through, opening, closing = np.zeros(nodes), np.zeros(nodes), np.zeros(nodes)
    through[0] = opening[0] = closing[-1] = 1.0
    for node in range(nodes):
        for arc in range(first[node], first[node + 1]):
            through[target[arc]] += prob[arc] * through[node]
            if symbol[arc] in (GAP, NOTHING):
                opening[target[arc]] += prob[arc] * (through[node] if symbol[arc] == GAP else opening[node])
    for node in range(nodes - 1, -1, -1):
        for arc in range(first[node], first[node + 1]):
            if symbol[arc] in (GAP, NOTHING):
                closing[node] += prob[arc] * (1.0 if symbol[arc] == GAP else closing[target[arc]])
    return opening, closing
