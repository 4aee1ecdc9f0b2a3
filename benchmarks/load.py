"""A lean HTTP client, since it shares the machine's cores with the service that it measures."""

import asyncio
import json
import re
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import uvloop


class Run(NamedTuple):
    replies: list
    """Each (status, body)."""
    latencies: list
    rate: float

    def ms(self, percentile=50):
        return 1000 * float(np.percentile(self.latencies, percentile))

    def bodies(self):
        failed = [reply for reply in self.replies if reply[0] >= 300]
        assert not failed, failed[0]
        return [json.loads(body or "null") for _, body in self.replies]


def wire(api, method, path, **options):
    """A request's bytes, built once, before the clock starts."""
    request = api.build_request(method, path, **options)
    lines = [f"{method} {request.url.raw_path.decode()} HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in request.headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + request.read()


def send_all(api, requests, clients):
    """The clients spread over `api.ports`, if it names several replicas."""
    ports = getattr(api, "ports", [api.base_url.port])
    replies, latencies, waiting = [None] * len(requests), [], enumerate(requests)

    async def client(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number, request in waiting:
            started = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"content-length: (\d+)", head)
            replies[number] = (
                int(head[9:12]),
                await reader.readexactly(int(length[1]) if length else 0),
            )
            latencies.append(time.perf_counter() - started)
        writer.close()

    async def run():
        await asyncio.gather(*(client(ports[n % len(ports)]) for n in range(clients)))

    started = time.perf_counter()
    uvloop.run(run())
    return Run(replies, latencies, len(requests) / (time.perf_counter() - started))


def measure(api, requests, clients):
    """Like `send_all`, but every request must succeed."""
    run = send_all(api, requests, clients)
    run.bodies()
    return run


def forms(api, path, crops, **fields):
    """Each request enrols a new identity, if it enrols."""
    named = [{"identity": secrets.token_hex(6)} if path == "/gallery" else {} for _ in crops]
    return [
        wire(api, "POST", path, files=files, data=fields | name)
        for files, name in zip(crops, named, strict=True)
    ]


def in_turns(apis, path, crops, clients, *, seconds=2.0, rounds=3, **fields):
    """Each server's middle round by rate. A round is sized to last about `seconds`."""
    sized, runs = {}, {name: [] for name in apis}
    for name, api in apis.items():
        rate = measure(api, forms(api, path, crops[:32], **fields), clients).rate
        sized[name] = list(islice(cycle(crops), max(32, round(rate * seconds))))
    for _ in range(rounds):
        for name, api in apis.items():
            time.sleep(0.25)  # The last server's idle threads spin for a while.
            runs[name].append(measure(api, forms(api, path, sized[name], **fields), clients))
    return {name: sorted(own, key=lambda run: run.rate)[rounds // 2] for name, own in runs.items()}


def p99_during_rebuild(api, crops, writes):
    """Queries' p99 beside `writes`, until the rebuild that they cause is done, to quiet."""

    def rebuilds():
        return len(re.findall(r"Compressed \d+ rgb sightings", api.log.read_text()))

    queries, before, latencies = forms(api, "/query", crops), rebuilds(), []
    quiet = measure(api, queries, 8)
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(send_all, api, writes, 2)
        while rebuilds() == before:
            assert len(latencies) < 20_000, "no rebuild began"
            latencies += measure(api, queries[:400], 8).latencies
        writing.result()
    return 1000 * np.percentile(latencies, 99) / quiet.ms(99)


def resident_megabytes(api):
    status = Path(f"/proc/{api.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) / 1024
