"""Decoding with no lexicon, and with an n-gram model on the fly, against every labelling of the frames."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from support.folders import LETTERS, TOY_WORDS, arpa_text, codes, peak, toy_model, write_model
from support.graphs import WIDE
from support.ngrams import random_ngrams
from support.oracles import Path, assert_matches_enumeration, backoff_log10, ctc_words
from wordlattice import Recognizer
from wordlattice.compiler.prefix_tree import ctc_expand as ctc
from wordlattice.core.errors import ModelError, TooLarge

INVENTORIES = [
    ["<pad>", "|", "a", "b"],
    ["a", "b", "|", "<pad>"],
    ["<pad>", "▁a", "b", "▁ab", "a"],
    ["▁", "a", "ab", "<pad>"],
]


def labellings(units, scores, sentence_cost):
    for columns in itertools.product(range(len(units)), repeat=len(scores)):
        names = tuple(units[column] for column in columns)
        words = ctc_words(names)
        texts = tuple(word[0] for word in words)
        if (cost := sentence_cost(texts)) is not None:
            acoustic = -scores[np.arange(len(scores)), columns].sum(dtype=float)
            yield Path(acoustic + cost, texts, tuple(word[1:] for word in words), names)


@pytest.mark.parametrize("shared_arcs", [False, True])
@pytest.mark.parametrize("units", INVENTORIES)
@pytest.mark.parametrize("seed", range(4))
def test_without_a_lexicon(seed, units, shared_arcs, monkeypatch):
    if shared_arcs:  # as for thousands of units
        monkeypatch.setattr(ctc, "_MOST_COPIED_ARCS", 0)
    scores = np.log(np.random.default_rng(seed).dirichlet([1] * len(units), 5)).astype(np.float32)
    result = Recognizer.for_units(units).decode_scores(scores, options=replace(WIDE, word_penalty=0.3))
    assert_matches_enumeration(result, list(labellings(units, scores, lambda words: 0.3 * len(words))))


@pytest.mark.parametrize("units", INVENTORIES)
@pytest.mark.parametrize("seed", range(10))
def test_with_an_ngram_model_and_hints(seed, units, load, tmp_path):
    rng = np.random.default_rng(seed)
    vocabulary = ["a", "aa", "ab", "aba", "aab"]
    ngrams = random_ngrams(rng, vocabulary, order=1 + seed % 4)
    hints = [tuple(rng.choice(vocabulary, rng.integers(1, 3)).tolist()) for _ in range(seed % 3 * 2)]

    def reward(hint):  # the documented rule, for words that aren't rare
        unigrams = [min(round(-math.log(10) * ngrams[word,][0], 2), 9 + 2 * len(word)) for word in hint]
        return max(1, *(unigram - 4 + len(word) for unigram, word in zip(unigrams, hint, strict=True)))

    def cost(words):
        if not set(words) <= set(vocabulary):
            return None
        padded = ("<s>", *words, "</s>")
        log10 = sum(backoff_log10(ngrams, padded[:at], padded[at]) for at in range(1, len(padded)))
        found = [hint for hint in set(hints) for at in range(len(words)) if words[at : at + len(hint)] == hint]
        return -math.log(10) * log10 - sum(map(reward, found))

    files = {"units.txt": "\n".join(units), "lm.arpa": arpa_text(ngrams)}
    closed = {"source": "lm.arpa", "unknown_word_cost": math.inf}
    recognizer = load(write_model(tmp_path, files, units="units.txt", language_model=closed))
    scores = np.log(rng.dirichlet([1] * len(units), 5)).astype(np.float32)
    result = recognizer.decode_scores(scores, options=WIDE, hints=[" ".join(hint) for hint in hints])
    assert_matches_enumeration(result, list(labellings(units, scores, cost)))


def test_the_language_models_share_of_the_cost_is_kept_apart(toy):
    result = toy.decode_scores(peak("A | T H E"), hints=["the"])
    log10 = (-0.1 - 1.1) - 0.5 + (-0.1 - 1)
    assert result.lattice.lm_cost[result.best_arcs].sum() == pytest.approx(-math.log(10) * log10, abs=1e-4)
    assert result.best.cost.graph < -math.log(10) * log10 - 0.9


def test_short_words_are_not_dropped(toy):
    assert toy.decode_scores(peak("A | C A T | I N | A | H A T")).best.text == "a cat in a hat"


def test_an_unknown_word_is_spelled_out_everywhere(toy):
    result = toy.decode_scores(peak("T H E | Z Z O O R R B B | S A T"))
    assert result.best.text == "the zorb sat"
    assert "zorb" in result.lattice.words
    assert next((e.start_frame, e.end_frame) for e in result.index() if e.word == "zorb") == (4, 12)


def test_a_closed_vocabulary_spells_nothing(load, tmp_path):
    recognizer = load(toy_model(tmp_path, unknown_word_cost=math.inf))
    result = recognizer.decode_scores(peak("C A T | Z Z O O R R B B |"), hints=["zorb"])
    assert set(result.best.text.split()) <= set(TOY_WORDS)
    assert codes(result) == ["unknown_words"]


@pytest.mark.parametrize(
    ("units_case", "lm_case"), [(str.upper, str.lower), (str.lower, str.upper), (str.upper, str.title)]
)
def test_units_and_model_may_differ_in_letter_case(units_case, lm_case, load, tmp_path):
    units = ["<pad>", *map(units_case, LETTERS[1:])]
    recognizer = load(toy_model(tmp_path, units, [lm_case(word) for word in TOY_WORDS]))
    assert recognizer.decode_scores(peak(units_case("T H E | C A T"), units)).best.text == lm_case("the cat")


WRITTEN_LETTERS = ["<pad>", "|", *"abcdefghijklmnopqrstuvwxyzTCSZ,.?-\"'"]
WRITTEN_PIECES = ["<pad>", "▁The", "▁the", "▁Ca", "▁ca", "▁sa", "▁Zo", '▁"', "rb", "t?", *'▁tp,.-"cehnasibrlfgu']


@pytest.mark.parametrize("lm_case", [str.lower, str.upper])
@pytest.mark.parametrize(
    ("units", "frames", "text"),
    [
        (WRITTEN_LETTERS, "T h e | c a t , , | s a t . _ . _ .", "The cat, sat..."),
        (WRITTEN_LETTERS, '" T h e | c a t - c a p ? " | Z Z o o r r b b .', '"The cat-cap?" Zorb.'),
        (WRITTEN_PIECES, "▁The ▁Ca t , , _ ▁the ▁sa t?", "The Cat, the sat?"),
        (WRITTEN_PIECES, '▁the ▁" c a t " ▁Zo ▁Zo ▁Zo rb rb rb .', 'the "cat" Zorb.'),
    ],
)
def test_capitals_and_marks_that_the_ngram_model_lacks_are_kept(units, frames, text, lm_case, load, tmp_path):
    recognizer = load(toy_model(tmp_path, units, [lm_case(word) for word in TOY_WORDS]))
    assert recognizer.decode_scores(peak(frames, units)).best.text == text


def test_the_ngram_model_scores_a_written_word_as_its_plain_one(load, tmp_path):
    recognizer = load(toy_model(tmp_path, WRITTEN_LETTERS))
    plain, written = (
        recognizer.decode_scores(peak([*frames.split(), {"t": 0.45, "x": 0.55}, *end], WRITTEN_LETTERS))
        for frames, end in (("t h e | c a", ""), ("T h e , | C a", "?"))
    )
    assert (plain.best.text, written.best.text) == ("the cat", "The, Cat?")
    assert written.best.cost.graph == pytest.approx(plain.best.cost.graph, abs=1e-3)


def test_a_model_in_another_script_is_refused(load, tmp_path):
    with pytest.raises(ModelError, match=r"lm\.arpa.*can spell only 0"):
        load(toy_model(tmp_path, words=["кот", "дом"]))


def test_thousands_of_word_pieces(load, tmp_path):
    letters = "abcdefghijklmnopqrstuvwxyz"
    pieces = [*letters, *map("".join, itertools.product(letters, repeat=2))]
    units = ["<pad>", *pieces, *("▁" + piece for piece in pieces)]
    scores = peak("▁th e _ ▁c at ▁zo ▁zo ▁zo rb rb rb _ ▁a _ ▁a", units)
    assert load(toy_model(tmp_path, units)).decode_scores(scores).best.text == "the cat zorb a a"
    assert Recognizer.for_units(units).decode_scores(scores).best.text == "the cat zorb a a"


def test_the_best_path_is_ranked_by_viterbi_and_confidence_by_the_sum():
    result = Recognizer.for_units(["<blank>", "A"]).decode_scores([[0.55, 0.45]] * 2, kind="probs")
    assert [(h.text, round(h.confidence, 4)) for h in result.nbest()] == [("", 0.3025), ("A", 0.6975)]


def test_an_inventory_that_would_make_a_huge_graph_is_refused():
    with pytest.raises(TooLarge, match="too many units"):
        Recognizer.for_units(["<blank>", *(f"<{n}>" for n in range(3000)), *(f"p{n}" for n in range(3000))])
