"""Sets a query against an index: each phrase gets the forms in which the index's words could spell it.

The normaliser says how else the words are written and said. Nothing of that is stored, so it applies to any index.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from itertools import groupby, islice, product

from wordlattice.core.errors import Notice
from wordlattice.kws.query import Choices, Form, Phrase, Query, QueryWord, phrases_of
from wordlattice.kws.terms import folded, parts_of
from wordlattice.kws.vocabulary import Vocabulary
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.text.forms import normalizer
from wordlattice.text.normalize import unaccented
from wordlattice.text.scripts import has_unspaced

WEIGHT_PER_EDIT = 0.5
"""A guess, such as that a word is a compound of two, counts as one edit."""
MOST_FORMS, MOST_CUTS = 48, 256


def set_forms(query: Query, vocabulary: Vocabulary, languages: Sequence[str]) -> None:
    """Give each phrase of a query its forms. Numbers are read in each of the languages."""
    for phrase in phrases_of(query):
        forms = list(_said_or_written(phrase.words, vocabulary, languages))
        if any(word.match == "near" for word in phrase.words):
            forms.append([_choices(word, vocabulary) for word in phrase.words])
        phrase.forms = [form for form in forms if all(form)]


def unknown_words(
    query: Query, vocabulary: Vocabulary, languages: Sequence[str], by: Collection[Recognizer]
) -> list[Notice]:
    """Warn of the words that no recording has in any form, and that none of these recognizers could write."""
    unknown = []
    for phrase in phrases_of(query):
        for word in () if phrase.forms else phrase.words:
            set_forms(alone := Phrase([word]), vocabulary, languages)
            if word.match == "exact" and not alone.forms:
                ways = (form for name in languages for form in normalizer(name).forms([word.written]) if form.sure)
                if not any(all(map(recognizer.can_write, way.words)) for way in ways for recognizer in by):
                    unknown.append(word.text)
    listed = ", ".join(dict.fromkeys(unknown))
    message = f"no recording has these words, and no model of the index is known to write them: {listed}"
    return [Notice("unknown_words", message)] if unknown else []


def _choices(word: QueryWord, vocabulary: Vocabulary) -> Choices:
    if word.match == "prefix":
        return dict.fromkeys(vocabulary.beginning(word.text), 1.0)
    near = vocabulary.near(word.text) if word.match == "near" else {}
    return {text: WEIGHT_PER_EDIT**edits for text, edits in near.items()} | _spelled(
        word.text, False, False, vocabulary
    )


def _said_or_written(words: list[QueryWord], vocabulary: Vocabulary, languages: Sequence[str]) -> Iterator[Form]:
    """A prefix stands as it is, and the runs of words around it vary."""
    pieces: list[list[Form]] = []
    runs = [list(run) for _, run in groupby(words, lambda word: word.match == "prefix")]
    for at, run in enumerate(runs):
        if run[0].match == "prefix":
            pieces.append([[_choices(word, vocabulary) for word in run]])
        else:
            pieces.append(list(_forms_of(run, vocabulary, languages, opens=at == 0, closes=at == len(runs) - 1)))
    for chosen in islice(product(*pieces), MOST_FORMS + MOST_CUTS):
        yield [choices for form in chosen for choices in form]


def _forms_of(
    words: list[QueryWord], vocabulary: Vocabulary, languages: Sequence[str], *, opens: bool, closes: bool
) -> Iterator[Form]:
    def present(candidates: list[str]) -> list[str]:
        vocabulary.look_up(map(folded, candidates))
        return [word for word in candidates if has_unspaced(word) or vocabulary.found_by(folded(word))]

    sure = {tuple(word.text for word in words): True}
    for language in languages:
        for form in normalizer(language).forms([word.written for word in words], present, MOST_FORMS):
            texts = tuple(map(folded, form.words))
            sure[texts] = form.sure or sure.get(texts, False)
    spelled = cache(partial(_spelled, vocabulary=vocabulary))  # so that forms share their choices
    for texts, is_sure in sure.items():
        if any(map(has_unspaced, texts)):
            forms = _cuts([part for text in texts for part in parts_of(text)], vocabulary)
        else:
            first, last = (0 if opens else None), (len(texts) - 1 if closes else None)
            forms = [[spelled(text, at == first, at == last) for at, text in enumerate(texts)]]
        for head, *rest in filter(all, forms):
            yield [head if is_sure else dict.fromkeys(head, WEIGHT_PER_EDIT), *rest]


def _spelled(text: str, opens: bool, closes: bool, vocabulary: Vocabulary) -> Choices:
    """The word, also with accents. At a phrase's edge it may be a part of a longer one, as known is of well-known."""
    words = sorted(vocabulary.found_by(text))
    return {w: 1.0 for w in words if text in (w, unaccented(w)) or _fits([text], parts_of(w), opens, closes)}


def _fits(sought: list[str], parts: list[str], opens: bool, closes: bool) -> bool:
    """Whether a word's parts are those sought, with perhaps more before a phrase's opening and after its close."""
    spare = len(parts) - len(sought)
    places = range(0 if closes else max(spare, 0), (spare if opens else min(spare, 0)) + 1)
    return any(parts[at : at + len(sought)] == sought for at in places)


def _cuts(parts: list[str], vocabulary: Vocabulary) -> list[Form]:
    """The ways to cut text without spaces into the index's words, which may run past its ends.

    If they are too many, those with the fewest words are kept, and the one with the most.
    """
    vocabulary.look_up(parts)
    having = {part: {word: parts_of(word) for word in sorted(vocabulary.found_by(part))} for part in set(parts)}
    reached: list[list[Form]] = [[[]], *([] for _ in parts)]
    for end in range(1, len(parts) + 1):
        for start in range(end):
            if reached[start]:
                words = min((having[part] for part in parts[start:end]), key=len)
                edges = start == 0, end == len(parts)
                if choices := {word: 1.0 for word, own in words.items() if _fits(parts[start:end], own, *edges)}:
                    reached[end] += [[*form, choices] for form in reached[start]]
        reached[end].sort(key=len)
        del reached[end][MOST_CUTS - 1 : -1]
    return reached[-1]
