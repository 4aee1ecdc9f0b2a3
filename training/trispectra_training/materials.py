"""What a run learns from, and what it is watched on."""

from collections.abc import Sequence
from dataclasses import dataclass

from trispectra_models.bundle import Bundle
from trispectra_training.datasets.records import Dataset


@dataclass(frozen=True)
class Materials:
    datasets: Sequence[Dataset]
    unlabelled: Sequence[Dataset] = ()
    scenery: Dataset | None = None
    validation: Sequence[Dataset] = ()
    init: Bundle | None = None
    teacher: Bundle | None = None

    @property
    def terms(self) -> str:
        """Weights stay under the terms of all that they were learnt from."""
        data = [*self.datasets, *self.unlabelled, *filter(None, [self.scenery])]
        terms = " ".join(dict.fromkeys(each.terms for each in data))
        for verb, bundle in ("Started from", self.init), ("Distilled from", self.teacher):
            if bundle and bundle.manifest.training.terms not in terms:
                terms += f" {verb} {bundle.label}: {bundle.manifest.training.terms}"
        return terms
