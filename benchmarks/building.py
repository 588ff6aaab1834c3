"""Building graphs, guessing pronunciations, decoding an archive and scoring it, each beside Kaldi or Phonetisaurus.

The text is sampled from the English trigram, and the lexicon is CMU's. For the triphone graph its phones are folded
onto those of a small Kaldi system. Whole commands are timed, start-up included.
"""

import os
import re
import shlex
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pocketsphinx

from common import arguments, scores, timed, transcripts
from wordlattice import Recognizer
from wordlattice.compiler.g2p import G2p
from wordlattice.lm.files import read_ngrams
from wordlattice.lm.sampling import sample
from wordlattice.lm.scoring import LanguageModel
from wordlattice.service.warmup import warm_up

parser = arguments(__doc__)
parser.add_argument(
    "kaldi", type=Path, help="a folder with Kaldi's bin/, graphs/tlg, ctc.mdl, and the L.txt and T.txt of that graph"
)
parser.add_argument("parts", nargs="+", choices=["text", "hclg", "tlg", "decoding", "scoring", "g2p"])
parser.add_argument("--sentences", type=int, default=15_000)
parser.add_argument("--copies", type=int, default=16)
parser.add_argument("--g2p", type=Path, help="a Phonetisaurus model trained on CMU's lexicon")
args = parser.parse_args()
data, kaldi, english = args.data.resolve(), args.kaldi.resolve(), Path(pocketsphinx.get_model_path("en-us"))
digits, g2p = data / "reference/kaldi-digits/model", args.g2p and args.g2p.resolve()
model, BEAMS = kaldi / "graphs/tlg", "--acoustic-scale=1.5 --beam=16 --lattice-beam=8 --max-active=7000"
OURS = f"{shlex.quote(sys.executable)} -m wordlattice"


def shell(command):
    """Its seconds, and what it printed."""
    variables = os.environ | {"PATH": f"{kaldi / 'bin'}:{os.environ['PATH']}"}
    line = ["bash", "-eo", "pipefail", "-c", command]
    seconds, done = timed(lambda: subprocess.run(line, env=variables, capture_output=True, text=True))
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    return seconds, done.stdout + done.stderr


def report(name, ours, theirs):
    print(f"{name}: {ours:.2f} s, peer {theirs:.2f} s, {theirs / ours:.1f}x", flush=True)


def size(path):
    return re.findall(r"# of (?:states|arcs) +(\d+)", shell(f"fstinfo --test_properties=false {path}")[1])


def text():
    """A domain model for `en`, whose n-gram model the graphs use too."""
    drawn = sample(LanguageModel.of(read_ngrams(english / "en-us.lm.bin")), np.random.default_rng(0))
    lines = [" ".join(words) for words in islice(drawn, args.sentences)]
    Path("text").write_text("\n".join(line for line in lines if re.fullmatch("[a-z' ]+", line)))
    seconds, printed = shell(f"{OURS} build domain --text text")
    ngrams = sum(len(order.cost) for order in read_ngrams(Path("domain/lm.arpa")).orders)
    words = len(Path("text").read_text().split())
    print(f"domain model from {words} words ({ngrams} n-grams): {seconds:.2f} s;", printed.splitlines()[0])


def lexicon_transducer(lexicon, phones):
    """Writes L.txt and words.txt as `prepare_lang.sh` would, and returns the disambiguation labels."""
    times, seen, back_off, arcs, fresh = Counter(sounds for _, sounds in lexicon), Counter(), len(phones), [], 3
    labels = {word: label for label, word in enumerate(["<eps>", *dict(lexicon), "#0", "<s>", "</s>"])}
    for word, sounds in lexicon:
        places = ["S"] if len(sounds) == 1 else ["B", *"I" * (len(sounds) - 2), "E"]
        seen[sounds] += 1
        inputs = [phones[f"{sound}_{place}"] for sound, place in zip(sounds, places, strict=True)]
        state, output = 1, labels[word]
        *inner, last = inputs + [back_off + seen[sounds]] * (times[sounds] > 1)
        for label in inner:
            arcs.append((state, fresh, label, output, 0))
            state, output, fresh = fresh, 0, fresh + 1
        arcs += [(state, target, last, output, np.log(2)) for target in (1, 2)]
    arcs = [(0, 1, 0, 0, np.log(2)), (0, 2, 0, 0, np.log(2)), (2, 1, phones["sil"], 0, 0), *arcs]
    arcs += [(1, 1, back_off, labels["#0"], 0), (1,)]
    Path("L.txt").write_text("".join(" ".join(map(str, arc)) + "\n" for arc in arcs))
    Path("words.txt").write_text("".join(f"{word} {label}\n" for word, label in labels.items()))
    return range(back_off, back_off + max(times.values()) + 1)


def hclg():
    rows = map(str.split, (digits / "phones.txt").read_text().splitlines())
    phones = {name: int(label) for name, label in rows if name[0] != "#"}
    speech = [name[:-2] for name in phones if name.endswith("_B")][2:]
    known, lexicon = set(Path("text").read_text().split()), {}
    for word, *sounds in map(str.split, (english / "cmudict-en-us.dict").read_text().lower().splitlines()):
        if (word := word.partition("(")[0]) in known:
            lexicon[word, tuple(s if s in speech else speech[sum(s.encode()) % len(speech)] for s in sounds)] = None
    Path("lexicon.txt").write_text("".join(f"{word} {' '.join(sounds)}\n" for word, sounds in lexicon))
    Path("disambig.int").write_text("\n".join(map(str, lexicon_transducer(list(lexicon), phones))))
    ours, _ = shell(f"{OURS} build hclg --base {digits} --lexicon lexicon.txt --lm domain/lm.arpa")
    theirs, _ = shell(f"""arpa2fst --disambig-symbol='#0' --read-symbol-table=words.txt domain/lm.arpa G.fst
        fstcompile L.txt | fstarcsort --sort_type=olabel | fsttablecompose - G.fst | fstdeterminizestar --use-log=true |
            fstminimizeencoded | fstpushspecial > LG.fst
        fstcomposecontext --read-disambig-syms=disambig.int ilabels LG.fst | fstarcsort --sort_type=ilabel > CLG.fst
        make-h-transducer --disambig-syms-out=tids.int ilabels {digits}/tree {digits}/final.mdl > Ha.fst
        fsttablecompose Ha.fst CLG.fst | fstdeterminizestar --use-log=true | fstrmsymbols tids.int | fstrmepslocal |
            fstminimizeencoded | add-self-loops --self-loop-scale=0.1 {digits}/final.mdl > HCLG.fst""")
    report("triphone HCLG", ours, theirs)
    shell("""mkdir theirs; cp -r hclg/{final.mdl,phones.txt,conf} words.txt theirs; mv HCLG.fst theirs""")
    for folder in ("hclg", "theirs"):
        recognizer, files = Recognizer.load(folder), sorted(digits.parent.glob("wav/*.wav"))
        warm_up(recognizer)
        seconds, cost = timed(lambda: sum(recognizer.decode_audio(file).best.cost.total for file in files))  # noqa: B023
        print(f"  {folder}: states and arcs {size(f'{folder}/HCLG.fst')}; a cost of {cost:.1f} in {seconds:.2f} s")


def tlg():
    ours, _ = shell(f"{OURS} build tlg --units {data}/scores/units.txt --lm domain/lm.arpa --static")
    theirs, _ = shell(f"""echo 33 > disambig.int
        arpa2fst --disambig-symbol='#0' --read-symbol-table={kaldi}/graphs/tlg/words.txt domain/lm.arpa G.fst
        for x in L T; do fstcompile {kaldi}/$x.txt | fstarcsort --sort_type=olabel > $x.fst; done
        fsttablecompose L.fst G.fst | fstdeterminizestar --use-log=true | fstminimizeencoded |
            fstrmsymbols disambig.int | fstarcsort --sort_type=ilabel | fsttablecompose T.fst - > TLG.fst""")
    report("CTC TLG", ours, theirs)
    print(f"  states and arcs: ours {size('tlg/TLG.fst')}, theirs {size('TLG.fst')}")


def kaldi_decoding(name):
    """Writes a set's scores.ark, and its lattices as once.ark. Returns the seconds, and the set's keys."""
    with Path("scores.ark").open("wb") as file:
        for key, matrix in (matrices := scores(data, name)).items():
            file.write(f"{key} \0BFM ".encode() + struct.pack("<bibi", 4, len(matrix), 4, matrix.shape[1]))
            file.write(matrix.astype("<f4").tobytes())
    seconds, _ = shell(f"""latgen-faster-mapped-parallel --num-threads={os.cpu_count()} {BEAMS} --allow-partial \
        --phone-determinize=false {kaldi}/ctc.mdl {model}/TLG.fst ark:scores.ark ark:once.ark""")
    return seconds, list(matrices)


def decoding():
    theirs, _ = kaldi_decoding("dev-babble")
    ours, _ = shell(f"{OURS} decode -m {model} {BEAMS} --format kaldi scores.ark > ours.ark")
    report("decode an archive", ours, theirs)


def scoring():
    """Copies of Kaldi's lattices for the other set."""
    (_, keys), truth = kaldi_decoding("dev-other"), transcripts(data, "dev-other")
    shell(f"""lattice-copy ark:once.ark ark,t:once.txt
        for n in $(seq 0 {args.copies - 1}); do sed -E "s/^([0-9]+-)/$n-\\1/" once.txt; done > lat.txt
        lattice-copy ark:lat.txt ark:lat.ark""")
    labels = dict(map(str.split, (model / "words.txt").read_text().splitlines()))
    for name, form in (("said", str), ("said.int", lambda word: labels.get(word, labels["#0"]))):
        lines = (f"{n}-{key} {' '.join(map(form, truth[key].split()))}\n" for n in range(args.copies) for key in keys)
        Path(name).write_text("".join(lines))
    score = f"{OURS} score said lat.ark --symbols {model}/words.txt --acoustic-scale 1.5 --format summary"
    wer = "lattice-best-path --acoustic-scale=$s ark:- ark,t:- 2>/dev/null | compute-wer --text ark:said.int ark:-"
    oracle = "lattice-oracle ark:lat.ark ark:said.int ark:/dev/null 2>&1 | grep Overall"
    for name, flag, scales, penalties in (
        ("", "", "1.5", "0"),
        (" and sweep", "--sweep", "0.75 0.9375 1.2 1.5 1.875 2.4 3", "-2 -1 0 1 2"),
    ):
        ours, printed = shell(f"{score} {flag}")
        theirs, their = shell(f"""{oracle}; for s in {scales}; do for p in {penalties}; do
            lattice-add-penalty --word-ins-penalty=$p ark:lat.ark ark:- | {wer}; done; done""")
        report(f"error rate, oracle{name}", ours, theirs)
        print("  ours:", *re.findall(r"(?:%WER|%ORACLE|best:) \S+", printed))
        print(
            "  theirs:",
            re.search(r"Overall %WER \S+", their)[0],
            "best",
            min(map(float, re.findall(r"^%WER (\S+)", their, re.M))),
        )


def guessing():
    import phonetisaurus

    lines = (english / "cmudict-en-us.dict").read_text().splitlines()
    words = [word for line in lines[3::24] if (word := line.split()[0]).isalpha()]
    G2p(g2p.read_bytes()).guess("a")
    ours, guesses = timed(lambda: list(map(G2p(g2p.read_bytes()).guess, words)))
    theirs, their = timed(lambda: dict(phonetisaurus.predict(words, g2p)))
    report(f"guess {len(words)} words", ours, theirs)
    print(
        "  the same for", sum(tuple(their.get(word, ())) == guess for word, guess in zip(words, guesses, strict=True))
    )


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    if {"text", "hclg", "tlg"} & set(args.parts):
        text()
    for part, run in {"hclg": hclg, "tlg": tlg, "decoding": decoding, "scoring": scoring, "g2p": guessing}.items():
        if part in args.parts:
            run()
