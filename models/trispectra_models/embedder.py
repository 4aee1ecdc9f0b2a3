"""Running a bundle: crops in, descriptors out. It knows graphs and never an architecture."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from trispectra_models.bundle import Bundle, Graphs
from trispectra_models.intensity import Pixels
from trispectra_models.layout import Floats
from trispectra_models.modalities import MODALITIES, Modality, ModalitySet, modality_set
from trispectra_models.runtime import cpu_session

Crops = Mapping[Modality, Sequence[Pixels]]
"""One sighting: one or more frames of each modality that it has."""

Encoder = Callable[[Pixels, NDArray[np.int64]], Floats]
"""Crops [N, H, W, 3] and the number of each one's modality, to features [N, ...]."""

_CPU_CHUNK = 16


class Descriptor(NamedTuple):
    modalities: ModalitySet
    vector: Floats
    empty: ModalitySet = ()
    """The modalities in which the model sees no person. Not every model can tell."""


def cpu_encoder(graph: Path, batch: int | None = None) -> Encoder:
    session = cpu_session(graph)

    def encode(crops: Pixels, modality: NDArray[np.int64]) -> Floats:
        features: Floats = session.run(None, {"crops": crops, "modality": modality})[0]
        return features

    return in_padded_batches({batch: encode}) if batch else in_chunks(encode, _CPU_CHUNK)


def in_padded_batches(encoders: Mapping[int, Encoder]) -> Encoder:
    """Each of `encoders` takes one batch size. A batch is padded up to the nearest."""

    def encode(crops: Pixels, modality: NDArray[np.int64]) -> Floats:
        size = min(size for size in encoders if size >= len(crops))
        rows = np.minimum(np.arange(size), len(crops) - 1)
        return encoders[size](crops[rows], modality[rows])[: len(crops)]

    return in_chunks(encode, max(encoders))


def in_chunks(encoder: Encoder, most: int) -> Encoder:
    """Never hand `encoder` more than `most` crops at once."""

    def encode(crops: Pixels, modality: NDArray[np.int64]) -> Floats:
        if len(crops) <= most:
            return encoder(crops, modality)
        spans = [slice(start, start + most) for start in range(0, len(crops), most)]
        return np.concatenate([encoder(crops[span], modality[span]) for span in spans])

    return encode


class Embedder:
    def __init__(self, bundle: Bundle, open_encoder: Callable[[Graphs], Encoder]) -> None:
        self.bundle = bundle
        manifest = bundle.manifest
        self._encoders = {name: open_encoder(graphs) for name, graphs in manifest.encoders.items()}
        # The fusion graph is a few small matrix products, whose norms must not overflow in fp16.
        self._fusion = cpu_session(bundle.path / manifest.fusion)
        self._feature_shape = self._fusion.get_inputs()[0].shape[1:]

    @classmethod
    def on_cpu(cls, bundle: Bundle, graph: Literal["cpu", "cuda"] = "cpu") -> Self:
        """The `cuda` graph runs here too, as a reference that has no INT8 error."""
        return cls(bundle, lambda each: cpu_encoder(bundle.path / getattr(each, graph), each.batch))

    def embed(self, sightings: Sequence[Crops]) -> list[Descriptor]:
        """Describe each sighting. The frames of a track are averaged before the fusion."""
        features = np.zeros((len(sightings), *self._feature_shape), np.float32)
        for name, passes in self._plan(sightings).items():
            # Sightings may share a track, as the views of one record do. It is encoded once.
            tracks = {(id(sightings[row][m]), m): (sightings[row][m], m) for row, _, m in passes}
            means = dict(zip(tracks, self._encode(name, list(tracks.values())), strict=True))
            for row, target, source in passes:
                features[row, MODALITIES.index(target)] = means[id(sightings[row][source]), source]
        present = np.array([[name in crops for name in MODALITIES] for crops in sightings])
        outputs, *person = self._fusion.run(None, {"features": features, "present": present})
        empty = present & (person[0] < 0 if person else False)
        sets = list(map(modality_set, sightings))
        made = {each: self.bundle.layout.descriptors(outputs, each) for each in set(sets)}
        return [
            Descriptor(each, made[each][row], tuple(compress(MODALITIES, empty[row])))
            for row, each in enumerate(sets)
        ]

    def _encode(self, name: str, tracks: list[tuple[Sequence[Pixels], Modality]]) -> list[Floats]:
        lengths = [len(frames) for frames, _ in tracks]
        sources = np.array([MODALITIES.index(source) for _, source in tracks], np.int64)
        crops = np.stack([frame for frames, _ in tracks for frame in frames])
        features = self._encoders[name](crops, sources.repeat(lengths))
        if len(crops) == len(tracks):
            return list(features)
        return [track.mean(0) for track in np.split(features, np.cumsum(lengths[:-1], dtype=int))]

    def _plan(self, sightings: Sequence[Crops]) -> dict[str, list[tuple[int, Modality, Modality]]]:
        """For each encoder: the row, the modality to fill in and the modality that feeds it."""
        manifest, plan = self.bundle.manifest, defaultdict(list)
        for row, crops in enumerate(sightings):
            for target, encoder in manifest.routes.items():
                if target in crops:
                    plan[encoder].append((row, target, target))
                elif manifest.stand_in:
                    plan[encoder].append((row, target, modality_set(crops)[0]))
        return plan
