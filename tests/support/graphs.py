"""Small graphs, and search settings that prune nothing."""

from support.folders import write_model
from wordlattice.decoder.options import SearchOptions

WIDE = SearchOptions(beam=1e4, lattice_beam=1e4)


def model_of(folder, arcs, finals, columns=3, word_labels="end"):
    lines = [f"{s} {t} {'<eps>' if c is None else f'u{c}'} {w or '<eps>'} {weight}" for s, t, c, w, weight in arcs]
    graph = "\n".join(lines + [f"{state} {weight}" for state, weight in finals.items()])
    files = {"g.txt": graph, "units.txt": "".join(f"u{column}\n" for column in range(columns))}
    return write_model(folder, files, graph="g.txt", units="units.txt", labels="names", word_labels=word_labels)


def fork(count):
    """Paths that never meet. The later a path's word, the worse it starts and the better it ends."""
    arcs = [(0, n, 0, f"w{n}", n) for n in range(1, count + 1)] + [(n, n, 0, None, 0) for n in range(1, count + 1)]
    return arcs, {n: -2 * n for n in range(1, count + 1)}
