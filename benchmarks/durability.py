"""Kills the server 50 times during concurrent puts, on each database, and checks the index after each kill."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.crashes import crash_repeatedly
from support.databases import running_postgres

with running_postgres() as create_database:
    for name in ("SQLite", "PostgreSQL"):
        with tempfile.TemporaryDirectory() as scratch:
            location = Path(scratch, "data") if name == "SQLite" else create_database()
            puts = crash_repeatedly(Path(scratch), location, rounds=50)
            print(f"{name}: {puts} puts acknowledged; none lost, and none partial", flush=True)
