"""64 clients at once against `en`: errors, the health check's latency, memory over time, and two cores against one."""

import asyncio
import os
import time
from collections import Counter
from itertools import count

import numpy as np

from common import arguments, megabytes, npy, scores, server

parser = arguments(__doc__)
parser.add_argument("--seconds", type=float, default=300, help="of the mixed load")
parser.add_argument("--scaling-seconds", type=float, default=15, help="of each kind of input, on one core and on two")
parser.add_argument("--graphs", help="compare cores on this model, which takes scores only")
parser.add_argument("--workers", type=int, default=2, help="on two cores")
args = parser.parse_args()
CLIENTS = 64


def request(method, path, part=None, content=b""):
    """As bytes, since a client library would take a good share of the cores that are being measured."""
    head = f'--b\r\nContent-Disposition: form-data; name="{part}"; filename="f"\r\n\r\n'.encode()
    body = head + content + b"\r\n--b--\r\n" if part else b""
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost", "Content-Type: multipart/form-data; boundary=b"]
    return "\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode() + body


async def keep_sending(port, requests, until, pause=0.0):
    """Each reply's status, latency and time of arrival."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    replies = []
    while (began := time.monotonic()) < until:
        writer.write(next(requests))
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
        replies.append((int(head.split()[1]), time.monotonic() - began, time.monotonic()))
        if b"connection: close" in head:  # a busy worker sends its clients on
            writer.close()
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.sleep(pause)
    writer.close()
    return replies


async def load(client, process, requests, seconds, clients):
    port, until, memory = client.base_url.port, time.monotonic() + seconds, []
    turns = (requests[number % len(requests)] for number in count())
    probes = (request("GET", "/healthz") for _ in count())
    work = asyncio.gather(
        keep_sending(port, probes, until, 0.05), *(keep_sending(port, turns, until) for _ in range(clients))
    )
    for _ in range(5):
        await asyncio.sleep(seconds / 5)
        memory.append(round(megabytes(process.pid, "VmRSS")))
    health, *others = await work
    return [reply for replies in others for reply in replies], [latency for _, latency, _ in health], memory


def decodings(name):
    return [request("POST", "/v1/decode?include=index", "scores", npy(m)) for m in scores(args.data, name).values()]


files = sorted((args.data / "speech/dev-clean").glob("*.flac"))
short = [path for path in files if path.stat().st_size < 100_000][:8]
kinds = {"audio": [request("POST", "/v1/decode", "audio", path.read_bytes()) for path in short]}
kinds |= {"babble scores": decodings("dev-babble")[::8], "clean scores": decodings("dev-clean")[::8]}
clean = list(scores(args.data, "dev-clean").values())
mixed = [*decodings("dev-clean"), *decodings("dev-babble")[:40], *kinds["audio"]]
mixed += [request("PUT", f"/v1/indexes/i/recordings/{n}", "scores", npy(m)) for n, m in enumerate(clean[:20])]
mixed += [request("GET", "/v1/indexes/i/search?q=the")] * 20

if args.seconds:
    with server() as (client, process):
        client.put("/v1/indexes/i/recordings/0", files={"scores": npy(clean[0])}).raise_for_status()
        order = np.random.default_rng(0).permutation(len(mixed))
        replies, health, memory = asyncio.run(load(client, process, [mixed[n] for n in order], args.seconds, CLIENTS))
    print(f"statuses {dict(Counter(status for status, _, _ in replies))}; resident MB after each fifth {memory}")
    print(f"/healthz: {1000 * np.percentile(health, 99):.0f} ms at the 99th percentile", flush=True)

if args.scaling_seconds:
    if args.graphs:
        del kinds["audio"]
    cores, rates = sorted(os.sched_getaffinity(0)), {kind: [] for kind in kinds}
    for used in (1, 2):
        os.sched_setaffinity(0, cores[:used])  # the server inherits it, and the clients share its cores
        with server("--graphs", args.graphs or "en", "--workers", str(min(used, args.workers))) as (client, process):
            for kind, requests in kinds.items():
                began = time.monotonic()
                replies, _, _ = asyncio.run(load(client, process, requests, args.scaling_seconds, 8))
                rates[kind].append(len(replies) / (max(arrived for _, _, arrived in replies) - began))
    for kind, (one, two) in rates.items():
        print(f"{kind}: {one:.1f} requests a second on one core, and {two:.1f} on two: {two / one:.2f}x")
