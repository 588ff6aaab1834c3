"""Look-ahead tables, by brute force."""

import numpy as np

from wordlattice.core.arrays import offsets_of
from wordlattice.fst.compose_lookahead import Reach

END = 9


def reach_of(arcs, finals):
    labels = [{END} if state in finals else set() for state in range(max(max(arc[:2]) for arc in arcs) + 1)]
    for _ in labels:
        for source, target, _, word, _ in arcs:
            labels[source] |= {word} if word else labels[target]
    intervals = [(label, label + 1) for some in labels for label in sorted(some)]
    return Reach(offsets_of(list(map(len, labels))), np.array(intervals, np.int32), END)
