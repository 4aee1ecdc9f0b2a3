"""Training batches: P identities, each seen in the recipe's pattern of modality sets."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from trispectra_models.intensity import Pixels
from trispectra_models.modalities import MODALITIES, Modality, ModalitySet, modality_set
from trispectra_training.augmentation import augment, splice
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Record, by_identity, modalities_in
from trispectra_training.recipes.schema import Recipe, alternatives

_EXTRA = ("rgb", "ni|ti")


class Batch(NamedTuple):
    crops: Tensor
    """uint8, [crops, height, width, 3]."""
    slots: Tensor
    """[sightings, 3]: each modality's row in `crops`, or -1 where it is missing."""
    labels: Tensor
    legs: Tensor
    """Whose lower half each sighting shows. Unless it is spliced, that is its label."""

    @classmethod
    def of(
        cls,
        sightings: Sequence[dict[Modality, Pixels]],
        labels: Sequence[int],
        legs: Sequence[int] = (),
    ) -> Self:
        crops: list[Pixels] = []
        slots = np.full((len(sightings), len(MODALITIES)), -1)
        for row, sighting in enumerate(sightings):
            for modality, crop in sighting.items():
                slots[row, MODALITIES.index(modality)] = len(crops)
                crops.append(crop)
        return cls(*map(torch.as_tensor, (np.stack(crops), slots, labels, legs or labels)))

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


def modalities_to_simulate(
    recipe: Recipe, records: Sequence[Record], wanted: ModalitySet
) -> ModalitySet:
    """The infrared that the recipe asks for and no record has, unless real infrared will do."""
    real, missing = set(modalities_in(records)), set[Modality]()
    for pattern in recipe.batch.sightings:
        choices = [set(choice) & set(wanted) for choice in alternatives(pattern)]
        if real == {"rgb"} or not any(choice <= real for choice in choices):
            missing = missing.union(*choices) - real
    return modality_set(missing - {"rgb"}) if "rgb" in real else ()


class _Source(NamedTuple):
    """Identities, each with what its records offer, and how a batch draws on them."""

    identities: list[list[tuple[Record, set[Modality]]]]
    drawn: int
    patterns: list[list[ModalitySet]]


class Batches(torch.utils.data.Dataset[Batch]):
    """Batch `n` depends on the seed and `n` alone, so a resumed run sees what it would have."""

    def __init__(
        self,
        recipe: Recipe,
        records: Sequence[Record],
        reader: CropReader,
        wanted: ModalitySet,
        extra: Sequence[Record] = (),
    ) -> None:
        self._recipe, self._reader, self._wanted = recipe, reader, set(wanted)
        batch = recipe.batch
        main = self._source(records, reader.offers, batch.identities, batch.sightings)
        # The extra set is there for its real infrared, so none is simulated for it.
        added = self._source(extra, lambda each: each.modalities, batch.extra_identities, _EXTRA)
        self._sources = [source for source in (main, added) if source.identities]

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([self._recipe.seed, number])
        drawn: list[dict[Modality, Pixels]] = []
        labels: list[int] = []
        legs, first_label = [], 0
        for identities, count, patterns in self._sources:
            # Halfway between even identities and even images, which would starve the rare ones.
            weights = np.sqrt([len(held) for held in identities])
            chosen = rng.choice(len(weights), count, replace=False, p=weights / weights.sum())
            for label, donor in zip(chosen.tolist(), np.roll(chosen, 1).tolist(), strict=True):
                own = self._read(identities[label], patterns, rng)
                spliced = None
                if (share := self._recipe.batch.splice) and rng.random() < share:
                    sets = [[modality_set(crops)] for crops in own]
                    spliced = splice(own, self._read(identities[donor], sets, rng), rng)
                drawn += spliced or own
                labels += [first_label + label] * len(own)
                legs += [first_label + (donor if spliced else label)] * len(own)
            first_label += len(identities)
        settings = self._recipe.augment
        return Batch.of([augment(crops, settings, rng, drawn) for crops in drawn], labels, legs)

    def _read(
        self,
        held: list[tuple[Record, set[Modality]]],
        patterns: list[list[ModalitySet]],
        rng: np.random.Generator,
    ) -> list[dict[Modality, Pixels]]:
        """One identity's sightings, one for each pattern."""
        queue = [held[index] for index in rng.permutation(len(held))]
        taken = (self._take(queue, choices, rng) for choices in patterns)
        return [{m: self._reader.read(record, m, rng) for m in each} for record, each in taken]

    def _source(
        self,
        records: Sequence[Record],
        offers: Callable[[Record], ModalitySet],
        count: int,
        patterns: Sequence[str],
    ) -> _Source:
        usable = [each for each in records if set(offers(each)) & self._wanted]
        identities = [
            [(record, set(offers(record)) & self._wanted) for record in own]
            for own in by_identity(usable).values()
        ]
        return _Source(identities, min(count, len(identities)), list(map(alternatives, patterns)))

    def _take(
        self,
        queue: list[tuple[Record, set[Modality]]],
        choices: list[ModalitySet],
        rng: np.random.Generator,
    ) -> tuple[Record, ModalitySet]:
        """Take the first record that fits and send it to the back, so a short queue repeats."""
        shuffled = [set(choices[index]) for index in rng.permutation(len(choices))]
        for wanted in [*shuffled, self._wanted]:
            for position, (record, offered) in enumerate(queue):
                if offered & wanted:
                    queue.append(queue.pop(position))
                    return record, modality_set(offered & wanted)
        raise AssertionError("records without a wanted modality are dropped before sampling")
