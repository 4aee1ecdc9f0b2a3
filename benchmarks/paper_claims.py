"""Each paper's main claim, on Market-1501's training split with simulated infrared.

python -m benchmarks.paper_claims MARKET OUT [RUN ...]

The task is kept small, so that every run converges within half an hour on one core.
A second call resumes.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from trispectra_models.brute_force import Descriptors, compare, judge_rows
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import Layout
from trispectra_models.metrics import Figures
from trispectra_models.modalities import parse_set
from trispectra_training.batches import Batches
from trispectra_training.datasets import read_dataset
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import by_identity, draw
from trispectra_training.evaluation.descriptors import read_view
from trispectra_training.evaluation.scoring import truth
from trispectra_training.export.parity import torch_descriptors
from trispectra_training.hardware import claim_hardware
from trispectra_training.loop import Trainer
from trispectra_training.recipes import load_recipe
from trispectra_training.sources import read_sources
from trispectra_training.starting import start_network

TRAINED, SCORED, SCORED_EACH, STEPS = 50, 150, 4, 280
SMALL = [
    *("network.backbone=vit_small_patch14_dinov2.lvd142m", "network.height=112"),
    *("network.width=56", "validation.share=0", f"schedule.steps={STEPS}"),
    *("schedule.decay=linear", "schedule.warm_up=0.05", "optimiser.kind=adamw"),
    *("optimiser.rate=1e-3", "optimiser.backbone_factor=0.05", "optimiser.frozen_stages=9"),
]
BATCHES = {
    "pfnet": ["batch.identities=8"],
    "hetero-center": [
        *("network.parts=4", "network.non_local={}", "batch.identities=8"),
        "network.hetero_center_weight=0.25",
        f"batch.sightings={['rgb'] * 4 + ['ni'] * 4}",
    ],
}
ALL = "rgb+ni+ti"
CROSS = ["ni>rgb", "rgb>ni"]
MISSING = [f"{ALL}>{ALL}", "rgb>rgb", "ni>ni", f"rgb>{ALL}", f"ni>{ALL}", "ni>rgb"]
PLAIN = ["network.attention=false", "network.fusion=false", "network.transfer=false"]
RUNS = {
    "hc": ("hetero-center", [], CROSS),
    "no-hc": ("hetero-center", ["network.hetero_center_weight=0"], CROSS),
    "concatenation": ("pfnet", PLAIN, MISSING[:1]),
    "no-transfer": ("pfnet", ["network.transfer=false"], MISSING),
    "transfer": ("pfnet", [], MISSING),
}


def figures(network, reader, records, pairs):
    """Each record asks the others. A pair that the network cannot compare is left out."""
    sets, described, found = [tuple(map(parse_set, each.split(">"))) for each in pairs], {}, {}
    for modalities in {each for pair in sets for each in pair}:
        crops = [read_view(reader, (each, modalities)) for each in records]
        vectors = torch_descriptors(network, crops)
        described[modalities] = Descriptors.of([Descriptor(modalities, each) for each in vectors])
    true, kept = truth(*[[(each, ("rgb",)) for each in records]] * 2)
    for name, (query, enrolled) in zip(pairs, sets, strict=True):
        for *_, cosines in compare(Layout(network.blocks), described[query], described[enrolled]):
            scored = Figures.of(list(filter(None, judge_rows(cosines, true, kept=kept))))
            found[name] = f"{scored.mean_ap:.1f} / {scored.cmc[0]:.1f}"
    return found


def run(name, market, out):
    """The figures after four fifths of the steps, and at the end, which shows if they settled."""
    base, changes, pairs = RUNS[name]
    recipe, found = load_recipe(base, [*SMALL, *BATCHES[base], *changes]), {}
    reader = CropReader(recipe.network.size, simulated=("ni", "ti"), cache_bytes=1 << 30)
    people = draw([list(by_identity(market.train).values())], TRAINED + SCORED, seed=0)
    trained = replace(market, train=[record for own in people[:TRAINED] for record in own])
    (source,) = read_sources(recipe, [trained], reader)
    scored = draw(people[TRAINED:], SCORED_EACH, seed=0)
    network, _ = start_network(recipe, [0] * TRAINED, None)
    out.mkdir(parents=True, exist_ok=True)
    with claim_hardware("auto") as hardware:
        trainer = Trainer(network, recipe, hardware, out)
        for stop, own in (STEPS * 4 // 5, pairs[:1]), (STEPS, pairs):
            trainer.run(Batches(recipe, [source], reader), stop, STEPS, dict)
            with hardware.autocast():
                found[trainer.step] = figures(network.eval(), reader, scored, own)
            network.train()
    return found


def main(market, out, names):
    dataset = read_dataset(market)
    for name in names or RUNS:
        if not (result := out / name / "figures.json").exists():
            result.write_text(json.dumps(run(name, dataset, out / name)))
        print(f"{name}, mAP / rank-1 by step: {result.read_text()}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
