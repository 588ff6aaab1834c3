"""Names and metadata, as users give them. A number keeps all its digits: one too long for a float is a `Decimal`."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import orjson

from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.text import composed, quoted
from wordlattice.kws.terms import hashed

MAX_METADATA_BYTES, MAX_METADATA_VALUES, MAX_ID_LENGTH = 65_536, 1000, 500
MAX_METADATA_NESTING = 20
NUMBER, NUMERAL, NUMERAL_VALUE, TEXT = b"n", b"e", b"m", b"s"
"""The first byte of a stored value. A string of digits is there twice: as it is written, and by its value."""
_LONGEST_VALUE = 240
_INDEX_NAME = re.compile(r"\w[\w.-]{0,99}")
_RECORDING_ID = re.compile(rf"[^\x00-\x1f\x7f\ud800-\udfff\ufffd]{{1,{MAX_ID_LENGTH}}}")
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,8})?")
_MAY_ROUND = re.compile(rb"[0-9.]{16}|[0-9][eE][-+]?[0-9]{3}")
_TOO_LARGE = f"metadata is limited to {MAX_METADATA_BYTES} bytes of JSON and {MAX_METADATA_VALUES} values"


def is_id(text: str) -> bool:
    """Whether a recording can have this id."""
    return _RECORDING_ID.fullmatch(text) is not None


def check_names(index: str, recording: str | None = None) -> None:
    """Refuse an index's name, or a recording's id, that can't be stored."""
    if not _INDEX_NAME.fullmatch(index):
        raise InvalidInput(f"an index's name is up to 100 letters, digits, `_`, `-` and `.`, and not {quoted(index)}")
    if recording is not None and not is_id(recording):
        raise InvalidInput(f"a recording's id is 1 to {MAX_ID_LENGTH} characters of UTF-8, with no control character")


def decoded(data: bytes) -> Any:
    """Read JSON without rounding any number. Raises `ValueError` if it is malformed."""
    if not _MAY_ROUND.search(data):
        return orjson.loads(data)
    try:
        return json.loads(data, parse_int=number_of, parse_float=number_of, parse_constant=number_of)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def unrounded(metadata: Any, body: bytes) -> Any:
    """The `metadata` that was parsed from a JSON body, or its exact text if that may have rounded a number."""
    if not isinstance(metadata, dict) or not _MAY_ROUND.search(body):
        return metadata
    with suppress(orjson.JSONEncodeError):  # it nests too deeply, and will be refused
        if not re.search(rb"[0-9.]{16}|[0-9]e", orjson.dumps(metadata)):
            return metadata
        with suppress(ValueError, RecursionError):
            return as_json(json.loads(body, parse_int=Decimal, parse_float=Decimal)["metadata"]).decode()
    return metadata


def number_of(text: str) -> int | float | Decimal:
    """A JSON number as the plainest type that holds it exactly. Raises `ValueError` for any other text."""
    if not (parts := _JSON_NUMBER.fullmatch(text)):
        raise ValueError(f"{quoted(text)} is not a number that can be stored")
    exact = Decimal(text)
    if not parts[2] and not parts[3]:
        return int(exact) if -(1 << 63) <= exact < 1 << 64 else exact
    return float(text) if Decimal(repr(float(text))) == exact else exact


def as_json(value: Any) -> bytes:
    """Write anything that holds metadata as JSON."""
    return orjson.dumps(value, default=_exactly)


def _exactly(value: Any) -> orjson.Fragment:
    if isinstance(value, Decimal) and value.is_finite():
        return orjson.Fragment(str(value))
    raise TypeError(f"{type(value).__name__} is no type of JSON")


def encoded(metadata: Mapping[str, Any]) -> bytes:
    """Check metadata against its limits, and return it as JSON."""
    if not metadata:
        return b"{}"
    room = MAX_METADATA_BYTES

    def checked(value: Any, depth: int) -> Any:
        nonlocal room
        if (room := room - 1) < 0:
            raise TooLarge(_TOO_LARGE)
        if isinstance(value, Mapping | list | tuple) and depth == MAX_METADATA_NESTING:
            raise TooLarge(f"metadata may nest {MAX_METADATA_NESTING} deep")
        if isinstance(value, Mapping):
            return {name: checked(item, depth + 1) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [checked(item, depth + 1) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            raise InvalidInput(f"the metadata can't be stored as JSON: it holds {value}")
        return Decimal(value) if isinstance(value, int) and value.bit_length() > 63 else value

    try:
        data = as_json(checked(metadata, 0))
        if len(data) > MAX_METADATA_BYTES or len(set(_leaves(data))) > MAX_METADATA_VALUES:
            raise TooLarge(_TOO_LARGE)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"the metadata can't be stored as JSON: {error}") from None
    return data


def field_values(data: bytes) -> set[tuple[int, bytes]]:
    """What filters can find in metadata: the hash of each field's name, with each of its values as it is stored."""
    values = set()
    for field, value in _leaves(data):
        if not isinstance(value, str):
            values.add((field, NUMBER + sortable_number(value)))
        elif is_numeral(value):
            values |= {
                (field, NUMERAL + sortable_text(value)),
                (field, NUMERAL_VALUE + sortable_number(Decimal(value))),
            }
        else:
            values.add((field, TEXT + sortable_text(value)))
    return values


def _leaves(data: bytes) -> Iterator[tuple[int, str | Decimal]]:
    """A list has each of its items, and `a.b` names a nested field."""
    fields = list(decoded(data).items())
    while fields:
        name, value = fields.pop()
        if isinstance(value, dict):
            fields += [(f"{name}.{inner}", item) for inner, item in value.items()]
        elif isinstance(value, list):
            fields += [(name, item) for item in value]
        else:
            yield hashed(name), as_text(value) if isinstance(value, str | bool | None) else Decimal(str(value))


def is_numeral(text: str) -> bool:
    """Whether text is a number as JSON writes one."""
    return _JSON_NUMBER.fullmatch(text) is not None


def as_text(value: Any) -> str:
    """A value as a query string has it, so that 7, 7.0 and "7" are the same."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1 << 53:
        value = int(value)
    return orjson.dumps(value).decode() if value is None or isinstance(value, bool | float) else str(value)


def sortable_text(text: str) -> bytes:
    """Bytes that sort as text does, by code point."""
    return _shortened(composed(text).encode(errors="replace"))


def sortable_number(number: Decimal) -> bytes:
    """Bytes that sort as numbers do: the sign, the exponent and the digits, all turned round for a negative one."""
    if not number:
        return b"\1"
    digits = bytes(digit + 1 for digit in number.as_tuple().digits).rstrip(b"\1")
    size = (number.adjusted() + (1 << 31)).to_bytes(4) + _shortened(digits) + b"\0"
    return b"\2" + size if number > 0 else b"\0" + bytes(255 - byte for byte in size)


def _shortened(data: bytes) -> bytes:
    """A long value ends in a hash, so that it still equals only itself."""
    if len(data) <= _LONGEST_VALUE:
        return data
    return data[:_LONGEST_VALUE] + hashed(data.hex()).to_bytes(8, signed=True)
