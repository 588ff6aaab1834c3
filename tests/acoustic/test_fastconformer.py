"""The FastConformer family, against what `transformers` gives for tiny random checkpoints."""

import json
import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context

import numpy as np
import pytest

from support.fastconformer import ENCODERS, GOLDEN, LENGTHS, PIECES, sound, write_ctc_checkpoint
from wordlattice.acoustic.fastconformer import on_cores
from wordlattice.acoustic.fastconformer.on_provider import OnProvider
from wordlattice.acoustic.runtime.rows import rotate_rows
from wordlattice.core.errors import ModelError
from wordlattice.core.turns import TURN, Turn
from wordlattice.models.load import load_model

PROVIDER = 'provider = "CPUExecutionProvider"'


def model_folder(folder, kind="biased", settings=""):
    write_ctc_checkpoint(folder / "checkpoint", kind)
    (folder / "model.toml").write_text(f'[observation]\nsource = "checkpoint"\n{settings}')
    return folder


def scores(model, samples):
    return np.concatenate(list(model.observation.scores(samples)))


def giving_way(model, clips):
    """Score each clip in a request that gives way to the next one, as the scheduler would have it."""
    results = {}

    def request(number):
        TURN.set(Turn(lambda: Context().run(request, number + 1)) if number + 1 < len(clips) else Turn())
        results[number] = scores(model, clips[number])

    Context().run(request, 0)
    return [results[number] for number in range(len(clips))]


@pytest.mark.parametrize("kind", ENCODERS)
@pytest.mark.parametrize(("settings", "tolerance"), [("", 2e-3), ("int8 = true", 0.4), (PROVIDER, 2e-3)])
def test_scores_are_those_of_transformers(tmp_path, kind, settings, tolerance):
    model = load_model(model_folder(tmp_path, kind, settings), tmp_path / "cache")
    assert model.units.names == (*PIECES, "<pad>") and model.units.blank == len(PIECES)
    assert model.frame_shift == ENCODERS[kind].get("subsampling_factor", 8) / 100
    for length in LENGTHS:
        ours, theirs = scores(model, sound(length)), np.load(GOLDEN)[f"{kind}-{length}"]
        assert ours.shape == theirs.shape
        assert np.abs(ours - theirs).max() < tolerance and np.abs(ours - theirs).mean() < tolerance / 8


@pytest.mark.parametrize("int8", ["false", "true"])
def test_scores_do_not_depend_on_packing_or_threads(tmp_path, monkeypatch, int8):
    model = load_model(model_folder(tmp_path, "biased", f"int8 = {int8}"), tmp_path / "cache")
    clips, passes, new_pass = [sound(length) for length in (17_001, 1600, 30_000, 9000, 200_000)], [], on_cores.new_pass
    monkeypatch.setattr(on_cores, "new_pass", lambda lengths, *rest: passes.append(lengths) or new_pass(lengths, *rest))
    monkeypatch.setattr(on_cores._CORES, "count", 1)
    alone = [scores(model, clip) for clip in clips]
    monkeypatch.setattr(on_cores._CORES, "count", 5)
    assert all(map(np.array_equal, giving_way(model, clips[:4]), alone))
    assert passes == [[14], [2], [24], [7], [157], [7, 14, 2, 24]]
    with ThreadPoolExecutor(8) as pool:
        assert all(map(np.array_equal, pool.map(lambda clip: scores(model, clip), clips * 10), alone * 10))


def test_a_provider_gets_windows_of_like_length_in_one_batch(tmp_path, monkeypatch):
    model, batches, run = load_model(model_folder(tmp_path, "biased", PROVIDER), tmp_path / "cache"), [], OnProvider.run
    clips = [sound(length) for length in (17_001, 60_000, 1600, 30_000)]
    alone = [scores(model, clip) for clip in clips]
    monkeypatch.setattr(OnProvider, "run", lambda self, windows: batches.append(len(windows)) or run(self, windows))
    assert all(map(np.array_equal, giving_way(model, clips), alone)) and batches == [3, 1]


def test_a_failed_pass_fails_its_request_and_no_later_one(tmp_path, monkeypatch):
    model = load_model(model_folder(tmp_path), tmp_path / "cache")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(on_cores, "run_tasks", lambda *_: 1 / 0)
        scores(model, sound(1600))
    assert scores(model, sound(1600)).shape == (2, len(PIECES) + 1)


@pytest.mark.parametrize(("count", "spread"), [(70, 1), (192, 4), (1024, 64), (4096, 256)])
def test_rotation_keeps_dot_products_and_spreads_an_outlier(count, spread):
    rows = np.vstack([np.eye(1, count, 5), np.random.default_rng(0).normal(0, 1, (4, count))]).astype(np.float32)
    rotate_rows(rotated := rows.copy())
    assert rotated @ rotated.T == pytest.approx(rows @ rows.T, abs=0.01)
    assert np.abs(rotated[0]).max() == spread**-0.5


TILE_CHECK = """
import numba, numpy as np
from wordlattice.acoustic.runtime.tiles import COLUMNS, ROWS, TOP_LEVEL, in_panels, multiply_tile
tile = numba.njit(lambda left, right, out, n: multiply_tile(left, n, right, COLUMNS, n, out, COLUMNS, 0, 0))
rng, out = np.random.default_rng(0), np.zeros((ROWS, COLUMNS), "f4")
left, right = rng.integers(0, TOP_LEVEL + 1, (ROWS, 40)), rng.integers(-127, 128, (40, COLUMNS))
left[0], right[:, 0], right[:, 1] = TOP_LEVEL, 127, -127
for kinds, depth in ((("u1", "i1"), 10), (("f4", "f4"), 40)):
    tile(left.astype(kinds[0]), in_panels(right.astype(kinds[1])), out, depth)
    assert np.array_equal(out, left @ right)
"""


@pytest.mark.parametrize("features", [None, "", *["+avx,+avx2,+fma"] * (platform.machine() == "x86_64")])
def test_a_tile_is_exact_on_older_processors_too(features):
    older = {} if features is None else {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", TILE_CHECK], env=os.environ | older, check=True)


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
