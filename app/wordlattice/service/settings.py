"""The service's settings. Each is also a `WORDLATTICE_*` variable."""

import os
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any

from platformdirs import user_data_path
from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from wordlattice.core.cpus import usable_cores
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_GRAMMAR_BYTES, MAX_HINTS, MAX_NBEST, Limits
from wordlattice.core.validation import explain
from wordlattice.models.cache import default_cache

_DEFAULT = Limits()


class Settings(BaseSettings):
    """All that an operator can set."""

    model_config = SettingsConfigDict(env_prefix="WORDLATTICE_", env_ignore_empty=True, frozen=True)

    graphs: Annotated[list[Path], NoDecode] = []
    default_model: str | None = None
    data: Path = Field(default_factory=lambda: user_data_path("wordlattice"))
    database_url: SecretStr | None = None
    cache: Path = Field(default_factory=default_cache)
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_keys: Annotated[list[SecretStr], NoDecode] = []
    read_only_keys: Annotated[list[SecretStr], NoDecode] = []
    allow_no_key: bool = False
    allowed_hosts: Annotated[list[str], NoDecode] = []
    threads: int = Field(default_factory=usable_cores, gt=0)
    max_queue: int = Field(256, ge=0)
    drain_seconds: int = Field(600, ge=0)
    jobs_at_once: int = Field(default_factory=usable_cores, ge=0)
    keep_jobs_seconds: float = Field(86_400, gt=0, le=1e9)
    job_lease_seconds: float = Field(15, ge=0.5, le=3600)
    max_job_attempts: int = Field(5, gt=0)
    max_jobs: int = Field(10_000, gt=0)
    max_job_bytes: int = Field(8 << 30, gt=0)
    max_upload_bytes: int = Field(2 << 30, gt=0)
    max_text_bytes: int = Field(_DEFAULT.max_text_bytes, gt=0)
    max_audio_seconds: float = Field(_DEFAULT.max_audio_seconds, gt=0)
    max_frames: int = Field(_DEFAULT.max_frames, gt=0)
    max_matrix_cells: int = Field(_DEFAULT.max_matrix_cells, gt=0)
    max_search_seconds: float = Field(_DEFAULT.max_search_seconds, gt=0)
    max_streams: int = Field(64, ge=0)
    stream_idle_seconds: float = Field(60, gt=0, le=1e6)
    max_hints: int = Field(MAX_HINTS, ge=0, le=MAX_HINTS)
    max_nbest: int = Field(MAX_NBEST, ge=1, le=MAX_NBEST)
    max_grammar_bytes: int = Field(MAX_GRAMMAR_BYTES, ge=0, le=MAX_GRAMMAR_BYTES)

    @field_validator("api_keys", "read_only_keys", "allowed_hosts", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("graphs", mode="before")
    @classmethod
    def _split_like_path(cls, value: Any) -> Any:
        return [part for part in value.split(os.pathsep) if part] if isinstance(value, str) else value

    @cached_property
    def limits(self) -> Limits:
        """The limits on one request."""
        return Limits(**{field.name: getattr(self, field.name) for field in fields(Limits)})


def read_settings(**flags: Any) -> Settings:
    """The flags that were given, over the environment, over the defaults."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value not in (None, [])})
    except ValidationError as error:
        raise InvalidInput(explain(error, Settings, "setting")) from None


def check_limits(settings: Settings, options: BaseModel) -> None:
    """Refuse options that are past the limits which the operator may lower."""
    given = vars(options)
    grammar = len((given.get("grammar") or "").encode()) + sum(len(text.encode()) for text in given.get("phrases", ()))
    for size, limit, what in (
        (len(given.get("hints", ())), settings.max_hints, "hints"),
        (given.get("nbest") or 0, settings.max_nbest, "hypotheses for `nbest`"),
        (grammar, settings.max_grammar_bytes, "bytes of `grammar` or `phrases`"),
    ):
        if size > limit:
            raise TooLarge(f"the limit is {limit} {what}, but the request has {size}")


def spool(settings: Settings) -> IO[bytes]:
    """Open a nameless file that moves from memory to the data folder when it grows large."""
    return SpooledTemporaryFile(4 << 20, dir=str(settings.data))
