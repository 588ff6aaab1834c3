"""Silence is kept from the network, and quiet speech is not."""

import numpy as np
import pytest
import soundfile

from wordlattice.acoustic.base import WindowedModel, Windows
from wordlattice.acoustic.levelling import levelled
from wordlattice.acoustic.silence import WithoutSilence
from wordlattice.audio.samples import Samples, all_samples

RATE = 16000


@pytest.fixture(scope="module")
def speech(sample):
    return soundfile.read(sample, dtype="float32")[0]


def noise(seconds, level, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def decibels(gain):
    return np.float32(10 ** (gain / 20))


def skipped_frames(sound, hop=320):
    """[frame] Whether it was left out. Those that weren't must be back in their own places."""
    cutter = WithoutSilence(Samples(np.array_split(sound, 37)), RATE, hop)
    kept = all_samples(cutter.samples)
    rows = kept[: len(kept) // hop * hop].reshape(-1, hop)
    restored = np.vstack(list(cutter.restore(np.array_split(rows, 5), np.full(hop, np.nan, np.float32))))
    skipped = np.isnan(restored[:, 0])
    assert np.array_equal(restored[~skipped], sound[: len(sound) // hop * hop].reshape(-1, hop)[~skipped])
    return skipped


@pytest.mark.parametrize("seed", range(8))
def test_every_frame_keeps_its_place_and_speech_its_margins(speech, seed):
    rng = np.random.default_rng(seed)
    parts = [part for _ in range(5) for part in (np.zeros(rng.integers(14 * RATE), np.float32), speech)]
    sound, hop = np.concatenate(parts), (160, 320, 1280)[seed % 3]
    skipped = skipped_frames(sound + noise(len(sound) / RATE, (0, 1e-3)[seed % 2]), hop)
    spoken = np.flatnonzero(np.abs(sound) > 0.02) // hop
    margin = round(0.3 * RATE / hop)
    assert not skipped[np.clip(spoken[:, None] + [-margin, 0, margin], 0, len(skipped) - 1)].any()
    assert skipped.sum() * hop > 0.9 * sum(max(len(part) - 1.2 * RATE, 0) for part in parts[::2])


@pytest.mark.parametrize(("gain", "noise_gain"), [(-35, -200), (-70, -200), (-35, -35), (-50, -47)])
def test_quiet_speech_beside_loud_speech_is_not_silence_even_in_as_much_noise(speech, gain, noise_gain):
    gap = np.zeros(3 * RATE, np.float32)
    sound = np.concatenate([speech, gap, speech * decibels(gain), gap, speech])
    skipped = skipped_frames(sound + noise(len(sound) / RATE, speech.std() * decibels(noise_gain)))
    spoken = (len(speech) + len(gap) + np.flatnonzero(np.abs(speech) > 0.02)) // 320
    assert skipped.any() and not skipped[spoken].any()


@pytest.mark.parametrize("cut_at_pauses", [False, True])
@pytest.mark.parametrize("skip_silence", [False, True])
def test_scores_are_on_the_recordings_clock_however_it_is_cut(speech, cut_at_pauses, skip_silence):
    heard = []

    def loudness(window):  # like wav2vec2, it needs a little more than a hop for each frame
        heard.append(len(window))
        is_loud = np.abs(window[: (len(window) - 80) // 320 * 320]).reshape(-1, 320).max(1) > 0.05
        return np.where(np.c_[~is_loud, is_loud], 0, -30).astype(np.float32)

    sound = np.tile(np.r_[speech, speech, np.zeros(9 * RATE, np.float32)], 9)
    windows = Windows(cut_at_pauses=cut_at_pauses, skip_silence=skip_silence)
    scores = np.vstack(list(WindowedModel(loudness, RATE, "log_probs", 2, 0.02, windows, blank=0).scores(sound)))
    assert (sum(heard) < 0.7 * len(sound)) == skip_silence
    assert np.array_equal(scores, loudness(sound))


@pytest.mark.parametrize("level", [0, 1e-4, 0.1])
@pytest.mark.parametrize("seconds", [1, 10, 60.01])
def test_mere_noise_never_reaches_the_network(level, seconds):
    model = WindowedModel(None, RATE, "log_probs", 2, 0.08, Windows(skip_silence=True), blank=1)
    scores = np.vstack(list(model.scores(noise(seconds, level))))
    assert scores.argmax(1).tolist() == [1] * int(seconds / 0.08)


def test_levelling_raises_a_quiet_speaker_but_neither_a_loud_one_nor_noise(speech):
    room = noise(4, speech.std() * decibels(-30))
    sound = np.concatenate([speech, speech * decibels(-35), speech, room, speech])
    ends = np.cumsum([len(speech)] * 3 + [len(room)])
    before, after = (np.array([part.std() for part in np.split(x, ends)]) for x in (sound, levelled(sound, RATE, 15)))
    gains = 20 * np.log10(after / before)
    assert gains[1] > 15 and np.abs(gains[[0, 2, 4]]).max() < 0.5 and gains[3] < 3
