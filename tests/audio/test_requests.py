"""Channels, tracks, long recordings and failing networks, in the library and against a real server."""

import io
import time

import numpy as np
import pytest

from support.audio import muxed, saved
from support.commands import output
from support.folders import LETTERS, npy, peak
from support.servers import running_server
from support.tones import RATE, pause, pcm, spoken, tone_model, wav
from wordlattice import Recognizer
from wordlattice.core.errors import InvalidInput, TooLarge
from wordlattice.core.limits import Limits
from wordlattice.core.memory import granting_memory
from wordlattice.core.progress import watching_progress


def sound(*parts):
    """Words and pauses, as samples."""
    frames = [frame for part in parts for frame in (spoken(part) if isinstance(part, str) else pause(part))]
    return np.frombuffer(pcm(frames), "<i2")


def stereo(*sides):
    return np.stack([np.pad(side, (0, max(map(len, sides)) - len(side))) for side in sides], 1)


SIDES = stereo(sound(1, "the cat", 2, "sat"), sound("cap", 2, "the hat"))
CALL = saved(SIDES)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tone_model(tmp_path_factory.mktemp("audio") / "tones")


@pytest.fixture
def tones(load, folder):
    return load(folder)


@pytest.fixture(scope="module")
def client(folder):
    flags = ("--graphs", folder, "--cache", "cache")
    with running_server(folder.parent, *flags, WORDLATTICE_MAX_NBEST="2", WORDLATTICE_MAX_FRAMES="1000") as client:
        yield client


def post(client, audio=CALL, route="decode", headers=None, **options):
    return client.post(f"/v1/{route}", files={"audio": ("call.wav", audio)}, params=options, headers=headers)


def test_each_channel_gets_the_reply_that_it_would_get_alone(client):
    parts = {"include": "nbest,lattice,index,confusions,path", "hints": "hat"}
    reply = post(client, channel="all", **parts).raise_for_status().json()
    alone = [post(client, channel=channel, **parts).json() | {"channel": channel} for channel in (0, 1)]
    assert reply["channels"] == alone
    assert reply["text"] == "cap\nthe cat\nthe hat\nsat"
    assert [(turn["channel"], turn["text"]) for turn in reply["turns"]] == list(
        zip([1, 0, 1, 0], reply["text"].split("\n"), strict=True)
    )
    for channel, own in enumerate(alone):
        for part in ("words", "index"):
            assert [e for e in reply[part] if e["channel"] == channel] == [e | {"channel": channel} for e in own[part]]


def test_transcripts_name_their_channels(client):
    rows = [line.split() for line in post(client, channel="all", format="ctm").text.splitlines()]
    assert [row[1] + row[4] for row in rows] == ["1the", "1cat", "1sat", "2cap", "2the", "2hat"]
    assert [line.split() for line in post(client, channel=1, format="ctm").text.splitlines()] == rows[3:]
    assert post(client, channel="all", format="srt").text.split("\n")[2::4] == ["cap", "the cat", "the hat", "sat"]


def test_one_channel_is_all_that_a_mono_file_has(client):
    reply = post(client, wav(spoken("cat")), channel="all").json()
    assert ([word["channel"] for word in reply["words"]], len(reply["channels"])) == ([0], 1)


def test_a_job_decodes_every_channel(client):
    job = post(client, channel="all", headers={"Prefer": "respond-async"}).headers["location"]
    while client.get(job).json()["status"] not in ("done", "failed"):
        time.sleep(0.05)
    assert client.get(f"{job}/result").content == post(client, channel="all").content


def test_the_command_decodes_every_channel(folder, tmp_path):
    (file := tmp_path / "call.wav").write_bytes(CALL)
    assert output("decode", "-m", folder, "--channel", "all", file) == "cap\nthe cat\nthe hat\nsat\n"


@pytest.mark.parametrize(
    ("route", "options", "detail"),
    [
        ("align", {"channel": "all", "transcript": "cat"}, "pick one `channel`"),
        ("evaluate", {"channel": "all", "reference": "cat"}, "pick one `channel`"),
        ("decode", {"channel": "all", "format": "slf"}, "one channel's lattice"),
        ("decode", {"channel": "all", "also": "svg"}, "one channel's lattice"),
        ("decode", {"channel": "left"}, "counted from 0, or `all`"),
        ("decode", {"channel": 2}, "no channel 2"),
        ("decode", {"track": 1}, "no track 1"),
    ],
)
def test_what_cannot_be_done_is_refused(client, route, options, detail):
    reply = post(client, route=route, **options)
    assert reply.status_code == 422 and detail in reply.json()["detail"]


def test_a_video_gives_its_default_track_at_its_times_and_any_other_on_request(client):
    tracks = [[(5, sound(text, 0.2) / 2**15)] for text in ("cat", "hat")]
    video = muxed("matroska", "flac", tracks, rate=RATE, video="mpeg4", default=1)
    usual, first = post(client, video, format="srt"), post(client, video, format="srt", track=0)
    assert (
        usual.text.startswith("1\n00:00:05,000 --> ") and first.text == usual.text.replace("hat", "cat") != usual.text
    )
    assert [reply.headers.get("wordlattice-warnings") for reply in (usual, first)] == ["unread_audio", None]


def test_the_default_nbest_keeps_to_the_operators_limit(client):
    unsure = npy(peak([{"C": 0.5, "H": 0.5}, "A", {"T": 0.5, "P": 0.5}]))
    reply = client.post("/v1/decode?include=nbest", files={"scores": unsure}, data={"units": LETTERS}).json()
    assert (len(reply["nbest"]), reply["warnings"]) == (2, [])


def test_a_matrix_past_the_limit_is_refused_by_its_header(client):
    header = npy(np.zeros((2000, 29), np.float32))[:128]
    assert client.post("/v1/decode", files={"scores": header}).status_code == 413


@pytest.mark.parametrize(
    ("route", "options"),
    [
        ("decode", {}),
        ("decode", {"phrases": "hat hat"}),
        ("decode", {"channel": "all"}),
        ("align", {"transcript": "cat"}),
    ],
)
def test_a_recordings_seconds_are_counted_once(client, route, options):
    def counted():
        return float(client.get("/metrics").text.split("\nwordlattice_audio_seconds_total ")[1].split()[0])

    before = counted()
    post(client, route=route, **{"channel": 0} | options).raise_for_status()
    assert counted() - before == pytest.approx(len(SIDES) / RATE)


class CountedFile(io.BytesIO):
    bytes_read = 0

    def read(self, size=-1):
        self.bytes_read += len(data := super().read(size))
        return data


def test_a_long_call_is_read_once_as_it_is_decoded_and_its_progress_only_rises(tones):
    file, marks = CountedFile(saved(np.tile(SIDES, (70, 1)))), []
    size = len(file.getvalue())
    with watching_progress(lambda done: done is None or marks.append((done, file.bytes_read / size))):
        result = tones.decode_channels(file, hints=["cat"])
    assert [each.best.text.split() for each in result.channels] == [
        ["the", "cat", "sat"] * 70,
        ["cap", "the", "hat"] * 70,
    ]
    shares = [done for done, _ in marks]
    assert shares == sorted(shares) and shares[-1] == pytest.approx(1)
    assert all(read < 2 * done + 0.3 for done, read in marks) and file.bytes_read < 1.05 * size


def test_channels_together_are_limited(tones):
    short = Recognizer(tones.model, Limits(max_audio_seconds=6))
    assert len(short.decode_channels(SIDES.T, sample_rate=RATE).channels) == 2
    with pytest.raises(TooLarge, match="4 channels together"):
        short.decode_channels(np.tile(SIDES.T, (2, 1)), sample_rate=RATE)
    with pytest.raises(InvalidInput, match="decode_channels"):
        short.decode_audio(CALL, channel="all")


def test_memory_is_claimed_by_the_decoded_length_before_the_work_begins(tones):
    class Enough(Exception):
        pass

    def first_claim(data):
        def grant(size):
            raise Enough(size)

        with pytest.raises(Enough) as claim, granting_memory(grant):
            tones.decode_audio(data)
        return claim.value.args[0]

    minute, hour = saved(np.zeros((60 * 44100, 2), np.int16), 44100), saved(np.zeros(3_600_000), 1000, "FLAC")
    assert len(hour) < len(minute) / 100 and first_claim(hour) > 20 * first_claim(minute)
