"""Plain text with a sentence on each line, as word numbers."""

import re
from dataclasses import dataclass

import numpy as np

from wordlattice.core.arrays import Ints, Longs, offsets_of
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.text import decode_text
from wordlattice.jit.text_scan import split_fields
from wordlattice.lm.counts import BREAK
from wordlattice.lm.ngrams import SENTENCE_END, SENTENCE_START

MAX_SYMBOLS = 2**31 - 1
_OTHER_SPACE = re.compile(r"[^\S \t\r\n]|\ufeff")  # such as a no-break space, or the BOM of a file that was appended


@dataclass(frozen=True, slots=True, eq=False)
class Corpus:
    """Sentences as word numbers."""

    words: list[str]  # equal ones may come twice, once letter case is folded
    tokens: Ints  # index into `words`, without sentence marks
    lengths: Longs  # [sentence]

    @staticmethod
    def of(sentence: list[str]) -> "Corpus":
        """Make a corpus of one sentence."""
        return Corpus(sentence, np.arange(len(sentence), dtype=np.int32), np.array([len(sentence)]))

    def framed(self, label: Ints, start: int, end: int) -> Ints:
        """Each sentence as a BREAK, `start`, the labels of its words, and `end`."""
        bounds = offsets_of(self.lengths + 3)
        text, is_word = np.empty(bounds[-1], np.int32), np.ones(bounds[-1], np.bool_)
        for places, mark in ((bounds[:-1], BREAK), (bounds[:-1] + 1, start), (bounds[1:] - 1, end)):
            text[places], is_word[places] = mark, False
        text[is_word] = label.take(self.tokens)
        return text

    def with_ends(self) -> list[str]:
        """Every word in turn, and SENTENCE_END after each sentence."""
        words = [*self.words, SENTENCE_END]
        return [words[token] for token in np.insert(self.tokens, np.cumsum(self.lengths), -1).tolist()]


def read_corpus(data: bytes, lower_case: bool = False) -> Corpus:
    """Read a text with a sentence on each line.

    Blank lines are skipped. Sentence marks are implied, but the text may have its own: they too end sentences.
    """
    fields = split_fields(data)
    if b"\0" in data:
        raise InvalidInput("it is not UTF-8 text (it has zero bytes); save it as UTF-8")
    if _OTHER_SPACE.search("".join(fields.strings)):
        fields = split_fields(_OTHER_SPACE.sub(" ", decode_text(data)).encode())
    tokens, lengths = fields.field, fields.width
    marks = [number for number, word in enumerate(fields.strings) if word.lower() in (SENTENCE_START, SENTENCE_END)]
    if marks:
        is_mark = np.isin(tokens, marks)
        opens = is_mark.copy()
        opens[fields.first] = True
        lengths = np.bincount(np.cumsum(opens)[~is_mark])
        tokens, lengths = tokens[~is_mark], lengths[lengths > 0]
    if not len(tokens):
        raise InvalidInput("the text has no words")
    if len(tokens) + 3 * len(lengths) > MAX_SYMBOLS:
        raise TooLarge(f"the words of a text and three times its sentences may number at most {MAX_SYMBOLS}")
    return Corpus([word.lower() for word in fields.strings] if lower_case else fields.strings, tokens, lengths)
