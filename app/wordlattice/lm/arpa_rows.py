"""The n-gram lines of an ARPA file, straight from bytes to arrays."""

import math

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Ints, Longs
from wordlattice.core.fields import is_space
from wordlattice.core.hashing import extend_hash, find, intern
from wordlattice.core.jit import i64, inner, kernel, u64
from wordlattice.lm.ngrams import NEVER

FINE, WRONG_WIDTH, NOT_A_NUMBER, NOT_A_UNIGRAM, TOO_LARGE = range(5)

_POWERS = 10.0 ** np.arange(23)
_INFINITY = np.frombuffer(b"infinity", np.uint8)


@inner
def _skip(text: Bytes, at: int) -> int:
    """To the next field, or to the end of the line."""
    while at < len(text) and is_space(text[u64(at)]) and text[u64(at)] != 10 and text[u64(at)] != 13:
        at += 1
    return at


@inner
def _digits(text: Bytes, at: int, value: float) -> tuple[int, float]:
    while at < len(text) and 48 <= text[u64(at)] <= 57:
        at, value = at + 1, 10 * value + (text[u64(at)] - 48)
    return at, value


@inner
def _sign(text: Bytes, at: int) -> tuple[int, float]:
    if at < len(text) and (text[at] == 45 or text[at] == 43):
        return at + 1, 44.0 - text[at]
    return at, 1.0


@inner
def _number(text: Bytes, at: int) -> tuple[int, float]:
    """Where the field ends, and its value. NaN if it is no number."""
    start, sign = _sign(text, at)
    at, value = _digits(text, start, 0.0)
    digits, power = at - start, 0.0
    if at < len(text) and text[at] == 46:
        point = at + 1
        at, value = _digits(text, point, value)
        digits, power = digits + at - point, float(point - at)
    if digits and at < len(text) and text[at] | 32 == 101:
        mark, direction = _sign(text, at + 1)
        at, exponent = _digits(text, mark, 0.0)
        power += direction * exponent if at > mark else np.nan
    if at == start:
        while at < len(text) and at - start < len(_INFINITY) and text[at] | 32 == _INFINITY[at - start]:
            at += 1
        digits, value = i64(at - start == 3 or at - start == len(_INFINITY)), np.inf
    if not digits or (at < len(text) and not is_space(text[at])):
        return at, np.nan
    return at, sign * (value / _POWERS[i64(-power)] if -len(_POWERS) < power <= 0 else value * 10.0**power)


@kernel
def read_rows(
    text: Bytes, labels: Longs, spans: Longs, words: Ints, cost: Doubles, backoff: Doubles
) -> tuple[int, int, int]:
    """Returns how many rows were read, what was wrong with the next one, and where.

    `labels` maps the hash of a word to its label. Unigrams are added to it, and their places in the text to `spans`.
    """
    length, rows, known, at = words.shape[1], 0, 0, 0
    while True:
        while at < len(text) and is_space(text[u64(at)]):
            at += 1
        if at == len(text):
            return rows, FINE, at
        line = at
        at, probability = _number(text, at)
        if np.isnan(probability):
            return rows, NOT_A_NUMBER, line
        for position in range(length):
            at = start = _skip(text, at)
            key = 0
            while at < len(text) and not is_space(text[u64(at)]):
                key, at = extend_hash(key, text[u64(at)]), at + 1
            if at == start:
                return rows, WRONG_WIDTH, line
            if length == 1 and intern(labels, key, known + 1) > known:
                spans[known, 0], spans[known, 1], known = start, at, known + 1
            words[rows, position] = find(labels, key)
            if words[rows, position] < 0:
                return rows, NOT_A_UNIGRAM, line
        at = start = _skip(text, at)
        weight = 0.0
        if at < len(text) and not is_space(text[at]):
            at, weight = _number(text, at)
            if np.isnan(weight):
                return rows, NOT_A_NUMBER, start
            at = _skip(text, at)
            if at < len(text) and not is_space(text[at]):
                return rows, WRONG_WIDTH, line
        if probability > 1 or weight > 1000:
            return rows, TOO_LARGE, line
        cost[rows], backoff[rows] = min(-math.log(10) * probability, NEVER), min(-math.log(10) * weight, NEVER)
        rows += 1
