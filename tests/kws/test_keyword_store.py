"""Keeping recordings: on both databases, over HTTP and from the command line, and through crashes."""

import json
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from support.crashes import crash_repeatedly
from support.folders import npy, peak
from support.indexes import found, said
from support.lattices import KALDI
from support.paths import ROOT
from support.servers import COMMAND
from wordlattice import KeywordStore, Recognizer
from wordlattice.core.errors import InvalidInput, NotFound, TooLarge, Unavailable
from wordlattice.db import tables
from wordlattice.db.database import FILE_NAME, Database, DatabaseFailed
from wordlattice.kws import ingest as writing
from wordlattice.lattice.confidence import Calibration


def row_counts(location):
    with closing(Database(location)) as database, database.reading() as connection:
        return {
            name: connection.scalar(select(func.count()).select_from(t)) for name, t in tables.schema.tables.items()
        }


def test_put_replace_list_and_delete(store, location):
    first = store.put("i", "b/2", said("old shared words"), {"year": 2020, "tags": ["x", "y"], "who": {"name": "Zoë"}})
    store.put("i", "a", said("shared"))
    store.put("other", "a", said("old"))
    assert (first.replaced, first.duration, store.get("i", "b/2").metadata["who"]) == (False, 1.5, {"name": "Zoë"})
    for wanted in ({"year": "2020"}, {"tags": ["z", "y"], "year": 2020.0}, {"who.name": "Zoë"}):
        assert found(store, "shared", metadata=wanted) == [("b/2", "shared", 1)]
    assert found(store, "shared", metadata={"year": 2020, "tags": "z"}) == []

    assert store.put("i", "b/2", said("new")).replaced
    assert (found(store, "old OR words OR o*"), found(store, "new", metadata={"year": 2020})) == ([], [])
    assert [(i.name, i.recordings, i.duration) for i in store.indexes().indexes] == [("i", 2, 1), ("other", 1, 0.5)]
    page = store.recordings("i", limit=1)
    last = store.recordings("i", limit=1, cursor=page.next)
    assert ([r.id for r in page.recordings + last.recordings], last.next) == (["a", "b/2"], None)

    store.delete_index("other")
    for name in ("a", "b/2"):
        store.delete("i", name)
    assert {name: count for name, count in row_counts(location).items() if count} == {
        "keyword_indexes": 1,
        "deletions": 3,
    }
    for attempt in (lambda: store.get("i", "a"), lambda: store.delete("i", "a"), lambda: store.search("other", "a")):
        with pytest.raises(NotFound):
            attempt()


def test_an_empty_batch_changes_nothing(store, location):
    assert store.put_prepared("i", [])[0] == set()
    assert not any(row_counts(location).values())


def test_a_put_that_fails_leaves_the_old_recording(store, location, monkeypatch):
    store.put("i", "r", said("old"), {"a": 1})
    before = row_counts(location)
    monkeypatch.setattr(writing, "_IDS", None)
    for index in ("i", "new"):
        with pytest.raises(Exception, match="xecutable"):
            store.put(index, "r", said("new"))
    assert (found(store, "old OR new"), row_counts(location)) == ([("r", "old", 1)], before)


def test_bad_names_and_metadata(store):
    for index, name, metadata in (
        ("a b", "r", {}),
        ("i", "a\0", {}),
        ("i", "r" * 501, {}),
        ("i", "r", {"a": object()}),
    ):
        with pytest.raises(InvalidInput):
            store.put(index, name, said("a"), metadata)
    with pytest.raises(TooLarge):
        store.put("i", "r", said("a"), {"a": list(range(1001))})
    assert store.indexes().indexes == []
    store.put("i", "silent", said(None), {"nul": "\0"})
    store.put("i", "odd", said("a\0b"))
    assert (store.get("i", "silent").text, found(store, "a\0b")) == ("", [("odd", "a\0b", 1)])
    with pytest.raises(InvalidInput, match="cursor"):
        store.search("i", "a", cursor="é")


def test_stores_that_open_and_write_at_once(location):
    def work(number):
        with closing(KeywordStore(location)) as store:
            for turn in range(5):
                store.put("i", f"r{turn}", said(f"w{number} common"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    with closing(KeywordStore(location)) as store:
        assert (store.index("i").recordings, len(found(store, "common")), len(found(store, "w*"))) == (5, 5, 5)


def test_stores_of_different_databases_open_at_once(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        stores = list(pool.map(KeywordStore, [tmp_path / str(number) for number in range(8)]))
    for store in stores:
        with closing(store):
            assert store.indexes().indexes == []


def test_a_new_file_that_is_locked_is_waited_for(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(time, "sleep", lambda _: other.commit())
        with closing(Database(tmp_path)) as database, database.reading() as connection:
            assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_postgresql_frees_the_locks_of_a_writer_that_has_gone_silent(postgres, monkeypatch):
    location = postgres() + "&connect_timeout=7"
    with closing(KeywordStore(location)) as store, closing(Database(location)) as lost:
        assert (lost.url.query["connect_timeout"], lost.url.query["keepalives_idle"]) == ("7", "15")
        store.put("i", "r", said("old"))
        with pytest.raises(DatabaseFailed), ExitStack() as silence:
            with monkeypatch.context() as patch:
                patch.setattr("wordlattice.db.database._IDLE_SECONDS", 1)
                writing.IndexWriter(silence.enter_context(lost.writing()), "i")
            store.put("i", "r", said("new"))
        assert store.get("i", "r").text == "new"


def test_recalibrating_equals_decoding_again(store, toy):
    scores = peak(["T", "H", "E", "|", "C", "A", {"T": 0.6, "P": 0.4}])
    calibration = Calibration((-1, 1, -0.4, -0.2, -0.1, 0.5, 0.3, -1), (0, 0, 0))
    for index, model in (("i", toy.model), ("fresh", replace(toy.model, calibration=calibration))):
        store.put(index, "r", Recognizer(model).decode_scores(scores, for_index=True))
    query = 'ca* OR "the cap"'
    before, wanted = (store.search(index, query).hits for index in ("i", "fresh"))
    assert store.recalibrate("i", {toy.model.name: calibration, "another": None}) == 1
    assert before != store.search("i", query).hits == wanted


def test_the_migrations_make_the_tables_that_the_code_expects(location):
    KeywordStore(location).close()
    with closing(Database(location)) as database, database.writing() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.schema) == []
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(Unavailable, match=r"later wordlattice wrote it \(format 99\)"):
        KeywordStore(location)


def test_an_index_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        connection.executescript((ROOT / "tests/stored/indexes-1.sql").read_text())
    with closing(KeywordStore(tmp_path)) as store:
        assert store.get("i", "r").text == "The cat sat down"
        assert found(store, 'cap OR "cat sat" OR "the cat sat down"', metadata={"year": 2020}) == [
            ("r", "The cat sat down", 0.75), ("r", "cat sat", 0.75), ("r", "cap", 0.25)
        ]  # fmt: skip
        assert found(store, '"cap sat"') == [("r", "cap sat", 0.25)]
        store.delete("i", "r")
    assert {name for name, count in row_counts(tmp_path).items() if count} == {"keyword_indexes", "deletions"}


def test_a_database_that_cannot_be_opened_is_named_without_its_password(tmp_path):
    with pytest.raises(Unavailable, match="can't be opened") as error:
        KeywordStore(f"postgresql://me:secret@/none?host={tmp_path}")
    assert "secret" not in str(error.value)
    (tmp_path / FILE_NAME).write_text("not a database, but long enough to be taken for one" * 9)
    with pytest.raises(Unavailable, match="not a database"):
        KeywordStore(tmp_path)
    with pytest.raises(InvalidInput, match="postgresql://"):
        KeywordStore("mysql://host/name")


def test_over_http(no_models):
    files, path = {"lattice": KALDI, "symbols": "cat 1\ncap 2\nsat 3\n"}, "/v1/indexes/calls/recordings"
    put = no_models.put(f"{path}/2027/a%20b", files=files, data={"metadata": json.dumps({"agent": "<ann>"})}).json()
    assert (put["id"], put["text"], put["replaced"], put["metadata"]) == (
        "2027/a b",
        "cat sat",
        False,
        {"agent": "<ann>"},
    )
    scores = {"scores": peak("C A P").tolist(), "units": ["<pad>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ'"]}
    assert no_models.put(f"{path}/c", json=scores | {"metadata": {"agent": "bob"}}).json()["text"] == "CAP"

    def search(**params):
        return no_models.get("/v1/indexes/calls/search", params=params)

    page = search(q="Cap", limit=1).json()
    (later,) = search(q="Cap", cursor=page["next"]).json()["hits"]
    assert (page["hits"][0]["recording"], later["context"], later["end"]) == ("c", "cap sat", 0.03)
    assert search(q="cap", **{"meta.agent": ["<ann>", "eve"]}).json() == {
        "hits": [later],
        "next": None,
        "sequence": 2,
        "warnings": [],
    }
    assert [r["id"] for r in no_models.get(path).json()["recordings"]] == ["2027/a b", "c"]
    assert no_models.get(f"{path}/c").json()["words"] == [
        {"word": "CAP", "start": 0, "end": 0.03, "confidence": 1, "channel": None}
    ]
    assert no_models.post("/v1/indexes/calls/recalibrate").json() == {"recordings": 0}
    for reply, status, detail in (
        (search(), 422, "q is required"),
        (search(q="a", limt=3), 422, "did you mean 'limit'"),
        (search(q="a", limit=1001), 422, "1000"),
        (search(q=["a", "b"]), 422, "more than once"),
        (no_models.put(f"{path}/d", files=files, data={"metadata": "{"}), 422, "option metadata"),
        (no_models.put(f"{path}/d", files={"scores": npy(peak("A"))}), 422, "no default model"),
        (no_models.get(f"{path}/d"), 404, "no recording 'd'"),
        (no_models.get("/v1/indexes/none/search?q=a"), 404, "no index 'none'"),
    ):
        assert (reply.status_code, detail in reply.json()["detail"]) == (status, True), reply.text
    assert no_models.post(f"{path}/c").headers["allow"] == "GET, PUT, PATCH, DELETE"
    assert no_models.delete(f"{path}/c").status_code == 204
    assert no_models.get("/v1/indexes/calls").json() in no_models.get("/v1/indexes").json()["indexes"]
    assert (no_models.delete("/v1/indexes/calls").status_code, no_models.get(path).status_code) == (204, 404)


def test_the_commands(tmp_path):
    def run(*arguments):
        return subprocess.run([*COMMAND, *arguments], cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    (tmp_path / "lat.ark").write_text(KALDI + KALDI.replace("utt", "two").replace("0.5,3", "0,0"))
    (tmp_path / "words.txt").write_text("c 1\nk 2\ns 3\n_ 4\n")
    run("add", "i", "ark:lat.ark", "--symbols", "words.txt", "--data", "data")
    assert run("search", "i", '"k s"', "--data", "data") == "two\t0.00\t0.06\t0.953\tk s\nutt\t0.00\t0.06\t0.378\tk s\n"
    flags = ("--symbols_table=words.txt", "--only-best-segmentation=false", "--nbest=1", "--delta=1e-7")
    assert run("index", *flags, "4", "ark:lat.ark") == "utt -0.474077 c s 0 4 6\ntwo -0.04858735 k s 0 4 6\n"
    assert run("index", "--word-segmentation=true", "--beam=0.1", "1 2", "lat.ark") == "utt 0 3 4 6\ntwo 0 3 4 6\n"


def test_sigkill_during_puts_loses_nothing_acknowledged_and_leaves_nothing_partial(location, tmp_path):
    """benchmarks/durability.py does the same 50 times over."""
    assert crash_repeatedly(tmp_path, location, rounds=3) > 10
