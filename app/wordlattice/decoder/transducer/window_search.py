"""The frame-synchronous beam search of one window, which merges paths into a lattice of pieces.

A token is a frame, the last few pieces, a hint state, and the number of pieces already read at that frame. Paths that
arrive at the same token merge: it gets the sum of their probabilities, and the predictor state of the likeliest. With a
context as long as the sentence nothing is approximated. The tokens of a frame go through the networks together.
"""

from typing import NamedTuple

import numpy as np

from wordlattice.acoustic.transducer.networks import TransducerWeights, joint, predict
from wordlattice.core.arrays import Doubles, Flags, Floats, Ints, Longs, Records
from wordlattice.jit.compile import f32, i64, inner, kernel, u64
from wordlattice.jit.hashmap import extend_hash, intern
from wordlattice.jit.intrinsics import LANES, lanes_between, lowest_one
from wordlattice.lattice.forward_backward import add_costs
from wordlattice.lattice.state_lattice import STEP, Steps
from wordlattice.lm.on_the_fly import BiasingFsa, end_word, read_unit

_ARRIVAL = np.dtype(
    [
        ("source", "i4"),  # the token that it left
        ("slot", "i4"),  # that token's predictor state
        ("unit", "i4"),
        ("hint", "i4"),
        ("context", "i8"),  # the last pieces, as the digits of one number
        ("cost", "f8"),  # of all paths to the source, and of this step
        ("graph", "f4"),
        ("acoustic", "f4"),
    ],
    align=True,
)
_OFFER = np.dtype([("unit", "i4"), ("hint", "i4"), ("graph", "f4"), ("acoustic", "f4"), ("cost", "f8")], align=True)
TOKEN = np.dtype([("frame", "i4"), ("entropy", "f4"), ("spoken", "f4"), ("wordless", "?")], align=True)
"""The entropy of the joint's output at a token, the probability that it isn't blank, and whether no piece came yet."""
_NEGLIGIBLE = 16.0  # a unit this far below the best is left out of the softmax
_ROUNDS_AT_FULL_WIDTH = 3
"""A frame's work budget: after so many times `max_active` tokens, only the best goes on reading pieces there."""
_RESCUED = 4  # the tokens of a round, and the pieces of a token, that an unfinished hint may keep beyond the pruning


class TransducerParams(NamedTuple):
    """What steers one search. Costs are scaled."""

    blank: int  # the last unit
    durations: Ints  # [output of the joint after the units] the frames that it skips; none for RNN-T
    max_symbols: int  # the most pieces at one frame
    contexts: int  # the number of units to the power of one less than the pieces that tell tokens apart
    beam: float
    max_active: int
    capped: bool  # whether that is less than was asked for
    acoustic_scale: float
    graph_scale: float
    word_penalty: float
    begins_word: Flags  # [unit]
    unit_cost: Floats  # [unit] its graph cost, unscaled


@inner
def _keep_best(order: Ints, costs: Doubles, count: int, most: int, item: int, cost: float) -> int:
    """Insert an item into a list that is sorted by cost and holds at most so many. Returns its new length."""
    if count == most and cost >= costs[count - 1]:
        return count
    at = min(count, most - 1)
    while at > 0 and costs[at - 1] > cost:
        order[at], costs[at], at = order[at - 1], costs[at - 1], at - 1
    order[at], costs[at] = item, cost
    return min(count + 1, most)


@inner
def _choose(costs: Doubles, advances: Doubles, cutoff: float, most: int, chosen: Ints, scratch: Doubles) -> int:
    """Fill `chosen` with the cheapest items within the cutoff, and then a few that their advance brings within it."""
    count = 0
    for item in range(len(costs)):
        if costs[item] <= cutoff:
            count = _keep_best(chosen, scratch, count, most, item, costs[item])
    rescued, cutoff = 0, scratch[count - 1] if count == most else cutoff
    for item in range(len(costs)):
        if costs[item] > cutoff >= costs[item] - advances[item]:
            rescued = _keep_best(chosen[count:], scratch[count:], rescued, _RESCUED, item, costs[item] - advances[item])
    return count + rescued


@inner
def _softmax(logits: Floats, units: int, depth: float, listed: Ints, token: np.record) -> tuple[int, float]:
    """List the units within `depth` of the best, and fill in the `token`. Returns their number and the normaliser."""
    top, count = logits[units - 1], 0
    for start in range(0, units, LANES):
        bits = lanes_between(logits, start, top - f32(depth), f32(np.inf))
        while bits:
            unit, bits = start + i64(lowest_one(bits)), bits & (bits - u64(1))
            if unit < units:
                listed[count], count, top = unit, count + 1, max(top, logits[unit])
    kept, total, weighted = 0, 0.0, 0.0
    for at in range(count):
        below = logits[listed[at]] - top
        if below > -depth:
            listed[kept], kept = listed[at], kept + 1
            if below > -_NEGLIGIBLE:
                weight = np.exp(below)
                total, weighted = total + weight, weighted + weight * below
    token.entropy, token.spoken = np.log(total) - weighted / total, 1 - np.exp(logits[units - 1] - top) / total
    return kept, top + np.log(total)


@inner
def _skip_costs(logits: Floats, params: TransducerParams, may_stay: bool, frames_left: int, costs: Doubles) -> None:
    """Fill `costs[is blank, frames skipped]`. A blank always moves on, and nothing moves past the window's end."""
    for skip in range(costs.shape[1]):
        costs[0, skip] = costs[1, skip] = 0
    total, top = 0.0, -np.inf
    for at in range(len(params.durations)):
        top = max(top, logits[params.blank + 1 + at])
    for at in range(max(len(params.durations), 1)):
        skip, weight = 0, 1.0
        if len(params.durations):
            skip, weight = min(params.durations[at], frames_left), np.exp(logits[params.blank + 1 + at] - top)
        costs[0, max(skip, 1 - may_stay)] += weight
        costs[1, max(skip, 1)] += weight
        total += weight
    for skip in range(costs.shape[1]):
        costs[0, skip], costs[1, skip] = -np.log(costs[0, skip] / total), -np.log(costs[1, skip] / total)


@kernel
def _advance_predictor(
    weights: TransducerWeights, blank: int, arrivals: Records, leaders: Ints, first: int, states: Floats, heard: Longs
) -> Ints:
    """Give the token of each of the `leaders` among the `arrivals` a slot of the ring `states`, from slot `first` on.

    `heard` is a hash of each slot's pieces. Most sentences reach several frames, and are computed for the first only.
    """
    slots, pieces = np.empty(len(leaders), np.int32), np.empty(len(leaders), np.int32)
    fresh, fresh_slots = np.empty((len(leaders), *states.shape[1:]), np.float32), np.empty(len(leaders), np.int32)
    flat, flat_fresh, count = states.reshape(len(states), -1), fresh.reshape(len(fresh), -1), 0
    for row in range(len(leaders)):
        arrival, slot = arrivals[leaders[row]], (first + row) % len(states)
        known, sentence = i64(arrival.slot), heard[arrival.slot]
        if arrival.unit != blank:
            known, sentence = -1, extend_hash(sentence, arrival.unit)
            for other in range(len(heard)):
                known = other if heard[other] == sentence else known
        source, target = flat[known if known >= 0 else arrival.slot], flat[slot] if known >= 0 else flat_fresh[count]
        for at in range(len(source)):
            target[at] = source[at]
        if known < 0:
            pieces[count], fresh_slots[count], count = arrival.unit, slot, count + 1
        slots[row], heard[slot] = slot, sentence
    if count:
        predict(weights, pieces[:count], fresh[:count])
    for row in range(count):
        for at in range(flat.shape[1]):
            flat[fresh_slots[row], at] = flat_fresh[row, at]
    return slots


@kernel
def _merge(arrivals: Records, hints: BiasingFsa) -> tuple[Ints, Ints, Doubles, Doubles]:
    """Group the `arrivals` by token. Returns each one's group, and each group's best arrival, cost and hint advance."""
    group, leader = np.empty(len(arrivals), np.int32), np.empty(len(arrivals), np.int32)
    cost, advance = np.full(len(arrivals), np.inf), np.zeros(len(arrivals))
    seen, groups = np.zeros((2 * len(arrivals) + 2, 2), np.int64), 0
    for at in range(len(arrivals)):
        arrival = arrivals[at]
        number = group[at] = intern(seen, extend_hash(extend_hash(0, arrival.context), arrival.hint), groups)
        if number == groups or arrival.cost < arrivals[leader[number]].cost:
            leader[number], advance[number] = at, hints.advance[arrival.hint]
        cost[number], groups = add_costs(cost[number], arrival.cost), max(groups, number + 1)
    return group, leader[:groups], cost[:groups], advance[:groups]


@inner
def _write_step(step: np.record, arrival: np.record, target: int, frame: int, blank: int) -> None:
    step.source, step.target, step.frame, step.unit = arrival.source, target, frame, arrival.unit
    step.output, step.lm = -i64(arrival.unit != blank), 0
    step.graph, step.acoustic = arrival.graph, arrival.acoustic


@kernel
def search_window(
    weights: TransducerWeights, params: TransducerParams, hints: BiasingFsa, frames: Floats
) -> tuple[Steps, Records, bool]:
    """Search the encoder's projected `frames`, from the start of a sentence.

    Returns the steps, with dead ends among them; a TOKEN for each token but the last, where all paths end; and whether
    the cap on `max_active` pruned anything.
    """
    blank, widest, longest = params.blank, params.max_active + _RESCUED, 1
    for duration in params.durations:
        longest = max(longest, duration)
    per_frame = (_ROUNDS_AT_FULL_WIDTH + 1) * widest + params.max_symbols * (1 + _RESCUED)
    # What arrives at each of the next frames, and the predictor states that it comes from, are kept in rings.
    pending = np.empty((longest + 1, per_frame * widest * (longest + 1)), _ARRIVAL)
    waiting, cheapest = np.zeros(longest + 1, np.int64), np.full(longest + 1, np.inf)
    states = np.empty(((longest + 1) * per_frame, len(weights.lstm_weights) + 1, frames.shape[1]), np.float32)
    heard = np.zeros(len(states), np.int64)
    states[0] = 0
    predict(weights, np.full(1, blank, np.int32), states[:1])
    start = pending[0, 0]
    start.slot, start.unit, start.hint, start.context, start.cost = 0, blank, hints.automaton.start, 0, 0
    waiting[0], heard[0] = 1, 1

    steps, tokens = np.empty(1024, STEP), np.empty(len(frames) * per_frame + 1, TOKEN)
    logits = np.empty((widest, len(weights.joint_bias)), np.float32)
    listed, offers, skip_cost = np.empty(blank + 1, np.int32), np.empty(blank + 1, _OFFER), np.empty((2, longest + 1))
    offer_cost, offer_advance = np.empty(blank + 1), np.empty(blank + 1)
    chosen, offered, scratch = np.empty(widest, np.int32), np.empty(widest, np.int32), np.empty(widest)
    step_count, token_count, narrowed = 0, 0, False
    for frame in range(len(frames)):
        here, first_token, cutoff = frame % len(pending), token_count, np.inf
        for symbols in range(params.max_symbols):
            if not waiting[here]:
                break
            # Prune. Whatever is already further on has paid for more frames, so it bounds this one's best too.
            arrivals = pending[here, : waiting[here]].copy()
            group, leader, cost, advance = _merge(arrivals, hints)
            waiting[here], cheapest[here] = 0, np.inf
            best = min(cost.min(), cheapest.min())
            cutoff = max(min(cutoff, best + params.beam), best)
            spent = token_count - first_token >= _ROUNDS_AT_FULL_WIDTH * widest
            count = _choose(cost, advance, cutoff, 1 if spent else params.max_active, chosen, scratch)
            narrowed |= params.capped and (cost <= cutoff).sum() > count
            if not count:
                break

            # Link the survivors into the lattice, and run the networks on them.
            token_of = np.full(len(leader), -1)
            leaders = np.empty(count, np.int32)
            for row in range(count):
                token_of[chosen[row]], leaders[row] = token_count + row, leader[chosen[row]]
            while step_count + len(arrivals) + pending.shape[1] > len(steps):
                steps = np.concatenate((steps, steps))
            for at in range(len(arrivals) if token_count else 0):
                if token_of[group[at]] >= 0:
                    _write_step(steps[step_count], arrivals[at], token_of[group[at]], frame, blank)
                    step_count += 1
            slots = _advance_predictor(weights, blank, arrivals, leaders, token_count + 1, states, heard)
            joint(weights, frames[frame], states, slots, logits)

            # Each offers its likely units, with each likely duration.
            for row in range(count):
                token, so_far = arrivals[leaders[row]], cost[chosen[row]]
                tokens[token_count + row].frame, tokens[token_count + row].wordless = frame, token.context == 0
                depth = max(_NEGLIGIBLE, (params.beam + hints.reach[token.hint]) / params.acoustic_scale)
                units, normaliser = _softmax(logits[row], blank + 1, depth, listed, tokens[token_count + row])
                _skip_costs(logits[row], params, symbols + 1 < params.max_symbols, len(frames) - frame, skip_cost)
                for at in range(units):
                    offer, unit = offers[at], listed[at]
                    offer.unit, offer.acoustic = unit, normaliser - logits[row, unit]
                    offer.graph, offer.hint = (f32(0), token.hint)
                    if unit != blank and len(hints.letters):
                        offer.graph, offer.hint = read_unit(hints, token.hint, unit)
                    offer.graph += params.unit_cost[unit]
                    offer.cost = params.acoustic_scale * offer.acoustic + params.graph_scale * offer.graph
                    offer.cost += params.word_penalty * params.begins_word[unit]
                    offer_cost[at], offer_advance[at] = offer.cost, hints.advance[offer.hint]
                limit = offer_cost[:units].min() + (cutoff - so_far)
                choices = _choose(offer_cost[:units], offer_advance, limit, params.max_active, offered, scratch)
                for at in offered[:choices]:
                    offer = offers[at]
                    is_blank, slack = i64(offer.unit == blank), limit - (offer.cost - offer_advance[at])
                    likeliest = skip_cost[is_blank].min()
                    for skip in range(longest + 1):
                        skipping = skip_cost[is_blank, skip]
                        if skipping == np.inf or params.acoustic_scale * (skipping - likeliest) > max(slack, 0):
                            continue
                        there = (frame + skip) % len(pending)
                        new = pending[there, waiting[there]]
                        new.source, new.slot, new.unit, new.hint = token_count + row, slots[row], offer.unit, offer.hint
                        new.graph, new.acoustic = offer.graph, offer.acoustic + skipping
                        new.cost = so_far + offer.cost + params.acoustic_scale * skipping
                        new.context = token.context
                        if not is_blank:
                            new.context = token.context % params.contexts * (blank + 1) + offer.unit + 1
                        waiting[there], cheapest[there] = waiting[there] + 1, min(cheapest[there], new.cost)
            token_count += count

    last = len(frames) % len(pending)
    for arrival in pending[last, : waiting[last]]:
        arrival.graph += end_word(hints, arrival.hint)[0]
        _write_step(steps[step_count], arrival, token_count, len(frames), blank)
        step_count += 1
    return steps[:step_count], tokens[:token_count], narrowed
