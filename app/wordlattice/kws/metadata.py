"""Names and metadata, as users give them."""

import re
from collections.abc import Mapping
from itertools import chain, islice
from typing import Any

import orjson

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.text import quoted
from wordlattice.kws.terms import tag_of

MAX_METADATA_BYTES, MAX_METADATA_VALUES, MAX_ID_LENGTH = 65_536, 1000, 500
MAX_METADATA_NESTING = 20
_INDEX_NAME = re.compile(r"\w[\w.-]{0,99}")
_RECORDING_ID = re.compile(rf"[^\x00-\x1f\x7f\ud800-\udfff\ufffd]{{1,{MAX_ID_LENGTH}}}")


def check_names(index: str, recording: str | None = None) -> None:
    """Refuse an index's name, or a recording's id, that can't be stored."""
    if not _INDEX_NAME.fullmatch(index):
        raise InvalidInput(f"an index's name is up to 100 letters, digits, `_`, `-` and `.`, and not {quoted(index)}")
    if recording is not None and not _RECORDING_ID.fullmatch(recording):
        raise InvalidInput(f"a recording's id is 1 to {MAX_ID_LENGTH} characters of UTF-8, with no control character")


def encoded(metadata: Mapping[str, Any]) -> bytes:
    """Check metadata against its limits, and return it as JSON."""
    level: list[Any] = [metadata]
    for _ in range(MAX_METADATA_NESTING):
        inner = (item.values() if isinstance(item, Mapping) else item for item in level)
        items = islice(chain.from_iterable(inner), MAX_METADATA_BYTES)
        if not (level := [item for item in items if isinstance(item, Mapping | list | tuple)]):
            break
    else:
        raise TooLarge(f"metadata may nest {MAX_METADATA_NESTING} deep")
    try:
        data = orjson.dumps(dict(metadata))
    except TypeError as error:
        raise InvalidInput(f"the metadata can't be stored as JSON: {error}") from None
    if len(data) > MAX_METADATA_BYTES or len(tags_of(data)) > MAX_METADATA_VALUES:
        raise TooLarge(f"metadata is limited to {MAX_METADATA_BYTES} bytes of JSON and {MAX_METADATA_VALUES} values")
    return data


def tags_of(data: bytes) -> set[int]:
    """Hash metadata into the tags that filters look for.

    One for each value that a filter can ask for. A list has each of its items, and `a.b` names a nested field.
    """
    tags, fields = set(), list(orjson.loads(data).items())
    while fields:
        name, value = fields.pop()
        if isinstance(value, dict):
            fields += [(f"{name}.{inner}", item) for inner, item in value.items()]
        elif isinstance(value, list):
            fields += [(name, item) for item in value]
        else:
            tags.add(tag_of(name, as_text(value)))
    return tags


def as_text(value: Any) -> str:
    """A value as a query string has it, so that 7, 7.0 and "7" are the same."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return orjson.dumps(value).decode() if value is None or isinstance(value, bool | float) else str(value)
