"""`Stream`: audio in chunks; words so far, and finished utterances, out.

There are two passes. The first scores short windows and follows the best path, which gives partial results and tells
where an utterance ends. The second decodes each finished utterance as a whole, as if it were a recording.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wordlattice.acoustic.base import SHORTEST_SECONDS
from wordlattice.acoustic.streaming import chunk_scorer_for
from wordlattice.audio.pcm_stream import Encoding, PcmReader
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InvalidInput, Notice
from wordlattice.core.progress import report_progress
from wordlattice.core.validation import check
from wordlattice.decoder.online import OnlineDecoder
from wordlattice.recognizer.emissions import Emissions
from wordlattice.recognizer.grammar import GrammarRecognizer
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.recognizer.records import Cost, Hypothesis
from wordlattice.recognizer.result import Result
from wordlattice.streaming.endpointing import EndpointOverrides, PartialHypothesis

USUAL_RATE = 8000
"""Vosk's default."""
_LEAD_SECONDS = 0.3  # of the silence around an utterance, at least, is decoded with it. More would skew Kaldi's CMVN
_LONGEST_IN_A_GRAMMAR = 20.0  # seconds; half a sentence would match nothing
_READ_BYTES = 1 << 16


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

        With `start` and `end` counted from the start of the stream. Frames count from that of the utterance.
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


class Stream:
    """Recognises audio as it arrives.

    One speaker's audio, of any length. Results don't depend on how it is cut into chunks. It holds one utterance's
    samples and needs no closing. One thread may use it at a time.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        sample_rate: int | None = None,
        *,
        hints: Sequence[str] = (),
        encoding: Encoding | None = None,
        pause: float | None = None,
        longest: float | None = None,
        silence: float | None = None,
    ) -> None:
        """`sample_rate` and `encoding` are those of the chunks; a WAV header may state them instead.

        The last three are the fields of `EndpointOverrides`.
        """
        model = recognizer.model
        if model.observation is None:
            raise InvalidInput(f"model {model.name!r} has no observation model, so it can't take a stream of audio")
        self._recognizer, self._hints = recognizer, hints
        if longest is None and isinstance(recognizer, GrammarRecognizer):
            longest = _LONGEST_IN_A_GRAMMAR
        own = check(EndpointOverrides, {"pause": pause, "longest": longest, "silence": silence}, "endpoint setting")
        self._rules = own.over(model.tuning.endpointing)
        self._observation, self._chunk_scorer = model.observation.for_speaker(()), chunk_scorer_for(model.observation)
        self._rate, self._shift = model.observation.sample_rate, model.observation.frame_shift
        self._hop = round(self._rate * self._shift)
        self._reader = PcmReader(self._rate, sample_rate, USUAL_RATE, encoding)
        self._restart()

    @property
    def partial(self) -> str:
        """The words of the unfinished utterance so far. Any of them may still change."""
        return self._partial.text

    def feed(self, chunk: bytes) -> list[Utterance]:
        """Take more audio. Returns the utterances that it completes."""
        pieces = (chunk[at : at + _READ_BYTES] for at in range(0, len(chunk), _READ_BYTES))
        return [utterance for piece in pieces for utterance in self._take(self._reader.read(piece))]

    def flush(self) -> list[Utterance]:
        """End the utterance here. The stream may go on afterwards, and its times count on."""
        finished = self._take(self._reader.flush())
        end = self._first + -(-len(self._samples) // self._hop)
        if len(self._between(self._window_start, end)) >= SHORTEST_SECONDS * self._rate:
            self._listen(end)
        finished.append(self._utterance(end, end))
        self._restart()
        return finished

    def _restart(self) -> None:
        """Frames count from here."""
        self._origin, self._first = self._reader.seconds, 0
        self._samples = np.empty(0, np.float32)  # from frame `_first`
        self._begin(0)

    def _begin(self, start: int) -> None:
        model = self._recognizer.model
        self._decoder, self._partial = OnlineDecoder(model.search_space, model.units, model.search), PartialHypothesis()
        self._start = self._settled = start
        first = max(start - max(self._chunk_scorer.left, self._chunk_scorer.margin), self._first)
        self._samples, self._first = self._samples[(first - self._first) * self._hop :], first

    def _take(self, samples: Floats) -> list[Utterance]:
        self._samples = np.concatenate((self._samples, samples))
        rules = self._rules
        finished, step, right = [], self._chunk_scorer.step, self._chunk_scorer.right
        while (end := self._settled + step + right) <= self._first + len(self._samples) // self._hop:
            report_progress()
            self._listen(end)
            self._settled += step
            if (length := self._partial.endpoint(self._settled - self._start, right, self._shift, rules)) is not None:
                finished.append(self._utterance(cut := self._start + length, end))
                self._begin(cut)
        return finished

    @property
    def _window_start(self) -> int:
        return max(self._settled - self._chunk_scorer.left, self._first)

    def _listen(self, end: int) -> None:
        first, step = self._window_start, self._chunk_scorer.step
        scores = self._chunk_scorer.scores(self._between(first, end), self._settled - first)
        self._partial = PartialHypothesis.of(
            self._decoder.advance(scores[:step], scores[step:]), self._recognizer.model
        )

    def _utterance(self, cut: int, heard_until: int) -> Utterance:
        partial, margin, start = self._partial, self._chunk_scorer.margin, self._start
        if not partial.spoken_until:
            return Utterance(self._origin + start * self._shift, None)
        lead = max(margin, round(_LEAD_SECONDS / self._shift))
        start, end = start + max(partial.spoken_from - lead, 0), min(start + partial.spoken_until + lead, cut)
        first = max(start - margin, self._first)
        blocks = self._observation.scores(self._between(first, min(end + margin, heard_until)))
        scores = np.concatenate(list(blocks))[start - first : end - first]
        emissions = Emissions([scores], self._shift, len(self._between(start, end)) / self._rate)
        return Utterance(self._origin + start * self._shift, self._recognizer.decode(emissions, hints=self._hints))

    def _between(self, first: int, end: int) -> Floats:
        return self._samples[(first - self._first) * self._hop : (end - self._first) * self._hop]
