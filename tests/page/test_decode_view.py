import io
import json
import math
import wave

import pytest

from support.page_steps import (
    MARKUP,
    SAID,
    choose,
    download,
    has_markup,
    last_played,
    lattice_file,
    press,
    run_curl,
    settle,
    texts,
    try_sample,
    visit,
)

CAT = [{"the": 0}, {"cat": -math.log(0.6), "cap": -math.log(0.37), "cab": -math.log(0.03)}, {"sat": 0}]


def repeated(sample, times):
    out = io.BytesIO()
    with wave.open(str(sample)) as once, wave.open(out, "wb") as many:
        many.setparams(once.getparams())
        many.writeframes(once.readframes(once.getnframes()) * times)
    return out.getvalue()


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


def test_every_format_downloads_as_the_service_writes_it(page, en_client):
    visit(page, "decode")
    choose(page, {"cat.json": lattice_file(CAT)})
    options = en_client.get("/openapi.json").json()["paths"]["/v1/decode"]["post"]["parameters"]
    formats = next(option["schema"]["enum"] for option in options if option["name"] == "format")
    for format in set(formats) - {"json"}:
        expected = en_client.post(f"/v1/decode?format={format}", files={"lattice": ("cat.json", lattice_file(CAT))})
        name, content = download(page, format)
        assert content == expected.content and name.startswith("cat."), format
        page.wait_for_timeout(100)  # Chromium drops all but ten downloads in a second


def test_the_curl_command_gives_the_same_reply_whatever_is_in_names_and_hints(page, sample, tmp_path):
    name = "-it's a $(touch x);type=a, b.wav"
    (tmp_path / name).write_bytes(sample.read_bytes())
    visit(page, "decode")
    page.get_by_role("textbox", name="Hints").fill("o'clock\n@nine\n\n<room;type=x `touch x`")
    choose(page, {name: sample.read_bytes()})
    assert run_curl(page, tmp_path)[1] == json.loads(download(page, "json")[1])
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_grammar_restricts_and_its_error_is_the_servers(page, en_client, sample):
    visit(page, "decode")
    page.get_by_role("radio", name="Grammar").check()
    box = page.get_by_role("textbox", name="Grammar")
    box.fill("#JSGF V1.0; grammar g; public <a> = <b>;")
    try_sample(page, shows="[role=alert]")
    refusal = en_client.post("/v1/decode", data={"grammar": box.input_value()}, files={"audio": sample.read_bytes()})
    assert texts(page, "[role=alert]") == [f"Error 422 {refusal.json()['detail'].replace('`', '')}"]

    box.fill("#JSGF V1.0;\ngrammar g;\npublic <a> = The Meeting starts at (nine | ten) in the large room;")
    press(page, "Decode")
    settle(page)
    assert texts(page, ".word")[:5] == ["The", "Meeting", "starts", "at", "nine"] and not texts(page, "[role=alert]")


def test_dropped_scores_are_decoded_with_the_chosen_model(page, en_client, sample):
    scores = sample.with_name("demo-scores.csv").read_text()
    visit(page, "decode")
    page.get_by_role("combobox", name="Model").select_option("demo")
    carry = "text => { const data = new DataTransfer(); data.items.add(new File([text], 'a.csv')); return data; }"
    page.locator(".source:visible").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(carry, scores)})
    settle(page)
    expected = en_client.post("/v1/decode?model=demo", files={"scores": scores.encode()}).json()
    assert texts(page, ".word") == expected["text"].split() != []


def test_the_microphone_is_decoded(page):
    visit(page, "decode")
    press(page, "Record")
    page.get_by_role("button", name="Stop 0:03").click()
    page.locator(".word").first.wait_for()
    assert len(set(texts(page, ".word")) & set(SAID.split())) >= 3
    assert page.get_by_role("button", name="Play", exact=True).is_enabled()


def test_long_audio_is_a_job_that_shows_progress_and_can_be_cancelled(page, en_client, sample):
    visit(page, "decode")
    with page.expect_response(lambda response: response.status == 202) as accepted:
        with page.expect_file_chooser() as chooser:
            press(page, "Choose a file")
        chooser.value.set_files({"name": "long.wav", "mimeType": "audio/wav", "buffer": repeated(sample, 40)})
    job = accepted.value.headers["location"]
    page.locator("progress[value]:visible").and_(page.locator("span:text('Working') + *")).wait_for()
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        press(page, "Cancel")
    assert en_client.get(job).json()["status"] == "cancelled" and not texts(page, "[role=alert]")

    with page.expect_response("**/v1/jobs/*/result"):
        choose(page, {"long.wav": repeated(sample, 6)})
    assert texts(page, ".word").count("meeting") == 6
