import pytest

from support.folders import LETTERS, codes, peak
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
