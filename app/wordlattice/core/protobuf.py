"""Walks the fields of a protocol buffer with no schema, to read a few strings from a large file."""

from collections.abc import Iterator

from wordlattice.core.errors import InvalidInput

_CUT_SHORT = "it is cut short or damaged"


def nested(message: memoryview, *path: int) -> Iterator[memoryview]:
    """The strings or inner messages that these field numbers lead to, from the outermost."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 in (0, 2):
            size, at = _varint(message, at)
            size *= key & 7 == 2
        else:
            size = 4 if key & 7 == 5 else 8
        if (at := at + size) > len(message):
            raise InvalidInput(_CUT_SHORT)
        if key == path[0] << 3 | 2:
            yield from nested(message[at - size : at], *path[1:]) if path[1:] else [message[at - size : at]]


def strings(message: memoryview, *path: int) -> list[str]:
    """The strings that these field numbers lead to."""
    return [str(value, "utf-8", "replace") for value in nested(message, *path)]


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(message[at : at + 10]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, at + place + 1
    raise InvalidInput(_CUT_SHORT)
