"""Market-1501's gallery: against the peers, and where a query's time goes."""

import re
import time
from contextlib import ExitStack

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.bench import table
from benchmarks.load import forms, in_turns, measure, p99_during_rebuild
from benchmarks.peers import Ours, stock
from trispectra.gallery import names
from trispectra.gallery.connection import GalleryConnection
from trispectra.process.settings import Settings
from trispectra.search.faiss.index import Sizes
from trispectra.storage import descriptors

PEERS = {
    "osnet_x0_25": ("The stock stack: OSNet x0.25", "75.0 / 91.2, published"),
    "ours": ("The stock stack with our model in fp32", "as ours"),
    "torch": ("The same with OSNet x1.0 in PyTorch", "82.6 / 94.2, published"),
}
OURS = "Trispectra", "[model card](../models/trispectra_models/MODEL_CARD.md#accuracy)"


def run(bench):
    count = len(bench.trial.gallery)
    with ExitStack() as stack:
        ours = stack.enter_context(bench.ours(bench.copy_of_small()))
        apis = {OURS: ours} | {
            label: stack.enter_context(stock(bench, model, count)) for model, label in PEERS.items()
        }
        many, one = (in_turns(apis, "/query", bench.crops, clients) for clients in (8, 1))
        three = in_turns({0: ours}, "/query", bench.triples, 1, seconds=1)[0]
        answers, stages = _stages(ours, bench, count)
        enrolling = in_turns(apis, "/gallery", bench.crops, 8, seconds=0.8)
    slowdown = _while_growing(bench)
    same, peer = _same_as_exact(bench, bench.copy_of_small(), answers), PEERS["osnet_x0_25"]
    rows = [
        (*name, f"{many[name].rate:.0f}", f"{one[name].ms():.1f} ms", f"{enrolling[name].rate:.0f}")
        for name in apis
    ]
    header = "", "Market-1501 mAP / rank-1", "Queries/s", "Median query, one client", "Enrolments/s"
    ratios = table(
        ("Ratio", "Measured", "Goal"),
        ("Queries/s, to the stock stack", f"{many[OURS].rate / many[peer].rate:.2f}", "2 or more"),
        ("Median query, to the stock stack", f"{one[OURS].ms() / one[peer].ms():.2f}", "under 1"),
        (
            "Enrolments/s, to the stock stack",
            f"{enrolling[OURS].rate / enrolling[peer].rate:.2f}",
            "1.5 or more",
        ),
        ("Three modalities' time, to one's", f"{three.ms() / one[OURS].ms():.2f}", "3 or less"),
        (
            "p99 while the gallery grows and is first compressed, to quiet",
            f"{slowdown:.2f}",
            "3 or less",
        ),
        ("Answers ranked as by brute force", f"{same:.4f}", ""),
    )
    return f"{table(header, *rows)}\n\n{ratios}\n\n{stages}"


def _while_growing(bench):
    first = bench.trial.gallery[: Sizes().large_gallery - 150]
    with bench.ours("growing") as api:
        bench.enrol(api, first)
        return p99_during_rebuild(api, bench.crops, forms(api, "/gallery", bench.crops[:250]))


def _same_as_exact(bench, name, answers):
    """The share of answers that have the ten identities of brute force, in its order."""
    with (
        GalleryConnection.open(Settings(data=bench.folder / name)) as connection,
        connection.reading() as db,
    ):
        scorer, ((rgb, entries, vectors),) = (
            connection.scorer(),
            descriptors.by_set(db.execute(descriptors.SEALED).all()),
        )
        owners = np.array([entry[1] for entry in entries])
        named = names.look_up(db, set(owners.tolist()))
    queries = scorer.adapt(np.stack([each.vector for each in bench.describe(bench.crops)]), rgb)
    enrolled = scorer.adapt(vectors, rgb, descriptors.cameras_of(entries))
    enrolled = enrolled.astype(np.float16)  # As an exact index keeps them.
    exact = [
        [named[identity] for identity in dict.fromkeys(ranked.tolist())][:10]
        for ranked in owners[np.argsort(-(queries @ enrolled.T))]
    ]
    found = [[match["identity"] for match in answer["matches"]] for answer in answers]
    return np.mean([one == other for one, other in zip(found, exact, strict=True)])


def _stages(api, bench, count):
    def totals():
        text = api.get("/metrics").text
        found = re.findall(r'stage_seconds_sum\{stage="(\w+)"\} (\S+)', text)
        return {stage: float(seconds) for stage, seconds in found}

    before, run = totals(), measure(api, forms(api, "/query", bench.crops), 1)
    spent = {s: 1000 * (total - before[s]) / len(bench.crops) for s, total in totals().items()}
    operations, bandwidth, speed = _model_operations(), *_machine()
    scanned, in_stages = count * 512 * 2, spent["embed"] + spent["search"] + spent["store"]
    return run.bodies(), table(
        ("A lone query's time", "ms", "Floor"),
        ("Decoding and resizing", f"{spent['decode']:.2f}", ""),
        (
            "The model",
            f"{spent['model']:.2f}",
            f"{1000 * operations / speed:.2f} ms in fp32 ({operations / 1e6:.0f} MFLOP at one "
            f"core's {speed / 1e9:.0f} GFLOP/s), and about a quarter of that in INT8 with VNNI",
        ),
        (
            "Search and ranking",
            f"{spent['search']:.2f}",
            f"An exact scan would take {1000 * scanned / bandwidth:.2f} ms from main memory "
            f"({scanned / 1e6:.0f} MB at {bandwidth / 1e9:.0f} GB/s)",
        ),
        ("Verdict, audit entry and its sync", f"{spent['store']:.2f}", ""),
        (
            "HTTP, the form, hand-overs between threads, the log, the client",
            f"{1000 * np.mean(run.latencies) - in_stages:.2f}",
            "",
        ),
    )


def _model_operations():
    model = Ours().eval()
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 3, *model.size))
    return counter.get_total_flops()


def _machine():
    """One core's bytes read, and floating-point operations, a second."""

    def best(job):
        times = []
        for _ in range(3):
            started = time.perf_counter()
            job()
            times.append(time.perf_counter() - started)
        return min(times)

    large, square = np.ones(1 << 27, np.float32), np.ones((1500, 1500), np.float32)
    with threadpool_limits(1):
        return large.nbytes / best(lambda: large @ large), 2 * 1500**3 / best(
            lambda: square @ square
        )
