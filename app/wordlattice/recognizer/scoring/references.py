"""Transcripts to score against, and the form in which words are compared."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import composed, decode_text, shown, split_lines

_SENTENCE_MARKS = ("<s>", "</s>")
_ID_LAST = re.compile(r"(.*)\(([^\s()]+)(?: -?\d+)?\)\s*")  # sclite's and Sphinx's, perhaps with a score
_TITLE = re.compile(r"\W*(id|utt\w*|file\w*|name|key|recording)\W+(text|transcript\w*|sentence|reference)\W*", re.I)


class Comparison:
    """Unless it is `exact`, letter case and the punctuation around a word don't count."""

    def __init__(self, exact: bool = False, ignore: Iterable[str] = ()) -> None:
        self._form = str if exact else plain_word
        self._ignored = {self._form(word) for word in (*_SENTENCE_MARKS, *ignore)}

    def form(self, word: str) -> str:
        """Empty for a word that is left out."""
        return "" if (form := self._form(word)) in self._ignored else form

    def words(self, text: str) -> list[str]:
        return list(filter(None, map(self.form, text.split())))


@lru_cache(1 << 16)
def plain_word(word: str) -> str:
    """A tag such as `[noise]` keeps its brackets."""
    word = composed(word).casefold()
    if word.isalnum() or (word.startswith("[") and word.endswith("]")):
        return word
    return word.strip("".join(letter for letter in word if unicodedata.category(letter).startswith("P")))


def parse_transcripts(data: bytes) -> dict[str, str]:
    """By recording, from lines of `id words` or `id,words`, or of `words (id)` if all are like that."""
    lines = [(number, line) for number, line in enumerate(split_lines(decode_text(data)), 1) if line.strip()]
    lines = lines[1:] if lines and _TITLE.fullmatch(lines[0][1]) else lines
    last = [match for _, line in lines if line.rstrip().endswith(")") and (match := _ID_LAST.fullmatch(line))]
    rows = [(match[2], match[1]) for match in last]
    if len(rows) < len(lines) or len(dict(rows)) < len(rows):
        rows = [(fields[0], "".join(fields[1:])) for _, line in lines if (fields := line.split(None, 1))]
        for mark in ",;|":  # a spreadsheet's, perhaps with quotes
            if all(mark in name for name, _ in rows):
                cells = (line.strip().partition(mark) for _, line in lines)
                rows = [(name.strip('"'), _unquoted(text.strip())) for name, _, text in cells]
    transcripts: dict[str, str] = {}
    for (number, _), (name, text) in zip(lines, rows, strict=True):
        if transcripts.setdefault(name, text.strip()) != text.strip():
            raise InvalidInput(f"line {number}: the recording {shown(name)} already has another transcript")
    if not transcripts:
        raise InvalidInput("it lists no recordings")
    return transcripts


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
