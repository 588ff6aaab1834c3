"""What a stream gives, and what it needs of the listener that follows its audio."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from wordlattice.core.arrays import Floats
from wordlattice.core.errors import Notice
from wordlattice.recognizer.records import Cost, Hypothesis
from wordlattice.recognizer.result import Result

Decode = Callable[[Iterable[Floats], Floats], Result]
"""Decodes the observation model's blocks for some samples, with the stream's own settings."""


@dataclass(frozen=True, slots=True)
class Utterance:
    """A finished stretch of a stream."""

    start: float  # seconds into the stream
    result: Result | None  # None if nothing was said. Its times count from `start`

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Its result's warnings."""
        return self.result.warnings if self.result else ()

    @property
    def best(self) -> Hypothesis:
        """Its best hypothesis."""
        return self.nbest(1)[0]

    def nbest(self, count: int) -> list[Hypothesis]:
        """Its best hypotheses.

        With `start` and `end` counted from the start of the stream. Frames count from the utterance's `start`.
        """
        if self.result is None:
            return [Hypothesis("", 1.0, Cost(0.0, 0.0, 0.0), [])]
        return list(map(self._in_stream, self.result.nbest(count)))

    def _in_stream(self, hypothesis: Hypothesis) -> Hypothesis:
        words = [
            replace(word, start=round(self.start + word.start, 4), end=round(self.start + word.end, 4))
            for word in hypothesis.words
        ]
        return replace(hypothesis, words=words)


class Listener(Protocol):
    """Follows samples at the model's rate, and finds their utterances. What it finds never depends on the chunks."""

    @property
    def partial(self) -> str:
        """The words of the unfinished utterance so far."""

    def take(self, samples: Floats) -> list[Utterance]:
        """Hear more samples. Returns the utterances that they complete."""

    def finish(self, origin: float) -> Utterance:
        """End the utterance with the last sample. The next sample is `origin` seconds into the stream."""
