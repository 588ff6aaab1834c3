"""Work that goes on through a lost connection, a reload, a closed tab and a restart of the service."""

import socket
from contextlib import ExitStack

import pytest

from support.browsers import opened
from support.page_steps import hand_over, lattice_file, open_index, repeated, settle, texts, visit
from support.servers import running_server

IDLE = {"WORDLATTICE_JOBS_AT_ONCE": "0"}  # a service that takes jobs in and runs none, so that they stay under way


def accepted(page):
    return page.expect_response(lambda response: response.status == 202)


def stored(page):
    """Waits until leaving the page would lose nothing, and so isn't warned of."""
    page.wait_for_function("() => dispatchEvent(new Event('beforeunload', { cancelable: true }))")


def test_a_long_decoding_is_sent_once_and_outlasts_the_network_a_reload_and_the_api_tab(page, sample):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    visit(page, "decode")
    page.get_by_role("textbox", name="Hints").fill("large room")
    page.context.route("**/v1/jobs/*", lambda route: route.abort())
    page.context.route("**/readyz", lambda route: route.abort())
    with accepted(page):
        hand_over(page, {"long.wav": repeated(sample, 6)})
    page.get_by_text("Waiting for the service to come back").wait_for()
    stored(page)
    page.reload()
    page.get_by_text("Waiting for the service to come back").wait_for()
    page.get_by_role("link", name="API").click()
    page.locator(".operation").first.wait_for()
    page.get_by_role("link", name="Decode", exact=True).click()
    page.get_by_text("Waiting for the service to come back").wait_for()
    page.context.unroute_all()
    for _ in ("when it is done", "and after one more reload"):
        page.locator(".word").first.wait_for()
        assert texts(page, ".word").count("meeting") == 6 and texts(page, ".chosen strong") == ["long.wav"]
        assert page.get_by_role("textbox", name="Hints").input_value() == "large room"
        assert page.get_by_role("button", name="Play", exact=True).is_enabled()
        page.reload()
    assert len(sent) == 1


@pytest.fixture
def serve(tmp_path):
    """Starts a service with no model, each time on the same port and data."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "graphs").mkdir()
    return lambda **variables: running_server(
        tmp_path, "--graphs", tmp_path / "graphs", "--port", str(port), **variables
    )


def test_a_batch_shows_its_place_and_outlasts_its_tab_and_a_restart_while_a_name_in_it_is_asked_about(browser, serve):
    files, questions = {f"{name}.json": lattice_file([{name: 0}]) for name in "abc"}, []

    def decline(question):
        questions.append(question.message)
        question.dismiss()

    with ExitStack() as stack:
        with serve(**IDLE) as client:
            page = stack.enter_context(opened(browser, client.base_url))
            open_index(page, "batch")
            with accepted(page):
                hand_over(page, files)
            page.get_by_text("1 of 3 · a.json · Waiting for a worker").wait_for()

            other = page.context.new_page()
            other.on("dialog", decline)
            open_index(other, "batch")
            hand_over(other, {"a.json": lattice_file([{"other": 0}])})
            settle(other)
            assert len(questions) == 1 and '"a.json"' in questions[0]
            stored(page)
            page.close()
            other.wait_for_function("async () => (await navigator.locks.query()).held.length === 1")
            other.reload()
            other.get_by_text("1 of 3 · a.json · Waiting for a worker").wait_for()
        other.get_by_text("1 of 3 · a.json · Waiting for the service to come back").wait_for()
        with serve() as client:
            other.get_by_text("3 recordings").wait_for()
            settle(other)
            said = [client.get(f"/v1/indexes/batch/recordings/{name}").json()["text"] for name in files]
            assert said == list("abc") and len(questions) == 1 and not texts(other, "[role=alert]")
            assert not [key for key in other.evaluate("() => Object.keys(localStorage)") if "queue" in key]


def test_leaving_is_warned_of_when_the_browser_cannot_store_the_work(page):
    visit(page, "decode")
    page.evaluate("() => { IDBObjectStore.prototype.put = () => { throw new Error('no room'); }; }")
    page.context.set_offline(True)
    hand_over(page, {"a.json": lattice_file([{"hello": 0}])})
    page.get_by_text("Waiting for the service to come back").wait_for()
    assert not page.evaluate("() => dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    page.context.set_offline(False)
    settle(page)
    assert texts(page, ".word") == ["hello"]
