import pytest

from wordlattice.kws import segments


@pytest.fixture
def tiny_segments(monkeypatch):
    """Makes a small index have all that a large one has: many blocks, summaries, and merges that are under way."""
    sizes = {"BLOCK_POSTINGS": 5, "SUMMARY_POSTINGS": 7, "SMALL_POSTINGS": 50, "LEAST_STEP": 150, "MOST_STEP": 150}
    for name, size in (sizes | {"_WORK_PER_POSTING": 1}).items():
        monkeypatch.setattr(segments, name, size)
