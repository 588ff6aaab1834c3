"""Files as recorders, editors and cameras leave them: no sound is lost or moved without a word."""

import io
import struct
import tracemalloc

import numpy as np
import pytest

from support.audio import FORMS, PLAIN, muxed, read, saved, sweep
from wordlattice.audio.read import Audio, open_audio
from wordlattice.core.errors import InvalidInput, TooLarge, UnsupportedAudio
from wordlattice.core.sniff import sniff

SOUND = sweep(48000)
VIDEOS = [
    ("mp4", "aac", "mpeg4"),
    ("mov", "pcm_s16le", "mpeg4"),
    ("matroska", "libopus", "mpeg4"),
    ("matroska", "flac", "mpeg4"),
    ("mpeg", "mp2", "mpeg1video"),
    ("mpegts", "aac", "mpeg2video"),
    ("mpegts", "ac3", "mpeg2video"),
    ("flv", "aac", "flv"),
    ("asf", "wmav2", "mpeg4"),
]


def codes(audio):
    return [notice.code for notice in audio.warnings]


def onsets(audio):
    """The times at which sound begins, after silence."""
    loud = np.flatnonzero(np.abs(audio.mono) > 0.2) / audio.rate
    return loud[np.diff(loud, prepend=-1) > 0.5].tolist()


@pytest.mark.parametrize(
    ("container", "codec", "video"),
    [
        *VIDEOS,
        ("avi", "libmp3lame", "mpeg4"),
        *((container, codec, None) for container, codec, _ in VIDEOS),
        *((name, codec, None) for name, codec in [("ac3", "ac3"), ("mp2", "mp2"), ("adts", "aac"), ("wv", "wavpack")]),
    ],
)
def test_each_container_is_known_and_decoded_whole(container, codec, video):
    audio = read(data := muxed(container, codec, [[(0, SOUND)]], video=video))
    assert sniff(data) in ("audio", "mpeg_frames")
    assert (audio.duration, codes(audio)) == (pytest.approx(2, abs=0.1), [])
    assert audio.mono.std() == pytest.approx(SOUND.std(), rel=0.1)


@pytest.mark.parametrize(("header", "frame", "rate"), [(b"#!AMR\n", 32, 8000), (b"#!AMR-WB\n", 61, 16000)])
def test_amr(header, frame, rate):
    mode, rng = bytes([0x3C if rate == 8000 else 0x44]), np.random.default_rng(0)
    audio = read(header + b"".join(mode + rng.bytes(frame - 1) for _ in range(100)))
    assert (audio.duration, audio.source_rate, codes(audio)) == (pytest.approx(2), rate, [])


@pytest.mark.parametrize("start", [0.3, 5, 12])
@pytest.mark.parametrize(("container", "codec", "video"), VIDEOS)
def test_audio_that_starts_after_its_video_keeps_the_containers_times(container, codec, video, start):
    audio = read(muxed(container, codec, [[(start, SOUND)]], video=video))
    assert (onsets(audio), codes(audio)) == ([pytest.approx(start, abs=0.06)], [])
    assert len(audio.mono) / 16000 == pytest.approx(audio.duration, abs=1e-3) == pytest.approx(start + 2, abs=0.1)


@pytest.mark.parametrize("video", [None, "mpeg4"])
@pytest.mark.parametrize(("container", "codec"), [("matroska", "pcm_s16le"), ("matroska", "aac"), ("mp4", "aac")])
def test_a_gap_in_the_audio_keeps_the_later_times(container, codec, video):
    whole_frames = SOUND[: 90 * 1024]
    audio = read(muxed(container, codec, [[(0, whole_frames), (7, whole_frames)]], video=video))
    assert (onsets(audio), codes(audio)) == (pytest.approx([0, 7], abs=0.05), [])


@pytest.mark.parametrize("later", [0, 5000])
def test_transport_streams_that_were_joined_lose_nothing_and_gain_no_hours(later):
    audio = read(muxed("mpegts", "mp2", [[(0, SOUND)]]) + muxed("mpegts", "mp2", [[(later, SOUND)]]))
    assert audio.duration == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize("form", ["vorbis", "mp3", "opus"])
def test_files_that_were_joined_are_decoded_or_reported(form):
    one = FORMS.get(form) or saved(SOUND, 48000, "OGG", "OPUS")
    audio = read(one + one)
    assert audio.duration == pytest.approx(4, abs=0.25)


def test_a_gap_counts_towards_the_limit():
    with pytest.raises(TooLarge, match="limit of 60 s"):
        read(muxed("matroska", "flac", [[(0, SOUND), (100_000, SOUND)]]))


@pytest.mark.parametrize("container", ["matroska", "mp4"])
@pytest.mark.parametrize("default", [0, 1])
def test_the_default_track_is_decoded_and_the_others_are_named(container, default):
    data = muxed(container, "aac", [[(0, SOUND / 2)], [(0, SOUND)]], default=default)
    audio, levels = read(data), pytest.approx([SOUND.std() / 2, SOUND.std()], rel=0.1)
    chosen = [read(data, track=track) for track in (0, 1)]
    assert [each.mono.std() for each in chosen] == levels and not any(map(codes, chosen))
    assert np.array_equal(audio.mono, chosen[default].mono) and codes(audio) == ["unread_audio"]
    assert f"track {default} of the file's 2" in audio.warnings[0].message and "`track`" in audio.warnings[0].message


@pytest.mark.parametrize("container", ["matroska", "mpegts"])
def test_a_film_may_have_dozens_of_tracks(container):
    tracks = [[(0, SOUND[:9600] * (number == 19))] for number in range(20)]
    assert read(muxed(container, "mp2", tracks), track=19).mono.std() > 0.2


@pytest.mark.parametrize(
    ("make", "options", "error", "message"),
    [
        (lambda: PLAIN, {"track": 1}, InvalidInput, "no track 1: the file has 1"),
        (lambda: muxed("mp4", "aac", [], video="mpeg4"), {}, InvalidInput, "^the file has no audio track$"),
        (lambda: muxed("mp4", "aac", [[(0, SOUND[:999])]] * 17), {}, TooLarge, "16 tracks"),
        (lambda: FORMS["m4a"][:5000], {}, InvalidInput, "^the audio file's header is damaged$"),
        (lambda: PLAIN[:20] + b"\x34\x12" + PLAIN[22:], {}, UnsupportedAudio, "codec"),
        (lambda: PLAIN[:44], {}, InvalidInput, "^the file holds no sound$"),
    ],
)
def test_a_refusal_names_one_cause(make, options, error, message):
    with pytest.raises(error, match=message):
        read(make(), **options)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1), (1, -0.7), (1, -1, 1, -1), (0, 1, -1)])
def test_an_inverted_channel_does_not_cancel_the_others(signs):
    channels = sweep(16000)[:, None] * signs + np.random.default_rng(0).normal(0, 0.02, (32000, len(signs)))
    wanted = pytest.approx(sweep(16000).std() * np.abs(signs).mean(), rel=0.02)
    assert read(saved(channels)).mono.std() == wanted
    assert Audio.of_array(channels.T, 16000).mono.std() == wanted


def test_unrelated_channels_are_mixed_as_they_are():
    channels = np.random.default_rng(0).normal([0.2, -0.2], 0.1, (80_000, 2))
    assert read(saved(channels, encoding="FLOAT")).mono == pytest.approx(channels.mean(1), abs=1e-6)


def with_header_of(shorter, whole, samples_bytes):
    """As a recorder leaves it that last wrote its header when the file was `shorter`."""
    size = len(whole) - samples_bytes
    return shorter[:size] + whole[size:]


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "NIST"])
@pytest.mark.parametrize("silent", [False, True])
def test_sound_past_the_length_that_the_header_states_is_decoded(container, silent):
    sound = sweep(16000, 6.5)
    sound[32000:33000] *= not silent
    whole = saved(sound, container=container)
    audio = read(with_header_of(saved(sound[:32000], container=container), whole, 2 * len(sound)))
    assert np.array_equal(audio.mono, read(whole).mono) and (audio.duration, codes(audio)) == (pytest.approx(6.5), [])


TAGS = b"LIST" + struct.pack("<I", 5012) + b"INFOICMT" + struct.pack("<I", 5000) + b"caf\xe9 " * 1000


@pytest.mark.parametrize("tail", [TAGS, TAGS + TAGS, TAGS[:3000], b"ID3\3" + bytes(9000), b"TAG" + b" " * 125], ids=len)
def test_tags_after_the_samples_are_not_sound_and_need_not_be_utf8(tail):
    audio = read(PLAIN + tail)
    assert np.array_equal(audio.mono, read(PLAIN).mono) and not audio.warnings


@pytest.mark.parametrize("tail", [PLAIN, TAGS + PLAIN[44:]], ids=["a second file", "samples after the tags"])
def test_sound_that_cannot_be_placed_is_reported(tail):
    audio = read(PLAIN + tail)
    assert (audio.duration, codes(audio)) == (pytest.approx(2), ["unread_audio"])


@pytest.mark.parametrize("encoding", ["VORBIS", "OPUS"])
def test_an_ogg_file_that_is_cut_anywhere_says_so(encoding):
    whole = saved(np.random.default_rng(0).normal(0, 0.1, 10 * 16000), 16000, "OGG", encoding)
    assert not read(whole).warnings
    for end in (len(whole) * 6 // 10, whole.rindex(b"OggS"), whole.rindex(b"OggS") + 9, len(whole) - 1):
        assert read(whole[:end]).truncated


@pytest.mark.parametrize("container", ["mp4", "matroska", "avi", "flv", "asf"])
def test_a_video_that_is_cut_short_says_so_or_is_refused(container):
    whole = muxed(
        container, "libmp3lame", [[(0, sweep(44100, 6))]], rate=44100, video="flv" if container == "flv" else "mpeg4"
    )
    try:
        assert read(whole[: len(whole) // 2]).truncated
    except InvalidInput as error:
        assert container == "mp4" and "damaged" in str(error)


@pytest.mark.parametrize("container", ["WAV", "FLAC"])
def test_memory_does_not_grow_with_a_recordings_length(container):
    file = io.BytesIO(saved(np.zeros(20 * 60 * 16000, np.int16), container=container))
    tracemalloc.start()
    try:
        recording = open_audio(file, 16000, max_seconds=3600)
        assert sum(map(len, recording.samples(None))) == round(recording.duration * 16000) == 20 * 60 * 16000
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("container", "codec", "video"), [*VIDEOS[::2], ("avi", "mp2", None), ("caf", "pcm_s16le", None)]
)
def test_damaged_containers_give_sound_or_our_error(container, codec, video):
    whole, rng = muxed(container, codec, [[(0, SOUND[:24000])]], video=video), np.random.default_rng(0)
    for _ in range(60):
        damaged = bytearray(whole)
        for at in rng.integers(-900, 900, 6):
            damaged[at] = rng.choice([0, 255, rng.integers(256)])
        try:
            assert np.isfinite(read(bytes(damaged[: rng.choice([len(whole), rng.integers(1, len(whole))])])).mono).all()
        except InvalidInput as error:
            assert str(error)
