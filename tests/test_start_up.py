"""What holds before and just after the models have loaded."""

import asyncio
import json
import subprocess
import sys

import httpx

from conftest import ROOT
from folders import toy_model
from servers import COMMAND
from test_graph_files import NUMBERS, folder
from wordlattice.server.app import create_app
from wordlattice.service.settings import Settings

NO_LATE_COMPILATION = """
import sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from wordlattice.service.catalog import load_catalog
from wordlattice.service.decoding import DecodeRequest, decode
from wordlattice.service.replies import render
from wordlattice.service.settings import Settings

def compiled():
    modules = [vars(module) for name, module in sys.modules.items() if name.startswith("wordlattice")]
    kernels = [value for module in modules for value in module.values() if isinstance(value, Dispatcher)]
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

settings = Settings(graphs=[sys.argv[1]], cache=sys.argv[2])
catalog = load_catalog(settings)
before = compiled()
for fields, width in (({"model": "toy"}, 29), ({"model": "model"}, 2), ({"units": ["<blank>", "▁a", "b"]}, 3)):
    for more in ({}, {"hints": ["one", "a b"], "index_spans": "word", "lattice_beam": 0, "beam": 9, "word_penalty": 1}):
        options = fields | more | {"include": "nbest,lattice,index,path", "scores_kind": "logits"}
        request = DecodeRequest.of(options, None, np.random.default_rng(0).normal(0, 3, (40, width)).tolist(), "r")
        render(decode(catalog, settings, request), request.options, "r")
assert before and compiled() == before, compiled() - before
"""


def test_no_request_waits_for_the_compiler(tmp_path):
    folder(tmp_path / "graphs", NUMBERS)
    calibration = (ROOT / "graphs/en/calibration.toml").read_text()
    (toy_model(tmp_path / "graphs/toy") / "calibration.toml").write_text(calibration)
    command = [sys.executable, "-c", NO_LATE_COMPILATION, tmp_path / "graphs", tmp_path / "cache"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_while_models_load_only_the_liveness_probe_answers():
    async def statuses():
        transport = httpx.ASGITransport(create_app(Settings()))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            replies = [await client.get("/healthz"), await client.get("/readyz"), await client.post("/v1/decode")]
        return [reply.status_code for reply in replies]

    assert asyncio.run(statuses()) == [200, 503, 503]


def test_the_openapi_file_is_current():
    generated = json.loads(subprocess.check_output([*COMMAND, "openapi"]))
    assert generated == json.loads((ROOT / "openapi/openapi.json").read_text()), "run `make openapi`"


def test_every_setting_and_option_is_documented():
    from wordlattice.service.options import DecodeOptions

    service, api = ((ROOT / "docs" / name).read_text() for name in ("running.md", "api.md"))
    assert [name for name in Settings.model_fields if f"WORDLATTICE_{name.upper()}" not in service] == []
    assert [name for name in DecodeOptions.model_fields if f"`{name}`" not in api] == []
