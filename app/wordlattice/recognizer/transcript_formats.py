"""Timed words as text, subtitles, CTM or a TextGrid."""

import html
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Literal, NamedTuple

from wordlattice.recognizer.records import Word
from wordlattice.recognizer.sentence_ends import ends_clause, ends_sentence
from wordlattice.recognizer.turns import ChannelWord
from wordlattice.text.scripts import join_words, separator
from wordlattice.text.subtitles import clock

_LINE_COLUMNS, _CUE_SECONDS, _PAUSE_SECONDS, _LINGER_SECONDS = 42, 7.0, 0.7, 1.0
NOT_IN_TRANSCRIPT = "[not in transcript]"
Interval = tuple[float, float, str]
TranscriptFormat = Literal["text", "srt", "vtt", "ctm", "textgrid"]


@dataclass(frozen=True, slots=True)
class Transcript:
    """What the formats are written from."""

    words: Sequence[Word]  # those of several channels are `ChannelWord`s, in the order of `by_turns`
    recording: str
    duration: float
    breaks: Container[int] = ()  # the words that begin a new line, and so a new cue
    phones: Sequence[Interval] = ()
    missing: Sequence[Word] = ()  # words that weren't said, each at the moment where it would have been
    skipped: Sequence[tuple[float, float]] = ()  # speech that the transcript lacks
    channel: int = 0  # the one that was decoded, if the words don't say


def as_text(transcript: Transcript) -> str:
    """Write the words on one line, or on a line for each turn. Speech that the transcript lacks is marked."""
    words = list(transcript.words)
    for start, end in reversed(transcript.skipped):
        at = bisect_left(words, end, key=lambda word: word.start)
        words.insert(at, Word(NOT_IN_TRANSCRIPT, start, end, 0, 0, 0))
    return "\n".join(_joined(list(turn)) for _, turn in groupby(words, _channel)) + "\n"


def as_ctm(transcript: Transcript) -> str:
    """NIST's lines: recording, channel (counted from 1), start, duration, word, confidence. Sorted by channel."""
    name = _field(transcript.recording).lstrip(";") or "recording"  # a line that begins with ;; is a comment
    return "".join(
        f"{name} {(transcript.channel if channel is None else channel) + 1} "
        f"{word.start:.3f} {word.end - word.start:.3f} {_field(word.word)} {word.confidence:.4f}\n"
        for channel, words in _by_channel(transcript.words).items()
        for word in words
    )


def as_srt(transcript: Transcript) -> str:
    """Write subtitles as SubRip.

    SubRip has no escapes, so what a player would take for markup is swapped for look-alikes.
    """
    harmless = str.maketrans("<>{}", "\u2039\u203a()")
    return "".join(
        f"{number}\n{clock(start, ',')} --> {clock(end, ',')}\n{text.translate(harmless)}\n\n"
        for number, (start, end, text, _) in enumerate(_cues(transcript), 1)
    )


def as_vtt(transcript: Transcript) -> str:
    """Write subtitles as WebVTT. Each of several channels is a voice."""
    return "WEBVTT\n\n" + "".join(
        f"{clock(start, '.')} --> {clock(end, '.')}\n"
        f"{'' if channel is None else f'<v Channel {channel}>'}{html.escape(text, quote=False)}\n\n"
        for start, end, text, channel in _cues(transcript)
    )


def as_textgrid(transcript: Transcript) -> str:
    """Praat's long text form: a tier of words for each channel, and of any phones, skipped speech and missing words."""
    channels = _by_channel(transcript.words) or {None: []}
    end = max(round(transcript.duration, 4), *(word.end for words in channels.values() for word in words[-1:]), 1e-4)
    tiers = []
    for channel, words in channels.items():
        name = "words" if channel is None else f"Channel {channel} - words"
        tiers.append(("IntervalTier", name, "intervals", _intervals([(w.start, w.end, w.word) for w in words], end)))
    if transcript.phones:
        tiers.append(("IntervalTier", "phones", "intervals", _intervals(transcript.phones, end)))
    if transcript.skipped:
        spans = [(start, stop, NOT_IN_TRANSCRIPT) for start, stop in transcript.skipped]
        tiers.append(("IntervalTier", "not_in_transcript", "intervals", _intervals(spans, end)))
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
    return join_words(part for word in words for part in word.word.split())


def _channel(word: Word) -> int | None:
    return word.channel if isinstance(word, ChannelWord) else None


def _by_channel(words: Sequence[Word]) -> dict[int | None, list[Word]]:
    return {channel: list(own) for channel, own in groupby(sorted(words, key=lambda w: _channel(w) or 0), _channel)}


def cue_words(transcript: Transcript) -> list[Sequence[Word]]:
    """Group a transcript's words into subtitle cues, in the order of their starts."""
    words, cues, start = transcript.words, [], 0
    while start < len(words):
        cues.append(words[start : (start := _cue_end(words, start, transcript.breaks))])
    return sorted(cues, key=lambda cue: cue[0].start)


def _cues(transcript: Transcript) -> Iterator[tuple[float, float, str, int | None]]:
    """Each cue's times, lines and channel. A brief one stays up a little longer, into the pause before the next."""
    cues = cue_words(transcript)
    for cue, following in zip(cues, [*cues[1:], None], strict=False):
        end = max(cue[-1].end, min(cue[0].start + _LINGER_SECONDS, following[0].start if following else cue[-1].end))
        yield cue[0].start, end, "\n".join(_lines(cue)), _channel(cue[0])


def _cue_end(words: Sequence[Word], start: int, breaks: Container[int]) -> int:
    """Up to the next break, sentence, turn or real pause.

    If that is too much: up to a comma, or else the longest gap, that leaves it well filled.
    """

    def must_end(at: int) -> bool:
        if at == len(words) or at in breaks or _channel(last := words[at - 1]) != _channel(word := words[at]):
            return True
        is_apart = word.start - last.end >= _PAUSE_SECONDS or ends_sentence(last.word, word.word)
        return is_apart and not _trails(word.word)

    def merit(at: int) -> tuple[bool, bool, float, int]:
        last, word = words[at - 1], words[at]
        return not _trails(word.word), ends_clause(last.word), round(word.start - last.end, 2), at

    end = start + 1
    while not must_end(end):
        cue = words[start : end + 1]
        if cue[-1].end - cue[0].start > _CUE_SECONDS or max(map(_columns, _lines(cue))) > _LINE_COLUMNS:
            alone = must_end(end + 1) and end - start > 2  # a word would be, in the next cue
            return max(range(start + (end - start + 2) // 3, end + 1 - alone), key=merit)
        end += 1
    return end


def _lines(cue: Sequence[Word]) -> list[str]:
    """One line if it fits, or else two of about equal width."""
    parts = [part for word in cue for part in word.word.split()]
    if (width := _columns(text := join_words(parts))) <= _LINE_COLUMNS or len(parts) < 2:
        return [text]
    gaps = [len(separator(*pair)) for pair in pairwise(parts)]
    ends = list(accumulate(_columns(part) + gap for part, gap in zip(parts, gaps, strict=False)))
    cut = 1 + min(range(len(gaps)), key=lambda at: (_trails(parts[at + 1]), abs(2 * ends[at] - gaps[at] - width)))
    return [join_words(parts[:cut]), join_words(parts[cut:])]


def _columns(text: str) -> int:
    """Its width on a screen: a Chinese character takes two columns, and a combining mark none."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if unicodedata.category(c) != "Mn")


def _trails(word: str) -> bool:
    """Whether it is a mark of its own that closes what came before, and so may not begin a line."""
    return len(word) == 1 and unicodedata.category(word) in ("Po", "Pe", "Pf") and word not in "\u00bf\u00a1&#@*"
