"""The observation model of a Kaldi system: mel features, normalised for the speaker, and scored for each pdf."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

import numpy as np

from wordlattice.acoustic.base import ObservationModel, network_log_scores
from wordlattice.acoustic.hybrid.ivector import IvectorExtractor
from wordlattice.acoustic.hybrid.speaker import Speaker
from wordlattice.acoustic.runtime.openvino import Network
from wordlattice.audio.samples import Sound
from wordlattice.core.arrays import Floats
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
        rows = None if ivector is None else lambda first, end: np.tile(ivector, (end - first, 1))
        for first in range(0, -(-len(features) // self.subsampling), PIECE_FRAMES):
            yield self.piece(features, rows, first)

    def piece(self, features: Floats, ivectors: Callable[[int, int], Floats] | None, first: int) -> Floats:
        """The scores of one piece, from output frame `first`. `ivectors` gives those of a range of input frames."""
        count = min(PIECE_FRAMES, -(-len(features) // self.subsampling) - first)
        last = first + count + -count % _ROUNDED_TO - 1
        span = first * self.subsampling - self.left, last * self.subsampling + self.right + 1
        return self.network.run([with_context(features, *span), *([ivectors(*span)] if ivectors else [])])[:count]


class HybridModel(ObservationModel):
    """A Kaldi acoustic model behind its features, CMVN and i-vectors.

    Each recording is its own speaker, except to the models that `for_speaker` and `resumed` return.
    """

    def __init__(
        self,
        mel: MelFeatures,
        cmvn: Cmvn | None,
        extractor: IvectorExtractor | None,
        scorer: Scorer,
        subsampling: int,
        fingerprint: str,
    ) -> None:
        """`fingerprint` tells this model's adaptations from those of others."""
        self.mel, self.cmvn, self.extractor, self.scorer, self.fingerprint = mel, cmvn, extractor, scorer, fingerprint
        self.sample_rate = mel.options.sample_frequency
        self.frame_shift = subsampling * mel.options.hop / self.sample_rate
        self._speaker: Speaker | None = None

    def scores(self, samples: Sound) -> Iterator[Floats]:
        """Compute a recording's features, and yield its log-likelihoods block by block."""
        blocks = self._scores(self.mel.read(samples), self._speaker or self._new_speaker())
        return (network_log_scores(block, "log_likelihoods") for block in blocks)

    def for_speaker(self, utterances: Iterable[Sound]) -> "HybridModel":
        """Make a copy that adapts to one speaker.

        Plain CMVN and fMLLR are estimated from all the utterances beforehand. With none given they learn from each
        recording in turn, as sliding CMVN and i-vectors always do.
        """
        model, heard = copy(self), []
        speaker = model._speaker = self._new_speaker()
        for samples in utterances if self._pools_cmvn or speaker.fmllr else ():
            with suppress(InvalidInput):  # it is refused when it is scored
                heard.append(self.mel.read(samples))
        if heard:
            self._settle(speaker, heard)
        return model

    def resumed(self, adaptation: str | None) -> "HybridModel":
        """Make a copy that goes on adapting to the speaker of an earlier `adaptation`, or starts on a new one."""
        model = copy(self)
        model._speaker = self._new_speaker()
        if adaptation is not None:
            model._speaker.restore(adaptation, self.fingerprint)
        return model

    @property
    def adaptation(self) -> str:
        """What it has learnt of its speaker so far, as text for `resumed`."""
        return (self._speaker or self._new_speaker()).text(self.fingerprint)

    @property
    def _pools_cmvn(self) -> bool:
        return self.cmvn is not None and self.cmvn.prior is None

    def _new_speaker(self) -> Speaker:
        width = self.mel.options.width
        return Speaker(
            np.zeros((2, width + 1)) if self.cmvn else None, self.extractor.unheard(width) if self.extractor else None
        )

    def _settle(self, speaker: Speaker, utterances: Sequence[Floats]) -> None:
        if self._pools_cmvn:
            speaker.cmvn, speaker.settled = np.sum(list(map(statistics, utterances)), 0), True

    def _normalized(self, features: Floats, speaker: Speaker) -> Floats:
        """Apply CMVN, and count the frames as the speaker's."""
        if self.cmvn is None or (earlier := speaker.cmvn) is None:
            return features
        speaker.cmvn = earlier if speaker.settled else earlier + statistics(features)
        return self.cmvn(features, speaker.cmvn if self._pools_cmvn else earlier)

    def _scores(self, features: Floats, speaker: Speaker) -> Iterator[Floats]:
        ivector = None
        if self.extractor:
            ivector, speaker.ivector = self.extractor(features, speaker.ivector)
        return self.scorer(self._normalized(features, speaker), ivector)
