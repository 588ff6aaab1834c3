"""What a client and an operator see when the service itself fails, or stops."""

import asyncio
import sqlite3
from contextlib import closing
from shutil import copy

import httpx

from support.folders import npy, toy_model
from support.jobs import SCORES, SPELLED
from support.servers import running_server
from wordlattice.core.errors import InferenceFailed
from wordlattice.db.database import FILE_NAME
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.server.app import create_app
from wordlattice.service.catalog import load_catalog
from wordlattice.service.settings import Settings


def test_a_failure_inside_the_network_is_a_logged_500(tmp_path, monkeypatch, caplog):
    def fail(*_, **__):
        raise InferenceFailed("the network failed")

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
            return await client.post("/v1/decode", files={"scores": npy(SCORES)})

    app = create_app(settings := Settings(graphs=[toy_model(tmp_path / "toy")], data=tmp_path))
    app.state.service.open(load_catalog(settings))
    monkeypatch.setattr(Recognizer, "decode", fail)
    reply = asyncio.run(post())
    assert (reply.status_code, reply.json()["detail"]) == (500, "the network failed")
    assert "InferenceFailed" in caplog.text


def test_after_a_clean_stop_the_database_file_alone_holds_everything(tmp_path):
    (tmp_path / "none").mkdir()
    with running_server(tmp_path, "--graphs", "none") as client:
        client.put("/v1/indexes/i/recordings/r", **SPELLED).raise_for_status()
    with closing(sqlite3.connect(copy(tmp_path / "data" / FILE_NAME, tmp_path / "backup.sqlite"))) as backup:
        assert backup.execute("SELECT count(*) FROM recordings").fetchone() == (1,)
