"""Grouping tracks into people, on descriptors whose statistics are known."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from tests.descriptors import EXPORTED, IMPORTED, People, units
from trispectra.maintenance.trials import Labelled
from trispectra.search import linking, neighbours
from trispectra.search.link_thresholds import distances, fit_thresholds
from trispectra_models.brute_force import Descriptors
from trispectra_models.embedder import Descriptor
from trispectra_models.scorer import Scorer

RGB = ("rgb",)


def link(whose, *, bundle=EXPORTED, world=None, new=None, apart=(), **given):
    """Unless `given` says otherwise, each track is alone, from no known camera."""
    numbers = np.arange(len(whose))
    seen = Descriptors.of(People(max(whose) + 1, **{"rank": 128} | (world or {})).seen(whose))
    scorer = Labelled(seen, numbers, np.full(len(whose), "")).centred(bundle)
    fields = {"groups": numbers, "cameras": numbers * 0 - 1, "starts": numbers, "ends": numbers}
    fields |= {name: np.array(each) for name, each in given.items()}
    tracks = linking.Tracks(seen.adapted(scorer), **fields)
    thresholds = fit_thresholds(scorer, tracks.descriptors)
    return linking.link(scorer, thresholds, tracks, np.isin(numbers, new or numbers), apart)


CROWD = [0, 0, 0, *range(1, 30)]


@pytest.mark.parametrize("bundle", [EXPORTED, IMPORTED], ids=["exported", "imported"])
@pytest.mark.parametrize(
    ("people", "world"), [(8, {}), (80, {"shift": 2}), (150, {"kinds": 12}), (600, {})]
)
def test_tracks_are_grouped_into_people(bundle, people, world):
    whose = np.r_[np.arange(people).repeat(4), np.arange(people, 2 * people)]
    found = np.arange(len(whose))
    for group in link(whose, bundle=bundle, world=world):
        found[group] = group[0]
    linked, same = (np.triu(each[:, None] == each, 1) for each in (found, whose))
    assert (linked & same).sum() >= 0.98 * linked.sum()
    assert (linked & same).sum() >= (0.85 if people < 600 else 0.75) * same.sum()


def test_among_very_many_tracks_the_threshold_follows_their_own_tail():
    whose = np.arange(12_000) // 4
    groups = link(whose, new=list(range(400)))
    assert all(len(set(whose[each])) == 1 for each in groups)
    assert sum(len(each) == 4 for each in groups) >= 90


@pytest.mark.parametrize(("others", "width", "people"), [(1, 0.3, 1), (3, 0.3, 2), (3, 0.87, 1)])
def test_two_distinct_groups_must_be_nearer_than_a_lone_track(others, width, people):
    side = np.arange(3 + others) < 3
    gaps = np.where(side[:, None] == side, width, 0.9)
    tree = linkage(squareform(gaps, checks=False), "average")
    assert len(set(linking._cut(tree))) == people


@pytest.mark.parametrize(("rivals", "linked"), [(0, True), (4, False)])
def test_two_tracks_must_be_nearer_among_others_who_dress_alike(rivals, linked):
    # The threshold is 0.6. The two have a cosine of 0.62, and each rival has 0.58 with everyone.
    cosines = np.full((2 + rivals,) * 2, 0.58) + 0.42 * np.eye(2 + rivals)
    cosines[0, 1] = cosines[1, 0] = 0.62
    vectors = units(np.tile(np.linalg.cholesky(cosines) @ np.eye(len(cosines), 256), 2))
    numbers = np.arange(len(vectors))
    seen = Descriptors({RGB: vectors}, {RGB: numbers})
    tracks = linking.Tracks(seen, numbers, numbers, numbers, numbers)
    found = linking.link(Scorer(EXPORTED), {(RGB, RGB): 0.6}, tracks, numbers >= 0)
    assert found == [[0, 1]] * linked


def test_someone_who_is_seen_often_is_not_their_own_rival():
    groups = link([*[0] * 40, *range(1, 300)])
    assert sum(map(len, groups)) >= 32
    assert max(map(max, groups)) < 40


@pytest.mark.parametrize("count", [1, 2, 5, 300])
def test_strangers_are_not_linked(count):
    assert link(np.arange(count)) == []


def test_tracks_that_one_camera_saw_at_once_are_never_one_person():
    starts = 10 * np.arange(len(CROWD))
    one_camera = {"cameras": starts * 0, "starts": starts}
    assert link(CROWD, ends=starts + 9, **one_camera) == [[0, 1, 2]]
    (group,) = link(CROWD, ends=starts + 10 * (starts == 0), **one_camera)
    assert group in ([0, 2], [1, 2])
    assert link(CROWD, ends=starts + 20, **one_camera) == []
    assert link(CROWD, cameras=starts, starts=starts, ends=starts + 20) == [[0, 1, 2]]


def test_groups_known_to_be_different_people_stay_apart():
    assert link(CROWD, apart=[(1, 0), (0, 2), (7, 99)]) == [[1, 2]]


def test_a_group_stays_whole_and_only_what_is_new_is_linked():
    whose = [0, 0, 0, 1, 1, *range(2, 30)]
    groups = [70, 70, *range(2, len(whose))]
    assert link(whose, groups=groups, new=[2]) == [[2, 70]]


def test_no_more_tracks_are_clustered_at_once_than_a_batch_holds(monkeypatch):
    monkeypatch.setattr(linking, "_LARGEST_BATCH", 8)
    monkeypatch.setattr(linking, "_SMALLEST_BATCH", 2)
    groups = link([*[0] * 20, *range(1, 100)])
    assert max(map(len, groups)) <= 8
    assert 16 <= sum(map(len, groups)) <= 20


@pytest.mark.parametrize("reach", [0.9, 1.9])
def test_neighbours_found_in_tiles_are_those_of_brute_force(monkeypatch, reach):
    monkeypatch.setattr(neighbours, "_TILE", 16)
    rng, sets, scorer = np.random.default_rng(0), [RGB, ("ni",)], Scorer(EXPORTED)
    kinds, new = rng.integers(2, size=150), rng.random(150) < 0.7
    seen = People(20).seen(np.arange(150) % 20)
    seen = Descriptors.of([Descriptor(sets[k], d.vector) for k, d in zip(kinds, seen, strict=True)])
    thresholds = {(one, other): 0.4 + 0.1 * (one == other) for one in sets for other in sets}
    whose, gaps = neighbours.nearest(scorer, thresholds, seen, new, 5, reach)

    every = distances(scorer, thresholds, seen, seen).clip(max=reach)
    expected = np.hstack([np.sort(every[:, at])[:, :5] for at in seen.positions.values()])
    expected[(expected < 1e-4) | ~new[:, None]] = reach
    assert np.sort(gaps) == pytest.approx(np.sort(expected), abs=1e-4)
    filled = gaps < np.float32(reach)
    assert np.take_along_axis(every, whose, 1)[filled] == pytest.approx(gaps[filled], abs=1e-4)
