"""WAV to word times with Kaldi models, beside Kaldi's own programs. Run it under `taskset -c 0`.

Both sides get the folder's beams and make lattices. Loading is left out: Kaldi is also timed on one short recording,
and that is taken off. The sides take turns, and the best pass of each counts.
"""

import tempfile
from functools import partial
from pathlib import Path

import jiwer
import soundfile

from common import arguments, decode, server, timed
from kaldi_systems import Workshop, make_systems
from wordlattice import Recognizer
from wordlattice.service.warmup import warm_up

parser = arguments(__doc__)
parser.add_argument("kaldi", type=Path, help="a folder with Kaldi's programs in bin/, and en-us.arpa")
parser.add_argument("work", type=Path, help="where the full-size systems are made, once")
parser.add_argument("--systems", nargs="+", help="only these")
parser.add_argument("--passes", type=int, default=3)
args = parser.parse_args()
args.work.mkdir(parents=True, exist_ok=True)
shop, digits = Workshop(args.kaldi.resolve(), args.work.resolve()), args.data.resolve() / "reference/kaldi-digits"
make_systems(shop, args.data / "speech/dev-clean", args.kaldi / "en-us.arpa")
speech = sorted(shop.folder.glob("wav/*.wav"))
SYSTEMS = {
    "digits": (digits / "model", sorted(digits.glob("wav/*.wav")) * 10),
    "gmm": (shop.folder / "gmm", speech[::8]),
    "tdnn-small": (shop.folder / "tdnn-small", speech[::10]),
    "tdnn": (shop.folder / "tdnn", speech[::40]),
}


def pipelines(model):
    """Kaldi's ways from `list` and `speakers` to lattices, by name."""
    layout, search = model.kaldi.layout, model.search
    beams = f"--beam={search.beam} --lattice-beam={search.lattice_beam} --max-active={search.max_active}"
    decoder = f"{beams} --acoustic-scale={search.acoustic_scale} {layout.model} {layout.graph}"
    features = f"compute-mfcc-feats --config={layout.conf('mfcc.conf')} scp:$T/list ark:$T/mfcc"
    if model.kaldi.kind == "gmm":
        return {
            "gmm-latgen-faster": f"""{features}; compute-cmvn-stats ark:$T/mfcc ark:$T/cmvn
            apply-cmvn ark:$T/cmvn ark:$T/mfcc ark:- | add-deltas ark:- ark:- |
            gmm-latgen-faster --allow-partial {decoder} ark:- ark:-"""
        }
    return {
        "online2-wav-nnet3-latgen-faster": f"""online2-wav-nnet3-latgen-faster --config={layout.conf("online.conf")} \
            --online=false --frames-per-chunk=150 {decoder} ark:$T/speakers scp:$T/list ark:-""",
        "nnet3-latgen-faster": f"""{features}
            ivector-extract-online2 --config={layout.conf("ivector_extractor.conf")} --use-most-recent-ivector=true \
            --greedy-ivector-extractor=true --ivector-period=100000 ark:$T/speakers ark:$T/mfcc ark:$T/ivectors
            nnet3-latgen-faster --allow-partial --frame-subsampling-factor=3 --frames-per-chunk=300 \
            --online-ivectors=ark:$T/ivectors --online-ivector-period=100000 {decoder} ark:$T/mfcc ark:-""",
    }


def kaldi(model, pipeline, wavs):
    """The seconds taken, and each recording's words."""
    layout, words = model.kaldi.layout, [[] for _ in wavs]
    with tempfile.TemporaryDirectory() as scratch:
        shop.write(f"{scratch}/list", (f"{number:05} {wav}" for number, wav in enumerate(wavs)))
        shop.write(f"{scratch}/speakers", (f"{number:05} {number:05}" for number in range(len(wavs))))
        script = f"""T={scratch}; {pipeline} |
            lattice-1best --acoustic-scale={model.search.acoustic_scale} ark:- ark:- |
            {{ lattice-align-words {layout.beside_graph("word_boundary.int")} {layout.model} ark:- ark:- || true; }} |
            nbest-to-ctm --frame-shift={model.frame_shift} ark:- -"""
        seconds, ctm = timed(lambda: shop.shell(script))
    for key, *_, label in map(str.split, ctm.splitlines()):
        words[int(key)].append(model.kaldi.words[int(label)])
    return seconds, list(map(" ".join, words))


def measure(name, folder, wavs):
    recognizer, audio = Recognizer.load(folder), sum(soundfile.info(wav).duration for wav in wavs)
    warm_up(recognizer)
    model, (samples, rate) = recognizer.model, soundfile.read(wavs[0], dtype="int16")
    soundfile.write(short := shop.folder / "short.wav", samples[: rate // 5], rate)
    with server("--graphs", folder) as (client, _):
        runs = {
            "library": partial(timed, lambda: [recognizer.decode_audio(wav).best.text for wav in wavs]),
            "HTTP": partial(timed, lambda: [decode(client, "audio", wav.read_bytes())["text"] for wav in wavs]),
        }
        for program, pipeline in pipelines(model).items():
            runs[program] = partial(kaldi, model, pipeline, wavs)
            runs[program, "loading"] = partial(kaldi, model, pipeline, [short])
        passes = [{side: run() for side, run in runs.items()} for _ in range(args.passes)]
    best = {side: min(timings[side] for timings in passes) for side in runs}
    (ours, texts), (http, _) = best["library"], best["HTTP"]
    print(f"{name}, {audio:.0f} s: library {audio / ours:.0f}x real time, HTTP {audio / http:.0f}x")
    for program in pipelines(model):
        seconds, theirs = best[program][0] - best[program, "loading"][0], best[program][1]
        print(
            f"  {program}: {audio / seconds:.1f}x; ratio {seconds / ours:.1f}, by HTTP {seconds / http:.1f}; "
            f"{100 * jiwer.wer(theirs, texts):.1f}% of words differ"
        )


for name in args.systems or SYSTEMS:
    measure(name, *SYSTEMS[name])
