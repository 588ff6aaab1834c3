"""A transcript as people write it, cut into the words that get times."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.text import quoted, split_lines
from wordlattice.text.scripts import has_unspaced, split_unspaced
from wordlattice.text.subtitles import Subtitles, parse_subtitles
from wordlattice.text.textgrid import textgrid_lines

MAX_CHARACTERS, MAX_WORDS, MAX_WORD_CHARACTERS, MAX_NUMBERS = 2_000_000, 200_000, 1000, 10_000
_STOPS = "\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f"  # of scripts that put no space after them
_JOINT = re.compile(rf"(?<=[\u2014\u2026{_STOPS}])(?=\w)|(?<=--)(?=\w)|(?<=\.\.\.)(?=\w)")
_SAID = re.compile(r"[^\W_]|[&%+=@$\u20ac\xa3\xa7\xb0]")
_OPENING = "([{\u201c\u2018\u201e\xab\xbf\xa1\u300c\u300e\u3010\u300a\uff08"
_CLOSING = ")]}\u201d\u2019\xbb\u300d\u300f\u3011\u300b\uff09"
_SENTENCE_END = re.compile(r"[.!?:\u2026\u3002\uff01\uff1f]\W*$")
_OTHER_FORMATS = re.compile(
    r'\s*(\[Script Info\]|<\?xml|<tt\b|<!DOCTYPE|\{\\rtf|\[?\s*\{\s*"|(\d+:\d\d:\d\d\.\d+,?){2}$)', re.M
)
_SEGMENTED_CHARACTERS = 4  # the mean length of words in a script without spaces is less

Segmenter = Callable[[str], list[str]]
"""Cuts a run of a script without spaces into words."""


class Tokens(NamedTuple):
    """Each word with the punctuation around it."""

    words: list[str]
    lines: list[int]  # [word] from 1
    subtitles: Subtitles | None = None  # if the transcript is a subtitle file

    def begins_sentence(self, at: int) -> bool:
        """Whether a line or a sentence ends before this word, or else the whole text does."""
        if at in (0, len(self.words)) or self.lines[at] != self.lines[at - 1]:
            return True
        return bool(_SENTENCE_END.search(self.words[at - 1][-8:]))


def tokenize(text: str, segment: Segmenter | None = None) -> Tokens:
    """Cut a transcript into words: plain text, or what is said in SubRip, WebVTT or a TextGrid.

    Words end at white space, after a dash, and where `segment` says. Punctuation that stands alone joins a word of its
    line.
    """
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(f"a transcript may have at most {MAX_CHARACTERS} characters")
    if "\0" in text:
        raise InvalidInput("the transcript holds a zero byte; send plain text, as UTF-8")
    if _OTHER_FORMATS.match(text := text.removeprefix("\ufeff")):
        raise InvalidInput("the transcript's format can't be read; send plain text, SubRip, WebVTT or a TextGrid")
    subtitles = None if (lines := textgrid_lines(text)) is not None else parse_subtitles(text)
    if lines is None:
        lines = subtitles.spoken_lines() if subtitles else split_lines(text)
    tokens, by_line = Tokens([], [], subtitles), list(map(_words_of, lines))
    if segment and has_unspaced(text) and _is_unsegmented([word for words in by_line for word in words]):
        by_line = [[part for word in words for part in _segmented(word, segment)] for words in by_line]
    for number, words in enumerate(by_line, 1):
        tokens.words.extend(words)
        tokens.lines.extend([number] * len(words))
    if not tokens.words:
        raise InvalidInput("the transcript has no words")
    if len(tokens.words) > MAX_WORDS:
        raise TooLarge(f"a transcript may have at most {MAX_WORDS} words")
    if len(re.findall(r"\d{1,15}", " ".join(set(tokens.words)))) > MAX_NUMBERS:
        raise TooLarge(f"a transcript's distinct words may hold at most {MAX_NUMBERS} numbers")
    if len(longest := max(tokens.words, key=len)) > MAX_WORD_CHARACTERS:
        raise TooLarge(f"the word {quoted(longest)} is past the limit of {MAX_WORD_CHARACTERS} characters")
    return tokens


def _is_unsegmented(words: Sequence[str]) -> bool:
    """Whether text in a script without spaces is as people write it, and not cut into words already."""
    sizes = [len(split_unspaced(word.strip(_STOPS))) for word in words if has_unspaced(word)]
    return sum(sizes) > _SEGMENTED_CHARACTERS * len(sizes)


def _segmented(word: str, segment: Segmenter) -> list[str]:
    """Cut the unspaced runs of a word. Punctuation stays with the part that it follows or opens."""
    parts, waiting = list[str](), ""
    for unspaced, run in groupby(split_unspaced(word), has_unspaced):
        for part in segment("".join(run)) if unspaced else ["".join(run)]:
            body = part.rstrip(_OPENING)
            if _SAID.search(body) or not parts:
                lead = len(body) - len(body.lstrip(_STOPS + _CLOSING)) if parts else 0
                parts[-1:] = [*(last + body[:lead] for last in parts[-1:]), waiting + body[lead:]]
                waiting = ""
            else:
                parts[-1] += body
            waiting += part[len(body) :]
    parts[-1] += waiting
    return [parts[0] + parts[1], *parts[2:]] if parts[1:] and not _SAID.search(parts[0]) else parts


def _words_of(line: str) -> list[str]:
    if line.replace(" ", "").replace("'", "a").isalnum() and "' " not in line + " ":
        return line.split()
    words: list[list[str]] = []
    waiting: list[str] = []
    for token in line.split():
        if not _SAID.search(token):
            (words[-1] if words and not waiting and token[0] not in _OPENING else waiting).append(token)
            continue
        parts = [token] if token.isalnum() else _JOINT.split(token)
        if not _SAID.search(parts[0]):
            parts[:2] = [parts[0] + parts[1]]
        words += [[*waiting, parts[0]], *([part] for part in parts[1:])]
        waiting = []
    if words:
        words[-1] += waiting
    return [" ".join(parts) for parts in words]
