"""One session of Vosk's protocol: each message from the client, and the reply to it."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import orjson

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.models.model import Ability
from wordlattice.recognizer.records import Word
from wordlattice.service.service import Service
from wordlattice.service.settings import check_limits
from wordlattice.service.stream_config import StreamOptions
from wordlattice.streaming.stream import Stream, Utterance
from wordlattice.text.scripts import join_words

_BINARY_COMMAND = re.compile(rb'\s*\{\s*"(eof|reset|keepalive)"\s*:\s*(1|true)\s*\}\s*')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_STREAM_ARGUMENTS = {"sample_rate", "encoding", "language", "hints", "pause", "longest", "silence"}
_PHRASE_WEIGHT = 4
_MOST_BRACKETS = 500  # which limits the nesting too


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
        """Take a message, and return the reply. Every message but a config or a keep-alive has exactly one."""
        if isinstance(message, bytes) and not _BINARY_COMMAND.fullmatch(message):
            stream = self._started()
            return self._final(finished) if (finished := stream.feed(message)) else partial_reply(stream.partial)
        command = _command(message)
        if "config" in command:
            self._configure(command["config"])
        if "config" in command or not (command.get("eof") or command.get("reset")):
            return None
        self.ended = bool(command.get("eof"))
        return self._final(self._started().flush())

    def last_words(self) -> str | None:
        """The final result of an utterance that the client has left unfinished, if there is one."""
        finished = self._stream.flush() if self._stream else []
        return self._final(finished) if any(utterance.result for utterance in finished) else None

    def _configure(self, config: Any) -> None:
        """As in Vosk, a config that comes after the audio has begun changes nothing."""
        options = self._options.updated(config)
        check_limits(self._service.settings, options)
        if self._stream is None:
            self._options = options

    def _started(self) -> Stream:
        if self._stream is None:
            options, service = self._options, self._service
            grammar = _loop(options.phrases) or options.grammar
            needed: set[Ability] = {"audio"} if grammar is None else {"audio", "grammars"}
            recognizer = service.catalog.choose(options.model, needed, options.language)
            own = options.model_dump(include=_STREAM_ARGUMENTS)
            min_fit = 0 if options.phrases and options.min_fit is None else options.min_fit  # Vosk rejects nothing
            self._stream = Stream(service.grammars.restrict(recognizer, (), grammar, min_fit), **own)
        return self._stream

    def _final(self, finished: Sequence[Utterance]) -> str:
        return final_reply(finished, self._options.nbest, with_words=self._options.words)


def _command(message: str | bytes) -> dict[str, Any]:
    """Brackets within strings, as a grammar has them, nest nothing and so aren't counted."""
    outside = _STRING.sub("", message) if isinstance(message, str) else ""
    if outside.count("[") + outside.count("{") > _MOST_BRACKETS:
        raise TooLarge(f"a text message may have {_MOST_BRACKETS} opening brackets outside its strings")
    try:
        command = orjson.loads(message)
    except orjson.JSONDecodeError:
        command = None
    if command == {"type": "KeepAlive"}:  # as Deepgram's clients write it
        return {"keepalive": 1}
    if isinstance(command, dict) and ("config" in command or any(map(command.get, ("eof", "reset", "keepalive")))):
        return command
    raise InvalidInput(
        'a text message is {"config": {...}}, {"reset": 1}, {"keepalive": 1} or {"eof": 1}; send audio as binary'
    )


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
        return join_words(word.word for word in self.words)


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
