import gzip
import json
import math
import re

import numpy as np
import pytest
import soundfile

from support.audio import saved
from support.page_steps import (
    MARKUP,
    SAID,
    choose,
    download,
    drop,
    hand_over,
    has_markup,
    last_played,
    lattice_file,
    press,
    repeated,
    run_curl,
    settle,
    texts,
    try_sample,
    visit,
)

CAT = [{"the": 0}, {"cat": -math.log(0.6), "cap": -math.log(0.37), "cab": -math.log(0.03)}, {"sat": 0}]


def test_the_sample_is_shown_and_its_words_play_by_mouse_and_keyboard(page):
    visit(page, "decode")
    try_sample(page)
    reply = json.loads(download(page, "json")[1])
    assert texts(page, ".word") == SAID.split() == texts(page, ".arc.best .label")
    assert texts(page, "td.sentence") == [entry["text"] for entry in reply["nbest"]]
    assert page.locator(".strip .waveform").bounding_box()["height"] > 40

    meeting, starts = reply["words"][1:3]
    press(page, "meeting")
    assert last_played(page) == pytest.approx((meeting["start"], meeting["end"]))
    page.keyboard.press("ArrowRight")
    assert texts(page, ".details h3") == ["starts"]
    page.keyboard.press("Enter")
    assert last_played(page) == pytest.approx((starts["start"], starts["end"]))


def test_alternatives_shading_and_arcs_follow_the_posteriors(page):
    visit(page, "decode")
    choose(page, {"cat.json": lattice_file(CAT)})
    assert texts(page, ".choices li") == ["cat60%", "cap37%", "cab3%"]
    grounds = page.locator(".word").evaluate_all("words => words.map(word => getComputedStyle(word).backgroundColor)")
    assert grounds[0] == grounds[2] != grounds[1]
    assert texts(page, ".nbest ins") == ["cap", "cab"]
    width = {
        word: float(page.locator(".arc", has_text=word).locator("path").get_attribute("stroke-width"))
        for word in ("sat", "cat", "cap", "cab")
    }
    assert width["sat"] > width["cat"] > width["cap"] > width["cab"]

    slider = page.get_by_role("slider", name="Prune below")
    slider.focus()
    while slider.get_attribute("aria-valuetext") != "5%":
        page.keyboard.press("ArrowRight")
    assert texts(page, ".rival .label") == ["cap 37%"]
    page.keyboard.press("End")
    assert texts(page, ".arc .label") == ["the", "cat", "sat"]


def test_a_minute_of_lattice_has_no_labels_that_overlap_at_any_zoom(page):
    slots = [{f"word{at}": 0} | {f"rival{at}{n}": 1 + n for n in range(at % 7)} for at in range(120)]
    visit(page, "decode")
    choose(page, {"minute.json": lattice_file(slots)})
    press(page, "word118")
    assert "word118" in texts(page, ".arc .label") and "word5" not in texts(page, ".arc .label")
    seen = []
    for step in ("Zoom in", "Zoom out", "Zoom out", "Zoom out", "Fit"):
        press(page, step)
        boxes = page.locator(".arc .label").evaluate_all("labels => labels.map(x => x.getBoundingClientRect())")
        for at, a in enumerate(boxes):
            for b in boxes[:at]:
                assert (
                    max(a["left"] - b["right"], b["left"] - a["right"], a["top"] - b["bottom"], b["top"] - a["bottom"])
                    > -1
                )
        seen.append(page.locator(".arc.best").count())
        assert len(boxes) > 10
    assert seen[0] < seen[2] < seen[4] == 120


def test_words_and_file_names_with_markup_are_text(page):
    visit(page, "decode")
    name = MARKUP.replace("/", " ") + ".json"
    choose(page, {name: lattice_file([{MARKUP: 0, f"{MARKUP}2": 1}])})
    assert texts(page, ".word") == texts(page, ".details h3") == texts(page, ".best .label") == [MARKUP]
    assert texts(page, "td.sentence") == [MARKUP, f"{MARKUP}2"] and texts(page, ".chosen strong") == [name]
    assert not has_markup(page)


def test_every_format_downloads_as_the_service_writes_it_with_no_second_decoding(page, en_client, sample):
    visit(page, "decode")
    choose(page, {"a.wav": sample.read_bytes()})
    page.context.set_offline(True)
    options = en_client.get("/openapi.json").json()["paths"]["/v1/decode"]["post"]["parameters"]
    formats = next(option["schema"]["enum"] for option in options if option["name"] == "format")
    for format in formats:
        parts = "&include=nbest,lattice,confusions&index_min_posterior=0" if format == "json" else ""
        expected = en_client.post(f"/v1/decode?format={format}{parts}", files={"audio": ("a.wav", sample.read_bytes())})
        name, content = download(page, format)
        assert content == expected.content and name.startswith("a."), format
        page.wait_for_timeout(100)  # Chromium drops all but ten downloads in a second


def test_the_curl_command_gives_the_same_reply_whatever_is_in_names_and_hints(page, sample, tmp_path):
    name = "-it's a $(touch x);type=a, b.wav"
    (tmp_path / name).write_bytes(sample.read_bytes())
    visit(page, "decode")
    page.get_by_role("textbox", name="Hints").fill("o'clock\n@nine\n\n<room;type=x `touch x`")
    choose(page, {name: sample.read_bytes()})
    assert run_curl(page, tmp_path)[1] == json.loads(download(page, "json")[1])
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_grammar_restricts_and_its_error_names_the_line(page):
    visit(page, "decode")
    page.get_by_role("radio", name="Grammar").check()
    box = page.get_by_role("textbox", name="Grammar")
    box.fill("#JSGF V1.0;\ngrammar g;\npublic <a> = <b>;")
    try_sample(page, shows="[role=alert]")
    (error,) = texts(page, "[role=alert]")
    assert "line 3" in error and "'b' is not defined" in error and "422" not in error

    box.fill("#JSGF V1.0;\ngrammar g;\npublic <a> = The Meeting starts at (nine | ten) in the large room;")
    press(page, "Decode")
    settle(page)
    assert texts(page, ".word")[:5] == ["The", "Meeting", "starts", "at", "nine"] and not texts(page, "[role=alert]")


def test_dropped_scores_are_decoded_with_the_chosen_model(page, en_client, sample):
    scores = sample.with_name("demo-scores.csv").read_text()
    visit(page, "decode")
    page.get_by_role("combobox", name="Model").select_option("demo")
    drop(page, page.locator(".source:visible"), "no-ending", scores)
    assert texts(page, ".models li") == ["demo: score matrices, grammars, alignment"]
    expected = en_client.post("/v1/decode?model=demo", files={"scores": scores.encode()}).json()
    assert texts(page, ".word") == expected["text"].split() != []


def test_the_microphone_is_decoded(page):
    visit(page, "decode")
    press(page, "Record")
    page.get_by_role("button", name=re.compile("Stop (?!0:0[012])")).click()
    page.locator(".word").first.wait_for()
    assert len(set(texts(page, ".word")) & set(SAID.split())) >= 3
    assert page.get_by_role("button", name="Play", exact=True).is_enabled()


def test_long_audio_is_a_job_that_shows_progress_and_can_be_cancelled(page, en_client, sample):
    visit(page, "decode")
    with page.expect_response(lambda response: response.status == 202) as accepted:
        hand_over(page, {"long.wav": repeated(sample, 40)})
    job = accepted.value.headers["location"]
    page.locator("progress[value]:visible").and_(page.locator("span:text('Working') + *")).wait_for()
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        press(page, "Cancel")
    assert en_client.get(job).json()["status"] == "cancelled" and not texts(page, "[role=alert]")


SLOTS = """async ({ words, confusions, frame_shift }) => {
  const { slotOf } = await import("/static/js/results/details.js");
  const slots = words.map((word) => slotOf(word, confusions.slots, frame_shift));
  return slots.map((slot) => confusions.slots.indexOf(slot));
}"""


def test_a_word_shows_its_own_slot_and_not_a_trace_of_itself_beside_it(page):
    def slot(start, end, *choices):
        return {"start": start, "end": end, "choices": [{"word": word, "posterior": p} for word, p in choices]}

    slots = [
        slot(1.0, 1.3, (None, 0.999), ("the", 0.001)),
        slot(1.02, 1.27, ("the", 0.94), ("a", 0.06)),
        slot(1.3, 1.7, ("they", 0.6), ("the", 0.4)),
    ]
    words = [{"word": "the", "start_frame": start, "end_frame": end} for start, end in ((100, 130), (130, 150))]
    page.goto("/")
    reply = {"words": words, "confusions": {"slots": slots}, "frame_shift": 0.01}
    assert page.evaluate(SLOTS, reply) == [1, 2]


def test_a_long_recordings_nbest_is_compared_with_its_best(page):
    visit(page, "decode")
    choose(page, {"long.json": lattice_file([{"a": 0, "b": 0.5}] * 60)})
    assert texts(page, ".nbest td.number:not(.cost)")[:2] == ["100%", "61%"]
    assert "As likely as no. 1" in texts(page, ".nbest th")


def test_a_call_is_shown_as_turns_with_a_lattice_for_each_channel(page, sample):
    speech, rate = soundfile.read(sample)
    sides = np.zeros((3 * len(speech), 2))
    for turn in range(3):
        sides[turn * len(speech) : (turn + 1) * len(speech), turn % 2] = speech
    visit(page, "decode")
    page.get_by_role("combobox", name="Channels").select_option("Each by itself")
    choose(page, {"call.wav": saved(sides, rate)})
    assert [label[:9] for label in texts(page, ".turn")] == ["Channel 0", "Channel 1", "Channel 0"]
    assert texts(page, ".word") == 3 * SAID.split()
    page.get_by_role("region", name="Lattice of channel 1").locator(".arc.best", has_text="meeting").dispatch_event(
        "click"
    )
    assert texts(page, ".details .note")[0].startswith("Channel 1 · 0:0")
    assert download(page, "text")[1].decode().count(SAID) == 3


def test_a_kaldi_lattice_is_told_by_its_content_and_asks_for_its_words_and_entry(page, en_client):
    visit(page, "decode")
    choose(page, {"cat.json": lattice_file(CAT)})
    text, binary, table, whole = (
        download(page, format)[1] for format in ("kaldi", "kaldi_binary", "kaldi_words", "json")
    )
    choose(page, {"lattice.txt": text})
    assert "numbers for words" in texts(page, "[role=alert]")[0] and not texts(page, ".word")
    for files in (
        {"words.txt": table},
        {"a": binary, "b": table},
        {"c": gzip.compress(text), "d": table},
        {"e": whole},
    ):
        choose(page, files)
        assert texts(page, ".word") == ["the", "cat", "sat"], files.keys()

    choose(page, {"two.ark": text + b"other\n0 1 1 0,0,1_1\n1 0,0,\n\n", "words.txt": table})
    assert "pick one with “Archive entry”" in texts(page, "[role=alert]")[0]
    page.get_by_role("textbox", name="Archive entry").fill("cat")
    press(page, "Decode")
    settle(page)
    assert texts(page, ".word") == ["the", "cat", "sat"]


KIND = """async (bytes) => {
  const { kindOf } = await import("/static/js/views/kinds.js");
  return (await kindOf(new File([new Uint8Array(bytes)], "a.wav"))).title;
}"""


def test_files_are_told_by_their_content(page):
    kinds = {
        "score matrix": [
            b"[[-0.1, -2.3], [-1, -1]]",
            b"\x93NUMPY\1\0",
            b"Scores\r\na;b\r\n0,5;0,5\r\n1;0\r\n",
            b"0 1 0\n1 0 0\n",
        ],
        "Kaldi matrix": [b"utt1 [\n -0.1 -2.3\n -1 -1 ]\n", b"utt1 \0BFM \4"],
        "lattice": [b'\xef\xbb\xbf{ "arcs": []}', b"# made by HTK\nVERSION=1.0\nN=2 L=1\n"],
        "Kaldi lattice": [b"utt\r\n0 1 5 1.5,2,1_1\r\n1 0,0,\r\n", b"0\t1\t3\tcat\t1,2\n1\n"],
        "word table": [b"<eps> 0\ncat 1\n"],
        "text": [
            b"[noise] Hello there, 1 2 3.\n",
            b"1\n00:00:01,000 --> 00:00:02,000\nHello.\n",
            "Olé".encode("utf-16"),
        ],
        "audio": [saved(container=container)[:2000] for container in ("WAV", "NIST", "FLAC", "RAW")],
    }
    page.goto("/")
    for kind, files in kinds.items():
        assert [page.evaluate(KIND, list(data)) for data in files] == [kind] * len(files)


def test_another_file_stops_the_sound_and_a_failure_clears_the_result(page, sample):
    visit(page, "decode")
    choose(page, {"a.wav": repeated(sample, 3)})
    page.evaluate("() => { AudioBufferSourceNode.prototype.stop = () => (window.stopped = true); }")
    press(page, "Play")
    choose(page, {"b.wav": sample.read_bytes()[:20] + bytes(100)})
    assert page.evaluate("() => window.stopped") and texts(page, "[role=alert]") and not texts(page, ".word")

    choose(page, {"c.wav": sample.read_bytes()[:-20000]})
    assert texts(page, ".notice strong") == ["Part of the file can't be read."]
    page.get_by_text("More settings").first.click()
    page.get_by_role("spinbutton", name="Lattice beam").fill("-1")
    press(page, "Decode")
    settle(page)
    assert "“Lattice beam” is '-1'" in texts(page, "[role=alert]")[0] and not texts(page, ".word")
