"""Data sets, recognised from their folders. Each layout is one module."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import ModuleType

from trispectra_training.datasets import market1501, regdb, rgbnt201, site, sysu_mm01
from trispectra_training.datasets.folders import passed_over, subfolders, summary
from trispectra_training.datasets.records import Dataset
from trispectra_training.errors import DatasetError

logger = logging.getLogger(__name__)

_PUBLISHED = (market1501, rgbnt201, sysu_mm01, regdb)


def _published(roots: Sequence[Path]) -> Iterator[tuple[ModuleType, Path]]:
    return ((each, root) for root in roots for each in _PUBLISHED if each.recognises(root))


def read_dataset(folder: Path, split: str | None = None) -> Dataset:
    """Read the data set in `folder` or in one folder inside it.

    `split` picks among the training splits of the sets that have several.
    """
    if not folder.is_dir():
        raise DatasetError(f"{folder} is not a folder")
    inner = subfolders(folder)
    # The plain layout is loose enough to fit parts of the others, so it comes last.
    found = list(islice(_published([folder]), 1)) or list(_published(inner))
    if len(found) > 1:
        named = ", ".join(str(root) for _, root in found)
        raise DatasetError(f"{folder} holds several data sets; name one of {named}")
    roots = [*inner, folder] if len(inner) == 1 else [folder]
    found = found or [(site, root) for root in roots if site.recognises(root)]
    if not found:
        layouts = "".join(f"\n  {each.NAME}: {each.EXPECTS}" for each in (*_PUBLISHED, site))
        raise DatasetError(
            f"{folder} is in no known layout. Found {summary(folder)}. Expected one of:{layouts}"
        )
    layout, root = found[0]
    if split is not None and split not in layout.SPLITS:
        raise DatasetError(
            f"--split {split}: {layout.NAME} has {', '.join(layout.SPLITS) or 'none'}"
        )
    dataset: Dataset = layout.read(root, split)
    scorable = [
        protocol
        for protocol in dataset.protocols
        if all(trial.queries and trial.gallery for trial in protocol.trials)
    ]
    if not dataset.train and not scorable:
        raise DatasetError(
            f"{root} looks like {layout.NAME} but holds no crops to train or test on. "
            f"Found {summary(root)}. Expected {layout.EXPECTS}"
        )
    # A published set has pictures that its own protocol leaves out. A site's has none.
    stray = list(passed_over(folder, dataset.files)) if layout is site else []
    if stray:
        logger.warning(
            "Passed over %d pictures, for their type or their place, such as %s",
            len(stray),
            stray[0],
        )
    return replace(
        dataset, protocols=scorable, expects=layout.EXPECTS, folder=folder.name, stray=stray
    )
