"""The best paths with distinct word sequences, and the probability of a word sequence."""

import math
from itertools import pairwise

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Longs, readonly, with_capacity
from wordlattice.jit.compile import i64, kernel
from wordlattice.jit.hashmap import extend_hash, intern, new_map
from wordlattice.jit.heap import pop, push
from wordlattice.lattice.forward_backward import add_costs, forward_backward
from wordlattice.lattice.lattice import Lattice

_NEGLIGIBLE = 40  # a prefix with under e^-40 of all probability is followed no further
MOST_VISITS = 1 << 20
"""The work that an n-best list may take, in arcs followed. A list that needs more comes back short."""


def best_paths(lattice: Lattice, count: int) -> list[Ints]:
    """The arcs of the best path of each of the `count` best word sequences within the lattice's beam, best first.

    A* search with the exact cost to go. A node is entered once for each distinct word sequence before it, and at most
    `count` times, since any later arrival is beaten by that many others with the same ending.
    """
    _, beta = forward_backward(lattice.source, lattice.target, lattice.cost, len(lattice.frame) - 1)
    slack = lattice.cost + beta[lattice.target] - beta[lattice.source]
    max_visits = max(MOST_VISITS, len(lattice.frame))
    first, beam = lattice.first_arc, lattice.beam + 1e-6

    def attempt(capacity: int) -> list[Ints] | None:
        seen = new_map(capacity)
        arcs, ends, complete = _best_paths(first, lattice.target, lattice.word, slack, beam, count, seen, capacity)
        return [arcs[low:high] for low, high in pairwise(ends.tolist())] if complete or capacity == max_visits else None

    return with_capacity(attempt, count * min(len(lattice.frame), 2048), max_visits) or []


@kernel
def _best_paths(
    first: Longs, target: Ints, word: Ints, slack: Doubles, beam: float, count: int, seen: Longs, capacity: int
) -> tuple[Ints, Longs, bool]:
    """The A* search of `best_paths`: OpenFst's `ShortestPath` with `unique`, without determinising first.

    `slack` is how much each arc adds to the best total. Returns the paths' arcs end to end, their bounds, and whether
    the capacity was enough.
    """
    last = len(first) - 2
    trail = np.empty((capacity, 3), np.int32)  # [visit] the visit before, the arc between them, the path's length
    prefix, excess = np.empty(capacity, np.int64), np.empty(capacity)  # [visit] its words' hash; its cost over the best
    heap, entered = np.empty((8 * capacity, 2), np.int64), np.zeros(last + 1, np.int32)
    arcs, ends = np.empty(4 * capacity, np.int32), np.zeros(count + 1, np.int64)
    trail[0, 2], prefix[0], excess[0] = 0, 0, 0.0
    visit, node, visits, size, found, complete = 0, 0, 1, 0, 0, True
    while True:
        arc = -1
        if node == last:
            if ends[found] + trail[visit, 2] > len(arcs):
                return arcs, ends[: found + 1], False
            ends[found + 1], found = ends[found] + trail[visit, 2], found + 1
            for at in range(ends[found] - 1, ends[found - 1] - 1, -1):
                arcs[at], visit = trail[visit, 1], trail[visit, 0]
        elif node >= 0:  # go on along the best arc, and leave the others for later
            arc = first[node] + np.argmin(slack[first[node] : first[node + 1]])
            for other in range(first[node], first[node + 1] if count > 1 else 0):
                cost = excess[visit] + max(slack[other], 0.0)
                if other != arc and cost <= beam and entered[target[other]] < count:
                    if size + 1 == len(heap):
                        complete = False
                        break
                    size = push(heap, size, i64(np.float64(cost).view(np.int64)), (visit << 32) | other)
        if arc < 0:
            if found == count or size == 0 or not complete:
                return arcs, ends[: found + 1], complete or found == count
            visit, arc = heap[0, 1] >> 32, heap[0, 1] & 0xFFFFFFFF
            size = pop(heap, size)
        if visits == capacity:
            return arcs, ends[: found + 1], False
        words, node = extend_hash(prefix[visit], word[arc]) if word[arc] else prefix[visit], target[arc]
        if entered[node] == count or intern(seen, extend_hash(~words, node), visits) != visits:
            node = -1
            continue
        entered[node] += 1
        trail[visits, 0], trail[visits, 1], trail[visits, 2] = visit, arc, trail[visit, 2] + 1
        prefix[visits], excess[visits] = words, excess[visit] + max(slack[arc], 0.0)
        visit, visits = visits, visits + 1


def sequence_posterior(lattice: Lattice, words: Ints) -> float:
    """The share of all path probability that belongs to paths with exactly these words."""
    _, beta = lattice.alpha_beta
    cost = _sequence_cost(lattice.first_arc, lattice.target, lattice.word, lattice.summed_cost, beta, readonly(words))
    return math.exp(min(beta[0] - cost, 0))


@kernel
def _sequence_cost(first: Longs, target: Ints, word: Ints, cost: Doubles, beta: Doubles, words: Ints) -> float:
    """Forward sums over the nodes that each prefix of the words reaches. Those are few, and close together."""
    here, onward = np.full(len(beta), np.inf), np.full(len(beta), np.inf)
    here[0], low, high, total = 0.0, 0, 0, np.inf
    for position in range(len(words) + 1):
        node, next_low, next_high = low, len(beta), -1
        while node <= high:
            if here[node] + beta[node] < beta[0] + _NEGLIGIBLE:
                for arc in range(first[node], first[node + 1]):
                    head = target[arc]
                    if word[arc] == 0:
                        here[head], high = add_costs(here[head], here[node] + cost[arc]), max(high, head)
                    elif position < len(words) and word[arc] == words[position]:
                        onward[head] = add_costs(onward[head], here[node] + cost[arc])
                        next_low, next_high = min(next_low, head), max(next_high, head)
            if position == len(words) and node == len(beta) - 1:
                total = here[node]
            here[node], node = np.inf, node + 1
        here, onward, low, high = onward, here, next_low, next_high
    return total
