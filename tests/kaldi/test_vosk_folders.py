"""What Vosk does with a folder's settings, beyond what Kaldi's programs do."""

import shutil

import numpy as np
import pytest

from support.kaldi_folders import VOSK, wav, write_files
from support.kaldi_outputs import samples
from wordlattice.acoustic.hybrid import model, vosk
from wordlattice.core.errors import ModelError


def test_a_stale_table_of_phones_is_passed_over(load, tmp_path, caplog):
    result = load(write_files(tmp_path, VOSK | {"graph/phones.txt": "<eps> 0\nSIL 1\n#0 2\n"})).decode_audio(wav())
    assert all(run.label.isdecimal() for run in result.path()) and result.best.words
    assert "phones are shown by number" in caplog.text


def test_small_tables_are_checked_before_the_graph_is_read(load, tmp_path):
    files = {"graph/HCLG.fst": "no graph", "graph/phones/word_boundary.int": "1 nonword\n"}
    with pytest.raises(ModelError, match=r"word_boundary\.int"):
        load(write_files(tmp_path, VOSK | files))


def test_vosks_scale_and_a_wider_lattice_for_an_index(load, tmp_path):
    recognizer = load(write_files(tmp_path, VOSK | {"conf/model.conf": "--lattice-beam=2\n"}))
    narrow, wide = (recognizer.decode_audio(wav(), for_index=flag).lattice for flag in (False, True))
    assert (narrow.beam, wide.beam, narrow.scales.graph) == (2, 8, 0.9)
    assert (
        load(write_files(tmp_path, {"conf/online.conf": "--mfcc-config=conf/mfcc.conf"})).model.search.graph_scale == 1
    )


def test_endpoint_rules(load, tmp_path):
    settings = "--endpoint.rule2.min-trailing-silence=0.3\n--endpoint.rule3.max-relative-cost=6\n"
    settings += "--endpoint.rule4.min-trailing-silence=1.5\n--endpoint.rule5.min-utterance-length=12\n"
    files = {"conf/model.conf": settings, "model.toml": "[tuning.endpointing]\nsilence = 9\n"}
    rules = load(write_files(tmp_path, VOSK | files)).model.tuning.endpointing
    assert (rules.pauses, rules.any_pause, rules.longest, rules.silence) == (((0.3, 2), (1, 6)), 1.5, 12, 9)
    for wrong, cause in (
        ("rule9.min-trailing-silence=1", "unknown option"),
        ("rule2.min-trailing-silence=x", "number"),
    ):
        with pytest.raises(ModelError, match=rf"model\.conf: .*{cause}"):
            load(write_files(tmp_path, {"conf/model.conf": f"--endpoint.{wrong}\n"}))


def test_what_is_not_applied_is_said(load, tmp_path, caplog):
    files = {
        "rnnlm/final.raw": "",
        "rescore/G.klm": "",
        "conf/model.conf": "--beam=9\n--extra-left-context-initial=5\n",
    }
    load(write_files(tmp_path, VOSK | files))
    said = [record.getMessage() for record in caplog.records if "not applied" in record.getMessage()]
    assert [name in line for name, line in zip(("rnnlm", ": --extra-left", "G.klm"), said, strict=True)] == [True] * 3


def test_ivectors_follow_the_speech_that_was_heard(shared, load, tmp_path):
    """Each chunk's i-vector is the one that the frames which count for it give, taken all at once."""
    folder = shutil.copytree(shared / "reference/kaldi-nnet3/model", tmp_path / "vosk")
    (folder / "conf/online.conf").unlink()
    observation = load(folder).model.observation
    sound = np.concatenate([samples(path) for path in sorted((shared / "reference/kaldi-nnet3/wav").iterdir())])
    features, extractor = observation.mel(sound), observation.extractor
    assert len(features) > 3 * model.PIECE_FRAMES
    is_speech, earlier = (
        np.repeat(np.random.default_rng(0).random(len(features)) < 0.7, 30),
        extractor.unheard(features.shape[1]),
    )
    running = vosk._RunningIvectors(extractor, features, earlier, chunk=24, right=33)
    for end in (100, 110, 500, len(features)):
        running.hear(is_speech, end)
    for chunk in (1, 4, 5, 20, 24, len(features) // 24):
        decoded, weights = chunk * 24, np.zeros((1, len(features)))
        guessed = weights[0, decoded : decoded + 72]  # two chunks and a half have arrived since
        weights[0, :decoded], guessed[:] = is_speech[:decoded], is_speech[decoded - 1]
        guessed[48:] /= 2
        counts, sums = extractor.chunk_stats(
            features, extractor.normalized(features, earlier), 0, weights, len(features), 1
        )
        row = (chunk + 2) * 24
        assert running.rows(row, row + 1) == pytest.approx(extractor.solve(counts[0], sums[0]), abs=2e-3)
    assert sum(map(len, observation.scores(sound))) == -(-len(features) // 3)
