"""The observation model of a Kaldi system: mel features, normalised for the speaker, and scored for each pdf."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

import numpy as np

from wordlattice.acoustic.base import ObservationModel, network_log_scores
from wordlattice.acoustic.hybrid.ivector import IvectorExtractor, IvectorStats
from wordlattice.acoustic.runtime.openvino import Network
from wordlattice.audio.samples import Sound, all_samples
from wordlattice.core.arrays import Doubles, Floats
from wordlattice.core.errors import InvalidInput
from wordlattice.features.cmvn import Cmvn, statistics
from wordlattice.features.mel import MelFeatures
from wordlattice.features.splice import with_context

PIECE_FRAMES = 256
"""Of output. Each piece computes its context again, so longer ones waste less."""
_ROUNDED_TO = 8  # the runtime generates code for each length that it sees
Scorer = Callable[[Floats, Floats | None], Iterator[Floats]]
"""From an utterance's features and its i-vector to blocks of log-likelihoods."""


@dataclass(frozen=True, slots=True, eq=False)
class TdnnScorer:
    """Scores features with a feed-forward nnet3 network, piece by piece.

    The network takes rows of features from `left` before its first output to `right` after its last. If it has a second
    input, that takes an i-vector for each of those rows.
    """

    network: Network
    left: int
    right: int
    subsampling: int

    def __call__(self, features: Floats, ivector: Floats | None) -> Iterator[Floats]:
        frames = -(-len(features) // self.subsampling)
        for first in range(0, frames, PIECE_FRAMES):
            count = min(PIECE_FRAMES, frames - first)
            last = first + count + -count % _ROUNDED_TO - 1
            rows = with_context(
                features, first * self.subsampling - self.left, last * self.subsampling + self.right + 1
            )
            yield self.network.run([rows] if ivector is None else [rows, np.tile(ivector, (len(rows), 1))])[:count]


@dataclass(slots=True)
class _Speaker:
    cmvn: Doubles | None = None
    evidence: IvectorStats | None = None

    def add(self, features: Floats) -> None:
        self.cmvn = statistics(features) + (0 if self.cmvn is None else self.cmvn)


class HybridModel(ObservationModel):
    """A Kaldi acoustic model behind its features, CMVN and i-vectors.

    Each recording is its own speaker, except to the model that `for_speaker` returns.
    """

    def __init__(
        self, mel: MelFeatures, cmvn: Cmvn | None, extractor: IvectorExtractor | None, scorer: Scorer, subsampling: int
    ) -> None:
        self.mel, self.cmvn, self.extractor, self.scorer = mel, cmvn, extractor, scorer
        self.sample_rate = mel.options.sample_frequency
        self.frame_shift = subsampling * mel.options.hop / self.sample_rate
        self._speaker: _Speaker | None = None

    def scores(self, samples: Sound) -> Iterator[Floats]:
        """Compute a recording's features, and yield its log-likelihoods block by block."""
        features, speaker, ivector = self.mel(all_samples(samples)), self._speaker or _Speaker(), None
        if self.extractor:
            ivector, speaker.evidence = self.extractor(features, speaker.evidence)
        normalized = self.cmvn(features, speaker.cmvn) if self.cmvn else features
        if self.cmvn and self.cmvn.prior is not None:
            speaker.add(features)
        return (network_log_scores(block, "log_likelihoods") for block in self.scorer(normalized, ivector))

    def for_speaker(self, utterances: Iterable[Floats]) -> ObservationModel:
        """Make a copy that adapts to one speaker.

        Plain CMVN is pooled over them all beforehand. Sliding CMVN and i-vectors learn from each in turn.
        """
        model = copy(self)
        speaker = model._speaker = _Speaker()
        if self.cmvn and self.cmvn.prior is None:
            for samples in utterances:
                with suppress(InvalidInput):  # it is refused when it is scored
                    speaker.add(self.mel(samples))
        return model
