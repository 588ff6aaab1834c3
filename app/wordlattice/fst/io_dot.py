"""An acceptor in Graphviz's DOT language."""

import math
from collections import defaultdict

from wordlattice.fst.fst import Acceptor

_MOST_LISTED = 20


def to_dot(acceptor: Acceptor) -> str:
    """Draw an acceptor in Graphviz's DOT language, as `fstdraw` does.

    Arcs between the same two states share one arrow. A word's probability follows it, unless that is 1.
    """
    lines = ["digraph grammar {", "  rankdir=LR; node [shape=circle];", "  start [shape=point]; start -> 0;"]
    for state, cost in enumerate(acceptor.final.tolist()):
        if cost < math.inf:
            lines.append(f'  {state} [shape=doublecircle, label="{_weighted(str(state), cost)}"];')
    arrows = defaultdict(list)
    for source, target, label, cost in acceptor.arcs.tolist():
        arrows[source, target].append((cost, acceptor.words[label] or "\N{GREEK SMALL LETTER EPSILON}"))
    for (source, target), words in arrows.items():
        listed = [_weighted(word, cost) for cost, word in sorted(words)[:_MOST_LISTED]]
        if len(words) > _MOST_LISTED:
            listed.append(f"and {len(words) - _MOST_LISTED} more")
        text = "\\n".join(listed)
        lines.append(f'  {source} -> {target} [label="{text}"];')
    return "\n".join([*lines, "}", ""])


def _weighted(text: str, cost: float) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return escaped if abs(cost) < 5e-4 else f"{escaped} / {math.exp(-max(cost, -700)):.3g}"
