"""Gives each phone of a graph its neighbours: composition with Kaldi's context transducer."""

import numpy as np

from wordlattice.core.arrays import Floats, Ints, Longs, with_capacity
from wordlattice.core.errors import TooLarge
from wordlattice.fst.fst import Fst, FstArcs
from wordlattice.fst.ops import Pairings, arcs_of, emit, product, reach, transducer, with_states
from wordlattice.jit.compile import kernel
from wordlattice.jit.hashmap import intern, new_map


def add_context(fst: Fst, width: int, centre: int, max_arcs: int) -> tuple[Fst, Ints]:
    """Compose a graph over phones with the context transducer C, as Kaldi's `fstcomposecontext` does.

    A graph whose input label k stands for row k - 1 of the windows. In those, 0 lies beyond the utterance. A phone is
    read only once the phones after it are known, so outputs come early by that many phones.
    """
    edge = int(fst.arcs["input"].max(initial=0)) + 1  # read past the end, to bring out the last phones
    base, count, ahead = edge + 1, len(fst.final), width - 1 - centre
    if base**width >= 1 << 62:
        raise TooLarge(f"a context of {width} phones is too wide for {edge} phones")
    if ahead:
        ends, beyond = np.flatnonzero(fst.final < np.inf), count + np.arange(ahead - 1)
        final = np.append(with_states(fst.final[:0], count + ahead - 1), 0)
        closing = (ends, edge, 0, fst.final[ends], count), (beyond, edge, 0, 0, beyond + 1)
        fst = transducer(fst.start, final, arcs_of(fst), *closing)

    def attempt(capacity: int) -> tuple[Fst, Longs] | None:
        known, codes = new_map(capacity), np.zeros(capacity + 1, np.int64)
        result = product(fst, _slide, (base, base ** (width - 1), base**ahead, known, codes), max_arcs)
        return (result, codes) if codes[0] < capacity else None

    result, codes = with_capacity(attempt, min(base**width, 4 * len(fst.arcs) + 1024), factor=4)
    windows = codes[1 : codes[0] + 1, None] // base ** np.arange(width - 1, -1, -1) % base
    return result, np.where(windows == edge, 0, windows).astype(np.int32)


@kernel
def _slide(
    start: int,
    final: Floats,
    first: Longs,
    arcs: FstArcs,
    base: int,
    histories: int,
    centre: int,
    known: Longs,
    codes: Longs,
    seen: Longs,
    pairings: Pairings,
    sources: Ints,
    made: FstArcs,
) -> tuple[int, int]:
    """The walk of `product` that slides a window over the phones.

    A state remembers all but one of a window's phones, as digits. `codes` are a count and then the windows.
    """
    _, states = reach(seen, pairings, 0, start, 0)
    source = count = 0
    while source < states:
        state, history = pairings[source].state, pairings[source].memory
        pairings[source].final, degree = final[state], first[state + 1] - first[state]
        if states + degree > len(pairings) or count + degree > len(made):
            return 0, count
        for arc in arcs[first[state] : first[state + 1]]:
            label, onward = 0, history
            if arc.input:
                code = history * base + arc.input
                onward = code % histories
                if code // centre % base and codes[0] + 1 < len(codes):
                    label = intern(known, code, codes[0] + 1)
                    codes[0], codes[label] = max(codes[0], label), code
            target, states = reach(seen, pairings, states, arc.target, onward)
            count = emit(sources, made, count, source, label, arc.output, arc.weight, target)
        source += 1
    return states, count
