"""Kaldi and Vosk folders in their several layouts, and those that are refused."""

import io
import re

import numpy as np
import pytest
import soundfile

from support.kaldi_folders import (
    AFFINE,
    CHAIN,
    FLAT,
    GMM,
    MFCC,
    MIXTURES,
    NODES,
    SOUND,
    TOY,
    VOSK,
    WEIGHTS,
    array,
    scores,
    wav,
    write_files,
)
from support.servers import running_server
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.features.mel import MelFeatures, MfccOptions
from wordlattice.models.load import find_model, models_in


def cepstra(samples=SOUND):
    return MelFeatures(MfccOptions(sample_frequency=8000, use_energy=False, dither=0))(samples / np.float32(32768))


def shifted(frames, offset):
    return frames[np.clip(np.arange(len(frames)) + offset, 0, len(frames) - 1)]


def mixture_scores(frames, mixtures):
    return np.column_stack(
        [
            np.logaddexp.reduce(np.log(w) - 0.5 * ((frames[:, None] - m) ** 2 / v + np.log(2 * np.pi * v)).sum(2), 1)
            for w, m, v in mixtures
        ]
    )


def with_deltas(frames):
    slope = {offset: offset / 10 for offset in range(-2, 3)}
    first = sum(weight * shifted(frames, offset) for offset, weight in slope.items())
    second = sum(slope[one] * slope[other] * shifted(frames, one + other) for one in slope for other in slope)
    return np.hstack((frames, first, second))


def test_a_gmm_system_scores_normalised_deltas_with_the_scales_of_kaldis_scripts(load, tmp_path):
    recognizer = load(write_files(tmp_path, FLAT))
    wanted = mixture_scores(with_deltas(cepstra() - cepstra().mean(0)), MIXTURES)
    assert scores(recognizer) == pytest.approx(wanted, rel=1e-4)
    search = recognizer.model.search
    assert (search.acoustic_scale, search.beam, search.lattice_beam, recognizer.model.frame_shift) == (0.1, 13, 6, 0.01)


def test_an_adapted_system_runs_its_alignment_model_behind_splicing_and_lda(load, tmp_path):
    transform, (unadapted, mixtures) = np.random.default_rng(2).normal(0, 0.5, (5, 53)), TOY.gmm_model(5, seed=1)
    files = {"final.mdl": TOY.gmm_model(5)[0], "final.alimdl": unadapted, "final.mat": array(transform)}
    files |= {"splice_opts": "--left-context=2 --right-context=1", "cmvn_opts": "--norm-vars=true\n"}
    frames = (cepstra() - cepstra().mean(0)) / cepstra().std(0)
    spliced = np.hstack([*(shifted(frames, offset) for offset in (-2, -1, 0, 1)), np.ones((len(frames), 1))])
    wanted = mixture_scores(spliced @ transform.T, mixtures)
    recognizer = load(write_files(tmp_path, FLAT | files))
    first_pass = recognizer.model.observation.scorer(frames.astype(np.float32), None)
    assert np.vstack(list(first_pass)) == pytest.approx(wanted, rel=1e-4)
    too_few_to_adapt = mixture_scores(spliced @ transform.T, TOY.gmm_model(5)[1])
    assert scores(recognizer) == pytest.approx(too_few_to_adapt, rel=1e-4)


def test_a_speakers_recordings_share_their_mean_and_no_later_request_does(load, tmp_path):
    recognizer, loud = load(write_files(tmp_path, FLAT)), SOUND[:9000] * 2
    alone, mean = scores(recognizer), np.vstack((cepstra(), cepstra(loud))).mean(0)
    speaker = recognizer.for_speaker([wav(), b"not audio", wav(SOUND[:10]), wav(loud)])
    assert scores(speaker) == pytest.approx(mixture_scores(with_deltas(cepstra() - mean), MIXTURES), rel=1e-4)
    assert np.array_equal(scores(recognizer), alone)


@pytest.mark.parametrize("samples", [200, 280, 2000, 61_560, 61_640, 200_000])
def test_a_chain_network_is_run_in_pieces_on_every_third_frame(samples, load, tmp_path):
    recognizer, sound = load(write_files(tmp_path, VOSK)), np.resize(SOUND[8000:], samples)
    wanted = np.hstack((shifted(cepstra(sound), -2), shifted(cepstra(sound), 1)))[::3] @ WEIGHTS.T
    assert scores(recognizer, sound) == pytest.approx(wanted, abs=1e-4)
    assert (recognizer.model.search.acoustic_scale, recognizer.model.frame_shift) == (1, 0.03)


def test_a_network_that_is_not_chain_is_divided_by_its_priors(load, tmp_path):
    priors = np.arange(1, 7) / 21
    recognizer = load(write_files(tmp_path, FLAT | {"final.mdl": TOY.network_model(NODES, AFFINE, priors)}))
    wanted = np.hstack((shifted(cepstra(), -2), shifted(cepstra(), 1))) @ WEIGHTS.T - np.log(priors)
    assert scores(recognizer) == pytest.approx(wanted, abs=1e-4)
    assert (recognizer.model.search.acoustic_scale, recognizer.model.frame_shift) == (0.1, 0.01)


def experiment(folder, name, graph="graph"):
    write_files(folder, {"final.mdl": GMM}, f"exp/{name}")
    return write_files(folder, TOY.graph_files(), f"exp/{name}/{graph}") / "exp" / name


@pytest.mark.parametrize("name", ["tri1", "chain/tdnn"])
def test_an_experiment_finds_its_recipes_conf_even_through_a_link(name, load, tmp_path):
    confs = {"mfcc.conf": MFCC + "--num-ceps=20", "mfcc_hires.conf": MFCC, "decode.config": "beam=11.0 # x\nlat_beam=4"}
    folder = experiment(write_files(tmp_path / "s5", confs, "conf"), name, "graph_tgsmall")
    (link := tmp_path / "link").symlink_to(folder)
    recognizer = load(link)
    assert np.array_equal(scores(recognizer), scores(load(write_files(tmp_path / "flat", FLAT))))
    assert (recognizer.model.name, recognizer.model.search.beam, recognizer.model.search.lattice_beam) == (
        "link",
        11,
        4,
    )


def test_a_recipe_stands_for_its_experiments_that_have_graphs(tmp_path):
    mono = experiment(recipe := write_files(tmp_path / "s5", {"exp/mono_ali/final.mdl": GMM}), "mono")
    assert (models_in(recipe), find_model(recipe)) == ({"s5": mono}, mono)
    tdnn = experiment(recipe, "chain/tdnn")
    assert models_in(recipe) == {"s5-mono": mono, "s5-chain-tdnn": tdnn}
    with pytest.raises(ModelError, match="several experiments"):
        find_model(recipe)


def test_an_online_folder_names_its_files_by_another_machines_paths(load, tmp_path):
    online = "--feature-type=mfcc\n--mfcc-config=/export/b01/s5/exp/tdnn_online/conf/hires.conf\n--beam=9\n"
    files = {"final.mdl": VOSK["am/final.mdl"], "conf/hires.conf": MFCC, "frame_subsampling_factor": "2\n"}
    files |= {"conf/online.conf": online + "--endpoint.silence-phones=1:2:3\n"} | CHAIN.graph_files()
    model = load(write_files(tmp_path, files)).model
    assert (model.observation.sample_rate, model.frame_shift, model.search.beam) == (8000, 0.02, 9)


def test_an_online_gmm_folder_slides_its_mean_from_the_training_datas(load, tmp_path):
    prior, (unadapted, mixtures) = np.linspace(-3, 3, 13), TOY.gmm_model(seed=1)
    named = {
        "mfcc-config": "conf/mfcc.conf",
        "global-cmvn-stats": "cmvn.stats",
        "online-alignment-model": "final.oalimdl",
    }
    settings = "".join(f"--{option}=/old/exp/tri_online/{name}\n" for option, name in named.items()) + "--add-deltas"
    files = {"conf/online_decoding.conf": settings, "final.oalimdl": unadapted}
    files["cmvn.stats"] = array(np.array([[*5000 * prior, 5000], np.ones(14)]))
    means = (cepstra().cumsum(0) + 200 * prior) / (np.arange(1, len(cepstra()) + 1) + 200)[:, None]
    wanted = mixture_scores(with_deltas(cepstra() - means), mixtures)
    assert scores(load(write_files(tmp_path, FLAT | files))) == pytest.approx(wanted, rel=1e-4)


def test_vosks_folders_set_their_own_beams(load, tmp_path):
    settings = "--max-active=3000\n--beam=10.0\n--lattice-beam=2.0\n--endpoint.rule2.min-trailing-silence=0.5\n"
    search = load(write_files(tmp_path / "new", VOSK | {"conf/model.conf": settings})).model.search
    assert (search.max_active, search.beam, search.lattice_beam) == (3000, 10, 2)
    old = load(write_files(tmp_path / "old", {name.rpartition("/")[2]: text for name, text in VOSK.items()})).model
    assert (old.search.beam, old.search.lattice_beam, old.frame_shift) == (13, 6, 0.03)


def test_without_feature_settings_a_model_takes_scores_only(load, tmp_path):
    recognizer = load(experiment(tmp_path, "mono"))
    assert recognizer.decode_scores(np.zeros((5, 6))).frames == 5
    with pytest.raises(InvalidInput, match="takes `scores` and not audio"):
        recognizer.decode_audio(wav())
    with pytest.raises(InvalidInput, match="frames x 6 units"):
        recognizer.decode_scores(np.zeros((5, len(TOY.transitions))))


def test_a_model_toml_names_the_files_and_overrides_the_settings(load, tmp_path):
    files = TOY.graph_files() | {"trans.mdl": TOY.transition_model(), "pdfs.txt": "u\nv\nw\nx\ny\nz"}
    files["big.fst"] = files.pop("HCLG.fst")
    files["model.toml"] = (
        'labels = "transitions"\ntransition_model = "trans.mdl"\ngraph = "big.fst"\nunits = "pdfs.txt"\n'
        "frame_shift = 0.04\n[search]\nacoustic_scale = 0.5"
    )
    result = load(write_files(tmp_path, files)).decode_scores(np.where(np.eye(6), 0, -50.0)[[2, 3, 4, 5]])
    assert [(word.word, word.end) for word in result.best.words] == [("ab", 0.16)]
    assert (result.lattice.scales.acoustic, result.model.units.names[0]) == (0.5, "u")


def test_files_saved_on_windows_give_the_same_result(load, tmp_path):
    files = FLAT | {"cmvn_opts": "--Norm_Means='true'\n", "phones/silence.csl": "1\n"}
    saved = {name: "\ufeff" + text.replace("\n", " \r\n") for name, text in files.items()}
    one, other = (load(write_files(tmp_path / n, f)).decode_audio(wav()) for n, f in (("a", files), ("b", saved)))
    assert one.best == other.best


def test_dither_is_the_same_each_time_and_lifts_digital_silence(load, tmp_path):
    recognizer = load(write_files(tmp_path, FLAT | {"conf/mfcc.conf": "--sample-frequency=8000"}))
    assert np.array_equal(scores(recognizer), scores(recognizer))
    assert recognizer.model.observation.mel(np.zeros(8000, np.float32))[:, 0] == pytest.approx(np.log(200), abs=0.5)


@pytest.mark.parametrize(("samples", "reason"), [(SOUND[:199], "needs 0.0250 s"), (np.full(900, 1e11), None)])
def test_extreme_audio_is_refused_or_decoded_to_finite_costs(samples, reason, load, tmp_path):
    recognizer, file = load(write_files(tmp_path, FLAT)), io.BytesIO()
    soundfile.write(file, samples * (-1) ** np.arange(len(samples)) / 1, 8000, "FLOAT", format="WAV")
    if reason:
        with pytest.raises(InvalidInput, match=reason):
            recognizer.decode_audio(file.getvalue())
    else:
        assert np.isfinite(recognizer.decode_audio(file.getvalue()).best.cost.total)


def network(nodes=NODES, **components):
    return {"final.mdl": TOY.network_model(nodes, AFFINE | components)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"final.mdl": CHAIN.transition_model()}, r"HCLG.fst: it has input label \d+, but final.mdl has 18 ids"),
        ({"HCLG.fst": CHAIN.graph_files()["HCLG.fst"]}, "HCLG.fst: transition id .* built for another model"),
        ({"HCLG.fst": "0 0 2 1\n0"}, "HCLG.fst: transition id 2 is a self-loop"),
        ({"num_pdfs": "7"}, "HCLG.fst: it was built for 7 pdfs"),
        ({"tree": "ContextDependency 1 0 ToPdf CE 9 EndContextDependency"}, "tree: it has 10 pdfs"),
        (
            {"graph/HCLG.fst": FLAT["HCLG.fst"], "graph/phones.txt": FLAT["phones.txt"].replace("A", "E")},
            "another model",
        ),
        ({"phones/word_boundary.int": "1 nonword\n"}, "word_boundary.int: only one of it and final.mdl has phone 2"),
        ({"phones/word_boundary.int": "1 start\n"}, "word_boundary.int: line 1: expected"),
        ({"words.txt": "<eps> 0\na 1\n"}, "words.txt: it has no word for output label 2"),
        ({"words.txt": None}, "words"),
        ({"HCLG.fst": None}, "it has no HCLG.fst"),
        ({"HCLG.fst": None, "graph_a/HCLG.fst": "0", "graph_b/HCLG.fst": "0"}, r"several graphs \(graph_a, graph_b\)"),
        ({"HCLG.fst": None, "HCLr.fst": "0"}, "Gr.fst: No such file"),
        ({"final.mdl": "<Nnet3>"}, "final.mdl: it is not a Kaldi acoustic model"),
        ({"final.mdl": TOY.transition_model() + "<Nnet>"}, "type nnet2 can't be run"),
        ({"conf/mfcc.conf": None, "conf/plp.conf": ""}, "plp.conf: features of type 'plp'"),
        ({"conf/online.conf": "--add-pitch=true"}, "online.conf: pitch features"),
        ({"conf/online.conf": "--mfcc-config=/a/conf/gone.conf"}, "--mfcc-config names 'conf/gone.conf'"),
        ({"conf/mfcc.conf": "--num-ceps=12"}, "mfcc.conf: the feature settings give 36 values .* takes 39"),
        ({"conf/mfcc.conf": "--vtln-warp=0.9"}, "mfcc.conf: unknown option 'vtln_warp'"),
        ({"conf/mfcc.conf": "--high-freq=9000"}, "mfcc.conf: .*don't suit a sample rate"),
        ({"conf/mfcc.conf": "num-ceps=13"}, "mfcc.conf: line 1: expected --name=value"),
        ({"conf/model.conf": "--beam=wide"}, "model.conf: option beam is 'wide'"),
        ({"final.mat": array(np.ones((39, 91)))}, "final.mat: it takes 91 values, but .* give 117"),
        ({"model.toml": 'blank = "x"'}, "`blank` doesn't apply to a Kaldi model"),
        ({"model.toml": "frame_shift = 0.03"}, "frame_shift is 0.03, but the observation model's is 0.01"),
        (network(lstm=("LstmNonlinearityComponent", "")), "'lstm' is a LstmNonlinearityComponent, which can't be run"),
        (network(NODES.replace("Offset(input, 1)", "Offset(affine, -1)")), "recurrent"),
        (network(NODES.replace("Offset(input, 1)", "IfDefined(input)")), "descriptor 'IfDefined'"),
        (network(NODES.replace("Offset(input, 1)", "Round(input, 3)")), "on the i-vector only"),
        (network(NODES.replace("Offset(input, 1)", "Sum(" * 99 + "input" + ")" * 99)), "nested more than 64"),
        (network(NODES.replace(", Offset(input, 1)", "")), "node 'affine': it takes 26 values, but is given 13"),
        (network(NODES.replace("Offset(input, 1)", "ivector") + "input-node name=ivector dim=13"), "takes i-vectors"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(changes, message, load, tmp_path):
    with pytest.raises(ModelError, match=message):
        load(write_files(tmp_path, {name: text for name, text in (FLAT | changes).items() if text is not None}))


@pytest.mark.parametrize("model", [TOY.gmm_model(1)[0], network()["final.mdl"]], ids=["gmm", "nnet3"])
def test_a_model_file_with_any_token_wrong_loads_or_is_refused(model, load, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    files = FLAT | ({"conf/mfcc.conf": "--num-ceps=1", "delta_opts": "--delta-order=0"} if "GMM" in model else {})
    tokens = [match for match in re.finditer(r"\S+", model) if len(match[0]) < 17 or match[0][0] == "<"]
    for token in rng.choice(len(tokens), 60).tolist():
        start, end = tokens[token].span()
        wrong = model[:start] + rng.choice(["", "-1", "0", "7", "99999999999", "nan", "[ ]", "x"]) + model[end:]
        try:
            load(write_files(tmp_path, files | {"final.mdl": wrong}))
        except ModelError:
            refused += 1
    assert 20 < refused < 60


def test_the_service_serves_folders_as_they_are(load, tmp_path):
    write_files(tmp_path / "graphs/vosk", VOSK)
    experiment(write_files(tmp_path / "graphs/recipe", {"conf/mfcc.conf": MFCC}), "mono")
    with running_server(tmp_path, "--graphs", tmp_path / "graphs", WORDLATTICE_CACHE=str(tmp_path / "cache")) as client:
        assert [model["id"] for model in client.get("/v1/models").json()["data"]] == ["recipe", "vosk"]
        for name, frames in (("recipe", 298), ("vosk", 100)):
            options = {"model": name, "include": "path"}
            reply = client.post("/v1/decode", files={"audio": wav()}, data=options).raise_for_status().json()
            assert (reply["model"], reply["frames"], reply["path"][-1]["end_frame"]) == (name, frames, frames)
            assert {run["label"] for run in reply["path"]} <= set(TOY.phones)

        def post(samples, **options):
            return client.post("/v1/decode", files={"audio": wav(samples)}, data={"model": "recipe"} | options)

        first, second = SOUND[:12000] // 8, SOUND[12000:]
        adaptation = post(first, include="adaptation").json()["adaptation"]
        carried, speaker = post(second, adaptation=adaptation).json(), load(tmp_path / "graphs/recipe/exp/mono")
        pooled = speaker.for_speaker([wav(first), wav(second)]).decode_audio(wav(second)).best.cost.acoustic
        assert carried["cost"]["acoustic"] == pytest.approx(pooled, rel=1e-5) != post(second).json()["cost"]["acoustic"]
        assert carried["adaptation"] != adaptation
        refused = post(second, adaptation=adaptation, model="vosk")
        assert refused.status_code == 422 and "another model" in refused.json()["detail"]
