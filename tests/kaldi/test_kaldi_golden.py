"""Against outputs that Kaldi's programs made from synthesised audio. `RECORD_KALDI=1` has them made again."""

import base64
import os
import shutil
import zlib
from dataclasses import replace

import numpy as np
import pytest

from support.folders import arpa_text
from support.kaldi_folders import FLAT, SOUND, VOSK, Toy, array, scores, wav, write_files
from support.kaldi_outputs import archive, ctm, samples
from support.ngrams import random_ngrams
from support.oracles import backoff_log10
from support.paths import ROOT
from wordlattice.core.errors import InvalidInput, ModelError
from wordlattice.features.mel import MelFeatures
from wordlattice.kaldi.features import read_mel_options
from wordlattice.recognizer.adaptation import adaptation_of, resume_speaker

GOLDEN = ROOT / "tests/kaldi/golden"
SHORT = SOUND[9000:13000]


@pytest.fixture
def recorded(request, tmp_path):
    """Puts in the test's folder the files that a script of Kaldi's programs wrote there when it was recorded."""

    def restore(name, script, *outputs):
        if os.environ.get("RECORD_KALDI"):
            request.getfixturevalue("kaldi")(script)
            for output in outputs:
                (GOLDEN / name / output).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(tmp_path / output, GOLDEN / name / output)
        shutil.copytree(GOLDEN / name, tmp_path, dirs_exist_ok=True)

    return restore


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
def test_feature_options(kind, options, rate, recorded, tmp_path):
    settings = f"--dither=0 --sample-frequency={rate} {options}".strip().replace(" ", "\n")
    write_files(tmp_path, {"a.wav": wav(SHORT, rate), "conf": settings + "\n", "wav.scp": "a a.wav\n"})
    name = f"features/{kind}-{rate}-{zlib.crc32(options.encode()):08x}"
    recorded(name, f"compute-{kind}-feats --config=conf scp:wav.scp ark:out", "out")
    features = MelFeatures(read_mel_options(kind, tmp_path / "conf"))(SHORT / np.float32(32768))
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
def test_every_type_of_component(binary, subsampling, recorded, load, tmp_path):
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
    script = f"""nnet3-init config - | nnet3-am-init trans - - |
        nnet3-am-adjust-priors --binary={binary} - counts final.mdl
        compute-mfcc-feats --config=conf/mfcc.conf scp:wav.scp ark:- |
        nnet3-compute --use-gpu=no --use-priors --frame-subsampling-factor={subsampling} final.mdl ark:- ark:out"""
    recorded(f"components/{subsampling}", script, "final.mdl", "out")
    wanted = archive(tmp_path / "out")["a"]
    assert wanted.std(0).min() > 0.02
    np.testing.assert_allclose(scores(load(tmp_path)), wanted, atol=1e-3)


PITCHES = {"a": 300, "b": 700, "c": 1300, "d": 2200}
WORDS = {"AB": "ab", "BAD": "bad", "CAB": "cab", "DC": "dc"}
TRAIN_AND_DECODE = """
    for fst in L G; do fstcompile $fst.txt | fstarcsort --sort_type=olabel > $fst.fst; done
    compute-mfcc-feats --config=conf/mfcc.conf scp:wav.scp ark:mfcc
    compute-cmvn-stats ark:mfcc ark:- | apply-cmvn ark:- ark:mfcc ark:- | add-deltas ark:- ark:feats
    train() {
        compile-train-graphs tree final.mdl L.fst ark:text ark:graphs
        [ -f ali ] || align-equal-compiled ark:graphs ark:feats ark:ali
        for pass in 1 2 3 4 5 6; do
            gmm-acc-stats-ali final.mdl ark:feats ark:ali - | gmm-est --mix-up=$1 final.mdl - final.mdl
            gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=100 \
                final.mdl ark:graphs ark:feats ark:ali
        done
    }
    gmm-init-mono --train-feats=ark:feats topo 39 final.mdl tree; train 20
    acc-tree-stats --ci-phones=1 final.mdl ark:feats ark:ali stats; seq 5 > sets
    cluster-phones stats sets - | compile-questions topo - questions; sed 's/^/shared split /' sets > roots
    build-tree --max-leaves=24 stats roots questions topo tree; mv final.mdl mono.mdl
    gmm-init-model tree stats topo final.mdl; convert-ali mono.mdl final.mdl tree ark:ali ark:new; mv new ali; train 36
    fsttablecompose L.fst G.fst | fstdeterminizestar --use-log=true | fstcomposecontext ilabels | fstarcsort > CLG.fst
    make-h-transducer ilabels tree final.mdl | fsttablecompose - CLG.fst | fstdeterminizestar --use-log=true |
        fstminimizeencoded | add-self-loops --self-loop-scale=0.1 final.mdl > HCLG.fst
    subset-feats --n=3 ark:feats ark:some; gmm-compute-likes final.mdl ark:some ark:likes
    gmm-latgen-faster --beam=60 --lattice-beam=6 --acoustic-scale=0.1 final.mdl HCLG.fst ark:some ark:lattices
    lattice-1best --acoustic-scale=0.1 ark:lattices ark:best
    nbest-to-linear ark:best ark:path ark:/dev/null ark,t:graph_costs ark,t:acoustic_costs
    ali-to-phones --ctm-output final.mdl ark:path phones.ctm
    lattice-align-words-lexicon align_lexicon.int final.mdl ark:best ark:- | lattice-1best ark:- ark:- |
        nbest-to-ctm ark:- words.ctm
"""


def tone_corpus(count=30):
    """Recordings in which each phone is a tone in noise, with the files from which Kaldi trains on them."""
    rng, phones, files, text = np.random.default_rng(0), ["sil", *PITCHES], {}, ""
    for number in range(count):
        labels = rng.integers(1, len(WORDS) + 1, 3).tolist()
        pitches = [
            0,
            *(PITCHES.get(phone, 0) for label in labels for phone in [*list(WORDS.values())[label - 1], "sil"]),
        ]
        angles = 2 * np.pi / 8000 * np.cumsum(np.repeat(pitches, rng.integers(600, 1200, len(pitches))))
        sound = 3000 * np.diff(np.sin(angles), prepend=0) + rng.normal(0, 100, len(angles))
        files[f"u{number:02}.wav"], text = (
            wav(sound.astype("<i2"), 8000),
            text + f"u{number:02} {' '.join(map(str, labels))}\n",
        )
    lexicon, arcs = [(0, [1]), *((n, [phones.index(p) + 1 for p in w]) for n, w in enumerate(WORDS.values(), 1))], []
    for label, chain in lexicon:
        states = [0, *range(10 * label + 1, 10 * label + len(chain)), 0]
        arcs += [f"{states[at]} {states[at + 1]} {phone} {0 if at else label}\n" for at, phone in enumerate(chain)]
    states = "".join(
        f"<State> {n} <PdfClass> {n} <Transition> {n} 0.75 <Transition> {n + 1} 0.25 </State> " for n in range(3)
    )
    return files | {
        "wav.scp": "".join(f"{name[:-4]} {name}\n" for name in files),
        "text": text,
        "L.txt": "".join(arcs) + "0\n",
        "G.txt": "".join(f"0 0 {label} {label} {label / 2}\n" for label, _ in lexicon[1:]) + "0\n",
        "topo": "<Topology> <TopologyEntry> <ForPhones> 1 2 3 4 5 </ForPhones> "
        f"{states}<State> 3 </State> </TopologyEntry> </Topology>",
        "align_lexicon.int": "".join(f"{n} {n} {' '.join(map(str, chain))}\n" for n, chain in lexicon),
        "phones.txt": "".join(f"{name} {n}\n" for n, name in enumerate(["<eps>", *phones])),
        "words.txt": "".join(f"{name} {n}\n" for n, name in enumerate(["<eps>", *WORDS])),
        "conf/mfcc.conf": "--sample-frequency=8000\n--dither=0\n",
    }


def test_a_triphone_system_has_kaldis_likelihoods_words_phones_and_costs(recorded, load, tmp_path):
    write_files(tmp_path, tone_corpus())
    outputs = ("final.mdl", "tree", "HCLG.fst", "likes", "graph_costs", "acoustic_costs", "phones.ctm", "words.ctm")
    recorded("triphones", TRAIN_AND_DECODE, *outputs)
    recognizer, likes = load(tmp_path), archive(tmp_path / "likes")
    words, phones = (ctm(tmp_path / f"{name}.ctm", 0.01) for name in ("words", "phones"))
    graph, acoustic = (
        dict(map(str.split, (tmp_path / f"{name}_costs").read_text().splitlines())) for name in ("graph", "acoustic")
    )
    assert len(likes) == 3 and recognizer.model.kaldi.tree.width == 3
    for key, wanted in likes.items():
        found = np.vstack(list(recognizer.model.observation.scores(samples(tmp_path / f"{key}.wav"))))
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=0.05)
        result = recognizer.decode_audio(tmp_path / f"{key}.wav", options=replace(recognizer.model.search, beam=60))
        assert len(result.best.words) == 3
        assert [(str(1 + list(WORDS).index(w.word)), w.start_frame, w.end_frame) for w in result.best.words] == words[
            key
        ]
        assert [(run.start_frame, run.end_frame) for run in result.path()] == [run[1:] for run in phones[key]]
        costs = result.best.cost.graph, result.best.cost.acoustic
        assert costs == pytest.approx((float(graph[key]), float(acoustic[key])), rel=1e-4)


# `train_sat.sh` in small, and then the commands of `decode_fmllr.sh`.
ADAPT_AND_DECODE = """
    compute-mfcc-feats --config=conf/mfcc.conf scp:wav.scp ark:mfcc
    compute-cmvn-stats --spk2utt=ark:spk2utt ark:mfcc ark:cmvn
    apply-cmvn --utt2spk=ark:utt2spk ark:cmvn ark:mfcc ark:- | add-deltas ark:- ark:feats
    for fst in L G; do fstcompile $fst.txt | fstarcsort --sort_type=olabel > $fst.fst; done
    moved() { transform-feats --utt2spk=ark:utt2spk ark:$1 ark:feats ark:$2; }
    speech() { weight-silence-post 0.01 1 final.mdl ark:- ark:-; }
    compile-train-graphs tree final.mdl L.fst ark:text ark:- |
        gmm-align-compiled --beam=200 final.mdl ark:- ark:feats ark:ali
    ali-to-post ark:ali ark:- | speech | gmm-est-fmllr --spk2utt=ark:spk2utt final.mdl ark:feats ark:- ark:trained
    moved trained adapted; gmm-acc-stats-ali final.mdl ark:adapted ark:ali - | gmm-est final.mdl - final.mdl
    ali-to-post ark:ali ark:- | gmm-acc-stats-twofeats final.mdl ark:adapted ark:feats ark:- - |
        gmm-est --remove-low-count-gaussians=false final.mdl - final.alimdl

    scale=--acoustic-scale=0.083333
    gmm-latgen-faster $scale --beam=10 --max-active=2000 --lattice-beam=6 --allow-partial final.alimdl HCLG.fst \
        ark:feats ark:- | lattice-to-post $scale ark:- ark:- | speech |
        gmm-post-to-gpost final.alimdl ark:feats ark:- ark:- |
        gmm-est-fmllr-gpost --spk2utt=ark:spk2utt final.mdl ark:feats ark,s,cs:- ark:first; moved first once
    gmm-latgen-faster $scale --beam=13 --lattice-beam=6 --determinize-lattice=false --allow-partial final.mdl HCLG.fst \
        ark:once ark:lattices
    lattice-determinize-pruned $scale --beam=4 ark:lattices ark:- | lattice-to-post $scale ark:- ark:- | speech |
        gmm-est-fmllr --spk2utt=ark:spk2utt final.mdl ark:once ark,s,cs:- ark:second
    compose-transforms --b-is-affine=true ark:second ark:first ark:transforms; moved transforms twice
    gmm-rescore-lattice final.mdl ark:lattices ark:twice ark:- | lattice-1best --acoustic-scale=0.1 ark:- ark:- |
        nbest-to-linear ark:- ark:/dev/null ark,t:words ark:/dev/null ark,t:acoustic_costs
"""
SPEAKERS = {"a": range(20), "b": range(20, 28), "c": range(28, 30)}  # the last says too little for a transform


@pytest.fixture
def adapted_system(recorded, load, tmp_path):
    keys = {speaker: [f"u{number:02}" for number in numbers] for speaker, numbers in SPEAKERS.items()}
    files = tone_corpus() | {
        name: (GOLDEN / "triphones" / name).read_bytes() for name in ("final.mdl", "tree", "HCLG.fst")
    }
    files["spk2utt"] = "".join(f"{speaker} {' '.join(own)}\n" for speaker, own in keys.items())
    files["utt2spk"] = "".join(f"{key} {speaker}\n" for speaker, own in keys.items() for key in own)
    write_files(tmp_path, files)
    recorded("fmllr", ADAPT_AND_DECODE, "final.mdl", "final.alimdl", "transforms", "words", "acoustic_costs")
    return load(tmp_path), {speaker: [tmp_path / f"{key}.wav" for key in own] for speaker, own in keys.items()}


def test_a_speaker_adapted_system_has_the_transforms_words_and_costs_of_decode_fmllr(adapted_system, tmp_path):
    (recognizer, recordings), transforms = adapted_system, archive(tmp_path / "transforms")
    words, costs = (
        {key: rest for key, *rest in map(str.split, (tmp_path / name).read_text().splitlines())}
        for name in ("words", "acoustic_costs")
    )
    assert [np.abs(matrix - np.eye(39, 40)).max() > 0.5 for matrix in transforms.values()] == [True, True, False]
    for name, paths in recordings.items():
        speaker = recognizer.for_speaker(paths)
        np.testing.assert_allclose(speaker.model.observation._speaker.transform, transforms[name], atol=0.02)
        for path in paths:
            best = speaker.decode_audio(path).best
            assert [str(1 + list(WORDS).index(word.word)) for word in best.words] == words[path.stem]
            assert best.cost.acoustic == pytest.approx(float(costs[path.stem][0]), rel=1e-3)


def test_an_adaptation_that_is_carried_as_text_comes_near_that_of_all_recordings(adapted_system):
    recognizer, recordings = adapted_system
    *earlier, last = recordings["a"]
    held, text = resume_speaker(recognizer), None
    for path in earlier:
        (carried := resume_speaker(recognizer, text)).decode_audio(path)
        text, _ = adaptation_of(carried), held.decode_audio(path)
    speakers = (recognizer, resume_speaker(recognizer, text), held, recognizer.for_speaker(recordings["a"]))
    alone, carried, kept, pooled = (speaker.decode_audio(last).best.cost.acoustic for speaker in speakers)
    assert carried == pytest.approx(kept, rel=1e-3)
    assert abs(carried - pooled) < 0.1 * abs(alone - pooled)


def test_any_adaptation_is_refused_or_gives_a_result(adapted_system):
    (recognizer, recordings), rng, refused = adapted_system, np.random.default_rng(0), 0
    speaker = resume_speaker(recognizer)
    for path in recordings["b"][:6]:
        speaker.decode_audio(path)
    head, _, payload = (text := adaptation_of(speaker)).rpartition(".")
    for wrong, cause in (("", "not one"), (text[:-4], "damaged"), (text[:-1] + "é", "damaged"), ("1.ab.", "another")):
        with pytest.raises(InvalidInput, match=cause):
            resume_speaker(recognizer, wrong)
    for value in [np.nan, -1, 0, 1e-30, 1e6, 3e38, -3e38] * 3:
        values = np.frombuffer(base64.urlsafe_b64decode(payload + "=="), "<f4").copy()
        values[(start := int(rng.integers(60))) : start + rng.choice([1, 50, len(values)])] = value
        try:
            speaker = resume_speaker(recognizer, f"{head}.{base64.urlsafe_b64encode(values).decode().rstrip('=')}")
        except InvalidInput:
            refused += 1
        else:
            assert np.isfinite(speaker.decode_audio(recordings["b"][6]).best.cost.total)
    assert 3 <= refused < 21


@pytest.mark.parametrize("unknown", ["", "aab"])
def test_vosks_const_arpa_takes_the_place_of_the_graphs_own_model(unknown, recorded, load, tmp_path):
    """The graph charges 1 for each word, and so does `G.fst`. With an `unknown` word, `G.carpa` lacks "b"."""
    label = {"a": 1, "ab": 2, "b": 3, "aab": 4, "<s>": 6, "</s>": 7}
    ngrams = random_ngrams(np.random.default_rng(3), ["a", "ab", "aab"] + ["b"] * (not unknown), 4)
    for gram in sorted(ngrams, key=len, reverse=True):  # Kaldi wants every history listed
        ngrams |= {gram[:size]: (-0.7, -0.2) for size in range(1, len(gram)) if gram[:size] not in ngrams}
    numbered = {tuple(str(label[word]) for word in gram): values for gram, values in ngrams.items()}
    files = {"big": arpa_text(numbered), "rescore/G.fst": "".join(f"0 0 {n} {n} 1\n" for n in range(1, 5)) + "0\n"}
    write_files(tmp_path / "plain", VOSK)
    script = (
        f"arpa-to-const-arpa --bos-symbol=6 --eos-symbol=7 --unk-symbol={label.get(unknown, -1)} big rescore/G.carpa"
    )
    write_files(tmp_path, VOSK | files)
    recorded(f"carpa/{unknown or 'closed'}", script, "rescore/G.carpa")
    plain, rescoring, matrix = load(tmp_path / "plain"), load(tmp_path), np.random.default_rng(0).normal(0, 1, (6, 6))
    options = replace(plain.model.search, beam=99, lattice_beam=99)
    before, after = (each.decode_scores(matrix, options=options).nbest(1000) for each in (plain, rescoring))

    def total(hypothesis):
        words = [unknown if word == "b" and unknown else word for word in hypothesis.text.split()]
        words = ["<s>", *words, "</s>"]
        log10 = sum(backoff_log10(ngrams, tuple(words[max(at - 3, 0) : at]), words[at]) for at in range(1, len(words)))
        return hypothesis.cost.total + 0.9 * (-log10 * np.log(10) - len(hypothesis.words))

    assert 100 < len(before) < 1000
    assert {each.text: each.cost.total for each in after} == pytest.approx({h.text: total(h) for h in before}, abs=2e-3)
    (carpa := tmp_path / "rescore/G.carpa").write_bytes(carpa.read_bytes()[:-90])
    with pytest.raises(ModelError, match=r"G\.carpa: it is cut short"):
        load(tmp_path)
