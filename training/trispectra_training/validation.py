"""A quick look at people whom training does not see, with the network as it stands."""

from collections.abc import Mapping, Sequence

from trispectra_models.brute_force import Descriptors, compare, judge_rows
from trispectra_models.calibration import pair_name
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import Layout
from trispectra_models.metrics import Figures
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Dataset, Trial, by_identity, draw
from trispectra_training.errors import DatasetError
from trispectra_training.evaluation.descriptors import read_view
from trispectra_training.evaluation.scoring import truth
from trispectra_training.export.parity import torch_descriptors
from trispectra_training.hardware import Hardware
from trispectra_training.networks import Network
from trispectra_training.sources import Source

_RECORDS_EACH, _MOST_HELD_BACK = 6, 400


def validation_trials(
    sources: Sequence[Source], datasets: Sequence[Dataset], reader: CropReader
) -> dict[str, Trial]:
    """The held-back identities under no name, and each data set under its folder's."""
    held_back = by_identity(each for source in sources for each in source.held_back)
    records = draw([draw(held_back.values(), _RECORDS_EACH, seed=0)], _MOST_HELD_BACK, seed=0)
    trials = {"": Trial(records, records)}
    for dataset in datasets:
        if not dataset.protocols:
            raise DatasetError(f"--validate: {dataset.name} has no test crops")
        first = dataset.protocols[0].trials[0]
        trials[dataset.folder] = Trial(*map(reader.readable, (first.queries, first.gallery)))
    return trials


def validate(
    network: Network, trials: Mapping[str, Trial], reader: CropReader, hardware: Hardware
) -> dict[str, float]:
    """Each trial's mAP for each pair of single modalities, under keys such as `grid ni>rgb`."""
    network.eval()
    with hardware.autocast():
        figures = {
            f"{name} {pair}".strip(): mean_ap
            for name, trial in trials.items()
            for pair, mean_ap in _score(network, trial, reader).items()
        }
    network.train()
    return figures


def _score(network: Network, trial: Trial, reader: CropReader) -> dict[str, float]:
    sides = [
        [(record, (m,)) for record in side for m in record.offers if m in network.modalities]
        for side in (trial.queries, trial.gallery)
    ]
    views = list(dict.fromkeys(view for side in sides for view in side))
    described = torch_descriptors(network, [read_view(reader, view) for view in views])
    vectors, (true, kept) = dict(zip(views, described, strict=True)), truth(*sides)
    queries, gallery = (
        Descriptors.of([Descriptor(view[1], vectors[view]) for view in side]) for side in sides
    )
    figures = {}
    for query, enrolled, cells, cosines in compare(Layout(network.blocks), queries, gallery):
        if outcomes := list(filter(None, judge_rows(cosines, true[cells], kept=kept[cells]))):
            figures[pair_name(query, enrolled)] = round(Figures.of(outcomes).mean_ap, 2)
    return figures
