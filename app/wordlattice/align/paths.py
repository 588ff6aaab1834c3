"""The one best path of a search, frame by frame and word by word."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Flags, Floats, Ints, sealed
from wordlattice.core.errors import Notice
from wordlattice.core.phonetics import TRANSITION
from wordlattice.core.units import INITIAL, LETTER, SEPARATOR, Units
from wordlattice.graph.graph import Graph, records
from wordlattice.lattice.words import Vocabulary, word_lattice
from wordlattice.lm.context import Context
from wordlattice.search.options import SearchOptions
from wordlattice.search.search import search

SKIPPED = "<skipped>"
"""The name of the unit that reads speech which the transcript lacks."""


class BestPath(NamedTuple):
    """If no arc can read some frame, the path ends before it."""

    unit: Ints  # [frame]
    acoustic_cost: Floats  # [frame]
    graph_cost: Floats  # [frame] with that of the epsilon arcs before it
    words: list[str]
    start: Ints  # [word]
    end: Ints  # [word]
    finished: bool
    notices: tuple[Notice, ...]


def best_path(
    graph: Graph,
    context: Context,
    vocabulary: Vocabulary,
    units: Units,
    options: SearchOptions,
    blocks: Iterable[Floats],
    seconds: float,
) -> BestPath:
    tokens = search(graph, context, replace(options, lattice_beam=0), blocks, units, seconds)
    lattice, reads = word_lattice(tokens, units, vocabulary), np.flatnonzero(tokens.steps["unit"] >= 0)
    spent = np.diff(np.cumsum(tokens.steps["graph"], dtype=np.float64)[reads], prepend=0).astype(np.float32)
    said = np.flatnonzero(lattice.word)
    return BestPath(
        tokens.steps["unit"][reads],
        tokens.steps["acoustic"][reads],
        spent,
        [lattice.words[word] for word in lattice.word[said].tolist()],
        lattice.start_frame[said],
        lattice.end_frame[said],
        tokens.finished,
        tokens.notices,
    )


def in_words(units: Units) -> Flags:
    """[unit] Whether it is speech, and not silence, a blank or a separator."""
    phonetics = units.phonetics
    roles = phonetics.roles[phonetics.transitions["phone"]] if phonetics else units.roles
    return (roles == LETTER) | (roles == INITIAL)


def with_filler(units: Units) -> Units:
    """One more unit, which reads one more column and belongs to no word."""
    names, column, phonetics = (*units.names, SKIPPED), len(units.names), units.phonetics
    if phonetics:
        phone, old = max(phonetics.phones) + 1, phonetics.transitions
        transitions = sealed(np.append(old, records(TRANSITION, column, phone, old["state"].max() + 1, True, True)))
        roles = sealed(np.append(phonetics.roles[:phone], np.uint8(SEPARATOR)))
        phones = {**phonetics.phones, phone: SKIPPED}
        return replace(
            units, names=names, phonetics=replace(phonetics, transitions=transitions, phones=phones, roles=roles)
        )
    if units.word_labels:
        return replace(units, names=names, silence=(*units.silence, column))
    return replace(units, names=names, separators=(*units.separators, column))
