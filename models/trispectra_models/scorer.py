"""A bundle, as adapted to one site: from stored descriptors to scores on one scale."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from trispectra_models.adaptation import Adaptation, CameraMeans, centre_name
from trispectra_models.bundle import Bundle
from trispectra_models.calibration import Pair, pair_name
from trispectra_models.layout import Floats, join
from trispectra_models.modalities import MODALITY_SETS, ModalitySet

_UNADAPTED = Adaptation()


class Scorer:
    def __init__(
        self,
        bundle: Bundle,
        adaptation: Adaptation = _UNADAPTED,
        cameras: Mapping[str, CameraMeans] | None = None,
    ) -> None:
        self.bundle, self.layout, self.adaptation = bundle, bundle.layout, adaptation
        self.cameras = cameras or {}
        self._camera_centres: dict[tuple[str, str], Floats] = {}
        self._centres = {name: np.array(each, "f") for name, each in adaptation.centres.items()}
        self._projections = {
            name: (np.array(each.directions, "f"), np.array(each.damping, "f"))
            for name, each in adaptation.projections.items()
        }
        self._lend_centres()
        self._pairs = {key: self._choose_pair(*key) for key in product(MODALITY_SETS, repeat=2)}

    def adapt(
        self, vectors: Floats, modalities: ModalitySet, cameras: Sequence[str | None] = ()
    ) -> Floats:
        """Centre and project descriptors. Queries and enrolments both come through here.

        `cameras` names the camera of each row, where it is known.
        """
        blocks, spans = [], self.layout.spans(modalities)
        distinct = {camera: number for number, camera in enumerate(dict.fromkeys(cameras))}
        rows = [distinct[camera] for camera in cameras]
        for block, span in spans.items():
            values = vectors[..., span] * len(spans) ** 0.5
            if (name := centre_name(block, modalities)) in self._centres:
                centres = [self._centre(name, camera) for camera in distinct or [None]]
                values -= centres[0] if len(centres) == 1 else np.stack(centres)[rows]
            if block.name in self._projections:
                directions, damping = self._projections[block.name]
                values -= (values @ directions.T * damping) @ directions
            blocks.append(values)
        return join(blocks)

    def version(self, modalities: ModalitySet) -> str:
        """Changes whenever `adapt` would give this set other vectors, whatever their camera."""
        digest = hashlib.sha256(self.bundle.fingerprint.encode())
        for block in self.layout.spans(modalities):
            centre = self._centres.get(centre_name(block, modalities), np.zeros(1))
            for values in (centre, *self._projections.get(block.name, ())):
                digest.update(values.tobytes())
        return digest.hexdigest()[:16]

    def stamp(self, camera: str | None) -> int:
        """Changes whenever one camera's vectors alone would."""
        return self.cameras[camera].stamp if camera and camera in self.cameras else 0

    def recentred_since(self, before: "Scorer") -> list[str]:
        known = sorted({*self.cameras, *before.cameras})
        return [camera for camera in known if self.stamp(camera) != before.stamp(camera)]

    def is_centred(self, query: ModalitySet, enrolled: ModalitySet) -> bool:
        compared = self.layout.compared(query, enrolled)
        return all(centre_name(block, enrolled) in self._centres for block in compared)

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

    def _centre(self, name: str, camera: str | None) -> Floats:
        """A camera's own mean, as far as it differs from the gallery's by more than chance."""
        if not camera or camera not in self.cameras or name not in self.cameras[camera].means:
            return self._centres[name]
        if (name, camera) not in self._camera_centres:
            mean = self.cameras[camera].means[name]
            # Its people are among the gallery's, so up to half of its error is in both means.
            shared = min(mean.people / self.adaptation.people.get(name, math.inf), 0.5)
            mean = mean._replace(noise=mean.noise * (1 - shared))
            self._camera_centres[name, camera] = mean.shrunk(self._centres[name])
        return self._camera_centres[name, camera]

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
