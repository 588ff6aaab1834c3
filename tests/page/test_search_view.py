import io
import json
from fractions import Fraction
from urllib.parse import quote

import av
import numpy as np
import pytest
import soundfile

from support.audio import muxed, saved
from support.page_steps import (
    MARKUP,
    choose,
    has_markup,
    last_played,
    lattice_file,
    open_index,
    press,
    run_curl,
    search,
    settle,
    texts,
)


@pytest.fixture
def index(page, en_client, request):
    """The path of an index that the page has open."""
    name = request.node.name[:60]
    open_index(page, name)
    yield f"/v1/indexes/{name}"
    en_client.delete(f"/v1/indexes/{name}")


def put(client, index, id, slots, **metadata):
    path = f"{index}/recordings/{quote(id, safe='').replace('.', '%2E')}"
    client.put(path, files={"lattice": lattice_file(slots)}, data={"metadata": json.dumps(metadata)}).raise_for_status()


def test_a_hit_plays_after_a_reload_but_not_once_its_recording_is_replaced(page, index, en_client, sample):
    choose(page, {"notes.wav": b"These are no sounds.", "a.wav": sample.read_bytes()})
    assert texts(page, ".recordings .id") == ["a.wav"]
    assert texts(page, "[role=alert] strong") == ["notes.wav"]
    page.reload()
    page.locator(".recordings li").wait_for()
    search(page, "the")
    hits = en_client.get(f"{index}/search?q=the").json()["hits"]
    assert texts(page, ".context") == [hit["context"] for hit in hits]
    before = page.locator(".context mark").evaluate_all("marks => marks.map(x => x.parentNode.firstChild.data)")
    assert sorted(before) == ["", "meeting starts at nine in"]
    search(page, '"large room"')
    (hit,) = run_curl(page, sample.parent)[1]["hits"]
    press(page, "Play this hit")
    assert last_played(page) == pytest.approx((hit["start"] - 0.6, hit["end"] + 0.6))

    put(en_client, index, "a.wav", [{"room": 0}])
    search(page, "room")
    assert not page.get_by_role("button", name="Play this hit").count()
    choose(page, {"a.wav": sample.read_bytes()}, "Attach audio")
    assert "lasts 0:02.7, but the recording lasts 0:00.5" in page.get_by_role("alert").inner_text()


def test_audio_can_be_attached_to_a_recording_that_was_indexed_elsewhere_and_changed(page, index, en_client, sample):
    put(en_client, index, "elsewhere", [{word: 0} for word in ("a", "b", "c", "room", "e")])
    search(page, "room")
    choose(page, {"a.wav": sample.read_bytes()}, "Attach audio")
    press(page, "Play this hit")
    assert last_played(page) == pytest.approx((0.9, 2.6))
    choose(page, {"b.wav": saved(np.zeros(35200))}, "Change audio")
    press(page, "Play this hit")
    assert last_played(page) == (pytest.approx(0.9), np.inf)  # it ends too early to be held as samples
    assert (
        page.evaluate("() => new Promise((done) => setInterval(() => element.duration && done(element.duration)))")
        == 2.2
    )


def test_an_id_with_markup_is_text_and_can_be_deleted(page, index, en_client):
    id = f"{MARKUP} a/../b?c#d%20"
    for name in (id, ".."):
        put(en_client, index, name, [{"room": 0}, {MARKUP: 0}])
    page.reload()
    page.locator(".recordings li").first.wait_for()
    search(page, "room")
    assert sorted(texts(page, ".hit .id")) == sorted(texts(page, ".recordings .id")) == ["..", id]
    assert texts(page, ".context") == [f"room {MARKUP}"] * 2 and not has_markup(page)

    page.on("dialog", lambda question: question.accept())
    for name in (id, ".."):  # as a path, the second would be the index itself
        press(page, f"Delete {name}")
        settle(page)
    assert [entry["id"] for entry in en_client.get(f"{index}/recordings").json()["recordings"]] == [".."]


def test_hits_come_in_pages_and_nothing_is_replaced_unasked(page, index, en_client):
    choose(page, {"a.json": lattice_file([{"room": 0}] * 30)})
    search(page, "room")
    assert len(texts(page, ".hit")) == 20
    press(page, "More hits")
    settle(page)
    assert len(set(texts(page, ".hit .note"))) == 30 and texts(page, ".found h2") == ["30 hits"]

    page.once("dialog", lambda question: question.dismiss())
    choose(page, {"a.json": lattice_file([{"hall": 0}])})
    assert en_client.get(f"{index}/recordings/a.json").json()["text"].startswith("room")


def test_attaching_audio_and_deleting_a_recording_keep_the_users_place(page, index, en_client, sample):
    for id in "abcdefghijkl":
        put(en_client, index, id, [{"room": 0}] * 2 + [{"a": 0}] * 3)
    page.reload()
    page.locator(".recordings li").first.wait_for()
    search(page, "room")
    press(page, "More hits")
    settle(page)
    with page.expect_file_chooser() as chooser:
        page.locator(".hit").last.get_by_role("button", name="Attach audio").click()
    chooser.value.set_files(sample)
    settle(page)
    assert len(texts(page, ".hit")) == 24 and page.get_by_role("button", name="Change audio").count() == 2 + 1

    page.on("dialog", lambda question: question.accept())
    press(page, "Delete k")
    settle(page)
    assert len(texts(page, ".hit")) == 22 and texts(page, ".found h2") == ["22 hits"] and "k" not in texts(page, ".id")
    assert page.locator(".recordings ul").evaluate("list => list.scrollTop") > 0


def test_a_refused_index_name_has_its_reason(page):
    for name in ("my calls", "a/b"):
        open_index(page, name)
        assert "letters, digits" in texts(page, "[role=alert]")[0]


def test_hits_have_their_channel_and_are_filtered_by_date_and_metadata(page, index, en_client, sample):
    def found():
        settle(page)
        return sorted(texts(page, ".hit .id"))

    put(en_client, index, "march", [{"room": 0}], date="2026-03-31T17:00:00", price=5)
    put(en_client, index, "april", [{"room": 0}], date="2026-04-01", price=50)
    speech, rate = soundfile.read(sample)
    page.get_by_text("Channels, date and metadata").click()
    page.get_by_role("combobox", name="Channels").select_option("Each by itself")
    page.get_by_label("Date", exact=True).fill("2026-02-01")
    page.get_by_role("textbox", name="Metadata").fill("price: 20")
    choose(page, {"call.wav": saved(np.stack([0 * speech, speech], 1), rate)})
    search(page, "room")
    assert found() == ["april", "call.wav", "march"] and texts(page, ".hit .turn") == ["Channel 1"]

    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("To", exact=True).fill("2026-03-31")
    assert found() == ["call.wav", "march"]
    press(page, "Filter by metadata")
    page.get_by_label("Field", exact=True).fill("price")
    page.get_by_label("Relation").select_option("is over")
    page.get_by_label("Value").fill("10")
    page.keyboard.press("Enter")
    assert found() == ["call.wav"]
    page.get_by_label("From", exact=True).fill("2026-03-01")
    assert found() == []


STEP_SECONDS, STEP_HERTZ = 0.2, 100
# The strongest tone, in steps, at each moment when the media element sounds.
HEARD_STEPS = """() => {
  const play = HTMLMediaElement.prototype.play;
  window.steps = [];
  HTMLMediaElement.prototype.play = function () {
    const context = new AudioContext();
    const analyser = new AnalyserNode(context, { smoothingTimeConstant: 0 });
    context.createMediaElementSource(this).connect(analyser);
    const levels = new Float32Array(analyser.frequencyBinCount);
    setInterval(() => {
      analyser.getFloatFrequencyData(levels);
      const most = Math.max(...levels);
      if (most > -40) steps.push(Math.round((levels.indexOf(most) * context.sampleRate) / analyser.fftSize / 100));
    }, 5);
    return play.call(this);
  };
}"""


def long_mp3(before, samples, after):
    """Variable bitrate: so many times 9 s of noise, the samples, and so many times 9 s of silence."""

    def packets(samples):
        data = saved(np.resize(samples, 9 * 16000), container="MP3", encoding="MPEG_LAYER_III")
        with av.open(io.BytesIO(data)) as source:
            return [bytes(packet) for packet in source.demux() if packet.size][:250]

    noise = packets(np.random.default_rng(0).normal(0, 0.01, 16000))
    with av.open(file := io.BytesIO(), "w", "mp3") as output:
        stream = output.add_stream("mp3", 16000, layout="mono")
        for at, data in enumerate(noise * before + packets(samples) + packets([0.0]) * after):
            packet = av.Packet(data)
            packet.stream, packet.pts, packet.dts, packet.time_base = stream, 576 * at, 576 * at, Fraction(1, 16000)
            output.mux(packet)
    return file.getvalue()


def ladder(rate):
    """Nine seconds of tones, each a step higher than the last."""
    time = np.arange(9 * rate) / rate
    return 0.5 * np.sin(2 * np.pi * STEP_HERTZ * (5 + time // STEP_SECONDS) * time)


@pytest.mark.parametrize(
    ("make", "begins", "seconds"),
    [
        pytest.param(lambda: long_mp3(150, ladder(16000), 109), 1350, 2340, id="39 minutes of MP3"),
        pytest.param(lambda: muxed("webm", "libopus", [[(5, ladder(48000))]], video="libvpx"), 5, 14, id="late sound"),
    ],
)
def test_a_hit_plays_from_its_place_and_a_long_file_is_never_decoded(page, index, en_client, make, begins, seconds):
    before = 2 * (begins + 4)
    put(en_client, index, "a", [{None: 0}] * before + [{"room": 0}] + [{None: 0}] * (2 * seconds - before - 1))
    if seconds > 120:
        page.evaluate("() => { BaseAudioContext.prototype.decodeAudioData = () => console.error('decoded'); }")
    page.evaluate(HEARD_STEPS)
    search(page, "room")
    choose(page, {"a": make()}, "Attach audio")
    press(page, "Play this hit")
    page.wait_for_function("() => steps.length")
    page.locator(".hit:not(.playing)").wait_for()
    first, *_, last = (STEP_SECONDS * (step - 5) for step in page.evaluate("() => steps"))
    assert (first, last) == pytest.approx((4 - 0.6, 4.5 + 0.6), abs=1.6 * STEP_SECONDS)
