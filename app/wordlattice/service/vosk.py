"""One session of Vosk's protocol: each message from the client, and the reply to it."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import orjson
from pydantic import BaseModel, ConfigDict, Field

from wordlattice.audio.read import MAX_RATE, MIN_RATE
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.validation import check
from wordlattice.recognizer.records import Word
from wordlattice.service.service import Service
from wordlattice.service.settings import check_limits
from wordlattice.streaming.stream import Stream, Utterance

_BINARY_COMMAND = re.compile(rb'\s*\{\s*"(eof|reset)"\s*:\s*(1|true)\s*\}\s*')
_PHRASE_WEIGHT = 4
_MOST_BRACKETS = 500  # which limits the nesting too


class StreamOptions(BaseModel):
    """Vosk's keys, and `hints`. As there, other keys are ignored."""

    model_config = ConfigDict(frozen=True)

    model: str | None = None
    sample_rate: int | None = Field(None, ge=MIN_RATE, le=MAX_RATE)
    words: bool = True
    nbest: int = Field(0, ge=0, alias="max_alternatives")
    phrases: list[str] = Field([], alias="phrase_list", fail_fast=True)
    hints: list[str] = Field([], fail_fast=True)


class Session:
    """One stream in Vosk's protocol.

    It holds nothing that needs closing. One thread may use it at a time.
    """

    def __init__(self, service: Service, config: Mapping[str, Any]) -> None:
        """`config` is what a config message might hold."""
        self.ended = False
        self._service, self._options = service, StreamOptions()
        self._stream: Stream | None = None
        self._configure(config)

    def answer(self, message: str | bytes) -> str | None:
        """Take a message, and return the reply. Every message but a config has exactly one."""
        if isinstance(message, bytes) and not _BINARY_COMMAND.fullmatch(message):
            stream = self._started()
            return self._final(finished) if (finished := stream.feed(message)) else partial_reply(stream.partial)
        command = _command(message)
        if "config" in command:
            self._configure(command["config"])
            return None
        self.ended = bool(command.get("eof"))
        return self._final(self._started().flush())

    def last_words(self) -> str | None:
        """The final result of an utterance that the client has left unfinished, if there is one."""
        finished = self._stream.flush() if self._stream else []
        return self._final(finished) if any(utterance.result for utterance in finished) else None

    def _configure(self, config: Any) -> None:
        if not isinstance(config, Mapping):
            raise InvalidInput('`config` is an object, such as {"sample_rate": 16000}')
        if self._stream is None:
            given = {name: value for name, value in config.items() if value is not None}
            self._options = check(StreamOptions, self._options.model_dump(by_alias=True) | given, "config key")
            check_limits(self._service.settings, self._options)

    def _started(self) -> Stream:
        if self._stream is None:
            options, service = self._options, self._service
            recognizer = service.grammars.restrict(service.catalog.get(options.model), (), _loop(options.phrases))
            self._stream = Stream(recognizer, options.sample_rate, hints=options.hints)
        return self._stream

    def _final(self, finished: Sequence[Utterance]) -> str:
        return final_reply(finished, self._options.nbest, with_words=self._options.words)


def _command(message: str | bytes) -> dict[str, Any]:
    if isinstance(message, str) and message.count("[") - message.count("[unk]") + message.count("{") > _MOST_BRACKETS:
        raise TooLarge(f"a text message may have {_MOST_BRACKETS} opening brackets")
    try:
        command = orjson.loads(message)
    except orjson.JSONDecodeError:
        command = None
    if not isinstance(command, dict) or not ("config" in command or command.get("eof") or command.get("reset")):
        raise InvalidInput('a text message is {"config": {...}}, {"reset": 1} or {"eof": 1}; send audio as binary')
    return command


def _loop(phrases: Sequence[str]) -> str | None:
    """A grammar of the phrases' words in any order, which favours whole phrases. Vosk's lists mean that."""
    weights = dict.fromkeys((word for phrase in phrases for word in phrase.split()), 1)
    weights |= {phrase: _PHRASE_WEIGHT for phrase in phrases if len(phrase.split()) > 1}
    quoted = (text.replace("\\", "\\\\").replace('"', '\\"') for text in weights)
    choices = " | ".join(f'/{weight}/ "{text}"' for text, weight in zip(quoted, weights.values(), strict=True))
    return f"#JSGF V1.0; grammar phrases; public <speech> = ({choices})+;" if weights else None


class _Reading(NamedTuple):
    """Of one or more utterances in a row."""

    cost: float
    confidence: float
    words: list[Word]

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)


def partial_reply(text: str) -> str:
    """Write a partial result as Vosk does."""
    return _written({"partial": text})


def final_reply(utterances: Sequence[Utterance], alternatives: int, *, with_words: bool) -> str:
    """Write a final result as Vosk does.

    A chunk has one reply, so the utterances that it completes are joined.
    """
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
