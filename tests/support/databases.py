"""A real PostgreSQL server, on a socket in a folder of its own."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian and debian[-1]) or pytest.skip("PostgreSQL's initdb isn't installed")
    return Path(initdb).resolve().parent


@contextmanager
def running_postgres():
    """Yields a function that makes an empty database and returns its URL."""
    programs, user = _programs(), "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def create():
            name = f"test_{uuid.uuid4().hex}"
            with psycopg.connect(host=folder, user="tests", dbname="postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"postgresql://tests@/{name}?host={folder}"

        run("initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "start", "--wait", f"--log={folder}/log", "-o", f"-k {folder} -c listen_addresses=''")
        try:
            yield create
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
