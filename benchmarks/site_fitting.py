"""Calibrate, fine-tune and re-embed on PKU-Reid's even identities, and score the odd ones.

python -m benchmarks.site_fitting SETS default|fast
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.accuracy import RGB, shown
from benchmarks.bench import table
from benchmarks.described import describing, protocol
from benchmarks.verdicts import rates
from tests.serving import KEY, in_process, run_command
from trispectra.gallery.connection import GalleryConnection
from trispectra.process.settings import Settings
from trispectra_models.metrics import Figures, judge
from trispectra_training.evaluation.scoring import labels, trial_views


def trispectra(*arguments, **settings):
    started, result = time.perf_counter(), run_command(*arguments, timeout=None, **settings)
    assert result.returncode == 0, result.stderr
    print(f"{arguments[0]} ({time.perf_counter() - started:.0f} s): {result.stdout}", flush=True)


def score(data, sets):
    """With the gallery's own bundle and adaptation, and no camera named."""
    with GalleryConnection.open(Settings(data=data)) as connection, connection.reading():
        scorer, describer = connection.scorer(), describing(connection.bundle, sets)
    (trial,) = protocol(sets / "test/pku-odd").trials
    queries, gallery = trial_views(describer, trial, (RGB, RGB))
    asking, held = (scorer.adapt(describer.vectors(each), RGB) for each in (queries, gallery))
    true = labels(queries).upright().identity == labels(gallery).identity
    figures = Figures.of(list(map(judge, asking @ held.T, true)))
    found = rates(describer, queries, gallery, 19, draws=60, scorer=scorer)
    return shown(figures), *(f"{each:.1f}%" for each in found)


def main(sets, model):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        data, run = Path(folder, "data"), Path(folder, "run")
        with in_process(data, model=model) as api:
            for part in "query", "gallery":
                even = sets / "validation/pku-even"
                trispectra("enroll", even, "--part", part, url=api.base_url, key=KEY)
        rows.append(("As shipped", *score(data, sets)))
        trispectra("calibrate", data=data)
        rows.append(("After `calibrate`", *score(data, sets)))
        trispectra(
            "train",
            "--recipe",
            "fine-tune",
            "--init",
            model,
            "--gallery",
            "--data",
            data,
            "--out",
            run,
        )
        trispectra("reembed", "--model", run / "bundle", data=data)
        shutil.rmtree(run)
        rows.append(("After fine-tuning and `reembed`", *score(data, sets)))
    print(table((model, "mAP / rank-1", "Strangers who match", "Known people matched"), *rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
