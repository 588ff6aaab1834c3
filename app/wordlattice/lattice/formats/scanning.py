"""Lines, fields and numbers in text, for use inside kernels."""

import numpy as np

from wordlattice.core.arrays import Bytes, Longs
from wordlattice.core.fields import is_space
from wordlattice.core.jit import i64, inner
from wordlattice.core.symbols import MAX_LABEL

_ZERO, _PLUS, _MINUS, _POINT, _CR, _LF = b"0+-.\r\n"
_LOWER_CASE = 32
_INFINITY = tuple(b"infinity")
_POWERS = 10.0 ** np.arange(309)


@inner
def line_end(text: Bytes, at: int) -> int:
    """Where the next line starts."""
    while at < len(text) and text[at] != _LF and text[at] != _CR:
        at += 1
    return min(at + 1 + (at + 1 < len(text) and text[at] == _CR and text[at + 1] == _LF), len(text))


@inner
def split_line(text: Bytes, at: int, end: int, fields: Longs) -> int:
    """Write where each field starts and ends, as far as there is room, and return how many were written."""
    count = 0
    while count < len(fields):
        while at < end and is_space(text[at]):
            at += 1
        if at == end:
            break
        fields[count, 0] = at
        while at < end and not is_space(text[at]):
            at += 1
        fields[count, 1], count = at, count + 1
    return count


@inner
def read_whole(text: Bytes, at: int, end: int) -> int:
    """A whole number up to `MAX_LABEL`, or -1."""
    value = 0
    for position in range(at, end):
        digit = i64(text[position]) - _ZERO
        value = 10 * value + digit
        if not 0 <= digit <= 9 or value > MAX_LABEL:
            return -1
    return value if end > at else -1


@inner
def read_number(text: Bytes, at: int, end: int) -> float:
    """A decimal number or infinity, to within a few units in the last place; or NaN."""
    sign = -1.0 if at < end and text[at] == _MINUS else 1.0
    at += at < end and (text[at] == _MINUS or text[at] == _PLUS)
    letters = 0
    while letters < min(end - at, len(_INFINITY)) and text[at + letters] | _LOWER_CASE == _INFINITY[letters]:
        letters += 1
    if letters:
        return sign * np.inf if letters == end - at and letters in (3, 8) else np.nan
    value, digits, exponent, fraction = 0.0, 0, 0, False
    while at < end and (_ZERO <= text[at] <= _ZERO + 9 or (text[at] == _POINT and not fraction)):
        if text[at] == _POINT:
            fraction = True
        elif value < 1e18:
            value, digits, exponent = 10 * value + (text[at] - _ZERO), digits + 1, exponent - fraction
        else:
            exponent += not fraction
        at += 1
    if at + 1 < end and text[at] | _LOWER_CASE == ord("e"):
        negative = text[at + 1] == _MINUS
        power = read_whole(text, at + 1 + (negative or text[at + 1] == _PLUS), end)
        exponent, at = exponent + (-power if negative else power), end if power >= 0 else at
    if at < end or not digits:
        return np.nan
    scale = _POWERS[min(abs(exponent), len(_POWERS) - 1)]
    return sign * (value * scale if exponent > 0 else value / scale)
