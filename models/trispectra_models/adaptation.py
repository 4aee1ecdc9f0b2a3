"""What a gallery has learnt about its site. It applies when scoring; stored descriptors stay."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from trispectra_models.calibration import Pair
from trispectra_models.layout import Block, Floats, Layout
from trispectra_models.modalities import ModalitySet, set_name

FEWEST_IDENTITIES = 12
"""The mean of fewer is more about those people than about the site."""
_DIRECTIONS = 64


class _Fitted(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Projection(_Fitted):
    """Shrinks a block along orthonormal `directions`, each by its share in `damping`."""

    directions: list[list[float]]
    damping: list[float]


class Adaptation(_Fitted):
    centres: dict[str, list[float]] = {}
    """By `centre_name`."""
    people: dict[str, int] = {}
    """How many identities each centre is the mean of."""
    projections: dict[str, Projection] = {}
    """By the block's name."""
    pairs: dict[str, Pair] = {}
    """Measured at this site, and used in place of the bundle's."""

    def centred_on(self, means: Mapping[str, "Mean"]) -> Self:
        centres = {name: mean.shrunk().tolist() for name, mean in means.items()}
        people = {name: mean.people for name, mean in means.items()}
        update = {"centres": self.centres | centres, "people": self.people | people}
        return self.model_copy(update=update)


class Mean(NamedTuple):
    """Some people's mean, in one block."""

    vector: Floats
    noise: float
    """The squared length that chance alone would give its error."""
    people: int

    def shrunk(self, toward: Floats | float = 0) -> Floats:
        """James-Stein shrinkage: a difference that chance alone could give is not believed."""
        gap = self.vector - toward
        kept = max(0, 1 - self.noise / float(gap @ gap + 1e-12))
        return np.asarray(toward + gap * kept, np.float32)


class CameraMeans(NamedTuple):
    means: Mapping[str, Mean]
    """By `centre_name`."""
    people: int = 0
    """How many identities the camera had seen."""
    stamp: int = 0
    """Differs whenever the means do."""


class Sample(NamedTuple):
    """Descriptors of one modality set, and whose they are."""

    vectors: Floats
    identities: NDArray[Any]


def centre_name(block: Block, modalities: ModalitySet) -> str:
    """A shared block has a centre for each set, which takes out the gap between modalities."""
    return block.name if block.needs else f"{block.name}/{set_name(modalities)}"


def _identity_means(sample: Sample) -> tuple[Floats, NDArray[np.intp]]:
    """Each identity's mean, and for each row the number of its identity."""
    _, owners, counts = np.unique(sample.identities, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(sample.vectors[np.argsort(owners)], counts.cumsum() - counts)
    return np.asarray(sums / counts[:, None], np.float32), owners


def fit_means(layout: Layout, samples: Mapping[ModalitySet, Sample]) -> dict[str, Mean]:
    """Each identity counts once, so that one who is seen often is not taken for the site."""
    fitted = {}
    for name, sample in _by_centre(layout, samples).items():
        means, _ = _identity_means(sample)
        if (people := len(means)) >= FEWEST_IDENTITIES:
            fitted[name] = Mean(means.mean(0), float(means.var(0, ddof=1).sum()) / people, people)
    return fitted


def fit_centres(layout: Layout, samples: Mapping[ModalitySet, Sample]) -> dict[str, list[float]]:
    return Adaptation().centred_on(fit_means(layout, samples)).centres


def fit_projections(
    layout: Layout, samples: Mapping[ModalitySet, Sample], strength: float
) -> dict[str, Projection]:
    """Within-class covariance normalisation (WCCN), regularised and of low rank.

    It damps the directions in which one person's sightings differ: camera, light and pose.
    """
    residuals: dict[str, list[Floats]] = {}
    for name, sample in _by_centre(layout, samples).items():
        means, owners = _identity_means(sample)
        residuals.setdefault(name.partition("/")[0], []).append(sample.vectors - means[owners])
    projections = {}
    for name, own in residuals.items():
        spread = np.concatenate(own)
        variances, directions = np.linalg.eigh(spread.T @ spread)
        if variances.mean() > 1e-6:
            kept = (1 + strength * variances.clip(0) / variances.mean()) ** -0.5
            # Relative to the first direction that is left as it is.
            count = min(_DIRECTIONS, len(kept) - 1)
            projections[name] = Projection(
                directions=directions[:, -count:].T.tolist(),
                damping=(1 - kept[-count:] / kept[-count - 1]).tolist(),
            )
    return projections


def _by_centre(layout: Layout, samples: Mapping[ModalitySet, Sample]) -> dict[str, Sample]:
    """The blocks, at unit length, that each centre is the mean of."""
    parts: dict[str, list[Sample]] = {}
    for modalities, (vectors, identities) in samples.items():
        spans = layout.spans(modalities)
        for block, span in spans.items():
            units = Sample(vectors[:, span] * len(spans) ** 0.5, identities)
            parts.setdefault(centre_name(block, modalities), []).append(units)
    return {
        name: Sample(*map(np.concatenate, zip(*own, strict=True))) for name, own in parts.items()
    }
