"""Each toolkit's ONNX export gets its own features, by name or by what the file says."""

import numpy as np
import pytest

from features.record_front_ends import GOLDEN, SOUND
from support.exports import EXPORTS, echo_network
from support.folders import write_model
from wordlattice.core.errors import ModelError


def echo(folder, toolkit, ports=None, **observation):
    """A model whose scores are its network's input, which has a column for each unit."""
    bins = np.load(GOLDEN)[toolkit].shape[1]
    network = echo_network(*(ports or EXPORTS[toolkit])[:3], EXPORTS[toolkit][3], bins)
    tokens = "".join(f"▁p{number} {number}\n" for number in range(bins - 1)) + f"<blk> {bins - 1}\n#0 {bins}\n"
    observation = {"source": "model.onnx", "output": "log_likelihoods"} | observation
    files = {"model.onnx": network, "tokens.txt": tokens}
    return write_model(folder, files, units="tokens.txt", observation=observation)


def assert_has_features_of(toolkit, recognizer):
    assert recognizer.model.frame_shift == 0.01
    found = np.vstack(list(recognizer.model.observation.scores(SOUND)))
    np.testing.assert_allclose(found, np.load(GOLDEN)[toolkit], atol=5e-3)


@pytest.mark.parametrize("toolkit", EXPORTS)
def test_an_export_needs_no_settings(toolkit, load, tmp_path):
    assert_has_features_of(toolkit, load(echo(tmp_path, toolkit)))


def test_the_files_word_counts_over_the_defaults_of_fbank(load, tmp_path):
    assert_has_features_of("icefall", load(echo(tmp_path, "icefall", features="fbank")))


@pytest.mark.parametrize("toolkit", ["icefall", "wenet", "nemo"])
def test_a_front_end_and_an_output_by_name(toolkit, load, tmp_path):
    ports = ("feats lens", "sizes *scores", {})
    assert_has_features_of(toolkit, load(echo(tmp_path, toolkit, ports, features=toolkit, output_name="scores")))


@pytest.mark.parametrize(
    ("metadata", "settings", "cause"),
    [
        ({}, {}, "set `features` to icefall, wenet, nemo or fbank"),
        ({}, {"features": "nemo", "output_name": "y"}, "no output 'y', only logprobs"),
        ({"model_type": "EncDecCTCModel", "normalize_type": ""}, {}, "normalised `per_feature`"),
    ],
)
def test_what_is_not_known_is_not_guessed(metadata, settings, cause, load, tmp_path):
    with pytest.raises(ModelError, match=cause):
        load(echo(tmp_path, "nemo", ("feats", "*logprobs", metadata), **settings))
