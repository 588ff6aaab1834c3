"""Live captions of the browser's fake microphone, which says the sample over and over."""

from support.page_steps import SAID, press, texts, visit

# Notes each stream, so that a test can cut it.
STREAMS = """() => {
  window.streams = [];
  window.WebSocket = class extends WebSocket {
    constructor(address) { streams.push(super(address)); }
  };
}"""


def test_partial_words_become_captions_and_a_cut_connection_loses_none(page):
    visit(page, "live")
    page.evaluate(STREAMS)
    press(page, "Start")
    page.locator(".partial", has_text="starts").wait_for()
    page.evaluate("() => streams[0].close()")
    page.get_by_text("Waiting for the service.").wait_for()
    page.get_by_text("Waiting for the service.").wait_for(state="detached")
    press(page, "Stop")
    page.wait_for_function("() => streams.at(-1).readyState === WebSocket.CLOSED")
    assert texts(page, ".captions li small")[0] == "0:00" and not texts(page, ".partial") + texts(page, "[role=alert]")
    captions = texts(page, ".captions li p")
    assert len(set(captions[0].split()[:9]) & set(SAID.split())) >= 5
    page.reload()
    assert texts(page, ".captions li p") == captions


def test_a_grammar_that_the_service_refuses_stops_the_captions_with_the_reason(page):
    visit(page, "live")
    page.get_by_role("radio", name="Grammar").check()
    page.get_by_role("textbox", name="Grammar").fill("#JSGF V1.0; grammar g; public <a> = <b>;")
    press(page, "Start")
    assert "'b' is not defined" in page.get_by_role("alert").inner_text()
    assert page.get_by_role("button", name="Start").is_visible()
