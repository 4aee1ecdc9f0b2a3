"""The model card's accuracy figures.

python -m benchmarks.accuracy SETS [default|fast|FOLDER ...]

SETS is the folder that `scripts.prepare_data` wrote.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.bench import table
from benchmarks.described import describing, protocol
from trispectra_models.brute_force import judge_rows
from trispectra_models.bundle import SHIPPED, Bundle, locate
from trispectra_models.metrics import Figures
from trispectra_models.modalities import MODALITIES, MODALITY_SETS, set_name
from trispectra_training.datasets.records import Protocol, Trial
from trispectra_training.evaluation.descriptors import read_view
from trispectra_training.evaluation.scoring import labels, score_protocol, score_rows

RGB, NI, TI = ((each,) for each in MODALITIES)
ROWS = {
    "Market-1501": ("test/market1501", RGB, RGB),
    "Market-1501, simulated NI asks RGB": ("test/market1501", NI, RGB),
    "Market-1501, simulated TI asks RGB": ("test/market1501", TI, RGB),
    "PKU-Reid, odd identities": ("test/pku-odd", RGB, RGB),
    "PRID": ("test/prid", RGB, RGB),
    "MSRS, real thermal asks RGB": ("test/msrs", TI, RGB),
    "MSRS, RGB asks real thermal": ("test/msrs", RGB, TI),
    "GRID (validation)": ("validation/grid", RGB, RGB),
    "M3SVD, real thermal asks thermal (validation)": ("validation/m3svd", TI, TI),
    "KAIST, real thermal asks RGB (validation)": ("validation/kaist", TI, RGB),
}


def shown(figures):
    return f"{figures.mean_ap:.1f} / {figures.cmc[0]:.1f}"


def accuracy(bundle, sets):
    figures = []
    for name, (folder, *pair) in ROWS.items():
        describer = describing(bundle, sets, ("ni", "ti") if "simulated" in name else ())
        figures.append(shown(score_protocol(describer, protocol(sets / folder), pair)))
    return figures


def quantisation(bundle, sets):
    """mAP in INT8 and then in fp16, on a tenth of Market-1501's test identities and on PKU-Reid."""
    (whole,) = protocol(sets / "test/market1501").trials
    tenth = [
        [r for r in side if int(r.identity) % 10 == 1] for side in (whole.queries, whole.gallery)
    ]
    describers = [describing(bundle, sets, graph=graph) for graph in ("cpu", "cuda")]
    return [
        ", ".join(f"{score_protocol(d, each, (RGB, RGB)).mean_ap:.1f}" for d in describers)
        for each in (Protocol("", [Trial(*tenth)]), protocol(sets / "test/pku-odd"))
    ]


def mixed(describer, test, query):
    """mAP where each enrolled sighting has a random set: by raw cosine, and by score."""
    (trial,), rng = test.trials, np.random.default_rng(0)
    queries = describer.prepare(describer.views(trial.queries, query))
    gallery = describer.prepare((each, MODALITY_SETS[rng.integers(7)]) for each in trial.gallery)
    bundle, figures = describer.bundle, []
    true = labels(queries).upright().identity == labels(gallery).identity
    raw = replace(bundle, manifest=bundle.manifest.model_copy(update={"calibration": {}}))
    for describer.bundle in (raw, bundle):
        scores = np.stack([row for _, row in score_rows(describer, test, queries, gallery)])
        figures.append(f"{Figures.of(judge_rows(scores, true)).mean_ap:.1f}")
    return ", ".join(figures)


def polarity_and_time(bundle, sets):
    """The lowest cosine of a real thermal crop with its negative, and a lone crop's time."""
    describer = describing(bundle, sets, simulated=())
    views = describer.views(protocol(sets / "test/msrs").trials[0].gallery, TI)
    cosines, times = [], []
    for (crop,) in (read_view(describer.reader, view)["ti"] for view in views):
        started = time.perf_counter()
        (white,) = describer.embedder.embed([{"ti": [crop]}])
        times.append(time.perf_counter() - started)
        cosines.append(white.vector @ describer.embedder.embed([{"ti": [255 - crop]}])[0].vector)
    return f"{min(cosines):.3f}", f"{1000 * np.median(times):.2f}"


def main(sets, *models):
    bundles = [Bundle.open(locate(each)) for each in models or map(Path, SHIPPED)]

    def show(title, names, measure):
        columns = [measure(bundle, sets) for bundle in bundles]
        header = title, *(bundle.label for bundle in bundles)
        print(table(header, *zip(names, *columns, strict=True)), end="\n\n", flush=True)

    show("mAP / rank-1", ROWS, accuracy)
    show("mAP in INT8, in fp16", ("A tenth of Market-1501", "PKU-Reid"), quantisation)
    pku, asking = protocol(sets / "test/pku-odd"), (RGB, NI, TI, MODALITIES)
    show(
        "Mixed gallery: mAP by cosine, by score",
        [f"{set_name(each)} asks" for each in asking],
        lambda bundle, sets: [mixed(describing(bundle, sets), pku, each) for each in asking],
    )
    show("", ("Lowest cosine of black-hot with white-hot", "ms a crop"), polarity_and_time)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
