"""Several services on one real PostgreSQL."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tests.descriptors import fill, low_rank, units
from tests.figures import crop, crops
from tests.postgres import Postgres, execute, free_port
from tests.serving import (
    FAST,
    KEY,
    bearer,
    eventually,
    forked,
    in_thread,
    invoke,
    refusal,
    run_command,
)
from tests.writers import Writer
from trispectra import Client
from trispectra_models.embedder import Descriptor
from trispectra_models.errors import BundleError
from trispectra_models.modalities import MODALITY_SETS


@pytest.fixture
def url(new_database):
    return new_database()


@pytest.fixture
def replica(data, url, device):
    return partial(in_thread, data, database_url=url, device=device)


@pytest.fixture(params=["faiss", "pgvector"])
def pair(request, replica):
    with replica() as one, replica(index=request.param) as other:
        yield one, other


def ready(api):
    eventually(lambda: api.get("/readyz").status_code == 200)


def test_a_write_on_one_shows_in_the_next_request_on_the_other(pair):
    for person in range(20):
        writer, reader = pair[person % 2], pair[1 - person % 2]
        writer.enrol(f"p{person}", crops(person))
        assert reader.ranked(crops(person))[0] == f"p{person}"
    one, other = pair
    one.ok("PATCH", "/identities/p1", json={"identity": "renamed"})
    assert other.ranked(crops(1))[0] == "renamed"
    one.ok("POST", "/identities/p2/merge", json={"into": "p3"})
    assert other.ranked(crops(2))[0] == "p3"
    one.ok("DELETE", "/identities/p3")
    assert len(other.ranked(crops(2), k=50)) == other.ok("GET", "/status")["identities"] == 18
    key = one.ok("POST", "/keys", json={"name": "desk", "roles": ["search"]})
    assert other.get("/status", headers=bearer(key["key"])).is_success
    one.ok("DELETE", f"/keys/{key['id']}")
    refusal(other.get("/status", headers=bearer(key["key"])), 401, "unauthorized")
    assert one.get("/gallery/1/thumbnail").content == other.get("/gallery/1/thumbnail").content
    assert one.pages("/audit", action="search") == other.pages("/audit", action="search")
    assert one.ranked(crops(5, view=1)) == other.ranked(crops(5, view=1))


def test_racing_writers_make_one_identity_and_are_all_seen(pair):
    def write(number):
        one, other = pair[number % 2], pair[1 - number % 2]
        headers = {"Idempotency-Key": str(number // 2)}
        form = {"files": crops(number // 2), "data": {"identity": f"p{number // 8}"}}
        stored = one.ok("POST", "/gallery", headers=headers, **form)
        assert other.ask(crops(number // 2))["matches"][0]["sightings"][0]["id"] == stored["id"]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(80)))
    assert [each["sighting_count"] for each in pair[0].pages("/identities")] == [4] * 10


def test_replicas_that_start_together_migrate_once(tmp_path, url):
    with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
        starts = [
            forked(tmp_path / str(n), database_url=url, index="pgvector", model=FAST)
            for n in range(3)
        ]
        first, *others = pool.map(stack.enter_context, starts)
        first.enrol("v", crops(0))
        assert [each.ranked(crops(0)) for each in others] == [["v"], ["v"]]
        assert first.ok("GET", "/readyz")["devices"]["index"] == "pgvector"


def test_a_replica_with_another_model_is_refused(replica, other_bundle, url):
    with replica(model=other_bundle.path) as old:
        old.enrol_people(2)
        with pytest.raises(BundleError, match="reembed"), replica(model=FAST):
            pass
        assert invoke("reembed", database_url=url).exit_code == 0
        late = old.post("/gallery", files=crops(2), data={"identity": "late"})
        refusal(late, 503, "store_unavailable", "another model")
    with replica() as new:
        assert new.ranked(crops(1)) == ["p1", "p0"]


def test_a_replica_that_lost_its_place_in_the_change_log_reads_everything(replica, url):
    with replica() as api:
        api.enrol_people(3)
        api.ask(crops(0))
        execute(url, "DELETE FROM sightings WHERE id = 1; UPDATE changes SET token = 'other'")
        assert set(api.ranked(crops(0))) == {"p1", "p2"}


def test_a_copy_of_a_sqlite_gallery_gives_equal_answers(serve, replica, data, url):
    def everything(api):
        answers = [api.ask(crops(3, each, view=1)) for each in MODALITY_SETS]
        lists = [api.pages(path) for path in ("/gallery", "/identities")]
        return answers, lists, api.ok("GET", "/keys"), api.get("/gallery/2/thumbnail").content

    with serve() as api:
        for person in range(29):
            api.enrol(f"p{person}", crops(person, MODALITY_SETS[person % 7]), camera="gate")
        api.ok("DELETE", "/identities/p28")
        key = api.ok("POST", "/keys", json={"name": "desk", "roles": ["search"]})["key"]
        before = everything(api)
    assert "Copied 28 sightings" in invoke("copy-to-postgres", url, data=data).stdout
    with replica() as api:
        assert everything(api) == before
        assert len(api.pages("/audit", action="enrol")) == 29
        assert api.get("/status", headers=bearer(key)).is_success
        assert api.enrol("next", crops(0))["id"] == 30
    assert "used already" in invoke("copy-to-postgres", url, data=data).stderr


def test_pgvector_agrees_with_exact_search_under_filters(replica, url):
    rng = np.random.default_rng(0)
    owners = rng.permutation([0] * 1500 + [*range(1, 901)] * 5)
    vectors = units(low_rank(rng, 901)[owners] + 0.7 * low_rank(rng, len(owners)))
    rows = [(f"p{o}", f"c{n % 50}", Descriptor(("rgb",), vectors[n])) for n, o in enumerate(owners)]
    fill({"database_url": url}, rows)
    with replica() as exact, replica(index="pgvector") as graph:
        for within in ({}, {"camera": "c3"}, {"since": "1970-01-01T00:10Z"}):
            found = [
                [set(api.ranked(sighting=n, **within)) for api in (exact, graph)]
                for n in range(1, 41)
            ]
            assert all(len(theirs) == 10 for _, theirs in found)
            assert np.mean([len(ours & theirs) for ours, theirs in found]) >= 9.8


@pytest.mark.parametrize("index", ["faiss", "pgvector"])
def test_no_acknowledged_write_is_lost_to_a_kill_a_restart_or_a_promotion(
    postgres, tmp_path, index
):
    writers = [Writer(number) for number in range(4)]

    def under_load(replicas, failure):
        acknowledged = sum(writer.acknowledged for writer in writers)
        with ThreadPoolExecutor(len(writers)) as pool:
            running = [
                pool.submit(writer.write_until_failure, replicas[n % len(replicas)])
                for n, writer in enumerate(writers)
            ]
            while sum(writer.acknowledged for writer in writers) < acknowledged + 30:
                assert not any(each.done() for each in running)
                time.sleep(0.01)
            failure()
            for each in running:
                each.result()

    def check(api):
        ready(api)
        stored = {each["identity"]: each["sighting_count"] for each in api.pages("/identities")}
        for writer in writers:
            writer.check(stored)
        assert set(api.ranked(crops(0), k=1000)) == set(stored)

    with ExitStack() as stack:
        primary = stack.enter_context(Postgres(postgres.programs / "pg_ctl"))
        standby = stack.enter_context(Postgres(postgres.programs / "pg_ctl", standby_of=primary))
        url = primary.url("postgres").replace("/postgres", f",127.0.0.1:{standby.port}/postgres")
        one, other = (
            stack.enter_context(forked(tmp_path / name, database_url=url, index=index, model=FAST))
            for name in "ab"
        )
        under_load([one, other], primary.crash)
        refusal(one.post("/query", files=crops(0)), 503, "store_unavailable")
        assert (one.get("/readyz").status_code, one.get("/healthz").status_code) == (503, 200)
        primary.settings.append("synchronous_standby_names=walreceiver")
        primary.start()
        check(one)
        check(other)
        under_load([one], one.process.kill)
        check(other)
        under_load([other], primary.crash)
        standby.run("pg_ctl", "promote")
        check(other)


def test_the_load_balancer_goes_on_when_a_replica_dies(tmp_path, url, program):
    with ExitStack() as stack:
        start = partial(forked, database_url=url, model=FAST)
        one, two = (stack.enter_context(start(tmp_path / name)) for name in "ab")
        port, config = free_port(), Path(__file__).parents[2] / "deploy/haproxy.cfg"
        places = zip(("REPLICA_ONE", "REPLICA_TWO"), (one, two), strict=True)
        variables = {name: api.base_url.netloc.decode() for name, api in places}
        variables["LISTEN"] = f"127.0.0.1:{port}"
        balancer = subprocess.Popen([program("haproxy"), "-db", "-f", config], env=variables)
        stack.enter_context(balancer)
        stack.callback(balancer.kill)
        client = stack.enter_context(Client(f"127.0.0.1:{port}", KEY))
        for person in range(10):
            if person == 5:
                one.process.kill()
            client.enrol(f"a/{person}", rgb=crop(person))
            assert client.identity(f"a/{person}").sighting_count == 1


def test_start_up_names_what_is_wrong_and_never_the_password(postgres, data):
    url = postgres.url("missing").replace("trispectra@", "trispectra:hunter2@")
    assert "ADMIN_KEY" in invoke("serve", port=0, data=data, database_url=url).stderr
    result = run_command("serve", port=0, data=data, database_url=url, admin_key=KEY)
    assert 'database "missing" does not exist' in result.stderr
    assert (len(result.stderr.splitlines()), "hunter2" in result.stderr) == (1, False)
