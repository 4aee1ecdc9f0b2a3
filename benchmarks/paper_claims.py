"""Each paper's main claim, on Market-1501 with simulated infrared, a light trunk and short runs.

Usage: python -m benchmarks.paper_claims MARKET OUT [RUN...]. A second call resumes.
"""

import json
import sys
from pathlib import Path

from trispectra_models.embedder import Embedder
from trispectra_models.modalities import parse_set
from trispectra_training.datasets import read_dataset
from trispectra_training.datasets.reader import CropReader
from trispectra_training.evaluation.descriptors import Describer
from trispectra_training.evaluation.scoring import score_protocol
from trispectra_training.materials import Materials
from trispectra_training.recipes import load_recipe
from trispectra_training.run import train

LIGHT = ["network.backbone=mobilenetv2_100.ra_in1k", "network.height=128", "network.width=64"]
BUDGETS = {
    # PFNet's batches of 8 at a rate of 0.001 barely move in so few steps.
    "pfnet": [
        *("schedule.steps=500", "schedule.decay=cosine", "schedule.warm_up=0.05"),
        *("optimiser.kind=adamw", "optimiser.weight_decay=0.05", "batch.identities=8"),
    ],
    "hetero-center": [
        *("schedule.steps=750", "schedule.drops=[0.85]", "network.parts=4"),
        "network.non_local={'blocks.2'=2, 'blocks.4'=3}",
        f"batch.sightings={['rgb'] * 8 + ['ni'] * 8}",
    ],
}
ALL = "rgb+ni+ti"
CROSS = ["ni>rgb", "rgb>ni"]
MISSING = [f"{ALL}>{ALL}", "rgb>rgb", "ni>ni", f"rgb>{ALL}", f"ni>{ALL}"]
PLAIN = ["network.attention=false", "network.fusion=false", "network.transfer=false"]
RUNS = {
    "hc": ("hetero-center", [], CROSS),
    "no-hc": ("hetero-center", ["network.hetero_center_weight=0"], CROSS),
    "concatenation": ("pfnet", PLAIN, MISSING[:1]),
    "no-transfer": ("pfnet", ["network.transfer=false"], MISSING),
    "transfer": ("pfnet", [], MISSING),
}


def main(market, out, names):
    dataset = read_dataset(market)
    for name in names or RUNS:
        (base, changes, pairs), folder = RUNS[name], out / name
        if not (result := folder / "figures.json").exists():
            recipe = load_recipe(base, [*LIGHT, *BUDGETS[base], *changes])
            bundle = train(recipe, Materials([dataset]), folder)
            reader = CropReader(bundle.manifest.size, simulated=("ni", "ti"))
            describer, figures = Describer(Embedder.on_cpu(bundle), reader, workers=1), {}
            for pair in pairs:
                sets = tuple(map(parse_set, pair.split(">")))
                scored = score_protocol(describer, dataset.protocols[0], sets)
                figures[pair] = f"{scored.mean_ap:.1f} / {scored.cmc[0]:.1f}"
            figures["precision"] = next(iter(bundle.manifest.encoders.values())).cpu_precision
            result.write_text(json.dumps(figures))
        print(f"{name}, mAP / rank-1: {result.read_text()}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
