"""What a student is to learn: a teacher's blocks for each clean sighting, made once a run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from trispectra_models.bundle import Bundle
from trispectra_models.embedder import Embedder
from trispectra_models.layout import Block, Floats
from trispectra_models.modalities import MODALITIES
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Record, modalities_in
from trispectra_training.errors import TrainingError
from trispectra_training.evaluation.descriptors import Describer


def check_teacher(teacher: Bundle, blocks: Sequence[Block]) -> None:
    if teacher.manifest.blocks != list(blocks) or blocks[0].name != "shared":
        raise TrainingError(
            f"--teacher: {teacher.label} and the recipe must both have a shared block and one for "
            "each modality, of one size; see network.kind and network.block_size"
        )


class Teacher:
    """It sees only real crops, so a simulated one is taught what its RGB original showed."""

    def __init__(self, bundle: Bundle, records: Sequence[Record], saved: Path) -> None:
        if not saved.exists():
            partial = saved.with_suffix(".partial.npy")
            np.save(partial, _describe(bundle, records))
            partial.replace(saved)
        self._blocks = np.load(saved, mmap_mode="r")
        self._rows = {record: row for row, record in enumerate(records)}

    def __call__(self, record: Record) -> Floats:
        """All blocks side by side, with zeros for those that it cannot teach."""
        return np.array(self._blocks[self._rows[record]], np.float32)


def _describe(bundle: Bundle, records: Sequence[Record]) -> NDArray[np.float16]:
    reader, layout = CropReader(bundle.manifest.size), bundle.layout
    describer = Describer(Embedder.on_cpu(bundle), reader, workers=torch.get_num_threads())
    places = {block.name: span for block, span in layout.spans(MODALITIES).items()}
    blocks = np.zeros((len(records), layout.size(MODALITIES)), np.float16)
    views = describer.views(records)
    describer.prepare(views)
    for row, view in zip(blocks, views, strict=True):
        vector = describer.descriptor(view).vector
        for block, span in layout.spans(view[1]).items():
            row[places[block.name]] = vector[span]
    # A modality that nobody has for real has no block of the teacher's to agree with.
    for name in set(MODALITIES) - set(modalities_in(records)):
        blocks[:, places[name]] = blocks[:, places["rgb"]]
    return blocks
