"""Confusion networks and minimum-Bayes-risk words."""

import math
import re
from collections import defaultdict

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from support.lattices import digits, table
from support.oracles import lattice_paths
from wordlattice.recognizer.lattice_input import read_lattice


def from_sentences(chances, repeats=1):
    """A separate chain of arcs for each sentence, the whole repeated."""
    lines, states = [], repeats + 1
    for turn in range(repeats):
        for sentence, prob in chances.items():
            words, source = sentence.split(), turn
            for at, word in enumerate(words):
                target, states = turn + 1 if at + 1 == len(words) else states, states + 1
                frames = "_".join("1" * (12 // len(words)))
                lines.append(f"{source} {target} {word} {-math.log(prob) * (at == 0)},0,{frames}")
                source = target
    return read_lattice("\n".join([*lines, str(repeats)]).encode())


@pytest.mark.parametrize("repeats", [1, 200])
def test_the_safest_words_need_not_be_any_path(repeats):
    result = from_sentences({"a b c": 0.4, "a x y z": 0.3, "w x y": 0.29, "q": 0.01}, repeats)
    network = result.confusions()
    assert (result.best.text, network.text) == (" ".join(["a b c"] * repeats), " ".join(["a x y"] * repeats))
    assert network.risk == pytest.approx(repeats * (0.4 * 2 + 0.3 + 0.29 + 0.03), rel=5e-3)
    assert [(c.word, round(c.posterior, 1)) for c in network.slots[0].choices[:2]] == [("a", 0.7), ("w", 0.3)]


@pytest.mark.parametrize("seed", range(40))
def test_the_risk_bounds_the_expected_edit_distance_and_slots_hold_every_word(seed):
    rng = np.random.default_rng(seed)
    pairs = [(n, n + 1) for n in range(5)] + [sorted(rng.choice(6, 2, replace=False).tolist()) for _ in range(8)]
    arcs = [{"from": a, "to": b, "word": "abc "[rng.integers(4)].strip(), "graph_cost": rng.random()} for a, b in pairs]
    result = read_lattice({"node_frames": list(range(6)), "arcs": arcs})
    lattice, network = result.lattice, result.confusions(min_posterior=0)
    paths = lattice_paths(lattice)
    prob = np.exp([-lattice.cost[path].sum() for path in paths])
    texts = ["".join(lattice.words[word] for word in lattice.word[path]) for path in paths]
    distances = [Levenshtein.distance(text, network.text.replace(" ", "")) for text in texts]
    assert np.average(distances, weights=prob) <= network.risk + 1e-5
    held = defaultdict(float)
    for slot in network.slots:
        assert sum(choice.posterior for choice in slot.choices) == pytest.approx(1)
        for choice in slot.choices:
            held[choice.word] += choice.posterior
    for word in "abc":
        assert held[word] <= np.average([text.count(word) for text in texts], weights=prob) + 1e-6


def test_kaldis_sausages(shared):
    expected = shared / "reference/kaldi-digits/expected"
    names = {number: word for word, (number,) in table(expected / "../model/words.txt").items()} | {"0": None}
    risks = table(expected / "mbr.risk")
    for key, fields in table(expected / "mbr.sausages").items():
        network = digits(shared, "lat.aligned.txt", key).confusions(min_posterior=0)
        bins = [text.split() for text in re.findall(r"\[(.*?)\]", " ".join(fields))]
        wanted = [dict(zip(map(names.get, b[::2]), map(float, b[1::2]), strict=True)) for b in bins if b != ["0", "1"]]
        found = [{choice.word: choice.posterior for choice in slot.choices} for slot in network.slots]
        assert found == [pytest.approx(slot, abs=1e-4) for slot in wanted]
        assert network.risk == pytest.approx(float(risks[key][0]), abs=1e-3)
