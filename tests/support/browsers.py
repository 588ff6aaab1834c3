"""Headless Chromium, and pages in it that fail their test on a script error or a request to another host."""

import re
import shutil
from contextlib import contextmanager

import pytest

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
# Notes each stretch of sound that the page starts, as its offset and length, and the last media element to play.
LISTENER = """
window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when, ...stretch) {
  played.push(stretch);
  start.call(this, when, ...stretch);
};
const play = HTMLMediaElement.prototype.play;
HTMLMediaElement.prototype.play = function () {
  played.push([this.currentTime, Infinity]);
  window.element = this;
  return play.call(this);
};
"""


@contextmanager
def running_chromium(microphone):
    """Its microphone hears a WAV file, over and over."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright isn't installed")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("Chromium isn't on the path")
    hearing = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={microphone}"]
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=program, args=[*FLAGS, *hearing]) as browser,
    ):
        yield browser


@contextmanager
def opened(browser, address, **settings):
    """Yields a page with empty storage. `settings` are those of Playwright's contexts."""
    address, faults = str(address).rstrip("/"), []

    def requested(request):
        if not request.url.removeprefix("blob:").startswith(f"{address}/"):
            faults.append(f"a request to {request.url}")

    def logged(message):
        if message.type == "error" and not re.match("Failed to load resource|WebSocket connection", message.text):
            faults.append(message.text)

    permissions = ["microphone", "clipboard-read", "clipboard-write"]
    with browser.new_context(base_url=address, permissions=permissions, **settings) as context:
        context.set_default_timeout(60_000)
        context.add_init_script(LISTENER)
        page = context.new_page()
        page.on("request", requested)
        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(error.stack))
        yield page
    assert not faults
