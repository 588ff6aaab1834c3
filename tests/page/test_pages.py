"""What all the views share, and the API reference."""

import json
import os
import subprocess
import sys

import pytest

from support.browsers import opened
from support.page_steps import choose, hand_over, lattice_file, press, run_curl, search, settle, texts, visit
from support.servers import running_server

LONG = "pneumono" * 12


def test_files_are_served_from_a_fixed_list_under_a_policy(no_models, sample):
    for path in ("/", "/docs", "/static/js/page.js"):
        reply = no_models.get(path)
        assert reply.status_code == 200 and "default-src 'none'" in reply.headers["content-security-policy"]
        assert no_models.get(path, headers={"If-None-Match": reply.headers["etag"]}).status_code == 304
    assert no_models.get("/static/speech.wav").content == sample.read_bytes()
    for path in ("%2E%2E/pages.py", "js", "js/%2E%2E/index.html", "%00"):
        assert no_models.get(f"/static/{path}").status_code == 404


def test_the_reference_has_every_route_and_its_links_lead_somewhere(page, en_client):
    document = en_client.get("/openapi.json").json()
    page.goto("/docs")
    page.locator(".operation").first.wait_for()
    routes = [f"{method.upper()}{path}" for path, methods in document["paths"].items() for method in methods]
    routes.append("WS/v1/stream")
    assert texts(page, ".operation h2") == routes
    assert {"audio", "lattice_beam", "200"} <= set(texts(page, "#decode dt code"))
    assert {"transcriptrequired", "audioone is required", "strict"} <= set(texts(page, "#align dt"))
    assert {"sample_rate", "encoding", "partial", "1008"} <= set(texts(page, "#stream dt"))
    broken = "links => links.filter(link => !document.getElementById(link.hash.slice(1))).map(link => link.hash)"
    assert page.locator("main a").evaluate_all(broken) == []
    page.get_by_role("link", name="DecodeReply").first.click()
    page.locator("#schema-DecodeReply").get_by_text("confusions", exact=True).wait_for()


def test_every_example_of_the_reference_runs(page, tmp_path):
    page.goto("/docs")
    page.locator(".operation").first.wait_for()
    first, *examples = page.locator("pre").all_text_contents()
    assert len(examples) == page.locator(".operation").count()
    examples.sort(key=lambda text: ("PUT" not in text, "DELETE" in text, "recordings" not in text))
    (tmp_path / ".curlrc").write_text("--fail\n--noproxy *\n")
    environment = os.environ | {"CURL_HOME": str(tmp_path), "no_proxy": "*"}
    for example in (first, *examples):
        program = sys.executable if example.startswith("import") else "sh"
        done = subprocess.run([program, "-c", example], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, (example, done.stdout, done.stderr)
        assert "/search" not in example or json.loads(done.stdout)["hits"]


def test_a_model_that_failed_to_load_is_named_with_the_one_that_takes_its_place(page, en_client):
    models = en_client.get("/v1/models").json() | {"unavailable": [{"name": "parakeet", "reason": "no room"}]}
    page.route("**/v1/models", lambda route: route.fulfill(json=models))
    visit(page, "decode")
    assert texts(page, ".notice") == [
        "The model parakeet couldn't be loaded. Audio goes to en instead. The cause: no room"
    ]
    assert "en: English; audio, score matrices, grammars, alignment" in texts(page, ".models li")


def test_a_phone_never_scrolls_sideways(browser, en_client, sample):
    def fits():
        return page.evaluate("() => document.documentElement.scrollWidth") == 320

    with opened(browser, en_client.base_url, viewport={"width": 320, "height": 640}) as page:
        files = {f"{LONG}.json": lattice_file([{LONG: 0, f"{LONG}s": 1}] * 20)}
        visit(page, "decode")
        choose(page, files)
        assert texts(page, ".word") and fits()
        visit(page, "live")
        assert fits()
        visit(page, "align")
        page.get_by_role("textbox", name="Transcript").fill(f"the meeting {LONG}")
        choose(page, {"a.wav": sample.read_bytes()})
        assert texts(page, ".word") and fits()
        visit(page, "search")
        choose(page, files)
        search(page, "pneumono*")
        assert texts(page, ".hit") and fits()
        page.on("dialog", lambda question: question.accept())
        press(page, "Delete the index")
        settle(page)
        page.goto("/docs")
        page.locator(".operation").first.wait_for()
        assert fits()


@pytest.mark.parametrize("system", ["light", "dark"])
def test_the_theme_follows_the_system_until_it_is_switched(page, system):
    def is_dark():
        return page.evaluate("() => Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)) < 128")

    page.emulate_media(color_scheme=system)
    page.goto("/")
    assert is_dark() == (system == "dark")
    press(page, "Switch between light and dark")
    page.reload()
    assert is_dark() != (system == "dark")


def test_a_wrong_key_is_called_wrong_and_a_right_one_is_used_but_never_shown(browser, tmp_path):
    def enter(attempt):
        page.get_by_role("dialog").get_by_label("Key", exact=True).fill(attempt)
        page.keyboard.press("Enter")

    key, graphs = "a-key-for-this-test-only", tmp_path / "graphs"
    graphs.mkdir()
    (tmp_path / "a.json").write_bytes(lattice_file([{"hello": 0}]))
    with (
        running_server(tmp_path, "--graphs", graphs, WORDLATTICE_API_KEYS=key) as client,
        opened(browser, client.base_url) as page,
    ):
        page.goto("/")
        enter("wrong")
        page.get_by_role("dialog").get_by_text("That key wasn't accepted").wait_for()
        page.keyboard.press("Escape")
        hand_over(page, {"a.json": (tmp_path / "a.json").read_bytes()})
        page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
        page.get_by_text("A key is needed.").nth(1).wait_for()
        press(page, "API key")
        enter(key)
        page.locator(".word").wait_for()
        settle(page)
        assert texts(page, ".word") == ["hello"] and not texts(page, "[role=alert]")
        command, reply = run_curl(page, tmp_path, WORDLATTICE_KEY=key)
        assert key not in command and reply["text"] == "hello"
        page.get_by_role("link", name="API").click()
        page.locator(".operation").first.wait_for()
