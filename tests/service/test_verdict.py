"""The verdict's rate and its power, on descriptors whose statistics are known."""

from itertools import product

import numpy as np
import pytest

from tests.descriptors import EXPORTED, IMPORTED, People, fill, searching
from tests.figures import crop, crops
from tests.serving import refusal
from trispectra.domain.filters import Filter
from trispectra.maintenance.trials import Labelled, judge_best
from trispectra.search.curve import Curve
from trispectra_models.brute_force import Descriptors, score

RGB = ("rgb",)


def labelled(descriptors, names):
    return Labelled(Descriptors.of(descriptors), names, np.full(len(names), ""))


def outcomes(bundle, count, *, each=1, unnamed=False, draws=8, **world):
    """The best scores and their chances: of strangers, then of known people who rank first."""
    strangers, known = [], []
    for seed in range(draws):
        people = People(count + 400, seed=seed, **world)
        whose = np.arange(count).repeat(each)
        names = np.arange(len(whose)) if unnamed else whose
        gallery = labelled(people.seen(whose), names)
        scorer = gallery.centred(bundle)
        gallery = gallery.adapted(scorer)
        asking = np.r_[count : count + 400, np.arange(100) % count]
        queries = Descriptors.of(people.seen(asking)).adapted(scorer)
        scores = score(scorer, queries, gallery.descriptors)
        best = scores.max(1).astype(float)
        found = np.c_[best, judge_best(scorer, queries, gallery, best)]
        found[400:][whose[scores.argmax(1)][400:] != asking[400:]] = -1, 1
        strangers.append(found[:400])
        known.append(found[400:])
    return np.concatenate(strangers).T, np.concatenate(known).T


@pytest.mark.parametrize("bundle", [EXPORTED, IMPORTED], ids=["exported", "imported"])
@pytest.mark.parametrize(
    "gallery",
    [
        {"count": 20, "each": 4},
        {"count": 400},
        {"count": 100, "each": 5, "shift": 2},
        {"count": 200, "each": 2, "kinds": 12},
        {"count": 80, "each": 4, "unnamed": True},
    ],
    ids=["small", "large", "shifted site", "look-alikes", "unnamed tracks"],
)
def test_the_chance_is_honest_and_the_verdict_nearly_as_strong_as_hindsight(bundle, gallery):
    (scores, chances), (known_scores, known_chances) = outcomes(bundle, **gallery)
    assert np.mean(chances <= 0.001) <= 0.004
    assert np.mean(chances <= 0.01) <= 0.02
    assert np.mean(chances <= 0.1) <= 0.15
    # A small gallery takes look-alikes on trust, and here there are none.
    assert np.mean(chances <= 0.1) >= 0.03 or gallery["count"] <= 20
    hindsight = np.mean(known_scores > np.quantile(scores, 0.99))
    assert np.mean(known_chances <= 0.01) >= 0.8 * hindsight > 0.4


@pytest.mark.parametrize("bundle", [EXPORTED, IMPORTED], ids=["exported", "imported"])
@pytest.mark.parametrize(("count", "shift"), list(product([1, 3, 8], [0, 0.7, 1.3])))
def test_a_gallery_too_small_to_centre_keeps_strangers_out(bundle, count, shift):
    (_, chances), _ = outcomes(bundle, count, each=2, shift=shift)
    assert np.mean(chances <= 0.01) <= 0.02


def test_a_gallery_too_small_to_centre_still_matches():
    _, (_, chances) = outcomes(EXPORTED, 5)
    assert np.mean(chances <= 0.01) >= 0.6


@pytest.mark.parametrize("shift", [0, 0.7, 1.3])
def test_one_person_with_several_sightings_matches_and_keeps_strangers_out(shift):
    (_, strangers), (_, known) = outcomes(EXPORTED, 1, each=8, shift=shift)
    assert np.mean(strangers <= 0.01) <= 0.02
    assert np.mean(known <= 0.01) >= 0.9


def test_look_alikes_too_rare_for_the_survey_do_not_match_among_a_million():
    surveyed = labelled(People(1000).seen(range(1000)), np.arange(1000))
    scorer, alike = surveyed.centred(EXPORTED), People(800, seed=1, rank=24)
    # They differ from each other in fewer of the directions in which everyone differs.
    alike.directions = People(1).directions[:24]
    enrolled, asking = (
        Descriptors.of(alike.seen(each)).adapted(scorer) for each in (range(400), range(400, 800))
    )
    best = score(scorer, asking, enrolled).max(1).astype(float)
    chances = judge_best(scorer, asking, surveyed.adapted(scorer), best)
    assert np.mean(1 - (1 - chances) ** 1000 <= 0.01) <= 0.02


def test_a_million_identities_still_let_an_ordinary_second_view_match():
    _, (_, chances) = outcomes(EXPORTED, 1000, rank=200, draws=2)
    assert np.mean(1 - (1 - chances) ** 1000 <= 0.01) >= 0.9


def test_a_curve_is_found_again_from_its_own_scores():
    u = np.random.default_rng(0).normal(size=200_000)
    fitted = Curve.fit(0.1 + 0.2 * (u + 0.15 * u.clip(0) ** 2), 1e-3, 0, Curve(0, 1, 0), 0)
    assert fitted == pytest.approx((0.1, 0.2, 0.15), abs=0.015)
    assert Curve(0.1, 0.2, 0.15).share_above(np.array([0.62])) == pytest.approx(0.02275, rel=1e-3)


@pytest.mark.contract
def test_one_crop_under_several_names_matches(api):
    for name in "abcd":
        api.enrol(name, crops(50))
    assert api.ask(crops(50))["verdict"] == "match"
    api.enrol_people(15)
    answer = api.ask(crops(50), k=19)
    chances = [match["stranger_chance"] for match in answer["matches"]]
    assert (answer["verdict"], chances) == ("match", sorted(chances))
    assert chances[3] < 0.001 < chances[4]


@pytest.mark.default_model
def test_other_views_of_drawn_people_match(api):
    for person, view in product(range(16), range(2)):
        api.enrol(f"p{person}", crops(person, view=view))
    answers = [api.ask(crops(person, view=2)) for person in range(16)]
    matched = [each["matches"][0]["identity"] for each in answers if each["verdict"] == "match"]
    assert len(set(matched) & {f"p{n}" for n in range(16)}) >= 8


@pytest.mark.contract
@pytest.mark.parametrize("exact_rows", [4096, 64], ids=["counted", "estimated"])
def test_only_the_identities_that_a_search_could_return_count(data, place, exact_rows, monkeypatch):
    for module in ("headcount", "faiss.partition", "pgvector.table"):
        monkeypatch.setattr(f"trispectra.search.{module}.EXACT_ROWS", exact_rows)
    people = People(301)
    fill(
        {"data": data} | place, [(f"p{n}", None, d) for n, d in enumerate(people.seen(range(300)))]
    )
    (query,) = people.seen([0])
    with searching(data, place) as search:
        chances = {
            passing: search(query, filter=Filter(until=(passing - 1) * 10**6))[0].stranger_chance
            for passing in (1, 10, 11, 300)
        }
        assert search(query)[0].stranger_chance == chances[300]
    assert [each / chances[1] for each in chances.values()] == pytest.approx([*chances], rel=0.3)
    assert chances[11] / chances[10] == pytest.approx(1.1, abs=0.02)


@pytest.mark.contract
def test_min_score_leaves_out_lower_matches_and_sightings(api):
    api.enrol_people(4)
    api.enrol("p1", crops(1, view=1))
    (match,) = api.ask(crops(1), min_score=0.999)["matches"]
    assert (match["identity"], len(match["sightings"])) == ("p1", 1)
    nothing = api.ask(crops(9), min_score=0.999)
    assert (nothing["verdict"], nothing["matches"]) == ("no_match", [])
    for bad in ("1.5", "nan"):
        reply = api.post("/query", files={"rgb": crop(1)}, data={"min_score": bad})
        refusal(reply, 422, "invalid_field", "min_score")


@pytest.mark.contract
def test_an_erased_person_leaves_the_cohort(api):
    api.enrol_people(6)
    api.ok("DELETE", "/identities/p2")
    api.ok("GET", "/status")
    cache = api.service.cache
    assert (sorted(cache.site.surveys[RGB].cohort), len(cache.strangers[RGB].cohort)) == (
        [1, 2, 4, 5, 6],
        5,
    )


@pytest.mark.contract
def test_a_full_survey_is_made_again_only_once_a_quarter_of_its_cohort_has_gone(
    data, place, serve, monkeypatch
):
    monkeypatch.setattr("trispectra.storage.samples.MOST_PEOPLE", 20)
    for module in "strangers", "upkeep":
        monkeypatch.setattr(f"trispectra.search.{module}.COHORT", 12)
    seen = People(30).seen(range(30))
    fill({"data": data} | place, [(f"p{n}", None, each) for n, each in enumerate(seen)])
    with serve() as api:
        cache, sizes = api.service.cache, []
        first = cache.site.surveys[RGB]
        for sighting in first.cohort[:4]:
            assert cache.site.surveys[RGB].estimate == first.estimate
            api.ok("DELETE", f"/gallery/{sighting}")
            assert sighting not in cache.site.surveys[RGB].cohort
            sizes.append(len(cache.strangers[RGB].cohort))
        assert sizes == [11, 10, 9, 12]
        assert cache.site.surveys[RGB].estimate != first.estimate
