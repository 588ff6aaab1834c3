"""The numbers that are fitted to one model: the [tuning] table of `model.toml`. The defaults are wav2vec2's."""

from pydantic import Field

from wordlattice.acoustic.base import Windows
from wordlattice.core.validation import SettingsTable
from wordlattice.decoder.transducer.tuning import TransducerTuning
from wordlattice.lattice.lattice import Scales


class HintRewards(SettingsTable):
    """A hinted word gets back what it costs without the hint, less `usual_cost`, and then some for each letter.

    The longer the word, the more letters the observation model can get wrong, and the less it is like other words.
    A phrase gets what its dearest word would, and what the others cost beyond `rare_cost`. All of it is bounded, so
    that no hint can overrule clear speech by being long.
    """

    usual_cost: float = 4.0
    per_letter: float | None = Field(None, ge=0)  # see `per_letter_under`
    least: float = Field(1.0, ge=0)
    unknown_cost: float = 9.0  # of a word that the n-gram model lacks, with the next for each letter
    unknown_cost_per_letter: float = 2.0
    cost_in_a_graph: float = 10.0
    cost_without_lexicon: float = 6.0
    most_cost: float = 30.0
    most_letters: int = Field(12, ge=1)
    rare_cost: float = 12.0
    most_for_others: float = Field(15.0, ge=0)
    per_tenfold: float = Field(5.0, ge=0)  # taken off each reward, for each tenfold of hints beyond 100

    def per_letter_under(self, scales: Scales) -> float:
        """The reward for each letter: 1 unless it is stated, or more where graph costs count for little."""
        if self.per_letter is not None:
            return self.per_letter
        return max(1.0, scales.acoustic / scales.graph / 1.8) if scales.graph else 1.0


class Rejection(SettingsTable):
    """When speech counts as none of a grammar's sentences. `benchmarks/grammars.py DATA matching --fit` fits it."""

    least_fit: float = Field(0.3, ge=0, le=1)
    weights: tuple[float, float, float] = (6.8, -4.7, 2.8)  # logistic: for 1, ln(5 + shortfall) and ln(1 + letters)
    allowed_per_letter: float = 1.0


class IndexSearch(SettingsTable):
    """How many times wider an n-gram search is for a keyword index, in which a faint word may yet be sought."""

    beam: float = Field(1.4, gt=0)
    lattice_beam: float = Field(1.7, gt=0)
    max_active: float = Field(2.5, ge=1)


class Endpointing(SettingsTable):
    """When an utterance of a stream ends, by rules like those of Kaldi's `OnlineEndpointConfig`. Times are seconds."""

    # Silences that end an utterance, each with the most that ending the sentence there may cost.
    pauses: tuple[tuple[float, float], ...] = ((0.5, 2.0), (1.0, 8.0))
    any_pause: float = Field(2.0, gt=0)  # ends it at any cost
    silence: float = Field(5.0, gt=0, le=60)  # the length of an utterance in which nothing is said
    longest: float = Field(7.0, gt=0, le=60)  # of speech: about as much as a caption can show


class AlignmentCosts(SettingsTable):
    """What an alignment pays to depart from its transcript, in natural logs. See `benchmarks/mismatches.py`."""

    edge: float = Field(10.0, ge=0)  # at each end of a run of missing words, and once for a stretch of skipped speech
    sentence_edge: float = Field(6.0, ge=0)  # the same, where a sentence or a line ends
    loose_edge: float = Field(4.0, ge=0)  # the same, beside a word that may be said in some other way
    word: float = Field(0.5, ge=0)  # for each missing word
    skip_per_spike: float = Field(2.5, ge=0)  # with CTC: for each frame of skipped speech in which a unit was heard
    skip_per_second: float = Field(15.0, ge=0)  # with an HMM
    hmm_share: float = Field(0.5, gt=0)  # of the edges' and words' costs and the beams, which an HMM pays
    beam: float = Field(30.0, gt=0)
    wide_beam: float = Field(55.0, gt=0)  # where a long stretch matches nothing
    unsure: float = Field(-0.06, le=0)  # with CTC: unclear speech has a lower mean log-probability of its best units


class Tuning(SettingsTable):
    """All of a model's fitted numbers but its search options and its calibration."""

    windows: Windows = Windows()
    hints: HintRewards = HintRewards()
    rejection: Rejection = Rejection()
    index_search: IndexSearch = IndexSearch()
    endpointing: Endpointing = Endpointing()
    transducer: TransducerTuning = TransducerTuning()
    alignment: AlignmentCosts = AlignmentCosts()

    def over(self, defaults: "Tuning") -> "Tuning":
        """The defaults, with each number that was stated here in its place."""
        stated = self.model_dump(exclude_unset=True)
        return Tuning(**{name: table | stated.get(name, {}) for name, table in defaults.model_dump().items()})
