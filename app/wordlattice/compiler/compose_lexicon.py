"""Composes a lexicon with an acceptor over words (L o G), by putting sequences of symbols in the place of its arcs.

The result is the determinised composition, built directly. The sequences that leave a state form a prefix tree, with
costs pushed towards its root. Where determinisation would need a disambiguation symbol, the tree just forks. So its
size is at most that of the sequences laid side by side, whatever the lexicon and the grammar. The same step puts HMM
states in the place of phones.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Longs, Records, offsets_of, ranges, readonly, records
from wordlattice.fst.decoding_graph import ARC, EPSILON, FINAL, Graph, GraphArcs, GraphStates, assemble
from wordlattice.fst.fst import FST_ARC, Acceptor, Fst, FstArcs, WordArcs
from wordlattice.fst.ops import Arcs, check_size, emit, transducer, with_states
from wordlattice.jit.compile import kernel
from wordlattice.jit.hashmap import extend_hash, intern, new_map, pair_key
from wordlattice.jit.trie import build_trie

_ENTRY = np.dtype([("shared", "i4"), ("tail", "i4")])
_TAIL = np.dtype([("length", "i4"), ("last", "i4"), ("entry", "i4")])
Substitution = tuple[tuple[int, ...], float]
"""A sequence of symbols, and its cost."""
FILLER = "\nfiller"  # no word that a user writes has a line break
"""As a word of an acceptor: one or more frames of a unit after the model's last. It costs and writes nothing."""


class Substitutions(NamedTuple):
    """What each input label may be replaced with. Symbol 0 is epsilon."""

    first: Longs  # [label] its first sequence, and then the number of sequences
    offsets: Longs  # [sequence] its first symbol, and then the number of symbols
    symbols: Ints
    cost: Floats  # [sequence]

    @staticmethod
    def of(labels: Sequence[Sequence[Substitution]]) -> "Substitutions":
        """Pack the sequences of each label into flat arrays."""
        sequences, costs = zip(*chain.from_iterable(labels), strict=True)
        return Substitutions(
            offsets_of(list(map(len, labels))),
            offsets_of(list(map(len, sequences))),
            np.fromiter(chain.from_iterable(sequences), np.int32),
            np.array(costs, np.float32),
        )


def substitute(fst: Fst, readings: Substitutions, max_arcs: int, *, share_last: bool) -> Fst:
    """Replace each arc by its label's sequences, in the place of Kaldi's `fsttablecompose | fstdeterminizestar`.

    An arc's output goes on the last symbol of each of its sequences. With `share_last`, sequences share that symbol's
    arc too when they can, and the output follows on an epsilon arc.
    """
    labels, offsets, symbols = fst.arcs["input"], readonly(readings.offsets), readonly(readings.symbols, np.int32)
    counts = np.diff(readings.first)[labels]
    check_size(counts.sum(), max_arcs)
    arc, sequence = np.repeat(np.arange(len(labels)), counts), ranges(readings.first[labels], counts)
    trie = build_trie(symbols, offsets)
    rank = _preorder(trie.parent)[trie.ends if share_last else trie.parent[trie.ends]]
    order = np.argsort(fst.source[arc].astype(np.int64) * len(trie.parent) + rank[sequence], kind="stable")
    arc, sequence = arc[order], sequence[order]
    source, arcs = fst.source[arc], fst.arcs.take(arc)
    arcs["input"], arcs["weight"] = sequence, arcs["weight"] + readings.cost[sequence]

    entries, tails, forks = _plan_trees(source, arcs, offsets, symbols, not share_last, new_map(len(arcs)))
    fresh = forks + int(tails["length"].sum())
    check_size(len(arcs) + fresh, max_arcs)
    made = np.empty(len(arcs) + fresh, np.int32), np.empty(len(arcs) + fresh, FST_ARC)
    _build_trees(source, arcs, offsets, symbols, entries, tails, len(fst.final), forks, *made)
    return Fst(fst.start, with_states(fst.final, len(fst.final) + fresh), *made)


@kernel
def _preorder(parent: Ints) -> Longs:
    """Number a tree's nodes in preorder, so that every subtree is one stretch. A node's `parent` comes before it."""
    size, number = np.ones(len(parent), np.int64), np.zeros(len(parent), np.int64)
    for node in range(len(parent) - 1, 0, -1):
        number[node] = size[parent[node]]
        size[parent[node]] += size[node]
    for node in range(1, len(parent)):
        number[node] += number[parent[node]]
    return number


@kernel
def _plan_trees(
    source: Ints, arcs: FstArcs, offsets: Longs, symbols: Ints, own: int, seen: Longs
) -> tuple[Records, Records, int]:
    """How many symbols each entry shares with the one before it, and how many states the trees have between them.

    What is left of an entry is a tail, which it shares with those of other states that have its sequence and target.
    """
    entries, tails, count, forks = np.zeros(len(arcs) + 1, _ENTRY), np.zeros(len(arcs), _TAIL), 0, 0
    for at in range(len(arcs)):
        arc, shared = arcs[at], 0
        begin, length = offsets[arc.input], offsets[arc.input + 1] - offsets[arc.input]
        if at + 1 < len(arcs) and source[at + 1] == source[at]:
            other = offsets[arcs[at + 1].input]
            limit = min(length, offsets[arcs[at + 1].input + 1] - other) - own
            while shared < limit and symbols[begin + shared] == symbols[other + shared]:
                shared += 1
        entries[at + 1].shared, forks = shared, forks + max(shared - entries[at].shared, 0)
        rest = length - 1 - max(shared, entries[at].shared)
        if rest > 0:
            tail = intern(seen, extend_hash(extend_hash(0, pair_key(arc.input, arc.target)), arc.output), count)
            entries[at].tail, count = tail, max(count, tail + 1)
            tails[tail].length, tails[tail].entry = max(tails[tail].length, rest), at
    return entries, tails[:count], forks


@kernel
def _build_trees(
    source: Ints,
    arcs: FstArcs,
    offsets: Longs,
    symbols: Ints,
    entries: Records,
    tails: Records,
    states: int,
    forks: int,
    sources: Ints,
    made: FstArcs,
) -> None:
    """Write the arcs that `_plan_trees` planned into `sources` and `made`, and push their weights towards each root."""
    count, fresh = 0, states + forks
    for tail in tails:  # its states are numbered from the last one backwards
        arc, tail.last = arcs[tail.entry], fresh
        target, output = arc.target, arc.output
        for back in range(tail.length):
            count = emit(sources, made, count, fresh, symbols[offsets[arc.input + 1] - 1 - back], output, 0.0, target)
            target, output, fresh = fresh, 0, fresh + 1
    path, least = np.empty(len(symbols) + 1, np.int64), np.zeros(states + forks, np.float32)
    trees, fresh = count, states
    for at in range(len(arcs)):
        arc, before, after = arcs[at], entries[at].shared, entries[at + 1].shared
        begin, path[0], depth = offsets[arc.input], source[at], max(before, after)
        for level in range(before, after):
            count = emit(sources, made, count, path[level], symbols[begin + level], 0, 0.0, fresh)
            path[level + 1], least[fresh], fresh = fresh, arc.weight, fresh + 1
        for level in range(1, depth + 1):
            least[path[level]] = min(least[path[level]], arc.weight)
        rest = offsets[arc.input + 1] - begin - depth - 1
        label = symbols[begin + depth] if rest >= 0 else 0
        output, target = (0, tails[entries[at].tail].last + rest - 1) if rest > 0 else (arc.output, arc.target)
        count = emit(sources, made, count, path[depth], label, output, arc.weight, target)
    for at in range(trees, count):
        made[at].weight += (least[made[at].target] if made[at].target < len(least) else 0) - least[sources[at]]


class Gap(NamedTuple):
    """What may come between two words, and at both ends."""

    symbols: Sequence[int] = ()  # any of which is a gap
    prob: float | None = None  # of one gap, as for silence; None if any number may come, at no cost
    required: bool = False  # whether two words must have one between them


def compose_lexicon(acceptor: Acceptor, readings: Sequence[Sequence[Substitution]], gap: Gap, max_arcs: int) -> Fst:
    """Turn an acceptor over words into a graph over phones or letters, with gaps between the words.

    `readings` are the pronunciations of each label from 1 on. A word's label goes on its last symbol.
    """
    arcs, final, count, pause = acceptor.arcs, acceptor.final, len(acceptor.final), len(acceptor.words)
    fills, between = np.array([word == FILLER for word in acceptor.words]), list[Arcs]()
    states = rest = arrival = np.arange(count)  # [state] where a gap before it is read, and where a word into it leads
    if gap.symbols and gap.prob is None:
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
    elif gap.symbols and gap.prob:
        rest = arrival = count + states
        between += [(rest, 0, 0, -math.log1p(-gap.prob), states), (rest, pause, 0, -math.log(gap.prob), states)]
        final = with_states(final, 2 * count)
    label, target = arcs["label"], arcs["target"]
    onward = np.where(label == 0, target, np.where(fills[label], rest[target], arrival[target]))
    words = transducer(rest[0], final, (arcs["source"], label, label * ~fills[label], arcs["cost"], onward), *between)
    table = Substitutions.of([[((), 0.0)], *readings, [((symbol,), 0.0) for symbol in gap.symbols]])
    return substitute(words, table, max_arcs, share_last=False)


def _moved(arcs: WordArcs, sources: Longs) -> WordArcs:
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
        _relax_epsilons(graph.states, graph.arcs, np.argsort(-graph.states["rank"]), costs)
    return costs


@kernel
def _relax_epsilons(states: GraphStates, arcs: GraphArcs, order: Longs, costs: Floats) -> None:
    """Lower each state's cost of ending along epsilon arcs, by Bellman-Ford.

    In this order one pass is enough, but for cycles.
    """
    for _ in range(len(order)):
        lowered = False
        for state in order:
            for arc in arcs[states[state].first : states[state].emitting]:
                if arc.weight + costs[arc.target] < costs[state] - 1e-5:
                    costs[state], lowered = arc.weight + costs[arc.target], True
        if not lowered:
            break
