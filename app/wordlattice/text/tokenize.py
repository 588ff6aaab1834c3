"""A transcript as people write it, cut into the words that get times."""

import re
from typing import NamedTuple

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.text import quoted, split_lines

MAX_CHARACTERS, MAX_WORDS, MAX_WORD_CHARACTERS, MAX_NUMBERS = 2_000_000, 200_000, 1000, 10_000
_STOPS = "\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f"  # of scripts that put no space after them
_JOINT = re.compile(rf"(?<=[\u2014\u2026{_STOPS}])(?=\w)|(?<=--)(?=\w)|(?<=\.\.\.)(?=\w)")
_SAID = re.compile(r"[^\W_]|[&%+=@$\u20ac\xa3\xa7\xb0]")
_OPENING = "([{\u201c\u2018\u201e\xab\xbf\xa1"
_SENTENCE_END = re.compile(r"[.!?:\u2026\u3002\uff01\uff1f]\W*$")
_CUE = re.compile(r"(\d+:)?\d\d:\d\d[.,]\d{3} +--> +(\d+:)?\d\d:\d\d[.,]\d{3}")


class Tokens(NamedTuple):
    """Each word with the punctuation around it."""

    words: list[str]
    lines: list[int]  # [word] from 1

    def begins_sentence(self, at: int) -> bool:
        """Whether a line or a sentence ends before this word, or else the whole text does."""
        if at in (0, len(self.words)) or self.lines[at] != self.lines[at - 1]:
            return True
        return bool(_SENTENCE_END.search(self.words[at - 1][-8:]))


def tokenize(text: str) -> Tokens:
    """Cut a transcript into words.

    Words end at white space and after a dash. Punctuation that stands alone joins a word of its line.
    """
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(f"a transcript may have at most {MAX_CHARACTERS} characters")
    if "\0" in text:
        raise InvalidInput("the transcript holds a zero byte; send plain text, as UTF-8")
    tokens = Tokens([], [])
    for number, line in enumerate(_without_cue_marks(split_lines(text.removeprefix("\ufeff"))), 1):
        words = _words_of(line)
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


def _without_cue_marks(lines: list[str]) -> list[str]:
    """Subtitles that are to be timed anew keep their text, and lose their times, cue numbers and title."""
    for at, line in enumerate(lines):
        if _CUE.match(line):
            lines[at] = ""
            if at and lines[at - 1].strip().isdecimal():
                lines[at - 1] = ""
            if lines[0].startswith("WEBVTT"):
                lines[0] = ""
    return lines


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
