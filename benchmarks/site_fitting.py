"""Calibrate, fine-tune and re-embed on PKU-Reid's even identities, and score the odd ones.

python -m benchmarks.site_fitting EVEN ODD
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.accuracy import RGB, across_cameras, describing, shown
from benchmarks.bench import table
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


def score(data, protocol):
    """With the gallery's own bundle and adaptation."""
    with GalleryConnection.open(Settings(data=data)) as connection, connection.reading():
        scorer, describer = connection.scorer(), describing(connection.bundle)
    queries, gallery = trial_views(describer, protocol.trials[0], (RGB, RGB))
    asking, held = (scorer.adapt(describer.vectors(each), RGB) for each in (queries, gallery))
    true = labels(queries).upright().identity == labels(gallery).identity
    figures = Figures.of(list(map(judge, asking @ held.T, true)))
    found = rates(describer, queries, gallery, 19, adaptation=scorer.adaptation)
    return shown(figures), *(f"{each:.1f}%" for each in found)


def main(even, odd):
    protocol, rows = across_cameras(odd), []
    with tempfile.TemporaryDirectory() as folder:
        data, crops, run = (Path(folder, name) for name in ("data", "crops", "run"))
        with in_process(data) as api:
            trispectra("enroll", even, url=api.base_url, key=KEY)
        rows.append(("As shipped", *score(data, protocol)))
        trispectra("calibrate", data=data)
        rows.append(("After `calibrate`", *score(data, protocol)))
        trispectra("export", crops, data=data)
        tuning = "--recipe", "fine-tune", "--init", "shipped", "--dataset", crops, "--out", run
        trispectra("train", *tuning)
        trispectra("reembed", "--model", run / "bundle", data=data)
        shutil.rmtree(run)
        rows.append(("After fine-tuning and `reembed`", *score(data, protocol)))
    print(table(("", "mAP / rank-1", "Strangers who match", "Known people matched"), *rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
