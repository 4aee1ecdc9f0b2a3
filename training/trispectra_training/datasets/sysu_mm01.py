"""SYSU-MM01 (Wu et al., ICCV 2017): four RGB cameras and two near-infrared ones."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from trispectra_training.datasets.folders import child, images, read_list
from trispectra_training.datasets.records import (
    OWNERS_TERMS,
    Dataset,
    Labels,
    Protocol,
    Record,
    Trial,
    draw,
)
from trispectra_training.errors import DatasetError

NAME = "SYSU-MM01"
EXPECTS = "cam{1..6}/0001/0001.jpg and exp/{train,val,test}_id.txt"
SPLITS = ()

_INFRARED = "36"
_GALLERY_CAMERAS = {"all": "1245", "indoor": "12"}
_SHOTS = {"single": 1, "multi": 10}
_DRAWS = 10


def recognises(root: Path) -> bool:
    return child(root, "exp").is_dir() and child(root, "cam1").is_dir()


def read(root: Path, split: str | None) -> Dataset:
    training = _identities(root, "train") + _identities(root, "val")
    test = _identities(root, "test")
    queries = [record for group in _groups(root, test, _INFRARED) for record in group]
    protocols = []
    for search, cameras in _GALLERY_CAMERAS.items():
        groups = _groups(root, test, cameras)
        for shot, count in _SHOTS.items():
            trials = [Trial(queries, draw(groups, count, seed)) for seed in range(_DRAWS)]
            name = f"{search} search, {shot}-shot"
            protocols.append(Protocol(name, trials, exclusion=_same_room, distinct_cmc=True))
    train = [record for group in _groups(root, training, "123456") for record in group]
    return Dataset(NAME, OWNERS_TERMS, train, protocols)


def _same_room(query: Labels, gallery: Labels) -> NDArray[np.bool_]:
    """Cameras 2 and 3 watch one room, so a camera-3 query ignores every camera-2 image."""
    return np.asarray((query.camera == "3") & (gallery.camera == "2"))


def _identities(root: Path, part: str) -> list[str]:
    path = child(child(root, "exp"), f"{part}_id.txt")
    numbers = re.findall(r'[^\s,;"]+', read_list(path))
    if wrong := [number for number in numbers if not number.isdecimal()]:
        raise DatasetError(f"{path}: expected identity numbers between commas; found {wrong[0]!r}")
    return list(dict.fromkeys(f"{int(number):04d}" for number in numbers))


def _groups(root: Path, identities: list[str], cameras: str) -> list[list[Record]]:
    """The records of each identity under each camera."""
    folders = {camera: child(root, f"cam{camera}") for camera in cameras}
    return [
        [
            Record(identity, camera, {"ni" if camera in _INFRARED else "rgb": path})
            for path in images(folder / identity)
        ]
        for identity in identities
        for camera, folder in folders.items()
    ]
