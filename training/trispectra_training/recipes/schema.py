"""Every setting of a training run. docs/training.md lists them for users."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from trispectra_models.modalities import MODALITIES, ModalitySet, modality_set, parse_set

Share = Annotated[float, Field(ge=0, le=1)]


def alternatives(pattern: str) -> list[ModalitySet]:
    """Read a sighting pattern: `rgb+ni` is both modalities, `ni|ti` is either."""
    return [parse_set(name) for name in pattern.split("|")]


def _checked_pattern(pattern: str) -> str:
    alternatives(pattern)
    return pattern


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class NetworkSettings(Section):
    backbone: str
    pretrained: bool = True
    weights: Path | None = None
    last_stride: Literal[1, 2] = 1
    height: int = Field(ge=32, le=1024)
    width: int = Field(ge=32, le=1024)
    parts: PositiveInt
    part_size: PositiveInt
    label_smoothing: Share = 0.1

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width


class DefaultSettings(NetworkSettings):
    kind: Literal["default"]
    power: float = Field(1, ge=1, le=6)
    mix_style: Share = 0
    dropout: float = Field(0, ge=0, lt=1)
    temperature: PositiveFloat = 0.07
    hetero_center_weight: NonNegativeFloat = 0.5


class PFNetSettings(NetworkSettings):
    kind: Literal["pfnet"]
    modalities: Annotated[ModalitySet, Field(min_length=1), AfterValidator(modality_set)] = (
        MODALITIES
    )
    attention: bool = True
    fusion: bool = True
    transfer: bool = True
    missing_share: Share = 0.5
    triplet_margin: NonNegativeFloat = 0.3


class HeteroCenterSettings(NetworkSettings):
    kind: Literal["hetero-center"]
    non_local: dict[str, NonNegativeInt] = {}
    hetero_center_weight: NonNegativeFloat = 0.5


class BatchSettings(Section):
    identities: int = Field(ge=2)
    sightings: list[Annotated[str, AfterValidator(_checked_pattern)]] = Field(min_length=2)
    splice: Share = 0
    extra_identities: PositiveInt = 4
    """How many more come from `--extra`, each as one RGB and one infrared sighting."""


class AugmentSettings(Section):
    flip: Share = 0.5
    shift: Share = 0.08
    zoom: float = Field(0, ge=0, le=0.5)
    tone: Share = 0
    backdrop: Share = 0
    night: Share = 0
    erase: Share = 0


class OptimiserSettings(Section):
    kind: Literal["sgd", "adamw", "muon"]
    rate: PositiveFloat
    backbone_factor: NonNegativeFloat = 1
    weight_decay: NonNegativeFloat = 5e-4
    nesterov: bool = False


class ScheduleSettings(Section):
    epochs: PositiveInt | None = None
    steps: PositiveInt | None = None
    """Takes the place of `epochs` when both are given."""
    warm_up: Share = 0
    decay: Literal["cosine", "linear", "step"]
    drops: list[Share] = []

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if self.epochs is None and self.steps is None:
            raise ValueError("give epochs or steps")
        return self


class DraftSettings(Section):
    """A first stage on smaller crops, where steps are cheap."""

    share: Share
    shrink: float = Field(ge=1, le=2)
    augment: AugmentSettings
    settles: NonNegativeInt = 0
    """Afterwards the trunk stays as it is down to this stride, where steps cost most."""


class ValidationSettings(Section):
    share: float = Field(0.05, ge=0, le=0.5)
    every: PositiveInt = 1000


class Recipe(Section):
    name: str
    seed: NonNegativeInt = 0
    network: DefaultSettings | PFNetSettings | HeteroCenterSettings = Field(discriminator="kind")
    batch: BatchSettings
    augment: AugmentSettings = AugmentSettings()
    optimiser: OptimiserSettings
    schedule: ScheduleSettings
    draft: DraftSettings | None = None
    validation: ValidationSettings = ValidationSettings()

    @model_validator(mode="after")
    def _labels_its_splices(self) -> Self:
        if self.batch.splice and self.network.kind != "default":
            raise ValueError("batch.splice needs network.kind = default")
        return self
