import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event

import pytest

from tests.figures import crops
from tests.serving import eventually, refusal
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
            for _, shed in zip(range(36), as_completed(sent, 30), strict=False):
                refusal(shed.result(), 503, "overloaded")
                assert shed.result().headers["retry-after"] == "1"
            assert api.get("/healthz").status_code == api.get("/readyz").status_code == 200
        finally:
            release.set()
        assert sorted(each.result().status_code for each in sent) == [200] * 4 + [503] * 36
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
