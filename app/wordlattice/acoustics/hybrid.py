"""The observation model of a Kaldi system: mel features, normalised for the speaker, and scored for each pdf."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

from wordlattice.acoustics.cmvn import Cmvn, statistics
from wordlattice.acoustics.ivectors import Evidence, IvectorExtractor
from wordlattice.acoustics.mel import MelFeatures
from wordlattice.acoustics.observation import ObservationModel
from wordlattice.acoustics.scores import log_scores
from wordlattice.core.arrays import Doubles, Floats
from wordlattice.core.errors import InvalidInput

Scorer = Callable[[Floats, Floats | None], Iterator[Floats]]
"""From an utterance's features and its i-vector to blocks of log-likelihoods."""


@dataclass(slots=True)
class _Speaker:
    cmvn: Doubles | None = None
    evidence: Evidence | None = None

    def add(self, features: Floats) -> None:
        self.cmvn = statistics(features) + (0 if self.cmvn is None else self.cmvn)


class HybridModel(ObservationModel):
    """Each recording is its own speaker, except to the model that `for_speaker` returns."""

    def __init__(
        self, mel: MelFeatures, cmvn: Cmvn | None, extractor: IvectorExtractor | None, scorer: Scorer, subsampling: int
    ) -> None:
        self.mel, self.cmvn, self.extractor, self.scorer = mel, cmvn, extractor, scorer
        self.sample_rate = mel.options.sample_frequency
        self.frame_shift = subsampling * mel.options.hop / self.sample_rate
        self._speaker: _Speaker | None = None

    def scores(self, samples: Floats) -> Iterator[Floats]:
        features, speaker, ivector = self.mel(samples), self._speaker or _Speaker(), None
        if self.extractor:
            ivector, speaker.evidence = self.extractor(features, speaker.evidence)
        normalized = self.cmvn(features, speaker.cmvn) if self.cmvn else features
        if self.cmvn and self.cmvn.prior is not None:
            speaker.add(features)
        return (log_scores(block, block.shape[1], "log_likelihoods") for block in self.scorer(normalized, ivector))

    def for_speaker(self, utterances: Iterable[Floats]) -> ObservationModel:
        """Plain CMVN is pooled over them all beforehand. Sliding CMVN and i-vectors learn from each in turn."""
        model = copy(self)
        speaker = model._speaker = _Speaker()
        if self.cmvn and self.cmvn.prior is None:
            for samples in utterances:
                with suppress(InvalidInput):  # it is refused when it is scored
                    speaker.add(self.mel(samples))
        return model
