"""A lean HTTP client, since it shares the machine's cores with the service that it measures."""

import asyncio
import json
import re
import time
from pathlib import Path


def wire(api, method, path, **options):
    """A request's bytes, built once, before the clock starts."""
    request = api.build_request(method, path, **options)
    lines = [f"{method} {request.url.raw_path.decode()} HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in request.headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + request.read()


def send_all(api, requests, clients):
    """Returns each (status, body), each latency, and the requests answered a second."""
    replies, latencies, waiting = [None] * len(requests), [], enumerate(requests)

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", api.base_url.port)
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
        await asyncio.gather(*(client() for _ in range(clients)))

    started = time.perf_counter()
    asyncio.run(run())
    return replies, latencies, len(requests) / (time.perf_counter() - started)


def bodies(replies):
    failed = [reply for reply in replies if reply[0] >= 300]
    assert not failed, failed[0]
    return [json.loads(body) for _, body in replies]


def resident_megabytes(api):
    status = Path(f"/proc/{api.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) / 1024
