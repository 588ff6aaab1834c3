"""Reads the names of score columns from the vocabulary files of the usual toolkits."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import orjson

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.protobuf import strings
from wordlattice.core.text import decode_text, listed, quoted, split_lines

_MOST_FILE_BYTES = 32 << 20
FAIRSEQ_MARKERS = ("<s>", "<pad>", "</s>", "<unk>")
"""What fairseq puts before the symbols of a dictionary. Its CTC blank is the first."""
_NUMBERED = re.compile(r"(?:[ \t]*+([^ \t]++))?[ \t]++([0-9]{1,12})(?: #fairseq:overwrite)?[ \t]*+")
"""A name and a number. With no name, the unit is a space."""
_SCORED = re.compile(r"([^\t]+)\t(?:0|-[0-9.]+(?:e-?[0-9]+)?)[ \t]*")
_SENTENCEPIECE_MODEL = re.compile(rb"\n[\x05-\x7f]\n[\x01-\x7f][^\n]{1,64}?\x15\0\0\0[\0\x80]", re.DOTALL)


def parse_unit_names(data: bytes, languages: Sequence[str] = ()) -> list[str]:
    """Unit names in column order. `languages` picks one of the vocabularies in an MMS `vocab.json`.

    The file has a name on each line; `name number` lines (icefall, sherpa-onnx, WeNet, PyLaia); `name count` lines
    (fairseq); JSON (a list, `vocab.json`, `tokenizer.json`); or is SentencePiece's `.model` or `.vocab` (NeMo).
    """
    if len(data) > _MOST_FILE_BYTES:
        raise TooLarge(f"a file of units is limited to {_MOST_FILE_BYTES} bytes")
    if _SENTENCEPIECE_MODEL.match(data):
        return strings(memoryview(data), 1, 1)
    text = decode_text(data)
    if re.match(r'\s*[\[{]\s*"[^\n]*"\s*[,:\]]', text):
        return _names_from_json(text, languages)
    lines = [line for line in split_lines(text) if line.strip(" \t") or line == " "]  # one space is a unit
    if not lines:
        raise InvalidInput("it names no units")
    rows = [line for line in lines if line != " "] or lines
    if all(numbered := [_NUMBERED.fullmatch(row) for row in rows]):
        pairs = [(match[1] or " ", int(match[2])) for match in numbered if match]
        if any(name != " " for name, _ in pairs):
            return _fairseq_names(pairs) if _are_counts([number for _, number in pairs]) else _names_by_number(pairs)
    if all(scored := [_SCORED.fullmatch(row) for row in rows]):
        return [match[1] for match in scored if match]
    return list(lines[0]) if len(lines) == 1 else [line.strip(" \t") or " " for line in lines]


def _are_counts(numbers: list[int]) -> bool:
    """Counts fall, or are far above any column's number; and columns are numbered from 0."""
    if sorted(numbers) == list(range(len(numbers))):
        return False
    steps = [after - before for before, after in pairwise(numbers)]
    return all(step <= 0 for step in steps) or (max(numbers) > 4 * len(numbers) and min(steps) < 0 < min(numbers))


def _fairseq_names(pairs: list[tuple[str, int]]) -> list[str]:
    return [*FAIRSEQ_MARKERS, *(name for name, _ in pairs if name not in FAIRSEQ_MARKERS)]


def _names_by_number(pairs: list[tuple[str, int]]) -> list[str]:
    pairs.sort(key=lambda entry: entry[1])
    if pairs and pairs[0][0] == "<eps>":  # a graph's token table: label k reads column k-1
        pairs = [(name, number - 1) for name, number in pairs[1:] if not re.fullmatch(r"#\d+", name)]
    names = [name for name, _ in pairs]
    if "#0" in names and all(re.fullmatch(r"#\d+", name) for name in names[names.index("#0") :]):
        del pairs[names.index("#0") :]  # disambiguation symbols, which no network scores
    for column, (name, number) in enumerate(pairs):
        if number != column:
            raise InvalidInput(f"unit numbers must count up from 0 without gaps, but {quoted(name)} breaks the order")
    return [name for name, _ in pairs]


def _names_from_json(text: str, languages: Sequence[str]) -> list[str]:
    try:
        value = orjson.loads(text)
    except ValueError as error:
        raise InvalidInput(f"it begins like JSON but isn't ({error})") from None
    if isinstance(value, dict) and isinstance(value.get("model"), dict) and "vocab" in value["model"]:
        value = _tokenizer_vocabulary(value)
    elif isinstance(value, dict) and all(isinstance(inner, dict) for inner in value.values()):
        chosen = list(value) if len(value) == 1 else [language for language in languages if language in value]
        if len(chosen) != 1:
            raise InvalidInput(
                f"it has the units of several languages ({listed(list(value), 5)}); "
                "name one as `languages` in model.toml, or send only that one's"
            )
        value = value[chosen[0]]
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return value
    if isinstance(value, dict) and all(isinstance(number, int) for number in value.values()):
        return _names_by_number(list(value.items()))
    raise InvalidInput("units in JSON are a list of names, or an object that gives each name its column")


def _tokenizer_vocabulary(tokenizer: dict[str, Any]) -> dict[str, Any]:
    """Each token's number in a `tokenizer.json`, with the added ones."""
    try:
        vocabulary = tokenizer["model"]["vocab"]
        if isinstance(vocabulary, list):  # a unigram model's pieces, with their scores
            vocabulary = {str(piece): number for number, (piece, _) in enumerate(vocabulary)}
        return {**vocabulary, **{str(token["content"]): token["id"] for token in tokenizer.get("added_tokens") or ()}}
    except (TypeError, ValueError, KeyError):
        raise InvalidInput("it looks like a tokenizer.json, but its `vocab` or `added_tokens` is malformed") from None
