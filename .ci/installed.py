"""Installs the package from a built wheel and from a git URL, and has each serve a request outside the checkout."""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from servers import running_server  # noqa: E402

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    subprocess.run([sys.executable, "-m", "build", "--quiet", "--outdir", folder, ROOT], check=True)
    for kind, source in (("wheel", next(folder.glob("*.whl"))), ("git", f"git+{ROOT.as_uri()}")):
        site = folder / kind
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source], check=True
        )
        with running_server(folder, PYTHONPATH=str(site)) as client:
            for page in ("/", "/docs", "/static/js/page.js"):
                client.get(page).raise_for_status()
            reply = client.post("/v1/decode", files={"audio": client.get("/static/speech.wav").content})
        assert reply.json()["text"] == "the meeting starts at nine in the large room", reply.text
        assert list(site.rglob("*.nbi")), "the server ran another copy of the package"
        print(f"installed from {kind}: served a request")
