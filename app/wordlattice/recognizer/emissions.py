"""`Emissions`: an input as blocks of log scores, on its way to a decoder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from wordlattice.core.arrays import Floats
from wordlattice.core.errors import Notice, TooLarge
from wordlattice.core.progress import begin_stage, count_audio, report_progress

_FRAMES_BETWEEN_REPORTS = 1000


@dataclass(frozen=True, slots=True, eq=False)
class Emissions:
    """An input as log scores. From audio, the blocks are computed as they are read, and can be read once."""

    blocks: Iterable[Floats]
    frame_shift: float
    duration: float
    sample_rate: int | None = None  # the recording's own
    warnings: tuple[Notice, ...] = ()
    for_index: bool = False  # search deeply, and keep what a later calibration will need
    counted: bool = False  # whether the metrics have its duration already

    def read(self) -> Iterator[Floats]:
        """Yield the scores a few seconds at a time. Every search gets them this way.

        Between blocks it reports progress, which is where the work may be paused or cancelled. It also times the
        stages and counts the audio.
        """
        frames = 0
        report_progress(0)
        begin_stage("observe")
        for block in self.blocks:
            begin_stage("search")
            for start in range(0, len(block), _FRAMES_BETWEEN_REPORTS):
                report_progress(min(frames * self.frame_shift / self.duration, 1) if self.duration else None)
                yield (piece := block[start : start + _FRAMES_BETWEEN_REPORTS])
                frames += len(piece)
            begin_stage("observe")
        count_audio(0 if self.counted else self.duration)
        begin_stage("search")

    def held(self, columns: int, max_cells: int) -> tuple[Floats, "Emissions"]:
        """Read all the scores into one matrix. Returns that, and emissions that can be searched again and again."""
        blocks, cells = [np.empty((0, columns), np.float32)], 0
        for block in self.read():
            blocks.append(block)
            if (cells := cells + block.size) > max_cells:
                raise TooLarge(f"with a grammar, frames times units may be at most {max_cells}")
        scores = np.concatenate(blocks)
        return scores, replace(self, blocks=[scores], counted=True)
