"""One contract, held by every bundle that ships."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from PIL import Image

from tests.figures import crop
from trispectra_models.bundle import DEFAULT, SHIPPED, WEIGHTS, Bundle, locate
from trispectra_models.crops import Sensor, read_crop
from trispectra_models.embedder import Embedder
from trispectra_models.modalities import MODALITIES
from trispectra_models.runtime import onnx_runtime
from trispectra_training.augmentation import augment
from trispectra_training.export.bundling import LOWEST_COSINE
from trispectra_training.recipes.schema import AugmentSettings

KNOWN = json.loads(Path(__file__).with_name("known_vectors.json").read_text())
"""Every eighth number of each bundle's descriptor of figure 0, in all three modalities."""


@pytest.fixture(scope="module", params=SHIPPED)
def embedder(request):
    return Embedder.on_cpu(Bundle.open(SHIPPED[request.param]))


def sighting(embedder, person, modalities):
    size = embedder.bundle.manifest.size
    return {name: [read_crop(crop(person, name), name, size)] for name in modalities}


def vectors(embedder, sightings):
    return np.stack([each.vector for each in embedder.embed(sightings)])


def test_it_is_trained_and_says_its_terms(embedder):
    bundle = embedder.bundle
    training = bundle.manifest.training
    assert (training.complete, bundle.manifest.name) == (True, bundle.path.name)
    assert "Research and evaluation only" in training.terms
    assert (training.simulated, len(bundle.manifest.calibration)) == (("ni", "ti"), 49)
    assert (bundle.layout.size(("ti",)), bundle.layout.size(MODALITIES)) == (512, 1024)


def test_together_they_stay_small_by_holding_each_weight_once():
    assert sum(f.stat().st_size for each in SHIPPED.values() for f in each.iterdir()) < 45e6
    for folder in SHIPPED.values():
        graphs = sum(each.stat().st_size for each in folder.glob("*.onnx"))
        assert graphs < 0.25 * (folder / WEIGHTS).stat().st_size


def test_a_known_sighting_gives_its_known_vector(embedder):
    (found,) = vectors(embedder, [sighting(embedder, 0, MODALITIES)])[:, ::8]
    known = np.array(KNOWN[embedder.bundle.label])
    assert found @ known / np.linalg.norm(found) / np.linalg.norm(known) > 0.99


def test_int8_is_as_close_to_fp16_as_export_promises(embedder):
    bundle = embedder.bundle
    precise = Embedder.on_cpu(bundle, "cuda")
    sightings = [sighting(embedder, n, [MODALITIES[n % 3]]) for n in range(24)]
    int8, fp16 = (vectors(each, sightings) for each in (embedder, precise))
    assert np.vecdot(int8, fp16).min() >= LOWEST_COSINE["int8"]
    assert (int8 @ fp16.T).argmax(1).tolist() == list(range(24))


def test_a_descriptor_does_not_depend_on_the_rest_of_its_batch(embedder):
    sightings = [sighting(embedder, n, ["rgb"]) for n in range(3)]
    alone, together = vectors(embedder, sightings[:1]), vectors(embedder, sightings)
    assert alone[0] @ together[0] > 0.9995


def test_undeclared_black_hot_thermal_is_described_as_white_hot(embedder):
    size = embedder.bundle.manifest.size
    for person in range(4):
        file = crop(person, "ti")
        both = [read_crop(file, "ti", size, Sensor(each)) for each in ("white-hot", "black-hot")]
        white, black = vectors(embedder, [{"ti": [each]} for each in both])
        assert white @ black > 0.99


@pytest.mark.parametrize("modality", MODALITIES)
def test_most_stairs_show_no_person_and_figures_do(embedder, modality):
    """On real scenery, each model misses some; the model card says how many."""
    height, width = embedder.bundle.manifest.size
    stairs = []
    for rise in range(4, 20, 2):
        steps = np.arange(64)[:, None] % rise * (200 // rise) + np.arange(32)
        picture = Image.fromarray(steps.astype(np.uint8)).convert("RGB").resize((width, height))
        stairs.append({modality: [np.asarray(picture)]})
    people = [sighting(embedder, n, [modality]) for n in range(8)]
    # To keep real people, `fast` lets about half of all scenery through in NI.
    least = 0 if (embedder.bundle.manifest.name, modality) == ("fast", "ni") else len(stairs) / 2
    assert sum(each.empty == (modality,) for each in embedder.embed(stairs)) > least
    assert not any(each.empty for each in embedder.embed(people))


def test_figures_at_night_are_still_people(embedder):
    night, rng = AugmentSettings(night=1, shift=0, erase=0), np.random.default_rng(0)
    by_day = [sighting(embedder, n, ["rgb"])["rgb"][0] for n in range(40)]
    dark = [{"rgb": [augment({"rgb": each}, night, rng)["rgb"]]} for each in by_day]
    assert not any(each.empty for each in embedder.embed(dark))


def test_the_fp16_graph_halves_only_its_trunk_and_stays_far_from_overflow(embedder):
    bundle = embedder.bundle
    model = onnx.shape_inference.infer_shapes(onnx.load(bundle.path / "all.fp16.onnx"))
    halves = [
        v for v in model.graph.value_info if v.type.tensor_type.elem_type == TensorProto.FLOAT16
    ]
    pooling = [node for node in model.graph.node if node.op_type in ("Pow", "ReduceMean")]
    assert pooling
    assert not {each.name for each in halves} & {name for node in pooling for name in node.input}
    model.graph.output.extend(halves)
    shape = (*bundle.manifest.size, 3)
    checks = (np.indices(shape).sum(0) % 2 * 255).astype(np.uint8)
    crops = np.stack(
        [checks, np.full(shape, 255, np.uint8), *sighting(embedder, 0, ["rgb"])["rgb"]]
    )
    session = onnx_runtime().InferenceSession(model.SerializeToString())
    outputs = session.run(None, {"crops": crops, "modality": np.zeros(3, np.int64)})
    assert len(outputs) > 100
    assert max(np.abs(each).max() for each in outputs) < np.finfo(np.float16).max / 8


def test_a_name_means_a_shipped_bundle_unless_a_bundle_lies_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fast").mkdir()
    assert [locate(Path(each)) for each in ("shipped", "fast")] == [DEFAULT, SHIPPED["fast"]]
    Path("fast/manifest.json").touch()
    assert locate(Path("fast")) == Path("fast")
