"""What a user does on the page, and what they then see."""

import io
import json
import os
import subprocess
import wave
from pathlib import Path

SAID = "the meeting starts at nine in the large room"
MARKUP = "<img/src=x/onerror=alert(1)><b>&amp;"


def visit(page, view):
    page.goto(f"/#{view}")
    page.locator(f"[data-view={view}] [aria-label=Model] option").first.wait_for(state="attached")
    settle(page)


def settle(page):
    """Waits until no work is in progress."""
    page.locator(".progress").first.wait_for(state="detached")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def try_sample(page, shows=".word"):
    press(page, "Try the sample")
    page.locator(shows).first.wait_for()
    settle(page)


def hand_over(page, files, button="Choose"):
    """Chooses files, which are contents by name, and doesn't wait for what follows."""
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).first.click()
    chooser.value.set_files([{"name": name, "mimeType": "audio/wav", "buffer": data} for name, data in files.items()])


def choose(page, files, button="Choose"):
    hand_over(page, files, button)
    settle(page)


def drop(page, target, name, text):
    carry = (
        "([name, text]) => { const data = new DataTransfer(); data.items.add(new File([text], name)); return data; }"
    )
    target.dispatch_event("drop", {"dataTransfer": page.evaluate_handle(carry, [name, text])})
    settle(page)


def open_index(page, name):
    visit(page, "search")
    page.get_by_role("combobox", name="Index").fill(name)
    page.keyboard.press("Enter")
    settle(page)


def repeated(sample, times):
    out = io.BytesIO()
    with wave.open(str(sample)) as once, wave.open(out, "wb") as many:
        many.setparams(once.getparams())
        many.writeframes(once.readframes(once.getnframes()) * times)
    return out.getvalue()


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")
    settle(page)


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(f"{selector}:visible").all_text_contents()]


def last_played(page):
    """The start and the end of the sound that began last."""
    page.wait_for_function("() => played.length")
    start, length = page.evaluate("() => played.splice(0).at(-1)")
    return start, start + length


def download(page, format):
    page.locator("summary:visible", has_text="Download").click()
    with page.expect_download() as saved:
        page.locator(f"[data-format={format}]:visible").click()
    return saved.value.suggested_filename, Path(saved.value.path()).read_bytes()


def run_curl(page, folder, **variables):
    """Copies the curl command, and runs it in a shell."""
    press(page, "curl")
    press(page, "Copy")
    page.get_by_role("button", name="Copied").wait_for()
    command = page.evaluate("() => navigator.clipboard.readText()")
    page.keyboard.press("Escape")
    environment = os.environ | {"no_proxy": "*"} | variables
    done = subprocess.run(["sh", "-c", command], cwd=folder, env=environment, capture_output=True, check=True)
    return command, json.loads(done.stdout)


def has_markup(page):
    return page.locator("main :is(img, b)").count() > 0


def lattice_file(slots):
    """A JSON lattice with half a second for each slot, which is a dictionary of words and their costs."""
    arcs = [
        {"from": node, "to": node + 1, "word": word, "graph_cost": cost}
        for node, slot in enumerate(slots)
        for word, cost in slot.items()
    ]
    return json.dumps({"node_frames": [50 * node for node in range(len(slots) + 1)], "arcs": arcs}).encode()
