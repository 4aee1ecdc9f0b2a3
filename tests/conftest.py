import gc
import os
import shutil
from contextlib import ExitStack
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from tests.postgres import Postgres, execute
from tests.serving import FAST, forked, in_thread
from trispectra_models.bundle import Bundle, fingerprint_in, shipped_as
from trispectra_models.runtime import cpu_session

# Training is reproducible only at a fixed number of threads, here and in child processes.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# The tests that install the project import little of what they install.
os.environ["PIP_COMPILE"] = "0"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def lacking(reason):
    """CI installs every program that a test needs, so there nothing skips."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=4, help="rounds of the kill test")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """A long test that came last would leave the other workers idle."""
    long = "test_manual", "test_packaging", "test_runs", "test_stateful"
    items.sort(key=lambda item: item.path.stem not in long)


def pytest_collection_finish():
    """Full collections would walk all that torch and the rest imported, for a tenth of the run."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def _no_inherited_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TRISPECTRA_")]:
        monkeypatch.delenv(name)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], scope="session")
def device(request):
    """Whatever serves runs on the CPU, and under `pytest -m gpu` on CUDA."""
    return request.param


class RememberingEncoder:
    """The tests send the same few figures again and again. The real graph encodes each once."""

    def __init__(self, session):
        self._session, self._features = session, {}

    def run(self, outputs, feed):
        keys = list(zip(map(hash, map(bytes, feed["crops"])), feed["modality"], strict=True))
        if new := [row for row, key in enumerate(keys) if key not in self._features]:
            (features,) = self._session.run(outputs, {name: feed[name][new] for name in feed})
            self._features.update(zip((keys[row] for row in new), features, strict=True))
        return [np.stack([self._features[key] for key in keys])]


@pytest.fixture(scope="session")
def shared_session():
    """Loading a graph is a third of a start, so all copies of a shipped bundle share theirs."""

    @cache
    def load(graph):
        opened = cpu_session(graph)
        return RememberingEncoder(opened) if graph.match("*.int8.onnx") else opened

    def session(graph):
        shipped = shipped_as(fingerprint_in(graph.parent))
        return load(shipped / graph.name) if shipped else cpu_session(graph)

    return session


@pytest.fixture
def data(tmp_path, request, monkeypatch, shared_session):
    """In this process `fast` stands in for `default`, unless the test is marked `default_model`."""
    monkeypatch.setattr("trispectra_models.embedder.cpu_session", shared_session)
    if not request.node.get_closest_marker("default_model"):
        monkeypatch.setattr("trispectra_models.bundle.DEFAULT", FAST)
    return tmp_path / "data"


def pytest_generate_tests(metafunc):
    """A test marked `contract` runs on every store."""
    if metafunc.definition.get_closest_marker("contract") and "store" in metafunc.fixturenames:
        metafunc.parametrize("store", ["sqlite", "postgres", "pgvector"], indirect=True)


@pytest.fixture(scope="session")
def postgres(program):
    """It shows nothing about durability: the tests that crash a server start their own."""
    with Postgres(program("pg_ctl"), settings=["fsync=off", "full_page_writes=off"]) as server:
        available = execute(server.url("postgres"), "SELECT name FROM pg_available_extensions")
        if ("vector",) not in available:
            lacking("the PostgreSQL on PATH has no pgvector")
        yield server


@pytest.fixture
def new_database(postgres):
    """Each is dropped with its test. Once its files have reached the disk, that takes longer."""
    with ExitStack() as made:

        def make():
            made.callback(postgres.drop_database, url := postgres.new_database())
            return url

        yield make


@pytest.fixture
def store(request):
    """Makes the settings of a new, empty store."""
    kind = getattr(request, "param", "sqlite")
    if kind == "sqlite":
        return dict
    make, index = request.getfixturevalue("new_database"), kind.replace("postgres", "faiss")
    return lambda: {"database_url": make(), "index": index}


@pytest.fixture
def place(store, device):
    return store() | {"device": device}


@pytest.fixture
def serve(data, place):
    return partial(in_thread, data, **place)


@pytest.fixture
def spawn(data, place):
    return partial(forked, data, **place)


@pytest.fixture
def api(serve):
    with serve() as api:
        yield api


@pytest.fixture(scope="module")
def empty_api(tmp_path_factory, device):
    """One server for the tests of a module that store nothing."""
    with in_thread(tmp_path_factory.mktemp("empty") / "data", model=FAST, device=device) as api:
        yield api


@pytest.fixture(scope="session")
def program():

    def find(*names):
        found = next(filter(None, map(shutil.which, names)), None)
        if found is None:
            lacking(f"{names[0]} is not installed")
        return found

    return find


@pytest.fixture
def other_bundle(tmp_path):
    """An older default, as it were: a shipped one with two blocks' places exchanged."""
    path = shutil.copytree(FAST, tmp_path / "other")
    manifest = Bundle.open(path).manifest
    shared, rgb, *rest = manifest.blocks
    return Bundle.write(path, manifest.model_copy(update={"blocks": [rgb, shared, *rest]}))


@pytest.fixture(scope="session")
def chromium(program):
    """The headless shell draws no window, and so costs less CPU."""
    return program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
