"""An evaluation as one self-contained HTML page, with CMC curves and ranked strips."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from trispectra_models.calibration import pair_name
from trispectra_training.datasets.records import Protocol
from trispectra_training.evaluation.descriptors import Describer, View, read_view
from trispectra_training.evaluation.results import Results
from trispectra_training.evaluation.scoring import score_rows, trial_views

_STRIPS, _STRIP_LENGTH = 12, 10


def write_report(path: Path, results: Results) -> None:
    protocol = results.dataset.protocols[0]
    charts = {"CMC by protocol": results.protocols}
    singles = {pair_name(*p): each for p, each in results.table.items() if len(p[0] + p[1]) == 2}
    if len(singles) > 1:
        charts["CMC by query > gallery modality"] = singles
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    page = environment.get_template("report.html").render(
        results=results,
        charts=charts,
        protocol=protocol.name,
        strips=_strips(results.describer, protocol),
    )
    path.write_text(page, encoding="utf-8")


def _strips(describer: Describer, protocol: Protocol) -> list[list[dict[str, Any]]]:
    """Queries spaced evenly through the set, each followed by its best matches."""
    queries, gallery = trial_views(describer, protocol.trials[0], (None, None))
    chosen = queries[:: max(1, len(queries) // _STRIPS)][:_STRIPS]
    strips = []
    for query, scores in score_rows(describer, protocol, chosen, gallery):
        strip = [_tile(describer, query, "query", query[0].identity)]
        for column in np.argsort(-scores)[:_STRIP_LENGTH]:
            if scores[column] > -np.inf:
                true = gallery[column][0].identity == query[0].identity
                caption = f"{'✓' if true else '✗'} {scores[column]:.2f}"
                strip.append(_tile(describer, gallery[column], "hit" if true else "miss", caption))
        strips.append(strip)
    return strips


def _tile(describer: Describer, view: View, kind: str, caption: str) -> dict[str, Any]:
    crops = np.hstack([frames[0] for frames in read_view(describer.reader, view).values()])
    jpeg = io.BytesIO()
    Image.fromarray(crops).save(jpeg, "JPEG", quality=85)
    picture = base64.b64encode(jpeg.getvalue()).decode()
    return {"kind": kind, "caption": caption, "identity": view[0].identity, "picture": picture}
