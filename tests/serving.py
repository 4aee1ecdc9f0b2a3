"""Real servers for tests and benchmarks: on a thread, or as the `trispectra serve` command."""

import asyncio
import os
import re
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Thread

import httpx
from click.testing import CliRunner

from tests.figures import crops
from tests.forking import fork
from trispectra.api.server import http_server
from trispectra.cli import main
from trispectra.operations.service import Service
from trispectra.process.settings import Settings
from trispectra_models.bundle import SHIPPED

KEY = "test-admin-key"
COMMAND = [sys.executable, "-m", "trispectra"]
FAST = SHIPPED["fast"]
_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
"""None, which spares each client the reading of the system's."""


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


class Api(httpx.Client):
    def __init__(self, port, key=KEY):
        url = f"http://127.0.0.1:{port}"
        super().__init__(base_url=url, headers=bearer(key), timeout=60, verify=_CERTIFICATES)

    def ok(self, method, path, **options):
        reply = self.request(method, path, **options)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def enrol(self, identity, files, **fields):
        return self.ok("POST", "/gallery", files=files, data={"identity": identity, **fields})

    def enrol_people(self, count, modalities=("rgb",)):
        return [self.enrol(f"p{n}", crops(n, modalities)) for n in range(count)]

    def ask(self, files=None, **fields):
        return self.ok("POST", "/query", files=files, data=fields)

    def ranked(self, files=None, **fields):
        return [match["identity"] for match in self.ask(files, **fields)["matches"]]

    def embed(self, files, **fields):
        return self.ok("POST", "/embed", files=files, data=fields)["embedding"]

    def pages(self, path, **params):
        items = []
        while True:
            page = self.ok("GET", path, params=params)
            items += page["items"]
            if page["next"] is None:
                return items
            params["cursor"] = page["next"]


def refusal(reply, status, code, field=None):
    """Check a problem document, and return its detail."""
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    problem = reply.json()
    assert (problem["status"], problem["code"]) == (status, code)
    assert field is None or field in problem["detail"]
    return problem["detail"]


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def in_thread(data, **settings):
    started = Future()

    async def run(listener):
        try:
            async with Service.open(
                Settings(**{"data": data, "admin_key": KEY} | settings)
            ) as service:
                server = http_server(service)
                started.set_result((server, service))
                await server.serve([listener])
        except Exception as error:
            started.set_exception(error)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = Thread(target=asyncio.run, args=[run(listener)])
        thread.start()
        server, service = started.result()
        try:
            with Api(listener.getsockname()[1]) as api:
                api.service = service
                yield api
        finally:
            server.should_exit = True
            thread.join()


def environment(**settings):
    inherited = {name: text for name, text in os.environ.items() if "TRISPECTRA_" not in name}
    return inherited | {f"TRISPECTRA_{name.upper()}": str(each) for name, each in settings.items()}


def run_command(*arguments, command=COMMAND, timeout=300, **settings):
    return subprocess.run(
        [*command, *map(str, arguments)],
        env=environment(**settings),
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def invoke(*arguments, **settings):
    """Runs a command in this process, which spares the seconds that a new one spends importing."""
    words, variables = [*map(str, arguments)], environment(**settings)
    return CliRunner().invoke(main, words, env=variables, catch_exceptions=False)


def _start(command, variables, log):
    with log.open("a") as file:
        return subprocess.Popen(command, env=variables, stderr=file, cwd=log.parent)


@contextmanager
def in_process(data, *, command=(*COMMAND, "serve"), **settings):
    """The client gets `process` and `log`, a file beside the data folder."""
    (log := Path(f"{data}.log")).write_text("")
    variables = environment(**{"data": data, "port": 0, "admin_key": KEY} | settings)
    with _start(command, variables, log) if command else fork(variables, log) as process:
        try:
            while not (serving := re.search(r"Serving .*:(\d+)", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.02)
            with Api(serving[1]) as api:
                api.process, api.log = process, log
                api.ok("GET", "/readyz")
                yield api
        finally:
            process.terminate()


forked = partial(in_process, command=None)
"""A process that starts seconds sooner, since it imports nothing."""
