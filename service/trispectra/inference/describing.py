"""Decoded crops to descriptors, minding the crops in which the model sees no person."""

from collections.abc import Sequence

from trispectra.domain.records import CropWarning, Skipped
from trispectra.inference.decoding import Decoded
from trispectra_models.embedder import Descriptor, Embedder
from trispectra_models.modalities import Modality

_CODE, _CAUSE = "no_person", "the model sees no person in this crop"


def describe(embedder: Embedder, sightings: Sequence[Decoded]) -> list[Descriptor]:
    """A modality without a person is left out of its sighting, if another shows one.

    Otherwise the sighting is described as it is, with all of its modalities `empty`.
    """
    descriptors = embedder.embed([each.crops for each in sightings])
    for row, (decoded, descriptor) in enumerate(zip(sightings, descriptors, strict=True)):
        if descriptor.empty == descriptor.modalities:
            decoded.warnings.extend(map(no_person, descriptor.empty))
        elif descriptor.empty:
            for modality in descriptor.empty:
                _leave_out(decoded, modality)
            descriptors[row] = embedder.embed([decoded.crops])[0]._replace(empty=())
    return descriptors


def no_person(modality: Modality, outcome: str = "it can never give a match") -> CropWarning:
    return CropWarning(modality=modality, code=_CODE, detail=f"{_CAUSE}, so {outcome}")


def _leave_out(decoded: Decoded, modality: Modality) -> None:
    earlier = {each.frame for each in decoded.skipped if each.modality == modality}
    frames = len(decoded.crops.pop(modality)) + len(earlier)
    del decoded.files[modality]
    decoded.warnings.append(no_person(modality, "only the other modalities were used"))
    decoded.skipped.extend(
        Skipped(modality=modality, frame=frame, code=_CODE, detail=_CAUSE)
        for frame in range(frames)
        if frame not in earlier
    )
