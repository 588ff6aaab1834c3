"""The observation model of a speaker-adapted GMM system, with the passes of Kaldi's `decode_fmllr.sh`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from wordlattice.acoustic.hybrid.fmllr import FmllrStats, PdfPosteriors
from wordlattice.acoustic.hybrid.gmm import GmmScorer, Mixtures
from wordlattice.acoustic.hybrid.model import HybridModel
from wordlattice.acoustic.hybrid.speaker import Speaker
from wordlattice.core.arrays import Doubles, Floats
from wordlattice.core.progress import report_progress

_BLOCK = 2048  # frames
Posteriors = Callable[[Iterable[Floats], bool], PdfPosteriors]
"""Searches blocks of log-likelihoods for the pdfs that were spoken. The flag marks the first, quicker pass."""


class AdaptedGmmModel(HybridModel):
    """Decodes twice to estimate an fMLLR transform, and scores the transformed features.

    Its `scorer` is the system's model for unadapted features, `final.alimdl`; a stream's partial results use that.
    """

    scorer: GmmScorer

    def __init__(self, unadapted: HybridModel, adapted: Mixtures, posteriors: Posteriors) -> None:
        super().__init__(unadapted.mel, unadapted.cmvn, None, unadapted.scorer, 1, unadapted.fingerprint)
        self._adapted, self._posteriors = adapted, posteriors

    def _new_speaker(self) -> Speaker:
        return replace(super()._new_speaker(), fmllr=FmllrStats.empty(self._adapted.width))

    def _settle(self, speaker: Speaker, utterances: Sequence[Floats]) -> None:
        super()._settle(speaker, utterances)
        speaker.transform = self._estimate([self._normalized(features, speaker) for features in utterances], speaker)

    def _scores(self, features: Floats, speaker: Speaker) -> Iterator[Floats]:
        earlier = speaker.cmvn
        normalized = self._normalized(features, speaker)
        if speaker.fmllr and self.cmvn and earlier is not None and earlier[0, -1] and not speaker.settled:
            # The speaker's mean has moved, and with it the frames that the statistics are of.
            mean, splice = (earlier[:1, :-1] / earlier[0, -1]).astype(np.float32), self.scorer.splice
            speaker.fmllr = speaker.fmllr.shifted(splice(self.cmvn(mean, speaker.cmvn), 0, 1)[0] - splice.offset)
        transform = self._estimate([normalized], speaker) if speaker.transform is None else speaker.transform
        return self._scorer_for(transform)(normalized, None)

    def _scorer_for(self, transform: Doubles) -> GmmScorer:
        return GmmScorer(self.scorer.splice.then(transform), self._adapted)

    def _estimate(self, utterances: Sequence[Floats], speaker: Speaker) -> Doubles:
        """Add these utterances to the speaker's statistics, and return the transform for all of them."""
        earlier, scorer, transform = speaker.fmllr, self.scorer, None
        assert earlier is not None
        for is_first in (True, False):
            stats = earlier
            for features in utterances:
                stats = self._accumulate(stats, features, scorer, is_first)
            scorer = self._scorer_for(transform := stats.transform(transform))
        speaker.fmllr = stats
        assert transform is not None
        return transform

    def _accumulate(self, stats: FmllrStats, features: Floats, scorer: GmmScorer, is_first: bool) -> FmllrStats:
        posteriors = self._posteriors(scorer(features, None), is_first)
        for first in range(0, len(features), _BLOCK):
            report_progress()
            end = min(first + _BLOCK, len(features))
            part = slice(*posteriors.frame.searchsorted([first, end]))
            frames, seen = (splice(features, first, end) for splice in (self.scorer.splice, scorer.splice))
            within = PdfPosteriors(posteriors.frame[part] - first, posteriors.pdf[part], posteriors.weight[part])
            stats = stats.plus(FmllrStats.of(frames, seen, within, scorer.mixtures, self._adapted))
        return stats
