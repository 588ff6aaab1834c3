"""Timed words as text, subtitles, CTM or a TextGrid."""

import html
import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from wordlattice.recognizer.records import Word

_LINE_CHARACTERS, _CUE_SECONDS, _PAUSE_SECONDS, _LINGER_SECONDS = 42, 7.0, 0.7, 1.0
Interval = tuple[float, float, str]
TranscriptFormat = Literal["text", "srt", "vtt", "ctm", "textgrid"]


@dataclass(frozen=True, slots=True)
class Transcript:
    """What the formats are written from."""

    words: Sequence[Word]
    recording: str
    duration: float
    breaks: Container[int] = ()  # the words that begin a new line, and so a new cue
    phones: Sequence[Interval] = ()
    missing: Sequence[Word] = ()  # words that weren't said, each at the moment where it would have been


def as_text(transcript: Transcript) -> str:
    """Write the words on one line."""
    return _joined(transcript.words) + "\n"


def as_ctm(transcript: Transcript) -> str:
    """NIST's lines: recording, channel, start, duration, word, confidence."""
    name = _field(transcript.recording).lstrip(";") or "recording"  # a line that begins with ;; is a comment
    return "".join(
        f"{name} 1 {word.start:.3f} {word.end - word.start:.3f} {_field(word.word)} {word.confidence:.4f}\n"
        for word in transcript.words
    )


def as_srt(transcript: Transcript) -> str:
    """Write subtitles as SubRip.

    SubRip has no escapes, so what a player would take for markup is swapped for look-alikes.
    """
    harmless = str.maketrans("<>{}", "\u2039\u203a()")
    return "".join(
        f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{text.translate(harmless)}\n\n"
        for number, (start, end, text) in enumerate(_cues(transcript), 1)
    )


def as_vtt(transcript: Transcript) -> str:
    """Write subtitles as WebVTT."""
    return "WEBVTT\n\n" + "".join(
        f"{_clock(start, '.')} --> {_clock(end, '.')}\n{html.escape(text, quote=False)}\n\n"
        for start, end, text in _cues(transcript)
    )


def as_textgrid(transcript: Transcript) -> str:
    """Praat's long text form: a tier of words, and tiers of phones and of missing words if there are any."""
    end = max(round(transcript.duration, 4), *(word.end for word in transcript.words[-1:]), 1e-4)
    words = [(word.start, word.end, word.word) for word in transcript.words]
    tiers = [("IntervalTier", "words", "intervals", _intervals(words, end))]
    if transcript.phones:
        tiers.append(("IntervalTier", "phones", "intervals", _intervals(transcript.phones, end)))
    if transcript.missing:
        moments = groupby(transcript.missing, lambda word: word.start)
        points = [[f"number = {at:.4f}", f"mark = {_quoted(_joined(list(group)))}"] for at, group in moments]
        tiers.append(("TextTier", "not_in_audio", "points", points))
    domain = ["xmin = 0", f"xmax = {end:.4f}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *domain, "tiers? <exists>"]
    lines += [f"size = {len(tiers)}", "item []:"]
    for number, (kind, name, noun, items) in enumerate(tiers, 1):
        head = (f'class = "{kind}"', f'name = "{name}"', *domain, f"{noun}: size = {len(items)}")
        lines += [f"    item [{number}]:", *(" " * 8 + line for line in head)]
        lines += (f"\n{' ' * 12}".join((f"        {noun} [{at}]:", *item)) for at, item in enumerate(items, 1))
    return "\n".join(lines) + "\n"


class Writer(NamedTuple):
    """A transcript format."""

    media_type: str
    write: Callable[[Transcript], str]


TRANSCRIPTS: dict[str, Writer] = {
    "text": Writer("text/plain", as_text),
    "srt": Writer("application/x-subrip", as_srt),
    "vtt": Writer("text/vtt", as_vtt),
    "ctm": Writer("text/plain", as_ctm),
    "textgrid": Writer("text/praat-textgrid", as_textgrid),
}


def _intervals(spans: Sequence[Interval], end: float) -> list[list[str]]:
    """Praat's intervals cover the tier and none is empty, so a text of no length joins the next interval."""
    bounds, texts, waiting = [0.0], [], ""
    for start, stop, text in [*spans, (end, end, "")]:
        for until, said in ((start, ""), (stop, text)):
            waiting = f"{waiting} {said}"
            if (until := round(min(until, end), 4)) > bounds[-1]:
                bounds.append(until)
                texts.append(waiting)
                waiting = ""
    texts[-1] += waiting
    return [
        [f"xmin = {start:.4f}", f"xmax = {stop:.4f}", f"text = {_quoted(text)}"]
        for start, stop, text in zip(bounds, bounds[1:], texts, strict=False)
    ]


def _quoted(text: str) -> str:
    return '"' + " ".join(text.replace("\0", " ").split()).replace('"', '""') + '"'


def _field(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", "_", text)


def _joined(words: Sequence[Word]) -> str:
    return " ".join(" ".join(word.word for word in words).split())


def _clock(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def cue_words(transcript: Transcript) -> list[Sequence[Word]]:
    """Group a transcript's words into subtitle cues."""
    words, cues, start = transcript.words, [], 0
    while start < len(words):
        cues.append(words[start : (start := _cue_end(words, start, transcript.breaks))])
    return cues


def _cues(transcript: Transcript) -> Iterator[Interval]:
    """Cues of at most two lines. A brief one stays up a little longer, into the pause before the next."""
    cues = cue_words(transcript)
    for cue, following in zip(cues, [*cues[1:], None], strict=False):
        end = max(cue[-1].end, min(cue[0].start + _LINGER_SECONDS, following[0].start if following else cue[-1].end))
        yield cue[0].start, end, "\n".join(_lines(cue))


def _cue_end(words: Sequence[Word], start: int, breaks: Container[int]) -> int:
    """Up to the next break or real pause; if that is too much, up to the longest gap that leaves it well filled."""
    end = start + 1
    while end < len(words) and end not in breaks and words[end].start - words[end - 1].end < _PAUSE_SECONDS:
        cue = words[start : end + 1]
        if cue[-1].end - cue[0].start > _CUE_SECONDS or max(map(len, _lines(cue))) > _LINE_CHARACTERS:
            alone = (end + 1 == len(words) or end + 1 in breaks) and end - start > 2  # a word would be, in the next cue
            choices = range(start + (end - start + 2) // 3, end + 1 - alone)
            return max(choices, key=lambda at: (round(words[at].start - words[at - 1].end, 2), at))
        end += 1
    return end


def _lines(cue: Sequence[Word]) -> list[str]:
    text = _joined(cue)
    spaces = [at for at, character in enumerate(text) if character == " "]
    if len(text) <= _LINE_CHARACTERS or not spaces:
        return [text]
    middle = min(spaces, key=lambda at: abs(2 * at + 1 - len(text)))
    return [text[:middle], text[middle + 1 :]]
