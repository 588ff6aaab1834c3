"""What holds before and just after the models have loaded."""

import asyncio
import json
import subprocess
import sys

import httpx

from support.folders import toy_model
from support.fst_files import NUMBERS, folder
from support.paths import ROOT
from support.servers import COMMAND
from wordlattice.server.app import create_app
from wordlattice.service.settings import Settings

NO_LATE_COMPILATION = """
import sys
import numpy as np
from numba.core.dispatcher import Dispatcher
sys.path.append(sys.argv[3])
from support.folders import peak
from wordlattice.service.operations.decode import DECODE
from wordlattice.service.operations.evaluate import EVALUATE
from wordlattice.service.operations.index import PUT
from wordlattice.service.operations.base import Input
from wordlattice.service.service import Service
from wordlattice.service.settings import Settings
from wordlattice.service.warmup import load_service

def compiled():
    modules = [vars(module) for name, module in sys.modules.items() if name.startswith("wordlattice")]
    kernels = [value for module in modules for value in module.values() if isinstance(value, Dispatcher)]
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

service = Service(Settings(graphs=[sys.argv[1]], cache=sys.argv[2], data=sys.argv[2]))
load_service(service)
before = compiled()

def run(operation, kind, content, **fields):
    task = operation.task(fields.items(), [Input(kind, content)], {"index": "i", "id": "r"})
    return operation.run(service, task).body

everything = "nbest,lattice,index,path,confusions"
for fields, width in (({"model": "toy"}, 29), ({"model": "model"}, 2), ({"units": ["<blank>", "▁a", "b"]}, 3)):
    scores = np.random.default_rng(0).normal(0, 3, (40, width)).tolist()
    fields |= {"scores_kind": "logits"}
    for more in ({}, {"hints": ["one", "a b"], "index_spans": "word", "lattice_beam": 0, "beam": 9, "word_penalty": 1}):
        reply = run(DECODE, "scores", scores, include=everything, **fields | more)
    run(PUT, "scores", scores, **fields)
    run(EVALUATE, "scores", scores, reference="one cat", **fields)
    for form in ("kaldi", "kaldi_binary", "slf"):
        run(DECODE, "lattice", run(DECODE, "scores", scores, format=form, **fields), include="index", lattice_beam=5)
    run(DECODE, "lattice", reply, format="svg")
scores = peak("C A T | S A T").tolist()
run(DECODE, "scores", scores, model="toy", include="index", index_spans="character")
run(DECODE, "scores", scores, model="toy", phrases=["cat sat", "a hat"], include=everything)
run(PUT, "scores", scores, model="toy")
for spans in ("merged", "word", "character"):
    characters = b"0 1 a 0,0,1\\n0 1 A 0,0,1\\n1 2 _ 0,0,1\\n2\\n"
    run(DECODE, "lattice", characters, separators="_", include=everything, index_spans=spans, index_best_only=True)
for query in ("cat", "ca* NOT hat", 'cat~ "cat sat a b"', "none*"):
    service.store.search("i", query)
run(PUT, "lattice", characters, separators="_")
service.store.recalibrate("i", {"toy": service.catalog.get("toy").model.calibration})
assert before and compiled() == before, compiled() - before
"""


def test_no_request_waits_for_the_compiler(tmp_path):
    folder(tmp_path / "graphs", NUMBERS)
    calibration = (ROOT / "graphs/en/calibration.toml").read_text()
    (toy_model(tmp_path / "graphs/toy") / "calibration.toml").write_text(calibration)
    command = [sys.executable, "-c", NO_LATE_COMPILATION, tmp_path / "graphs", tmp_path / "cache", ROOT / "tests"]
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
    from wordlattice.service.operations.options import DecodeOptions

    service, api = ((ROOT / "docs" / name).read_text() for name in ("running.md", "api.md"))
    service += (ROOT / "docs/jobs.md").read_text()
    assert [name for name in Settings.model_fields if f"WORDLATTICE_{name.upper()}" not in service] == []
    assert [name for name in DecodeOptions.model_fields if f"`{name}`" not in api] == []
