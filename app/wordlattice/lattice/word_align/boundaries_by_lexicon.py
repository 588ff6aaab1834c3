"""Marks words by their pronunciations, for phones that don't show their place in a word.

Each new phone either goes on down the lexicon's prefix tree or begins a word. A guess lives on only while the words
that it finishes agree, in order, with the labels on the path, which may come early or a little late.
"""

import numpy as np

from wordlattice.core.arrays import Doubles, Ints
from wordlattice.jit.compile import i64, inner, kernel
from wordlattice.jit.hashmap import find, pair_key
from wordlattice.jit.sequences import Sequences, append, unpack
from wordlattice.lattice.forward_backward import forward_backward
from wordlattice.lattice.state_lattice import Steps
from wordlattice.lattice.word_align.boundaries import END_POINT, MARK, Marks
from wordlattice.units.transitions import (
    BETWEEN_PHONES,
    SILENCE_ROOT,
    WORD_ROOT,
    Pronunciations,
    Transitions,
    after_transition,
)

_POINT = np.dtype([(name, "i4") for name in ("place", "node", "pending", "sibling")], align=True)
"""`pending` is a sequence of labels that wait for their words, or minus one of nodes that wait for their labels."""
_MOST_EARLY, _MOST_LATE = 16, 2
_DEAD = 1 << 30
_SAME_WORD = -1


def mark_pronunciations(steps: Steps, transitions: Transitions, lexicon: Pronunciations, whole: bool) -> Marks | None:
    """Find the word boundaries by a lexicon, as Kaldi's `WordAlignLatticeLexicon` does.

    As `mark_words`. Unless paths are `whole`, they may end inside a word.
    """
    marks, sequences = np.empty(32 * len(steps) + 4096, MARK), Sequences.with_capacity(len(steps) + 1024)
    count = _mark(steps, transitions, lexicon, whole, sequences, marks)
    return marks[:count] if count >= 0 and not sequences.full else None


def keeps_best_path(marks: Marks, steps: Steps, cost: Doubles) -> bool:
    """Whether the marked lattice still has a path as good as the best one."""
    if not len(marks):
        return False
    _, beta = forward_backward(steps["source"], steps["target"], cost, steps["target"][-1])
    _, marked = forward_backward(marks["source"], marks["target"], cost[marks["step"]], END_POINT)
    return bool(np.isclose(marked[0], beta[0], rtol=1e-10, atol=1e-6))


@inner
def _settle(lexicon: Pronunciations, sequences: Sequences, items: Ints, pending: int, item: int, sign: int) -> int:
    """What is pending after one more label (`sign` 1) or finished pronunciation (`sign` -1)."""
    if pending * sign >= 0:
        full = sequences.rows[abs(pending), 2] == (_MOST_EARLY if sign > 0 else _MOST_LATE)
        return _DEAD if full else sign * append(sequences, abs(pending), item)
    length, rest = unpack(sequences, abs(pending), items, 0), 0
    if find(lexicon.spoken, pair_key(items[0], item) if sign > 0 else pair_key(item, items[0])) < 0:
        return _DEAD
    for at in range(1, length):
        rest = append(sequences, rest, items[at])
    return -sign * rest


@inner
def _finish(lexicon: Pronunciations, sequences: Sequences, items: Ints, pending: int, node: int) -> int:
    """What is pending after the word or the silence at a node ends."""
    if not lexicon.complete[node]:
        return _DEAD
    return _settle(lexicon, sequences, items, pending, node, -1) if lexicon.in_word[node] else pending


@kernel
def _mark(
    steps: Steps, transitions: Transitions, lexicon: Pronunciations, whole: bool, sequences: Sequences, marks: Marks
) -> int:
    """Multiply `steps` with the lexicon's prefix tree, into `marks`. Returns their number, or -1 if they don't fit."""
    end, items = steps[-1].target, np.empty(_MOST_EARLY, np.int32)
    newest, points = np.full(end + 1, -1, np.int32), np.empty(len(marks) + 2, _POINT)
    points[0].place, points[0].node, points[0].pending, points[0].sibling = BETWEEN_PHONES, SILENCE_ROOT, 0, -1
    newest[0], point_count, count = 0, 2, 0
    for number in range(len(steps)):
        step = steps[number]
        source = newest[step.source]
        while source >= 0:
            point = points[source]
            place, begins, labelled = i64(point.place), False, i64(point.pending)
            if step.unit >= 0:
                place, begins = after_transition(place, transitions[step.unit])
            if step.output > 0:
                labelled = _settle(lexicon, sequences, items, labelled, step.output, 1)
            for root in (_SAME_WORD, WORD_ROOT, SILENCE_ROOT):
                if labelled == _DEAD or (root != _SAME_WORD and not begins):
                    break
                node, pending = i64(point.node), labelled
                if root != _SAME_WORD:
                    node, pending = root, _finish(lexicon, sequences, items, pending, node)
                if begins:
                    node = find(lexicon.children, pair_key(node, transitions[step.unit].phone))
                if node < 0 or pending == _DEAD or (root == _SAME_WORD and begins and point.node == SILENCE_ROOT):
                    continue
                if step.target == end and (_finish(lexicon, sequences, items, pending, node) if whole else pending < 0):
                    continue
                if count == len(marks):
                    return -1
                target = END_POINT if step.target == end else newest[step.target]
                while target > END_POINT:
                    other = points[target]
                    if other.place == place and other.node == node and other.pending == pending:
                        break
                    target = other.sibling
                if target < 0:
                    target, point_count = point_count, point_count + 1
                    other = points[target]
                    other.place, other.node, other.pending = place, node, pending
                    other.sibling, newest[step.target] = newest[step.target], target
                mark = marks[count]
                mark.source, mark.target, mark.step, mark.in_word = source, target, number, lexicon.in_word[node]
                mark.cut = root != _SAME_WORD and point.node != SILENCE_ROOT
                count += 1
            source = point.sibling
    return count
