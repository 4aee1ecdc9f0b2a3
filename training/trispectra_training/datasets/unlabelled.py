"""A folder of crops that nobody has named, at any depth."""

from collections.abc import Iterator
from pathlib import Path

from trispectra_models.modalities import MODALITIES
from trispectra_training.datasets.folders import images, subfolders, summary
from trispectra_training.datasets.records import OWNERS_TERMS, Dataset, Record
from trispectra_training.errors import DatasetError


def read_unlabelled(root: Path) -> Dataset:
    """Each crop stands for itself. It is RGB, unless its folder is called `ni` or `ti`."""
    modalities = {name.lower(): name for name in MODALITIES}
    records = [
        Record(str(path.relative_to(root)), "", {modalities.get(folder.name.lower(), "rgb"): path})
        for folder in _folders(root)
        for path in images(folder)
    ]
    if not records:
        raise DatasetError(f"{root} holds no pictures. Found {summary(root)}")
    name = root.resolve().name
    return Dataset(f"Unlabelled ({name})", OWNERS_TERMS, records, [], "pictures", name)


def _folders(root: Path) -> Iterator[Path]:
    yield root
    for folder in subfolders(root):
        yield from _folders(folder)
