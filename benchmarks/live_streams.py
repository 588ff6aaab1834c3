"""Many live streams at once, each sending a side of a call as it is spoken: how late replies and finals come."""

import asyncio
import json
import time

import numpy as np
import soundfile
from websockets.asyncio.client import connect

from common import arguments, server

CHUNK_SECONDS = 0.2

parser = arguments(__doc__)
parser.add_argument("--model", default="parakeet")
parser.add_argument("--streams", type=int, default=12)
parser.add_argument("--seconds", type=int, default=30)
args = parser.parse_args()
call, rate = soundfile.read(min((args.data / "real/calls").glob("*.flac")), dtype="int16")
reply_lags, final_lags = [], []


async def caption(port, number):
    """Each stream has its own stretch of the call. A chunk is sent when it has been spoken, whatever has come back."""
    first = (len(call) - args.seconds * rate) * number // args.streams
    side, size = call[first : first + args.seconds * rate, number % 2], round(CHUNK_SECONDS * rate)
    chunks = [side[at : at + size].tobytes() for at in range(0, len(side), size)]
    async with connect(f"ws://127.0.0.1:{port}/v1/stream", proxy=None) as socket:
        await socket.send(json.dumps({"config": {"sample_rate": rate, "words": True}}))
        began = time.monotonic()

        async def speak():
            for count, chunk in enumerate(chunks, 1):
                await asyncio.sleep(began + count * CHUNK_SECONDS - time.monotonic())
                await socket.send(chunk)

        speaking = asyncio.create_task(speak())
        for count in range(1, len(chunks) + 1):
            reply, now = json.loads(await socket.recv()), time.monotonic() - began
            reply_lags.append(now - count * CHUNK_SECONDS)
            if reply.get("result"):
                final_lags.append(now - reply["result"][-1]["end"])
        await speaking


async def main(port):
    await asyncio.gather(*(caption(port, number) for number in range(args.streams)))


with server("--graphs", args.model) as (client, _):
    asyncio.run(main(client.base_url.port))
for what, lags in (("a reply, after its chunk", reply_lags), ("a final, after its last word", final_lags)):
    print(
        "{}: median {:.2f} s, 90% within {:.2f} s, at most {:.2f} s".format(what, *np.percentile(lags, [50, 90, 100]))
    )
