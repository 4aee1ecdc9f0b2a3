"""Drawn people, so that no test needs a photograph."""

from functools import cache

from trispectra.demo import figures
from trispectra.demo.figures import draw, encode

__all__ = ["crop", "crops", "draw", "encode"]

crop = cache(figures.crop)


def crops(person, modalities=("rgb",), view=0):
    return {modality: crop(person, modality, view) for modality in modalities}
