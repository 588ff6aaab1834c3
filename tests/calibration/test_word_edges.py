"""Placing words' edges by the sound, on made-up words of noise whose frames are far too coarse."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from wordlattice.acoustic.band_levels import BandLevels
from wordlattice.audio.samples import Samples, all_samples
from wordlattice.calibration.fit_edges import edge_samples, fit_edge_weights
from wordlattice.core.errors import ModelError
from wordlattice.lattice.edge_model import Surroundings, spellings
from wordlattice.lattice.word_times import Timing, WordTimer
from wordlattice.models.config import CalibrationConfig, read_config, write_calibration

RATE, SHIFT = 16000, 0.08


def utterance(rng, count, words=("sss", "mmm")):
    """Hisses and hums in turn, some with a pause after them. Returns the arcs, their true times and the samples."""
    pieces, times = [np.zeros(RATE // 2)], []
    for number in range(count):
        start, length = sum(map(len, pieces)), rng.integers(0.35 * RATE, 0.6 * RATE)
        hum = np.sin(np.arange(length) * 0.1)
        pieces += [hum if number % 2 else np.diff(rng.normal(0, 0.2, length + 1)), np.zeros(rng.choice([0, 6000]))]
        times.append((start / RATE, (start + length) / RATE))
    frames = ((np.array(times) + rng.uniform(0, 0.15, (count, 2)) * [1, -1]) / SHIFT).round().astype(np.int32)
    arcs = SimpleNamespace(start_frame=frames[:, 0], end_frame=frames[:, 1], word=np.arange(count) % 2, words=words)
    samples = np.concatenate([*pieces, np.zeros(RATE // 2)])
    return arcs, np.array(times), (0.3 * samples + rng.normal(0, 1e-3, len(samples))).astype(np.float32)


@pytest.fixture(scope="module")
def timing(tmp_path_factory):
    arcs, times, samples = utterance(np.random.default_rng(0), 120)
    start, end = arcs.start_frame * SHIFT, arcs.end_frame * SHIFT
    around = Surroundings(start, end, spellings(arcs.words)[arcs.word], BandLevels.of(samples, RATE).table)
    sides = zip(*(edge_samples(around, word, truth) for word, truth in enumerate(times)), strict=True)
    (starts, _), (ends, _) = map(fit_edge_weights, sides)
    path = tmp_path_factory.mktemp("timing") / "calibration.toml"
    write_calibration(path, CalibrationConfig(timing=Timing(-0.075, 0.075, 0, 0.5, starts=starts, ends=ends)))
    return read_config(path, CalibrationConfig).timing


@pytest.mark.parametrize(("gain", "words"), [(1, ("sss", "mmm")), (0.05, ("ссс", "Ммм"))])  # noqa: RUF001
def test_the_sound_places_edges_that_shifts_cannot(timing, gain, words):
    arcs, truth, samples = utterance(np.random.default_rng(1), 40, words)
    row = np.arange(40, dtype=np.int32)

    def times(levels):
        timer = WordTimer(arcs, timing, SHIFT, len(samples) / RATE, levels)
        return np.column_stack(timer.times(row, row - 1, np.where(row < 39, row + 1, -1)))

    placed = times(BandLevels.of(gain * samples, RATE))
    assert np.abs(placed - truth).mean() < 0.012 < 0.03 < np.abs(times(None) - truth).mean()
    assert (np.diff(placed.ravel()) >= 0).all()


@pytest.mark.parametrize("rate", [8000, 16000, 22050])
def test_levels_do_not_depend_on_how_the_sound_is_cut_and_do_not_drift(rate):
    samples, levels = np.random.default_rng(0).normal(0, 1e-3, 30 * rate).astype(np.float32), BandLevels(rate)
    samples[29 * rate :] *= 100
    blocks = [samples[start:end] for start, end in pairwise([0, 1, 50, 4001, 4001, 20 * rate + 7, None])]
    assert np.array_equal(all_samples(levels.tap(Samples(blocks))), samples)
    assert np.array_equal(levels.table, BandLevels.of(samples, rate).table)
    assert np.diff(levels.table[4].astype(int)).argmax() in (2898, 2899)


def test_weights_of_the_wrong_number_are_refused(tmp_path):
    table = (
        "after_pause = 0\nbefore_pause = 0\njoint = 0\nshare = 0\nstarts = { common = [1], before = {}, after = {} }"
    )
    (path := tmp_path / "calibration.toml").write_text(f"[timing]\n{table}")
    with pytest.raises(ModelError, match=r"`common` has \d+ weights"):
        read_config(path, CalibrationConfig)
