import numpy as np
import pytest

from tests import layouts
from tests.figures import draw
from trispectra_training.batches import Batches
from trispectra_training.datasets import read_dataset
from trispectra_training.datasets.holdout import hold_back
from trispectra_training.datasets.reader import CropReader
from trispectra_training.datasets.records import by_identity
from trispectra_training.errors import DatasetError
from trispectra_training.recipes import load_recipe
from trispectra_training.sources import read_sources

ALL = ("rgb", "ni", "ti")


def people(records):
    return sorted(map(int, by_identity(records)))


def test_market1501_drops_junk_and_keeps_distractors(tmp_path):
    dataset = read_dataset(layouts.market1501(tmp_path))
    (trial,) = dataset.protocols[0].trials
    assert (len(dataset.train), len(trial.queries), len(trial.gallery)) == (20, 3, 11)
    assert people(trial.gallery) == [0, 6, 7, 8]


def test_rgbnt201_has_both_splits_and_both_protocols(tmp_path):
    dataset = read_dataset(layouts.rgbnt201(tmp_path, test=2, views=12))
    assert {record.modalities for record in dataset.train} == {ALL}
    assert (people(dataset.train), people(read_dataset(tmp_path, "train_141").train)) == (
        [0, 1, 2, 3, 4, 5],
        [0, 1, 2, 3],
    )
    everything, probes = dataset.protocols
    assert [len(trial.queries) for trial in everything.trials] == [24]
    assert {(len(trial.queries), len(trial.gallery)) for trial in probes.trials} == {(20, 24)}


def test_sysu_mm01_draws_ten_galleries_for_each_of_four_protocols(tmp_path):
    dataset = read_dataset(layouts.sysu_mm01(tmp_path))
    assert people(dataset.train) == [1, 2, 3, 4, 5]
    assert {each.name: [len(t.gallery) for t in each.trials] for each in dataset.protocols} == {
        "all search, single-shot": [12] * 10,
        "all search, multi-shot": [24] * 10,
        "indoor search, single-shot": [6] * 10,
        "indoor search, multi-shot": [12] * 10,
    }
    trials = dataset.protocols[0].trials
    assert {(each.camera, each.modalities) for each in trials[0].queries} == {
        ("3", ("ni",)),
        ("6", ("ni",)),
    }
    assert len({tuple(trial.gallery) for trial in trials}) > 5


def test_regdb_names_people_by_folder_and_has_a_split_for_each_trial(tmp_path):
    first, second = read_dataset(layouts.regdb(tmp_path)), read_dataset(tmp_path, "2")
    assert (people(first.train), people(second.train)) == ([1, 2, 3], [4, 5, 6])
    assert [each.trials[0].queries[0].modalities for each in first.protocols] == [("rgb",), ("ti",)]
    with pytest.raises(DatasetError, match=r"expected the list .*test_visible_3.txt"):
        read_dataset(tmp_path, "3")


def test_a_sites_folders_may_lack_any_modality(tmp_path):
    records = by_identity(read_dataset(layouts.site(tmp_path / "flat")).train)["Person 1"]
    assert [(each.camera, each.modalities) for each in records] == [
        ("gate", ("rgb", "ti")),
        ("gate", ("ni",)),
        ("yard", ("rgb",)),
        ("yard", ("ni", "ti")),
    ]
    layouts.site(tmp_path / "split/Train", range(3))
    layouts.site(tmp_path / "split/test", range(3, 5))
    dataset = read_dataset(tmp_path / "split")
    assert (len(dataset.train), len(dataset.protocols[0].trials[0].gallery)) == (12, 8)


def test_a_misnamed_modality_folder_is_not_passed_over(tmp_path):
    (layouts.site(tmp_path) / "Person 2/ti").rename(tmp_path / "Person 2/thermal")
    with pytest.raises(DatasetError, match="thermal: expected a modality's folder"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    "build", [layouts.market1501, layouts.rgbnt201, layouts.sysu_mm01, layouts.regdb, layouts.site]
)
def test_an_enclosing_folder_and_stray_files_do_not_matter(tmp_path, build):
    root = build(tmp_path / "download")
    clean = read_dataset(root)
    for folder in [tmp_path, *(path for path in tmp_path.rglob("*") if path.is_dir())]:
        (folder / "notes.txt").write_text("stray")
        (folder / ".DS_Store").write_text("stray")
    (tmp_path / "__MACOSX").mkdir()
    for path in [*root.rglob("*.jpg"), *root.rglob("*.bmp")]:
        path.rename(path.with_suffix(path.suffix.upper()))
    messy = read_dataset(tmp_path)
    assert (messy.name, len(messy.train)) == (clean.name, len(clean.train))


def test_a_wrong_layout_says_what_was_expected_and_found(tmp_path):
    (tmp_path / "pictures").mkdir()
    draw(0).save(tmp_path / "one.jpg")
    with pytest.raises(DatasetError, match=r"(?s)Found one.jpg, pictures/.*bounding_box_train"):
        read_dataset(tmp_path)


def test_an_unusable_crop_is_left_out_of_training_by_name(tmp_path, caplog):
    records = read_dataset(layouts.site(tmp_path)).train
    records[0].paths["rgb"].write_bytes(b"")
    assert CropReader((64, 32)).readable(records)[0].modalities == ("ti",)
    assert f"{records[0].paths['rgb']}: the file is empty" in caplog.text


def test_held_back_identities_are_not_trained_on(tmp_path):
    training, held = hold_back(read_dataset(layouts.rgbnt201(tmp_path)).train, 0.3)
    assert (len(people(held)), sorted(people(training) + people(held))) == (2, [0, 1, 2, 3, 4, 5])


@pytest.mark.parametrize(
    ("build", "simulated"),
    [(layouts.sysu_mm01, ()), (layouts.rgbnt201, ()), (layouts.market1501, ("ni", "ti"))],
)
def test_hetero_center_batches_are_eight_and_eight_even_from_few_images(tmp_path, build, simulated):
    recipe, reader = load_recipe("hetero-center", ["validation.share=0"]), CropReader((64, 32))
    sources = read_sources(recipe, [read_dataset(build(tmp_path))], reader)
    assert sources[0].simulated == simulated
    batches = Batches(recipe, sources, reader)
    crops, slots, labels, _ = batches[3]
    present = (slots >= 0).numpy()
    assert (len(crops), len(labels.unique())) == (64, 4)
    for label in labels.unique():
        counts = present[labels == label].sum(0)
        assert (counts[0], counts[1] + counts[2]) == (8, 8)
    assert np.array_equal(crops, batches[3].crops)
    assert not np.array_equal(crops, batches[4].crops)
