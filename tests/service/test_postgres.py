"""PostgreSQL as it is run: behind a pooler, with timeouts, and sometimes frozen."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager

import psycopg
import pytest

from tests.figures import crops
from tests.postgres import USER, execute, free_port
from tests.serving import eventually, in_process, in_thread, refusal
from trispectra_models.errors import SetupError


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
def test_it_works_behind_transaction_pooling(postgres, program, data, index):
    with (
        pooled(program("pgbouncer"), postgres, postgres.new_database()) as url,
        in_thread(data, database_url=url, index=index) as api,
    ):
        api.enrol_people(8)
        assert [api.ranked(crops(n))[0] for n in range(8)] == [f"p{n}" for n in range(8)]
        api.ok("DELETE", "/identities/p0")
        assert len(api.pages("/audit", action="search")) == 8


def test_an_erasures_dead_rows_are_vacuumed(postgres, data, monkeypatch):
    monkeypatch.setattr("trispectra.operations.service._VACUUM_SECONDS", 0.2)
    url = postgres.new_database()
    with in_thread(data, database_url=url, index="pgvector") as api:
        api.enrol_people(2)
        api.ok("DELETE", "/identities/p0")
        done = "SELECT relname FROM pg_stat_user_tables WHERE vacuum_count > 0 AND n_dead_tup = 0"
        wanted = {("seals",), ("identities",), ("sightings",), ("crops",), ("vectors_rgb",)}
        eventually(lambda: wanted <= set(execute(url, done)))


def test_versions_that_are_too_old_are_refused_by_name(postgres, data, monkeypatch):
    url = postgres.new_database()
    execute(url, "CREATE EXTENSION vector")
    execute(url, "UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'")
    settings = {"database_url": url, "index": "pgvector"}
    with pytest.raises(SetupError, match=r"pgvector 0\.7\.4"), in_thread(data, **settings):
        pass
    monkeypatch.setattr("trispectra.storage.databases.postgres._OLDEST_SERVER", 99)
    with pytest.raises(SetupError, match="needs 99 or later"), in_thread(data, **settings):
        pass


def test_a_timeout_is_not_called_a_lost_database(postgres, data):
    url = postgres.new_database()
    with (
        in_thread(data, database_url=f"{url}?options=-clock_timeout%3D50") as api,
        psycopg.connect(url) as other,
    ):
        other.execute("LOCK TABLE changes IN EXCLUSIVE MODE")
        reply = api.post("/gallery", files=crops(0), data={"identity": "v"})
        assert refusal(reply, 503, "store_unavailable").startswith("cannot use the database")


def test_a_frozen_database_gives_503_and_does_not_hold_up_sigterm(postgres, data):
    url = postgres.new_database()
    with in_process(data, database_url=url) as api:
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
