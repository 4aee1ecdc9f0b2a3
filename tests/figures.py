"""Drawn people, so that no test needs a photograph."""

from trispectra.demo.figures import crop, draw, encode

__all__ = ["crop", "crops", "draw", "encode"]


def crops(person, modalities=("rgb",), view=0):
    return {modality: crop(person, modality, view) for modality in modalities}
