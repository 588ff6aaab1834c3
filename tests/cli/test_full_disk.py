"""A command whose output can't be written says so, and leaves what was there."""


import pytest

from wordlattice.core.files import replacing


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(OSError, match="out"), replacing(path) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
