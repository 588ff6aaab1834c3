"""The FastConformer family, against what `transformers` gives for tiny random checkpoints."""

import json

import numpy as np
import pytest

from support.fastconformer import ENCODERS, GOLDEN, LENGTHS, PIECES, sound, write_ctc_checkpoint
from wordlattice.core.errors import ModelError
from wordlattice.models.load import load_model


def model_folder(folder, kind="biased", settings=""):
    write_ctc_checkpoint(folder / "checkpoint", kind)
    (folder / "model.toml").write_text(f'[observation]\nsource = "checkpoint"\n{settings}')
    return folder


def scores(model, samples):
    return np.concatenate(list(model.observation.scores(samples)))


@pytest.mark.parametrize("kind", ENCODERS)
@pytest.mark.parametrize(("int8", "tolerance"), [("false", 2e-3), ("true", 0.4)])
def test_scores_are_those_of_transformers(tmp_path, kind, int8, tolerance):
    model = load_model(model_folder(tmp_path, kind, f"int8 = {int8}"), tmp_path / "cache")
    assert model.units.names == (*PIECES, "<pad>") and model.units.blank == len(PIECES)
    assert model.frame_shift == ENCODERS[kind].get("subsampling_factor", 8) / 100
    for length in LENGTHS:
        ours, theirs = scores(model, sound(length)), np.load(GOLDEN)[f"{kind}-{length}"]
        assert ours.shape == theirs.shape
        assert np.abs(ours - theirs).max() < tolerance and np.abs(ours - theirs).mean() < tolerance / 8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"num_attention_heads": 5}, "must divide"),
        ({"intermediate_size": 8}, "linear1.weight has the shape"),
        ({"num_hidden_layers": 3}, "it has no encoder.layers.2"),
    ],
)
def test_a_checkpoint_that_cannot_be_run_is_refused_with_the_cause(tmp_path, change, message):
    path = model_folder(tmp_path) / "checkpoint" / "config.json"
    config = json.loads(path.read_text())
    path.write_text(json.dumps(config | {"encoder_config": config["encoder_config"] | change}))
    with pytest.raises(ModelError, match=message):
        load_model(tmp_path, tmp_path / "cache")
