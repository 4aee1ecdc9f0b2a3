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

_FOR_PROJECTIONS = 2500
"""How many real crops of each modality are looked at, and how many simulated ones."""
_PEOPLE, _PLACES = 400, 700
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
        network, samples = self._network, self._sample(sources)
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
        """A logistic regression for each modality, with its threshold set on crops it never saw.

        Only the people are made hard to see, so a crop too murky to tell is taken for a person.
        Data sets with real infrared count as much as the rest, since they have the real nights.
        """
        check, standardise = self._network.person, self._network.standardise
        groups = [s for s in sources if s.simulated], [s for s in sources if not s.simulated]
        for number, modality in enumerate(MODALITIES):
            people = [each for group in groups for each in _draw_evenly(group, modality, _PEOPLE)]
            places = _draw_evenly([scenery], modality, _PLACES)
            if len(people) < 2 or not places:
                continue
            fitted, held = (
                torch.cat([self._encode(half, modality, each) for each in (None, _HARD_TO_SEE)])
                for half in (people[::2], people[1::2])
            )
            empty = self._encode(places, modality)
            check.weight[number] = separating_direction(standardise(fitted), standardise(empty))
            check.bias[number] = -_lowest_usual(standardise(held) @ check.weight[number])

    def _sample(self, sources: Sequence[Source]) -> list[Features]:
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
                    share = weight / weights[np.equal(kinds, kind)].sum()
                    chosen = draw([own], 2 + round(_FOR_PROJECTIONS * share), seed=0)
                    samples.append(Features(modality, chosen, self._encode(chosen, modality)))
        return samples

    def _encode(
        self, records: Sequence[Record], modality: Modality, changes: AugmentSettings | None = None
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


def _draw_evenly(sources: Sequence[Source], modality: Modality, count: int) -> list[Record]:
    """As many from each. One that lacks the modality gives RGB, from which it is simulated."""
    having = [
        [record for record in each.records if modality in record.paths]
        or [record for record in each.records if "rgb" in record.paths]
        for each in sources
    ]
    return draw(having, count // max(1, len(sources)), seed=0)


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
