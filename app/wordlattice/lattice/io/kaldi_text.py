"""Kaldi's text lattices.

A compact arc is `source target word [graph,acoustic,label_label...]`, another `source target input word
[graph,acoustic]`, and a final state `state [weight]`. Words may be numbers or names.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from wordlattice.core.arrays import Bytes, Doubles, Ints, Longs, offsets_of, readonly
from wordlattice.core.errors import InvalidInput
from wordlattice.core.text import decode_text, quoted
from wordlattice.jit.compile import inner, kernel
from wordlattice.jit.text_scan import is_space, line_end, read_number, read_whole, split_line
from wordlattice.lattice.io.raw import END, EmptyLattice, RawLattice, check_arc_count
from wordlattice.lattice.lattice import Lattice

_SOURCE, _TARGET, _LABEL, _LENGTH, _NAME_START, _NAME_END, _COLUMNS = range(7)
_COMMA, _UNDERSCORE, _HASH = b",_#"
_EPSILONS = ("<eps>", "<epsilon>")


def entries(data: bytes | memoryview) -> Iterator[tuple[str, Callable[[], tuple[RawLattice, bool]]]]:
    """Each lattice's key, and how to read it and learn whether it is compact."""
    text, at = readonly(np.frombuffer(data, np.uint8)), 3 * (data[:3] == b"\xef\xbb\xbf")
    while True:
        key_start, key_end, at, lines = _next_entry(text, at)
        if key_end == key_start and not lines:
            return
        yield bytes(data[key_start:key_end]).decode(errors="replace"), partial(_read, text[:at], key_end, lines)


def _read(text: Bytes, start: int, lines: int) -> tuple[RawLattice, bool]:
    check_arc_count(lines)
    if not lines:
        raise EmptyLattice("the lattice is empty: it has no arcs and no final state")
    rows, costs = np.zeros((_COLUMNS, lines), np.int64), np.zeros((2, lines))
    units = np.empty((len(text) - start) // 2 + 1, np.int32)
    fault, compact = _parse(text, start, rows, costs, units)
    if fault >= 0:
        before, line = text[:fault].tobytes(), (text[fault : fault + 200].tobytes().splitlines() or [b""])[0]
        raise InvalidInput(
            f"line {len((before + b'.').splitlines())} of the lattice is {quoted(line.decode(errors='replace'))}; "
            "expected our JSON, HTK SLF, or Kaldi's `source target word graph,acoustic,frames`"
        )
    source, target, label, length = rows[:_NAME_START]
    names = None
    if np.any(label < 0):
        table, view = dict.fromkeys(("", *_EPSILONS), 0), text.data
        spans = zip(*rows[_NAME_START:].tolist(), strict=True)
        label = np.array([table.setdefault(decode_text(bytes(view[a:b])), len(table)) for a, b in spans])
        names = list(table)
    return RawLattice(
        start=int(source[0]),
        source=source,
        target=target,
        label=label,
        graph_cost=costs[0],
        acoustic_cost=costs[1],
        length=length,
        names=names,
        units=units[: length.sum()],
    ), compact


@kernel
def _next_entry(text: Bytes, at: int) -> tuple[int, int, int, int]:
    """Where the next lattice's key starts and ends, where the lattice ends, and how many lines it has.

    A key is a line of one field. If that is a number, it comes first, or between an empty line and state 0.
    """
    fields = np.empty((2, 2), np.int64)
    key_start, key_end, lines, after_gap = at, at, 0, False
    while at < len(text):
        end = line_end(text, at)
        count = split_line(text, at, end, fields)
        if count and text[fields[0, 0]] != _HASH:
            is_key = count == 1 and (read_whole(text, fields[0, 0], fields[0, 1]) < 0 or key_end + lines == key_start)
            if count == 1 and after_gap and not is_key:
                ahead = end
                while ahead < len(text) and is_space(text[ahead]):
                    ahead += 1
                is_key = ahead + 1 < len(text) and text[ahead] == ord("0") and is_space(text[ahead + 1])
            if not is_key:
                lines += 1
            elif lines or (after_gap and key_end > key_start):
                break
            else:
                key_start, key_end = fields[0, 0], fields[0, 1]
        at, after_gap = end, count == 0
    return key_start, key_end, at, lines


@inner
def _read_weight(text: Bytes, at: int, end: int, costs: Doubles, row: int, units: Ints, used: int) -> int:
    """The new number of units, or -1."""
    for part in range(2):
        stop = at
        while stop < end and text[stop] != _COMMA:
            stop += 1
        costs[part, row] = read_number(text, at, stop) if at <= end else 0.0
        if np.isnan(costs[part, row]):
            return -1
        at = stop + 1
    while at < end:
        stop = at
        while stop < end and text[stop] != _UNDERSCORE:
            stop += 1
        units[used], at = read_whole(text, at, stop), stop + 1
        if units[used] < 0:
            return -1
        used += 1
    return used


@kernel
def _parse(text: Bytes, at: int, rows: Longs, costs: Doubles, units: Ints) -> tuple[int, bool]:
    """Parse lines of arcs from byte `at` into `rows` (column x line), `costs` and the frames' `units`.

    Where the first bad line starts, or -1; and whether the lattice is compact.
    """
    fields, row, used, compact = np.empty((6, 2), np.int64), 0, 0, True
    while at < len(text):
        end = line_end(text, at)
        count = split_line(text, at, end, fields)
        if count and text[fields[0, 0]] != _HASH:
            first, word = used, 2
            if count == 5 or (count == 4 and not (text[fields[3, 0] : fields[3, 1]] == _COMMA).any()):
                compact, word, units[used] = False, 3, read_whole(text, fields[2, 0], fields[2, 1])
                if units[used] < 0:
                    return at, compact
                used += units[used] > 0
            rows[_SOURCE, row], rows[_TARGET, row] = read_whole(text, fields[0, 0], fields[0, 1]), END
            if count > 2:
                rows[_TARGET, row] = read_whole(text, fields[1, 0], fields[1, 1])
                rows[_LABEL, row] = read_whole(text, fields[word, 0], fields[word, 1])
                rows[_NAME_START, row], rows[_NAME_END, row] = fields[word, 0], fields[word, 1]
            if count == 2 or count == word + 2:
                used = _read_weight(text, fields[count - 1, 0], fields[count - 1, 1], costs, row, units, used)
            if count > 5 or used < 0 or rows[_SOURCE, row] < 0 or (count > 2 and rows[_TARGET, row] < 0):
                return at, compact
            rows[_LENGTH, row], row = used - first, row + 1
        at = end
    return -1, compact


def write(key: str, lattice: Lattice, label: Longs, length: Longs, units: Ints) -> bytes:
    """Write one compact lattice."""
    used, place = np.unique(units, return_inverse=True)
    frames, offsets = np.array(list(map(str, used.tolist())), object)[place].tolist(), offsets_of(length).tolist()
    columns = (lattice.source, lattice.target, label, lattice.graph_cost, lattice.acoustic_cost)
    lines = [
        f"{source}\t{target}\t{word}\t{graph:.8g},{acoustic:.8g},{'_'.join(frames[start:end])}\n"
        for source, target, word, graph, acoustic, start, end in zip(
            *(column.tolist() for column in columns), offsets, offsets[1:], strict=False
        )
    ]
    return f"{key} \n{''.join(lines)}{len(lattice.frame) - 1}\t0,0,\n\n".encode()
