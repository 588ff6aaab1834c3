"""The cache of prepared files, and `wordlattice models`."""

import os

import numpy as np
import pytest
from filelock import FileLock
from typer.testing import CliRunner

from support.fastconformer import sound, write_ctc_checkpoint
from wordlattice.cli.main import app
from wordlattice.models.cache import entries, prepared
from wordlattice.models.load import load_model


@pytest.fixture
def mine(tmp_path):
    write_ctc_checkpoint(tmp_path / "mine" / "checkpoint")
    (tmp_path / "mine" / "model.toml").write_text('[observation]\nsource = "checkpoint"\nint8 = true\n')
    return tmp_path / "mine"


def models(cache, *arguments):
    done = CliRunner().invoke(app, ["models", *map(str, arguments)], env={"WORDLATTICE_CACHE": str(cache)})
    assert done.exit_code == 0, done.output
    return done.output


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, os.path.getsize(path) // 2)])  # noqa: PTH202
def test_a_damaged_file_in_the_cache_is_prepared_again(mine, tmp_path, damage):
    def scores():
        return next(load_model(mine, tmp_path / "cache").observation.scores(sound(9000)))

    expected, (entry,) = scores(), entries(tmp_path / "cache")
    for path in [path for path in entry.folder.iterdir() if path.stat().st_size]:
        damage(path)
        assert np.array_equal(scores(), expected)


def test_fetching_prepares_a_model_and_the_list_shows_it(mine, tmp_path):
    cache = tmp_path / "cache"
    rows = {line.split()[0]: line for line in models(cache).splitlines() if line}
    assert "not fetched  2.4 GB" in rows["parakeet-ctc"] and "ready" in rows["demo"] and "nothing" in rows
    assert "mine is ready" in models(cache, "fetch", mine)
    kind, size, unit, _, user = models(cache, "list").splitlines()[-1].split()
    assert (kind, unit, user) == ("encoder", "kB", "mine") and int(size) == round(entries(cache)[0].size / 1000)


def test_pruning_takes_only_what_is_outdated_or_unused(tmp_path):
    def entry(name):
        return prepared(tmp_path, "graph", [], name, lambda folder: (folder / "a").write_bytes(bytes(5000)))

    fresh, old, revived = map(entry, ("fresh", "old", "revived"))
    outdated, unfinished, at_work, foreign = (
        tmp_path / name
        for name in (f"graph-v1-{'0' * 24}", f"graph-v9-{'1' * 24}.partial", f"graph-v9-{'2' * 24}.partial", "photos")
    )
    for folder in (outdated, unfinished, at_work, foreign):
        folder.mkdir()
    for folder in (old, revived, foreign):
        os.utime(folder, (1e9, 1e9))
    entry("revived")
    assert "would free 5 kB" in models(tmp_path, "prune", "--dry-run") and old.exists()
    with FileLock(at_work.with_suffix(".lock")):
        assert "freed 5 kB" in models(tmp_path, "prune")
    assert set(tmp_path.glob("*/")) == {fresh, revived, at_work, foreign}
    models(tmp_path, "prune", "--days", 0)
    assert set(tmp_path.glob("*/")) == {foreign}
