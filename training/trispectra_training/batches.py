"""Training batches: P identities, each seen in the recipe's pattern of modality sets."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from trispectra_models.intensity import Pixels
from trispectra_models.layout import Floats
from trispectra_models.modalities import MODALITIES, Modality, ModalitySet, modality_set
from trispectra_training.augmentation import augment
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Record
from trispectra_training.recipes.schema import Recipe
from trispectra_training.sources import Source


class Batch(NamedTuple):
    crops: Tensor
    """uint8, [crops, height, width, 3]."""
    slots: Tensor
    """[sightings, 3]: each modality's row in `crops`, or -1 where it is missing."""
    labels: Tensor
    targets: Tensor
    """With a teacher, its blocks for each sighting."""

    @classmethod
    def of(
        cls,
        sightings: Sequence[dict[Modality, Pixels]],
        labels: Sequence[int] = (),
        targets: Sequence[Floats] = (),
    ) -> Self:
        crops: list[Pixels] = []
        slots = np.full((len(sightings), len(MODALITIES)), -1)
        for row, sighting in enumerate(sightings):
            for modality, crop in sighting.items():
                slots[row, MODALITIES.index(modality)] = len(crops)
                crops.append(crop)
        return cls(*map(torch.as_tensor, (np.stack(crops), slots, labels, np.array(targets, "f"))))

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


class _Drawn(NamedTuple):
    label: int
    record: Record
    modalities: ModalitySet


class Batches(torch.utils.data.Dataset[Batch]):
    """Batch `n` depends on the seed, `n` and `look_alikes`, so a resumed run sees the same."""

    def __init__(
        self,
        recipe: Recipe,
        sources: Sequence[Source],
        reader: CropReader,
        teacher: Callable[[Record], Floats] | None = None,
    ) -> None:
        self._recipe, self._sources, self._reader, self._teacher = recipe, sources, reader, teacher
        self._wanted = set(recipe.network.takes)
        self._first_labels = [0, *accumulate(len(each.identities) for each in sources)]
        self.look_alikes: Tensor | None = None

    def __getitem__(self, number: int) -> Batch:
        rng, settings = np.random.default_rng([self._recipe.seed, number]), self._recipe.batch
        weights = np.array([source.weight for source in self._sources])
        draws = rng.multinomial(settings.datasets, weights / weights.sum())
        room = settings.identities * len(settings.sightings) / settings.datasets
        drawn = [
            each
            for source in np.flatnonzero(draws)
            for each in self._draw(int(source), draws[source] * room, rng)
        ]
        clean = [{m: self._reader.read(record, m, rng) for m in each} for _, record, each in drawn]
        return Batch.of(
            [augment(crops, self._recipe.augment, rng, clean) for crops in clean],
            [each.label for each in drawn],
            [self._teacher(each.record) for each in drawn] if self._teacher else (),
        )

    def _draw(self, number: int, room: float, rng: np.random.Generator) -> list[_Drawn]:
        source, first = self._sources[number], self._first_labels[number]
        drawn: list[_Drawn] = []
        for identity in self._identities(source, first, rng):
            records, patterns = source.identities[identity], source.patterns
            if source.group < 0 and self._recipe.network.kind == "default":
                # Showing a lone crop four times teaches little. A teacher needs it only once.
                crops = sum(len(record.paths) for record in records)
                patterns = patterns[: max(crops, 1 if self._teacher else 2)]
            queue = _cameras_in_turn(records, rng)
            drawn += [_Drawn(first + identity, *self._take(queue, each, rng)) for each in patterns]
            if len(drawn) >= room:
                break
        return drawn

    def _identities(self, source: Source, first: int, rng: np.random.Generator) -> Iterator[int]:
        """Each at most once. One drawn at random may be followed by somebody who looks like it."""
        # Halfway between even identities and even images, which would starve the rare ones.
        weights = np.sqrt([len(records) for records in source.identities])
        given = set[int]()
        for identity in np.argsort(rng.exponential(size=len(weights)) / weights).tolist():
            pair = [identity]
            if self.look_alikes is not None and rng.random() < self._recipe.batch.look_alikes:
                pair.append(int(rng.choice(self.look_alikes[first + identity].numpy())) - first)
            for each in pair:
                if each >= 0 and each not in given:
                    given.add(each)
                    yield each

    def _take(
        self, queue: list[Record], choices: list[ModalitySet], rng: np.random.Generator
    ) -> tuple[Record, ModalitySet]:
        """Take the first record that fits and send it to the back, so a short queue repeats."""
        shuffled = [set(choices[index]) for index in rng.permutation(len(choices))]
        for wanted in [*shuffled, self._wanted]:
            for position, record in enumerate(queue):
                if taken := wanted & self._wanted & set(record.offers):
                    queue.append(queue.pop(position))
                    return record, modality_set(taken)
        raise AssertionError("records without a wanted modality are dropped before sampling")


def _cameras_in_turn(records: list[Record], rng: np.random.Generator) -> list[Record]:
    """Shuffle, so that no camera comes twice before every other has come once."""
    seen, turns = Counter[str](), {}
    for record in (records[index] for index in rng.permutation(len(records))):
        turns[record] = seen[record.camera]
        seen[record.camera] += 1
    return sorted(turns, key=turns.__getitem__)
