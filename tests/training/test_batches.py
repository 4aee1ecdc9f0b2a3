from collections import Counter

import numpy as np
import pytest
import torch

from tests import layouts
from trispectra_models.modalities import MODALITY_SETS
from trispectra_training.batches import Batches
from trispectra_training.datasets import read_dataset
from trispectra_training.datasets.reader import CropReader
from trispectra_training.recipes import load_recipe
from trispectra_training.sources import read_sources

READER = CropReader((32, 16), cache_bytes=1 << 24)


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """Five people in RGB, and twelve others, under the same names, in real triplets."""
    root = tmp_path_factory.mktemp("sets")
    return [
        read_dataset(layouts.market1501(root / "market")),
        read_dataset(layouts.rgbnt201(root / "triplets", train=12)),
    ]


def batches(datasets, *changes):
    recipe = load_recipe("default", ["validation.share=0", "batch.identities=4", *changes])
    return Batches(recipe, read_sources(recipe, datasets, READER), READER)


def test_each_data_set_keeps_its_own_identities_and_is_simulated_only_if_it_must_be(datasets):
    sources = read_sources(load_recipe("default", ["validation.share=0"]), datasets, READER)
    assert [(len(each.identities), each.simulated) for each in sources] == [
        (5, ("ni", "ti")),
        (12, ()),
    ]
    assert len({record.identity for each in sources for record in each.records}) == 17


def test_a_batch_keeps_to_one_data_set_unless_more_are_asked_for(datasets):
    def kinds(*changes):
        drawn = batches(datasets, *changes)
        return Counter(tuple((drawn[n].labels < 5).unique().tolist()) for n in range(40))

    assert set(kinds()) == {(True,), (False,)}
    assert kinds("batch.emphasis={market=100}")[True,] > 35
    assert kinds("batch.datasets=4")[False, True] > 20


@pytest.mark.parametrize("number", [0, 1], ids=["simulated", "real"])
def test_the_default_recipe_shows_every_set_of_several_modalities(datasets, number):
    drawn = batches([datasets[number]])
    shown = torch.cat([drawn[n].slots >= 0 for n in range(40)])
    assert len(shown.unique(dim=0)) == len(MODALITY_SETS)
    assert number == 0 or shown[:, 2].float().mean() > 0.4


def test_an_identity_is_followed_by_its_look_alike(datasets):
    drawn = batches(datasets[1:])
    drawn.look_alikes = (torch.arange(12) ^ 1)[:, None]
    for number in range(5):
        people = drawn[number].labels.numpy()[::4]
        assert np.array_equal(people[::2] ^ 1, people[1::2])
