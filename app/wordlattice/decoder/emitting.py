"""A frame's first step: lists the arcs out of the live tokens with their costs, and touches no table."""

from wordlattice.decoder.arc_costs import SearchParams, advance_of, arc_cost, lm_and_bias_cost
from wordlattice.decoder.beam_cutoff import FAR, cutoff_for, cutoff_past, just_below, pick_between
from wordlattice.decoder.shortlist import arcs_reading, shortlist_to
from wordlattice.decoder.workspace import BUNDLES, Workspace
from wordlattice.fst.decoding_graph import SORTED, SPELL, Graph
from wordlattice.jit.compile import f32, i64, inner, u64
from wordlattice.jit.intrinsics import LANES, count_ones, lanes_between, prefetch
from wordlattice.lm.backoff_fsa import BackoffFsa, home_entry
from wordlattice.lm.on_the_fly import OnTheFlyLm

_ARCS_PER_LOOKUP = 4  # listing so many arcs takes as long as finding one by its column
_GUESSES = 8


@inner
def _thin_out(work: Workspace, count: int, best: float) -> int:
    """Make room in a full list of candidates by keeping the better half."""
    half, kept = len(work.costs) // 2, 0
    cutoff = cutoff_for(work.costs, count, just_below(best), FAR, half)
    for at in range(count):
        if work.costs[at] <= cutoff and kept < half:
            work.costs[kept], work.candidates[kept] = work.costs[at], work.candidates[at]
            work.contexts[kept, 0], work.contexts[kept, 1] = work.contexts[at, 0], work.contexts[at, 1]
            kept += 1
    work.progress[0].narrowed = True
    return kept


@inner
def _add_bundle(work: Workspace, bundles: int, source: int, first: int, present: int, wanted: int) -> int:
    bundle = work.bundles[bundles]
    bundle.source, bundle.first, bundle.present, bundle.wanted = source, first, present, wanted
    return bundles + u64(wanted != 0)


@inner
def _add_run(work: Workspace, bundles: int, source: int, first: int, size: int) -> int:
    """Add a bundle of consecutive arcs, 1 to LANES of them."""
    every = ~u64(0) >> (u64(LANES) - size)
    return _add_bundle(work, bundles, source, first, every, every)


@inner
def _list_arcs(graph: Graph, work: Workspace, bundles: int, count: int) -> int:
    """Add the bundles' candidates without reading their arcs.

    A loop whose length can't be predicted costs more than a few needless writes, so they are written four at a time.
    """
    for at in range(bundles):
        bundle = work.bundles[at]
        source, first, present, wanted = bundle.source, u64(bundle.first), bundle.present, bundle.wanted
        place, count = count, count + count_ones(wanted)
        while True:
            for _ in range(4):
                number = first + count_ones(present & (wanted - u64(1)) & ~wanted)
                prefetch(graph.arcs, number)
                work.candidates[place].source, work.candidates[place].arc = source, number
                place, wanted = place + u64(1), wanted & (wanted - u64(1))
            if not wanted:
                break
    return count


@inner
def _score_candidates(
    graph: Graph,
    on_the_fly: OnTheFlyLm,
    params: SearchParams,
    work: Workspace,
    begin: int,
    end: int,
    next_cutoff: float,
) -> tuple[int, float]:
    """Find the costs of a run of candidates. Returns where the run now ends, and its best cost."""
    best = FAR
    for at in range(begin, end):
        token, arc = work.tokens[work.candidates[at].source], graph.arcs[work.candidates[at].arc]
        work.costs[at] = cost = token.cost + arc_cost(params, arc) + work.scaled[u64(arc.column)]
        best = min(best, cost)
    if params.has_lm:
        return _add_lm_costs(graph, on_the_fly, params, work, begin, end, next_cutoff)
    return end, best


@inner
def _add_lm_costs(
    graph: Graph,
    on_the_fly: OnTheFlyLm,
    params: SearchParams,
    work: Workspace,
    begin: int,
    end: int,
    next_cutoff: float,
) -> tuple[int, float]:
    """Drop the hopeless candidates, and consult the automata for those of the rest that need it."""
    count, asking, spelled_hints = begin, u64(0), len(on_the_fly.hints.letters) > 0
    most_reach = f32(params.graph_scale * on_the_fly.hints.most_reach)
    for pick in range(pick_between(work, i64(begin), i64(end), -FAR, next_cutoff + most_reach)):
        at = work.picks[pick].candidate
        source, number = work.candidates[at].source, work.candidates[at].arc
        work.costs[count], work.candidates[count].source, work.candidates[count].arc = work.costs[at], source, number
        work.contexts[count, 0], work.contexts[count, 1] = work.tokens[source].lm, work.tokens[source].hint
        work.picks[asking].candidate, output = count, graph.arcs[number].output
        count, asking = count + u64(1), asking + u64((output != 0) & ((output != SPELL) | spelled_hints))
    for pick in work.picks[:asking]:
        output = graph.arcs[work.candidates[pick.candidate].arc].output
        if output > 0 and output != on_the_fly.spelled_label:
            _fetch_ngrams(on_the_fly.lm, work.contexts[pick.candidate, 0], output)
    for pick in work.picks[:asking]:
        at = pick.candidate
        arc, lm, hint = graph.arcs[work.candidates[at].arc], i64(work.contexts[at, 0]), i64(work.contexts[at, 1])
        lm_cost, hint_cost, work.contexts[at, 0], work.contexts[at, 1] = lm_and_bias_cost(
            on_the_fly, arc.output, arc.column, lm, hint
        )
        work.costs[at] += params.graph_scale * (lm_cost + hint_cost)
    best = FAR
    for at in range(begin, count):
        best = min(best, work.costs[at])
    return count, best


@inner
def _fetch_ngrams(lm: BackoffFsa, state: int, word: int) -> None:
    """Start loading the entries that `follow` may look at."""
    while True:
        prefetch(lm.entries, home_entry(lm, state, word))
        if state == 0:
            return
        state = lm.backoffs[state].target


@inner
def _survivors(params: SearchParams, work: Workspace) -> tuple[int, float]:
    """Where the newest frame's best token is, and the worst cost that may go on."""
    progress, leader, best = work.progress[0], u64(0), FAR
    frontier, tokens = u64(progress.frontier), progress.tokens - progress.frontier
    for at in range(u64(tokens)):
        cost = work.costs[at] = work.tokens[frontier + at].cost
        if cost < best:
            leader, best = at, cost
    token_cutoff = cutoff_for(work.costs, tokens, just_below(best), FAR, progress.active)
    if progress.width > params.beam:
        token_cutoff = min(token_cutoff, cutoff_past(work.costs, tokens, best + params.beam, FAR, params.min_active))
    return leader, token_cutoff


@inner
def _first_guess(
    graph: Graph,
    on_the_fly: OnTheFlyLm,
    params: SearchParams,
    work: Workspace,
    leader: int,
    token_cutoff: float,
    cheapest: float,
) -> float:
    """A cost that some candidate has: that of the best token's best arc for the frame's likeliest columns.

    Among many CTC units that token often can't read the likeliest one, so a few others are tried too.
    """
    progress = work.progress[0]
    frontier, tokens = u64(progress.frontier), u64(progress.tokens - progress.frontier)
    state = graph.states[work.tokens[frontier + leader].state]
    wanted = state.columns & lanes_between(work.scaled, 0, -FAR, cheapest + f32(1))
    bundles = _add_bundle(work, u64(0), frontier + leader, state.emitting, state.columns, wanted)
    if params.blank >= 0 and not wanted and shortlist_to(work, cheapest):
        near = min(token_cutoff, work.tokens[frontier + leader].cost + f32(0.5) * params.beam)
        for at in range(leader, leader + min(tokens, u64(BUNDLES))):
            source = frontier + (at if at < tokens else at - tokens)
            state = graph.states[work.tokens[source].state]
            if work.tokens[source].cost <= near and state.exempt == SORTED and bundles < _GUESSES:
                first, end = arcs_reading(graph, state, work.shortlist[0])
                if first < end:
                    bundles = _add_run(work, bundles, source, first, min(end - first, u64(LANES)))
    count = _list_arcs(graph, work, bundles, u64(0))
    return _score_candidates(graph, on_the_fly, params, work, u64(0), count, FAR)[1]


@inner
def min_candidates(params: SearchParams) -> int:
    """The candidates that it takes to make `min_active` tokens, since some share theirs."""
    return params.min_active + (params.min_active >> 1)


@inner
def process_emitting(
    graph: Graph, on_the_fly: OnTheFlyLm, params: SearchParams, work: Workspace, cheapest: float, reach: float
) -> tuple[int, float]:
    """List the emitting arcs out of the live tokens, with their costs: Kaldi's `ProcessEmitting`.

    Every arc that ends within the beam or costs at most `reach` is listed in `work.candidates`, and some others.
    `cheapest` is the frame's least acoustic cost. Returns how many there are, and the best cost.
    """
    progress = work.progress[0]
    frontier, tokens, live = u64(progress.frontier), u64(progress.tokens - progress.frontier), progress.active
    # Tokens dearer than `token_cutoff` aren't expanded: it applies `max_active`, and the beam once `min_active` is met.
    leader, token_cutoff = _survivors(params, work)
    best, guess = FAR, _first_guess(graph, on_the_fly, params, work, leader, token_cutoff, cheapest)
    # The best token's best arc bounds the frame's best cost before any other arc is read, as in Kaldi. Arcs dearer than
    # `next_cutoff` can't be in the beam, unless a hint brings them back.
    next_cutoff, batch = max(guess + params.beam, reach), u64(1 if guess == FAR else BUNDLES)
    least_penalty = min(params.word_penalty, f32(0))
    count, examined, at, last = u64(0), u64(0), leader, leader + tokens
    tighten_at = u64(min_candidates(params))
    source = first = end = u64(0)  # of the arcs that are left of a state with no `columns`
    unread = u64(0)  # the columns of the shortlist that are yet to be looked up in that state
    while at < last or first < end or unread:  # from the best token on, so that it can't be left out among ties
        bundles = u64(0)
        while bundles < batch:
            if first < end:
                size = min(end - first, u64(LANES))
                bundles, first = _add_run(work, bundles, source, first, size), first + size
                continue
            if unread:
                unread -= u64(1)
                first, end = arcs_reading(graph, graph.states[work.tokens[source].state], work.shortlist[unread])
                continue
            if at == last:
                break
            source, at = frontier + (at if at < tokens else at - tokens), at + u64(1)
            token = work.tokens[source]
            base, state = token.cost, graph.states[token.state]
            goes_on = (base <= token_cutoff) & (live > 0)
            live -= goes_on
            if params.has_hints:
                advance = advance_of(on_the_fly, params, token.hint)
                goes_on |= (advance > 0) & (base - advance <= token_cutoff)
                base -= params.graph_scale * on_the_fly.hints.reach[u64(token.hint)]
            # What is left under the cutoff for an acoustic cost. Arcs whose columns cost more are never loaded.
            to_spend = next_cutoff - least_penalty - base - params.graph_scale * state.lightest
            if state.columns:
                within = lanes_between(work.scaled, 0, -FAR, to_spend) | (u64(1) << u64(state.exempt))
                wanted = state.columns & within & (u64(0) - u64(goes_on))
                bundles = _add_bundle(work, bundles, source, state.emitting, state.columns, wanted)
            elif goes_on:
                first, end = u64(state.emitting), u64(state.end)
                if end - first > u64(2 * _ARCS_PER_LOOKUP) and state.exempt == SORTED:
                    columns = shortlist_to(work, to_spend)
                    if u64(_ARCS_PER_LOOKUP) * columns < end - first:
                        unread, first = columns, end
        listed = _list_arcs(graph, work, bundles, count)
        examined += listed - count
        count, least = _score_candidates(graph, on_the_fly, params, work, count, listed, next_cutoff)
        best, batch = min(best, least), u64(BUNDLES)
        # While `min_active` holds the beam open, `reach` falls to the cost under which there are enough candidates.
        if reach > best + params.beam and at < last and count > tighten_at:
            reach = cutoff_past(work.costs, i64(count), best + params.beam, reach, min_candidates(params))
            tighten_at = count + (count >> u64(1))
        # The cutoff only ever falls, as better arcs turn up: Kaldi's adaptive beam.
        next_cutoff = min(next_cutoff, max(best + params.beam, reach))
        # The list must have space for one more batch.
        if count + u64((BUNDLES + 1) * LANES) > u64(len(work.costs)):
            count = u64(_thin_out(work, i64(count), best))
    progress.credit -= i64(examined + tokens)
    return i64(count), best
