"""The config keys of a stream, and the refusal of those that a client has nearly got right."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, Field, field_validator

from wordlattice.audio.pcm_stream import Encoding
from wordlattice.audio.resample import MAX_RATE, MIN_RATE
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.text import quoted
from wordlattice.core.validation import check
from wordlattice.streaming.endpointing import EndpointOverrides

MAX_KEYS = 100
_LIKENESS = 0.8  # by difflib's measure: a letter or two in a key, but no other word
_OTHER_NAMES = {
    "sample_rate": "rate samplingrate samplefrequency frequency",
    "encoding": "codec format audioformat mediaencoding",
    "words": "showwords wordtimestamps timestamps",
    "max_alternatives": "nbest alternatives",
    "phrase_list": "phrases wordlist vocabulary",
    "hints": "hotwords keywords",
    "language": "lang languagecode",
    "model": "modelname modelid",
    "pause": "endpoint endpointing endpointsilence endsilence utteranceendms",
    "longest": "maxutterance maxutterancelength maxduration",
}
"""What other services call a key, in lower case and with letters only."""
_ENCODINGS = {"pcm": "pcm_s16le", "s16le": "pcm_s16le", "linear16": "pcm_s16le", "pcm16": "pcm_s16le"}
_ENCODINGS |= {"mulaw": "mulaw", "ulaw": "mulaw", "pcmu": "mulaw", "alaw": "alaw", "pcma": "alaw"}


class StreamOptions(EndpointOverrides):
    """Vosk's keys, and ours. As there, keys that are like none of them are ignored."""

    model_config = ConfigDict(extra="ignore")

    model: str | None = Field(None, description="A loaded model's name, for this connection only.")
    language: str | None = Field(None, max_length=35, description="Picks or checks the model, as in `en-US`.")
    sample_rate: int | None = Field(
        None, ge=MIN_RATE, le=MAX_RATE, description="Of the audio. By default a WAV header's, or else 8000."
    )
    encoding: Encoding | None = Field(None, description="By default a WAV header's, or else 16-bit PCM.")
    words: bool = Field(True, description="Whether final results list their words.")
    nbest: int = Field(0, ge=0, alias="max_alternatives", description="From 1, a final result is a list this long.")
    phrases: list[str] = Field(
        [], alias="phrase_list", fail_fast=True, description="Recognise only these phrases' words, in any order."
    )
    grammar: str | None = Field(None, description="Recognise only this grammar's sentences: SRGS or JSGF.")
    min_fit: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Speech that fits less well is `no_match`. By default the model's, but 0 with `phrase_list`.",
    )
    hints: list[str] = Field([], fail_fast=True, description="Words or phrases to favour in final results.")

    @field_validator("encoding", mode="before")
    @classmethod
    def _read_usual_names(cls, value: Any) -> Any:
        """Telephone providers write `audio/x-mulaw`, `PCMU` or `g711_ulaw`."""
        return _ENCODINGS.get(re.sub(r"^(audio/(x-)?|g\.?711|pcm_)|[-_]", "", str(value).lower()), value)

    @field_validator("grammar", mode="before")
    @classmethod
    def _refuse_vosks_list(cls, value: Any) -> Any:
        if isinstance(value, list) or re.match(r'\s*\[\s*"', str(value)):
            raise InvalidInput("`grammar` is the text of SRGS or JSGF; send a list of phrases as `phrase_list`")
        return value

    def updated(self, config: Any) -> "StreamOptions":
        """These options with those of one more config message."""
        if not isinstance(config, Mapping):
            raise InvalidInput('`config` is an object, such as {"sample_rate": 16000}')
        if len(config) > MAX_KEYS:
            raise TooLarge(f"a config may have {MAX_KEYS} keys")
        for key in config:
            if key not in _KEYS and (near := difflib.get_close_matches(_letters(key), _MEANT, 1, _LIKENESS)):
                raise InvalidInput(f"unknown config key {quoted(key)}; did you mean {_MEANT[near[0]]!r}?")
        given = {name: value for name, value in config.items() if value is not None}
        options = check(StreamOptions, self.model_dump(by_alias=True, exclude_none=True) | given, "config key")
        if options.phrases and options.grammar is not None:
            raise InvalidInput("send either `phrase_list` or `grammar`, and not both")
        return options


def _letters(key: str) -> str:
    return re.sub("[^a-z]", "", key[:100].lower())


_KEYS = [field.alias or name for name, field in StreamOptions.model_fields.items()]
_MEANT = {name: key for key in _KEYS for name in (_letters(key), *_OTHER_NAMES.get(key, "").split())}
