"""What is fitted in closed form once the steps are done: norms, projections, the person check."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trispectra_models.intensity import Pixels
from trispectra_models.modalities import MODALITIES, Modality
from trispectra_training.augmentation import augment
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Record, draw
from trispectra_training.hardware import Hardware
from trispectra_training.linear_fits import damping, principal_components, separating_direction
from trispectra_training.networks.default import DefaultNetwork
from trispectra_training.recipes.schema import AugmentSettings
from trispectra_training.sources import Source

_FOR_PROJECTIONS, _FOR_PERSON_CHECK = 2500, 1200
"""How many real crops of each modality are looked at, and how many simulated ones."""
_CHUNK = 64
_PEOPLE_MISSED = 0.002
_HARD_TO_SEE = AugmentSettings(zoom=0.15, shift=0.15, tone=0.7, night=0.45, blur=0.5, erase=0.15)


class Features(NamedTuple):
    """Pooled parts of one modality's crops."""

    modality: Modality
    records: Sequence[Record]
    parts: Tensor


class Finisher:
    def __init__(self, network: DefaultNetwork, reader: CropReader, hardware: Hardware) -> None:
        self._network, self._reader, self._hardware = network.eval(), reader, hardware
        self._rng = np.random.default_rng(0)

    @torch.no_grad()
    def fit_projections(self, sources: Sequence[Source]) -> None:
        """Blocks that are learnt step by step fit the training people too closely. These do not.

        An own block is the leading principal components of its modality. The shared block is
        those of all three, once the directions in which hetero-centers differ have been damped.
        """
        network, samples = self._network, self._sample(sources, _FOR_PROJECTIONS)
        features = torch.cat([each.parts for each in samples]).flatten(1)
        network.norm.running_var, network.norm.running_mean = torch.var_mean(features, 0)
        standard = [network.standardise(each.parts) for each in samples]
        for modality, head in zip(MODALITIES, network.own, strict=True):
            if own := [
                x for x, each in zip(standard, samples, strict=True) if each.modality == modality
            ]:
                weight = principal_components(own, network.settings.block_size)
                head.get_parameter("weight").copy_(weight)
                head.get_parameter("bias").copy_(-weight @ torch.cat(own).mean(0))
        damper = damping(_centre_gaps(samples, standard))
        damped = [each @ damper for each in standard]
        network.shared.weight.copy_(
            principal_components(damped, network.settings.block_size) @ damper
        )
        network.projected.fill_(True)

    @torch.no_grad()
    def fit_person_check(self, sources: Sequence[Source], scenery: Source) -> None:
        """Logistic regression, with its threshold set on hard crops that it was not fitted on."""
        standardise = self._network.standardise
        people = self._sample(sources, _FOR_PERSON_CHECK, _HARD_TO_SEE)
        fitted = torch.cat([standardise(each.parts[::2]) for each in people])
        empty = torch.cat(
            [
                standardise(each.parts)
                for each in self._sample([scenery], _FOR_PERSON_CHECK, _HARD_TO_SEE)
            ]
        )
        direction = separating_direction(fitted, empty)
        check = self._network.person
        check.weight.copy_(direction)
        for number, modality in enumerate(MODALITIES):
            if held := [
                standardise(each.parts[1::2]) for each in people if each.modality == modality
            ]:
                check.bias[number] = -_lowest_usual(torch.cat(held) @ direction)

    def _sample(
        self, sources: Sequence[Source], crops: int, changes: AugmentSettings | None = None
    ) -> list[Features]:
        samples = []
        for modality in MODALITIES:
            offered = [[r for r in each.records if modality in r.offers] for each in sources]
            # Real infrared is scarce, so it gets as much room as all that is simulated.
            kinds = [modality in each.simulated for each in sources]
            weights = np.array(
                [each.weight * bool(own) for each, own in zip(sources, offered, strict=True)]
            )
            for kind, weight, own in zip(kinds, weights, offered, strict=True):
                if own:
                    count = 2 + round(crops * weight / weights[np.equal(kinds, kind)].sum())
                    chosen = draw([own], count, seed=0)
                    samples.append(
                        Features(modality, chosen, self._encode(chosen, modality, changes))
                    )
        return samples

    def _encode(
        self, records: Sequence[Record], modality: Modality, changes: AugmentSettings | None
    ) -> Tensor:
        def read(record: Record) -> Pixels:
            crop = self._reader.read(record, modality, self._rng)
            return augment({modality: crop}, changes, self._rng)[modality] if changes else crop

        stream, device, parts = self._network.streams["all"], self._hardware.device, []
        for start in range(0, len(records), _CHUNK):
            crops = torch.tensor(np.stack([read(each) for each in records[start : start + _CHUNK]]))
            numbers = torch.full((len(crops),), MODALITIES.index(modality))
            with self._hardware.autocast():
                parts.append(stream(crops.to(device), numbers.to(device)))
        return torch.cat(parts)


def _lowest_usual(scores: Tensor) -> Tensor:
    """The score that few people fall under. Too few crops cannot show it, so it is extrapolated."""
    lowest = scores.quantile(_PEOPLE_MISSED)
    if len(scores) * _PEOPLE_MISSED >= 1:
        return lowest
    return lowest.minimum(scores.mean() - 3 * scores.std(correction=0))


def _centre_gaps(samples: Sequence[Features], features: Sequence[Tensor]) -> Tensor:
    """From each identity's centre in its first modality to its centres in the others."""
    rows: dict[str, dict[Modality, list[Tensor]]] = defaultdict(lambda: defaultdict(list))
    for sample, own in zip(samples, features, strict=True):
        for record, row in zip(sample.records, own, strict=True):
            rows[record.identity][sample.modality].append(row)
    gaps = [torch.zeros_like(features[0][0])]
    for by_modality in rows.values():
        first, *others = (torch.stack(each).mean(0) for each in by_modality.values())
        gaps += [each - first for each in others]
    return torch.stack(gaps)
