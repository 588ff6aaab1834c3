"""A perfect hypothesis has no errors, however it and its reference are written."""

import numpy as np
import pytest

from support.commands import failure, output
from wordlattice.scoring.edit_distance import edit_distance
from wordlattice.scoring.oracle import closest_path
from wordlattice.scoring.references import Comparison
from wordlattice.scoring.wer import Aligned


def aligned(reference, hyp, **options):
    comparison = Comparison(**options)
    return Aligned.of(comparison.tokens(reference), map(comparison.tokens, hyp.split()), comparison)


@pytest.mark.parametrize(
    ("written", "spoken", "language"),
    [
        ("It is 950.", "IT IS NINE HUNDRED AND FIFTY", "en"),
        ("Room 950", "room nine fifty", "en"),
        (
            "I paid $250 in 2024, Mr. Smith.",
            "i paid two hundred fifty dollars in twenty twenty four mister smith",
            "en",
        ),
        ("up 3.5% to $1.2 million", "up three point five percent to one point two million dollars", "en"),
        ("On March 5th at 10:30 a.m.", "on march fifth at ten thirty a m", "en"),
        ("IBM & the U.S. on COVID-19", "i b m and the u s on covid nineteen", "en"),
        ("That's all—Robin...a well-known café", "that's all robin a well known cafe", "en"),
        ("Call AT&T on 555-1234", "call a t and t on five five five one two three four", "en"),
        ("$5M or $1 at -5 in FY21", "five million dollars or a dollar at minus five in f y twenty one", "en"),
        ("twenty-five of 1,000", "twenty five of a thousand", "en"),
        ("ILIK İstanbul 250", "\u0131l\u0131k istanbul iki yüz elli", "tr"),
        ("Es sind 250.", "es sind zweihundertfünfzig", "de"),
        ("明天\uff0c我们在图书馆等25人。", "明天 我们 在 图书馆 等 二十五 人", "zh"),
    ],
)
def test_written_and_spoken_forms_meet_either_way(written, spoken, language):
    for reference, hyp in ((written, spoken), (spoken, written)):
        one = aligned(reference, hyp, language=language)
        assert (one.errors.total, one.character_errors()[0]) == (0, 0), one.pairs()
        assert aligned(reference, hyp, exact=True).errors.total


@pytest.mark.parametrize(
    ("reference", "hyp", "errors"),
    [
        ("two hundred fifty dollars", "$260", 1),
        ("it was $250", "it was two hundred sixty dollars", 1),
        ("$250", "250", 1),
        ("950", "951", 1),
        ("one oh five at 9", "one zero five at 9", 1),
        ("a b-side", "a b-side and so on", 3),
        ("no 5", "no 5 and five", 2),
    ],
)
def test_real_errors_still_count(reference, hyp, errors):
    assert aligned(reference, hyp).errors.total == errors


def test_accents_count_outside_english_and_characters_in_chinese():
    assert aligned("sí 1", "si 1", language="es").errors.total == 1
    one = aligned("我们在图书馆", "我们 在 图书 官")
    assert (tuple(one.errors), one.character_errors()) == ((6, 1, 0, 0), (1, 6))


def test_a_rewritten_word_keeps_the_words_that_it_stands_for():
    assert aligned("say $25 now", "say twenty five dollars now").origins == [(0, 0), (1, 3), (4, 4)]


@pytest.mark.parametrize("seed", range(40))
def test_the_closest_path_over_labels_of_several_words(seed):
    rng = np.random.default_rng(seed)
    arcs = sorted([(at, at + 1) for at in range(4)] + [tuple(sorted(rng.choice(5, 2, False))) for _ in range(6)])
    source, target = np.array(arcs, np.int32).T
    labels, reference = [list(rng.choice(list("abc"), rng.integers(4))) for _ in arcs], list(rng.choice(list("abc"), 5))

    def paths(node):
        return [[arc, *rest] for arc in np.flatnonzero(source == node) for rest in paths(target[arc])] or [[]]

    def errors(path):
        return edit_distance(reference, [word for arc in path for word in labels[arc]])

    path, exact = closest_path(source, target, rng.random(10), np.arange(10), labels, reference, 20)
    assert exact and path.tolist() in paths(0) and errors(path) == min(map(errors, paths(0)))


def test_the_command_scores_tables_and_names_what_it_cannot_read(tmp_path):
    (reference := tmp_path / "test.csv").write_text('wav_filename,wav_filesize,transcript\nwav/a.wav,1,"It is\n250."\n')
    (heard := tmp_path / "heard.txt").write_text("a it is two hundred fifty\n")
    assert "%WER 0.00 [ 0 / 3," in output("score", reference, heard)
    heard.write_text("a it is zweihundertfünfzig\n")
    assert "%WER 0.00" in output("score", reference, heard, "--language", "de")
    heard.write_bytes("a it is\n".encode("utf-16-le"))
    assert "UTF-16" in failure("score", reference, heard)
