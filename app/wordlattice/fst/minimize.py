"""Merges the states that have the same future, with each arc's labels and weight taken as one symbol."""

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Longs, Records, readonly
from wordlattice.fst.fst import FST_ARC, Fst, FstArcs
from wordlattice.fst.ops import by_source, emit, grouped
from wordlattice.jit.compile import i64, inner, kernel
from wordlattice.jit.hashmap import extend_hash, intern, pair_key

_STEPS = 4096  # weights that round to the same multiple of 1 / _STEPS count as equal
_GROUP = np.dtype([("block", "i4"), ("size", "i4"), ("onward", "i4")])
_BLOCK = np.dtype([("size", "i4"), ("touched", "i4"), ("largest", "i4")])


def minimize(fst: Fst) -> Fst:
    """Merge the states that have the same future, as Kaldi's `fstminimizeencoded` does.

    Every path keeps its labels, and its weights to within rounding. What can't be reached is dropped. The result is
    minimal if no state has two arcs with the same symbol. It is numbered depth first, so that states that follow each
    other lie together.
    """
    (first, arcs), final = by_source(fst), readonly(fst.final, np.float32)
    first_in, order = grouped(fst.arcs["target"], len(final))
    block = _refine(final, first, arcs, first_in, fst.source[order])
    return Fst(0, *_quotient(fst.start, final, first, arcs, block))


@inner
def _rounded(weight: float) -> int:
    return i64(np.floor(min(weight, 1e12) * _STEPS + 0.5))


@inner
def _signature(final: float, arcs: FstArcs, block: Ints) -> int:
    """A hash of a state's future, as far as the blocks tell it. The arcs' order doesn't count."""
    total = extend_hash(0, _rounded(final))
    for arc in arcs:
        labels = extend_hash(extend_hash(0, pair_key(arc.input, arc.output)), _rounded(arc.weight))
        total += extend_hash(labels, block[arc.target])
    return total


@kernel
def _refine(final: Floats, first: Longs, arcs: FstArcs, first_in: Longs, before: Ints) -> Ints:
    """Partition refinement: returns each state's block.

    `before` holds the sources of the arcs into each state, from `first_in`.

    Split blocks of states by signature until none changes. A round looks only at states whose targets moved.
    """
    count = len(final)
    block, blocks, made = np.zeros(count, np.int32), np.zeros(count + 1, _BLOCK), 1
    pending, moved, group_of = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count, np.int32)
    groups, listed = np.empty(count, _GROUP), np.zeros(count, np.bool_)
    for state in range(count):
        pending[state] = state
    blocks[0].size = size = count
    while size:
        seen, found = np.zeros((2 * size + 2, 2), np.int64), 0
        for at in range(size):
            state = pending[at]
            signature = _signature(final[state], arcs[first[state] : first[state + 1]], block)
            group = group_of[at] = intern(seen, extend_hash(signature, block[state]), found)
            old, listed[state] = blocks[block[state]], False
            if group == found:
                groups[group].block, groups[group].size, found = block[state], 0, found + 1
            groups[group].size += 1
            if old.touched == 0 or groups[group].size > groups[old.largest].size:
                old.largest = group
            old.touched += 1
        for group in range(found):  # untouched states keep their block; if it has none, its largest group does
            old, groups[group].onward = blocks[groups[group].block], groups[group].block
            if old.touched < old.size or old.largest != group:
                groups[group].onward, blocks[made].size, made = made, groups[group].size, made + 1
        for split in groups[:found]:
            blocks[split.block].touched = 0
            blocks[split.block].size -= split.size * (split.onward != split.block)
        movers = 0
        for at in range(size):
            if block[pending[at]] != groups[group_of[at]].onward:
                block[pending[at]], moved[movers], movers = groups[group_of[at]].onward, pending[at], movers + 1
        size = 0
        for state in moved[:movers]:
            for earlier in before[first_in[state] : first_in[state + 1]]:
                if not listed[earlier] and blocks[block[earlier]].size > 1:
                    pending[size], listed[earlier], size = earlier, True, size + 1
    return block


@kernel
def _quotient(start: int, final: Floats, first: Longs, arcs: FstArcs, block: Ints) -> tuple[Floats, Ints, Records]:
    """Make one state of each block, depth first from the start. Returns the final weights, the sources and the arcs."""
    number, waiting = np.full(len(final) + 1, -1, np.int32), np.empty(len(final), np.int32)
    finals, sources, made = (
        np.empty(len(final), np.float32),
        np.empty(len(arcs), np.int32),
        np.empty(len(arcs), FST_ARC),
    )
    number[block[start]], waiting[0], size, states, count = 0, start, 1, 1, 0
    while size:
        state, size = waiting[size - 1], size - 1
        source = number[block[state]]
        finals[source] = final[state]
        for arc in arcs[first[state] : first[state + 1]]:
            if number[block[arc.target]] < 0:
                number[block[arc.target]], waiting[size], size, states = states, arc.target, size + 1, states + 1
            count = emit(sources, made, count, source, arc.input, arc.output, arc.weight, number[block[arc.target]])
    return finals[:states], sources[:count], made[:count]
