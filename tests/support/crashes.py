"""Kills a server in the middle of concurrent puts, again and again, and checks its index each time."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
from sqlalchemy import func, select

from support.servers import started_server
from wordlattice import KeywordStore
from wordlattice.db import tables
from wordlattice.db.database import Database
from wordlattice.kws.segments import read_segments

WORDS, WRITERS, NAMES = 150, 4, 5
"""Each version of a recording is so many words, all the same, over two passages. Each writer has names of its own."""


def crash_repeatedly(folder, location, rounds):
    """Returns how many puts were acknowledged."""
    (folder / "none").mkdir()
    variables = {} if isinstance(location, Path) else {"WORDLATTICE_DATABASE_URL": location}
    rng, versions, acknowledged, sent, done = random.Random(0), itertools.count(1), {}, {}, []

    def write(address, writer, began):
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client, suppress(httpx.TransportError):
            while True:
                version = next(versions)
                name = f"{writer}-{version % NAMES if version % 2 else version}"  # half of the puts replace
                arcs = [{"from": at, "to": at + 1, "word": f"v{version}"} for at in range(WORDS)]
                lattice = {"node_frames": list(range(WORDS + 1)), "frame_shift": 0.5, "arcs": arcs}
                sent[name] = version
                body = {"lattice": lattice, "metadata": {"version": version}}
                client.put(f"/v1/indexes/i/recordings/{name}", json=body).raise_for_status()
                acknowledged[name] = version
                done.append(version)
                began.release()

    for _ in range(rounds):
        earlier, began = dict(acknowledged), threading.Semaphore(0)
        with (
            started_server(folder, "--graphs", "none", **variables) as (process, address),
            ThreadPoolExecutor(WRITERS) as pool,
        ):
            writers = [pool.submit(write, address, writer, began) for writer in range(WRITERS)]
            for _ in writers:  # so many puts are acknowledged, however slow the machine is
                began.acquire(timeout=60)
            time.sleep(rng.uniform(0.1, 0.4))
            process.kill()
        assert [writer.result() for writer in writers] == [None] * WRITERS
        _check(location, earlier, acknowledged, sent)
    return len(done)


def _check(location, earlier, acknowledged, sent):
    with closing(KeywordStore(location)) as store:
        stored, cursor = {}, ""
        while cursor is not None:
            page = store.recordings("i", limit=1000, cursor=cursor)
            stored, cursor = stored | {r.id: r.metadata["version"] for r in page.recordings}, page.next
        assert stored.keys() >= acknowledged.keys() and store.index("i").recordings == len(stored)
        for name, version in stored.items():
            assert version in (acknowledged.get(name), sent[name])
            if version != earlier.get(name):
                hits = store.search("i", f"v{version}", limit=1000).hits
                assert [hit.recording for hit in hits] == [name] * WORDS == [name] * len(store.get("i", name).words)
        acknowledged.update(stored)
    with closing(Database(location)) as database, database.reading() as connection:
        segments = read_segments(connection, 1)
        assert len({s.first + at for s in segments for at in s.live.nonzero()[0]}) == len(stored)
        for table, each in ((tables.passages, 2), (tables.vocabulary, 1), (tables.fields, 1)):
            assert connection.scalar(select(func.count()).select_from(table)) == each * len(stored)
