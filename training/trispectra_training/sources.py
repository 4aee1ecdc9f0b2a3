"""The data sets of one run, as training draws on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from trispectra_models.modalities import Modality, ModalitySet, modality_set
from trispectra_training.datasets.holdout import hold_back
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Dataset, Record, by_identity, modalities_in
from trispectra_training.errors import DatasetError
from trispectra_training.recipes.schema import Recipe, alternatives


@dataclass(frozen=True)
class Source:
    dataset: Dataset
    identities: list[list[Record]]
    held_back: list[Record]
    patterns: list[list[ModalitySet]]
    """For each sighting that a batch takes of an identity, the modality sets that it may have."""
    simulated: ModalitySet
    weight: float
    group: int
    """Identities of one group are known to be different people. It is -1 where most were seen by
    one camera only, since those are tracks, of which one person may have left several."""

    @property
    def records(self) -> list[Record]:
        return [record for own in self.identities for record in own]


def read_sources(recipe: Recipe, datasets: Sequence[Dataset], reader: CropReader) -> list[Source]:
    return [_source(recipe, each, reader, number) for number, each in enumerate(datasets)]


def _source(recipe: Recipe, dataset: Dataset, reader: CropReader, number: int) -> Source:
    batch, wanted = recipe.batch, recipe.network.takes
    real = set(modalities_in(dataset.train))
    own_patterns = batch.infrared_sightings if real - {"rgb"} else None
    patterns = [alternatives(each) for each in own_patterns or batch.sightings]
    simulated = () if own_patterns else _to_simulate(patterns, real, wanted)
    # Two data sets may well use the same names.
    usable = [
        replace(each, identity=f"{number}/{each.identity}", simulated=simulated)
        for each in reader.readable(dataset.train)
    ]
    usable = [each for each in usable if set(each.offers) & set(wanted)]
    groups = by_identity(usable).values()
    if len(groups) < 2:
        raise DatasetError(
            f"{dataset.name} has {len(groups)} identities to train on in {', '.join(wanted)}, "
            f"and two or more are needed. Expected {dataset.expects}"
        )
    labelled = median(len({record.camera for record in own}) for own in groups) > 1
    records, held_back = hold_back(usable, recipe.validation.share * labelled)
    identities = list(by_identity(records).values())
    # Between drawing every identity equally often and every sighting.
    weight = (len(identities) * len(records)) ** 0.5 * batch.emphasis.get(dataset.folder, 1)
    group = number if labelled else -1
    return Source(dataset, identities, held_back, patterns, simulated, weight, group)


def _to_simulate(
    patterns: list[list[ModalitySet]], real: set[Modality], wanted: ModalitySet
) -> ModalitySet:
    """The infrared that the patterns ask for and no record has, unless real infrared will do."""
    missing = set[Modality]()
    for pattern in patterns:
        choices = [set(choice) & set(wanted) for choice in pattern]
        if real == {"rgb"} or not any(choice <= real for choice in choices):
            missing = missing.union(*choices) - real
    return modality_set(missing - {"rgb"}) if "rgb" in real else ()
