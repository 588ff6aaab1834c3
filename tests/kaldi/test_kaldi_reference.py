"""Kaldi's own output at every stage, for three systems."""

import gzip
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from support.kaldi_folders import write_files
from support.kaldi_outputs import archive, ctm, samples
from wordlattice import Recognizer
from wordlattice.core.errors import ModelError
from wordlattice.models.load import load_model, models_in

SYSTEMS = [("kaldi-digits", ""), ("kaldi-digits", "-lda"), ("kaldi-nnet3", "")]


def table(path):
    return {key: rest for key, *rest in map(str.split, path.read_text().splitlines())}


@pytest.fixture(scope="module", params=SYSTEMS, ids=["deltas", "lda", "nnet3"])
def system(request, shared, tmp_path_factory):
    root, suffix = shared / "reference" / request.param[0], request.param[1]
    model = load_model(root / f"model{suffix}", tmp_path_factory.mktemp("cache"))
    return Recognizer(model), root, root / f"expected{suffix}"


def test_features_ivectors_and_likelihoods(system):
    recognizer, root, expected = system
    observation, cepstra = recognizer.model.observation, archive(root / "expected/mfcc.ark")
    for key, wanted in archive(expected / "loglikes.ark").items():
        sound = samples(root / f"wav/{key}.wav")
        features = observation.mel(sound)
        np.testing.assert_allclose(features, cepstra[key], atol=2e-3)
        if observation.extractor:
            ivector = archive(expected / "ivectors-utterance.txt")[key][0]
            np.testing.assert_allclose(observation.extractor(features, None)[0], ivector, atol=2e-4)
        else:
            spliced = observation.scorer.splice(observation.cmvn(features, None), 0, len(features))
            np.testing.assert_allclose(spliced, archive(expected / "feats.ark")[key], atol=1e-3)
        np.testing.assert_allclose(np.vstack(list(observation.scores(sound))), wanted, rtol=2e-5, atol=1e-3)


def test_words_phones_pdfs_and_costs(system):
    recognizer, root, expected = system
    words, phones = (ctm(expected / name, recognizer.model.frame_shift) for name in ("words.ctm", "phones.ctm"))
    for key, ids in table(expected / "best.ali").items():
        result = recognizer.decode_audio(root / f"wav/{key}.wav", options=replace(recognizer.model.search, beam=60))
        assert [(word.word, word.start_frame, word.end_frame) for word in result.best.words] == words[key]
        assert [(run.label, run.start_frame, run.end_frame) for run in result.path()] == phones[key]
        runs = result.lattice.alignment(result.best_arcs)
        pdfs = recognizer.model.units.phonetics.transitions["column"]  # in an untrained phone, the ids can tie
        assert [pdfs[unit] for unit, start, end in runs for _ in range(start, end)] == [pdfs[int(n) - 1] for n in ids]
        for name, cost in (("graph", result.best.cost.graph), ("acoustic", result.best.cost.acoustic)):
            assert cost == pytest.approx(float(table(expected / f"best.{name}_cost")[key][0]), rel=2e-5, abs=2e-3)


def test_the_ten_best_are_the_graphs_true_ten_best(shared, load):
    root, wanted = shared / "reference/kaldi-digits", defaultdict(dict)
    for line in (root / "expected/nbest-exact.tsv").read_text().splitlines()[1:]:
        key, total, _, _, text = line.split("\t")
        wanted[key.partition("-")[0]][text] = float(total)
    recognizer = load(root / "model")
    for key, totals in wanted.items():
        spread = max(totals.values()) - min(totals.values())
        options = replace(recognizer.model.search, beam=100, lattice_beam=spread + 0.1)
        listed = recognizer.decode_audio(root / f"wav/{key}.wav", options=options).nbest(10)
        assert {hypothesis.text: hypothesis.cost.total for hypothesis in listed} == pytest.approx(totals, abs=0.02)


def test_a_model_as_text_scores_as_it_does_in_binary(system, load, tmp_path):
    recognizer, root, expected = system
    if not (expected / "final.mdl.txt.gz").exists():
        expected, recognizer = root / "expected", load(root / "model")
    copy = shutil.copytree(root / "model", tmp_path / "model", copy_function=shutil.copyfile)
    next(copy.glob("**/final.mdl")).write_bytes(gzip.decompress((expected / "final.mdl.txt.gz").read_bytes()))
    one, other = (r.decode_audio(root / "wav/utt01.wav").best for r in (recognizer, load(copy)))
    assert (one.text, one.cost.total) == (other.text, pytest.approx(other.cost.total, abs=0.02))


def test_the_tree_gives_the_transition_models_pdfs(system):
    kaldi = system[0].model.kaldi
    tree, tuples = kaldi.tree, set(map(tuple, kaldi.transitions.tuples.tolist()))
    windows = np.random.default_rng(0).integers(1, len(kaldi.phones) + 1, (20_000, tree.width))
    forward, loop = (tree.pdfs(windows, np.full(len(windows), n)) for n in (0, kaldi.transitions.is_chain))
    found = set(zip(windows[:, tree.centre].tolist(), [0] * len(windows), forward.tolist(), loop.tolist(), strict=True))
    assert found <= tuples and len(found) > 0.9 * sum(state == 0 for _, state, _, _ in tuples)


def test_a_chain_experiment_finds_its_recipes_extractor_by_its_id(shared, load, tmp_path):
    root, folder = shared / "reference/kaldi-nnet3", tmp_path / "exp/chain/tdnn"
    places = [("am", folder), ("graph", folder / "graph")]
    for part, place in places + [("ivector", tmp_path / f"exp/{name}/extractor") for name in ("nnet3", "other")]:
        shutil.copytree(root / "model" / part, place, copy_function=shutil.copyfile)
    files = {
        "conf/mfcc.conf": "--sample-frequency=8000",
        "conf/mfcc_hires.conf": (root / "model/conf/mfcc.conf").read_text(),
    }
    write_files(tmp_path, files | {"exp/chain/tdnn/cmvn_opts": "--norm-means=false --norm-vars=false"})
    with pytest.raises(ModelError, match="copy the extractor"):
        load(folder)
    ids = {"chain/tdnn": "5a", "nnet3/extractor": "5a", "other/extractor": "77"}
    write_files(tmp_path, {f"exp/{place}/final.ie.id": stamp for place, stamp in ids.items()})
    got = np.vstack(list(load(folder).model.observation.scores(samples(root / "wav/utt01.wav"))))
    np.testing.assert_allclose(got, archive(root / "expected/loglikes.ark")["utt01"], atol=1e-3)


def test_yesno_says_what_its_file_names_say(shared, load):
    recognizer = load(shared / "samples/kaldi/yesno/exp/mono")
    recordings = sorted((shared / "samples/kaldi/yesno/waves_yesno").glob("*.wav"))
    heard = [
        "_".join(str(int(w.word == "YES")) for w in recognizer.decode_audio(path).best.words) for path in recordings
    ]
    assert heard == [path.stem for path in recordings] and len(heard) == 29


def test_each_punjabi_experiment_loads_and_refuses_the_others_graphs(shared, load, tmp_path):
    folders = list(models_in(shared / "samples/kaldi/punjabi").values())
    assert [load(folder).model.observation.sample_rate for folder in folders] == [44100] * 3
    for one, other in [(one, other) for one in folders for other in folders if one != other]:
        (mixed := tmp_path / f"{one.name}-{other.name}").mkdir()
        (mixed / "final.mdl").symlink_to(one / "final.mdl")
        (mixed / "graph").symlink_to(other / "graph")
        with pytest.raises(ModelError, match="built for another model"):
            load(mixed)


@pytest.mark.parametrize("name", ["am/final.mdl", "am/tree", "ivector/final.ie", "ivector/final.dubm"])
def test_a_binary_file_that_is_cut_short_is_refused(name, shared, load, tmp_path):
    copy = shutil.copytree(shared / "reference/kaldi-nnet3/model", tmp_path / "model", copy_function=shutil.copyfile)
    data = (copy / name).read_bytes()
    for size in np.linspace(0, len(data) - 40, 5, dtype=int):
        (copy / name).write_bytes(data[:size])
        with pytest.raises(ModelError, match=name):
            load(copy)
