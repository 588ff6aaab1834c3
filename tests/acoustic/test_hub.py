"""Fetching a checkpoint, with a folder in place of the hub."""

import json

import huggingface_hub
import numpy as np
from huggingface_hub import constants
from safetensors.numpy import save_file

from wordlattice.acoustic.hub import download_checkpoint


def test_a_checkpoint_is_fetched_without_telemetry_and_again_only_if_a_shard_is_gone_or_cut(tmp_path, monkeypatch):
    shard, telemetry_off = tmp_path / "model-1.safetensors", []

    def fetch(*_, force_download=False, **__):
        telemetry_off.append(constants.HF_HUB_DISABLE_TELEMETRY)
        (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": shard.name}}))
        if force_download or not shard.exists():
            save_file({"a": np.zeros(99)}, shard)
        return str(tmp_path)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", fetch)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    for _ in range(2):
        assert download_checkpoint("some/model", None, tmp_path / "marks") == tmp_path
    assert telemetry_off == [True]
    shard.unlink()
    download_checkpoint("some/model", None, tmp_path / "marks")
    assert telemetry_off == [True, True]
    shard.write_bytes((whole := shard.read_bytes())[:-8])
    download_checkpoint("some/model", None, tmp_path / "marks")
    assert shard.read_bytes() == whole
