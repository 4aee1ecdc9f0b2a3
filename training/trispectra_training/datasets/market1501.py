"""Market-1501 (Zheng et al., ICCV 2015)."""

import re
from pathlib import Path

from trispectra_training.datasets.folders import child, images
from trispectra_training.datasets.records import Dataset, Protocol, Record, Trial

NAME = "Market-1501"
EXPECTS = "{bounding_box_train,query,bounding_box_test}/0002_c1s1_000451_03.jpg"
SPLITS = ()

# Identity -1 marks a failed detection and does not match. 0000 does, and stays as a distractor.
_FILE = re.compile(r"(\d+)_c(\d+)", re.IGNORECASE)


def recognises(root: Path) -> bool:
    return any(child(root, f"bounding_box_{part}").is_dir() for part in ("train", "test"))


def read(root: Path, split: str | None) -> Dataset:
    train, queries, gallery = (
        [
            Record(match[1], match[2], {"rgb": path})
            for path in images(child(root, name))
            if (match := _FILE.match(path.name))
        ]
        for name in ("bounding_box_train", "query", "bounding_box_test")
    )
    return Dataset(
        name=NAME,
        terms="Research and evaluation only. For any other use, train on a site's own data.",
        train=train,
        protocols=[Protocol("single query", [Trial(queries, gallery)])],
    )
