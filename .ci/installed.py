"""Installs the package from a built wheel and from a git URL, and has each serve a request outside the checkout."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.servers import running_server  # noqa: E402

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    subprocess.run([sys.executable, "-m", "build", "--quiet", "--outdir", folder, ROOT], check=True)
    for kind, source in (("wheel", next(folder.glob("*.whl"))), ("git", f"git+{ROOT.as_uri()}")):
        site = folder / kind
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source], check=True
        )
        for compiled in (ROOT / "app").rglob("*.nb[ic]"):  # the tests' kernels, which would take minutes to make again
            (copy := site / compiled.relative_to(ROOT / "app")).parent.mkdir(exist_ok=True)
            shutil.copyfile(compiled, copy)
        where = [sys.executable, "-c", "import wordlattice; print(wordlattice.__file__)"]
        found = subprocess.check_output(where, cwd=folder, env=os.environ | {"PYTHONPATH": str(site)}, text=True)
        assert Path(found.strip()).is_relative_to(site), "the server would run another copy of the package"
        with running_server(folder, PYTHONPATH=str(site)) as client:
            for page in ("/", "/docs", "/static/js/page.js"):
                client.get(page).raise_for_status()
            reply = client.post("/v1/decode", files={"audio": client.get("/static/speech.wav").content})
        assert reply.json()["text"] == "the meeting starts at nine in the large room", reply.text
        print(f"installed from {kind}: served a request")
