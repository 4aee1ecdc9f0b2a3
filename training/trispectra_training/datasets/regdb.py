"""RegDB (Nguyen et al., 2017): one RGB and one thermal camera, in ten train and test splits."""

from functools import reduce
from pathlib import Path, PureWindowsPath

from trispectra_models.modalities import Modality
from trispectra_training.datasets.folders import child, read_list
from trispectra_training.datasets.records import OWNERS_TERMS, Dataset, Protocol, Record, Trial
from trispectra_training.errors import DatasetError

NAME = "RegDB"
EXPECTS = "{Visible,Thermal}/1/*.bmp and idx/{train,test}_{visible,thermal}_{1..10}.txt"
SPLITS = tuple(str(trial) for trial in range(1, 11))

_CAMERAS: dict[str, Modality] = {"visible": "rgb", "thermal": "ti"}


def recognises(root: Path) -> bool:
    return child(root, "idx").is_dir() and any(child(root, name).is_dir() for name in _CAMERAS)


def read(root: Path, split: str | None) -> Dataset:
    trial = split or SPLITS[0]
    visible, thermal = (_records(root, "test", camera, trial) for camera in _CAMERAS)
    return Dataset(
        name=f"{NAME} (trial {trial})",
        terms=OWNERS_TERMS,
        train=[record for camera in _CAMERAS for record in _records(root, "train", camera, trial)],
        protocols=[
            Protocol("visible to thermal", [Trial(visible, thermal)], exclusion=None),
            Protocol("thermal to visible", [Trial(thermal, visible)], exclusion=None),
        ],
    )


def _records(root: Path, part: str, camera: str, trial: str) -> list[Record]:
    listing = child(child(root, "idx"), f"{part}_{camera}_{trial}.txt")
    records = []
    for number, line in enumerate(read_list(listing).splitlines(), 1):
        if line.strip():
            # Either slash may separate folders.
            path = reduce(child, PureWindowsPath(line.strip().rsplit(maxsplit=1)[0]).parts, root)
            if not path.is_file():
                raise DatasetError(f"{listing}, line {number}: expected an image at {path}")
            # The list's own labels restart in every list, so the folder names the person.
            records.append(Record(path.parent.name, camera, {_CAMERAS[camera]: path}))
    return records
