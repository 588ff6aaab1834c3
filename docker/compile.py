"""Compiles the kernels, by starting a service on `demo`, and on `en` without its download."""

import string
import tomllib
from pathlib import Path
from shutil import copytree, ignore_patterns
from tempfile import TemporaryDirectory

from wordlattice.models.bundled import bundled_graphs
from wordlattice.service.service import Service
from wordlattice.service.settings import Settings
from wordlattice.service.warmup import load_service

with TemporaryDirectory() as scratch:
    graphs = copytree(bundled_graphs(), Path(scratch, "graphs"), ignore=ignore_patterns("parakeet*"))
    source = tomllib.loads((graphs / "en/model.toml").read_text())["language_model"]["source"]
    (graphs / "en/units.txt").write_text("\n".join(["<pad>", "|", "'", *string.ascii_uppercase]))
    (graphs / "en/model.toml").write_text(f'units = "units.txt"\n[language_model]\nsource = "{source}"\n')
    for _ in ("prepared", "from the cache"):
        load_service(Service(Settings(graphs=[graphs], cache=Path(scratch, "cache"), data=Path(scratch, "data"))))
