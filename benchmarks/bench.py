"""What the sections of a run share: real crops, a working folder, and the form of their tables."""

import secrets
import shutil
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from PIL import Image

from benchmarks.load import measure, wire
from tests.figures import encode
from tests.serving import in_process
from trispectra.inference.devices import open_device
from trispectra_models.bundle import SHIPPED, Bundle
from trispectra_models.crops import read_crop
from trispectra_models.modalities import MODALITIES
from trispectra_training.datasets import read_dataset
from trispectra_training.datasets.reader import CropReader
from trispectra_training.evaluation.descriptors import Describer, read_view

MODEL = SHIPPED["fast"]
"""The model that the stock stack's small OSNet is a peer of."""


@dataclass
class Bench:
    market: Path
    folder: Path
    device: str

    @cached_property
    def trial(self):
        return read_dataset(self.market).protocols[0].trials[0]

    @cached_property
    def crops(self):
        """Every second query. The others are for tuning, and no figure comes from them."""
        return [{"rgb": each.paths["rgb"].read_bytes()} for each in self.trial.queries[1::2]]

    @cached_property
    def triples(self):
        """With simulated infrared, as JPEG files."""
        reader = CropReader((128, 64), simulated=("ni", "ti"))
        views = [read_view(reader, (each, MODALITIES)) for each in self.trial.queries[1:600:2]]
        return [
            files | {m: encode(Image.fromarray(view[m][0][..., 0]), "JPEG") for m in ("ni", "ti")}
            for files, view in zip(self.crops, views, strict=False)
        ]

    @cached_property
    def describer(self):
        device = open_device(Bundle.open(MODEL), self.device)
        reader = CropReader(device.embedder.bundle.manifest.size, simulated=("ni", "ti"))
        return Describer(device.embedder, reader, workers=device.workers)

    @contextmanager
    def ours(self, name, **settings):
        started = time.perf_counter()
        with in_process(
            self.folder / name, **{"device": self.device, "model": MODEL} | settings
        ) as api:
            api.start_seconds = time.perf_counter() - started
            yield api

    def describe(self, crops):
        size = self.describer.bundle.manifest.size
        decoded = [{m: [read_crop(file, m, size)] for m, file in each.items()} for each in crops]
        return self.describer.embedder.embed(decoded)

    def enrol(self, api, records):
        requests = [
            wire(
                api,
                "POST",
                "/gallery",
                files={"rgb": each.paths["rgb"].read_bytes()},
                data={"identity": each.identity, "camera": f"c{each.camera}"},
            )
            for each in records
        ]
        measure(api, requests, 8)

    def copy_of_small(self):
        """The name of a new folder in which Market-1501's gallery has been enrolled over HTTP."""
        if not (self.folder / "small").exists():
            with self.ours("small") as api:
                self.enrol(api, self.trial.gallery)
        name = f"small-{secrets.token_hex(4)}"
        shutil.copytree(self.folder / "small", self.folder / name)
        return name


def table(*rows):
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
