"""From a token lattice to a word lattice: mark the boundaries, merge the alignments, pair the labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Ints, Longs, with_capacity
from wordlattice.core.errors import InvalidInput
from wordlattice.core.lazy import lazy
from wordlattice.jit.compile import kernel
from wordlattice.jit.hashmap import intern, new_map
from wordlattice.lattice.forward_backward import forward_backward, within_beam
from wordlattice.lattice.lattice import Lattice, Scales, narrower
from wordlattice.lattice.state_lattice import StateLattice, Steps
from wordlattice.lattice.word_align.boundaries import Marks, mark_words
from wordlattice.lattice.word_align.boundaries_by_lexicon import keeps_best_path, mark_pronunciations
from wordlattice.lattice.word_align.labels import END, PairedArcs, pair_labels
from wordlattice.lattice.word_align.merge import SEGMENT, Merged, Segments, merge_alignments
from wordlattice.lattice.written import Orthography, orthography
from wordlattice.text.normalize import WordLookup, caseless_lookup
from wordlattice.units.units import Units

ARCS, ARCS_PER_FRAME = 100_000, 4
"""The most arcs that a word lattice may have. Past that, its beam tightens."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The text of a graph's word labels."""

    names: Sequence[str] | Mapping[int, str]
    spelled_label: int = 0  # the label that stands for whatever the units spelled
    recase: Callable[[str], str] = str  # brings a spelled word to the letter case of the others
    as_spelled: bool = False  # whether every word is what the units spelled, with their capitals and punctuation

    @lazy
    def labels(self) -> dict[str, int]:
        """Each word's label."""
        numbered = self.names.items() if isinstance(self.names, Mapping) else enumerate(self.names)
        return {word: label for label, word in numbered}

    @lazy
    def find(self) -> WordLookup:
        """Gives a word as it is listed, whatever its letter case."""
        return caseless_lookup(self.labels)


def word_lattice(tokens: StateLattice, units: Units, vocabulary: Vocabulary) -> Lattice:
    """Make the lattice with an arc for each word, as Kaldi's `lattice-align-words` and determinisation together do.

    Its `beam` is less than the state lattice's if it had to be pruned to fit the budget.
    """
    steps, beam = tokens.steps, tokens.beam
    cost = tokens.scales.total(steps["graph"], steps["acoustic"], steps["output"] > 0)
    max_arcs = ARCS + ARCS_PER_FRAME * int(steps["frame"][-1])

    def attempt(marks: Marks, capacity: int) -> Lattice | None:
        if (merged := merge_alignments(steps, marks, cost, beam, capacity)) is None:
            return None
        arcs = pair_labels(merged.segments, merged.sequences, _patient(merged, tokens, units), capacity)
        return None if arcs is None else _assemble(arcs, merged, tokens.scales, beam, units, vocabulary)

    start = 1024 + len(steps)
    while True:
        if beam < tokens.beam or beam == 0:
            kept = within_beam(steps["source"], steps["target"], cost, steps["target"][-1], beam)
            steps, cost = steps[kept], cost[kept]
        if beam == 0:  # one path is left, and its size is linear in its steps
            start, max_arcs = len(steps) + 1024, 64 * len(steps) + 1024
        if (marks := _marks(steps, cost, units, tokens.finished)) is not None:
            if lattice := with_capacity(partial(attempt, marks), start, max_arcs):
                return lattice
            start = max_arcs
        if beam == 0:
            raise InvalidInput("the best path takes too many epsilon arcs in one frame to be put in words")
        beam = narrower(beam)


def _marks(steps: Steps, cost: Doubles, units: Units, finished: bool) -> Marks | None:
    """Pronunciations that can't account for the best path give way to the places of its labels."""
    if units.phonetics and units.phonetics.pronunciations:
        marks = mark_pronunciations(steps, units.phonetics.transitions, units.phonetics.pronunciations, finished)
        if marks is None or keeps_best_path(marks, steps, cost):
            return marks
    return mark_words(steps, units)


def _patient(merged: Merged, tokens: StateLattice, units: Units) -> bool:
    """Whether a label may be a whole word late: only if no path has word segments that never get one.

    Those come from garbage loops, and would otherwise take the labels of the words after them.
    """
    if units.word_labels and not (units.phonetics and units.phonetics.pronunciations):
        return False
    segments = merged.segments
    spare = merged.sequences.rows[segments["labels"], 2] - segments["in_word"]
    _, fewest = forward_backward(segments["source"], segments["target"], spare, segments["target"][-1])
    return fewest[0] >= (0 if tokens.finished else -1)


def _assemble(
    arcs: PairedArcs, merged: Merged, scales: Scales, beam: float, units: Units, vocabulary: Vocabulary
) -> Lattice:
    segments = merged.segments.take(arcs["segment"])
    if (left_over := arcs["left_over"]).any():
        empty = np.zeros(left_over.sum(), SEGMENT)
        empty["frame"], empty["last_run"] = segments["frame"][left_over], -1
        segments[left_over] = empty
    label = arcs["label"]
    name = np.where(
        (label == 0) | (label == vocabulary.spelled_label) | vocabulary.as_spelled, -segments["spelling"], label
    )

    cost: Doubles = scales.total(segments["graph"], segments["acoustic"], name != 0)
    kept = within_beam(arcs["source"], arcs["target"], cost, END, beam)
    frame, node, kept = _sort(arcs, segments, kept)
    arcs, segments = arcs.take(kept), segments.take(kept)
    words, word = _name_words(name[kept], merged, units, vocabulary)
    form, forms = word, words[:1]
    if writing := orthography(units):
        words, word, forms, form = _bare_words(words, word, arcs["in_word"] | (arcs["label"] > 0), writing)
    return Lattice(
        frame=frame,
        source=node[arcs["source"]],
        target=node[arcs["target"]],
        word=word,
        graph_cost=segments["graph"],
        acoustic_cost=segments["acoustic"],
        lm_cost=segments["lm"],
        log_mass=np.maximum(segments["best"] - segments["summed"], 0),
        last_run=segments["last_run"],
        runs=merged.runs,
        words=words,
        scales=scales,
        beam=beam,
        form=form,
        forms=forms,
    )


@kernel
def _sort(arcs: PairedArcs, segments: Segments, kept: Longs) -> tuple[Ints, Ints, Longs]:
    """Number the nodes by time, and within a frame by their last arc in.

    Returns their frames, each old node's new number, and the kept arcs in order of their new sources.
    """
    last_in = np.full(arcs["target"].max() + 1, -1)
    for arc in kept:
        last_in[arcs[arc].target] = arc
    entries = last_in[last_in >= 0]
    entries = entries[np.argsort(segments["frame"][entries] * len(arcs) + entries, kind="mergesort")]
    frame, node = np.zeros(len(entries) + 1, np.int32), np.zeros(len(last_in), np.int32)
    for number, arc in enumerate(entries, 1):
        frame[number], node[arcs[arc].target] = segments[arc].frame, number
    return frame, node, kept[np.argsort(node[arcs["source"][kept]].astype(np.int64), kind="mergesort")]


def _name_words(name: Ints, merged: Merged, units: Units, vocabulary: Vocabulary) -> tuple[tuple[str, ...], Ints]:
    """A table of distinct words, and each arc's place in it. A name is a label, or minus a spelling."""
    names, place = _distinct(name, new_map(len(name)))
    spelled = iter(
        units.text(vocabulary.recase(merged.sequences.spelled(-names[names < 0], units.letters))).split("\0")
    )
    table, known = {"": 0}, vocabulary.names
    texts = [known[name] if name > 0 else next(spelled) if name else "" for name in names.tolist()]
    numbers = np.array([table.setdefault(text, len(table)) for text in texts], np.int32)
    return tuple(table), numbers[place]


def _bare_words(
    forms: tuple[str, ...], form: Ints, is_word: Flags, writing: Orthography
) -> tuple[tuple[str, ...], Ints, tuple[str, ...], Ints]:
    """From a table of written forms and each arc's place in it, a table of bare words and each arc's place in that.

    The forms come back too, with 0 for an arc that is written as its bare word. Punctuation that stands alone as
    a word, and isn't on the silence after one, stays as it is.
    """
    bare, table = list(map(writing.bare, forms)), {"": 0}
    word = np.array([table.setdefault(text, len(table)) for text in bare], np.int32)[form]
    differs = np.array(list(map(str.__ne__, forms, bare)))[form]
    for arc in np.flatnonzero(is_word & (word == 0) & differs).tolist():
        word[arc], differs[arc] = table.setdefault(forms[form[arc]], len(table)), False
    return tuple(table), word, forms, form * differs


@kernel
def _distinct(values: Ints, seen: Longs) -> tuple[Ints, Longs]:
    """Like `np.unique` with its inverse, but unsorted and several times quicker."""
    distinct, place, count = np.empty_like(values), np.empty(len(values), np.int64), 0
    for at in range(len(values)):
        place[at] = intern(seen, values[at], count)
        distinct[place[at]], count = values[at], max(count, place[at] + 1)
    return distinct[:count], place
