"""A model's fitted numbers are its own settings."""

import pytest

from support.folders import peak, toy_model
from wordlattice import GrammarRecognizer
from wordlattice.core.errors import ModelError
from wordlattice.models.tuning import Tuning


def with_tuning(folder, text):
    with (toy_model(folder) / "model.toml").open("a") as file:
        file.write(text)
    return folder


def test_a_model_states_its_own_threshold_of_rejection(load, toy, tmp_path):
    lenient = load(with_tuning(tmp_path, "\n[tuning.rejection]\nleast_fit = 0\n"))
    results = [
        GrammarRecognizer.of_phrases(each, ["sat"]).decode_scores(peak("I _ N _ | _ A _ | H _"))
        for each in (toy, lenient)
    ]
    assert [result.best.text for result in results] == ["", "sat"]


def test_stated_numbers_replace_only_themselves_among_a_familys():
    family = Tuning(hints={"per_letter": 3, "least": 2})
    hints = Tuning(hints={"least": 5}).over(family).hints
    assert (hints.per_letter, hints.least) == (3, 5)


def test_an_unknown_number_is_refused(load, tmp_path):
    with pytest.raises(ModelError, match="did you mean 'per_letter'"):
        load(with_tuning(tmp_path, "\n[tuning.hints]\nper_leter = 1\n"))
