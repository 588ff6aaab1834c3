"""An observation model: from samples to log scores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from wordlattice.acoustic.levelling import levelled
from wordlattice.acoustic.runtime.ahead import mapped_ahead
from wordlattice.acoustic.silence import WithoutSilence, is_silence
from wordlattice.audio.samples import Samples, Sound
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import InferenceFailed, InvalidInput
from wordlattice.core.validation import SettingsTable
from wordlattice.scores.validate import ScoresKind, log_scores

SHORTEST_SECONDS = 0.1
_PAUSE_SECONDS = 0.4
_UNHEARD = -30.0  # the log score of every unit but the blank, in a silence that was skipped


class Windows(SettingsTable):
    """How a network whose cost grows with the square of its input's length is given long audio, in seconds.

    Overlapping windows last `length`. Windows that are cut at pauses last from `length` to `whole`.
    """

    whole: float = Field(36.0, gt=0)  # a recording up to this long is scored in one piece
    length: float = Field(16.0, gt=0)
    overlap: float = Field(4.0, gt=0)
    cut_at_pauses: bool = False  # rather than overlap, for a network that needs no context beyond a pause
    skip_silence: bool = False  # the middle of a long silence is not scored, but read as blanks
    level_db: float | None = Field(None, ge=0)  # speech further below its window's loudest is raised to this
    # A stream's context before each step, the step, and its context after. These make three pieces of wav2vec2.
    stream: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.96, 0.64, 0.32)
    stream_margin: float = Field(2.0, ge=0)  # heard around a stream's utterance when that is scored as a whole

    @model_validator(mode="after")
    def _leave_room(self) -> "Windows":
        if not 2 * self.overlap <= self.length <= self.whole:
            raise ValueError("a window's `length` is from twice the `overlap` up to `whole`")
        return self


class ObservationModel(ABC):
    """An acoustic model: turns samples into a log score for each frame and unit, like Kaldi's `Decodable`."""

    sample_rate: int
    frame_shift: float

    @abstractmethod
    def scores(self, samples: Sound) -> Iterator[Floats]:
        """Score a recording, yielding consecutive blocks of frames x units. It is read only as far as they need."""

    def for_speaker(self, utterances: Iterable[Floats]) -> "ObservationModel":
        """A model to score these utterances with, one at a time and in order, that shares what it learns of them."""
        return self


@dataclass(frozen=True, eq=False)
class WindowedModel(ObservationModel):
    """A network that takes a whole recording at once, unless that is long."""

    forward: Callable[[Floats], Floats]  # from samples to a row for each frame
    sample_rate: int
    output: ScoresKind
    columns: int
    frame_shift: float
    windows: Windows
    blank: int | None = None  # the column that silence reads, without which none is skipped

    def scores(self, samples: Sound) -> Iterator[Floats]:
        """Score a recording, in windows if it is long."""
        rate, hop = self.sample_rate, round(self.frame_shift * self.sample_rate)
        source, cut = long_enough(samples, rate), _scored_at_pauses if self.windows.cut_at_pauses else scored_in_windows
        if self.blank is None or not self.windows.skip_silence:
            return cut(self._score, source, rate, hop, self.windows)
        speech, silent = WithoutSilence(source, rate, hop), np.full(self.columns, _UNHEARD, np.float32)
        silent[self.blank] = 0

        def score(window: Floats) -> Floats:  # a network that normalises its input would find words in mere noise
            return np.tile(silent, (len(window) // hop, 1)) if is_silence(window, rate) else self._score(window)

        return speech.restore(cut(score, speech.samples, rate, hop, self.windows), silent)

    def check(self) -> None:
        """Run it on noise, to see that its output has the stated width and frame rate."""
        hop = self.frame_shift * self.sample_rate
        if abs(hop - round(hop)) > 1e-6:
            raise InvalidInput(f"a frame_shift of {self.frame_shift} s is not a whole number of samples")
        noise = np.random.default_rng(0).normal(0, 0.1, self.sample_rate + 24 * round(hop)).astype(np.float32)
        try:
            gained = len(self._score(noise)) - len(self._score(noise[: self.sample_rate]))
        except InferenceFailed as error:
            raise InvalidInput(str(error)) from None
        if gained != 24:
            actual = f"about {24 * self.frame_shift / gained:.3g} s" if gained > 0 else "independent of the input"
            raise InvalidInput(f"its frame shift is {actual}, but frame_shift says {self.frame_shift}")

    def _score(self, samples: Floats) -> Floats:
        level = self.windows.level_db
        output = self.forward(samples if level is None else levelled(samples, self.sample_rate, level))
        if output.ndim != 2 or output.shape[1] != self.columns:
            raise InferenceFailed(f"its output has the shape {output.shape}, but there are {self.columns} units")
        if not len(output):
            raise InferenceFailed(f"the observation model failed: it gave no frames for {len(samples)} samples")
        return network_log_scores(output, self.output)


def network_log_scores(output: Floats, kind: ScoresKind) -> Floats:
    """A network's frames x units output as log scores. A NaN among them is the network's fault, not the request's."""
    try:
        return log_scores(output, output.shape[1], kind)
    except InvalidInput as error:
        raise InferenceFailed(f"the observation model failed: {error}") from None


def long_enough(samples: Sound, rate: int) -> Samples:
    """The sound as a source, unless it is too short for any network, which is refused."""
    source = Samples.of(samples)
    if (count := len(source.peek(least := math.ceil(SHORTEST_SECONDS * rate)))) < least:
        raise InvalidInput(f"the audio lasts {count / rate:.3f} s; the model needs at least {SHORTEST_SECONDS} s")
    return source


def windows_at_pauses(samples: Sound, rate: int, hop: int, windows: Windows) -> Iterator[tuple[int, Floats]]:
    """Cut a recording at its quietest places, and yield each window's first sample and its samples.

    The windows cover it once, and start on whole frames of `hop` samples. None is longer than `windows.whole`. Only
    the last two may be shorter than `windows.length`, and the last lasts `windows.overlap` unless it is the only one.
    """
    source = long_enough(samples, rate)
    shortest, longest, tail = (max(int(s * rate / hop), 1) for s in (windows.length, windows.whole, windows.overlap))
    reach = round(_PAUSE_SECONDS / 2 * rate / hop)
    while len(ahead := source.peek((longest + tail) * hop + 1)) > longest * hop:
        frames = ahead[: len(ahead) // hop * hop].reshape(-1, hop)
        last = max(min(longest, len(frames) - tail), 1)
        first = min(shortest, last)
        power = np.einsum("ij,ij->i", frames, frames)
        around = np.convolve(power, np.hanning(2 * reach + 4)[1:-1])[reach:]  # [frame] around its start
        yield source.position, source.read((first + int(np.argmin(around[first : last + 1]))) * hop)
    yield source.position, source.read(len(ahead))


def _scored_at_pauses(
    score: Callable[[Floats], Floats], samples: Samples, rate: int, hop: int, windows: Windows
) -> Iterator[Floats]:
    """Consecutive blocks of log scores. Each but the last is made to have a row for each hop, so times never drift."""

    def block(cut: tuple[Floats, bool]) -> Floats:
        window, is_last = cut
        scores, frames = score(window), len(window) // hop
        return scores if is_last else np.pad(scores[:frames], ((0, max(frames - len(scores), 0)), (0, 0)), "edge")

    cuts = windows_at_pauses(samples, rate, hop, windows)
    return mapped_ahead(block, ((window, not len(samples.peek(1))) for _, window in cuts))


def scored_in_windows(
    score: Callable[[Floats], Floats], samples: Sound, rate: int, hop: int, windows: Windows
) -> Iterator[Floats]:
    """Consecutive blocks of log scores. Windows start on whole frames of `hop` samples, so times never drift."""
    overlapping = _overlapping_windows(Samples.of(samples), rate, hop, windows)
    held_from, window = next(overlapping)
    held = score(window)
    for start, window in overlapping:
        fresh = score(window)
        shared = held[start - held_from :]
        seam = _seam(shared, fresh[: len(shared)])
        yield held[: start + seam - held_from]
        held, held_from = fresh[seam:], start + seam
    yield held


def _overlapping_windows(source: Samples, rate: int, hop: int, windows: Windows) -> Iterator[tuple[int, Floats]]:
    """Each window's first frame and its samples. They have one length, but for the last two, which share the rest."""
    overlap = math.ceil(windows.overlap * rate / hop)
    step, start = max(int(windows.length * rate / hop) - overlap, 1), 0
    if len(ahead := source.peek(int(windows.whole * rate) + 1)) > windows.whole * rate:
        while (left := len(ahead := source.peek((2 * step + overlap + 1) * hop)) // hop - overlap) > step:
            advance = min(step, left // 2)
            yield start, ahead[: (advance + overlap) * hop]
            start += len(source.read(advance * hop)) // hop
    yield start, source.read(len(ahead))


def _seam(earlier: Floats, later: Floats) -> int:
    """Where to change windows: near the middle, where both agree, so that no unit is lost or read twice."""
    one, other = (np.exp(scores - scores.max(1, keepdims=True)) for scores in (earlier, later))
    disagreement = np.abs(one - other).sum(1)
    nearby = np.convolve(disagreement, np.hanning(min(len(disagreement), 11) + 2)[1:-1], "same")
    return int(np.argmin(nearby + 2 * np.linspace(-1, 1, len(nearby)) ** 4))
