"""A FastConformer model's start, memory and speed by the length of the clip, for one client and for eight."""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import soundfile

from common import arguments, best_of, decode, peak_megabytes, server

parser = arguments(__doc__)
parser.add_argument("--model", default="parakeet-ctc", help="run once beforehand, so that it is prepared")
args = parser.parse_args()

speech, rate = soundfile.read(args.data / "speech" / "spontaneous" / "acoustic_corpus.wav")
began = time.perf_counter()
with server("--graphs", args.model) as (client, process), ThreadPoolExecutor(8) as pool:
    print(f"ready in {time.perf_counter() - began:.1f} s")
    for seconds in (1, 3, 20):
        soundfile.write(file := io.BytesIO(), speech[rate : (1 + seconds) * rate], rate, format="WAV")

        def request(_=None, body=file.getvalue()):  # noqa: B008
            return decode(client, "audio", body, include="lattice,index")

        count = max(8, 96 // seconds)
        alone, together = best_of(request, 5)[0], best_of(lambda n=count: list(pool.map(request, range(n))), 2)[0]
        print(
            f"{seconds} s: alone {1000 * alone:.0f} ms, {seconds / alone:.0f}x real time; "
            f"eight clients {count * seconds / together:.0f}x"
        )
    print(f"peak memory {peak_megabytes(process):.0f} MB")
