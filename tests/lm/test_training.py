import gzip
import io
import itertools
import math
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest

from wordlattice.core.errors import InvalidInput
from wordlattice.lm.arpa import parse_arpa
from wordlattice.lm.corpus import read_corpus
from wordlattice.lm.files import read_ngrams
from wordlattice.lm.filtering import filtered
from wordlattice.lm.mixing import best_weights, mix
from wordlattice.lm.sampling import sample
from wordlattice.lm.scoring import LanguageModel, perplexity, score_text
from wordlattice.lm.training import Training, train
from wordlattice.lm.writing import stream_arpa, write_arpa

ALA = b"ala ma kota\nala ma psa\njan ma kota\n"
SRILM = Training(3, "witten-bell", interpolate=False, min_counts=(1, 1, 2))


def random_text(seed, words=12, sentences=150, prefix="w"):
    """Each word depends on the one before, and some are much commoner than others."""
    rng, lines = np.random.default_rng(seed), []
    for _ in range(sentences):
        steps = rng.zipf(1.6, rng.integers(1, 9)) % words
        lines.append(" ".join(f"{prefix}{n}" for n in (steps + np.r_[0, steps[:-1]]) % words))
    return "\n".join(lines).encode()


def arpa(model):
    stream_arpa(model, file := io.BytesIO())
    return file.getvalue()


def table(model):
    return {
        tuple(model.words[word] for word in gram): (math.exp(-cost), math.exp(-backoff))
        for order in model.orders
        for gram, cost, backoff in zip(*order, strict=True)
    }


def ppl(model, text):
    corpus = read_corpus(text)
    return perplexity(score_text(LanguageModel.of(filtered(model, corpus)), corpus), len(corpus.lengths))


def assert_normalised(model):
    scorer, words = LanguageModel.of(parse_arpa(arpa(model))), [word for word in model.words[1:] if word != "<s>"]
    for history in [(), *list(table(model))[::7]]:
        assert sum(scorer.probability(word, history) for word in words) == pytest.approx(1, abs=1e-4), history


def textbook(text, training):
    """P(word | history), straight from the formulas."""
    sentences = [("<s>", *line.split(), "</s>") for line in text.decode().split("\n")]
    seen = Counter(
        s[at : at + n] for s in sentences for n in range(1, training.order + 1) for at in range(len(s) - n + 1)
    )
    del seen["<s>",]
    words, counts = [gram[0] for gram in seen if len(gram) == 1], seen
    if training.smoothing == "kneser-ney":
        follows = Counter(gram[1:] for gram in seen)
        counts = {g: c if len(g) == training.order or g[0] == "<s>" else follows[g] for g, c in seen.items()}

    def discounts(length):
        n = Counter(count for gram, count in counts.items() if len(gram) == length)
        found = [k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k] if n[k] and n[1] else 0 for k in (1, 2, 3)]
        return found if all(0 < d < k for k, d in enumerate(found, 1)) else [0.5, 1, 1.5]

    def distribution(history):
        lower = distribution(history[1:]) if history else dict.fromkeys(words, 1 / len(words))
        after = {word: counts[*history, word] for word in words if (*history, word) in counts}
        if training.smoothing == "kneser-ney":
            taken = discounts(len(history) + 1)
            own = {word: (count - taken[min(count, 3) - 1]) / sum(after.values()) for word, count in after.items()}
        else:
            own = {word: count / (sum(after.values()) + len(after)) for word, count in after.items()}
        if training.interpolate or not history:
            own = {word: share + (1 - sum(own.values())) * lower[word] for word, share in own.items()}
        least = (training.min_counts + training.min_counts[-1:] * 9)[len(history)]
        own = {word: share for word, share in own.items() if seen[*history, word] >= least}
        if len(own) == len(words):
            return {word: share / sum(own.values()) for word, share in own.items()}
        scale = (1 - sum(own.values())) / (1 - sum(lower[word] for word in own))
        return {word: own.get(word, scale * lower[word]) for word in words}

    return distribution


def test_the_known_witten_bell_case():
    model = LanguageModel.of(train(ALA, SRILM))
    assert model.probability("ma", ["ala"]) == pytest.approx(2 / 3)
    assert model.probability("psa", ["jan", "ma"]) == pytest.approx(0.2)
    interpolated = LanguageModel.of(train(ALA, Training(3, "witten-bell")))
    assert interpolated.probability("ma", ["ala"]) == pytest.approx(2 / 3 + 1 / 3 * 4 / 18)


@pytest.mark.parametrize("smoothing", ["kneser-ney", "witten-bell"])
@pytest.mark.parametrize("interpolate", [True, False])
@pytest.mark.parametrize(("order", "least"), [(1, (1,)), (2, (1,)), (3, (1, 1, 2)), (4, (1,)), (5, (1, 2, 3))])
def test_probabilities_are_the_textbooks(smoothing, interpolate, order, least):
    text, training = random_text(order), Training(order, smoothing, interpolate, least)
    model, expected = LanguageModel.of(parse_arpa(arpa(train(text, training)))), textbook(text, training)
    for line in [*text.decode().split("\n")[:4], *random_text(99).decode().split("\n")[:4]]:
        words = ("<s>", *line.split())
        for end in range(1, len(words) + 1):
            wanted = expected(words[max(0, end - order + 1) : end])
            assert {word: model.probability(word, words[:end]) for word in wanted} == pytest.approx(wanted, rel=1e-4)


def test_kneser_ney_equals_lmplz(tmp_path):
    if not shutil.which("lmplz"):
        pytest.skip("KenLM's lmplz is not on the PATH")
    text = random_text(0, 3000, 4000)
    command = ["lmplz", "-o", "4", "-S", "100M", "-T", tmp_path]
    theirs = table(parse_arpa(subprocess.run(command, input=text + b"\n", capture_output=True, check=True).stdout))
    ours = table(train(text, Training(4, unknown=True)))
    assert ours.keys() == theirs.keys()
    del ours["<s>",]  # lmplz gives it the probability 1
    assert np.array(list(ours.values())) == pytest.approx(np.array([theirs[gram] for gram in ours]), rel=1e-4)


@pytest.mark.parametrize(
    "training", [Training(4), Training(4, min_counts=(2, 3, 1, 2)), Training(4, prune=1e-3), SRILM]
)
def test_every_history_sums_to_one_and_kenlm_reads_the_file(training, tmp_path):
    model, text = train(random_text(1, 30), training), random_text(2, 40)
    assert_normalised(model)
    write_arpa(model, path := tmp_path / "lm.arpa.gz")
    assert gzip.decompress(path.read_bytes()) == arpa(model) and list(tmp_path.iterdir()) == [path]
    kenlm = pytest.importorskip("kenlm", reason="KenLM isn't installed; it needs a C++ compiler")
    write_arpa(model, plain := tmp_path / "lm.arpa")
    theirs = kenlm.Model(str(plain))
    scores = [score for line in text.decode().split("\n") for score in theirs.full_scores(line)]
    found = ppl(read_ngrams(path), text)
    for_text = read_ngrams(path, read_corpus(text))
    assert ppl(for_text, text) == found and len(table(for_text)) < len(table(model))
    assert found.oovs == sum(oov for _, _, oov in scores) > 0
    assert found.logprob == pytest.approx(sum(score for score, _, oov in scores if not oov), rel=1e-6)


def test_perplexity_is_defined_as_in_srilm():
    found = ppl(train(ALA, SRILM), b"jan ma psa\nala zebra psa\n")
    logprob = math.log10(0.2 * 0.5 * 0.2 * 0.5 * 0.4 * (2 / 18) * 0.5)
    assert (found.sentences, found.words, found.oovs, found.zeroprobs) == (2, 6, 1, 0)
    assert (found.logprob, found.ppl, found.ppl1) == pytest.approx(
        (logprob, 10 ** (-logprob / 7), 10 ** (-logprob / 5))
    )
    assert ppl(train(ALA), b"zebra").ppl1 is None


def test_words_outside_the_vocabulary_become_unk():
    as_unk = arpa(train(ALA.replace(b"psa", b"<unk>").replace(b"jan", b"<UNK>")))
    for limit in ({"max_words": 3}, {"vocabulary": ["ala", "ma", "kota"]}, {"min_counts": (2, 1)}):
        assert arpa(train(ALA, Training(**limit))) == as_unk
    assert "<unk>" not in train(ALA).words
    for interpolate in (True, False):
        training = Training(interpolate=interpolate, unknown=True, vocabulary=[*ALA.decode().split(), "mysz"])
        assert_normalised(model := train(ALA, training))
        assert table(model)["mysz",] == table(model)["<unk>",] and table(model)["mysz",][0] > 0.01


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + ALA.replace(b"\n", b"\r\n"),
        ALA.replace(b"\n", b"\r"),
        ALA.replace(b" ", b" \t").replace(b"\n", b" \n\n"),
        ALA.replace(b" ", "\N{NO-BREAK SPACE}".encode(), 1),
        b"<s> ala ma kota </s>\n<S> ala ma psa </S> <s> jan ma kota\n<s> </s>",
        ALA.title(),
    ],
)
def test_a_text_trains_the_same_however_it_is_saved(saved):
    assert arpa(train(saved, Training(lower_case=True))) == arpa(train(ALA))


def test_an_order_beyond_the_sentences_lists_only_what_occurs():
    assert len(train(ALA, Training(9)).orders) == 5


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (b" \n", {}, "no words"),
        ("żuk".encode("cp1250"), {}, "not UTF-8"),
        (ALA, {"order": 0}, "order"),
        (ALA, {"min_counts": (1, 1, 1, 1)}, "least counts"),
        (ALA, {"vocabulary": ["ALA"]}, "letter case"),
        (ALA, {"prune": math.nan}, "threshold"),
    ],
)
def test_bad_training_input_is_refused(text, settings, message):
    with pytest.raises(InvalidInput, match=message):
        train(text, Training(**settings))


def test_pruning_drops_exactly_the_bigrams_that_matter_least():
    text, threshold = random_text(3), 3e-4
    whole, pruned = (train(text, Training(2, unknown=True, prune=share)) for share in (0, threshold))
    model, listed, words = LanguageModel.of(whole), table(whole), [word for word in whole.words[1:] if word != "<s>"]
    counts = Counter(word for line in text.decode().split("\n") for word in ("<s>", *line.split(), "</s>"))
    kept = set()
    for history, dropped in (gram for gram in listed if len(gram) == 2):
        before = {word: model.probability(word, [history]) for word in words}
        backing = [word for word in words if word == dropped or (history, word) not in listed]
        scale = sum(before[word] for word in backing) / sum(listed[word,][0] for word in backing)
        change = sum(before[word] * math.log(before[word] / (scale * listed[word,][0])) for word in backing)
        if math.expm1(change * counts[history] / counts.total()) >= threshold:
            kept.add((history, dropped))
    assert {gram for gram in table(pruned) if len(gram) == 2} == kept
    assert 10 < len(kept) < len(whole.orders[1].cost) - 10


def test_a_mixture_gives_each_listed_ngram_the_weighted_mean():
    parts = train(random_text(4, 8)), train(random_text(5, 14), Training(2, "witten-bell"))
    mixed, scorers = mix(parts, [3, 1]), [LanguageModel.of(part) for part in parts]
    assert table(mixed).keys() == table(parts[0]).keys() | table(parts[1]).keys()
    for (*history, word), (probability, _) in table(mixed).items():
        each = [scorer.probability(word, history) if word in scorer.labels else 0 for scorer in scorers]
        assert probability == pytest.approx(0.75 * each[0] + 0.25 * each[1], rel=1e-4)
    assert_normalised(mixed)
    with pytest.raises(InvalidInput, match="a weight for each"):
        mix(parts, [1])


def test_tuned_weights_follow_the_texts_sources():
    parts = [train(random_text(6, prefix=prefix), Training(2)) for prefix in "ab"]
    text = random_text(7, sentences=400, prefix="a") + b"\n" + random_text(8, sentences=100, prefix="b")
    assert best_weights(parts, read_corpus(text)) == pytest.approx([0.8, 0.2], abs=0.04)


@pytest.mark.parametrize("text", [ALA, b"a\n" * 3000 + b"a a\n" * 3000 + b"b"])
def test_samples_are_as_common_as_they_are_probable(text):
    model = LanguageModel.of(train(text, SRILM))
    counts = Counter(map(tuple, itertools.islice(sample(model, np.random.default_rng(0)), 20000)))
    for words, count in counts.most_common(8):
        padded = ("<s>", *words, "</s>")
        chance = math.prod(model.probability(padded[at], padded[:at]) for at in range(1, len(padded)))
        assert count == pytest.approx(20000 * chance, abs=4 * math.sqrt(count) + 2)
