"""A record's crops, decoded exactly as the service decodes them."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from trispectra_models.crops import read_crop
from trispectra_models.errors import InputError
from trispectra_models.intensity import Pixels
from trispectra_models.modalities import Modality, ModalitySet, modality_set
from trispectra_training.datasets.records import CropFile, Record
from trispectra_training.datasets.simulation import simulate
from trispectra_training.errors import DatasetError

logger = logging.getLogger(__name__)


class CropReader:
    """Reads crops at one size, and derives the `simulated` modalities from RGB."""

    def __init__(
        self, size: tuple[int, int], *, simulated: ModalitySet = (), cache_bytes: int = 0
    ) -> None:
        self.size = size
        self.simulated = simulated
        self._cache: dict[CropFile, Pixels] = {}
        self._cache_size = cache_bytes // (3 * size[0] * size[1])

    def offers(self, record: Record) -> ModalitySet:
        return modality_set([*record.offers, *(self.simulated if "rgb" in record.paths else ())])

    def read(self, record: Record, modality: Modality, rng: np.random.Generator) -> Pixels:
        if modality in record.paths:
            return self._decoded(record.paths[modality], modality)
        return simulate(self._decoded(record.paths["rgb"], "rgb"), modality, rng)

    def readable(self, records: Sequence[Record]) -> list[Record]:
        """Leave out, by name, the crops that the service would refuse, before they stop a run."""
        kept, refused = [], []
        for record in tqdm(records, "Checking crops", leave=False, delay=2, disable=None):
            paths = dict(record.paths)
            for modality, path in record.paths.items():
                try:
                    self._decoded(path, modality)
                except DatasetError as error:
                    refused.append(str(error))
                    del paths[modality]
            if paths:
                kept.append(record if paths == record.paths else replace(record, paths=paths))
        if refused:
            logger.warning(
                "Left out %d crops, such as:\n  %s", len(refused), "\n  ".join(refused[:5])
            )
        return kept

    def _decoded(self, path: CropFile, modality: Modality) -> Pixels:
        if (crop := self._cache.get(path)) is None:
            try:
                crop = read_crop(path.read_bytes(), modality, self.size)
            except InputError as error:
                raise DatasetError(f"{path}: {error.cause}") from None
            if len(self._cache) < self._cache_size:
                self._cache[path] = crop
        return crop
