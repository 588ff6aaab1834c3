import io
import struct

import numpy as np
import pytest
import soundfile

from support.audio import FORMS, PLAIN, read, saved, sweep
from wordlattice.audio.read import read_audio
from wordlattice.core.errors import InvalidInput, TooLarge, UnsupportedAudio


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_sound_at_the_same_time(form):
    audio = read(FORMS[form])
    assert (audio.duration, audio.truncated) == (pytest.approx(2, abs=0.03), False)
    assert np.std(audio.mono[:31000] - sweep(16000)[:31000]) < 0.04


def test_channels_are_mixed_unless_one_is_picked():
    stereo = saved(np.c_[0 * sweep(16000), sweep(16000)])
    levels = [np.abs(read(stereo, channel=channel).mono).max() for channel in (None, 0, 1)]
    assert levels == pytest.approx([0.25, 0, 0.5], abs=1e-3)
    with pytest.raises(InvalidInput, match="no channel 2"):
        read(stereo, channel=2)


@pytest.mark.parametrize("first_sample", [b"\0\0", b"\xff\xff", b"\xff\xfb", b"\xff\xf1"])
def test_headerless_pcm_even_when_it_begins_like_mp3(first_sample):
    audio = read(first_sample + PLAIN[46:], stated_rate=16000)
    assert np.array_equal(audio.mono[1:], read(PLAIN).mono[1:])
    assert read(first_sample + PLAIN[46:], stated_rate=8000).duration == pytest.approx(4)


def test_a_stated_rate_that_agrees_with_the_file_is_fine():
    assert np.array_equal(read(FORMS["mp3"], stated_rate=16000).mono, read(FORMS["mp3"]).mono)


@pytest.mark.parametrize("form", ["PCM_24", "RF64", "FLAC", "mp3", "webm"])
def test_a_file_that_is_cut_short_says_so(form):
    audio = read(FORMS[form][: len(FORMS[form]) * 2 // 3])
    assert audio.truncated
    assert 0.5 < audio.duration < 1.7


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        (b"", {}, InvalidInput, "empty"),
        (b"hello\n" * 99, {}, UnsupportedAudio, "text, not audio; send WAV, FLAC, MP3"),
        (b"hello\n" * 99, {"stated_rate": 8000}, UnsupportedAudio, "text, not audio"),
        (PLAIN[44:], {}, InvalidInput, "no audio header.*`sample_rate`"),
        (PLAIN, {"stated_rate": 8000}, InvalidInput, "the file says 16000"),
        (PLAIN[:44], {}, InvalidInput, "holds no sound"),
        (PLAIN[:24] + bytes(4) + PLAIN[28:], {}, InvalidInput, "damaged"),
        (PLAIN[:24] + struct.pack("<I", 1) + PLAIN[28:], {}, InvalidInput, "rate is 1 Hz"),
        (b"RIFX" + PLAIN[4:], {}, UnsupportedAudio, "RIFX"),
        (saved(np.r_[sweep(16000), np.nan], encoding="FLOAT"), {}, InvalidInput, "NaN"),
        (saved(np.zeros((768_000, 2)), 768_000), {"max_seconds": 2}, TooLarge, "too many samples"),
        (FORMS["FLAC"], {"max_seconds": 1.9}, TooLarge, "limit of 1.9 s"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_bad_audio_is_refused_with_the_cause(data, options, error, message):
    with pytest.raises(error, match=message):
        read(data, **options)


def test_a_playlist_opens_no_file(tmp_path, monkeypatch):
    (tmp_path / "private.wav").write_bytes(PLAIN)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput, match="no audio header"):
        read(b"ffconcat version 1.0\nfile private.wav\n#\x01\n")


@pytest.mark.parametrize("form", ["PCM_24", "WAVEX", "FLAC", "mp3", "vorbis", "webm", "m4a"])
def test_damaged_files_give_sound_or_our_error(form):
    rng = np.random.default_rng(0)
    for _ in range(60):
        damaged = bytearray(FORMS[form])
        for at in rng.integers(-300, 120, 3):
            damaged[at] = rng.integers(256)
        try:
            assert np.isfinite(read(bytes(damaged)).mono).all()
        except InvalidInput as error:
            assert str(error)


def test_sample_headers_read_as_in_libsndfile(shared):
    compared = 0
    for path in sorted((shared / "samples/wav").rglob("*.wav")):
        try:
            expected, rate = soundfile.read(path, always_2d=True)
        except soundfile.LibsndfileError:
            continue
        if path.read_bytes().startswith(b"RIFX") or "4byte-48k" in path.name:  # libsndfile misreads the second kind
            continue
        with path.open("rb") as file:
            assert read_audio(file, rate, max_seconds=60).mono == pytest.approx(expected.mean(1), abs=1e-5), path.name
        compared += 1
    assert compared >= 20


@pytest.mark.parametrize("count", [1, 16000, 600_001])
def test_a_plain_wav_gives_the_samples_that_ffmpeg_gives(count):
    file = io.BytesIO()
    soundfile.write(file, np.random.default_rng(0).integers(-32768, 32768, count, np.int16), 16000, format="WAV")
    plain, padded = (read_audio(io.BytesIO(file.getvalue() + more), 16000, max_seconds=60) for more in (b"", b"\0\0"))
    assert np.array_equal(plain.mono, padded.mono) and len(plain.mono) == count
    assert (plain.source_rate, plain.duration, plain.truncated) == (16000, pytest.approx(padded.duration), False)
