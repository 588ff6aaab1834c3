"""Scores audio while it arrives, a step at a time, each step in a short window of its own."""

import math
from collections import deque

import numpy as np

from wordlattice.acoustic.base import ObservationModel, WindowedModel, Windows
from wordlattice.acoustic.hybrid.gmm import GmmScorer
from wordlattice.acoustic.hybrid.ivector import IvectorStats
from wordlattice.acoustic.hybrid.model import HybridModel, TdnnScorer
from wordlattice.core.arrays import Doubles, Floats
from wordlattice.features.cmvn import statistics

_HYBRID_STEP_SECONDS = 0.24
_STEPS_REMEMBERED = 40


class ChunkScorer:
    """Scores a stream step by step, for a network that hears all of its input at once. Lengths are in frames."""

    def __init__(self, model: ObservationModel) -> None:
        self._model, windows = model, model.windows if isinstance(model, WindowedModel) else Windows()
        self.left, self.step, self.right = map(self._frames, windows.stream)
        self.margin = self._frames(
            windows.stream_margin
        )  # to be heard around an utterance when it is scored as a whole

    def scores(self, window: Floats, first: int) -> Floats:
        """The log scores from frame `first` of the window, where the step begins, to its end."""
        return np.concatenate(list(self._model.scores(window)))[first:]

    def _frames(self, seconds: float) -> int:
        return max(1, round(seconds / self._model.frame_shift))


class _HybridChunkScorer(ChunkScorer):
    """A Kaldi model's reach is known. A window is too short to tell the speaker by, so that is carried along."""

    _model: HybridModel

    def __init__(self, model: HybridModel) -> None:
        super().__init__(model)
        assert isinstance(model.scorer, GmmScorer | TdnnScorer)
        reach, mel = model.scorer.splice if isinstance(model.scorer, GmmScorer) else model.scorer, model.mel.options
        self._subsampling = round(model.frame_shift * model.sample_rate / mel.hop)
        self.left, self.right = (
            math.ceil((frames + mel.size / mel.hop) / self._subsampling) for frames in (reach.left, reach.right)
        )
        self.step, self.margin = self._frames(_HYBRID_STEP_SECONDS), 0
        self._steps: deque[Doubles] = deque(maxlen=_STEPS_REMEMBERED)
        self._evidence: IvectorStats | None = None

    def scores(self, window: Floats, first: int) -> Floats:
        model, ivector = self._model, None
        features = model.mel(window)
        if len(fresh := features[first * self._subsampling :][: self.step * self._subsampling]):
            self._steps.append(statistics(fresh))
        if model.extractor:
            ivector, self._evidence = model.extractor(fresh if len(fresh) else features, self._evidence)
        normalized = model.cmvn(features, np.sum(self._steps, 0)) if model.cmvn else features
        return np.concatenate(list(model.scorer(normalized, ivector)))[first:]


def chunk_scorer_for(model: ObservationModel) -> ChunkScorer:
    """Make the scorer for one stream of this model."""
    return _HybridChunkScorer(model) if isinstance(model, HybridModel) else ChunkScorer(model)
