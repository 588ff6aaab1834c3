"""Follows a stream by decoding its recent audio again and again, for a transducer.

Partial results come from a short window at each step. A final comes from one window over the whole utterance, with
some audio before it, and after it too if the utterance is cut short. The utterance is then cut out of that window's
lattice, so a sentence that goes on gets neither a full stop nor a new capital.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wordlattice.acoustic.base import SHORTEST_SECONDS
from wordlattice.core.arrays import Floats
from wordlattice.core.progress import report_progress
from wordlattice.lattice.lattice import between
from wordlattice.lattice.written import ends_sentence, split_marks
from wordlattice.models.model import Model
from wordlattice.models.tuning import Endpointing
from wordlattice.recognizer.result import Result
from wordlattice.streaming.endpointing import pause_ends
from wordlattice.streaming.utterance import Decode, Utterance
from wordlattice.text.scripts import join_words

_UNFINISHED_COST = 5.0  # what the endpoint rules take as the cost of ending where the model has ended no sentence
_STEADY_DB = 3.0  # sound that stays so near its quietest holds no speech
_QUIET_SHARE, _LEAST_RANGE_DB, _MOST_RANGE_DB = 0.35, 8.0, 50.0  # a quiet frame is in this lowest share of the levels
_WORDLESS_SECONDS = 3.0  # audio that has given no words is given up after so long
_DRIFT = 2  # frames by which two windows may disagree on where a word is
_EARLIEST_CUT = 0.4  # of an utterance that is too long
_SENTENCE_BONUS, _CLAUSE_BONUS, _LATE_BONUS = 1.5, 0.5, 0.05  # for cutting there, as seconds of pause; a second later


class _Heard(NamedTuple):
    """A word on a window's best path. Frames count from the listener's origin."""

    written: str
    start: int
    end: int
    node: int  # of the window's lattice, where it begins


class RedecodingListener:
    """The `Listener` for a decoder that can't be asked for its best path midway. It holds one utterance's samples."""

    def __init__(self, model: Model, decode: Decode, rules: Endpointing) -> None:
        assert model.observation is not None
        self._observation, self._decode, self._rules = model.observation, decode, rules
        self._shift, windows = model.observation.frame_shift, model.tuning.windows
        self._hop = round(model.observation.sample_rate * self._shift)
        self._left, self._step, self._right = map(self._frames, windows.stream)
        self._margin = self._frames(windows.stream_margin)
        self._pauses = [math.ceil(seconds / self._shift) for seconds, _ in (*rules.pauses, (rules.any_pause, 0))]
        self._restart(0.0)

    def _restart(self, origin: float) -> None:
        self._origin = origin
        self._samples: Floats = np.empty(0, np.float32)  # from frame `_first`
        self._levels: list[float] = []  # [frame] in dB, from `_first` too
        self._first = self._now = 0
        self._told = 0  # the finals so far account for the audio up to here
        self._listened = self._concluded = self._ended = 0  # at the last window, whole window, and final
        self._words: list[_Heard] = []
        self._last: _Heard | None = None  # of the last final

    @property
    def partial(self) -> str:
        """The words of the unfinished utterance so far."""
        return join_words(word.written for word in self._words)

    def take(self, samples: Floats) -> list[Utterance]:
        """Hear more samples. Returns the utterances that they complete."""
        self._samples, finished = np.concatenate((self._samples, samples)), []
        while (at := (self._now - self._first) * self._hop) + self._hop <= len(self._samples):
            self._levels.append(10 * math.log10(self._samples[at : at + self._hop].var() + 1e-10))
            self._now += 1
            if utterance := self._advance():
                finished.append(utterance)
                self._ended = self._now
            first = max(self._told - self._margin, self._first)
            self._samples = self._samples[(first - self._first) * self._hop :]
            del self._levels[: first - self._first]
            self._first = first
        return finished

    def finish(self, origin: float) -> Utterance:
        """End the utterance with the last sample. The next sample is `origin` seconds into the stream."""
        utterance = self._empty()
        if len(self._samples) >= SHORTEST_SECONDS * self._observation.sample_rate:
            self._now += 1  # its last frame isn't whole
            result, words = self._window(self._first, self._told, self._last)
            utterance = self._final(result, words, len(words)) if words else utterance
        self._restart(origin)
        return utterance

    def _advance(self) -> Utterance | None:
        """Do what is due now that one more frame has come."""
        quiet = self._quiet_frames()
        began = self._now - quiet
        paused = began > self._told and any(self._concluded < began + pause <= self._now for pause in self._pauses)
        if paused or self._is_overdue():
            return self._conclude(quiet)
        if self._now - self._listened >= self._step:
            self._listen()
            if self._words and self._has_ended(quiet):
                return self._conclude(quiet)
        if not self._words and (self._now - self._ended) * self._shift >= self._rules.silence:
            return self._empty()
        return None

    def _listen(self) -> None:
        """Bring the partial result up to date. Words that were heard with enough audio after them are kept."""
        settled = [word for word in self._words if word.end <= self._listened - self._right]
        unsettled = self._words[len(settled)].start if len(settled) < len(self._words) else self._listened
        since = max(min(unsettled, self._listened - self._right), settled[-1].end if settled else 0, self._told)
        self._listened = self._now
        if self._words or max(self._levels[since - self._first :]) > min(self._levels) + _STEADY_DB:
            first = max(since - self._left, self._first)
            self._words = settled + self._window(first, since, settled[-1] if settled else self._last)[1]
        if not self._words:
            self._told = max(self._told, self._now - self._frames(_WORDLESS_SECONDS))

    def _conclude(self, quiet: int) -> Utterance | None:
        """Decode the whole utterance, and make a final of it if it has ended, or of its first part if it is long."""
        result, words = self._window(self._first, self._told, self._last)
        self._words, self._listened, self._concluded = words, self._now, self._now
        if words and self._has_ended(quiet):
            return self._final(result, words, len(words))
        if words and (self._now - words[0].start + self._step) * self._shift >= self._rules.longest:
            return self._final(result, words, self._best_cut())
        return None

    def _window(self, first: int, since: int, before: _Heard | None) -> tuple[Result, list[_Heard]]:
        """Decode from a frame up to now. Also returns its words after frame `since`, and after the word `before`."""
        report_progress()
        samples = self._samples[(first - self._first) * self._hop : (self._now - self._first) * self._hop]
        result = self._decode(self._observation.scores(samples), samples)
        lattice, path = result.lattice, result.best_arcs
        arcs = path[lattice.word[path] > 0]
        columns = (first + lattice.start_frame[arcs], first + lattice.end_frame[arcs], lattice.source[arcs])
        words = list(map(_Heard, lattice.written(path), *(column.tolist() for column in columns)))
        # Two windows may put a word a frame or two apart, so the last one that was told is sought by its letters too.
        same = [at for at, word in enumerate(words) if before and _is_same(word, before)]
        if same and before and before.end >= since - 1:
            return result, words[min(same, key=lambda at: abs(words[at].start - before.start)) + 1 :]
        return result, [word for word in words if word.start + word.end >= 2 * since]

    def _final(self, result: Result, words: list[_Heard], count: int) -> Utterance:
        """Tell the first words of the whole window's result."""
        last = words[count].node if count < len(words) else len(result.lattice.frame) - 1
        self._last, self._words = words[count - 1], words[count:]
        self._told = max(self._last.end, self._told)
        cut = replace(result, lattice=between(result.lattice, words[0].node, last))
        return Utterance(self._origin + self._first * self._shift, cut)

    def _empty(self) -> Utterance:
        return Utterance(self._origin + self._ended * self._shift, None)

    def _loud(self) -> list[bool]:
        """[frame] Whether it is loud, beside the others that are held. If all are much alike, none is."""
        high = max(self._levels)
        low = max(min(self._levels), high - _MOST_RANGE_DB)
        return [high - low >= _LEAST_RANGE_DB and level > low + _QUIET_SHARE * (high - low) for level in self._levels]

    def _quiet_frames(self) -> int:
        """How many quiet frames have followed the last loud one; 0 if there is none."""
        return next((at for at, loud in enumerate(reversed(self._loud())) if loud), 0)

    def _has_ended(self, quiet: int) -> bool:
        """A short pause must be quiet too: loud sound with no words may be speech that needs more to be understood."""
        last = self._words[-1]
        pause, since = self._now - last.end, self._loud()[last.end - self._first :]
        if last.start <= self._now - quiet:
            pause = max(pause, quiet)
        if 2 * sum(since) > len(since):
            return pause * self._shift >= self._rules.any_pause
        return pause_ends(self._rules, pause * self._shift, 0 if ends_sentence(last.written) else _UNFINISHED_COST)

    def _is_overdue(self) -> bool:
        return bool(self._words) and (self._now - self._words[0].start) * self._shift >= self._rules.longest

    def _best_cut(self) -> int:
        """How many words to tell of an utterance that is too long: up to a sentence's end, a clause's, or a gap."""
        words, latest = self._words, self._now - self._right
        earliest = words[0].start + _EARLIEST_CUT * (self._now - words[0].start)

        def merit(count: int) -> tuple[bool, bool, float]:
            word, onward = words[count - 1], words[count].start if count < len(words) else self._now
            marks = _SENTENCE_BONUS if ends_sentence(word.written) else _CLAUSE_BONUS * word.written.endswith(",")
            seconds = (onward - word.end + _LATE_BONUS * word.end) * self._shift
            return word.end <= latest, word.end >= earliest, marks + seconds

        return max(range(1, len(words) + 1), key=merit)

    def _frames(self, seconds: float) -> int:
        return max(1, round(seconds / self._shift))


def _is_same(word: _Heard, other: _Heard) -> bool:
    """Whether two windows' words are one: they have the same letters, and about the same frames."""
    letters, others = (split_marks(each.written)[1].lower() for each in (word, other))
    return letters == others and word.start <= other.end + _DRIFT and other.start <= word.end + _DRIFT
