"""Capitals and punctuation, which replies keep and probabilities ignore."""

import numpy as np
import pytest

from wordlattice import Recognizer, read_lattice
from wordlattice.lattice.io.json import write_json
from wordlattice.lattice.lattice import as_listed, pruned

LETTERS = ["<blank>", "|", *"abcmorRABé.,?¿'%5«»"]
PIECES = ["<blank>", "▁", "▁Room", "▁room", "▁a", "▁A", "▁¿", "s", ",", ".", "?", "'", "5", "▁-"]


def decoded(units, frames):
    """Each frame is a unit, `_` for the blank, or several such that share it, joined by `/`."""
    rows = [[0 if name == "_" else units.index(name) for name in frame.split("/")] for frame in frames.split()]
    scores = np.full((len(rows), len(units)), -30, np.float32)
    for frame, columns in enumerate(rows):
        scores[frame, columns] = -np.log(len(columns))
    return Recognizer.for_units(units).decode_scores(scores, frame_shift=1)


@pytest.mark.parametrize(
    ("units", "frames", "text", "bare"),
    [
        (LETTERS, "A | r o _ o m _ , , | R o b .", "A room, Rob.", "a room rob"),
        (LETTERS, "¿ A b é ? | « a » .", "¿Abé? «a».", "abé a"),
        (LETTERS, "5 . 5 % | a ' b _ . _ . _", "5.5% a'b..", "5.5% a'b"),
        (LETTERS, "a | ? | « | b | »", "a ? « b »", "a ? « b »"),
        (LETTERS, ". _", ".", "."),
        (PIECES, "▁¿ s ▁Room _ ' s _ _ ? ▁ 5 , 5 .", "¿s Room's? 5,5.", "s room's 5,5"),
    ],
)
def test_text_is_as_written_and_the_lattice_is_bare(units, frames, text, bare):
    result = decoded(units, frames)
    assert result.best.text == text and [word.word for word in result.best.words] == text.split()
    assert result.confusions().text == bare


def test_ways_to_write_a_word_pool_their_probability():
    result = decoded(PIECES, "▁A/▁a _ ▁Room/▁room _ ,/./_ _")
    assert [(entry.word, entry.posterior) for entry in result.index()] in (
        [("a", pytest.approx(1)), ("room", pytest.approx(1))],
        [("room", pytest.approx(1)), ("a", pytest.approx(1))],
    )
    assert [word.confidence for word in result.best.words] == pytest.approx([1, 1])
    assert len(result.nbest(10)) == 1 and result.best.confidence == pytest.approx(1)


def test_late_punctuation_does_not_stretch_a_word():
    (word,) = decoded(PIECES, "_ ▁Room s _ _ _ _ . _").best.words
    assert (word.word, word.start_frame, word.end_frame) == ("Rooms.", 1, 3)


def test_forms_survive_pruning_and_can_stand_for_a_word_list():
    lattice = pruned(decoded(PIECES, "▁A ▁Room s/_ .").lattice, 0)
    assert lattice.written(np.arange(len(lattice.word))) in (["A", "Room."], ["A", "Rooms."])
    assert {word[:4] for word in as_listed(lattice, {"Room", "Rooms"}).words} == {"", "a", "Room"}


def test_units_in_one_case_with_no_punctuation_keep_their_words():
    result = decoded(["<blank>", "|", *"AB'-", "[unk]"], "' A | B -")
    assert result.best.text == "'A B-" and sorted(result.lattice.words) == ["", "'A", "B-"]


def test_our_json_comes_back_as_it_was_written():
    result = decoded(PIECES, "▁A ▁Room s , ▁a .")
    assert read_lattice(write_json(result.lattice, 1)).best.text == result.best.text == "A Rooms, a."
