"""SubRip and WebVTT files as transcripts: what their cues say aloud, and the same cues at new times."""

import io
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted, split_lines

_TIME = r"(?:\d{1,3}:)?\d\d?:\d\d?[.,]\d{1,3}"
_TIMES = re.compile(rf"\s*({_TIME})\s*-->\s*({_TIME})")
_INNER_TIME = re.compile(rf"<({_TIME})>")
_DAMAGED_TIMES = re.compile(r"\s*+\d[^\s>]{0,30}\s*-->")
_UNSPOKEN = re.compile(
    r"\{\\[^{}]*+\}|\[[^][]*+\]|\((?=[^a-z()]{0,9}[A-Z]{2})[^a-z()]*+\)|^[- ]*+\([^()]*+\) *+$"  # styles, and sounds
    r"|^[->\u2013 ]*+[A-Z][A-Z0-9 .'#-]{0,30}+(?:\([^()]*+\))?:(?=\s|$)|^>>+|[\u266a\u266b]",  # speakers, and music
    re.MULTILINE,
)
_LEAST_SECONDS = 1.0  # for which a cue stays up, if the next leaves room


class Cue(NamedTuple):
    """One cue, as the file has it."""

    line: int  # that of its times, from 0
    start: float
    end: float
    text: str  # without markup


@dataclass(frozen=True, slots=True)
class Subtitles:
    """A subtitle file's lines and cues."""

    format: Literal["srt", "vtt"]
    lines: Sequence[str]
    cues: Sequence[Cue]

    def spoken_lines(self) -> list[str]:
        """Each line of the file with only what is said: no times, notes, markup, speakers' names or sounds."""
        spoken = [""] * len(self.lines)
        for cue in self.cues:
            said = _UNSPOKEN.sub(lambda match: " " + "\n" * match[0].count("\n"), cue.text)
            for at, text in enumerate(said.split("\n"), cue.line + 1):
                spoken[min(at, len(spoken) - 1)] += text
        return spoken

    def retimed(self, words: Iterable[tuple[int, float, float]], form: str) -> str:
        """The same cues in the format `form`, timed by their words: each one's line from 1, start and end.

        In the file's own format nothing else changes.
        """
        lines, point = list(self.lines), "," if self.format == "srt" else "."
        stops = [*(cue.line for cue in self.cues[1:]), len(lines)]
        for cue, (start, end), stop in zip(self.cues, self._times(words), stops, strict=True):
            lines[cue.line] = _TIMES.sub(f"{clock(start, point)} --> {clock(end, point)}", lines[cue.line], 1)
            for at in range(cue.line + 1, stop):
                parts = _INNER_TIME.split(lines[at])
                moments = np.interp(list(map(_seconds, parts[1::2])), (cue.start, cue.end), (start, end))
                parts[1::2] = [f"<{clock(moment, '.')}>" for moment in moments]
                lines[at] = "".join(parts)
        text = "\n".join(lines).strip("\n") + "\n\n"
        if form == self.format:
            return text
        import webvtt

        webvtt.from_string(text, format=self.format).write(converted := io.StringIO(), form, keep_formatting=True)
        return converted.getvalue().rstrip("\n") + "\n\n"

    def _times(self, words: Iterable[tuple[int, float, float]]) -> list[tuple[float, float]]:
        """A cue with no words in the audio keeps its length, and moves as the cues around it did."""
        firsts, heard = [cue.line for cue in self.cues], dict[int, tuple[float, float]]()
        for line, start, end in words:
            at = bisect_left(firsts, line - 1) - 1
            heard[at] = heard.get(at, (start, end))[0], end
        moves = sorted((self.cues[at].start, start - self.cues[at].start) for at, (start, _) in heard.items())
        shifts = np.interp([cue.start for cue in self.cues], *np.array(moves or [(0, 0)]).T).tolist()
        following, latest = [], np.inf
        for at in reversed(range(len(self.cues))):
            following.append(latest)
            latest = heard[at][0] if at in heard else latest
        times: list[tuple[float, float]] = []
        for at, (cue, shift, latest) in enumerate(zip(self.cues, shifts, reversed(following), strict=True)):
            earliest = times[-1][1] if times else 0.0
            start = max(min(cue.start + shift, latest - _LEAST_SECONDS), min(earliest, latest))
            end = start + max(cue.end - cue.start, _LEAST_SECONDS)
            times.append(heard.get(at, (start, min(end, latest) if latest - start > _LEAST_SECONDS / 4 else end)))
        nexts = [*(start for start, _ in times[1:]), 0.0]
        return [(a, max(b, min(a + _LEAST_SECONDS, after))) for (a, b), after in zip(times, nexts, strict=True)]


def parse_subtitles(text: str) -> Subtitles | None:
    """Read a SubRip or WebVTT file; None if the text is neither. No cue is passed over."""
    if "-->" not in text:
        return None
    lines = split_lines(text)
    timed = [(at, _TIMES.match(line)) for at, line in enumerate(lines) if _DAMAGED_TIMES.match(line)]
    is_vtt = text.lstrip().startswith("WEBVTT")
    if not is_vtt and not any(times for _, times in timed):
        return None
    import webvtt  # here, so that starting needn't wait for it

    form: Literal["srt", "vtt"] = "vtt" if is_vtt else "srt"
    try:
        captions = webvtt.from_string("\n".join(lines).lstrip(), format=form).captions[::-1]
    except (webvtt.WebVTTError, ValueError) as error:
        raise InvalidInput(f"the transcript is a damaged {form.upper()} file: {error}") from None
    cues = []
    for at, times in timed:
        start, end = map(_seconds, times.groups()) if times else (-1.0, -1.0)
        is_empty = not "".join(lines[at + 1 : at + 2]).strip()
        if captions and abs(captions[-1].start_in_milliseconds - 1000 * start) < 1:
            cues.append(Cue(at, start, end, "" if is_empty and captions[-1].text else captions.pop().text))
        elif times and is_empty:
            cues.append(Cue(at, start, end, ""))
        else:
            raise InvalidInput(f"line {at + 1} of the transcript: the cue at {quoted(lines[at])} can't be read")
    if captions:
        raise InvalidInput(f"the transcript's cue at {captions[-1].start} has an empty line before its text")
    return Subtitles(form, lines, cues)


def clock(seconds: float, point: str) -> str:
    """A time as subtitles have it, with `point` before its milliseconds."""
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def _seconds(time: str) -> float:
    return sum(float(part) * 60**at for at, part in enumerate(reversed(time.replace(",", ".").split(":"))))
