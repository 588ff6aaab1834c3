from dataclasses import replace
from string import ascii_lowercase

import numpy as np
import pytest

from support.folders import LETTERS, TOY_WORDS, codes, peak, toy_model
from support.graphs import model_of
from wordlattice import Recognizer
from wordlattice.core.errors import TooLarge

ZORB = peak("T H E | Z O R B | S A T")


def test_a_hint_adds_a_word_without_shutting_out_others(toy):
    result = toy.decode_scores(ZORB, hints=["Zorb"])
    assert (result.best.text, list(result.hints), codes(result)) == ("the zorb sat", ["Zorb"], [])


def test_a_phrase_wins_for_one_request_only(toy):
    scores = peak(["T", "U", "R", "N", "|", "C", "A", {"T": 0.7, "B": 0.3}])
    assert toy.decode_scores(scores, hints=["turn cab"]).best.text == "turn cab"
    assert toy.decode_scores(scores).best.text == "turn cat"


@pytest.mark.parametrize("hint", ["the cat sat in", "the hat", "catalogue", "at", "ca"])
def test_a_partial_match_earns_nothing(toy, hint):
    scores = peak("T T H H E E | | C C A A T T | | S S A A T T")
    plain, hinted = toy.decode_scores(scores).best, toy.decode_scores(scores, hints=[hint]).best
    assert (hinted.text, hinted.cost.total) == (plain.text, pytest.approx(plain.cost.total, abs=1e-3))


@pytest.mark.parametrize("hint", ["ZORB", " zorb ", "Zörb", '"Zorb!"', "the-zorb", "the\tzorb\n"])
def test_hints_are_taken_as_people_write_them(toy, hint):
    result = toy.decode_scores(ZORB, hints=[hint, ""])
    assert (result.best.text, codes(result)) == ("the zorb sat", [])


def test_what_cannot_be_spelled_is_named(toy):
    result = toy.decode_scores(ZORB, hints=["qzx9", "zorb", "the кот"])
    assert (list(result.hints), codes(result)) == (["zorb"], ["unknown_words"])
    assert result.warnings[0].message.endswith("qzx9, кот")


def test_hints_without_a_lexicon():
    scores = peak(["C", "A", {"T": 0.7, "B": 0.3}])
    assert Recognizer.for_units(LETTERS).decode_scores(scores, hints=["cab"]).best.text == "CAB"


def test_a_prebuilt_graph_favours_its_words_and_names_the_others(load, tmp_path):
    arcs = [(0, 0, 0, "TURN", 1), (0, 0, 1, "WRITE", 1), (0, 0, 1, "RIGHT", 2)]
    recognizer, scores = load(model_of(tmp_path, arcs, {0: 0})), [[0, -30, -30], [-30, 0, -30], [-30, 0, -30]]
    result = recognizer.decode_scores(scores, hints=["Turn right", "qzx9"])
    assert (result.best.text, list(result.hints)) == ("TURN RIGHT WRITE", ["Turn right"])
    assert result.warnings[0].message.endswith("qzx9")
    assert recognizer.decode_scores(scores).best.text == "TURN WRITE WRITE"


def test_a_thousand_hints_leave_the_other_words_alone(toy):
    others = [a + b + c + "ium" for a in "bdfgjklmnp" for b in "aeiouyhlrw" for c in "bdfgjklmnp"]
    assert toy.decode_scores(ZORB, hints=[*others, "zorb"]).best.text == "the zorb sat"


@pytest.mark.parametrize("hints", [["a"] * 10_001, ["a" * 201]])
def test_limits(toy, hints):
    with pytest.raises(TooLarge):
        toy.decode_scores(ZORB, hints=hints)


SENTENCE = "the cat sat in the hat turn right turn left"


def clearly(text):
    return peak([frame for letter in text.upper().replace(" ", "|") for frame in (letter, letter, "_")])


@pytest.mark.parametrize("pruning", [{}, {"beam": 4}, {"max_active": 4}])
@pytest.mark.parametrize(
    "hint",
    ["the cat sat quixotic", "quixotic cat sat in", SENTENCE + " a", SENTENCE.replace("hat", "cab"), "thecatsatin" * 9],
)
def test_a_hint_that_is_partly_said_changes_nothing(toy, hint, pruning):
    options = replace(toy.model.search, **pruning)
    plain, hinted = (toy.decode_scores(clearly(SENTENCE), options=options, hints=hints) for hints in ([], [hint]))
    assert (hinted.best.text, hinted.hints_heard) == (SENTENCE, [])
    assert hinted.best.cost.total == pytest.approx(plain.best.cost.total, abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_hints_that_are_never_completed_prune_no_path(toy, seed):
    rng = np.random.default_rng(seed)
    scores = np.log(rng.dirichlet([0.1] * len(LETTERS), 25) + 1e-9)
    options = replace(toy.model.search, beam=8, hint_weight=10)
    plain = toy.decode_scores(scores, options=options).best
    hints = [f"{a}{b}{'q' * 30}" for a in ascii_lowercase for b in ascii_lowercase]
    assert toy.decode_scores(scores, options=options, hints=hints).best.cost.total <= plain.cost.total + 1e-3


def test_a_hinted_path_outlives_the_beam_and_its_weight_can_be_set(toy):
    def heard(**options):
        scores = peak("T H E | C A T")
        return toy.decode_scores(scores, options=replace(toy.model.search, **options), hints=["The Cob"]).hints_heard

    assert (heard(), heard(hint_weight=5, beam=3)) == ([], ["The Cob"])


def test_a_hint_that_ends_inside_a_word_of_pieces_does_not_prune_that_word(load, tmp_path):
    units = ["<pad>", "▁the", "▁cat", "alog", *ascii_lowercase]
    scores = peak("▁the ▁cat _ _ _ alog alog alog alog alog alog", units)
    recognizer = load(toy_model(tmp_path, units, [*TOY_WORDS, "catalog"]))
    options = replace(recognizer.model.search, beam=5, hint_weight=2)
    assert recognizer.decode_scores(scores, options=options, hints=["cat"]).best.text == "the catalog"


def test_hints_match_in_any_case_and_across_punctuation():
    units = ["<pad>", "▁New", "▁new", "▁York", "▁Fork", ",", *"newyork"]
    scores = peak(["▁New", ",", {"▁York": 0.3, "▁Fork": 0.7}], units)
    result = Recognizer.for_units(units).decode_scores(scores, hints=["new york", "york new"])
    assert result.hints_heard == ["new york"]


def test_hints_match_inside_a_script_without_spaces():
    units = ["<pad>", *"在图书馆管开"]
    scores = peak(["在", "图", "书", {"馆": 0.3, "管": 0.7}, "开"], units)
    result = Recognizer.for_units(units).decode_scores(scores, hints=["图书馆"])
    assert (result.best.text, result.hints_heard) == ("在图书馆开", ["图书馆"])
