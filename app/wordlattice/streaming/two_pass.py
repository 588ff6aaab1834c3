"""Follows a stream in two passes, for a model that gives a matrix of scores.

The first scores short windows and follows the best path, which gives partial results and tells where an utterance
ends. The second decodes each finished utterance as a whole, as if it were a recording.
"""

import numpy as np

from wordlattice.acoustic.base import SHORTEST_SECONDS
from wordlattice.acoustic.streaming import chunk_scorer_for
from wordlattice.core.arrays import Floats
from wordlattice.core.progress import report_progress
from wordlattice.decoder.online import OnlineDecoder
from wordlattice.models.model import Model
from wordlattice.models.tuning import Endpointing
from wordlattice.streaming.endpointing import PartialHypothesis
from wordlattice.streaming.utterance import Decode, Utterance

_LEAD_SECONDS = 0.3  # of the silence around an utterance, at least, is decoded with it. More would skew Kaldi's CMVN


class TwoPassListener:
    """The `Listener` for the graph search. It holds one utterance's samples."""

    def __init__(self, model: Model, decode: Decode, rules: Endpointing) -> None:
        assert model.observation is not None
        self._model, self._decode, self._rules = model, decode, rules
        self._observation, self._chunk_scorer = model.observation.for_speaker(()), chunk_scorer_for(model.observation)
        self._rate, self._shift = model.observation.sample_rate, model.observation.frame_shift
        self._hop = round(self._rate * self._shift)
        self._restart(0.0)

    @property
    def partial(self) -> str:
        """The words of the unfinished utterance so far."""
        return self._partial.text

    def finish(self, origin: float) -> Utterance:
        """End the utterance with the last sample. The next sample is `origin` seconds into the stream."""
        end = self._first + -(-len(self._samples) // self._hop)
        if len(self._between(self._window_start, end)) >= SHORTEST_SECONDS * self._rate:
            self._listen(end)
        utterance = self._utterance(end, end)
        self._restart(origin)
        return utterance

    def _restart(self, origin: float) -> None:
        """Frames count from here."""
        self._origin, self._first = origin, 0
        self._samples = np.empty(0, np.float32)  # from frame `_first`
        self._begin(0)

    def _begin(self, start: int) -> None:
        model = self._model
        self._decoder, self._partial = OnlineDecoder(model.search_space, model.units, model.search), PartialHypothesis()
        self._start = self._settled = start
        first = max(start - max(self._chunk_scorer.left, self._chunk_scorer.margin), self._first)
        self._samples, self._first = self._samples[(first - self._first) * self._hop :], first

    def take(self, samples: Floats) -> list[Utterance]:
        """Hear more samples. Returns the utterances that they complete."""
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
        self._partial = PartialHypothesis.of(self._decoder.advance(scores[:step], scores[step:]), self._model)

    def _utterance(self, cut: int, heard_until: int) -> Utterance:
        partial, margin, start = self._partial, self._chunk_scorer.margin, self._start
        if not partial.spoken_until:
            return Utterance(self._origin + start * self._shift, None)
        lead = max(margin, round(_LEAD_SECONDS / self._shift))
        start, end = start + max(partial.spoken_from - lead, 0), min(start + partial.spoken_until + lead, cut)
        first = max(start - margin, self._first)
        blocks = self._observation.scores(self._between(first, min(end + margin, heard_until)))
        scores = np.concatenate(list(blocks))[start - first : end - first]
        return Utterance(self._origin + start * self._shift, self._decode([scores], self._between(start, end)))

    def _between(self, first: int, end: int) -> Floats:
        return self._samples[(first - self._first) * self._hop : (end - self._first) * self._hop]
