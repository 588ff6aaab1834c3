"""The frame loop: expand, admit, close."""

from wordlattice.core.arrays import Floats
from wordlattice.core.jit import f32, inner, kernel, u64
from wordlattice.graph.graph import Graph
from wordlattice.lm.context import Context
from wordlattice.search.admission import admit
from wordlattice.search.closure import close
from wordlattice.search.cutoffs import FAR, count_within
from wordlattice.search.expansion import expand, plenty
from wordlattice.search.rules import Rules
from wordlattice.search.tokens import home_slot, token_for
from wordlattice.search.workspace import Workspace

ARCS_PER_FRAME = 100_000
"""The work that a search earns with each frame."""
_GUESS_MARGIN = f32(3)


@inner
def _read_frame(graph: Graph, context: Context, rules: Rules, work: Workspace, row: Floats) -> None:
    """Make the tokens that read the row, or mark the search dead.

    While `min_active` holds the beam open, the cutoff is guessed to be the last one plus a blank, which is about what
    the tokens that just wait will cost. If that gives too few candidates, all are listed.
    """
    progress, cheapest = work.progress[0], FAR
    for column in range(u64(len(row))):
        work.scaled[column] = -rules.acoustic_scale * row[column]
        cheapest = min(cheapest, work.scaled[column])
    reach = -FAR
    if progress.width > rules.beam + f32(1e-3):
        reach = min(progress.width + work.scaled[rules.blank] + _GUESS_MARGIN, FAR) if rules.blank >= 0 else FAR
    while True:
        count, best = expand(graph, context, rules, work, cheapest, reach)
        listed_to = max(best + rules.beam, reach)
        if reach == FAR or (best < FAR and count_within(work.costs, count, listed_to) >= plenty(rules)):
            break
        reach = FAR
    if best == FAR:
        progress.dead = True
    else:
        progress.width = admit(graph, rules, work, row, count, best)


@inner
def _run(graph: Graph, context: Context, rules: Rules, work: Workspace, scores: Floats, links: int, arcs: int) -> int:
    progress, row = work.progress[0], 0
    while progress.tokens == 0 or (row < len(scores) and progress.links < links and arcs > 0):
        before = progress.credit
        if progress.tokens == 0:
            lm, hint = context.lm.start, context.hints.automaton.start
            start = token_for(work, home_slot(work, graph.start, lm, hint), graph.start, lm, hint, 1)
            work.tokens[start].cost, progress.width = 0, FAR
        else:
            _read_frame(graph, context, rules, work, scores[row])
            if progress.dead:
                break
            row += 1
        close(graph, context, rules, work, progress.width)
        arcs -= before - progress.credit + scores.shape[1]
        progress.credit += ARCS_PER_FRAME
        if progress.credit < 0:
            progress.active = max(1, progress.active - (progress.active >> 2) - 1)
        else:
            progress.active = min(rules.max_active, progress.active + (progress.active >> 3) + 1)
    return row


@kernel
def run_frames(
    graph: Graph, context: Context, rules: Rules, work: Workspace, scores: Floats, links: int, arcs: int
) -> int:
    """Read rows of scores until they end, there are so many links, or so many arcs were examined.

    Returns the number of rows read. The first call also opens the search.
    """
    return _run(graph, context, rules, work, scores, links, arcs)
