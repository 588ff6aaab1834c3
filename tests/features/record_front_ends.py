"""Writes `golden/front_ends.npz` with kaldi-native-fbank and librosa, which the tests themselves don't need."""

from pathlib import Path

import numpy as np

GOLDEN = Path(__file__).parent / "golden/front_ends.npz"
SOUND = (np.random.default_rng(0).normal(0, 0.1, 4000) * np.hanning(4000) + 0.01).astype(np.float32)


def kaldi(scale, snip_edges, high_freq):
    import kaldi_native_fbank

    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.snip_edges = 0, snip_edges
    options.mel_opts.num_bins, options.mel_opts.high_freq = 80, high_freq
    fbank = kaldi_native_fbank.OnlineFbank(options)
    fbank.accept_waveform(16000, (SOUND * scale).tolist())
    fbank.input_finished()
    return np.array([fbank.get_frame(frame) for frame in range(fbank.num_frames_ready)], np.float32)


def nemo(bins, window):
    import librosa

    emphasised = np.append(SOUND[0], SOUND[1:] - 0.97 * SOUND[:-1])
    power = librosa.feature.melspectrogram(
        y=emphasised, sr=16000, n_fft=512, hop_length=160, win_length=window, window=np.hanning(window), n_mels=bins
    )
    mels = np.log(power.T[: len(SOUND) // 160] + 2**-24)
    return ((mels - mels.mean(0)) / (mels.std(0, ddof=1) + 1e-5)).astype(np.float32)


if __name__ == "__main__":
    np.savez(
        GOLDEN, icefall=kaldi(1, False, -400), wenet=kaldi(32768, True, 0), nemo=nemo(80, 400), quartznet=nemo(64, 320)
    )
