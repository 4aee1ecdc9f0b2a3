import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, suppress
from threading import Event

import pytest
from PIL import ImageFile

from tests.figures import crops
from tests.serving import KEY, bearer, eventually, refusal
from trispectra.process.batcher import Batcher
from trispectra.process.metrics import Metrics


def test_waiting_items_form_a_batch_and_a_bad_one_fails_alone():
    batches, busy, release = [], Event(), Event()

    def invert(items):
        batches.append(items)
        busy.set()
        release.wait()
        return [1 / item for item in items]

    batcher = Batcher("test", invert, Metrics(), most=3)
    first = batcher.submit(1)
    busy.wait()
    rest = [batcher.submit(item) for item in (2, 0, 4, 5)]
    release.set()
    batcher.close()
    assert batches[:2] == [[1], [2, 0, 4]]
    with pytest.raises(ZeroDivisionError):
        rest.pop(1).result()
    assert [future.result() for future in (first, *rest)] == [1, 0.5, 0.25, 0.2]


def test_ten_times_capacity_is_shed_while_the_probes_answer(serve):
    release, files = Event(), crops(0)
    with serve(max_requests=4) as api, ThreadPoolExecutor(40) as pool:
        embedder = api.service.device.embedder
        embed = embedder.embed
        embedder.embed = lambda batch: release.wait() and embed(batch)
        try:
            sent = [pool.submit(api.post, "/query", files=files) for _ in range(40)]
            for _, shed in zip(range(37), as_completed(sent, 30), strict=False):
                refusal(shed.result(), 503, "overloaded")
                assert shed.result().headers["retry-after"] == "1"
            assert api.get("/healthz").status_code == api.get("/readyz").status_code == 200
        finally:
            release.set()
        assert sorted(each.result().status_code for each in sent) == [200] * 3 + [503] * 37
        assert api.ask(files)["matches"] == []


def test_an_upload_that_stalls_gives_up_its_place(empty_api, monkeypatch):
    monkeypatch.setattr("trispectra.domain.limits.UPLOAD_SECONDS", 0.1)
    request = empty_api.build_request("POST", "/query", files=crops(0))

    def stalling():
        yield request.read()[:500]
        time.sleep(0.5)
        yield request.read()[500:]

    reply = empty_api.post("/query", content=stalling(), headers=request.headers)
    refusal(reply, 408, "upload_timeout", "rgb")


def test_an_index_that_fails_stops_answering_until_it_is_mended(api, monkeypatch):
    with monkeypatch.context() as patch:
        for step in ("partition.Partition.add", "index.LocalIndex.replace"):
            patch.setattr(f"trispectra.search.faiss.{step}", lambda *_: 1 / 0)
        api.enrol("v", crops(0))
        refusal(api.post("/query", files=crops(0)), 503, "store_unavailable", "afresh")
        refusal(api.get("/readyz"), 503, "store_unavailable")
    eventually(lambda: api.get("/readyz").is_success)
    assert api.ranked(crops(0)) == ["v"]


def new_key(api, role):
    return api.ok("POST", "/keys", json={"name": role, "roles": [role]})


def connect(stack, api, sent):
    client = stack.enter_context(socket.socket())
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(60)
    client.connect(("127.0.0.1", api.base_url.port))
    client.sendall(sent)
    return client


def head(line, key, length=0):
    fields = f"Host: x\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}"
    kind = "Content-Type: multipart/form-data; boundary=b"
    return f"{line} HTTP/1.1\r\n{fields}\r\n{kind}\r\n\r\n".encode()


def gauge(api, name):
    lines = api.get("/metrics").text.splitlines()
    return float(next(each for each in lines if each.startswith(f"trispectra_{name} ")).split()[1])


def in_flight(api):
    return gauge(api, "requests_in_flight") - 1


@pytest.mark.parametrize(("length", "admitted"), [(1000, 96), (46 << 20, 4)])
def test_a_key_that_stalls_its_uploads_gets_only_its_share(api, length, admitted):
    greedy, other = new_key(api, "enrol"), new_key(api, "search")
    with ExitStack() as stack:
        for _ in range(128):
            last = connect(stack, api, head("POST /gallery", greedy["key"], length))
        assert last.recv(12) == b"HTTP/1.1 503"
        eventually(lambda: in_flight(api) == admitted)
        api.ok("POST", "/query", files=crops(0), headers=bearer(other["key"]))
        api.ok("DELETE", f"/keys/{greedy['id']}")
    eventually(lambda: in_flight(api) == 0)


def test_erasures_that_wait_for_a_backup_leave_room_for_the_rest(serve, data):
    with serve(max_requests=8) as api, ExitStack() as stack:
        key = new_key(api, "enrol")
        backup = sqlite3.connect(f"file:{data}/gallery.db?mode=ro", uri=True, isolation_level=None)
        stack.enter_context(closing(backup)).execute("BEGIN")
        backup.execute("SELECT * FROM keys").fetchall()
        for n in range(10):
            connect(stack, api, head(f"DELETE /gallery/{n}", KEY))
        eventually(lambda: in_flight(api) == 6)
        assert api.ranked(crops(0)) == []
        api.ok("DELETE", f"/keys/{key['id']}")


def is_closed(client):
    with suppress(ConnectionResetError):
        while client.recv(1 << 16):
            pass
    return True


def test_half_sent_headers_give_way_to_new_connections(serve, monkeypatch):
    monkeypatch.setattr("trispectra.api.connections._MOST", 20)
    monkeypatch.setattr("trispectra.api.connections._PATIENCE_SECONDS", 600)
    with serve() as api, ExitStack() as stack:
        clients = [connect(stack, api, b"GET /healthz HTTP/1.1\r\nHo") for _ in range(60)]
        api.ok("GET", "/healthz")
        assert all(map(is_closed, clients[:40]))
        with suppress(ConnectionError):
            clients[-1].sendall(b"x" * 200_000)
        assert is_closed(clients[-1])


def test_idle_connections_and_unread_replies_time_out(serve, monkeypatch):
    monkeypatch.setattr("trispectra.api.connections._PATIENCE_SECONDS", 600)  # For `api`'s own.
    with serve() as api, ExitStack() as stack:
        for _ in range(2):
            api.enrol("v", {"rgb": crops(0)["rgb"] + bytes(8 << 20)})
        monkeypatch.setattr("trispectra.api.connections._PATIENCE_SECONDS", 0.5)
        assert is_closed(connect(stack, api, b"GET /healthz HTTP/1.1\r\nHo"))
        client = connect(stack, api, head("GET /identities/v/export", KEY))
        assert client.recv(12) == b"HTTP/1.1 200"
        eventually(lambda: in_flight(api) == 0)


def test_queued_work_is_dropped_when_its_client_goes(serve):
    release, batches = Event(), []
    with serve(workers=1) as api, ThreadPoolExecutor(1) as pool:
        embedder = api.service.device.embedder
        embed = embedder.embed
        embedder.embed = lambda batch: (
            batches.append(len(batch)) or (release.wait() and embed(batch))
        )
        try:
            first = pool.submit(api.ask, crops(0))
            eventually(lambda: batches)
            body = b'--b\r\nContent-Disposition: form-data; name="rgb"\r\n\r\n%b\r\n--b--\r\n'
            body %= crops(1)["rgb"]
            with ExitStack() as stack:
                for _ in range(5):
                    connect(stack, api, head("POST /query", KEY, len(body)) + body)
                eventually(lambda: gauge(api, 'queue_depth{stage="embed"}') == 5)
            eventually(lambda: in_flight(api) == 1)
        finally:
            release.set()
        assert first.result() == api.ask(crops(0))
        assert batches == [1, 1]


def test_a_lack_of_memory_is_not_blamed_on_the_image(empty_api, monkeypatch):
    def exhausted(_):
        raise MemoryError

    files = crops(0)
    monkeypatch.setattr(ImageFile.ImageFile, "load", exhausted)
    for path in ("/query", "/preview"):
        refusal(empty_api.post(path, files=files), 503, "overloaded", "memory")
