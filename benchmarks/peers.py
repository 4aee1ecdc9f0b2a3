"""The models that the stock stack runs. OSNet's weights are random, which timing does not mind."""

import sys
import warnings

import torch
from torch import nn

from tests.serving import in_process
from trispectra_models.bundle import SHIPPED, Bundle
from trispectra_training.networks.osnet import WIDTHS, OSNet
from trispectra_training.recipes import load_recipe
from trispectra_training.starting import start_network


class Pooled(nn.Module):
    def __init__(self, name):
        super().__init__()
        self.trunk = OSNet(WIDTHS[name])
        self.head = nn.Linear(self.trunk.num_features, 512)

    def forward(self, images):
        return self.head(self.trunk.forward_features(images).mean((2, 3)))


class Ours(nn.Module):
    """`fast` in fp32, from a normalised RGB image to its two blocks."""

    def __init__(self):
        super().__init__()
        bundle = Bundle.open(SHIPPED["fast"])
        self.size = bundle.manifest.size
        self.network, _ = start_network(load_recipe("fine-tune", init=bundle), [], bundle)

    def forward(self, images):
        network, stream = self.network, self.network.streams["all"]
        features = network.standardise(stream.pool(stream.backbone(images)))
        return torch.cat([network.shared(features), network.own[0](features)], 1)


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
