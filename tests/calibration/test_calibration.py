"""`wordlattice calibrate` on made-up recordings whose truth is known."""

import os
import subprocess
from functools import partial

import numpy as np
import pytest
from typer.testing import CliRunner

from support.folders import LETTERS, peak, toy_model
from support.servers import COMMAND
from wordlattice.calibration.calibrate import calibrate
from wordlattice.cli.main import app
from wordlattice.core.errors import InvalidInput, ModelError

WORDS = ["cat", "cap", "cab"]


def recording(rng):
    """Scores that are always 98% sure, and wrong three times in ten where they are a little noisy."""
    frames, said, times = ["_"] * 10, [], []
    for _ in range(6):
        heard, noisy = rng.choice(WORDS), rng.random() < 0.5
        said.append(rng.choice([w for w in WORDS if w != heard]) if noisy and rng.random() < 0.3 else heard)
        times.append((0.02 * len(frames) - 0.05, 0.02 * (len(frames) + 6) + 0.08))
        frames += [{letter: 0.8, "_": 0.2} if noisy else letter for letter in heard.upper() for _ in range(2)]
        frames += ["|", *"_" * 15]
    return peak(frames, LETTERS), said, times


def write_corpus(folder, count):
    rng, text, ctm = np.random.default_rng(0), [], []
    folder.mkdir()
    for number in range(count):
        scores, said, times = recording(rng)
        np.save(folder / f"r{number}.npy", scores)
        text.append(f"r{number}\t{', '.join(said).capitalize()}.")
        ctm += [f"r{number} 1 {start:.2f} {end - start:.2f} {w}" for w, (start, end) in zip(said, times, strict=True)]
    (folder / "text").write_bytes(("\ufeff" + "\r\n\r\n".join(text)).encode())
    (folder / "words.ctm").write_text(";; times\n" + "\n".join(ctm))
    return folder


def test_fitted_confidences_and_times_hold_on_new_recordings(load, tmp_path):
    model = toy_model(tmp_path / "model")
    plain = load(model)
    command = [*COMMAND, "calibrate", model, write_corpus(tmp_path / "corpus", 150)]
    subprocess.run(command, check=True, env=os.environ | {"WORDLATTICE_CACHE": str(tmp_path / "cache")})
    calibrated, rng, rows, sentences = load(model), np.random.default_rng(1), [], []
    for _ in range(150):
        scores, said, times = recording(rng)
        before, after = plain.decode_scores(scores), calibrated.decode_scores(scores)
        assert np.array([(word.start, word.end) for word in after.best.words]) == pytest.approx(
            np.array(times), abs=0.005
        )
        assert [entry.posterior for entry in after.index()] == [entry.posterior for entry in before.index()]
        for old, new, truth in zip(before.best.words, after.best.words, said, strict=True):
            rows.append((old.confidence, new.confidence, new.word == truth))
        sentences.append((after.best.confidence, after.best.text.split() == said))
    old, new, right = np.array(rows).T
    assert old.min() > 0.98
    for group in (new < 0.85, new >= 0.85):
        assert group.mean() > 0.3
        assert new[group].mean() == pytest.approx(right[group].mean(), abs=0.06)
    assert np.mean(sentences, 0)[0] == pytest.approx(np.mean(sentences, 0)[1], abs=0.1)


def test_the_penalty_is_chosen_by_the_errors_unless_model_toml_states_it(load, tmp_path):
    model, corpus = toy_model(tmp_path / "model"), write_corpus(tmp_path / "corpus", 50)
    (corpus / "words.ctm").unlink()
    faint = peak(["_", {"A": 0.4, "_": 0.6}, "|", "_"], LETTERS)
    with (corpus / "text").open("a") as text:
        for number in range(20):
            np.save(corpus / f"faint{number}.npy", faint)
            text.write(f"\nfaint{number}\ta")
    (model / "calibration.toml").write_text("[search]\nword_penalty = -2\n")
    assert load(model).decode_scores(faint).best.text == ""
    run = partial(CliRunner().invoke, app, env={"WORDLATTICE_CACHE": str(tmp_path / "cache")}, catch_exceptions=False)
    run(["calibrate", str(model), str(corpus), "--no-scales"])
    assert load(model).model.search.word_penalty == -2
    run(["calibrate", str(model), str(corpus)])
    assert load(model).decode_scores(faint).best.text == "a"
    with (model / "model.toml").open("a") as settings:
        settings.write("\n[search]\nword_penalty = 9\n")
    assert load(model).model.search.word_penalty == 9


def test_too_little_data_and_missing_files_are_named(toy, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", 3)
    with pytest.raises(InvalidInput, match="needs 20 wrong words"):
        calibrate(toy, [corpus])
    (corpus / "r1.npy").unlink()
    with pytest.raises(ModelError, match=r"text: .*'r1'"):
        calibrate(toy, [corpus])
