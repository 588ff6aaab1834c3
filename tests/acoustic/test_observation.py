import os
import pickle
import zipfile

import numpy as np
import pytest
from onnx import TensorProto

from support.audio import saved
from support.checkpoints import reference_log_probs, write_checkpoint
from support.folders import write_model
from support.networks import level_network, network, onnx_model
from wordlattice.acoustic.base import WindowedModel, Windows, scored_in_windows, windows_at_pauses
from wordlattice.audio.samples import Samples
from wordlattice.core.errors import InferenceFailed, InvalidInput, ModelError
from wordlattice.features.mel import Fbank

NOISE = np.random.default_rng(0).normal(0, 0.1, 8000).astype(np.float32)
CHECKPOINT = {"source": "checkpoint", "precision": "f32"}


@pytest.mark.parametrize("layer_norm_kind", [False, True])
@pytest.mark.parametrize("length", [1600, 10284, 10285, 10605, 25000])  # around the end of the first piece
def test_both_kinds_of_wav2vec2(length, layer_norm_kind, load, tmp_path):
    weights = write_checkpoint(tmp_path / "checkpoint", layer_norm_kind)
    model = load(write_model(tmp_path, {}, observation=CHECKPOINT)).model
    assert (model.units.blank, model.units.separators, model.units.alphabet) == (4, (0,), {"a", "ü"})
    assert model.frame_shift == 0.02
    sound = np.random.default_rng(1).normal(0.05, np.linspace(0.01, 0.3, length)).astype(np.float32)
    expected = reference_log_probs(weights, sound.astype(float), layer_norm_kind)
    assert next(model.observation.scores(sound)) == pytest.approx(expected, abs=1e-3)


def test_a_pytorch_file_can_run_no_code(load, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write_checkpoint(tmp_path / "checkpoint", False)
    (tmp_path / "checkpoint/model.safetensors").unlink()
    with zipfile.ZipFile(tmp_path / "checkpoint/pytorch_model.bin", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(Payload()))
    with pytest.raises(ModelError, match=r"pytorch_model\.bin: .*mkdir, which is not a tensor"):
        load(write_model(tmp_path, {}, observation=CHECKPOINT))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "units", "message"),
    [
        ({"units": "u.txt"}, "| a ü [UNK] [PAD]", r"u\.txt: it has 5 units, but the observation model has 7"),
        (
            {"units": "u.txt"},
            "a | ü [UNK] [PAD] <s> </s>",
            r"u\.txt: column 0 is 'a', but in the observation model '\|'",
        ),
        ({"blank": "[UNK]"}, "", r"model\.toml: blank is '\[UNK\]'"),
        ({"frame_shift": 0.01}, "", r"model\.toml: frame_shift is 0\.01, but the observation model's is 0\.02"),
    ],
)
def test_a_folder_that_contradicts_its_checkpoint(settings, units, message, load, tmp_path):
    write_checkpoint(tmp_path / "checkpoint", False)
    with pytest.raises(ModelError, match=message):
        load(write_model(tmp_path, {"u.txt": units.replace(" ", "\n")}, observation=CHECKPOINT, **settings))


def test_an_onnx_model_on_the_waveform(load, tmp_path):
    wave = saved(np.repeat([0, 0.5, 0, -0.5, 0], 1600))
    (word,) = load(onnx_model(tmp_path, level_network())).decode_audio(wave).best.words
    assert (word.word, word.start, word.end) == ("updown", 0.1, 0.4)


@pytest.mark.parametrize("bins_first", [False, True])
def test_an_onnx_model_on_filterbanks_with_a_length_input(bins_first, load, tmp_path):
    weights = np.zeros((23, 3), "f4")
    weights[2, 1], weights[19, 2] = 2, 2
    nodes = [
        ("Transpose", ["x"], "frames", {"perm": [0, 2, 1] if bins_first else [0, 1, 2]}),
        ("Slice", ["frames", "zero", "length", "one"], "valid", {}),
        ("MatMul", ["valid", "weights"], "z", {}),
        ("Add", ["z", "bias"], "y", {}),
    ]
    inputs = [
        ("x", TensorProto.FLOAT, ["b", 23, "t"] if bins_first else ["b", "t", 23]),
        ("length", TensorProto.INT64, [1]),
    ]
    data = network(inputs, nodes, weights=weights, bias=np.array([30, 0, 0], "f4"), zero=[0], one=[1])
    folder = onnx_model(tmp_path, data, "<blank>\nlow\nhigh", features="fbank")
    with (folder / "model.toml").open("a") as file:
        file.write("[observation.fbank]\nnum_mel_bins = 23\n")
    tones = 0.3 * np.sin(2 * np.pi * np.repeat([5200, 0, 290], 4000) * np.arange(12000) / 16000)
    assert load(folder).decode_audio(saved(tones * np.tile(np.hanning(4000), 3))).best.text == "highlow"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"units": "<blank>\nup"}, r"n\.onnx: its output has the shape \(\d+, 3\), but there are 2 units"),
        ({"frame_shift": 0.02}, r"n\.onnx: its frame shift is about 0\.01 s"),
        ({"features": "fbank"}, r"n\.onnx: the observation model failed"),
        ({"output": "log_probs"}, r"n\.onnx: .*can't be positive"),
        ({"data": b"not a network"}, r"n\.onnx: it can't be loaded"),
    ],
)
def test_an_onnx_model_that_does_not_fit(change, message, load, tmp_path):
    with pytest.raises(ModelError, match=message):
        load(onnx_model(tmp_path, **{"data": level_network()} | change))


@pytest.mark.parametrize("samples", [0, 1, 399])
def test_very_short_audio_is_refused(samples, load, tmp_path):
    with pytest.raises(InvalidInput, match=r"no sound|needs at least 0\.1 s"):
        load(onnx_model(tmp_path, level_network())).decode_audio(saved(np.zeros(samples)))


def test_filterbanks_have_kaldis_frames_and_scale():
    features = Fbank().at(16000)(NOISE)
    assert features.shape == (1 + (8000 - 400) // 160, 80)
    assert features - Fbank(full_scale=1).at(16000)(NOISE) == pytest.approx(2 * np.log(32768), abs=1e-3)


@pytest.mark.parametrize("seconds", [36, 36.01, 45.5, 61, 1200.37])
def test_windows_give_each_frame_once_and_in_place(seconds):
    longest = 0

    def score(window):  # like wav2vec2, it needs a little more than a hop for each frame
        nonlocal longest
        longest = max(longest, len(window))
        return window[:-4:10, None] * np.ones(2, np.float32)

    samples = np.arange(round(seconds * 500), dtype=np.float32)
    assert np.array_equal(
        np.concatenate(list(scored_in_windows(score, samples, 500, 10, Windows()))), samples[:-4:10, None] * [1, 1]
    )
    assert longest <= 36 * 500


@pytest.mark.parametrize("phase", range(0, 12))
def test_a_spike_that_two_windows_place_differently_is_read_once(phase):
    calls = []

    def score(window):
        calls.append(None)
        spikes = np.roll(np.pad(window[::10], 1), 2 * (len(calls) % 2) - 1)[1:-1]
        return np.log(np.c_[1 - spikes, spikes] + 1e-6)

    samples = np.zeros(500 * 100, np.float32)
    samples[10 * (5 + phase) : -50 : 120] = 1
    scores = np.concatenate(list(scored_in_windows(score, samples, 500, 10, Windows())))
    assert (len(calls) > 3, scores.argmax(1).sum()) == (True, samples.sum())


@pytest.mark.parametrize("seed", range(20))
def test_a_source_is_scored_as_its_array_is_and_read_only_as_needed(seed):
    rng, taken = np.random.default_rng(seed), 0
    samples = rng.normal(size=rng.integers(100, 60_000)).astype(np.float32)

    def blocks():
        nonlocal taken
        for block in np.array_split(samples, len(samples) // 300 + 1):
            taken += len(block)
            yield block

    def score(window):
        return window[:-4:10, None] * np.ones(2, np.float32)

    scored = []
    for block in scored_in_windows(score, Samples(blocks()), 500, 10, Windows()):
        assert taken <= 10 * sum(map(len, scored)) + 45 * 500
        scored.append(block)
    assert np.array_equal(np.concatenate(scored), score(samples))


@pytest.mark.parametrize("seconds", [0.5, 30, 30.002, 33, 61, 400.37])
def test_windows_at_pauses_cover_the_sound_once_and_cut_no_burst(seconds):
    time = np.arange(round(seconds * 500)) / 500
    samples = (np.random.default_rng(0).normal(size=len(time)) * np.where(time % 7 < 6.4, 1, 0.01)).astype(np.float32)
    source = Samples(np.array_split(samples, 50))
    starts, windows = zip(*windows_at_pauses(source, 500, 40, Windows(whole=30)), strict=True)
    assert np.array_equal(np.concatenate(windows), samples)
    assert list(starts) == np.cumsum([0, *map(len, windows[:-1])]).tolist()
    assert all(start % 40 == 0 and 6.5 < start / 500 % 7 < 6.9 for start in starts[1:])
    assert all(min(seconds, 4) <= len(window) / 500 <= 30 for window in windows)


@pytest.mark.parametrize("output", [np.full((5, 2), np.nan), np.zeros((0, 2)), np.zeros((5, 3))])
def test_a_network_that_fails_is_not_the_requests_fault(output):
    model = WindowedModel(lambda _: output.astype(np.float32), 16000, "logits", 2, 0.02, Windows())
    with pytest.raises(InferenceFailed):
        list(model.scores(NOISE))


def test_onnx_runtime_gives_the_same_scores(load, tmp_path):
    weights = write_checkpoint(tmp_path / "checkpoint", False)
    model = load(write_model(tmp_path, {}, observation=CHECKPOINT | {"provider": "CPUExecutionProvider"})).model
    expected = reference_log_probs(weights, NOISE.astype(float), False)
    assert next(model.observation.scores(NOISE)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("data", "provider", "message"),
    [
        (level_network(), "CUDAExecutionProvider", "has no CUDAExecutionProvider, only"),
        (b"not a network", "CPUExecutionProvider", "it can't be loaded"),
    ],
    ids=["absent", "damaged"],
)
def test_a_provider_that_cannot_run_the_model_stops_the_start(data, provider, message, load, tmp_path):
    with pytest.raises(ModelError, match=message):
        load(onnx_model(tmp_path, data, provider=provider))
