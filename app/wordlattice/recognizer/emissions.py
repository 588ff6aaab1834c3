"""`Emissions`: an input as blocks of log scores, on its way to a decoder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from wordlattice.acoustic.band_levels import BandLevels
from wordlattice.audio.read import Recording
from wordlattice.core.arrays import Floats
from wordlattice.core.errors import Notice, TooLarge
from wordlattice.core.memory import GrowingClaim
from wordlattice.core.progress import begin_stage, count_audio, report_progress

_FRAMES_BETWEEN_REPORTS = 1000
_SEARCH_BYTES_PER_FRAME = 1000  # about what a search and its lattice come to hold
_SECONDS_HELD = 80  # of samples: a window, and the look ahead for the next


@dataclass(frozen=True, slots=True, eq=False)
class Emissions:
    """An input as log scores.

    From audio, the file is decoded and the blocks are computed as they are read. They can be read once, and only then
    are `duration` and `warnings` final.
    """

    blocks: Iterable[Floats]
    frame_shift: float
    source: Recording | float  # what they are the scores of, or only its duration
    for_index: bool = False  # search deeply, and keep what a later calibration will need
    language: str | None = None  # that is spoken, if the request says
    counted: bool = False  # whether the metrics have its duration already
    part: tuple[int, int] = (0, 1)  # for progress: which of so many channels that are decoded in turn
    levels: BandLevels | None = None  # of the audio, if word times are placed by it; whole once the blocks are read

    @property
    def duration(self) -> float:
        """The input's length in seconds."""
        return self.source.duration if isinstance(self.source, Recording) else self.source

    @property
    def sample_rate(self) -> int | None:
        """The recording's own rate."""
        return self.source.source_rate if isinstance(self.source, Recording) else None

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """What was wrong with the file, and what in it was not decoded."""
        return self.source.warnings if isinstance(self.source, Recording) else ()

    def read(self) -> Iterator[Floats]:
        """Yield the scores a few seconds at a time. Every search gets them this way.

        Between blocks it reports progress, which is where the work may be paused or cancelled. It also claims the
        search's memory, times the stages and counts the audio.
        """
        frames, claim = 0, GrowingClaim()
        claim.reach(self._bytes_needed(0))
        self._report(0)
        begin_stage("observe")
        for block in self.blocks:
            begin_stage("search")
            for start in range(0, len(block), _FRAMES_BETWEEN_REPORTS):
                piece = block[start : start + _FRAMES_BETWEEN_REPORTS]
                self._report(frames := frames + len(piece))
                claim.reach(self._bytes_needed(frames))
                yield piece
            begin_stage("observe")
        count_audio(0 if self.counted else self.duration)
        begin_stage("search")

    def held(self, columns: int, max_cells: int) -> tuple[Floats, "Emissions"]:
        """Read all the scores into one matrix. Returns that, and emissions that can be searched again and again."""
        held, claim = bytearray(), GrowingClaim()  # it grows in place, where a list of blocks would be held twice
        for block in self.read():
            size = len(held) + 4 * block.size
            expected = 4 * columns * round(self._expected_frames)
            if size > 4 * max_cells:
                raise TooLarge(f"with a grammar, frames times units may be at most {max_cells}")
            claim.reach(max(size, min(expected, 4 * max_cells)))
            held += block.astype(np.float32, copy=False).tobytes()
        scores = np.frombuffer(held, np.float32).reshape(-1, columns)
        return scores, replace(self, blocks=[scores], counted=True)

    @property
    def _expected_frames(self) -> float:
        return (self.source.expected_seconds if isinstance(self.source, Recording) else self.source) / self.frame_shift

    def _bytes_needed(self, frames_read: int) -> int:
        frames, rate = (
            max(frames_read, self._expected_frames),
            self.source.rate if isinstance(self.source, Recording) else 0,
        )
        return round(frames * _SEARCH_BYTES_PER_FRAME + 4 * rate * min(frames * self.frame_shift, _SECONDS_HELD))

    def _report(self, frames: int) -> None:
        """Opening the input counts as its first second, so that whoever watches can tell long work at once."""
        (number, parts), expected = self.part, self._expected_frames
        report_progress((number + min(max(frames, 1 / self.frame_shift) / expected, 1)) / parts if expected else None)
