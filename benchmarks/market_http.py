"""Enrol Market-1501's gallery over HTTP, query it, restart, and query again."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

from benchmarks.load import bodies, resident_megabytes, send_all, wire
from tests.serving import in_process
from trispectra_training.datasets import read_dataset

CLIENTS = 8


def name(record):
    """Person and camera together, so that the protocol's exclusion drops exactly one match."""
    return f"{record.identity}/{record.camera}"


def form(api, path, record, **fields):
    return wire(api, "POST", path, files={"rgb": record.paths["rgb"].read_bytes()}, data=fields)


def query(api, records):
    requests = [form(api, "/query", record) for record in records]
    replies, _, rate = send_all(api, requests, CLIENTS)
    _, latencies, _ = send_all(api, requests[:1000], 1)
    ranked = [[match["identity"] for match in body["matches"]] for body in bodies(replies)]
    firsts = [
        next(each for each in names if each != name(record)).partition("/")[0] == record.identity
        for record, names in zip(records, ranked, strict=True)
    ]
    print(
        f"  rank-1 {100 * fmean(firsts):.1f}; {rate:.0f} queries/s with {CLIENTS} clients; "
        f"median {1000 * median(latencies):.1f} ms with one; {resident_megabytes(api):.0f} MB"
    )
    return ranked


def main(dataset):
    (trial,) = read_dataset(dataset).protocols[0].trials
    with tempfile.TemporaryDirectory() as folder:
        with in_process(Path(folder, "data")) as api:
            requests = [form(api, "/gallery", each, identity=name(each)) for each in trial.gallery]
            replies, _, rate = send_all(api, requests, CLIENTS)
            print(api.ok("GET", "/readyz"))
            print(f"Enrolled {len(bodies(replies))} sightings at {rate:.0f}/s")
            before = query(api, trial.queries)
        started = time.perf_counter()
        with in_process(Path(folder, "data")) as api:
            print(f"Restarted in {time.perf_counter() - started:.1f} s")
            after = query(api, trial.queries)
    print(f"{sum(map(list.__eq__, before, after))} of {len(before)} rankings are unchanged")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
