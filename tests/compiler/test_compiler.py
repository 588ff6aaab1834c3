"""Graphs from acceptors and lexicons, against the enumeration of what they should accept."""

import itertools
import math
import random
from collections import Counter

import kaldifst
import numpy as np
import pytest

from support.oracles import graph_paths
from wordlattice.compiler.compose_lexicon import FILLER, Gap, compose_lexicon
from wordlattice.compiler.context_dependency import add_context
from wordlattice.compiler.graph_compiler import Compiler
from wordlattice.compiler.topology.ctc import CtcTopology
from wordlattice.compiler.topology.monophone import MonophoneTopology
from wordlattice.core.errors import TooLarge
from wordlattice.fst.fst import GARBAGE, Acceptor
from wordlattice.fst.io_binary import parse_binary_fst, write_fst
from wordlattice.fst.minimize import minimize
from wordlattice.fst.ops import transducer
from wordlattice.units.units import Units, spelling_units

MOST = 1_000_000


def random_acceptor(rng, words, states=4):
    """It may be ambiguous and have cycles, but its epsilon arcs go forward."""
    arcs = [(state, state + 1, rng.randint(1, len(words))) for state in range(states - 1)]
    arcs += [(rng.randrange(states), rng.randrange(states), rng.randint(1, len(words))) for _ in range(4)]
    arcs += [(0, states - 1, 1)]
    arcs += [(*sorted(rng.sample(range(states), 2)), 0) for _ in range(rng.randint(0, 2))]
    final = [rng.choice([math.inf, rng.random()]) for _ in range(states - 1)] + [0.5]
    return Acceptor.of(("", *words), *zip(*arcs, strict=True), [rng.random() for _ in arcs], final)


def sentences(acceptor, longest):
    arcs = [(s, t, label or None, None, cost) for s, t, label, cost in acceptor.arcs.tolist()]
    finals = {state: cost for state, cost in enumerate(acceptor.final.tolist()) if cost < math.inf}
    for length in range(longest + 1):
        for path, final in graph_paths(arcs, finals, length):
            yield tuple(acceptor.words[arc[2]] for arc in path if arc[2]), final + sum(arc[4] for arc in path)


def paths(fst, length, words=None):
    """As (input labels, outputs, cost)."""
    rows = zip(fst.source.tolist(), fst.arcs.tolist(), strict=True)
    arcs = [(source, target, label or None, output, weight) for source, (label, output, weight, target) in rows]
    finals = {state: cost for state, cost in enumerate(fst.final.tolist()) if cost < math.inf}
    for path, final in graph_paths(arcs, finals, length, fst.start):
        outputs = tuple(words[arc[3]] if words else arc[3] for arc in path if arc[3])
        yield tuple(arc[2] for arc in path if arc[2]), outputs, final + sum(arc[4] for arc in path)


def assert_same(found, wanted):
    """The same paths, each as often."""
    found, wanted = sorted(found), sorted(wanted)
    assert [path[:2] for path in found] == [path[:2] for path in wanted]
    assert [path[2] for path in found] == pytest.approx([path[2] for path in wanted], abs=2e-3)


def best_costs(rows):
    return [(*key, cost) for key, cost in {row[:2]: row[2] for row in sorted(rows, reverse=True)}.items()]


def collapsed(frames, blank):
    return tuple(label for label, _ in itertools.groupby(frames) if label != blank)


LEXICON = {"a": {("x",): 1.0}, "an": {("x", "y"): 0.7, ("y", "y"): 0.3}, "ann": {("x", "y"): 1.0}, "b": {("y",): 1.0}}


def phone_strings(acceptor, longest, chance):
    """As (phones, words, cost), with `sil` perhaps before each word and at the end."""
    for words, cost in sentences(acceptor, longest):
        pauses = {(): 1 - chance, ("sil",): chance} if chance else {(): 1}
        slots = [pauses, *(slot for word in words for slot in (LEXICON[word], pauses))]
        for choice in itertools.product(*(slot.items() for slot in slots)):
            phones = tuple(phone for some, _ in choice for phone in some)
            if len(phones) <= longest:
                yield phones, words, cost - sum(math.log(probability) for _, probability in choice)


@pytest.mark.parametrize("seed", range(12))
def test_a_monophone_graph_has_one_path_for_each_alignment(seed):
    rng, units, loops, frames = random.Random(seed), ["y", "x_2", "sil", "x_1"], [0.2, 0.5, 0.7, 0.0], 4
    acceptor, chance = random_acceptor(rng, list(LEXICON)), rng.choice([0, 0.3])
    compiler = Compiler.pronouncing(MonophoneTopology(units, loops, "sil", chance), LEXICON)
    wanted = []
    for phones, words, cost in phone_strings(acceptor, frames, chance):
        states = [unit for phone in phones for unit in {"x": (3, 1), "y": (0,), "sil": (2,)}[phone]]
        for lengths in itertools.product(range(1, frames + 1), repeat=len(states)):
            runs = list(zip(states, lengths, strict=True))
            if sum(lengths) == frames and (p := math.prod((1 - loops[u]) * loops[u] ** (n - 1) for u, n in runs)):
                wanted.append((tuple(u + 1 for u, n in runs for _ in range(n)), words, cost - math.log(p)))
    assert_same(paths(compiler.graph(acceptor, MOST, minimal=seed % 2), frames, acceptor.words), wanted)


@pytest.mark.parametrize("seed", range(12))
def test_a_ctc_graph_over_phones_has_one_path_for_each_alignment(seed):
    rng, names, frames = random.Random(seed), ("x", "_", "y", "sil"), 4
    acceptor, chance = random_acceptor(rng, list(LEXICON)), rng.choice([0, 0.3])
    compiler = Compiler.pronouncing(CtcTopology(Units(names, 1, word_labels="end"), "sil", chance), LEXICON)
    strings = list(phone_strings(acceptor, frames, chance))
    wanted = [
        (labels, words, cost)
        for labels in itertools.product(range(1, 5), repeat=frames)
        for phones, words, cost in strings
        if phones == tuple(names[label - 1] for label in collapsed(labels, 2))
    ]
    assert_same(paths(compiler.graph(acceptor, MOST, minimal=seed % 2), frames, acceptor.words), wanted)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("names", [("<b>", "A", "|", "B"), ("<b>", "A", "AB", "|", "B"), ("<b>", "▁", "▁A", "A", "B")])
def test_a_spelled_graph_reads_every_spelling_of_its_sentences(names, seed):
    rng, frames = random.Random(seed), 5 if len(names) == 4 else 4
    acceptor = random_acceptor(rng, ["a", "ab", "b", "aa"])
    costs, wanted = dict(sorted(sentences(acceptor, frames), reverse=True)), []
    for labels in itertools.product(range(1, len(names) + 1), repeat=frames):
        text = "".join(names[label - 1] for label in collapsed(labels, 1)).lower()
        words = tuple(text.replace("|", " ").replace("▁", " ").split())
        if words in costs and not ("▁" in names and text[:1].isalpha()):
            wanted.append((labels, words, costs[words]))
    fst = Compiler.spelling(spelling_units(names, None)).graph(acceptor, MOST, minimal=seed % 2)
    found = list(paths(fst, frames, acceptor.words))
    assert_same(best_costs(found), wanted)
    ways = Counter(words for words, _ in sentences(acceptor, frames))
    assert all(count <= ways[words] for (_, words), count in Counter(path[:2] for path in found).items())


def test_a_busy_state_still_bars_a_repeated_unit():
    names = ["<b>", *(f"▁{chr(0x4E00 + n)}" for n in range(400))]
    labels = range(1, 401)
    acceptor = Acceptor.of(("", *(name[1] for name in names[1:])), [0] * 400, [0] * 400, labels, [0] * 400, [0])
    fst = Compiler.spelling(spelling_units(names, None)).graph(acceptor, MOST)
    assert len(fst.arcs) < 400 * 400 / 4
    few = np.isin(fst.arcs["input"], [0, 1, 2, 3, 300])
    part = transducer(fst.start, fst.final, (fst.source[few], *(fst.arcs[few][n] for n in fst.arcs.dtype.names)))
    frames = itertools.product([1, 2, 3, 300], repeat=3)
    assert_same(paths(part, 3), [(f, tuple(label - 1 for label in collapsed(f, 1)), 0) for f in frames])


def test_a_filler_reads_one_more_unit_and_garbage_reads_any_word():
    acceptor = Acceptor.of(("", "a", FILLER, GARBAGE), [0, 1, 2], [1, 2, 3], [1, 2, 3], [0] * 3, [math.inf] * 3 + [0])
    fst = Compiler.spelling(spelling_units(("<b>", "|", "A", "B"), None)).graph(acceptor, MOST)
    assert_same(paths(fst, 3, acceptor.words), [((3, 5, last), ("a", GARBAGE), math.log(2)) for last in (3, 4)])


@pytest.mark.parametrize(("width", "centre"), [(1, 0), (2, 1), (2, 0), (3, 1), (4, 1)])
def test_each_phone_is_read_with_its_neighbours(width, centre):
    acceptor = random_acceptor(random.Random(width), "abc")
    phones = compose_lexicon(
        acceptor, [[((1, 2), 0)], [((3,), 0)], [((2,), 0)]][: len(acceptor.words) - 1], Gap(), MOST
    )
    fst, windows = add_context(phones, width, centre, MOST)
    for length in range(5):
        found = [(tuple(tuple(windows[k - 1].tolist()) for k in path[0]), *path[1:]) for path in paths(fst, length)]
        padded = [((0,) * centre + labels + (0,) * width, *rest) for labels, *rest in paths(phones, length)]
        assert_same(found, [(tuple(row[at : at + width] for at in range(length)), *rest) for row, *rest in padded])


@pytest.mark.parametrize("seed", range(20))
def test_minimizing_matches_openfst_and_the_file_round_trips(seed, tmp_path):
    rng, states = random.Random(seed), 40
    ring = [(state, 1, 0, 0, (state + 1) % states) for state in range(states)]
    period = rng.choice([1, 2, 4, 5, 8])
    jumps = {(state, label): rng.randrange(period) for state in range(period) for label in (2, 3) if rng.random() < 0.7}
    arcs = [
        (state, label, label, 0.5, (target + period * rng.randrange(states)) % states)
        for (first, label), target in jumps.items()
        for state in range(first, states, period)
        if seed % 3 or rng.random() < 0.97
    ]
    fst = transducer(0, [math.inf if state % period else 1 for state in range(states)], *ring, *arcs)
    write_fst(fst, tmp_path / "a.fst")
    theirs = kaldifst.StdVectorFst.read(str(tmp_path / "a.fst"))
    kaldifst.minimize_encoded(theirs)
    assert len(minimize(fst).final) == theirs.num_states
    assert_same(paths(minimize(parse_binary_fst((tmp_path / "a.fst").read_bytes())), 5), paths(fst, 5))


def test_a_deterministic_grammar_gives_a_deterministic_graph_but_for_homophones():
    rng = random.Random(0)
    spellings = sorted({tuple(rng.choices(range(1, 4), k=rng.randint(1, 5))) for _ in range(200)})
    count = len(spellings)
    acceptor = Acceptor.of(range(count + 1), [0] * count, [0] * count, range(1, count + 1), range(count), [0])
    fst = compose_lexicon(acceptor, [[((*spelling, 9), 0)] for spelling in spellings], Gap(), MOST)
    assert len(set(zip(fst.source.tolist(), fst.arcs["input"].tolist(), strict=True))) == len(fst.arcs)
    assert fst.arcs["weight"].min() == 0
    assert all(fst.arcs["weight"][fst.source == state].min() == 0 for state in range(len(fst.final)))
    with pytest.raises(TooLarge, match="more than 100 arcs"):
        compose_lexicon(acceptor, [[(spelling, 0)] for spelling in spellings], Gap(), 100)
