"""The `--endpoint.*` options of a Vosk or online folder, as this service's rules for where an utterance ends."""

import logging
import math
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import errors_name_file, quoted
from wordlattice.core.validation import check
from wordlattice.kaldi.conf import decoder_configs, option_values
from wordlattice.kaldi.layout import Layout

log = logging.getLogger(__name__)

_LONGEST = 60.0  # seconds that a stream may hold


class _Rule(BaseModel):
    """Kaldi's `OnlineEndpointRule`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    must_contain_nonsilence: bool = True
    min_trailing_silence: float = Field(ge=0)
    max_relative_cost: float = Field(math.inf, ge=0)
    min_utterance_length: float = Field(0, ge=0)


_KALDIS: dict[str, dict[str, Any]] = {
    "rule1": {"must_contain_nonsilence": False, "min_trailing_silence": 5},
    "rule2": {"min_trailing_silence": 0.5, "max_relative_cost": 2},
    "rule3": {"min_trailing_silence": 1, "max_relative_cost": 8},
    "rule4": {"min_trailing_silence": 2},
    "rule5": {"must_contain_nonsilence": False, "min_trailing_silence": 0, "min_utterance_length": 20},
}


def _stated(layout: Layout) -> dict[str, tuple[Path, str]]:
    options = ((path, name, value) for path in decoder_configs(layout) for name, value in option_values(path).items())
    return {
        name.removeprefix("endpoint."): (path, value) for path, name, value in options if name.startswith("endpoint.")
    }


def silence_phones(layout: Layout) -> list[int]:
    """The phones that `--endpoint.silence-phones` lists."""
    path, listed = _stated(layout).get("silence_phones", (layout.folder, ""))
    with errors_name_file(path):
        if not all(phone.isdecimal() and len(phone) < 10 for phone in listed.split(":") if listed):
            raise InvalidInput(f"--endpoint.silence-phones is {quoted(listed)}, and not numbers with colons between")
    return [int(phone) for phone in listed.split(":") if phone]


def read_endpointing(layout: Layout) -> dict[str, Any]:
    """The fields of `Endpointing` that the folder's rules come to; none if it states no rule and isn't Vosk's."""
    rules, stated = {name: dict(values) for name, values in _KALDIS.items()}, _stated(layout)
    stated.pop("silence_phones", None)
    for option, (path, value) in stated.items():
        name, _, setting = option.partition(".")
        with errors_name_file(path):
            if name not in rules:
                raise InvalidInput(f"unknown option {quoted('--endpoint.' + option)}")
            check(_Rule, rules[name] | {setting: value}, "endpoint option")
        rules[name][setting] = value
    if not (stated or layout.runs_as_vosk):
        return {}
    pauses, fields = [], dict.fromkeys(("any_pause", "silence", "longest"), _LONGEST)
    for name, rule in ((name, _Rule(**values)) for name, values in rules.items()):
        pause, cost, length = rule.min_trailing_silence, rule.max_relative_cost, rule.min_utterance_length
        if (length and (pause or cost < math.inf)) or not (length or pause):
            log.warning(
                "%s: --endpoint.%s is not applied, as it needs a pause or a length, and not both", layout.folder, name
            )
        elif length:
            fields["longest"] = min(fields["longest"], length)
        elif cost < math.inf:
            pauses.append((pause, cost))
        else:
            for field in ("any_pause",) if rule.must_contain_nonsilence else ("any_pause", "silence"):
                fields[field] = min(fields[field], pause)
    return fields | {"pauses": tuple((pause, cost) for pause, cost in pauses if pause < math.inf)}
