"""A real PostgreSQL server on loopback, which a test may stop, restart or fail over."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg

# PostgreSQL refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, pg_ctl, *, standby_of=None, settings=()):
        self.programs, self.port = Path(pg_ctl).resolve().parent, free_port()
        self.folder, self.numbers = Path(tempfile.mkdtemp(prefix="postgres-")), count()
        self.settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", *settings]
        if USER:
            shutil.chown(self.folder, USER)
        if standby_of:
            self.run("pg_basebackup", "-d", standby_of.url("postgres"), "-R", "--checkpoint=fast")
        else:
            self.run("initdb", "-U", "trispectra", "-A", "trust", "-E", "UTF8", "--no-sync")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        result = subprocess.run(command, user=USER, cwd=self.folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    def start(self):
        options = " ".join(f"-c {each}" for each in (f"port={self.port}", *self.settings))
        self.run("pg_ctl", "start", "-l", self.folder / "log", "-o", options)

    def crash(self):
        self.run("pg_ctl", "stop", "-m", "immediate")

    def url(self, name):
        return f"postgresql://trispectra@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"gallery{next(self.numbers)}"
        execute(self.url("postgres"), f"CREATE DATABASE {name} STRATEGY file_copy")
        return self.url(name)

    def drop_database(self, url):
        execute(self.url("postgres"), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None
