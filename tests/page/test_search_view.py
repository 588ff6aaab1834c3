from urllib.parse import quote

import numpy as np
import pytest
import soundfile

from support.page_steps import (
    MARKUP,
    choose,
    has_markup,
    last_played,
    lattice_file,
    press,
    run_curl,
    search,
    settle,
    texts,
    visit,
)


@pytest.fixture
def index(page, en_client, request):
    """The path of an index that the page has open."""
    name = request.node.name[:60]
    visit(page, "search")
    page.get_by_role("combobox", name="Index").fill(name)
    page.keyboard.press("Enter")
    settle(page)
    yield f"/v1/indexes/{name}"
    en_client.delete(f"/v1/indexes/{name}")


def put(client, index, id, slots):
    path = f"{index}/recordings/{quote(id, safe='').replace('.', '%2E')}"
    client.put(path, files={"lattice": lattice_file(slots)}).raise_for_status()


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


def test_audio_can_be_attached_to_a_recording_that_was_indexed_elsewhere(page, index, en_client, sample):
    put(en_client, index, "elsewhere", [{word: 0} for word in ("a", "b", "c", "room", "e")])
    search(page, "room")
    choose(page, {"a.wav": sample.read_bytes()}, "Attach audio")
    press(page, "Play this hit")
    assert last_played(page) == pytest.approx((0.9, 2.6))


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


def test_a_hit_plays_from_a_recording_too_long_to_hold_as_samples(page, index, en_client, tmp_path):
    put(en_client, index, "long", [{None: 0}] * 3700 + [{"room": 0}, {None: 0}])
    soundfile.write(tmp_path / "long.flac", np.zeros(1851 * 8000, np.int16), 8000)
    search(page, "room")
    choose(page, {"long.flac": (tmp_path / "long.flac").read_bytes()}, "Attach audio")
    press(page, "Play this hit")
    assert last_played(page)[0] == pytest.approx(1850 - 0.6)
    page.locator(".hit:not(.playing)").wait_for()
