"""Scoring windows ahead of the search."""

import threading
from itertools import count

import pytest

from wordlattice.acoustic.runtime import ahead


def test_windows_run_together_come_in_order_and_are_read_only_a_little_ahead(monkeypatch):
    monkeypatch.setattr(ahead, "usable_cores", lambda: 2)
    both, windows = threading.Barrier(2, timeout=60), count()

    def score(window):
        if window < 2:
            both.wait()
        return 12 // (3 - window)

    scores = ahead.mapped_ahead(score, windows)
    assert (next(scores), next(scores)) == (4, 6) and next(windows) == 4
    assert set(ahead.mapped_ahead(lambda _: threading.get_ident(), range(3))) == {threading.get_ident()}
    with pytest.raises(ZeroDivisionError):
        list(scores)
    assert threading.get_ident() not in set(ahead.mapped_ahead(lambda _: threading.get_ident(), range(3)))
