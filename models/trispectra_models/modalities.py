"""The three modalities, their seven non-empty sets, and the ways in which thermal is shown."""

from collections.abc import Iterable
from itertools import combinations
from typing import Literal, get_args

Modality = Literal["rgb", "ni", "ti"]
ModalitySet = tuple[Modality, ...]
"""Always in the order of `MODALITIES`, so that equal sets are equal tuples."""

Polarity = Literal["white-hot", "black-hot"]
Palette = Literal[
    "auto", "grey", "iron", "rainbow", "rainbow-hc", "jet", "hot",
    "inferno", "magma", "plasma", "viridis", "turbo",
]  # fmt: skip

MODALITIES: ModalitySet = get_args(Modality)
MODALITY_SETS: tuple[ModalitySet, ...] = tuple(
    chosen for count in (1, 2, 3) for chosen in combinations(MODALITIES, count)
)


def modality_set(names: Iterable[str]) -> ModalitySet:
    """Put modality names in order, refusing any other name."""
    given = set(names)
    if unknown := given.difference(MODALITIES):
        raise ValueError(f"unknown modality {min(unknown)!r}; the modalities are rgb, ni and ti")
    return tuple(modality for modality in MODALITIES if modality in given)


def set_name(modalities: ModalitySet) -> str:
    """Spell a set as files and tables do: `rgb+ti`."""
    return "+".join(modalities)


def parse_set(name: str) -> ModalitySet:
    """Undo `set_name`."""
    return modality_set(name.split("+"))
