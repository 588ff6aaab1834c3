"""Makes full-size systems for `kaldi_models.py`, with Kaldi's own programs. Each step is done once."""

import math
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pocketsphinx
import soundfile

WORDS, BIGRAMS = 20_000, 200_000
GMM_TOPOLOGY = " ".join(
    f"<State> {n} <PdfClass> {n} <Transition> {n} 0.75 <Transition> {n + 1} 0.25 </State>" for n in range(3)
)
CHAIN_TOPOLOGY = "<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>"
POSITIONS = {"_B": "begin", "_I": "internal", "_E": "end", "_S": "singleton"}


class Workshop:
    def __init__(self, kaldi, folder):
        self.folder = folder
        self.env = os.environ | {"PATH": f"{kaldi / 'bin'}:{os.environ['PATH']}", "OPENBLAS_NUM_THREADS": "1"}
        self.env["LD_LIBRARY_PATH"] = str(kaldi / "lib/fst")
        if "avx512f" in Path("/proc/cpuinfo").read_text():  # OpenBLAS takes some such processors for older ones
            self.env["OPENBLAS_CORETYPE"] = "SkylakeX"

    def shell(self, script):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script], cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(done.stderr[-2000:])
        return done.stdout

    def step(self, name, script):
        if not (done := self.folder / f"{name}.done").exists():
            print("making", name, flush=True)
            self.shell(script)
            done.touch()

    def write(self, name, lines):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))


def write_speech(shop, speech):
    """The recordings as WAV, and their transcripts."""
    texts = dict(line.split(" ", 1) for line in (speech / "text").read_text().lower().splitlines())
    (shop.folder / "wav").mkdir(parents=True, exist_ok=True)
    for key in texts:
        soundfile.write(shop.folder / f"wav/{key}.wav", *soundfile.read(speech / f"{key}.flac", dtype="int16"))
    shop.write("wav.scp", (f"{key} wav/{key}.wav" for key in sorted(texts)))
    return texts


def write_language(shop, arpa, texts):
    """The likeliest words and bigrams of the ARPA file, with CMU's pronunciations and word-position phones."""
    readings = defaultdict(list)
    for line in Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")).read_text().splitlines():
        word, *sounds = line.split()
        ends = ["_S"] if len(sounds) == 1 else ["_B", *["_I"] * (len(sounds) - 2), "_E"]
        readings[re.sub(r"\(\d\)", "", word)].append(tuple(map(str.__add__, sounds, ends)))
    sections = re.split(r"\\\d-grams:", arpa.read_text())
    unigrams, bigrams = ([line.split() for line in section.strip().splitlines()] for section in sections[1:3])
    chance = {row[1]: float(row[0]) for row in unigrams}
    words = sorted((word for word in chance if word in readings), key=chance.get)[-WORDS:]
    kept = {*words, "<s>", "</s>"}
    bigrams = sorted((row for row in bigrams if kept >= {*row[1:3]}), key=lambda row: float(row[0]) + chance[row[1]])
    for name, grams in (
        ("large", [[row for row in unigrams if row[1] in kept], [row[:3] for row in bigrams[-BIGRAMS:]]]),
        ("small", [[["-1", word] for word in ("<s>", "</s>", *words[-10:])]]),
    ):
        head = ["\\data\\", *(f"ngram {n}={len(rows)}" for n, rows in enumerate(grams, 1))]
        body = [line for n, rows in enumerate(grams, 1) for line in ("", f"\\{n}-grams:", *map(" ".join, rows))]
        shop.write(f"{name}.arpa", [*head, *body, "", "\\end\\"])

    bases = sorted({phone[:-2] for word in words for phone in readings[word][0]})
    phones = ["<eps>", "sil", *(base + end for base in bases for end in POSITIONS)]
    arcs, uses, fresh = [f"0 1 <eps> <eps> {math.log(2)}", f"0 1 sil <eps> {math.log(2)}"], defaultdict(int), 2
    for word in words:
        for sounds in readings[word]:
            uses[sounds] += 1
    homophones = {sounds for sounds, count in uses.items() if count > 1}
    marks = [f"#{number}" for number in range(max(uses.values()) + 1)]
    for word in words:
        for sounds in readings[word]:
            labels, state = [*sounds, *[f"#{uses[sounds]}"] * (sounds in homophones)], 1
            uses[sounds] -= 1
            for position, label in enumerate(labels, 1):
                target = 0 if position == len(labels) else fresh
                arcs.append(f"{state} {target} {label} {word if position == 1 else '<eps>'}")
                state, fresh = target, fresh + (target > 0)
    label = {word: number for number, word in enumerate(["<eps>", *words, "#0", "<s>", "</s>"])}
    sets = ["1", *(" ".join(str(2 + 4 * base + end) for end in range(4)) for base in range(len(bases)))]
    shop.write("L.txt", [*arcs, "1 1 #0 #0", "1"])
    shop.write("lang/words.txt", (f"{word} {number}" for word, number in label.items()))
    shop.write("lang/phones.txt", (f"{phone} {number}" for number, phone in enumerate(phones + marks)))
    shop.write("lang/word_boundary.int", (f"{n} {POSITIONS.get(p[-2:], 'nonword')}" for n, p in enumerate(phones) if n))
    shop.write("disambig.int", range(len(phones), len(phones) + len(marks)))
    shop.write("sets.int", sets)
    shop.write("roots.int", (f"shared split {line}" for line in sets))
    known = {key: text.split() for key, text in sorted(texts.items()) if kept >= set(text.split())}
    shop.write("text.int", (" ".join([key, *(str(label[word]) for word in text)]) for key, text in known.items()))
    for name, states in (("gmm", f"{GMM_TOPOLOGY} <State> 3"), ("chain", f"{CHAIN_TOPOLOGY} <State> 1")):
        entry = f"<ForPhones> {' '.join(sets)} </ForPhones> {states} </State>"
        shop.write(f"{name}.topo", [f"<Topology> <TopologyEntry> {entry} </TopologyEntry> </Topology>"])


LANGUAGE = """
fstcompile --isymbols=lang/phones.txt --osymbols=lang/words.txt L.txt | fstarcsort --sort_type=olabel > L.fst
for size in small large; do
  arpa2fst --disambig-symbol='#0' --read-symbol-table=lang/words.txt $size.arpa G.$size.fst
  fsttablecompose L.fst G.$size.fst | fstdeterminizestar --use-log=true | fstminimizeencoded | fstpushspecial \
    > LG.$size.fst
done
"""


def graph(model, size, out, width, loops):
    """As `mkgraph.sh` makes it."""
    return f"""
mkdir -p {out}/graph; cp lang/* {out}/graph
fstcomposecontext --context-size={width} --central-position=1 --read-disambig-syms=disambig.int ilabels LG.{size}.fst |
  fstarcsort --sort_type=ilabel > CLG.fst
make-h-transducer --disambig-syms-out=disambig_tid.int ilabels {model}/tree {model}/final.mdl > Ha.fst
fsttablecompose Ha.fst CLG.fst | fstdeterminizestar --use-log=true | fstrmsymbols disambig_tid.int | fstrmepslocal |
  fstminimizeencoded | add-self-loops --self-loop-scale={loops} --reorder=true {model}/final.mdl |
  fstconvert --fst_type=const > {out}/graph/HCLG.fst
"""


_TRAINING = """
graphs() { compile-train-graphs --read-disambig-syms=disambig.int $1 m.mdl L.fst ark:text.int ark:graphs; }
align() { gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40 m.mdl ark:graphs \
  scp:feats.scp ark:ali; }
update() { gmm-acc-stats-ali m.mdl scp:feats.scp ark:ali acc
  gmm-est --min-gaussian-occupancy=3 --min-count=4 --mix-up=$1 m.mdl acc m.mdl; }
"""
MONOPHONES = f"""{_TRAINING}
mkdir -p gmm/conf; printf -- '--use-energy=false\\n--dither=0\\n' > gmm/conf/mfcc.conf
compute-mfcc-feats --config=gmm/conf/mfcc.conf scp:wav.scp ark:mfcc; compute-cmvn-stats ark:mfcc ark:cmvn
apply-cmvn ark:cmvn ark:mfcc ark:- | add-deltas ark:- ark,scp:feats,all.scp
LC_ALL=C join all.scp <(cut -d' ' -f1 text.int) > feats.scp
gmm-init-mono --shared-phones=sets.int --train-feats=scp:feats.scp gmm.topo 39 m.mdl mono.tree; graphs mono.tree
align-equal-compiled ark:graphs scp:feats.scp ark:ali; update 0
for gaussians in $(seq 120 60 900); do align; update $gaussians; done; cp m.mdl mono.mdl; cp ali mono.ali
"""
TRIPHONES = f"""{_TRAINING}
acc-tree-stats --ci-phones=1 mono.mdl scp:feats.scp ark:mono.ali treeacc; cluster-phones treeacc sets.int questions.int
compile-questions gmm.topo questions.int questions
build-tree --max-leaves=2000 --thresh=50 --cluster-thresh=0 treeacc roots.int questions gmm.topo gmm/tree
gmm-init-model gmm/tree treeacc gmm.topo m.mdl; convert-ali mono.mdl m.mdl gmm/tree ark:mono.ali ark:ali
graphs gmm/tree
for gaussians in 2000 4000 6000; do update $gaussians; done; align
for gaussians in 8000 10000 10000 10000; do update $gaussians; done; cp m.mdl gmm/final.mdl
"""
EXTRACTOR = """
mkdir -p tdnn/{conf,ivector}; cd tdnn
printf -- '--%s\\n' use-energy=false dither=0 num-mel-bins=40 num-ceps=40 high-freq=-400 > conf/mfcc.conf
printf -- '--%s\\n' left-context=3 right-context=3 > ivector/splice.conf; touch ivector/online_cmvn.conf; cd ..
printf -- '--%s\\n' max-count=100 {cmvn-config=tdnn/ivector/online_cmvn,splice-config=tdnn/ivector/splice}.conf \
  {lda-matrix=tdnn/ivector/final.mat,global-cmvn-stats=tdnn/ivector/global_cmvn.stats} \
  {diag-ubm=tdnn/ivector/final.dubm,ivector-extractor=tdnn/ivector/final.ie} > tdnn/conf/ivector_extractor.conf
printf -- '--%s\\n' mfcc-config=tdnn/conf/mfcc.conf ivector-extraction-config=tdnn/conf/ivector_extractor.conf \
  frame-subsampling-factor=3 acoustic-scale=1 beam=15 lattice-beam=6 max-active=7000 > tdnn/conf/online.conf
compute-mfcc-feats --config=tdnn/conf/mfcc.conf 'scp:sed -n 1~4p wav.scp|' ark:hires
compute-cmvn-stats ark:hires tdnn/ivector/global_cmvn.stats
apply-cmvn-online tdnn/ivector/global_cmvn.stats ark:hires ark:- |
  splice-feats --config=tdnn/ivector/splice.conf ark:- ark:spliced
est-pca --dim=40 --normalize-variance=true --normalize-mean=true ark:spliced tdnn/ivector/final.mat
gmm-global-init-from-feats --num-gauss=512 --num-iters=6 --min-gaussian-weight=0.00001 \
  'ark:transform-feats tdnn/ivector/final.mat ark:spliced ark:-|' tdnn/ivector/final.dubm
ivector-extractor-init --ivector-dim=100 --use-weights=false 'gmm-global-to-fgmm tdnn/ivector/final.dubm -|' \
  tdnn/ivector/final.ie
gmm-init-biphone --shared-phones=sets.int chain.topo 40 biphone.mdl tdnn/tree
"""
# A pass at a learning rate of 0 leaves the weights random, and gives the batch norms their statistics.
NETWORK = """
nnet3-init --srand=1 network.config 0.raw
feat-to-len ark:hires ark,t:- | awk '{printf $1; for (i = 0; i < $2; i++) printf " [ 0 1 ]"; print ""}' > targets
ivector-extract-online2 --config=tdnn/conf/ivector_extractor.conf "ark:awk '{print \\$1, \\$1}' targets|" \
  ark:hires ark:ivectors
nnet3-get-egs --num-pdfs=PDFS --left-context=42 --right-context=42 --num-frames=150 --online-ivectors=ark:ivectors \
  --online-ivector-period=10 ark:hires ark:targets ark:- | nnet3-subset-egs --n=96 ark:- ark:- |
  nnet3-merge-egs --minibatch-size=16 ark:- ark:egs
nnet3-train --use-gpu=no 'nnet3-copy --learning-rate=0 0.raw -|' ark:egs 1.raw
copy-transition-model biphone.mdl - | nnet3-am-init - 1.raw tdnn/final.mdl
"""


def network_config(pdfs):
    """The layers of the LibriSpeech recipe's `tdnn_1d`: 16 factored layers of 1536 by 160."""
    lines, last = ["input-node name=ivector dim=100", "input-node name=input dim=40"], "input"

    def layer(kind, settings, source=None):
        nonlocal last
        name = f"layer{len(lines) // 2}"
        lines.append(f"component name={name} type={kind}Component {settings}")
        lines.append(f"component-node name={name} component={name} input={source or last}")
        last = name

    def rectified():
        layer("RectifiedLinear", "dim=1536")
        layer("BatchNorm", "dim=1536")

    layer("BatchNorm", "dim=40")
    spliced = f"Append(Offset({last}, -1), {last}, Offset({last}, 1), ReplaceIndex(ivector, t, 0))"
    layer("NaturalGradientAffine", "input-dim=220 output-dim=1536", spliced)
    rectified()
    for stride in (1, 1, 1, 0, *[3] * 12):
        bypass, before, after = last, *((f"-{stride},0", f"0,{stride}") if stride else "00")
        layer("Tdnn", f"input-dim=1536 output-dim=160 use-bias=false time-offsets={before}")
        layer("Tdnn", f"input-dim=160 output-dim=1536 time-offsets={after}")
        rectified()
        layer("GeneralDropout", "dim=1536 dropout-proportion=0 continuous=true")
        layer("NoOp", "dim=1536", f"Sum(Scale(0.75, {bypass}), {last})")
    layer("Linear", "input-dim=1536 output-dim=256")
    layer("NaturalGradientAffine", "input-dim=256 output-dim=1536")
    rectified()
    layer("Linear", "input-dim=1536 output-dim=256")
    layer("BatchNorm", "dim=256")
    layer("NaturalGradientAffine", f"input-dim=256 output-dim={pdfs} param-stddev=0.2 bias-stddev=0")
    return [*lines, f"output-node name=output input={last}"]


def make_systems(shop, speech, arpa):
    """Fills `gmm/`, `tdnn/` and `tdnn-small/`, the last with a loop of ten words."""
    if not (shop.folder / "language.done").exists():
        write_language(shop, arpa, write_speech(shop, speech))
    shop.step("language", LANGUAGE)
    shop.step("monophones", MONOPHONES)
    shop.step("triphones", TRIPHONES)
    shop.step("gmm-graph", graph("gmm", "large", "gmm", 3, 0.1))
    shop.step("extractor", EXTRACTOR)
    pdfs = re.search(r"num-pdfs (\d+)", shop.shell("tree-info tdnn/tree"))[1]
    shop.write("network.config", network_config(pdfs))
    shop.step("network", NETWORK.replace("PDFS", pdfs))
    shop.step("small-graph", "cp -rl tdnn tdnn-small" + graph("tdnn", "small", "tdnn-small", 2, 1))
    shop.step("tdnn-graph", graph("tdnn", "large", "tdnn", 2, 1))
