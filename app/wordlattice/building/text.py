"""From text as people write it to sentences of the words that a model can say."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import composed
from wordlattice.jit.text_scan import split_fields
from wordlattice.lm.ngrams import SENTENCE_END, SENTENCE_START, UNKNOWN
from wordlattice.text.normalize import WordLookup, sayable

_SPHINX_ID = re.compile(rb"(?<=</[sS]>)[ \t]*\([^\s()]*\)")
_STOP = re.compile(r"[.?!\u3002\uff01\uff1f\u0964]")


class Sentences(NamedTuple):
    """A text, normalised for training a language model."""

    text: bytes  # one on each line
    novelty: float  # the chance that a further word is a new one, by Good and Turing's estimate


def sentences_of(data: bytes, say: WordLookup, recase: Callable[[str], str], ids: bool) -> Sentences:
    """Normalise a text into sentences of a model's words.

    A line break or a full stop ends a sentence. `say` gives a word as the model is to write it, or None. A word that
    can't be said, even without its punctuation or its accents, stays in the text as `recase` makes it.
    """
    fields = split_fields(_SPHINX_ID.sub(b"", data))
    pieces = [_words(written, say, recase) for written in fields.strings]
    tokens, ends = fields.field.copy(), np.zeros(len(fields.field), np.int32)
    ends[fields.first + fields.width - 1] = 1
    if ids:
        tokens[fields.first] = len(pieces)
    pieces.append("")
    counts: dict[str, int] = {}
    for piece, count in zip(pieces, np.bincount(tokens, minlength=len(pieces)).tolist(), strict=True):
        for word in piece.split() if count else ():
            counts[word] = counts.get(word, 0) + count
    if not counts:
        raise InvalidInput("the text has no words")
    spaced = np.array([(piece + end).encode() for piece in pieces for end in " \n"], object)
    once = sum(count == 1 for count in counts.values())
    return Sentences(b"".join(spaced[2 * tokens + ends].tolist()), max(once, 1) / sum(counts.values()))


def _words(written: str, say: WordLookup, recase: Callable[[str], str]) -> str:
    """With spaces between them, and a line break after them if the sentence ends."""
    written = composed(written)
    if written.lower() in (SENTENCE_START, SENTENCE_END):
        return "\n"
    if said := say(written) if not written.startswith("'") or not written.endswith("'") else None:
        return said
    if written.lower() == UNKNOWN:
        return UNKNOWN
    edge = [not (letter.isalnum() or unicodedata.category(letter)[0] == "M") for letter in written]
    if all(edge):
        return "\n" if _STOP.search(written) else ""
    first, last = edge.index(False), len(edge) - edge[::-1].index(False)
    word, stop = written[first:last], "\n" if _STOP.search(written, last) else ""
    if parts := sayable(word, say):
        return " ".join(found for _, found in parts) + stop
    return recase(word) + stop
