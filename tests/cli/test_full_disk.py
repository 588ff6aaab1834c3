"""A command whose output can't be written says so, and leaves what was there."""

import subprocess
import sys
from pathlib import Path

import pytest

from wordlattice.core.files import replacing


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(OSError, match="out"), replacing(path) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize("command", ["lm train -", "lengths /dev/stdin"])
def test_standard_output_on_a_full_disk(command):
    with Path("/dev/full").open("wb") as full:
        arguments = [sys.executable, "-m", "wordlattice", *command.split()]
        done = subprocess.run(arguments, input=b"0 1\n", stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and done.stderr.splitlines()[-1] == b"error: No space left on device"
