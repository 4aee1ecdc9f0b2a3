"""A bundle, as adapted to one site: from stored descriptors to scores on one scale."""

import hashlib
from itertools import product

import numpy as np

from trispectra_models.adaptation import Adaptation, centre_name
from trispectra_models.bundle import Bundle
from trispectra_models.calibration import Pair, pair_name
from trispectra_models.layout import Floats, join
from trispectra_models.modalities import MODALITY_SETS, ModalitySet

_UNADAPTED = Adaptation()


class Scorer:
    def __init__(self, bundle: Bundle, adaptation: Adaptation = _UNADAPTED) -> None:
        self.bundle, self.layout, self.adaptation = bundle, bundle.layout, adaptation
        self._centres = {name: np.array(each, "f") for name, each in adaptation.centres.items()}
        self._projections = {
            name: (np.array(each.directions, "f"), np.array(each.damping, "f"))
            for name, each in adaptation.projections.items()
        }
        self._lend_centres()
        self._pairs = {key: self._choose_pair(*key) for key in product(MODALITY_SETS, repeat=2)}

    def adapt(self, vectors: Floats, modalities: ModalitySet) -> Floats:
        """Centre and project descriptors. Queries and enrolments both come through here."""
        blocks, spans = [], self.layout.spans(modalities)
        for block, span in spans.items():
            values = vectors[..., span] * len(spans) ** 0.5
            values -= self._centres.get(centre_name(block, modalities), 0)
            if block.name in self._projections:
                directions, damping = self._projections[block.name]
                values -= (values @ directions.T * damping) @ directions
            blocks.append(values)
        return join(blocks)

    def version(self, modalities: ModalitySet) -> str:
        """Changes whenever `adapt` would give this set's sightings other vectors."""
        digest = hashlib.sha256(self.bundle.fingerprint.encode())
        for block in self.layout.spans(modalities):
            centre = self._centres.get(centre_name(block, modalities), np.zeros(1))
            for values in (centre, *self._projections.get(block.name, ())):
                digest.update(values.tobytes())
        return digest.hexdigest()[:16]

    def is_centred(self, query: ModalitySet, enrolled: ModalitySet) -> bool:
        compared = self.layout.compared(query, enrolled)
        return all(centre_name(block, enrolled) in self._centres for block in compared)

    def domain_shift(self, query: ModalitySet, enrolled: ModalitySet) -> float:
        """How much more of a cosine strangers share here than where the bundle was calibrated."""
        usual = self.bundle.manifest.calibration.get(pair_name(enrolled, enrolled))
        names = [centre_name(block, enrolled) for block in self.layout.compared(query, enrolled)]
        shared = [np.square(self._centres.get(name, 0)).sum() for name in names]
        return max(0, float(np.mean(shared)) - usual.stranger) if usual and shared else 0

    def is_simulated(self, query: ModalitySet, enrolled: ModalitySet) -> bool:
        """Whether the bundle measured this pair on infrared that was simulated."""
        compared = self.layout.compared(query, enrolled)
        seen = {name for block in compared for name in block.needs or query + enrolled}
        return not seen.isdisjoint(self.bundle.manifest.training.simulated)

    def pair(self, query: ModalitySet, enrolled: ModalitySet) -> Pair | None:
        return self._pairs[query, enrolled]

    def rescaling(self, query: ModalitySet, enrolled: ModalitySet) -> tuple[float, float]:
        """(gain, offset) from cosine to *score*, the scale that a query shares over all sets.

        The score is the cosine that would be equal evidence had the sighting the query's own set.
        """
        pair, reference = self.pair(query, enrolled), self.pair(query, query)
        return pair.rescaling(reference) if pair and reference else (1, 0)

    def cosines(
        self, queries: Floats, query: ModalitySet, gallery: Floats, enrolled: ModalitySet
    ) -> Floats:
        """Of every adapted query with every adapted sighting."""
        return self.layout.probes(queries, query, enrolled) @ gallery.T

    def _lend_centres(self) -> None:
        """A set that is seldom or never enrolled takes the others' mean for a shared block."""
        for block in self.layout.blocks:
            names = [centre_name(block, each) for each in MODALITY_SETS]
            if known := [self._centres[name] for name in names if name in self._centres]:
                for name in names:
                    self._centres.setdefault(name, np.mean(known, 0))

    def _choose_pair(self, query: ModalitySet, enrolled: ModalitySet) -> Pair | None:
        manifest, name = self.bundle.manifest, pair_name(query, enrolled)
        centred = manifest.centred_calibration if self.is_centred(query, enrolled) else {}
        return (
            self.adaptation.pairs.get(name) or centred.get(name) or manifest.calibration.get(name)
        )
