"""A quick look at the held-back identities, with the network as it stands."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from trispectra_models.calibration import pair_name
from trispectra_models.layout import Layout
from trispectra_models.metrics import Figures, judge
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Record
from trispectra_training.evaluation.descriptors import read_view
from trispectra_training.evaluation.scoring import truth
from trispectra_training.export.parity import torch_descriptors
from trispectra_training.networks import Network


def validate(network: Network, records: Sequence[Record], reader: CropReader) -> dict[str, float]:
    """mAP for each pair of single modalities, such as `ni>rgb`, over other cameras' crops."""
    network.eval()
    described = {}
    for modality in network.modalities:
        if views := [(each, (modality,)) for each in records if modality in reader.offers(each)]:
            vectors = torch_descriptors(network, [read_view(reader, view) for view in views])
            described[modality,] = views, np.stack(vectors)
    network.train()
    layout, figures = Layout(network.blocks), {}
    for query, enrolled in product(described, repeat=2):
        if layout.compared(query, enrolled):
            (rows, queries), (columns, gallery) = described[query], described[enrolled]
            scores = layout.probes(queries, query, enrolled) @ gallery.T
            true, kept = truth(rows, columns)
            judged = (judge(s[k], t[k]) for s, t, k in zip(scores, true, kept, strict=True))
            if outcomes := list(filter(None, judged)):
                figures[pair_name(query, enrolled)] = round(Figures.of(outcomes).mean_ap, 2)
    return figures
