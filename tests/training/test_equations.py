"""Each of the papers' equations, held to a value worked out by arithmetic."""

import math
from copy import deepcopy

import pytest
import torch
from torch import nn, tensor

from trispectra_training.linear_fits import damping, principal_components
from trispectra_training.losses.contrast import contrast, cosines
from trispectra_training.losses.distillation import distillation
from trispectra_training.losses.hetero_center import hetero_center
from trispectra_training.losses.identity import IdentityLoss
from trispectra_training.losses.prototypes import PrototypeLoss
from trispectra_training.losses.triplet import batch_hard_triplet
from trispectra_training.networks.attention import NonLocal, SpatialAttention
from trispectra_training.networks.depthwise import speed_up_depthwise
from trispectra_training.networks.parts import pool_parts
from trispectra_training.networks.transfer import Decoder, Transfer
from trispectra_training.optimiser import rate_factor
from trispectra_training.recipes import load_recipe
from trispectra_training.stages import plan_stages

pytestmark = pytest.mark.usefixtures("_seeded")


@pytest.fixture
def _seeded():
    torch.manual_seed(0)


def test_pfnet_1_attention_is_the_sigmoid_of_mean_plus_max():
    attention = SpatialAttention()
    with torch.no_grad():
        attention.conv.bias.zero_()
        attention.conv.weight[0, 0, 3, 3] = 0.2
    # Channels 1 and 3 have mean 2 and max 3, and 0.2 * 5 = 1.
    weighed = attention(tensor([1.0, 3.0]).view(1, 2, 1, 1))
    assert weighed.flatten().tolist() == pytest.approx([0.7310586, 2.1931757])


def test_pfnet_2_and_3_each_part_has_its_own_cross_entropy():
    loss = IdentityLoss([1, 1], identities=2, smoothing=0)
    with torch.no_grad():
        for weights in loss.classifiers:
            weights.copy_(tensor([[1.0], [0.0]]))
    # Logits (ln 3, 0) give the true class 3/4, and logits (0, 0) give it 1/2.
    value = loss(tensor([[math.log(3), 0]]), tensor([0]))
    assert value.item() == pytest.approx(-math.log(3 / 4) - math.log(1 / 2))


def test_pfnet_4_takes_the_hardest_positive_and_negative():
    points, labels = tensor([[0.0], [1.0], [4.0], [3.0], [9.0]]), tensor([0, 0, 0, 1, 1])
    # (farthest positive, nearest negative): (4, 3), (3, 2), (4, 1), (6, 1), (6, 5).
    assert batch_hard_triplet(points, labels, 0.3).item() == pytest.approx(11 / 5 + 0.3)
    assert batch_hard_triplet(tensor([[0.0], [1], [8], [9]]), tensor([0, 0, 1, 1]), 0.3) == 0


def test_a_repeated_image_leaves_the_triplet_gradient_finite():
    points = torch.ones(4, 3, requires_grad=True)
    batch_hard_triplet(points, tensor([0, 0, 1, 1]), 0.3).backward()
    assert points.grad.isfinite().all()


def test_pfnet_7_decodes_sixteen_times_larger_and_takes_the_mean_squared_error():
    decoder, maps = Decoder(32), torch.randn(2, 32, 16, 8)
    assert decoder.layers(maps).shape == (2, 3, 256, 128)
    with torch.no_grad():
        decoder.layers[-1][-1].weight.zero_()
        decoder.layers[-1][-1].bias.copy_(tensor([1.0, 2.0, 4.0]))
    assert decoder(maps, torch.ones(2, 3, 256, 128)).item() == pytest.approx((0 + 1 + 9) / 3)


def test_transfer_layers_touch_only_stand_ins():
    images = torch.randn(1, 3, 8, 4).expand(3, -1, -1, -1)
    from_rgb, own, from_ti = Transfer("ni")(images, tensor([0, 1, 2]))
    assert torch.equal(own, images[0])
    assert not torch.allclose(from_rgb, own)
    assert not torch.allclose(from_rgb, from_ti)


def test_parts_are_horizontal_stripes():
    maps = torch.arange(4.0).view(1, 1, 4, 1).expand(1, 1, 4, 3)
    assert pool_parts(maps, 2).flatten().tolist() == pytest.approx([0.5, 2.5])
    assert pool_parts(maps, 3).flatten().tolist() == pytest.approx([0.5, 1.5, 2.5])


@pytest.mark.parametrize("values", [[1.0, 3.0], [2.0]], ids=["reordered", "direct"])
def test_hetero_center_1_non_local_is_the_mean_of_affinity_times_value(values):
    block, maps = NonLocal(2).eval(), tensor([values, [0.0] * len(values)]).view(1, 2, -1, 1)
    assert torch.equal(block(maps), maps)
    with torch.no_grad():
        for conv, weight in ((block.theta, 1), (block.phi, 2), (block.g, 3)):
            conv.weight.fill_(weight)
            conv.bias.zero_()
        block.out.weight.fill_(1)
        block.norm.weight.fill_(1)
    # y_i = mean over j of (x_i * 2 x_j) * 3 x_j, which is 30 x_i for (1, 3) and 24 x_i for (2).
    expected = [31, 93] if len(values) == 2 else [50]
    assert block(maps)[0, 0].flatten().tolist() == pytest.approx(expected, rel=1e-4)


def test_hetero_center_2_to_4_sum_squared_distances_between_centres_by_label():
    features = tensor([[0.0, 0], [5, 5], [2, 0], [1, 3], [5, 7], [9, 9]])
    labels, visible = tensor([0, 1, 0, 0, 1, 2]), tensor([1, 1, 1, 0, 0, 1]).bool()
    # Identity 0: (1, 0) against (1, 3). Identity 1: (5, 5) against (5, 7). Identity 2 has one side.
    assert hetero_center(features, labels, visible, ~visible).item() == 9 + 4


def test_the_hetero_center_schedule_warms_up_and_drops_at_epoch_30():
    schedule = load_recipe("hetero-center").schedule
    factors = [rate_factor(schedule, epoch, 60) for epoch in (0, 5, 11, 29, 30, 59)]
    assert factors == pytest.approx([0.1, 0.55, 1, 1, 0.1, 0.1], abs=1e-3)


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("default", [((168, 84), 0.33, 500), ((168, 84), 0, 1000)]),
        ("fast", [((128, 64), 0, 500), ((160, 80), 0, 1000)]),
    ],
)
def test_the_shipped_recipes_draft_cheaply_and_finish_on_whole_crops(recipe, expected):
    stages = plan_stages(load_recipe(recipe, ["draft.share=0.5"]), 1000)
    assert [(each.recipe.network.size, each.drop_tokens, each.end) for each in stages] == expected


@pytest.mark.parametrize(("kernel", "stride", "height"), [(3, 1, 8), (3, 2, 8), (5, 2, 9)])
def test_the_faster_depthwise_gradient_is_pytorchs(kernel, stride, height):
    plain = nn.Conv2d(4, 4, kernel, stride, kernel // 2, groups=4, bias=False)
    fast, images = deepcopy(plain), torch.randn(2, 4, height, 6, requires_grad=True)
    speed_up_depthwise(fast)
    assert "Depthwise" in fast(images).grad_fn.name()
    torch.testing.assert_close(
        *(torch.autograd.grad(c(images).square().sum(), [images, c.weight]) for c in (fast, plain))
    )


def test_contrast_sets_each_pair_of_one_identity_against_the_strangers():
    features, labels = tensor([[2.0, 0], [0, 3], [-1, 0]]), tensor([0, 0, 1])
    expected = (math.log(1 + math.exp(-1 / 0.5)) + math.log(2)) / 2
    assert contrast(cosines(features), labels, 0.5).item() == pytest.approx(expected)
    for rows in slice(2), slice(1, 3):
        assert contrast(cosines(features[rows]), labels[rows], 0.5) == 0


def test_prototypes_compete_within_a_data_set_and_follow_the_rgb_crops():
    loss, visible = PrototypeLoss([0, 0, 1, -1], 2), tensor([True] * 4 + [False])
    first = tensor([[1.0, 0], [0, 1], [1, 0], [1, 0], [0, 5]])
    assert loss(first, tensor([0, 1, 2, 3, 0]), visible) == 0
    assert loss.means[0].tolist() == pytest.approx([1, 0], abs=0.01)
    # Halfway between its own mean and its one rival's. The third identity is of another data set.
    assert loss(tensor([[1.0, 1]]), tensor([0]), visible[:1]).item() == pytest.approx(
        math.log(2), 0.02
    )
    assert loss(tensor([[0.0, 1]]), tensor([3]), visible[:1]) == 0


def test_distillation_costs_nothing_only_where_the_teacher_is_matched():
    targets = tensor([[1.0, 0], [0, 1], [0, 0]])
    assert distillation(tensor([[3.0, 0], [0, 2], [7, 7]]), targets).item() == pytest.approx(0)
    # Each row is at a right angle to its target, and ranks the wrong one e^10 times higher.
    swapped = distillation(tensor([[0.0, 1], [1, 0], [7, 7]]), targets)
    assert swapped.item() == pytest.approx(2 * (1 + 0.25 * 10), 1e-3)


def test_the_shared_projection_drops_the_direction_in_which_modalities_differ():
    features, gaps = torch.randn(2000, 3) * tensor([1.1, 1, 0.1]), tensor([[1.0, 0, 0]])
    assert principal_components([features], 1).abs().argmax() == 0
    damper = damping(gaps)
    assert (principal_components([features @ damper], 1) @ damper).abs().argmax() == 1
    # An offset between two data sets is no component.
    assert principal_components([features, features + tensor([0, 0, 9])], 1).abs().argmax() == 0
