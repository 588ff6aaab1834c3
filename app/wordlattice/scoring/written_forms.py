"""Rewrites a hypothesis in the reference's way of writing, so that "$250" and its spoken words don't count as errors.

Where errors lie near digits, hyphens or the like, the normaliser gives the other forms of the words. They make a
lattice, whose oracle path is the rewritten hypothesis. The reference stays as it is, so every system is scored against
the same number of words.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from wordlattice.core.arrays import Flags, offsets_of
from wordlattice.core.progress import report_progress
from wordlattice.scoring.edit_distance import CORRECT, DELETION, INSERTION, align
from wordlattice.scoring.oracle import closest_path
from wordlattice.text.english import ABBREVIATIONS
from wordlattice.text.forms import Variant, Words, normalizer
from wordlattice.text.numbers import NUMBER
from wordlattice.text.scripts import split_unspaced

_CONTEXT = 6  # words on each side of an error, which may be part of the same number or date
_FIGURE = re.compile(f"{NUMBER}%?")


def rewritten(hyp: Sequence[str], reference: Sequence[str], language: str) -> list[Variant]:
    """The hypothesis as runs of its words, each in the form that leaves the fewest errors; of equals, as it is."""
    same = [Variant(at, at + 1, (word,), True) for at, word in enumerate(hyp)]
    english = language.lower().partition("-")[0] == "en"
    if not any(_is_written(words, english) for words in (hyp, reference)):
        return same
    steps = align(reference, hyp)
    wrong, written = steps != CORRECT, np.zeros(len(steps), np.bool_)
    for words, absent in ((reference, INSERTION), (hyp, DELETION)):
        written[steps != absent] |= np.array(
            [_is_written(words[at : at + 2], english) for at in range(len(words))], bool
        )
    near = _around(wrong, _CONTEXT) & _around(written, 2 * _CONTEXT)
    ref_at, hyp_at = (offsets_of(steps != absent).tolist() for absent in (INSERTION, DELETION))
    others = [
        Variant(hyp_at[low] + start, hyp_at[low] + end, words, True)
        for low, high in np.flatnonzero(np.diff(near, prepend=False, append=False)).reshape(-1, 2).tolist()
        for start, end, words in _other_forms(
            hyp[hyp_at[low] : hyp_at[high]], reference[ref_at[low] : ref_at[high]], language, english
        )
    ]
    if not others:
        return same
    arcs = sorted([(variant, 0.0) for variant in same] + [(variant, 1.0) for variant in others])
    source, target = np.array([variant[:2] for variant, _ in arcs], np.int32).T
    labels, cost = [variant.words for variant, _ in arcs], np.array([cost for _, cost in arcs])
    path, _ = closest_path(source, target, cost, np.arange(len(arcs)), labels, reference, int(wrong.sum()))
    return [arcs[arc][0] for arc in path.tolist()]


def _around(flags: Flags, reach: int) -> Flags:
    """Whether each place is within `reach` of a flag."""
    counts, places = offsets_of(flags), np.arange(len(flags))
    return counts[np.minimum(places + reach + 1, len(flags))] > counts[np.maximum(places - reach, 0)]


def _other_forms(
    hyp: Sequence[str], ref: Sequence[str], language: str, english: bool
) -> Iterator[tuple[int, int, Words]]:
    """Forms of the hypothesis's words that may meet the reference's. Two ways to say a number still differ."""
    report_progress()
    wanted, has_figures = set(ref), any(map(_FIGURE.fullmatch, ref))
    for start, end, words in _variants(hyp, language, english):
        is_figure = has_figures and len(words) == 1 and _FIGURE.fullmatch(words[0])
        if is_figure or wanted.issuperset(words) or (_FIGURE.fullmatch(hyp[start]) and not wanted.isdisjoint(words)):
            yield start, end, words
    meanings: dict[Words, set[Words]] = defaultdict(set)
    for start, end, words in _variants(ref, language, english):
        meanings[words].add(tuple(ref[start:end]))
    for length in sorted(set(map(len, meanings))):
        for at in range(len(hyp) - length + 1):
            yield from ((at, at + length, words) for words in meanings.get(tuple(hyp[at : at + length]), ()))


def _variants(words: Sequence[str], language: str, english: bool) -> Iterator[tuple[int, int, Words]]:
    """Words are joined by hyphens only from the other side, where that is written."""
    for start, end, other, _ in normalizer(language).variants(words, guesses=False):
        own = words[start:end]
        if other != ("-".join(own),) and (_is_written(own, english) or _is_written(other, english)):
            yield start, end, tuple(part for word in other for part in split_unspaced(word))


def _is_written(words: Sequence[str], english: bool) -> bool:
    """Whether any word is more than plain letters, or two are initials. Accents are optional only in English."""
    if not (text := "".join(words).replace("'", "")).isalpha() and text:
        return True
    if english and (not text.isascii() or not ABBREVIATIONS.keys().isdisjoint(words)):
        return True
    return re.search(r"(^| )[a-z] [a-z]( |$)", " ".join(words)) is not None
