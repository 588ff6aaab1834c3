"""`wordlattice add`, `export` and `import`."""

import gzip
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from support.commands import failure, output, run
from support.folders import LETTERS, npy, peak
from support.indexes import said
from wordlattice import KeywordStore
from wordlattice.core.errors import Notice, Unavailable
from wordlattice.kws.ingest import Prepared
from wordlattice.recognizer.channels import MultichannelResult
from wordlattice.service.operations.base import Input
from wordlattice.service.operations.index import PutOptions


@pytest.fixture
def add(tmp_path, monkeypatch):
    """The arguments that add a folder, where day1 has three recordings, and day2 another call001."""
    monkeypatch.chdir(tmp_path)
    for name, word in {
        "day1/call001": "CAT",
        "day1/call002": "DOG",
        "day1/in/x.y": "HEN",
        "day2/call001": "OWL",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.npy").write_bytes(npy(peak(list(word))))
    (tmp_path / "units.txt").write_text("\n".join(LETTERS))
    return ["add", "i", "--data", "data", "--jobs", "1", "--units", "units.txt"]


def stored(field="text"):
    with closing(KeywordStore("data")) as store:
        return {r.id: getattr(store.get("i", r.id), field) for r in store.recordings("i").recordings}


def test_add_replaces_nothing_unasked_and_decodes_nothing_twice(add, monkeypatch):
    assert output(*add, "day1") == "i: 3 added\n"
    refused = run(*add, "day2")
    assert (refused.stdout, "--replace" in str(refused.exception)) == ("i: 0 added, 1 not replaced\n", True)
    assert output(*add, "day2", "--prefix", "2/") == "i: 1 added\n"
    assert stored() == {"2/call001": "OWL", "call001": "CAT", "call002": "DOG", "in/x.y": "HEN"}
    assert output(*add, "day2", "--replace") == "i: 0 added, 1 replaced\n"
    assert output(*add, "day1", "--replace") == "i: 0 added, 1 replaced, 2 unchanged\n"
    monkeypatch.setattr(Prepared, "of", None)
    assert output(*add, "day1") == "i: 0 added, 3 unchanged\n"


def test_add_keeps_what_it_decoded_when_it_is_terminated(add):
    script = """if True:
        import signal
        from wordlattice.cli.main import main
        from wordlattice.kws.bulk import BulkWriter

        def add_and_stop(writer, recording, original=BulkWriter.add):
            original(writer, recording)
            if recording.name == "call002":
                signal.raise_signal(signal.SIGTERM)

        BulkWriter.add = add_and_stop
        main()
    """
    done = subprocess.run([sys.executable, "-c", script, *add, "day1"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (128 + signal.SIGTERM, "i: 2 added\n"), done.stderr
    assert output(*add, "day1") == "i: 1 added, 2 unchanged\n"


@pytest.mark.parametrize(
    "table",
    [
        'file,agent,price\ncall001.npy,"Lee, Ann",7.50\nday1/call002,bob,\nlast/week.npy,eve,1\n',
        "\ufeffCalls\r\n\r\nprice;File Name;agent\r\n7.5;C:\\day1\\call001.npy;Lee, Ann\r\n;;\r\n;call002;bob\r\n",
        '{"call001.npy": {"agent": "Lee, Ann", "price": 7.5}, "call002": {"agent": "bob"}}',
        '[{"id": "call001", "agent": "Lee, Ann", "price": 7.5}, {"id": "call002", "agent": "bob"}]',
        '{"id": "call001", "agent": "Lee, Ann", "price": 7.5}\n{"id": "call002", "agent": "bob"}\n',
    ],
)
def test_each_recording_gets_its_own_metadata(add, tmp_path, table):
    (tmp_path / "table").write_bytes(table.encode())
    (tmp_path / "day1/call002.json").write_text('{"agent": "nobody", "sim": 89014103211118510720}')
    assert "no row of the metadata names these 1 recordings" in run(*add, "day1", "--metadata", "table").stderr
    assert stored("metadata") == {
        "call001": {"agent": "Lee, Ann", "price": 7.5},
        "call002": {"agent": "bob", "sim": 89014103211118510720},
        "in/x.y": {},
    }


def test_metadata_for_all_and_bad_tables(add, tmp_path):
    output(*add, "day2")
    (tmp_path / "table").write_text('{"show": {"name": "news"}}')
    assert "--replace" in failure(*add, "day2", "--metadata", "table")
    assert output(*add, "day2", "--metadata", "table", "--replace") == "i: 0 added, 1 with new metadata\n"
    assert stored("metadata") == {"call001": {"show": {"name": "news"}}}
    (tmp_path / "table").write_text("file;price;date\ncall001;7,50;31/01/2027\n")
    assert run(*add, "day2", "--metadata", "table").stderr.count("is kept as text") == 2
    for table, cause in (
        ("agent,price\nann,1\n", "a column `file` or `id`"),
        ("file,agent\nother.npy,ann\n", "none of its rows"),
        ("file,agent\ncall001,ann\ncall001.npy,bob\n", "two rows"),
        ("file,agent\ncall001,Lee, Ann\n", "line 2 has a cell under no title"),
        ('{"a": ', "invalid JSON"),
    ):
        (tmp_path / "table").write_text(table)
        assert cause in failure(*add, "day1", "--metadata", "table")


def test_a_mistyped_data_folder_is_refused_and_not_made(tmp_path):
    for command in (["search", "i", "cat"], ["export", "i", tmp_path / "out"], ["recalibrate", "i", "demo"]):
        assert "holds no keyword indexes" in failure(*command, "--data", tmp_path / "dtaa")
    assert list(tmp_path.iterdir()) == []


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    with closing(KeywordStore(tmp_path)) as store:
        store.put("i", "r", said("old"))
        with store.database.reading() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 1")  # as many as it has, on the pool's one connection
        with pytest.raises(Unavailable, match="disk is full"):
            store.put("i", "r", said(*map(str, range(500))))
        assert store.get("i", "r").text == "old"


def test_closing_leaves_all_in_the_database_file_while_another_has_it_open(tmp_path):
    store = KeywordStore(tmp_path)
    with closing(sqlite3.connect(tmp_path / "indexes.sqlite")) as other:
        other.execute("SELECT * FROM recordings").fetchall()
        store.put("i", "r", said("word"))
        store.close()
        assert (tmp_path / "indexes.sqlite-wal").stat().st_size == 0


def test_an_index_moves_between_the_databases_with_identical_hits(tmp_path, postgres, monkeypatch):
    with closing(KeywordStore(tmp_path / "first")) as store:
        store.put("i", "gone", said("cat"))
        store.put(
            "i", "call", MultichannelResult((said({"cat": 0.6, "cap": 0.4}, "sat"), said("neun cats"))), language="de"
        )
        store.put("i", "long", said(*["the cat sat on a mat"] * 50), {"sim": 89014103211118510720})
        store.put("i", "silent", said(None))
        store.delete("i", "gone")

    def replies(*where):
        queries = (["ca*"], ['"the cat sat on a"', "--meta", "sim[gt]=1"], ["cat 9"])
        return [output("search", "i", *query, "--json", "--limit", "1000", *where) for query in queries]

    wanted = replies("--data", tmp_path / "first")
    assert [len(json.loads(reply)["hits"]) for reply in wanted] == [52, 50, 2]
    assert output("export", "i", tmp_path / "one.gz", "--data", tmp_path / "first") == "i: 3 exported\n"
    with monkeypatch.context() as patch:
        patch.setenv("WORDLATTICE_DATABASE_URL", postgres())
        assert output("import", "i", tmp_path / "one.gz") == "i: 3 added\n" and replies() == wanted
        assert output("import", "i", tmp_path / "one.gz") == "i: 0 added, 3 unchanged\n"
        assert "--overwrite" in failure("export", "i", tmp_path / "one.gz")
        output("export", "i", tmp_path / "two.gz")
    output("import", "i", tmp_path / "two.gz", "--data", tmp_path / "last")
    assert replies("--data", tmp_path / "last") == wanted

    whole = (tmp_path / "one.gz").read_bytes()
    lines = gzip.decompress(whole).splitlines(keepends=True)
    for content, cause in (
        (whole[: len(whole) // 2], "cut short"),
        (gzip.compress(b"".join(lines[:-1])), "cut short after 3"),
        (gzip.compress(b"".join(lines).replace(b'"arcs":"AAAA', b'"arcs":"////')), "damaged"),
        (b"plain text", "didn't write it"),
    ):
        (tmp_path / "bad.gz").write_bytes(content)
        assert cause in failure("import", "bad", tmp_path / "bad.gz", "--data", tmp_path / "last")


def test_a_budget_that_an_index_search_meets_is_told_only_to_one_who_set_a_beam():
    notices = [Notice("beam_narrowed", ""), Notice("lattice_pruned", ""), Notice("truncated_audio", "")]
    assert PutOptions().worth_telling(notices, Input("audio", None)) == notices[2:]
    assert PutOptions(beam=20).worth_telling(notices, Input("audio", None)) == notices
