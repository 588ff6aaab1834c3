"""OpenAI's transcription request: its options, and which model they ask for."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import shown
from wordlattice.service.catalog import Catalog
from wordlattice.service.decoding import recognize
from wordlattice.service.openai_replies import MEDIA_TYPES, Form, Granularity, Transcription, render
from wordlattice.service.operation import Operation, Rendered, Task
from wordlattice.service.options import RecognitionOptions
from wordlattice.service.service import Service

_OPENAI_MODEL = re.compile(r"whisper-1|gpt-[\w.-]*transcribe[\w.-]*")
_LANGUAGE = re.compile(r"([a-z]{2})([-_].*)?")


class TranscriptionOptions(BaseModel):
    """Other fields are ignored, since clients send those of other servers and of OpenAI's other models."""

    model_config = ConfigDict(frozen=True)

    model: str | None = Field(None, description="A loaded model's name. OpenAI's own names mean the default model.")
    response_format: Literal["json", "text", "srt", "verbose_json", "vtt"] = Field("json", description="Of the reply.")
    timestamp_granularities: list[Granularity] = Field(
        [], fail_fast=True, description="With `verbose_json`; `segment` by default."
    )
    keywords: list[str] = Field(
        [], fail_fast=True, description="Words or phrases to favour, known to the model or not."
    )
    language: str | None = Field(None, description="An ISO 639-1 code. It picks the model of that name, if one is.")
    include: list[Literal["logprobs"]] = Field(
        [], fail_fast=True, description="With `json`: each word's log confidence."
    )
    stream: bool = Field(False, description="Reply with server-sent events.")
    prompt: str | None = Field(None, description="Has no effect; use `keywords`.")
    temperature: float = Field(0, ge=0, le=1, description="Has no effect: nothing is sampled.")

    @model_validator(mode="after")
    def _fit_the_format(self) -> "TranscriptionOptions":
        if "word" in self.timestamp_granularities and self.response_format != "verbose_json":
            raise ValueError("timestamp_granularities needs response_format=verbose_json")
        if self.include and self.response_format != "json":
            raise ValueError("include=logprobs needs response_format=json")
        return self


def _model_name(catalog: Catalog, options: TranscriptionOptions) -> str:
    """A model named like a language, as `en` is, is taken to be for that language."""
    language = _language_of(options.language)
    wanted = options.model
    if not wanted or (wanted not in catalog.recognizers and _OPENAI_MODEL.fullmatch(wanted)):
        wanted = language if language in catalog.recognizers else None
    name = str(catalog.get(wanted).model.name)
    if language and _language_of(name) not in (None, language):
        raise InvalidInput(f"language is {shown(options.language)}, but the model is {shown(name)}; see /v1/models")
    return name


def _language_of(name: str | None) -> str | None:
    return match[1] if (match := _LANGUAGE.fullmatch((name or "").lower())) else None


def _transcribe(service: Service, task: Task[TranscriptionOptions]) -> Rendered:
    options, name = task.options, _model_name(service.catalog, task.options)
    result = recognize(
        service, RecognitionOptions.model_validate({"model": name, "hints": options.keywords}), task.input
    )
    language = _language_of(name) or _language_of(options.language) or "unknown"
    granularities = options.timestamp_granularities or ["segment"]
    return render(result, Form(options.response_format, granularities, bool(options.include), options.stream, language))


class _Transcribing(Operation[TranscriptionOptions]):
    @property
    def input_names(self) -> str:
        return "`file`"


TRANSCRIBE = _Transcribing(
    "transcribe",
    "Transcribe one recording, as OpenAI's route of this name does.",
    TranscriptionOptions,
    ("audio",),
    _transcribe,
    Transcription,
    MEDIA_TYPES,
)
