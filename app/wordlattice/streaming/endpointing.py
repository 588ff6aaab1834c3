"""Where an utterance of a stream ends."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from wordlattice.core.validation import SettingsTable
from wordlattice.decoder.online import PartialPath
from wordlattice.lattice.nbest import best_paths
from wordlattice.lattice.word_align.build import word_lattice
from wordlattice.models.model import Model
from wordlattice.models.tuning import Endpointing
from wordlattice.text.scripts import join_words
from wordlattice.units.units import in_words

_CUT_WITHIN = 0.5  # an utterance that is too long is cut in this last share of it
_TAIL_SECONDS = 0.15  # of silence, at least, stay with the utterance before it


class EndpointOverrides(SettingsTable):
    """One stream's own rules for where an utterance ends, in seconds. The model's stand for any that are left out."""

    pause: float | None = Field(None, ge=0.2, le=20, description="A pause this long ends an utterance; no shorter one.")
    longest: float | None = Field(None, ge=2, le=30, description="Speech with no pause is cut between words here.")
    silence: float | None = Field(None, ge=1, le=30, description="With nothing said, an empty final comes this often.")

    def over(self, rules: Endpointing) -> Endpointing:
        """The rules, with each that was given here in its place."""
        given = self.model_dump(exclude_none=True)
        if pause := given.pop("pause", None):
            given |= {"pauses": (), "any_pause": pause}
        return rules.model_copy(update=given)


def pause_ends(rules: Endpointing, seconds: float, ending_cost: float) -> bool:
    """Whether so long a pause ends an utterance, where ending the sentence costs so much."""
    return seconds >= rules.any_pause or any(seconds >= least and ending_cost <= cost for least, cost in rules.pauses)


@dataclass(frozen=True, slots=True)
class PartialHypothesis:
    """The best path of an utterance so far. Frames count from its start."""

    words: tuple[tuple[str, int, int], ...] = ()  # each with its start and end
    spoken_from: int = 0  # the start of its first sound of speech
    spoken_until: int = 0  # the end of its last
    ending_cost: float = math.inf

    @staticmethod
    def of(partial_path: PartialPath, model: Model) -> "PartialHypothesis":
        """Read the words and the edges of the speech off a partial path."""
        read = partial_path.path.steps[partial_path.path.steps["unit"] >= 0]
        spoken = read["frame"][in_words(model.units)[read["unit"]]]
        if not len(spoken):
            return PartialHypothesis()
        lattice = word_lattice(partial_path.path, model.units, model.search_space.vocabulary)
        path = best_paths(lattice, 1)[0]
        path = path[(lattice.word[path] == 0) | (lattice.end_frame[path] > lattice.start_frame[path])]
        words, arcs = lattice.written(path), path[lattice.word[path] > 0]
        timed = zip(words, lattice.start_frame[arcs].tolist(), lattice.end_frame[arcs].tolist(), strict=True)
        return PartialHypothesis(tuple(timed), int(spoken[0]) - 1, int(spoken[-1]), partial_path.ending_cost)

    @property
    def text(self) -> str:
        """The words so far."""
        return join_words(word for word, _, _ in self.words)

    def endpoint(self, settled: int, tentative: int, frame_shift: float, rules: Endpointing) -> int | None:
        """The frame at which the utterance ends, if it does, when so many frames of each kind have been read."""
        if not self.spoken_until:
            return settled if settled * frame_shift >= rules.silence else None
        pause = (settled + tentative - self.spoken_until) * frame_shift
        if pause_ends(rules, pause, self.ending_cost) and (settled - self.spoken_until) * frame_shift >= _TAIL_SECONDS:
            return settled
        if (settled + tentative - self.spoken_from) * frame_shift < rules.longest:
            return None
        return self._widest_gap(settled - round(_CUT_WITHIN * (settled - self.spoken_from)), settled)

    def _widest_gap(self, earliest: int, latest: int) -> int:
        """The middle of the widest gap after a word, between those frames; the latest if there is none."""
        ends = np.array([end for _, _, end in self.words[:-1]] + [self.spoken_until])
        starts = np.array([start for _, start, _ in self.words[1:]] + [latest])
        middles = (ends + starts) // 2
        gaps = [
            (start - end, at) for end, start, at in zip(ends, starts, middles, strict=True) if earliest <= at < latest
        ]
        return int(max(gaps)[1]) if gaps else latest
