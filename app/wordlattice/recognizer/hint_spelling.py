"""Writes the hints that were heard as the user gave them, for a model that writes capitals and punctuation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from wordlattice.core.text import composed
from wordlattice.lattice.written import ends_sentence, split_marks
from wordlattice.recognizer.biasing import HeardHint
from wordlattice.recognizer.records import Word
from wordlattice.text.scripts import has_unspaced


def as_hinted(words: Sequence[Word], heard: Iterable[HeardHint]) -> list[Word]:
    """Give the words of each hint its own letter case, accents and inner punctuation.

    The model's punctuation around them stays, and so does its capital at the start of a sentence. Words that a hint
    writes as one, such as "Wi-Fi", become one. `heard` is in order, and of two that overlap the first is taken.
    """
    written: list[Word] = []
    done = 0
    for hint, first, end in heard:
        found, given = list(words[first:end]), composed(hint).split()
        if first < done or has_unspaced(hint) or _letters(given) != _letters(word.word for word in found):
            continue  # the last is for a hint that is only part of a word
        if len(given) == 1:
            whole = "".join(word.word for word in found)
            least = min(word.confidence for word in found)
            found = [replace(found[0], word=whole, end=found[-1].end, end_frame=found[-1].end_frame, confidence=least)]
        if [_letters([part]) for part in given] == [_letters([word.word]) for word in found]:
            written += words[done:first]
            for word, part in zip(found, given, strict=True):
                opens = not written or ends_sentence(written[-1].word)
                written.append(replace(word, word=_respelled(word.word, part, opens)))
            done = end
    return [*written, *words[done:]]


def _letters(words: Iterable[str]) -> int:
    return sum(map(str.isalnum, "".join(words).casefold()))


def _respelled(heard: str, given: str, opens_sentence: bool) -> str:
    (lead, word, trail), (own_lead, wanted, own_trail) = split_marks(heard), split_marks(given)
    if opens_sentence and wanted.islower() and word[:1].isupper():
        wanted = wanted[0].title() + wanted[1:]
    if own_trail and not trail.startswith(own_trail):
        trail = own_trail + trail.removeprefix(".")
    return (lead or own_lead) + wanted + trail
