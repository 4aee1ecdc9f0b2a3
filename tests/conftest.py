import os
import shutil
from functools import partial

import pytest
from hypothesis import settings

from tests.serving import in_process, in_thread

# Training is reproducible only at a fixed number of threads, here and in child processes.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=4, help="rounds of the kill test")


@pytest.fixture(autouse=True)
def _no_inherited_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TRISPECTRA_")]:
        monkeypatch.delenv(name)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], scope="session")
def device(request):
    """Whatever serves runs on the CPU, and under `pytest -m gpu` on CUDA."""
    return request.param


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def serve(data, device):
    return partial(in_thread, data, device=device)


@pytest.fixture
def spawn(data, device):
    return partial(in_process, data, device=device)


@pytest.fixture
def api(serve):
    with serve() as api:
        yield api


@pytest.fixture(scope="module")
def empty_api(tmp_path_factory, device):
    """One server for the tests of a module that store nothing."""
    with in_thread(tmp_path_factory.mktemp("empty") / "data", device=device) as api:
        yield api


@pytest.fixture
def program():
    """Find a program that a test needs. CI installs them all, so there it never skips."""

    def find(*names):
        found = next(filter(None, map(shutil.which, names)), None)
        if found is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
        return found

    return find
