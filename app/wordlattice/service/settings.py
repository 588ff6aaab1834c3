"""The service's settings. Each is also a `WORDLATTICE_*` variable."""

import base64
import difflib
import logging
import os
import re
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from platformdirs import user_data_path
from pydantic import BaseModel, Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from rapidfuzz.distance import OSA

from wordlattice.core.cpus import usable_cores
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import MAX_GRAMMAR_BYTES, MAX_HINTS, MAX_NBEST, Limits
from wordlattice.core.validation import explain
from wordlattice.models.cache import default_cache

log = logging.getLogger(__name__)
_DEFAULT, _PREFIX = Limits(), "WORDLATTICE_"
_KUBERNETES_ADDRESS = re.compile(r"(tcp|udp|sctp)://.*")
_NOT_OURS = re.compile(r"WORDLATTICE_KEY|.*_(SERVICE_(HOST|PORT.*)|PORT_\d+_(TCP|UDP|SCTP).*)")
"""A client's key, and what Kubernetes sets beside a Service whose name begins with ours."""


class Settings(BaseSettings):
    """All that an operator can set."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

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
    allowed_origins: Annotated[list[str], NoDecode] = []
    workers: int | None = Field(None, gt=0, le=256)
    threads: int = Field(default_factory=usable_cores, gt=0)
    max_queue: int = Field(256, ge=0)
    drain_seconds: int = Field(600, ge=0)
    jobs_at_once: int = Field(default_factory=usable_cores, ge=0)
    keep_jobs_seconds: float = Field(86_400, gt=0, le=1e9)
    job_lease_seconds: float = Field(15, ge=0.5, le=3600)
    max_job_attempts: int = Field(5, gt=0)
    max_jobs: int = Field(10_000, gt=0)
    max_job_bytes: int = Field(8 << 30, gt=0)
    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None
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

    @field_validator("api_keys", "read_only_keys", "allowed_hosts", "allowed_origins", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("graphs", mode="before")
    @classmethod
    def _split_like_path(cls, value: Any) -> Any:
        return [part for part in value.split(os.pathsep) if part] if isinstance(value, str) else value

    @field_validator("port", mode="before")
    @classmethod
    def _pass_over_kubernetes(cls, value: Any) -> Any:
        """Kubernetes sets this variable to the address of a Service that has our name."""
        return cls.model_fields["port"].default if _KUBERNETES_ADDRESS.fullmatch(str(value)) else value

    @field_validator("allowed_origins")
    @classmethod
    def _write_as_browsers_do(cls, origins: list[str]) -> list[str]:
        written = [
            re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", each.lower().rstrip("/")) for each in origins
        ]
        if not all(re.fullmatch(r"\*|null|[a-z][a-z0-9+.-]*://[^/*?#@]+", origin) for origin in written):
            raise ValueError("an origin has a scheme, a host and no path, as in https://app.example:8443; or it is *")
        return written

    @model_validator(mode="after")
    def _check_webhook(self) -> "Settings":
        """The messages don't quote the values, which are secret."""
        if self.webhook_url and not re.fullmatch(r"https?://[^\s/]+\S*", self.webhook_url.get_secret_value()):
            raise ValueError("WORDLATTICE_WEBHOOK_URL must be an http:// or https:// address")
        if self.webhook_url and not self.webhook_key:
            raise ValueError(
                "WORDLATTICE_WEBHOOK_URL needs WORDLATTICE_WEBHOOK_SECRET, with which its calls are signed"
            )
        return self

    @property
    def webhook_key(self) -> bytes:
        """The key that signs the webhook's calls: the secret itself, or what follows `whsec_` in base64."""
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        if not secret.startswith("whsec_"):
            return secret.encode()
        encoded = secret.removeprefix("whsec_").rstrip("=")
        try:
            return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        except ValueError:
            raise ValueError("WORDLATTICE_WEBHOOK_SECRET begins with whsec_, but the rest is not base64") from None

    @cached_property
    def limits(self) -> Limits:
        """The limits on one request."""
        return Limits(**{field.name: getattr(self, field.name) for field in fields(Limits)})


def read_settings(**flags: Any) -> Settings:
    """The flags that were given, over the environment, over the defaults. A misspelt variable is refused."""
    _check_variables()
    try:
        return Settings(**{name: value for name, value in flags.items() if value not in (None, [])})
    except ValidationError as error:
        raise InvalidInput(explain(error, Settings, "setting")) from None


def _check_variables() -> None:
    known = {_PREFIX + name.upper(): name.upper() for name in Settings.model_fields}
    for variable, value in os.environ.items():
        name = variable.upper()
        if not value or name in known or _NOT_OURS.fullmatch(name) or _KUBERNETES_ADDRESS.fullmatch(value):
            continue
        meant = sorted((each for each in known if OSA.distance(name, each) <= 2), key=lambda k: OSA.distance(name, k))
        if name.startswith(_PREFIX):
            meant += [
                _PREFIX + each for each in difflib.get_close_matches(name[len(_PREFIX) :], known.values(), 1, 0.75)
            ]
            meant += [each for each in known if name.startswith(f"{each}_")]
        if meant:
            raise InvalidInput(f"{variable} is not a setting; did you mean {meant[0]}?")
        if name.startswith(_PREFIX):
            log.warning("%s is not a setting, and has no effect", variable)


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
