import os
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from trispectra_models.layout import Layout
from trispectra_models.modalities import MODALITY_SETS
from trispectra_training.batches import Batch
from trispectra_training.errors import RecipeError, TrainingError
from trispectra_training.networks import build_network
from trispectra_training.networks.attention import NonLocal
from trispectra_training.networks.backbones import build_backbone
from trispectra_training.networks.default import _served_cosines
from trispectra_training.networks.osnet import OSNet
from trispectra_training.optimiser import build_optimiser
from trispectra_training.recipes import load_recipe

SMALL = ["backbone=test_resnet", "height=96", "width=32", "part_size=8"]
TWO = [0, 0]


def settings(recipe, *changes):
    return load_recipe(
        recipe, [f"network.{each}" for each in ("pretrained=false", *changes)]
    ).network


def batch_of(sets):
    rng = np.random.default_rng(0)
    sightings = [
        {m: rng.integers(256, size=(96, 32, 3), dtype="u1") for m in each} for each in sets
    ]
    return Batch.of(sightings, [n % 2 for n in range(len(sets))])


@pytest.mark.parametrize(
    ("recipe", "size", "streams", "non_local"),
    [("pfnet", 2560, 3, 0), ("hetero-center", 3072, 2, 10)],
)
def test_the_papers_settings_give_the_papers_shapes(recipe, size, streams, non_local):
    chosen = settings(recipe)
    network = build_network(chosen, TWO)
    assert {Layout(network.blocks).size(each) for each in MODALITY_SETS} == {size}
    assert len({id(stream.backbone) for stream in network.streams.values()}) == streams
    assert sum(isinstance(module, NonLocal) for module in network.modules()) == non_local
    with torch.no_grad():
        maps = next(iter(network.streams.values())).backbone(torch.zeros(1, 3, *chosen.size))
    assert maps.grid.shape == (1, 2048, chosen.height // 16, chosen.width // 16)


@pytest.mark.parametrize(
    ("recipe", "changes", "blocks", "terms"),
    [
        ("default", [], "shared rgb ni ti", "identity parts contrast hetero_center"),
        (
            "default",
            ["backbone=test_vit"],
            "shared rgb ni ti",
            "identity parts contrast hetero_center",
        ),
        (
            "pfnet",
            ["backbone=test_vit", "modalities=['rgb','ni']"],
            "rgb ni rgb+ni",
            "transfer part global triplet",
        ),
        ("pfnet", [], "rgb ni ti rgb+ni rgb+ti", "transfer part global triplet"),
        ("pfnet", ["transfer=false"], "rgb ni ti rgb+ni rgb+ti", "part global triplet"),
        ("pfnet", ["attention=false", "fusion=false"], "rgb ni ti", "transfer part global triplet"),
        ("pfnet", ["modalities=['ti','rgb']"], "rgb ti rgb+ti", "transfer part global triplet"),
        ("pfnet", ["modalities=['ni']"], "ni", "part global triplet"),
        ("hetero-center", ["parts=2", "non_local={}"], "stripe1 stripe2", "identity hetero_center"),
        ("hetero-center", ["parts=1", "non_local={layer3=1}"], "stripe1", "identity hetero_center"),
    ],
)
def test_every_layer_of_every_ablation_gets_a_gradient(recipe, changes, blocks, terms):
    torch.manual_seed(0)
    network = build_network(settings(recipe, *SMALL, *changes), TWO)
    if recipe == "default":
        network.projected.fill_(True)
    sets = [each for each in MODALITY_SETS if set(each) <= set(network.modalities)]
    losses = network(batch_of(sets + [network.modalities] * 24))
    sum(losses.values()).backward()
    assert ([block.name for block in network.blocks], list(losses)) == (
        blocks.split(),
        terms.split(),
    )
    assert all(each.grad.isfinite().all() for each in network.parameters() if each.requires_grad)
    attends = any("attention" in name for name in network.state_dict())
    assert attends == (recipe != "hetero-center" and "attention=false" not in changes)


def test_pfnet_5_and_6_add_a_loss_for_every_part_and_one_for_the_whole():
    network = build_network(settings("pfnet", *SMALL, "transfer=false"), TWO)
    for parameter in [*network.objective.parameters(), *network.heads.parameters()]:
        parameter.data.zero_()
    losses = {
        name: loss.item() for name, loss in network(batch_of([MODALITY_SETS[-1]] * 4)).items()
    }
    # Two even classes cost ln 2 a classifier, and equal descriptors cost the whole margin.
    assert losses == pytest.approx({"part": 10 * np.log(2), "global": np.log(2), "triplet": 0.3})


def test_pfnet_fuses_by_summing_rgb_with_each_infrared_stream():
    network = build_network(settings("pfnet", *SMALL), TWO).eval()
    features, present = torch.randn(1, 3, 2, network.channels), torch.ones(1, 3, dtype=torch.bool)
    branches = network.fuse(features, present).chunk(5, 1)
    for n, other in ((3, 1), (4, 2)):
        expected = network.heads[n](features[:, 0] + features[:, other], present[:, 0])
        torch.testing.assert_close(branches[n], expected)


def test_pfnet_8_trains_all_six_cases_of_missing_modalities():
    torch.manual_seed(0)
    network = build_network(settings("pfnet", *SMALL), TWO)
    shown = network._hide_modalities(torch.arange(600).view(200, 3)) >= 0
    assert len(shown.unique(dim=0)) == 7
    assert shown.all(1).float().mean() == pytest.approx(0.5, abs=0.1)


def test_hetero_center_5_weighs_its_loss_by_a_half():
    def term(*changes):
        torch.manual_seed(0)
        network = build_network(settings("hetero-center", *SMALL, "non_local={}", *changes), TWO)
        return network(batch_of([("rgb",), ("rgb",), ("ni",), ("ti",)]))["hetero_center"].item()

    assert 0 < term() == pytest.approx(0.5 * term("hetero_center_weight=1"))


@pytest.mark.parametrize(
    "name", ["mobilenetv2_100", "osnet_x0_25", "resnet18d", "efficientnet_lite0", "regnetx_002"]
)
def test_backbones_end_at_a_sixteenth(name):
    backbone = build_backbone(settings("pfnet", f"backbone={name}"))
    assert backbone(torch.zeros(2, 3, 256, 128)).grid.shape == (2, backbone.channels, 16, 8)


def test_osnet_has_the_papers_size():
    """Its 2.2 million parameters include a last 512x512 layer, which the heads replace here."""
    assert round(sum(each.numel() for each in OSNet(64).parameters()) + 512 * 512, -5) == 2_200_000


def test_a_users_weights_load_whole_or_not_at_all(tmp_path):
    weights = OSNet(16).state_dict()
    save_file(weights, tmp_path / "plain.safetensors")
    wrapped = {f"module.{name}": each for name, each in weights.items()}
    torch.save({"state_dict": wrapped | {"classifier.weight": torch.ones(1)}}, tmp_path / "run.pth")
    for file in tmp_path.iterdir():
        backbone = build_backbone(settings("pfnet", "backbone=osnet_x0_25", f"weights={file}"))
        torch.testing.assert_close(backbone.trunk.state_dict(), weights)
        with pytest.raises(TrainingError, match="does not fit"):
            build_backbone(settings("pfnet", "backbone=osnet_x0_5", f"weights={file}"))


def test_weights_that_hold_code_are_not_run(tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"conv1.weight": Code()}, tmp_path / "code.pth")
    with pytest.raises(TrainingError, match="never loaded"):
        build_backbone(settings("pfnet", *SMALL, f"weights={tmp_path / 'code.pth'}"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("recipe", "change", "cause"),
    [
        ("pfnet", "backbone=resnot", "unknown backbone"),
        ("pfnet", "backbone=vit_small_patch14_dinov2", "14 px patches"),
        ("hetero-center", "backbone=test_vit", "non-local already"),
        ("fine-tune", "parts=2", "--init default"),
        ("pfnet", "atention=false", "atention"),
        ("pfnet", "modalities=['ir']", "modalities"),
        ("pfnet", "parts", "SECTION.KEY=VALUE"),
        ("hetero-center", "backbone=mobilenetv2_100", r"blocks.2 \(3\)"),
        (
            "pfnett",
            "parts=2",
            "default-continued, default, fast-continued, fast, fine-tune, hetero-center, pfnet",
        ),
    ],
)
def test_a_wrong_recipe_names_the_cause(recipe, change, cause):
    with pytest.raises(RecipeError, match=cause):
        build_network(settings(recipe, change), TWO)


def test_a_recipe_file_changes_only_what_it_names(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes('\ufeffbase = "pfnet"\r\n[network]\r\nfusion = false\r\n'.encode())
    assert load_recipe(str(path)) == load_recipe("pfnet", ["network.fusion=false", "name=mine"])


@pytest.mark.parametrize(
    ("name", "changes", "last"),
    [
        ("fast", [], "blocks.1.1.bn3.bias"),
        (
            "default",
            ["network.backbone=test_vit", "network.height=32", "network.width=32"],
            "blocks.2.mlp.fc2.bias",
        ),
    ],
)
def test_the_first_stages_are_frozen_and_later_ones_learn_faster(name, changes, last):
    recipe = load_recipe(name, ["network.pretrained=false", "optimiser.stage_decay=0.5", *changes])
    network = build_network(recipe.network, TWO)
    groups = build_optimiser(network, recipe.optimiser, torch.float32).param_groups
    backbone = network.streams["all"].backbone
    frozen = [name for name, each in backbone.trunk.named_parameters() if not each.requires_grad]
    assert frozen[-1] == last
    peaks = {id(each): group["peak"] for group in groups for each in group["params"]}
    *_, lower, top = (peaks[id(stage[0])] for stage in backbone.stages())
    assert 2 * lower == top == recipe.optimiser.rate * recipe.optimiser.backbone_factor


def test_a_transformer_drops_patches_only_in_training():
    backbone = build_backbone(settings("default", "backbone=test_vit", "height=64", "width=96"))
    backbone.drop_tokens(0.33)
    images = torch.randn(2, 3, 64, 96)
    assert backbone(images).grid.shape == (2, backbone.channels, 4, 4)
    assert backbone.eval()(images).grid.shape == (2, backbone.channels, 4, 6)


def test_the_loss_sees_the_cosines_that_are_served():
    torch.manual_seed(0)
    network = build_network(settings("default", *SMALL), TWO).eval()
    network.projected.fill_(True)
    batch, layout = batch_of(MODALITY_SETS * 2), Layout(network.blocks)
    with torch.no_grad():
        present, outputs = batch.slots >= 0, network.describe(batch).numpy()
        trained = _served_cosines(network._embed(network.encode(*batch[:2])[0], present), present)
    described = [
        (m, layout.descriptors(o, m)) for m, o in zip(MODALITY_SETS * 2, outputs, strict=True)
    ]
    served = [[layout.probes(a, one, other) @ b for other, b in described] for one, a in described]
    np.testing.assert_allclose(trained, served, atol=1e-5)


def test_pfnet_compares_guessed_branches_only_where_nothing_real_is_shared():
    layout = Layout(build_network(settings("pfnet", *SMALL), TWO).blocks)

    def compared(query, enrolled):
        return [block.name for block in layout.compared(query, enrolled)]

    assert compared(("rgb",), ("rgb", "ni", "ti")) == ["rgb"]
    assert compared(("rgb", "ti"), ("rgb", "ni", "ti")) == ["rgb", "ti", "rgb+ti"]
    assert len(compared(("ni",), ("rgb", "ti"))) == len(compared(("ni",), ("ni",))) == 5


@pytest.mark.parametrize("module", [b"numpy._core", b"numpy.core"])
def test_a_torchreid_checkpoint_loads_though_it_holds_a_numpy_scalar(tmp_path, module):
    weights, path = OSNet(16).state_dict(), tmp_path / "model.pth.tar-60"
    state = {"state_dict": weights, "epoch": 60, "rank1": np.float32(0.9), "mAP": np.float64(0.7)}
    torch.save(state, path, _use_new_zipfile_serialization=False)
    assert b"numpy._core" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"numpy._core", module))
    backbone = build_backbone(settings("pfnet", "backbone=osnet_x0_25", f"weights={path}"))
    torch.testing.assert_close(backbone.trunk.state_dict(), weights)


@pytest.mark.parametrize("precision", [torch.float32, torch.float16, torch.bfloat16])
def test_muon_works_in_bf16_only_where_the_hardware_has_it(monkeypatch, precision):
    recipe = load_recipe("fast", ["network.backbone=test_resnet", "network.pretrained=false"])
    optimiser = build_optimiser(
        network := build_network(recipe.network, [0]), recipe.optimiser, precision
    )
    for parameter in network.parameters():
        parameter.grad = torch.ones_like(parameter)
    monkeypatch.setattr(torch, "addmm", product := Mock(wraps=torch.addmm))
    optimiser.step()
    wanted = precision if precision == torch.bfloat16 else torch.float32
    assert {call.args[1].dtype for call in product.call_args_list} == {wanted}
