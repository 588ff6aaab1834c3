"""Beside Kaldi's own programs, for what the reference files don't cover."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support.kaldi_folders import FLAT, SOUND, Toy, array, scores, wav, write_files
from support.kaldi_outputs import archive, ctm, samples
from wordlattice.features.mel import MelFeatures
from wordlattice.fst.io_binary import parse_binary_fst
from wordlattice.kaldi.features import read_mel_options


@pytest.fixture
def kaldi(kaldi_tool, tmp_path):
    """Runs a script in the test's folder."""
    programs = Path(kaldi_tool("nnet3-compute")).parent
    env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "LD_LIBRARY_PATH": str(programs.parent / "lib/fst")}

    def run(script):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=env, capture_output=True, timeout=120
        )
        assert done.returncode == 0, done.stderr.decode()[-2000:]

    return run


def copied(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "model", copy_function=shutil.copyfile)


def listed(recordings, tmp_path):
    """Writes the lists that make the recordings one speaker's."""
    lists = {"wav.scp": "".join(f"{path.stem} {path}\n" for path in recordings)}
    write_files(tmp_path, lists | {"spk2utt": " ".join(["all", *(path.stem for path in recordings)]) + "\n"})
    return recordings


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mfcc", ""),
        ("mfcc", "--snip-edges=false --raw-energy=false --window-type=hamming --htk-compat --energy-floor=1e6"),
        ("mfcc", "--use-energy=false --htk-compat --cepstral-lifter=0 --window-type=blackman --remove-dc-offset=false"),
        ("mfcc", "--round-to-power-of-two=false --frame-length=20.05 --frame-shift=7.5 --window-type=sine"),
        ("fbank", "--num-mel-bins=40 --low-freq=60 --high-freq=-400 --preemphasis-coefficient=0 --allow-downsample"),
        ("fbank", "--use-energy --use-power=false --window-type=rectangular"),
        ("fbank", "--use-energy --htk-compat --use-log-fbank=false --window-type=hanning"),
    ],
)
@pytest.mark.parametrize("rate", [8000, 22050])
def test_feature_options(kind, options, rate, kaldi, tmp_path):
    settings = f"--dither=0 --sample-frequency={rate} {options}".strip().replace(" ", "\n")
    write_files(tmp_path, {"a.wav": wav(rate=rate), "conf": settings + "\n", "wav.scp": "a a.wav\n"})
    kaldi(f"compute-{kind}-feats --config=conf scp:wav.scp ark:out")
    features = MelFeatures(read_mel_options(kind, tmp_path / "conf"))(SOUND / np.float32(32768))
    np.testing.assert_allclose(features, archive(tmp_path / "out")["a"], rtol=1e-3, atol=5e-3)


LAYERS = [
    ("FixedAffine", "matrix=lda", "Append(Offset(@, -1), @, Offset(@, 2))"),
    ("NaturalGradientAffine", "input-dim=14 output-dim=24", "Append(@, Const(0.5, 2))"),
    ("Tdnn", "input-dim=24 output-dim=4 time-offsets=-1,0,1"),
    ("Tdnn", "input-dim=4 output-dim=24 time-offsets=0,2 use-bias=false"),
    ("RectifiedLinear", "dim=24"),
    ("Normalize", "dim=24 target-rms=0.5"),
    ("TimeHeightConvolution", "num-filters-in=2 num-filters-out=4 height-in=12 height-out=6 height-subsample-out=2"),
    ("Tanh", "dim=24"),
    ("Normalize", "input-dim=24 block-dim=8 add-log-stddev=true"),
    ("Linear", "input-dim=27 output-dim=24"),
    ("Permute", "column-map=" + ",".join(str(5 * column % 24) for column in range(24))),
    ("BlockAffine", "input-dim=24 output-dim=24 num-blocks=3"),
    ("Dropout", "dim=24 dropout-proportion=0.25"),
    ("PerElementScale", "dim=24 param-mean=2 param-stddev=0.5"),
    ("NaturalGradientPerElementScale", "dim=24 param-mean=1 param-stddev=0.5"),
    ("PerElementOffset", "dim=24 block-dim=6 param-stddev=0.5"),
    ("ScaleAndOffset", "dim=24 block-dim=12"),
    ("FixedScale", "scales=vector"),
    ("FixedBias", "bias=vector", "Sum(Scale(-0.5, Offset(c15, -3)), Offset(@, 3))"),
    ("ClipGradient", "dim=24"),
    ("BackpropTruncation", "dim=24 scale=0.8"),
    ("Affine", "input-dim=24 output-dim=96"),
    ("Pnorm", "input-dim=96 output-dim=48"),
    ("ElementwiseProduct", "input-dim=48 output-dim=24"),
    ("Sigmoid", "dim=24"),
    ("SumBlock", "input-dim=24 output-dim=12 scale=3"),
    ("Softmax", "dim=12"),
    ("SumGroup", "sizes=1,2,3,1,2,3"),
    ("Affine", "input-dim=6 output-dim=6 param-stddev=10"),
    ("LogSoftmax", "dim=6"),
]


@pytest.mark.parametrize(("binary", "subsampling"), [("true", 1), ("true", 3), ("false", 2)])
def test_every_type_of_component(binary, subsampling, kaldi, load, tmp_path):
    rng, lines, last = np.random.default_rng(0), ["input-node name=input dim=13"], "input"
    for number, (kind, settings, *source) in enumerate(LAYERS):
        settings += " height-offsets=-1,0,1 time-offsets=-2,0,1" * ("Convolution" in kind)
        lines.append(f"component name=c{number} type={kind}Component {settings}")
        lines.append(f"component-node name=c{number} component=c{number} input={[*source, '@'][0].replace('@', last)}")
        last = f"c{number}"
    files = {
        "config": "\n".join([*lines, f"output-node name=output input={last}\n"]),
        "trans": Toy().transition_model(),
    }
    files |= {"lda": array(rng.normal(0, 0.05, (12, 40))), "vector": array(rng.normal(1, 0.5, 24))}
    files |= {"counts": array(np.arange(1.0, 7)), "a.wav": wav(), "wav.scp": "a a.wav\n"}
    write_files(tmp_path, FLAT | files | {"frame_subsampling_factor": str(subsampling)})
    kaldi(f"""nnet3-init config - | nnet3-am-init trans - - |
        nnet3-am-adjust-priors --binary={binary} - counts final.mdl
        compute-mfcc-feats --config=conf/mfcc.conf scp:wav.scp ark:- |
        nnet3-compute --use-gpu=no --use-priors --frame-subsampling-factor={subsampling} final.mdl ark:- ark:out""")
    wanted = archive(tmp_path / "out")["a"]
    assert wanted.std(0).min() > 0.02
    np.testing.assert_allclose(scores(load(tmp_path)), wanted, atol=1e-3)


def test_a_speakers_ivector_and_sliding_mean_carry_over_as_in_an_online_folder(kaldi, shared, load, tmp_path):
    root = shared / "reference/kaldi-nnet3"
    model, recordings = copied(root / "model", tmp_path), listed(sorted(root.glob("wav/*.wav")), tmp_path)
    settings = (model / "conf/ivector_extractor.conf").read_text() + "--max-remembered-frames=300\n--max-count=25\n"
    sliding = "--cmvn-config=model/conf/cmvn.conf\n--global-cmvn-stats=model/ivector/global_cmvn.stats\n"
    window = "--cmn-window=150\n--speaker-frames=100\n--global-frames=40\n"
    confs = {"ivector_extractor.conf": settings, "cmvn.conf": window + "--norm-vars=true\n"}
    write_files(model, confs | {"online.conf": (model / "conf/online.conf").read_text() + sliding}, "conf")
    kaldi("""online2-wav-nnet3-latgen-faster --config=model/conf/online.conf --online=false model/am/final.mdl \
        model/graph/HCLG.fst ark:spk2utt scp:wav.scp ark:- | lattice-1best ark:- ark:- |
        nbest-to-linear ark:- ark:/dev/null ark:/dev/null ark:/dev/null ark,t:costs""")
    recognizer = load(model)
    speaker = recognizer.for_speaker(recordings)
    shared_costs, alone = (
        [r.decode_audio(path).best.cost.acoustic for path in recordings] for r in (speaker, recognizer)
    )
    assert shared_costs == pytest.approx(
        [float(cost) for cost in (tmp_path / "costs").read_text().split()[1::2]], abs=0.01
    )
    assert shared_costs[0] == alone[0] and np.abs(np.subtract(shared_costs, alone))[1:].min() > 0.1


def test_a_speaker_adapted_system_decodes_as_kaldis_first_pass(kaldi, shared, load, tmp_path):
    root = shared / "reference/kaldi-digits"
    model, recordings = copied(root / "model-lda", tmp_path), listed(sorted(root.glob("wav/*.wav")), tmp_path)
    kaldi(f"""cd model; compute-mfcc-feats --config=conf/mfcc.conf scp:../wav.scp ark:mfcc
        compute-cmvn-stats --spk2utt=ark:../spk2utt ark:mfcc ark:cmvn; sed 's/ .*/ all/' ../wav.scp > utt2spk
        apply-cmvn --utt2spk=ark:utt2spk ark:cmvn ark:mfcc ark:- | splice-feats $(cat splice_opts) ark:- ark:- |
        transform-feats final.mat ark:- ark:plain; ali-to-post ark:{root}/expected-lda/best.ali ark:post
        gmm-est-fmllr --fmllr-min-count=50 final.mdl ark:plain ark:post ark:- |
        transform-feats ark:- ark:plain ark:adapted
        gmm-acc-stats final.mdl ark:adapted ark:post - | gmm-est --remove-low-count-gaussians=false final.mdl - sat.mdl
        gmm-acc-stats-twofeats sat.mdl ark:adapted ark:plain ark:post - |
        gmm-est --remove-low-count-gaussians=false sat.mdl - final.alimdl; mv sat.mdl final.mdl
        gmm-compute-likes final.alimdl ark:plain ark:out""")
    observation = load(model).for_speaker(recordings).model.observation
    for path, wanted in zip(recordings, archive(model / "out").values(), strict=True):
        np.testing.assert_allclose(np.vstack(list(observation.scores(samples(path)))), wanted, rtol=1e-4, atol=1e-2)


def test_yesno_has_kaldis_words_and_times(kaldi, shared, load, tmp_path):
    root = copied(shared / "samples/kaldi/yesno", tmp_path)
    recordings = listed(sorted(root.glob("waves_yesno/*.wav")), tmp_path)
    write_files(root, {"conf/mfcc.conf": (root / "conf/mfcc.conf").read_text() + "\n--dither=0\n"})
    kaldi("""M=model/exp/mono; compute-mfcc-feats --config=model/conf/mfcc.conf scp:wav.scp ark:mfcc
        compute-cmvn-stats ark:mfcc ark:- | apply-cmvn ark:- ark:mfcc ark:- | add-deltas ark:- ark:- |
        gmm-latgen-faster --beam=13 --lattice-beam=6 $M/final.mdl $M/graph/HCLG.fst ark:- ark:- |
        lattice-1best --acoustic-scale=0.1 ark:- ark:- |
        lattice-align-words-lexicon $M/graph/phones/align_lexicon.int $M/final.mdl ark:- ark:- |
        lattice-1best ark:- ark:- | nbest-to-ctm ark:- ctm""")
    recognizer, wanted = load(root / "exp/mono"), ctm(tmp_path / "ctm", 0.01)
    for path in recordings:
        words = recognizer.decode_audio(path).best.words
        assert [({"NO": "2", "YES": "3"}[w.word], w.start_frame, w.end_frame) for w in words] == wanted[path.stem]


@pytest.mark.parametrize("grammar", ["const", "ngram"])
@pytest.mark.parametrize(("name", "width"), [("kaldi-digits", 3), ("kaldi-nnet3", 2)])
def test_a_look_ahead_pair_decodes_as_its_composition_by_openfst(grammar, name, width, kaldi, shared, load, tmp_path):
    root, lang = shared / "reference" / name, shared / "reference/kaldi-digits/model"
    model = copied(root / "model", tmp_path)
    graph, home = next(model.glob("**/HCLG.fst")).parent, next(model.glob("**/final.mdl")).parent
    grammars = {
        "const": f"fstrelabel --relabel_ipairs=relabel {lang}/G.fst",
        "ngram": f"""awk 'NR == FNR {{new[$1] = $2; next}} !$2 || $2 in new {{print $1, $2 ? new[$2] : 0}}' \
            relabel words.txt > table; rm words.txt; fstproject --project_type=output {lang}/G.fst |
            fstrelabel --relabel_ipairs=relabel --relabel_opairs=relabel | fstsymbols --osymbols=table""",
    }
    kaldi(f"""cd {graph}; fstdeterminizestar {lang}/L_disambig.fst | fstcomposecontext --context-size={width} \
            --central-position=1 --read-disambig-syms={lang}/phones/disambig.int ilabels | fstarcsort > CL.fst
        make-h-transducer --disambig-syms-out=disambig_tid.int ilabels {home}/tree {home}/final.mdl H.fst
        fstcompose H.fst CL.fst | add-self-loops --disambig-syms=disambig_tid.int {home}/final.mdl |
        fstarcsort --sort_type=olabel | fstconvert --fst_type=olabel_lookahead --save_relabel_opairs=relabel > HCLr.fst
        {grammars[grammar]} | fstarcsort | fstconvert --fst_type={grammar} > Gr.fst
        fstconvert --fst_type=const Gr.fst G
        fstconvert --fst_type=vector HCLr.fst | fstcompose - G | fstrmsymbols disambig_tid.int > HCLG.fst""")
    ours, theirs = (parse_binary_fst((graph / file).read_bytes()) for file in ("Gr.fst", "G"))
    assert np.array_equal(ours.arcs[np.argsort(ours.source, kind="stable")], theirs.arcs)
    composed = load(model)
    (graph / "HCLG.fst").unlink()
    pair, options = load(model), replace(composed.model.search, beam=60, lattice_beam=13)
    for path in sorted(root.glob("wav/*.wav"))[:3]:
        one, other = (recognizer.decode_audio(path, options=options) for recognizer in (pair, composed))
        assert one.path() == other.path()
        for found, wanted in zip(one.nbest(3), other.nbest(3), strict=True):
            assert (found.text, found.words[-1].start) == (wanted.text, wanted.words[-1].start)
            assert (found.cost.total, found.confidence) == pytest.approx(
                (wanted.cost.total, wanted.confidence), abs=2e-3
            )
