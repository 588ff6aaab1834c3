"""The observation model of a Vosk folder, whose i-vectors follow the speech as Vosk's live decoder has them.

Vosk scores a chunk of frames at a time, with the i-vector of all audio so far. Frames that its search has taken for
silence don't count, and those that it hasn't reached count as its last one does. Here a first run of the network over
each piece stands in for that search, so that the scores are still computed in long pieces and need no decoder.
"""

import math
from collections.abc import Iterator

import numpy as np

from wordlattice.acoustic.hybrid.ivector import IvectorExtractor, IvectorStats
from wordlattice.acoustic.hybrid.model import PIECE_FRAMES, HybridModel, TdnnScorer
from wordlattice.acoustic.hybrid.speaker import Speaker
from wordlattice.core.arrays import Flags, Floats
from wordlattice.features.cmvn import statistics

_LATE_FRAMES = 3  # by which audio usually runs ahead of a chunk's context, as clients send about 0.1 s at a time


class _RunningIvectors:
    """The i-vector of each chunk of a recording, found from the first on."""

    def __init__(
        self, extractor: IvectorExtractor, features: Floats, earlier: IvectorStats, chunk: int, right: int
    ) -> None:
        """`chunk` is the frames that the network takes at a time, and `right` its context after them."""
        self._extractor, self._features, self._chunk = extractor, features, chunk
        self._normalized = extractor.normalized(features, earlier)
        self._ahead = 1 + (right + _LATE_FRAMES) / chunk  # chunks that are heard but not decoded, when one is scored
        self._lag = -(-right // chunk)  # a chunk's rows are first read as the context of the one so many before it
        self.counts, self.sums = earlier.counts.copy(), earlier.sums.copy()  # of the chunks before `_done`
        self._done, self._known = 0, 0
        self._table = np.empty((len(features) // chunk + self._lag + 2, extractor.size), np.float32)
        self._table[:] = extractor.solve(self.counts[None], self.sums[None])

    def rows(self, first: int, end: int) -> Floats:
        """The i-vectors of these frames. The latest one stands in for those that aren't known yet."""
        chunks = np.arange(first, end) // self._chunk - self._lag
        return self._table[np.clip(chunks, 0, self._known)]

    def hear(self, is_speech: Flags, end: int) -> None:
        """Take the decisions for the frames before `end`."""
        size, ahead = self._chunk, math.ceil(self._ahead)
        last = -(-end // size) if end == len(self._features) else end // size
        if (count := last - self._done) <= 0:
            return
        first, stop = self._done * size, min((last + ahead) * size, len(self._features))
        weights = np.ones((2, stop - first))
        weights[0, : min(end, stop) - first] = is_speech[first : min(end, stop)]
        counts, sums = self._extractor.chunk_stats(
            self._features, self._normalized, first, weights, size, count + ahead
        )
        goes_on = is_speech[np.minimum(first + size * np.arange(1, count + 1), end) - 1]
        settled = np.tri(count, count + ahead)  # [chunk scored next, chunk heard]
        later = np.arange(count + ahead) - np.arange(count)[:, None]
        guessed = (np.clip(self._ahead + 1 - later, 0, 1) - settled) * goes_on[:, None]
        mix = np.hstack((settled, guessed)).astype(np.float32)
        heard = mix @ counts.reshape(len(mix.T), -1), mix @ sums.reshape(len(mix.T), -1)
        found = self._extractor.solve(heard[0] + self.counts, heard[1] + self.sums.ravel().astype(np.float32))
        self._table[self._done + 1 : last + 1] = found
        self.counts += counts[0, :count].sum(0)
        self.sums += sums[0, :count].sum(0)
        self._done = self._known = last


class VoskModel(HybridModel):
    """An nnet3 network with i-vectors, run as Vosk runs it."""

    scorer: TdnnScorer
    extractor: IvectorExtractor

    def __init__(self, plain: HybridModel, is_silence: Flags, chunk: int) -> None:
        """`is_silence` is for each pdf, and `chunk` is Vosk's `--frames-per-chunk`."""
        assert isinstance(plain.scorer, TdnnScorer)
        super().__init__(
            plain.mel, plain.cmvn, plain.extractor, plain.scorer, plain.scorer.subsampling, plain.fingerprint
        )
        self._is_silence, self._chunk = is_silence, chunk + -chunk % plain.scorer.subsampling

    def _scores(self, features: Floats, speaker: Speaker) -> Iterator[Floats]:
        scorer, earlier, step = self.scorer, speaker.ivector, self.scorer.subsampling
        assert earlier is not None
        running = _RunningIvectors(self.extractor, features, earlier, self._chunk, scorer.right)
        normalized, is_speech = self._normalized(features, speaker), np.zeros(len(features), np.bool_)
        for first in range(0, -(-len(features) // step), PIECE_FRAMES):
            best = scorer.piece(normalized, running.rows, first).argmax(1)
            end = min((first + len(best)) * step, len(features))
            is_speech[first * step : end] = np.repeat(~self._is_silence[best], step)[: end - first * step]
            running.hear(is_speech, end)
            if end == len(features):
                heard = IvectorStats(earlier.cmvn + statistics(features), running.counts, running.sums)
                speaker.ivector = self.extractor.faded(heard)
            yield scorer.piece(normalized, running.rows, first)
