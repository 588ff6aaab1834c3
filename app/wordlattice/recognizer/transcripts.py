"""A hypothesis as text, subtitles or CTM."""

import html
import re
from collections.abc import Iterator, Sequence

from wordlattice.recognizer.records import Word

_LINE_CHARACTERS, _CUE_SECONDS, _PAUSE_SECONDS, _LINGER_SECONDS = 42, 7.0, 0.7, 1.0


def as_text(words: Sequence[Word], recording: str) -> str:
    return _joined(words) + "\n"


def as_ctm(words: Sequence[Word], recording: str) -> str:
    """NIST's lines: recording, channel, start, duration, word, confidence."""
    name = _field(recording).lstrip(";") or "recording"  # a line that begins with ;; is a comment
    return "".join(
        f"{name} 1 {word.start:.3f} {word.end - word.start:.3f} {_field(word.word)} {word.confidence:.4f}\n"
        for word in words
    )


def as_srt(words: Sequence[Word], recording: str) -> str:
    """SubRip has no escapes, so what a player would take for markup is swapped for look-alikes."""
    harmless = str.maketrans("<>{}", "\u2039\u203a()")
    return "".join(
        f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{text.translate(harmless)}\n\n"
        for number, (start, end, text) in enumerate(_cues(words), 1)
    )


def as_vtt(words: Sequence[Word], recording: str) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_clock(start, '.')} --> {_clock(end, '.')}\n{html.escape(text, quote=False)}\n\n"
        for start, end, text in _cues(words)
    )


def _field(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", "_", text)


def _joined(words: Sequence[Word]) -> str:
    return " ".join(" ".join(word.word for word in words).split())


def _clock(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def _cues(words: Sequence[Word]) -> Iterator[tuple[float, float, str]]:
    """Cues of at most two lines. A brief one stays up a little longer, into the pause before the next."""
    cues, start = [], 0
    while start < len(words):
        cues.append(words[start : (start := _cue_end(words, start))])
    for cue, following in zip(cues, [*cues[1:], None], strict=False):
        end = max(cue[-1].end, min(cue[0].start + _LINGER_SECONDS, following[0].start if following else cue[-1].end))
        yield cue[0].start, end, "\n".join(_lines(cue))


def _cue_end(words: Sequence[Word], start: int) -> int:
    """Up to the next real pause; if that is too much for one cue, up to the longest gap that leaves it well filled."""
    end = start + 1
    while end < len(words) and words[end].start - words[end - 1].end < _PAUSE_SECONDS:
        cue = words[start : end + 1]
        if cue[-1].end - cue[0].start > _CUE_SECONDS or max(map(len, _lines(cue))) > _LINE_CHARACTERS:
            last = end - 1 if end + 1 == len(words) and end - start > 2 else end  # leave no word alone in the last cue
            choices = range(start + (end - start + 2) // 3, last + 1)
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
