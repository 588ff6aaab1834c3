"""Reads the ARPA text format, as any toolkit writes it."""

import math
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Ints, Longs
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import quoted
from wordlattice.jit.compile import inner, kernel, u64
from wordlattice.jit.hashmap import extend_hash, find, intern, new_map
from wordlattice.jit.text_scan import is_space, scan_number
from wordlattice.lm.corpus import Corpus
from wordlattice.lm.filtering import sieve_for
from wordlattice.lm.ngrams import NEVER, SENTENCE_END, SENTENCE_START, THREADS, NGrams, Order

_MARKER = re.compile(rb"\\(data\\|end\\|\d{1,3}-grams:)(?=[ \t]*(?:[\r\n]|\Z))", re.IGNORECASE)
_COUNT = re.compile(rb"ngram(\d{1,3})=(\d{1,12})", re.IGNORECASE)
_LINE, _LINE_END, _FIELD = re.compile(rb"\S[^\r\n]*"), re.compile(rb"[\r\n]"), re.compile(rb"\S*")
_SENTENCE_MARKS = {SENTENCE_START.upper(): SENTENCE_START, SENTENCE_END.upper(): SENTENCE_END}
_PIECE_BYTES = 1 << 20
_NO_SPANS = np.empty((0, 2), np.int64)
FINE, WRONG_WIDTH, NOT_A_NUMBER, NOT_A_UNIGRAM, TOO_LARGE = range(5)


class _Section(NamedTuple):
    start: int = 0
    end: int = 0
    promised: int = 0
    promised_at: int = 0


def parse_arpa(data: bytes, only_for: Corpus | None = None) -> NGrams:
    """Parse an ARPA file.

    Long sections are read in pieces, on several threads. Given a text, only what that needs is kept.
    """
    sections = _sections(data)
    start, end = sections[0][:2]
    spans = np.zeros((data.count(b"\n", start, end) + data.count(b"\r", start, end) + 1, 2), np.int64)
    labels = new_map(len(spans))
    orders = [_rows(data, start, end, 1, labels, spans)]
    if not len(orders[0].cost):
        raise InvalidInput("it has no unigrams")
    words = ["", *_names(data, start + spans[spans[:, 1] > 0])]
    sift = sieve_for(only_for, words) if only_for else lambda order: Order._make(map(np.copy, order))

    def piece(length: int, bounds: tuple[int, int]) -> tuple[int, Order]:
        rows = _rows(data, *bounds, length, labels)
        return len(rows.cost), sift(rows)

    counts = [len(orders[0].cost)]
    with ThreadPoolExecutor(THREADS) as pool:
        for length, section in enumerate(sections[1:], 2):
            sizes, pieces = zip(*pool.map(partial(piece, length), pairwise(_cuts(data, section))), strict=True)
            orders.append(Order._make(map(np.concatenate, zip(*pieces, strict=True))))
            counts.append(sum(sizes))
    for length, (section, count) in enumerate(zip(sections, counts, strict=True), 1):
        if count < section.promised:
            line = _line(data, section.promised_at)
            raise InvalidInput(f"{line} promises {section.promised} {length}-grams, but the file has {count}")
    return NGrams(words, orders)


def _names(data: bytes, spans: Longs) -> Iterator[str]:
    for start, end in spans.tolist():
        try:
            name = data[start:end].decode()
        except UnicodeDecodeError:
            raise InvalidInput(f"{_line(data, start)}: it is not UTF-8 text; save it as UTF-8") from None
        yield _SENTENCE_MARKS.get(name, name)


def _rows(data: bytes, start: int, end: int, length: int, labels: Longs, spans: Longs = _NO_SPANS) -> Order:
    most = (end - start) // (2 * length + 1)  # pages that stay untouched cost no memory
    order = Order(np.empty((most + 1, length), np.int32), np.empty(most + 1), np.empty(most + 1))
    count, fault, at = read_rows(np.frombuffer(data, np.uint8)[start:end], labels, spans, *order)
    if fault:
        field = next(_FIELD.finditer(data, start + at))[0].decode(errors="replace")
        reasons = {
            WRONG_WIDTH: f"a {length}-gram is a log-probability, {length} word(s) and perhaps a back-off",
            NOT_A_NUMBER: f"{quoted(field)} is not a number",
            NOT_A_UNIGRAM: "the n-gram has a word that is not among the unigrams",
            TOO_LARGE: "its log10 weights are too large to be right",
        }
        raise InvalidInput(f"{_line(data, start + at)}: {reasons[fault]}")
    return Order._make(column[:count] for column in order)


def _cuts(data: bytes, section: _Section) -> Iterator[int]:
    yield (at := section.start)
    while found := _LINE_END.search(data, at + _PIECE_BYTES, section.end):
        yield (at := found.end())
    yield section.end


def _line(data: bytes, at: int) -> str:
    breaks = data.count(b"\n", 0, at) + data.count(b"\r", 0, at) - data.count(b"\r\n", 0, at)
    return f"line {breaks + 1}"


def _markers(data: bytes) -> Iterator[re.Match[bytes]]:
    """The lines that hold only a section's name, from \\data\\ to \\end\\."""
    at, begun = -1, False
    while (at := data.find(b"\\", at + 1)) >= 0:
        if match := _MARKER.match(data, at):
            before = data[max(at - 200, 0) : at].rstrip(b" \t").removeprefix(b"\xef\xbb\xbf")
            if before[-1:] in b"\r\n" and (begun := begun or match[1].lower() == b"data\\"):
                yield match
                if match[1].lower() == b"end\\":
                    return
    if begun:
        raise InvalidInput(f"it is cut short: it ends at {_line(data, len(data.rstrip()))} without \\end\\")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InvalidInput("it is not UTF-8 text; save it as UTF-8")
    raise InvalidInput("it is not an ARPA file: it has no \\data\\ line")


def _sections(data: bytes) -> list[_Section]:
    """One for each order."""
    markers = list(_markers(data))
    promises, listed = {}, {}
    for line in _LINE.finditer(data, markers[0].end(), markers[1].start()):
        if not (count := _COUNT.fullmatch(b"".join(line[0].split()))):
            got = quoted(line[0].decode(errors="replace").strip())
            raise InvalidInput(f"{_line(data, line.start())}: expected `ngram N=COUNT`, got {got}")
        promises[int(count[1])] = int(count[2]), line.start()
    for marker, following in pairwise(markers[1:]):
        length = int(marker[1][:-7] or 0)
        if length < 1 or length in listed:
            raise InvalidInput(f"{_line(data, marker.start())}: {marker[0].decode()} is out of place")
        listed[length] = marker.end(), following.start()
    lengths = range(1, max([1, *promises, *listed]) + 1)
    return [_Section(*listed.get(length, (0, 0)), *promises.get(length, (0, 0))) for length in lengths]


@inner
def _skip(text: Bytes, at: int) -> int:
    """To the next field, or to the end of the line."""
    while at < len(text) and is_space(text[u64(at)]) and text[u64(at)] != 10 and text[u64(at)] != 13:
        at += 1
    return at


@kernel
def read_rows(
    text: Bytes, labels: Longs, spans: Longs, words: Ints, cost: Doubles, backoff: Doubles
) -> tuple[int, int, int]:
    """Parse lines of n-grams from `text` into `words` (n-gram x position), `cost` and `backoff`.

    Returns how many rows were read, what was wrong with the next one, and where. `labels` maps the hash of a word to
    its label. Unigrams are added to it, and their places in the text to `spans`.
    """
    length, rows, known, at = words.shape[1], 0, 0, 0
    while True:
        while at < len(text) and is_space(text[u64(at)]):
            at += 1
        if at == len(text):
            return rows, FINE, at
        line = at
        at, probability = scan_number(text, at)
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
            at, weight = scan_number(text, at)
            if np.isnan(weight):
                return rows, NOT_A_NUMBER, start
            at = _skip(text, at)
            if at < len(text) and not is_space(text[at]):
                return rows, WRONG_WIDTH, line
        if probability > 1 or weight > 1000:
            return rows, TOO_LARGE, line
        cost[rows], backoff[rows] = min(-math.log(10) * probability, NEVER), min(-math.log(10) * weight, NEVER)
        rows += 1
