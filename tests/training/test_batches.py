import numpy as np
import pytest
from PIL import Image

from trispectra_training.batches import Batches
from trispectra_training.datasets import read_dataset
from trispectra_training.datasets.reader import CropReader
from trispectra_training.errors import RecipeError
from trispectra_training.recipes import load_recipe

STILL = [f"augment.{each}=0" for each in ("shift", "zoom", "tone", "backdrop", "night", "erase")]


def test_a_spliced_sighting_shows_the_two_identities_that_it_is_labelled_with(tmp_path):
    for person in range(8):
        pixels = np.random.default_rng(0).integers(256, size=(64, 32, 3), dtype="u1")
        pixels[..., 0] = person
        (tmp_path / str(person)).mkdir()
        Image.fromarray(pixels).save(tmp_path / str(person) / "a_1.png")
    recipe = load_recipe("default", [*STILL, "batch.splice=0.5"])
    batch = Batches(recipe, read_dataset(tmp_path).train, CropReader((64, 32)), ("rgb",))[0]
    assert batch.crops[:, 30, 0, 0].tolist() == batch.labels.tolist()
    assert batch.crops[:, 37, 0, 0].tolist() == batch.legs.tolist()
    assert set((batch.labels == batch.legs).tolist()) == {True, False}


def test_the_papers_networks_refuse_splices():
    with pytest.raises(RecipeError, match="splice"):
        load_recipe("pfnet", ["batch.splice=0.5"])
