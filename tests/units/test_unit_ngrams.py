"""N-gram models over letters and pieces, and lattices of CTC units, against enumeration."""

import itertools
import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from support.folders import arpa_text, write_model
from wordlattice import Recognizer
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.recognizer.lattice_input import LatticeOptions, read_lattice

# The units after the blank, what the n-gram model calls them, and what they write.
KINDS = {
    "pylaia": (["a", "b", "<space>"], ["a", "b", "<space>"], ["a", "b", " "]),
    "bar": (["A", "B", "|"], ["a", "b", "<space>"], ["A", "B", " "]),
    "pieces": (["▁a", "b", "▁ba"], ["▁a", "b", "▁ba"], [" a", "b", " ba"]),
    "nemo": (["▁a", "b", "▁ba"], ["e", "f", "g"], [" a", "b", " ba"]),
}


def bigram_model(folder, units, tokens, rng, **settings):
    pairs = {(a, b): -rng.uniform(0.1, 2) for a in ["<s>", *tokens] for b in [*tokens, "</s>"]}
    ngrams = {(word,): (-1, 0) for word in ["<s>", "</s>", *tokens]} | {pair: (p, None) for pair, p in pairs.items()}
    files = {"syms.txt": "".join(f"{name} {n}\n" for n, name in enumerate(["<ctc>", *units])), "lm": arpa_text(ngrams)}
    return write_model(folder, files, units="syms.txt", language_model={"source": "lm", **settings}), pairs


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_word_sequences_have_their_best_costs(kind, seed, tmp_path):
    rng, (units, tokens, texts), wanted = np.random.default_rng(seed), KINDS[kind], {}
    folder, pairs = bigram_model(tmp_path, units, tokens, rng)
    scores, recognizer = np.log(rng.dirichlet(np.ones(4), 5)), Recognizer.load(folder)
    for frames in itertools.product(range(4), repeat=5):
        said = [unit - 1 for unit, _ in itertools.groupby(frames) if unit]
        scored = [unit for at, unit in enumerate(said) if texts[unit] != " " or (at and said[at - 1] != unit)]
        sentence = ["<s>", *(tokens[unit] for unit in scored), "</s>"]
        cost = -scores[range(5), frames].sum() - 0.5 * math.log(10) * sum(map(pairs.get, itertools.pairwise(sentence)))
        text = " ".join("".join(texts[unit] for unit in said).split())
        wanted[text] = min(cost, wanted.get(text, math.inf))
    options = replace(recognizer.model.search, beam=50, lattice_beam=20)
    found = recognizer.decode_scores(scores, kind="log_likelihoods", options=options).nbest(8)
    assert [each.cost.total for each in found] == pytest.approx(sorted(wanted.values())[:8], abs=1e-3)
    assert [each.cost.total for each in found] == pytest.approx([wanted[each.text] for each in found], abs=1e-3)


def test_handwriting_goes_from_a_matrix_to_an_index_of_characters(tmp_path):
    ngrams = {(word,): (-1, 0) for word in ["<s>", "</s>", "<space>", *"caot"]} | {("c", "a"): (-0.01, None)}
    files = {"syms.txt": "<ctc> 0\n<space> 1\nc 2\na 3\no 4\nt 5\n", "lm": arpa_text(ngrams)}
    recognizer = Recognizer.load(write_model(tmp_path, files, units="syms.txt", language_model={"source": "lm"}))
    probs = np.eye(6)[[0, 2, 0, 3, 5, 0]]
    probs[3, 3:5] = 0.4, 0.6
    odds = 0.4 / 0.6 * 10 ** (0.5 * 0.99)
    index = recognizer.decode_scores(probs, kind="probs").character_index()
    assert [(e.word, e.posterior) for e in index] == [
        ("cat", pytest.approx(odds / (1 + odds), abs=1e-4)),
        ("cot", pytest.approx(1 / (1 + odds), abs=1e-4)),
    ]


def test_the_kind_of_model_can_be_stated(tmp_path):
    rng, (units, tokens, _) = np.random.default_rng(0), KINDS["pylaia"]
    assert Recognizer.load(bigram_model(tmp_path, units, tokens, rng, over="words")[0]).model.search_space.unigrams
    assert not Recognizer.load(
        bigram_model(tmp_path, units, "123", rng, token_offset=48)[0]
    ).model.search_space.unigrams
    with pytest.raises(ModelError, match="not among the units"):
        Recognizer.load(bigram_model(tmp_path, units, "xyz", rng, over="units")[0])


SYMBOLS = {0: "<eps>", 1: "<ctc>", 2: "a", 3: "b", 4: "<space>"}


def frame_lattice(probs):
    arcs = (f"{t} {t + 1} {u + 1} 0,{-math.log(p)},{u + 1}\n" for t, row in enumerate(probs) for u, p in enumerate(row))
    return f"line\n{''.join(arcs)}{len(probs)}\n\n".encode()


@pytest.mark.parametrize("options", [{"blank": "<ctc>"}, {"blank": "1"}, {"separators": ["<space>"]}])
def test_a_lattice_of_frames_is_collapsed(options):
    probs, wanted = np.random.default_rng(1).dirichlet(np.ones(4), 5), defaultdict(float)
    sentences = defaultdict(float)
    for frames in itertools.product(range(4), repeat=5):
        chance, words = probs[range(5), frames].prod(), []
        for is_gap, group in itertools.groupby(enumerate(frames), lambda frame: frame[1] == 3):
            if not is_gap and (spoken := [at for at, unit in group if unit]):
                words.append("".join("_ab"[u] for u, _ in itertools.groupby(frames[spoken[0] : spoken[-1] + 1]) if u))
                wanted[words[-1], spoken[0], spoken[-1] + 1] += chance
        sentences[" ".join(words)] = max(chance, sentences[" ".join(words)])
    result = read_lattice(frame_lattice(probs), LatticeOptions(SYMBOLS, **options))
    found = {(e.word, e.start_frame, e.end_frame): e.posterior for e in result.index(merged=False, min_posterior=0)}
    assert found == pytest.approx(wanted, abs=1e-6)
    assert [each.text for each in result.nbest(5)] == sorted(sentences, key=sentences.get, reverse=True)[:5]


def test_a_lattices_path_and_a_blank_that_it_lacks():
    lattice = frame_lattice(0.01 + np.eye(4)[[0, 0, 1, 1, 0, 1, 3, 3, 2]])
    result = read_lattice(lattice, LatticeOptions(SYMBOLS, blank="<ctc>"))
    assert [(w.word, w.start_frame, w.end_frame) for w in result.best.words] == [("aa", 2, 6), ("b", 8, 9)]
    assert [(run.label, run.end_frame) for run in result.path()][:2] == [("a", 4), ("a", 6)]
    with pytest.raises(InvalidInput, match="the blank '<blk>' is neither"):
        read_lattice(lattice, LatticeOptions(SYMBOLS, blank="<blk>"))
