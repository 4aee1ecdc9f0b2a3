"""Serve each shipped model, enrol PRID's gallery over HTTP and query it.

python -m benchmarks.over_http SETS
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.bench import table
from benchmarks.described import protocol
from tests.serving import in_process
from trispectra_models.bundle import SHIPPED


def rgb(record):
    return {"rgb": record.paths["rgb"].read_bytes()}


def serve_and_ask(model, trial):
    with (
        tempfile.TemporaryDirectory() as folder,
        in_process(Path(folder, "data"), model=model) as api,
    ):
        started = time.perf_counter()
        for each in trial.gallery:
            api.enrol(each.identity, rgb(each), camera=each.camera)
        enrolled = time.perf_counter()
        answers = [api.ask(rgb(each), k=10) for each in trial.queries]
        asked = time.perf_counter()
        named = [api.ask(rgb(each), k=10, source_camera=each.camera) for each in trial.queries]

    def shares(replies):
        ranked = [[match["identity"] for match in each["matches"]] for each in replies]
        hits = np.array(ranked) == np.array([[each.identity] for each in trial.queries])
        matched = hits[:, 0] & [each["verdict"] == "match" for each in replies]
        return " / ".join(f"{100 * each.mean():.0f}" for each in (hits[:, 0], hits.any(1), matched))

    enrolling = 1000 * (enrolled - started) / len(trial.gallery)
    asking = 1000 * (asked - enrolled) / len(trial.queries)
    return shares(answers), shares(named), f"{enrolling:.1f}", f"{asking:.1f}"


if __name__ == "__main__":
    first = protocol(Path(sys.argv[1], "test/prid")).trials[0]
    header = "", "Rank-1 / rank-10 / matched", "With source_camera", "ms to enrol", "ms to query"
    print(table(header, *((name, *serve_and_ask(name, first)) for name in SHIPPED)))
