"""`Samples`: one channel of sound that is read forwards, so that a long recording is never held whole."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.core.memory import GrowingClaim


class Samples:
    """A queue of samples that is filled from `blocks` only as far as its reader looks. Its length may be unknown."""

    def __init__(self, blocks: Iterable[Floats], expected: Callable[[], int] = int) -> None:
        """`expected` guesses the length of all the blocks, or gives 0."""
        self.expected = expected
        self.position = 0  # how many samples have been passed
        self._blocks = iter(blocks)
        self._ahead: Floats = np.empty(0, np.float32)

    @staticmethod
    def of(sound: "Sound") -> "Samples":
        """The sound itself, or an array as a source that gives views of it."""
        return sound if isinstance(sound, Samples) else Samples([sound])

    def peek(self, count: int) -> Floats:
        """The next `count` samples, without passing them. There are fewer only at the end of the sound."""
        parts, held = [self._ahead] if len(self._ahead) else [], len(self._ahead)
        while held < count and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            held += len(block)
        if parts:
            self._ahead = np.concatenate(parts) if len(parts) > 1 else parts[0]
        return self._ahead[:count]

    def read(self, count: int) -> Floats:
        """The next `count` samples, which are passed. There are fewer only at the end of the sound."""
        samples = self.peek(count)
        self._ahead, self.position = self._ahead[len(samples) :], self.position + len(samples)
        return samples

    def __iter__(self) -> Iterator[Floats]:
        """Read all the rest, in blocks of any length."""
        while len(self.peek(1)):
            yield self.read(len(self._ahead))


Sound = Floats | Samples
"""One channel at a model's rate, with a full scale of 1: all of it, or a source to read it from."""


def all_samples(sound: Sound) -> Floats:
    """Read all that is left of a sound into one array, within the memory budget."""
    if not isinstance(sound, Samples):
        return sound
    samples = bytearray()  # grows in place, where a list of arrays would be held twice at the end
    claim = GrowingClaim()
    for block in sound:
        claim.reach(max(4 * sound.expected(), len(samples) + block.nbytes))
        samples += block.tobytes()
    return np.frombuffer(samples, np.float32)
