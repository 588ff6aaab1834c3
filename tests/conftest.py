import os
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import soundfile
from hypothesis import settings

from support.databases import running_postgres
from support.folders import toy_model
from support.paths import ROOT
from support.servers import running_server
from wordlattice import KeywordStore, Recognizer
from wordlattice.core.errors import ModelError
from wordlattice.models.bundled import bundled_graphs
from wordlattice.models.cache import default_cache
from wordlattice.models.load import load_model

os.environ["WORDLATTICE_GRAPHS"] = os.pathsep.join(["en", "demo"])  # no server here downloads Parakeet unasked
settings.register_profile("repeatable", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("repeatable")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where EXPECTED_SKIPS is set, as in CI, a skip fails unless its reason matches that pattern."""
    report, expected = (yield), os.environ.get("EXPECTED_SKIPS")
    if expected and report.skipped and not re.search(expected, reason := report.longrepr[2]):
        report.outcome, report.longrepr = "failed", f"an unexpected skip: {reason}"
    return report


@pytest.fixture(scope="session")
def shared():
    data = ROOT.parent / "shared" / "data"
    if not data.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return data


@pytest.fixture(scope="session")
def sample():
    return ROOT / "examples" / "speech.wav"


@pytest.fixture(scope="module")
def clip(sample):
    return soundfile.read(sample, dtype="float32")[0]


@pytest.fixture
def load(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    return lambda folder: Recognizer(load_model(folder, cache))


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A CTC model with a small lexicon and bigram."""
    return Recognizer(load_model(toy_model(tmp_path_factory.mktemp("toy")), tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def en():
    """The English model, from the user's own cache: its weights are a 380 MB download."""
    try:
        return Recognizer(load_model(bundled_graphs() / "en", default_cache()))
    except ModelError as error:
        if "can't be fetched" not in str(error):
            raise
        pytest.skip("facebook/wav2vec2-base-960h can't be downloaded")


@pytest.fixture(scope="session")
def en_client(en, tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("data"), "--graphs", "en", "--graphs", "demo") as client:
        yield client


@pytest.fixture(scope="session")
def no_models(tmp_path_factory):
    """A client of a server that has no model."""
    folder = tmp_path_factory.mktemp("bare")
    with running_server(folder, "--graphs", tmp_path_factory.mktemp("graphs")) as client:
        yield client


@pytest.fixture(scope="session")
def kaldi_tool():
    """Finds one of Kaldi's programs, on the path or where the benchmarks install them."""

    def find(name):
        places = os.pathsep.join([os.environ["PATH"], str(Path.home() / ".cache/kaldi-peer/bin")])
        return shutil.which(name, path=places) or pytest.skip(f"Kaldi's {name} isn't installed")

    return find


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as create_database:
        yield create_database


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """An empty place for a `KeywordStore`, on each database in turn."""
    return tmp_path / "data" if request.param == "sqlite" else request.getfixturevalue("postgres")()


@pytest.fixture
def store(location):
    with closing(KeywordStore(location)) as opened:
        yield opened


@pytest.fixture
def kaldi(kaldi_tool, tmp_path):
    """Runs a script in the test's folder."""
    programs = Path(kaldi_tool("nnet3-compute")).parent
    env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "LD_LIBRARY_PATH": str(programs.parent / "lib/fst")}

    def run(script):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=env, capture_output=True, timeout=120
        )
        assert done.returncode == 0, done.stderr.decode()[-2000:]

    return run
