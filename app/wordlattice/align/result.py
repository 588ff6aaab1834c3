"""Everything that is read off one alignment."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wordlattice.core.arrays import Ints
from wordlattice.core.errors import Notice
from wordlattice.core.text import listed
from wordlattice.recognizer.records import UnitRun, Word
from wordlattice.recognizer.transcript_formats import TRANSCRIPTS, Transcript
from wordlattice.text.subtitles import Subtitles
from wordlattice.units.units import Units, in_words

_POSITION = re.compile("_[BEIS]$")  # Kaldi's mark for a phone's place in its word


@dataclass
class AlignedWord(Word):
    """A word as the transcript has it. One that is not in the audio has no length, and lies where it would have been.

    `spoken` is what was matched with the audio, in the model's words; it is empty if nothing was.
    """

    status: Literal["aligned", "not_in_audio"]
    spoken: str
    line: int


@dataclass
class Stretch:
    """Speech that the transcript lacks."""

    start: float
    end: float


@dataclass
class Phone:
    """A phone, letter or other unit of the word at the place `word`, from 0. A word's phones fill its time."""

    label: str
    start: float
    end: float
    word: int


@dataclass(frozen=True, eq=False)
class Alignment:
    """A transcript's words with their times, and the speech that it lacks."""

    words: list[AlignedWord]
    skipped: list[Stretch]
    duration: float
    frame_shift: float
    sample_rate: int | None  # the recording's own
    warnings: tuple[Notice, ...]
    units: Units  # the model's, and the one that skips
    frame_units: Ints  # [frame]
    subtitles: Subtitles | None = None  # if the transcript was a subtitle file

    def runs(self) -> list[tuple[str, int, int]]:
        """The units, run by run, as name, start frame and end frame. For a Kaldi model they are phones."""
        edges = np.flatnonzero(np.diff(self.frame_units, prepend=-1, append=-1))
        runs = zip(self.frame_units[edges[:-1]].tolist(), edges[:-1].tolist(), edges[1:].tolist(), strict=True)
        return self.units.labelled(list(runs))

    def path(self) -> list[UnitRun]:
        """The units along the alignment, as a reply lists them."""
        return [UnitRun(*run) for run in self.runs()]

    def phones(self) -> list[Phone]:
        """The phones or letters of each word, with their times.

        Each lasts until the next begins. They are stretched as their word is, from its frames to its times.
        """
        runs, speech = self.runs(), in_words(self.units)[self.frame_units]
        runs = [run for run in runs if speech[run[1]]]
        starts, phones = np.array([start for _, start, _ in runs], np.int64), []
        names = {name: _POSITION.sub("", name) if self.units.phonetics else name for name, _, _ in runs}
        bounds = starts.searchsorted([(word.start_frame, word.end_frame) for word in self.words]).tolist()
        for at, (word, (low, high)) in enumerate(zip(self.words, bounds, strict=True)):
            if low < high:
                pace = (word.end - word.start) / (word.end_frame - word.start_frame)
                inner = [round(word.start + (run[1] - word.start_frame) * pace, 4) for run in runs[low + 1 : high]]
                times = zip(runs[low:high], [word.start, *inner], [*inner, word.end], strict=True)
                phones += [Phone(names[run[0]], start, end, at) for run, start, end in times]
        return phones

    def differences(self) -> tuple[Notice, ...]:
        """The warning that counts missing words and skipped speech, for formats that have no fields for those."""
        missing = sum(word.status != "aligned" for word in self.words)
        parts = [f"{missing} of the transcript's {len(self.words)} words are not in the audio"] if missing else []
        if self.skipped:
            seconds = sum(stretch.end - stretch.start for stretch in self.skipped)
            places = listed([f"{stretch.start:.1f} s" for stretch in self.skipped], 3)
            parts.append(f"the transcript lacks {seconds:.1f} s of speech, at {places}")
        return (Notice("transcript_differs", "; ".join(parts)),) if parts else ()

    def write(self, form: str, recording: str = "recording") -> str:
        """Write the result as `text`, `srt`, `vtt`, `ctm` or `textgrid`. Subtitles that were given keep their cues."""
        if self.subtitles and form in ("srt", "vtt"):
            said = ((word.line, word.start, word.end) for word in self.words if word.status == "aligned")
            return self.subtitles.retimed(said, form)
        return TRANSCRIPTS[form].write(self.transcript(recording, phones=form == "textgrid"))

    def transcript(self, recording: str = "recording", *, phones: bool = False) -> Transcript:
        """The words that were found, as a `Transcript`.

        For the writers of text, subtitles, CTM and TextGrids. Only a TextGrid shows phones and missing words, and only
        that and text show skipped speech.
        """
        said = [word for word in self.words if word.status == "aligned"]
        return Transcript(
            said,
            recording,
            self.duration,
            {at for at in range(1, len(said)) if said[at].line != said[at - 1].line},
            [(phone.start, phone.end, phone.label) for phone in self.phones()] if phones else (),
            [word for word in self.words if word.status != "aligned"],
            [(stretch.start, stretch.end) for stretch in self.skipped],
        )
