"""Units that are HMM transitions, as in Kaldi: many read the same score column, and several in a row make a phone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from wordlattice.core.arrays import Bytes, Flags, Ints, Longs, Records, readonly
from wordlattice.jit.compile import inner, kernel
from wordlattice.jit.hashmap import intern, new_map

TRANSITION = np.dtype(
    [
        ("column", "i4"),  # the pdf that it reads
        ("phone", "i4"),
        ("state", "i4"),  # shared by the transitions out of one HMM state with the same pdfs
        ("loops", "?"),
        ("exits", "?"),  # whether it leads to the end of its phone's HMM
    ],
    align=True,
)
Transitions: TypeAlias = Records
BETWEEN_PHONES, INSIDE_PHONE = -1, -2
"""Where a path stands. A state's number means that the phone was left from it, and only its self-loop may linger."""
WORD_ROOT, SILENCE_ROOT = 0, 1


class Pronunciations(NamedTuple):
    """Two prefix trees of phones: one of words, and one of the silences between them."""

    children: Longs  # a map from a node and a phone to a node
    spoken: Longs  # a map whose keys are a node and the label of a word that ends there
    complete: Flags  # [node] whether a word or a silence may end there
    in_word: Flags  # [node]

    @staticmethod
    def of(lexicon: Iterable[tuple[int, Sequence[int]]]) -> "Pronunciations":
        """Build the trees from word labels with their phones. Label 0 is silence."""
        children: dict[int, int] = {}
        spoken, in_word = [SILENCE_ROOT << 32], [True, False]
        for word, phones in lexicon:
            node = WORD_ROOT if word else SILENCE_ROOT
            for phone in phones:
                node = children.setdefault(node << 32 | phone, len(in_word))
                if node == len(in_word):
                    in_word.append(word > 0)
            spoken.append(node << 32 | word)
        edges, ends = np.array(list(children), np.int64), np.array(spoken, np.int64)
        maps = (_numbered(keys, new_map(len(keys))) for keys in (edges, ends))
        return Pronunciations(next(maps), next(maps), np.isin(np.arange(len(in_word)), ends >> 32), np.array(in_word))


@kernel
def _numbered(keys: Longs, table: Longs) -> Longs:
    """Number the `keys` in the hash map `table`, from the first node after the roots."""
    for number, key in enumerate(keys, SILENCE_ROOT + 1):
        intern(table, key, number)
    return table


@dataclass(frozen=True, eq=False)
class Phonetics:
    """What a Kaldi model's transitions say about phones and words."""

    transitions: Transitions  # [unit] of TRANSITION
    phones: Mapping[int, str]
    roles: Bytes  # [phone] INITIAL if it begins a word, SEPARATOR if it belongs to none, else LETTER
    pronunciations: Pronunciations | None = None  # where the phones don't show their place in a word

    def phone_runs(self, runs: Sequence[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
        """Join consecutive runs of (unit, start frame, end frame) into runs of phones, as `ali-to-phones` does."""
        if not runs:
            return []
        unit, start, end = np.array(runs, np.int32).T
        frames = readonly(np.repeat(unit, end - start))
        first = np.flatnonzero(_phone_starts(self.transitions, frames))
        phones, starts = self.transitions["phone"][frames[first]].tolist(), (first + start[0]).tolist()
        return list(zip(phones, starts, [*starts[1:], int(end[-1])], strict=True))


@inner
def after_transition(place: int, transition: np.record) -> tuple[int, bool]:
    """Where a path stands after a transition, and whether that began a phone.

    Kaldi's graphs put a state's self-loops after the transition that leaves it. The usual order is understood too.
    """
    if transition.loops and transition.state == place:
        return place, False
    return (transition.state if transition.exits else INSIDE_PHONE), place != INSIDE_PHONE


@kernel
def _phone_starts(transitions: Transitions, units: Ints) -> Flags:
    """Mark the frames of an alignment at which a phone begins, as Kaldi's `SplitToPhones` does."""
    starts, place = np.empty(len(units), np.bool_), BETWEEN_PHONES
    for frame, unit in enumerate(units):
        place, starts[frame] = after_transition(place, transitions[unit])
    return starts
