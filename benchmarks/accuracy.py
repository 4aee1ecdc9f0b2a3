"""The model card's figures.

python -m benchmarks.accuracy MARKET PKU MSRS_PAIRS

PKU holds a folder for each of PKU-Reid's odd identities, and MSRS_PAIRS is `msrs_pairs`'s output.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import cpu_count

from benchmarks.bench import table
from benchmarks.verdicts import rates
from trispectra_models.bundle import DEFAULT, Bundle
from trispectra_models.embedder import Embedder, cpu_encoder
from trispectra_models.metrics import Figures, judge
from trispectra_models.modalities import MODALITIES, MODALITY_SETS, set_name
from trispectra_training.datasets import read_dataset
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Protocol, Trial
from trispectra_training.evaluation.descriptors import Describer
from trispectra_training.evaluation.scoring import labels, score_protocol, score_rows, trial_views

RGB, NI, TI = ((each,) for each in MODALITIES)


def describing(bundle, graph="cpu", simulated=("ni", "ti")):
    embedder = Embedder(bundle, lambda each: cpu_encoder(bundle.path / getattr(each, graph)))
    reader = CropReader(bundle.manifest.size, simulated=simulated)
    return Describer(embedder, reader, workers=cpu_count())


def across_cameras(folder):
    records = read_dataset(folder).train
    sides = ([each for each in records if each.camera == camera] for camera in ("01", "02"))
    return Protocol("camera 01 asks camera 02", [Trial(*sides)])


def shown(figures):
    return f"{figures.mean_ap:.1f} / {figures.cmc[0]:.1f}"


def mixed(describer, protocol, query):
    """mAP where each enrolled sighting has a random set: by raw cosine, by score, and centred."""
    (trial,), rng = protocol.trials, np.random.default_rng(0)
    queries = describer.prepare(describer.views(trial.queries, query))
    gallery = describer.prepare((each, MODALITY_SETS[rng.integers(7)]) for each in trial.gallery)
    bundle, owners, figures = describer.bundle, labels(gallery).identity, []
    raw = replace(bundle, manifest=bundle.manifest.model_copy(update={"calibration": {}}))
    for describer.bundle, centred in ((raw, False), (bundle, False), (bundle, True)):
        outcomes = [
            judge(scores[scores > -np.inf], (owners == record.identity)[scores > -np.inf])
            for (record, _), scores in score_rows(describer, protocol, queries, gallery, centred)
        ]
        figures.append(f"{Figures.of(list(filter(None, outcomes))).mean_ap:.1f}")
    return figures


def main(market, pku, msrs, model=DEFAULT):
    bundle = Bundle.open(model)
    served, real = describing(bundle), describing(bundle, simulated=())
    market, pku, msrs = (
        read_dataset(market).protocols[0],
        across_cameras(pku),
        read_dataset(msrs).protocols[0],
    )
    tests = {
        "Market-1501": (served, market, (RGB, RGB)),
        "Market-1501, the fp16 graph on the CPU": (describing(bundle, "cuda"), market, (RGB, RGB)),
        "Market-1501, simulated NI asks RGB": (served, market, (NI, RGB)),
        "Market-1501, simulated TI asks RGB": (served, market, (TI, RGB)),
        "PKU-Reid": (served, pku, (RGB, RGB)),
        "MSRS, real thermal asks RGB": (real, msrs, (TI, RGB)),
        "MSRS, RGB asks real thermal": (real, msrs, (RGB, TI)),
    }
    rows = [
        (name, *(shown(score_protocol(*test, centred=each)) for each in (False, True)))
        for name, test in tests.items()
    ]
    print(table(("mAP / rank-1", "Raw", "Centred"), *rows), end="\n\n", flush=True)

    (whole,) = market.trials
    fifth = [
        [r for r in side if int(r.identity) % 5 == 1] for side in (whole.queries, whole.gallery)
    ]
    rows = [
        (f"{name}, {set_name(query)} asks", *mixed(served, protocol, query))
        for name, protocol in (("Market-1501", Protocol("", [Trial(*fifth)])), ("PKU-Reid", pku))
        for query in (RGB, NI, TI, MODALITIES)
    ]
    print(table(("Mixed gallery, mAP", "Cosine", "Score", "Score, centred"), *rows), end="\n\n")

    people = Trial(whole.queries, [each for each in whole.gallery if each.identity != "0000"])
    stretches = [[], []]
    for record in (each for each in msrs.trials[0].gallery if "ti" in each.paths):
        stretches[int(record.identity[:5]) // 400 % 2].append(record)
    trials = {
        "PKU-Reid": (served, pku.trials[0], (RGB, RGB), (1, 5, 19)),
        "PKU-Reid, simulated NI asks RGB": (served, pku.trials[0], (NI, RGB), (1, 5, 19)),
        "PKU-Reid, all three, simulated": (served, pku.trials[0], (MODALITIES,) * 2, (1, 5, 19)),
        "Market-1501": (served, people, (RGB, RGB), (1, 5, 19, 375)),
        "Market-1501, simulated NI asks RGB": (served, people, (NI, RGB), (1, 5, 19, 375)),
        "MSRS, real thermal, other scenes ask": (real, Trial(*stretches), (TI, TI), (1, 5, 19)),
        "MSRS, RGB asks real thermal": (real, msrs.trials[0], (RGB, TI), (1, 5, 19)),
    }
    rows = []
    for name, (describer, trial, sets, counts) in trials.items():
        views = trial_views(describer, trial, sets)
        found = [rates(describer, *views, n, draws=10 if n > 100 else 100) for n in counts]
        cells = [f"{a:.1f} / {b:.0f}".replace("nan", "-") for a, b in found]
        rows.append((name, *cells, *[""] * (4 - len(cells))))
    print(table(("Identities enrolled", 1, 5, 19, 375), *rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
