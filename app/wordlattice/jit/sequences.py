"""Short sequences of integers, each known by one number, for use inside kernels. Number 0 is the empty sequence."""

from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Ints, Longs
from wordlattice.jit.compile import inner, kernel
from wordlattice.jit.hashmap import intern, new_map, pair_key


class Sequences(NamedTuple):
    """A store of sequences, each a shorter one and one more item, like Kaldi's `StringRepository`."""

    used: Longs  # one number
    rows: Ints  # [sequence] all of it but its last item, its last item, its length
    numbers: Longs

    @staticmethod
    def with_capacity(capacity: int) -> "Sequences":
        """Make an empty store for so many sequences."""
        rows = np.empty((capacity + 1, 3), np.int32)
        rows[0] = 0
        return Sequences(np.ones(1, np.int64), rows, new_map(capacity))

    @property
    def full(self) -> bool:
        """Whether it can take no more."""
        return self.used[0] == len(self.rows)

    def spelled(self, sequences: Ints, letters: Ints) -> str:
        """Sequences of units as text, each followed by NUL. `letters` holds each unit's code points."""
        return _spell(self.rows, np.asarray(sequences, np.int64), letters).tobytes().decode("utf-32-le")


@inner
def append(sequences: Sequences, sequence: int, item: int) -> int:
    """The sequence with one more item. Once the store is `full` the answer is 0, and the caller starts over."""
    fresh = sequences.used[0]
    if fresh == len(sequences.rows):
        return 0
    number = intern(sequences.numbers, pair_key(sequence, item), fresh)
    if number == fresh:
        rows = sequences.rows
        rows[fresh, 0], rows[fresh, 1], rows[fresh, 2] = sequence, item, rows[sequence, 2] + 1
        sequences.used[0] += 1
    return number


@inner
def unpack(sequences: Sequences, sequence: int, into: Ints, at: int) -> int:
    """Write the items from position `at`, and return the position after them."""
    end = at + sequences.rows[sequence, 2]
    for position in range(end - 1, at - 1, -1):
        into[position], sequence = sequences.rows[sequence, 1], sequences.rows[sequence, 0]
    return end


@kernel
def _spell(rows: Ints, sequences: Longs, letters: Ints) -> Ints:
    """Write out the code points of each sequence of units, with a 0 after each."""
    size = len(sequences)
    for sequence in sequences:
        size += rows[sequence, 2] * letters.shape[1]
    text, at = np.empty(size, np.int32), size
    for sequence in sequences[::-1]:
        at -= 1
        text[at] = 0
        while sequence != 0:
            for position in range(letters.shape[1] - 1, -1, -1):
                if letters[rows[sequence, 1], position] != 0:
                    at -= 1
                    text[at] = letters[rows[sequence, 1], position]
            sequence = rows[sequence, 0]
    return text[at:]
