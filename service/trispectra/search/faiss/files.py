"""Where large partitions keep their vectors."""

import os
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from trispectra_models.modalities import ModalitySet, set_name
from trispectra_models.scorer import Scorer


@dataclass(frozen=True)
class IndexFiles:
    folder: Path
    lasting: bool
    """If not, the files are nameless and end with the process."""

    def open(self, scorer: Scorer, modalities: ModalitySet) -> IO[bytes]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.lasting:
            return tempfile.TemporaryFile(buffering=0, dir=self.folder)
        return open(
            str(self._path(scorer, modalities)),
            "r+b",
            buffering=0,
            opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o600),
        )

    def keep_only(self, scorer: Scorer, sets: Collection[ModalitySet]) -> None:
        """No erasure would reach a file that is not in use."""
        if self.lasting:
            for path in set(self.folder.glob("*")) - {self._path(scorer, each) for each in sets}:
                path.unlink()

    def _path(self, scorer: Scorer, modalities: ModalitySet) -> Path:
        return self.folder / f"{set_name(modalities)}.{scorer.version(modalities)}"
