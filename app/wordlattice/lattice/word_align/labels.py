"""Pairs word labels with word segments.

In a determinised graph a label drifts away from its word, in either direction. A forward pass carries early labels in
a queue until their segment comes; the same pass over the reversed lattice carries the late ones back.
"""

from typing import TypeAlias

import numpy as np

from wordlattice.core.arrays import Longs, Records
from wordlattice.jit.compile import inner, kernel
from wordlattice.jit.hashmap import intern, new_map, pair_key
from wordlattice.jit.sequences import Sequences, append, unpack
from wordlattice.lattice.word_align.merge import Segments

PAIRED = np.dtype(
    [
        ("source", "i4"),
        ("target", "i4"),
        ("segment", "i4"),
        ("left_over", "?"),  # a label that found no segment: a word of no length, where `segment` ends
        ("label", "i4"),  # 0 while it has none
        ("in_word", "?"),
        ("loose", "i4"),  # the sequence of labels on this arc that are yet to be placed
    ],
    align=True,
)
PairedArcs: TypeAlias = Records
END = 1
"""The node where every path ends. Node 0 starts them."""
_STATE = np.dtype([("queue", "i4"), ("owed", "i4"), ("sibling", "i4")], align=True)
_MOST_OWED = 14
_MOST_QUEUED = 16


def pair_labels(segments: Segments, sequences: Sequences, patient: bool, capacity: int) -> PairedArcs | None:
    """Move each word label to the segment that it belongs to.

    Arcs that each hold at most their own label, those into a node before those out of it; None if over `capacity`. A
    segment that lacks a label waits for one until the next word begins, or if `patient` for several words.
    """
    arcs = np.zeros(len(segments), PAIRED)
    arcs["source"], arcs["target"], arcs["segment"] = segments["source"], segments["target"], np.arange(len(segments))
    arcs["in_word"], arcs["loose"] = segments["in_word"], segments["labels"]
    for end, patience in ((int(arcs["target"][-1]), _MOST_OWED if patient else 0), (END, -1)):
        arcs = _pair_and_reverse(arcs, end, patience, sequences, np.empty(capacity, PAIRED), new_map(capacity + 2))
        if not len(arcs) or sequences.full:
            return None
    return arcs


@inner
def _emit(out: PairedArcs, count: int, source: int, target: int, arc: np.record, label: int, loose: int) -> int:
    """Write an arc backwards, from the far end of `out`, with the start and end nodes swapped."""
    new = out[len(out) - 1 - count]
    new.source, new.target = target ^ (target <= END), source ^ (source <= END)
    new.segment, new.left_over, new.in_word = arc.segment, arc.left_over, arc.in_word
    new.label, new.loose = label, loose
    return count + 1


@kernel
def _pair_and_reverse(
    arcs: PairedArcs, end: int, patience: int, sequences: Sequences, out: PairedArcs, seen: Longs
) -> PairedArcs:
    """Carry early labels forward to their segments, and write the result into `out` with its arcs reversed.

    A node splits into one state for each queue of early labels, or number of labels owed, that reaches it. With a
    negative `patience` nothing is ever owed. Returns no arcs if there isn't room.
    """
    newest = np.full(max(end, arcs["target"].max()) + 1, -1, np.int32)  # each node's states are a linked list
    states, labels = np.empty(len(out) + 2, _STATE), np.empty(_MOST_QUEUED + len(sequences.rows), np.int32)
    states[0].queue, states[0].owed, states[0].sibling, newest[0] = 0, 0, -1, 0
    state_count, count = 2, 0
    for arc in arcs:
        wanting = arc.in_word and arc.label == 0
        source = newest[arc.source]
        while source >= 0:
            queued = sequences.rows[states[source].queue, 2] + sequences.rows[arc.loose, 2]
            if count + queued >= len(out):
                return out[:0]
            unpack(sequences, arc.loose, labels, unpack(sequences, states[source].queue, labels, 0))
            owed = min(states[source].owed, max(patience, 0)) if wanting else states[source].owed
            taken, late, label = min(owed, queued), 0, arc.label
            for at in range(taken - 1, -1, -1):
                late = append(sequences, late, labels[at])
            owed -= taken
            if wanting and taken < queued:
                label, taken = labels[taken], taken + 1
            elif wanting and patience >= 0:
                owed += 1
            unplaced = queued if arc.target == end else max(taken, queued - _MOST_QUEUED)
            queue, target = 0, END
            if arc.target != end:
                for at in range(unplaced, queued):
                    queue = append(sequences, queue, labels[at])
                target = intern(seen, pair_key(arc.target, queue * (_MOST_OWED + 2) + owed), state_count)
                if target == state_count:
                    states[target].queue, states[target].owed = queue, owed
                    states[target].sibling, newest[arc.target] = newest[arc.target], target
                    state_count += 1
            tail = source
            for at in range(taken - 1, unplaced):  # the arc, and then a word of no length for each label let go
                head = target if at == unplaced - 1 else state_count
                state_count += head != target
                count = _emit(out, count, tail, head, arc, label if at < taken else labels[at], late)
                if at >= taken:
                    out[len(out) - count].left_over = True
                tail, late = head, 0
            source = states[source].sibling
    return out[len(out) - count :]
