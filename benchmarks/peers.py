"""The models that the stock stack runs. OSNet's weights are random, which timing does not mind."""

import sys
import warnings

import torch
from torch import nn

from tests.serving import in_process
from trispectra_models.bundle import DEFAULT, WEIGHTS, Bundle
from trispectra_training.networks import build_network
from trispectra_training.networks.osnet import WIDTHS, OSNet
from trispectra_training.recipes.schema import Recipe
from trispectra_training.weights import load_into


class Pooled(nn.Module):
    def __init__(self, name):
        super().__init__()
        self.trunk = OSNet(WIDTHS[name])
        self.head = nn.Linear(self.trunk.num_features, 512)

    def forward(self, images):
        return self.head(self.trunk.forward_features(images).mean((2, 3)))


class Ours(nn.Module):
    """The shipped network in fp32, from a normalised RGB image to its two blocks."""

    def __init__(self):
        super().__init__()
        settings = Recipe.model_validate(Bundle.open(DEFAULT).manifest.training.recipe).network
        self.size = settings.size
        self.network = build_network(settings.model_copy(update={"pretrained": False}), 2)
        load_into(self.network, DEFAULT / WEIGHTS, "the shipped network", skip="objective.")

    def forward(self, images):
        stream, heads = self.network.streams["all"], self.network.heads
        parts = stream.pool(stream.attention(stream.backbone(images)))
        shared = heads["shared"](parts, None)
        return torch.cat([shared, shared + heads["rgb"](parts, None)], 1)


def exported(name, folder):
    """The path of a model's ONNX graph."""
    if not (path := folder / f"{name}.onnx").exists():
        model = (Ours() if name == "ours" else Pooled(name)).eval()
        example = torch.zeros(1, 3, *getattr(model, "size", (256, 128)))
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(model, (example,), path, external_data=False, verbose=False)
    return path


def stock(bench, model, sightings):
    graph = model if model == "torch" else exported(model, bench.folder)
    command = [sys.executable, "-m", "benchmarks.stock", graph, str(sightings), bench.device]
    return in_process(bench.folder / f"stock-{model}-{sightings}", command=command)
