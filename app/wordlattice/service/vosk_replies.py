"""Partial and final results as Vosk writes them."""

import json
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from wordlattice.recognizer.records import Word
from wordlattice.recognizer.streaming import Utterance


class _Reading(NamedTuple):
    """Of one or more utterances in a row."""

    cost: float
    confidence: float
    words: list[Word]

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)


def partial_reply(text: str) -> str:
    return _written({"partial": text})


def final_reply(utterances: Sequence[Utterance], alternatives: int, *, with_words: bool) -> str:
    """A chunk has one reply, so the utterances that it completes are joined."""
    readings, reply = _readings(utterances, max(alternatives, 1)), dict[str, Any]()
    if alternatives:
        reply["alternatives"] = [_entry(each, with_words) | {"confidence": each.confidence} for each in readings]
    else:
        reply |= _entry(readings[0], with_words)
    if warnings := dict.fromkeys(notice for utterance in utterances for notice in utterance.warnings):
        reply["warnings"] = [{"code": notice.code, "message": notice.message} for notice in warnings]
    return _written(reply)


def _readings(utterances: Sequence[Utterance], count: int) -> list[_Reading]:
    """The best distinct ones."""
    readings = [_Reading(0.0, 1.0, [])]
    for utterance in utterances:
        joined = [
            _Reading(before.cost + then.cost.total, before.confidence * then.confidence, before.words + then.words)
            for rank, then in enumerate(utterance.nbest(count), 1)
            for before in readings[: count // rank]  # any other pair has at least `count` better ones
        ]
        distinct: dict[str, _Reading] = {}
        for reading in sorted(joined, key=lambda reading: reading.cost):
            distinct.setdefault(reading.text, reading)
        readings = list(islice(distinct.values(), count))
    return readings


def _entry(reading: _Reading, with_words: bool) -> dict[str, Any]:
    words = [
        {"conf": each.confidence, "end": each.end, "start": each.start, "word": each.word} for each in reading.words
    ]
    return {"text": reading.text} | ({"result": words} if with_words and words else {})


def _written(reply: dict[str, Any]) -> str:
    """With Vosk's spacing and order of keys, since some clients cut the text at fixed offsets."""
    return json.dumps(reply, ensure_ascii=False, allow_nan=False, indent=2, separators=(",", " : "), sort_keys=True)
