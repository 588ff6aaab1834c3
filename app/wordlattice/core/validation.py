"""Validation by pydantic, with its findings put in plain sentences."""

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted, suggestion

_MOST_REPORTED = 5

Checked = TypeVar("Checked", bound=BaseModel)


def check(model: type[Checked], values: Mapping[str, Any], noun: str) -> Checked:
    """The values as the model. `noun` is what its fields are to the user, such as "option"."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InvalidInput(explain(error, model, noun)) from None


def explain(error: ValidationError, model: type, noun: str) -> str:
    """Put pydantic's findings in plain sentences, with the nearest name for an unknown one."""
    sentences = []
    for finding in error.errors()[:_MOST_REPORTED]:
        path = [str(part) for part in finding["loc"]]
        name, reason = ".".join(path), finding["msg"].removeprefix("Value error, ")
        if finding["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            sentences.append(f"unknown {noun} {quoted(name)}; {suggestion(path[-1], _fields_at(model, path[:-1]))}")
        elif finding["type"] == "missing":
            sentences.append(f"the {noun} {name} is required")
        elif not path:
            sentences.append(reason)
        else:
            sentences.append(f"{noun} {name} is {quoted(finding['input'])}: {reason[:1].lower()}{reason[1:]}")
    return "; ".join(sentences)


def _fields_at(model: Any, path: list[str]) -> list[str]:
    for name in path:
        annotation = typing.get_type_hints(model)[name]
        model = (typing.get_args(annotation) or [annotation])[0]
    if dataclasses.is_dataclass(model):
        return [field.name for field in dataclasses.fields(model)]
    return list(model.model_fields)


class SettingsTable(BaseModel):
    """A table of a settings file, which refuses unknown names."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
