"""Pronunciation dictionaries, as Kaldi, CMU, HTK and the Montreal Forced Aligner write them."""

import re
from collections.abc import Container, Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from wordlattice.core.csv_tables import named_columns
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import composed, decode_text, errors_name_file, quoted, read_model_file, split_lines
from wordlattice.fst.fst import Fst
from wordlattice.fst.ops import by_source

Dictionary = dict[str, dict[tuple[str, ...], float]]
"""Each word's pronunciations, with their probabilities."""
MAX_PHONES = 1000
"""In one pronunciation."""
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_NUMBER = re.compile(r"[-+]?(\d*[.,]\d+|\d+\.?)([eE][-+]?\d+)?")
_DISAMBIGUATION = re.compile(r"#\d+")
_WORD, _CHANCE, _SOUNDS = r"(word|orthography|spelling)s?", r"prob\w*", r"(pron\w*|phon\w*|transcription)"
_TITLE = re.compile(rf"{_WORD}\W+({_CHANCE}\W+)?{_SOUNDS}\W*", re.IGNORECASE)


def parse_dictionary(data: bytes, phones: Container[str] | None) -> Dictionary:
    """Parse a pronunciation dictionary.

    Lines of a word, perhaps its probability, and its phones. Those must be among `phones`, if that is given.
    """
    dictionary: Dictionary = {}
    fitted = cache(lambda name: name if phones is None else known_phone(name, phones))
    for line, word, fields in _rows(decode_text(data)):
        numbers = 0  # a probability, and then the Montreal Forced Aligner's three for silence
        while numbers < len(fields) and _NUMBER.fullmatch(fields[numbers]) and fields[numbers] not in (phones or ()):
            numbers += 1
        probability = float(fields[0].replace(",", ".")) if numbers else 1.0
        if not 0 < probability <= 1:
            raise InvalidInput(
                f"line {line}: {quoted(fields[0])} is neither a phone nor a probability above 0, up to 1"
            )
        if len(fields) > numbers and _DISAMBIGUATION.fullmatch(fields[-1]):
            fields.pop()
        sounds = tuple(map(fitted, fields[numbers:]))
        if not 0 < len(sounds) <= MAX_PHONES:
            raise InvalidInput(f"line {line}: {quoted(word)} needs a pronunciation of 1 to {MAX_PHONES} phones")
        if "" in sounds:
            raise InvalidInput(f"line {line}: the model has no phone {quoted(fields[numbers + sounds.index('')])}")
        known = dictionary.setdefault(word, {})
        known[sounds] = max(probability, known.get(sounds, 0))
    if not dictionary:
        raise InvalidInput("it holds no words")
    if any(all(mark in word[1:-1] for word in dictionary) for mark in ",;"):
        raise InvalidInput("its words seem to end at a comma or a semicolon; put spaces or a tab before the phones")
    if all(len(word) > 2 and word[0] == word[-1] == '"' for word in dictionary):
        raise InvalidInput("its words are in quotes; save it without them, or add a first line of `word` and `phones`")
    return dictionary


def read_dictionaries(paths: Iterable[Path], phones: Container[str] | None) -> Dictionary:
    """Read several dictionaries into one.

    A word has the pronunciations of all the files. Raises `ModelError`, naming the one at fault.
    """
    dictionary: Dictionary = {}
    for path in paths:
        with errors_name_file(path):
            more = parse_dictionary(read_model_file(path), phones)
        dictionary |= more | {word: dictionary[word] | more[word] for word in dictionary.keys() & more.keys()}
    return dictionary


def known_phone(name: str, phones: Container[str]) -> str:
    """The phone as the model names it, in another letter case or without its stress digit; "" if it has none."""
    forms = (form for plain in (name, name.rstrip("012") or name) for form in (plain, plain.lower(), plain.upper()))
    return next((form for form in forms if form in phones), "")


def dictionary_text(dictionary: Dictionary) -> str:
    """Write a dictionary in the form of Kaldi's `lexiconp.txt`."""
    entries = ((word, *entry) for word, known in dictionary.items() for entry in known.items())
    return "".join(f"{word} {float(probability)} {' '.join(phones)}\n" for word, phones, probability in entries)


def _entries(lines: list[str]) -> Iterator[tuple[int, str]]:
    """The numbered lines. Those of a table with a header are put in the usual order."""
    if (rows := named_columns(lines, _WORD, _CHANCE, _SOUNDS)) is None:
        yield from enumerate(lines, 1)
    for number, cells in rows or ():
        if len(cells[0].split()) != 1 and not cells[0].startswith(("#", ";;;")):
            raise InvalidInput(f"line {number}: {quoted(cells[0])} is not one word")
        yield number, " ".join(cells)


def _rows(text: str) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in _entries(split_lines(composed(text))):
        fields = line.partition(" # ")[0].split()
        if not fields or fields[0] == "#" or line.startswith(";;;") or _TITLE.fullmatch(line):
            continue
        word = _VARIANT.sub("", word) if (word := fields.pop(0))[-1] == ")" else word
        if fields and fields[0][0] == "[" and fields[0] in ("[]", f"[{word}]"):  # HTK's output symbol
            del fields[0]
        yield number, word, fields


def transducer_entries(fst: Fst) -> Iterator[tuple[int, list[int]]]:
    """Read the pronunciations back out of a lexicon transducer, Kaldi's `L.fst`.

    Each word's label and its input labels. A word is a chain of arcs, of which the first has its label.
    """
    first, arcs = by_source(fst)
    bounds, (phone, word, target) = first.tolist(), (arcs[name].tolist() for name in ("input", "output", "target"))
    between, waiting, starts = {fst.start}, [fst.start], list[int]()  # the states that lie in no word
    while waiting:
        state = waiting.pop()
        for arc in range(bounds[state], bounds[state + 1]):
            if word[arc]:
                starts.append(arc)
            elif target[arc] not in between:
                between.add(target[arc])
                waiting.append(target[arc])
    steps = list(zip(np.repeat(np.arange(len(fst.final)), np.diff(first)).tolist(), phone, word, strict=True))
    last = {step for step, state in zip(steps, target, strict=True) if state in between}  # a twin may lead to silence
    for arc in starts:
        label, phones = word[arc], [phone[arc]]
        while steps[arc] not in last:
            arc = bounds[state := target[arc]]
            if len(set(phone[arc : bounds[state + 1]])) != 1 or word[arc] or len(phones) > MAX_PHONES:
                raise InvalidInput("its words are not chains of phones; use the L.fst that prepare_lang.sh wrote")
            phones.append(phone[arc])
        yield label, phones
