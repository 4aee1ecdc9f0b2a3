"""PostgreSQL as it is run: behind a pooler, with timeouts, and sometimes frozen."""

import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import psycopg
import pytest
from sqlalchemy import event, text

from tests.descriptors import fill, low_rank
from tests.figures import crops
from tests.postgres import USER, execute, free_port
from tests.serving import eventually, forked, in_thread, refusal
from trispectra.domain.filters import Filter
from trispectra.gallery.connection import GalleryConnection
from trispectra.process.settings import Settings
from trispectra.search.candidates import Search, Want
from trispectra.search.headcount import Headcount
from trispectra.search.pgvector import vector_tables
from trispectra.search.pgvector.table import Table, prepare, walk_together
from trispectra.search.ranking import rank
from trispectra_models.embedder import Descriptor
from trispectra_models.errors import SetupError
from trispectra_models.modalities import MODALITIES, MODALITY_SETS

RGB = ("rgb",)


@contextmanager
def pooled(pgbouncer, server, url):
    port, file = free_port(), server.folder / "pgbouncer.ini"
    file.write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port} user=trispectra\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\n"
        # As if each transaction met another session.
        "server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
    )

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([pgbouncer, "-q", file], user=USER, cwd=server.folder) as process:
        try:
            eventually(listening)
            yield url.replace(f":{server.port}/", f":{port}/")
        finally:
            process.kill()


@pytest.mark.parametrize("index", ["faiss", "pgvector"])
def test_it_works_behind_transaction_pooling(postgres, new_database, program, data, index):
    with (
        pooled(program("pgbouncer"), postgres, new_database()) as url,
        in_thread(data, database_url=url, index=index) as api,
    ):
        api.enrol_people(8)
        assert [api.ranked(crops(n))[0] for n in range(8)] == [f"p{n}" for n in range(8)]
        api.ok("DELETE", "/identities/p0")
        assert len(api.pages("/audit", action="search")) == 8


def test_an_erasures_dead_rows_are_vacuumed(new_database, data, monkeypatch):
    monkeypatch.setattr("trispectra.operations.service._VACUUM_SECONDS", 0.2)
    url = new_database()
    with in_thread(data, database_url=url, index="pgvector") as api:
        api.enrol_people(2)
        api.ok("DELETE", "/identities/p0")
        done = "SELECT relname FROM pg_stat_user_tables WHERE vacuum_count > 0 AND n_dead_tup = 0"
        wanted = {("seals",), ("identities",), ("sightings",), ("crops",), ("vectors_rgb",)}
        eventually(lambda: wanted <= set(execute(url, done)))


@pytest.mark.parametrize(("version", "waits"), [("0.8.3", True), ("0.8.4", False)])
def test_an_older_pgvectors_graph_takes_no_insert_during_a_vacuum(
    new_database, data, version, waits
):
    url = new_database()
    execute(url, "CREATE EXTENSION vector")
    execute(url, f"UPDATE pg_extension SET extversion = '{version}' WHERE extname = 'vector'")
    with in_thread(data, database_url=url, index="pgvector") as api, ThreadPoolExecutor() as pool:
        api.enrol_people(2)
        api.ok("DELETE", "/identities/p0")
        with psycopg.connect(url) as vacuum:
            vacuum.execute("LOCK TABLE vectors_rgb IN SHARE UPDATE EXCLUSIVE MODE")  # As it does.
            enrolling = pool.submit(api.enrol, "new", crops(2))
            blocked = "SELECT 1 FROM pg_locks WHERE NOT granted"
            eventually(lambda: enrolling.done() or execute(url, blocked))
            assert enrolling.done() != waits
        assert enrolling.result()["identity"] == api.ranked(crops(2))[0] == "new"


@pytest.fixture(scope="module")
def graph(postgres, tmp_path_factory):
    """A connection, and the adapted vectors of a probe and then of the sightings."""
    place = {"data": tmp_path_factory.mktemp("graph"), "database_url": postgres.new_database()}
    vectors = low_rank(np.random.default_rng(0), 301)
    fill(place, [(f"p{n}", "c", Descriptor(RGB, each)) for n, each in enumerate(vectors[1:])])
    with GalleryConnection.open(Settings(**place)) as connection:
        with connection.writing() as tx:
            vector_tables.create(tx.db, scorer := connection.scorer())
        yield connection.db, scorer.adapt(vectors, RGB, ["c"] * len(vectors))


@pytest.mark.parametrize(
    ("passing", "camera", "walks"), [(0, None, 1), (5, None, 1), (100, None, 2), (5, "c", 0)]
)
def test_under_a_floor_a_graph_is_walked_narrowly_unless_many_rows_pass(
    graph, passing, camera, walks
):
    db, adapted = graph
    cosines, fetched = adapted[1:] @ adapted[0], []
    best = np.argsort(-cosines)
    floor = float(cosines[best[passing - 1 : passing + 1]].mean()) if passing else 0.99
    search = Search(None, 200, Filter((camera,) if camera else ()))
    with db.begin():
        prepare(db)
        event.listen(db, "before_execute", note := lambda *call: fetched.append(call[3]))
        (found,) = Table(db, RGB, Headcount()).search(adapted[:1], [Want(search, 200, floor)])
        event.remove(db, "before_execute", note)
    assert sorted(found.ids) == sorted(best[:passing] + 1)
    sizes = [size for values in fetched if (size := values.get("fetch_rgb"))]
    assert len(sizes) == walks
    assert all(size <= 100 for size in sizes[:1])


def test_a_walk_that_finds_no_row_widens(graph):
    """A scan gives up among erased rows, which stay in the graph until a vacuum."""
    db, adapted = graph
    cosines, rows = adapted[1:] @ adapted[0], []
    best = np.argsort(-cosines) + 1
    floor = float(cosines[best[297:299] - 1].mean())
    with db.begin() as erasing:
        db.execute(
            text("DELETE FROM vectors_rgb WHERE id = ANY(:ids)"), {"ids": best[:296].tolist()}
        )
        prepare(db)
        db.exec_driver_sql("SET LOCAL hnsw.iterative_scan = off; SET LOCAL enable_sort = off")
        want = Want(Search(None, 10), 10, floor)
        event.listen(db, "after_execute", note := lambda *call: rows.append(call[-1].rowcount))
        (found,) = Table(db, RGB, Headcount()).search(adapted[:1], [want])
        event.remove(db, "after_execute", note)
        erasing.rollback()
    assert rows[0] == 0
    assert sorted(found.ids) == sorted(best[296:298])


def test_the_other_sets_are_walked_in_one_statement(new_database, data):
    place, rng = {"data": data, "database_url": new_database()}, np.random.default_rng(0)
    with GalleryConnection.open(Settings(**place), create=True) as connection:
        layout = connection.bundle.layout
        outputs = np.tile(low_rank(rng, 421, 256), layout.size(MODALITIES) // 256)
        sets = [MODALITY_SETS[n % 7] for n in range(len(outputs))]
        query, *made = map(Descriptor, sets, map(layout.descriptors, outputs, sets))
        fill(place, [(f"p{n}", None, each) for n, each in enumerate(made)])
        with connection.writing() as tx:
            vector_tables.create(db := tx.db, scorer := connection.scorer())
            prepare(db)
            tables = {each: Table(db, each, Headcount()) for each in MODALITY_SETS}
            searches, statements = [Search(query, 10)], []
            rank(scorer, tables, searches)  # It counts their identities.
            event.listen(db, "before_execute", lambda *call: statements.append(call[1]))
            (in_turn,), before = rank(scorer, tables, searches), len(statements)
            statements.clear()
            (together,) = rank(scorer, tables, searches, partial(walk_together, db, tables))
            assert len(statements) == before - 5
    assert together.matches == in_turn.matches
    assert len({hits[0].modalities for hits in together.matches.values()}) > 2


def test_versions_that_are_too_old_are_refused_by_name(new_database, data, monkeypatch):
    url = new_database()
    execute(url, "CREATE EXTENSION vector")
    execute(url, "UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'")
    settings = {"database_url": url, "index": "pgvector"}
    with pytest.raises(SetupError, match=r"pgvector 0\.7\.4"), in_thread(data, **settings):
        pass
    monkeypatch.setattr("trispectra.storage.databases.postgres._OLDEST_SERVER", 99)
    with pytest.raises(SetupError, match="needs 99 or later"), in_thread(data, **settings):
        pass


def test_a_timeout_is_not_called_a_lost_database(new_database, data):
    url = new_database()
    with (
        in_thread(data, database_url=f"{url}?options=-clock_timeout%3D50") as api,
        psycopg.connect(url) as other,
    ):
        other.execute("LOCK TABLE changes IN EXCLUSIVE MODE")
        reply = api.post("/gallery", files=crops(0), data={"identity": "v"})
        assert refusal(reply, 503, "store_unavailable").startswith("cannot use the database")


def test_a_frozen_database_gives_503_and_does_not_hold_up_sigterm(new_database, data):
    url = new_database()
    with forked(data, database_url=url) as api:
        own = "application_name = 'trispectra' AND datname = current_database()"
        ((backend,),) = execute(url, f"SELECT pid FROM pg_stat_activity WHERE {own}")
        os.kill(backend, signal.SIGSTOP)
        try:
            asked = api.post("/query", files=crops(0))
            refusal(asked, 503, "store_unavailable", "not answering")
            api.process.terminate()
            assert api.process.wait(60) == 0
        finally:
            os.kill(backend, signal.SIGCONT)
