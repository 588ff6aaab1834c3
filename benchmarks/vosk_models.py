"""A Vosk model here and in the `vosk` package, on the same audio: CPU time, and how many words agree.

Run it under `taskset -c 0`. Vosk's words depend on how its audio is cut, so it is also compared with itself.
"""

import argparse
import time
from pathlib import Path

import jiwer
import soundfile

from common import peer
from wordlattice import Recognizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("peer_python", help="a Python with vosk")
parser.add_argument("model", type=Path)
parser.add_argument("wavs", type=Path, nargs="+", help="16-bit mono recordings")
args = parser.parse_args()
recognizer, audio = Recognizer.load(args.model), sum(soundfile.info(wav).duration for wav in args.wavs)
recognizer.decode_audio(args.wavs[0])
began = time.process_time()
texts = [recognizer.decode_audio(wav).best.text for wav in args.wavs]
seconds = time.process_time() - began
print(f"{audio:.0f} s of audio: wordlattice {audio / seconds:.1f}x real time", flush=True)
theirs, recut = (peer(args.peer_python, "vosk_transcribe.py", args.model, size, *args.wavs) for size in (4000, 8000))
print(f"vosk {audio / theirs['decoding']:.1f}x, and {theirs['opening'] / len(texts):.2f} s to make each recognizer")
for name, other in (("wordlattice", texts), ("vosk in chunks twice as long", recut["texts"])):
    counts = jiwer.process_words(theirs["texts"], other)
    words = counts.hits + counts.substitutions + counts.deletions
    print(f"{name}: {counts.hits / words:.1%} of vosk's {words} words; word error rate against them {counts.wer:.1%}")
