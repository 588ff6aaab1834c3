"""Random n-gram models."""

import itertools


def random_ngrams(rng, vocabulary, order):
    """Like a pruned model, it may list an n-gram without its prefix or its suffix."""
    ngrams = {}
    for length in range(1, order + 1):
        for gram in itertools.product(["<s>", *vocabulary, "</s>"], repeat=length):
            if length == 1 or (rng.random() < 0.25 and "<s>" not in gram[1:] and "</s>" not in gram[:-1]):
                backoff = round(rng.uniform(-1, 0.05), 3) if length < order and rng.random() < 0.7 else None
                ngrams[gram] = round(rng.uniform(-2, -0.3), 3), backoff
    return ngrams
