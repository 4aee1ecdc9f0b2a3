"""Descriptors of the prepared data sets, kept on disk, since several benchmarks need the same."""

import os
import pickle

from trispectra_models.embedder import Embedder
from trispectra_training.datasets import read_dataset
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import Protocol, Trial, by_identity, draw
from trispectra_training.evaluation.descriptors import Describer

DRAWS = 10


class SavingDescriber(Describer):
    def __init__(self, embedder, reader, folder):
        super().__init__(embedder, reader, workers=len(os.sched_getaffinity(0)))
        self._folder, self._saved = folder, {}
        folder.mkdir(parents=True, exist_ok=True)
        for file in folder.glob("*.pickle"):
            self._saved |= pickle.loads(file.read_bytes())

    def prepare(self, views):
        views = list(views)
        self._described |= {v: self._saved[_key(v)] for v in views if _key(v) in self._saved}
        prepared = super().prepare(views)
        if new := {_key(v): self.descriptor(v) for v in prepared if _key(v) not in self._saved}:
            partial = self._folder / f"{os.getpid()}-{len(self._saved)}.partial"
            partial.write_bytes(pickle.dumps(new))
            partial.rename(partial.with_suffix(".pickle"))
            self._saved |= new
        return prepared


def _key(view):
    record, modalities = view
    return record.identity, *map(str, record.paths.values()), modalities


def describing(bundle, sets, simulated=("ni", "ti"), graph="cpu"):
    """`sets` is the folder that `scripts.prepare_data` wrote, and `graph` is `cpu` or `cuda`."""
    embedder = Embedder.on_cpu(bundle, graph)
    # A new calibration changes the fingerprint, and no descriptor.
    name = "".join(digest[:6] for digest in bundle.manifest.files.values())
    reader = CropReader(bundle.manifest.size, simulated=simulated)
    return SavingDescriber(embedder, reader, sets / "descriptors" / f"{name}-{graph}")


def protocol(folder):
    """A set's own protocol. GRID and PRID draw half of their pairs, ten times over."""
    own = read_dataset(folder).protocols[0]
    if folder.name not in ("grid", "prid"):
        return own
    (whole,), trials = own.trials, []
    paired = by_identity(whole.queries)
    for seed in range(DRAWS):
        queries = draw([whole.queries], len(paired) // 2, seed)
        absent = paired.keys() - by_identity(queries).keys()
        trials.append(
            Trial(queries, [each for each in whole.gallery if each.identity not in absent])
        )
    return Protocol("half of the pairs", trials)
