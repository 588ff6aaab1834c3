"""Postings: where each word, and each phrase of two or three, was said. They follow from passages alone."""

from collections.abc import Collection
from typing import TypeAlias

import numpy as np

from wordlattice.core.arrays import Doubles, Flags, Longs, Records, with_capacity
from wordlattice.jit.compile import i64, inner, kernel
from wordlattice.kws.passages import LEAST_PHRASE, MOST_SIDES, PassageArcs, PassageSpans
from wordlattice.kws.phrases import LONGEST_PAUSE_MS, POSTERIOR_STEPS, RANKS, Pool, trust_of
from wordlattice.kws.terms import KEY_GROUP, KEY_HASH, MULTIPLIER, terms_of, word_key

POSTING = np.dtype(
    [
        ("key", "<i8"),
        ("recording", "<i4"),  # its sequence
        ("start", "<i4"),  # milliseconds
        ("length", "<i4"),
        ("posterior", "<i4"),  # in `POSTERIOR_STEPS`
        ("grade", "<i4"),  # `MOST_SIDES` x rank + side, where rank is 1 - confidence in `RANKS`; see `rank_of`
        ("onward", "<f4"),  # for three words a b c: any phrase that ends with them has at most
        ("slack", "<f4"),  # `onward` times the confidence of the same phrase without c, plus `slack`
    ]
)
Postings: TypeAlias = Records
"""Unless said otherwise, in order of key, recording, side and start."""
_RAW = np.dtype((np.void, POSTING.itemsize))
_STEP = np.dtype([("origin", "<i8"), ("span", "<i8"), ("node", "<i8"), ("mass", "<f8")])
_Steps: TypeAlias = Records


def taken(postings: Postings, which: np.ndarray) -> Postings:
    """Postings by their places. numpy copies plain bytes far more quickly than records."""
    return postings.view(_RAW).take(which).view(POSTING)


def joined(parts: Collection[Postings]) -> Postings:
    """Postings laid end to end."""
    return np.concatenate([np.empty(0, _RAW), *(part.view(_RAW) for part in parts)]).view(POSTING)


def in_order(postings: Postings) -> Postings:
    """Sort postings by key and recording. Those that share both keep their order."""
    postings = taken(postings, np.argsort(postings["key"], kind="stable"))
    if ((postings["recording"][1:] < postings["recording"][:-1]) & (postings["key"][1:] == postings["key"][:-1])).any():
        postings = taken(postings, np.lexsort((postings["recording"], postings["key"])))
    return postings


@inner
def rank_of(key: int, grade: int) -> int:
    """A posting's rank. A phrase's confidence is stored to six places for the bound on longer ones, and has four."""
    rank = grade // MOST_SIDES
    return rank if key < 0 else RANKS - (RANKS - rank + 5) // 100 * 100


@kernel
def ranks_of(postings: Postings) -> Longs:
    """`rank_of` each posting."""
    ranks = np.empty(len(postings), np.int64)
    for at in range(len(postings)):
        ranks[at] = rank_of(postings[at].key, postings[at].grade)
    return ranks


def all_postings(pool: Pool, words: Collection[str]) -> Postings:
    """Every posting of a pool whose passages are in order of recording, side and time. `words` are all that it has."""
    terms = terms_of(words)
    order = np.argsort(terms)
    keys = np.fromiter(map(word_key, words), np.int64, len(words))[order]
    keys, trust = keys[np.searchsorted(terms[order], pool.spans["term"])], trust_of(pool)

    def attempt(room: int) -> Postings | None:
        postings, steps = np.empty(room * len(keys), POSTING), np.empty(room * 1024 + 4 * room * room, _STEP)
        count = _list_postings(*pool, keys, trust, steps, postings)
        return postings[:count] if count >= 0 else None

    postings = with_capacity(attempt, 8, factor=4)
    return _best_at_each_start(postings, np.argsort(postings["key"], kind="stable"))


@kernel
def _list_postings(
    spans: PassageSpans,
    recording: Longs,
    side: Longs,
    owned: Flags,
    arcs: PassageArcs,
    first: Longs,
    keys: Longs,
    trust: Doubles,
    steps: _Steps,
    postings: Postings,
) -> int:
    """List the postings that begin at each owned span a, by forward passes over the two words b and c after it.

    `steps` is a stack of the probability that has reached each node, by the span that led there and by its origin: the
    node where a ended. All that was said before a bears on c only through that origin. So if c follows a b with the
    chance q, no longer phrase gains more from c than q times its own posterior, plus what each origin sends to c
    beyond that share. The first is `onward` and the second `slack`, which is nearly always 0.

    Returns how many postings there are, or -1 if they or the steps need more room.
    """
    by_span, bounds = _arcs_by_span(arcs, len(spans))
    here, count = np.zeros(len(first)), i64(0)
    second, third = np.zeros(len(spans)), np.zeros(len(spans))  # [span] the posterior of a b, and of a b c
    part, slack = np.zeros(len(spans)), np.zeros(len(spans))
    for a in range(len(spans)):
        if not owned[a]:
            continue
        if count == len(postings) or bounds[a + 1] - bounds[a] > len(steps):
            return -1
        word, rank = postings[count], RANKS - np.rint(np.float64(spans[a].confidence) * RANKS)
        word.recording, word.start, word.grade = recording[a], spans[a].start, side[a]
        _fill(postings, count, count, keys[a], spans[a].end, np.float64(spans[a].posterior), i64(rank))
        opening, count, seeds = count, count + 1, i64(0)
        for at in range(bounds[a], bounds[a + 1]):
            arc, known = arcs[by_span[at]], 0
            while known < seeds and steps[known].node != arc.target:
                known += 1
            if known == seeds:
                steps[known].origin, steps[known].span, steps[known].node, steps[known].mass = known, a, arc.target, 0
                seeds += 1
            steps[known].mass += arc.posterior
        pairs = _follow(spans, arcs, first, here, steps, i64(0), seeds, a, seeds)
        if pairs < 0:
            return -1
        for at in range(seeds, pairs):
            second[steps[at].span] += steps[at].mass
        for at in range(seeds, pairs):
            b = steps[at].span
            pair, second[b] = second[b], 0.0
            if pair < LEAST_PHRASE:
                continue
            top = _follow(spans, arcs, first, here, steps, at, pairs, b, pairs)
            if top < 0 or count + 1 + min(top - pairs, 256) > len(postings):
                return -1
            term, group = _followed_by(spans[a].term, spans[b].term), spans[a].term & KEY_GROUP
            rank = RANKS - np.floor(min(pair, 1.0) * (trust[a] * trust[b]) * RANKS)
            _fill(postings, count, opening, group | term & KEY_HASH, spans[b].end, min(pair, 1.0), i64(rank))
            count += 1
            for step in range(pairs, top):
                third[steps[step].span] += steps[step].mass
            low, seed = pairs, at
            while low < top:
                origin, high, share = steps[low].origin, low, 0.0
                while high < top and steps[high].origin == origin:
                    part[steps[high].span] += steps[high].mass
                    high += 1
                while seed < pairs and steps[seed].origin <= origin:
                    share += steps[seed].mass * (steps[seed].origin == origin and steps[seed].span == b)
                    seed += 1
                for step in range(low, high):
                    c = steps[step].span
                    slack[c] += max(part[c] - third[c] * share / pair, 0.0)
                    part[c] = 0.0
                low = high
            for step in range(pairs, top):
                c = steps[step].span
                if third[c] >= LEAST_PHRASE:
                    if count == len(postings):
                        return -1
                    total, trusted = min(third[c], 1.0), trust[a] * trust[b] * trust[c]
                    key = group | _followed_by(term, spans[c].term) & KEY_HASH
                    _fill(
                        postings,
                        count,
                        opening,
                        key,
                        spans[c].end,
                        total,
                        i64(RANKS - np.floor(total * trusted * RANKS)),
                    )
                    postings[count].onward, postings[count].slack = third[c] / pair * trust[c], slack[c] * trusted
                    count += 1
                third[c], slack[c] = 0.0, 0.0
    return count


@kernel
def _arcs_by_span(arcs: PassageArcs, spans: int) -> tuple[Longs, Longs]:
    """The word arcs in order of their spans, by a counting sort, and where each span's begin."""
    bounds, order = np.zeros(spans + 2, np.int64), np.empty(len(arcs), np.int64)
    for at in range(len(arcs)):
        bounds[arcs[at].span + 2] += arcs[at].span >= 0
    for span in range(spans):
        bounds[span + 2] += bounds[span + 1]
    for at in range(len(arcs)):
        if arcs[at].span >= 0:
            order[bounds[arcs[at].span + 1]] = at
            bounds[arcs[at].span + 1] += 1
    return order, bounds


@inner
def _follow(
    spans: PassageSpans,
    arcs: PassageArcs,
    first: Longs,
    here: Doubles,
    steps: _Steps,
    low: int,
    high: int,
    span: int,
    top: int,
) -> int:
    """Carry the steps of `span` between `low` and `high` through silence and one more word, origin by origin.

    The new steps go from `top` on. Returns their end, or -1 if they don't fit. `here` is all 0 before and after.
    """
    while low < high:
        origin, node, last = steps[low].origin, len(here), -1
        while low < high and steps[low].origin == origin:
            if steps[low].span == span:
                here[steps[low].node] += steps[low].mass
                node, last = min(node, steps[low].node), max(last, steps[low].node)
            low += 1
        while node <= last:
            for at in range(first[node], first[node + 1] if here[node] > 0 else 0):
                arc = arcs[at]
                if arc.span < 0:
                    here[arc.target] += here[node] * arc.onward
                    last = max(last, arc.target)
                elif spans[arc.span].start <= spans[span].end + LONGEST_PAUSE_MS:
                    if top == len(steps):
                        return -1
                    step, top = steps[top], top + 1
                    step.origin, step.span, step.node, step.mass = origin, arc.span, arc.target, here[node] * arc.onward
            here[node], node = 0.0, node + 1
    return top


@inner
def _followed_by(phrase: int, word: int) -> int:
    """One step of `terms.phrase_term`."""
    return (phrase ^ (phrase >> 32)) * MULTIPLIER + word


@inner
def _fill(postings: Postings, at: int, opening: int, key: int, end: int, posterior: float, rank: int) -> None:
    """Write a posting that starts where the posting `opening` does."""
    posting, word = postings[at], postings[opening]
    posting.key, posting.recording, posting.start, posting.length = (
        key,
        word.recording,
        word.start,
        max(end - word.start, 0),
    )
    posting.posterior, posting.grade = np.rint(posterior * POSTERIOR_STEPS), rank * MOST_SIDES + word.grade % MOST_SIDES
    posting.onward, posting.slack = 0, 0


@kernel
def _best_at_each_start(postings: Postings, order: Longs) -> Postings:
    """Put postings in an order. Of those with one key that start together, keep the best, with bounds for them all."""
    kept, count = np.empty(len(order), POSTING), 0
    for at in order:
        new, old = postings[at], kept[max(count - 1, 0)]
        together = count > 0 and new.key == old.key and new.recording == old.recording and new.start == old.start
        if not (together and new.grade % MOST_SIDES == old.grade % MOST_SIDES):
            kept[count], count = new, count + 1
            continue
        if (rank_of(new.key, new.grade), new.length) < (rank_of(old.key, old.grade), old.length):
            old.length, old.posterior = new.length, new.posterior
        old.grade, old.onward, old.slack = (
            min(old.grade, new.grade),
            max(old.onward, new.onward),
            max(old.slack, new.slack),
        )
    return kept[:count]
