"""From a token lattice to a word lattice: mark the boundaries, merge the alignments, pair the labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Doubles, Ints, Records
from wordlattice.core.units import Units
from wordlattice.lattice.lattice import Lattice, Scales
from wordlattice.lattice.marking import mark_words
from wordlattice.lattice.merging import SEGMENT, Merged, merge_alignments
from wordlattice.lattice.pairing import END, pair_labels
from wordlattice.lattice.sweep import sweep, within_beam
from wordlattice.lattice.tokens import TokenLattice, narrower

ARCS, ARCS_PER_FRAME = 100_000, 4
"""The most arcs that a word lattice may have. Past that, its beam tightens."""


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """The text of a graph's word labels."""

    names: Sequence[str] | Mapping[int, str]
    spelled_label: int = 0  # the label that stands for whatever the units spelled
    recase: Callable[[str], str] = str  # brings a spelled word to the letter case of the others


def word_lattice(tokens: TokenLattice, units: Units, vocabulary: Vocabulary) -> Lattice:
    """The lattice's `beam` is less than the tokens' if it had to be pruned to fit the budget."""
    steps, beam = tokens.steps, tokens.beam
    cost = tokens.scales.total(steps["graph"], steps["acoustic"], steps["output"] > 0)
    most = ARCS + ARCS_PER_FRAME * int(steps["frame"][-1])
    room = min(most, 1024 + len(steps))
    while True:
        if beam < tokens.beam or beam == 0:
            kept = within_beam(steps["source"], steps["target"], cost, steps["target"][-1], beam)
            steps, cost = steps[kept], cost[kept]
        if beam == 0:  # one path is left, and it must fit
            room = most = 4 * len(steps) + 1024
        marks = mark_words(steps, units)
        while marks is not None:
            merged = merge_alignments(steps, marks, cost, beam, room)
            arcs = merged and pair_labels(merged.segments, merged.sequences, _patient(merged, tokens, units), room)
            if merged is not None and arcs is not None:
                return _assemble(arcs, merged, tokens.scales, beam, units, vocabulary)
            if room == most:
                break
            room = min(most, 8 * room)
        beam = narrower(beam)


def _patient(merged: Merged, tokens: TokenLattice, units: Units) -> bool:
    """Whether a label may be a whole word late: only if no path has word segments that never get one.

    Those come from garbage loops, and would otherwise take the labels of the words after them.
    """
    if units.word_labels:
        return False
    segments = merged.segments
    spare = merged.sequences.rows[segments["labels"], 2] - segments["in_word"]
    _, fewest = sweep(segments["source"], segments["target"], spare, segments["target"][-1])
    return fewest[0] >= (0 if tokens.finished else -1)


def _assemble(
    arcs: Records, merged: Merged, scales: Scales, beam: float, units: Units, vocabulary: Vocabulary
) -> Lattice:
    empty = np.zeros(1, SEGMENT)
    empty["frame"], empty["last_run"] = merged.segments["frame"][-1], -1
    segments = merged.segments.take(arcs["segment"])
    segments[arcs["segment"] < 0] = empty
    label = arcs["label"]
    name = np.where((label == 0) | (label == vocabulary.spelled_label), -segments["spelling"], label)

    cost: Doubles = scales.total(segments["graph"], segments["acoustic"], name != 0)
    kept = within_beam(arcs["source"], arcs["target"], cost, END, beam)
    frame, node = _number_nodes(arcs["target"][kept], segments["frame"][kept])
    kept = kept[np.argsort(node[arcs["source"][kept]], kind="stable")]
    arcs, segments = arcs.take(kept), segments.take(kept)
    words, word = _name_words(name[kept], merged, units, vocabulary)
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
    )


def _number_nodes(target: Ints, arrival: Ints) -> tuple[Ints, Ints]:
    """Number the nodes by time, and within a frame by their last arc in. Returns their frames, and the renumbering."""
    last_in = np.full(target.max() + 1, -1)
    np.maximum.at(last_in, target, np.arange(len(target)))
    entries = np.sort(last_in[last_in >= 0])
    entries = entries[np.argsort(arrival[entries], kind="stable")]
    node = np.zeros(len(last_in), np.int32)
    node[target[entries]] = np.arange(1, len(entries) + 1)
    return np.concatenate(([0], arrival[entries])), node


def _name_words(name: Ints, merged: Merged, units: Units, vocabulary: Vocabulary) -> tuple[tuple[str, ...], Ints]:
    """A table of distinct words, and each arc's place in it. A name is a label, or minus a spelling."""
    names, place = np.unique(name, return_inverse=True)
    spellings = -names[names < 0]
    texts = []
    if len(spellings):
        texts = vocabulary.recase(merged.sequences.spelled(spellings, units.letters)).split("\0")[:-1]
    texts += [vocabulary.names[label] if label else "" for label in names[len(spellings) :].tolist()]
    table = {"": 0}
    numbers = np.array([table.setdefault(text, len(table)) for text in texts], np.int32)
    return tuple(table), numbers[place]
