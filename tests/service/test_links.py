"""Linking as a running service does it: proposals, decisions, undoing, and what they touch."""

import io
import json
import zipfile
from contextlib import contextmanager
from threading import Event

import pytest
from click.testing import CliRunner

from tests.descriptors import People, fill
from tests.figures import crops
from tests.serving import KEY, refusal
from trispectra.cli import main
from trispectra.client import Client, ServiceError
from trispectra.domain.errors import LinkingError
from trispectra.gallery.connection import GalleryConnection
from trispectra.operations.proposing import Proposer
from trispectra.process.settings import Settings
from trispectra.storage import samples

CROWD = range(10, 50)


@pytest.fixture
def site(data, place, serve):
    """Enrols a track of each person given, or (person, name), and serves them."""
    people = People(50, rank=256)

    @contextmanager
    def opened(*whose, seconds=1):
        pairs = [each if isinstance(each, tuple) else (each, None) for each in whose]
        tracks = [(name, "gate", people.seen([person])[0]) for person, name in pairs]
        fill({"data": data, **place}, tracks, seconds)
        with serve() as api, Client(str(api.base_url), KEY) as client:
            client.api = api
            yield client

    return opened


def proposed(client, kind="link"):
    return [[p.sightings for p in each.parts] for each in client.links(state="proposed", kind=kind)]


def owners(client):
    return {each.id: (each.identity, each.named) for each in client.sightings()}


def labelled(data, place):
    with GalleryConnection.open(Settings(data=data, **place), beside=True) as gallery:
        drawn = samples.newest(gallery.db, ("rgb",), 100)
    return drawn.ids if drawn else []


@pytest.mark.contract
def test_links_are_proposed_applied_confirmed_and_undone(site, data, place):
    with site(0, 0, 0, 1, 1, 2, 2, *CROWD) as client:
        before = owners(client)
        assert client.propose_links().tracks == 47
        first, second, third = client.links()
        assert proposed(client) == [[[1], [2], [3]], [[4], [5]], [[6], [7]]]
        assert (client.propose_links().tracks, owners(client)) == (7, before)

        assert client.reject_link(third.id).state == "rejected"
        assert (client.apply_links().links, client.status().identities) == (2, 44)
        assert [each.id for each in client.query(sighting=2).matches[0].sightings] in (
            [1, 3],
            [3, 1],
        )
        assert labelled(data, place) == []
        assert client.accept_link(second.id).state == "confirmed"
        assert labelled(data, place) == [4, 5]
        joined = client.identity(before[1][0]).id
        assert len(list(client.audit(identity_id=joined, action="enrol"))) == 3

        client.undo_link(first.id)
        client.undo_link(second.id)
        assert (owners(client), client.status().identities) == (before, 47)
        assert client.query(sighting=4).matches[0].identity == before[5][0]
        assert len(list(client.audit(identity_id=joined, action="enrol"))) == 1
        assert client.propose_links().tracks == 0
        assert client.propose_links(everything=True).links == 0


@pytest.mark.contract
def test_a_named_identity_is_only_suggested_and_erasure_reaches_its_links(site):
    with site((0, "Ada"), 0, 0, (1, "Bo"), 1, *CROWD) as client:
        client.propose_links()
        client.apply_links()
        assert proposed(client, "suggestion") == [[[1], [2], [3]], [[4], [5]]]
        assert client.identity("Ada").sighting_count == 1
        ada, bo = client.links(kind="suggestion")
        client.accept_link(ada.id)
        client.reject_link(bo.id)
        assert client.identity("Ada").sighting_count == 3
        assert client.propose_links(everything=True).suggestions == 0
        client.erase("Ada")
        client.erase_sighting(5)
        assert list(client.links()) == []


def test_a_later_run_joins_new_tracks_to_what_is_there(site):
    with site(0, 0, 1, *CROWD) as client:
        client.propose_links()
        client.apply_links()
    with site(2, 2, 0, (1, "Bo"), seconds=1000) as client:
        assert client.propose_links().tracks == 4
        assert proposed(client) == [[[1, 2], [46]], [[44], [45]]]
        assert proposed(client, "suggestion") == [[[47], [3]]]


def test_tracks_that_one_camera_saw_at_once_are_neither_linked_nor_suggested(site):
    with site((0, "Ada"), 0, 0, *CROWD, seconds=0) as client:
        client.propose_links()
        assert list(client.links()) == []


def test_a_proposal_whose_tracks_have_been_named_is_not_applied(site):
    with site(0, 0, *CROWD) as client:
        client.propose_links()
        client.rename(client.sighting(1).identity, "Ada")
        assert client.apply_links().links == 0
        refusal(client.api.post("/links/1/accept"), 409, "conflict", "changed")
        client.propose_links()
        assert (proposed(client), proposed(client, "suggestion")) == ([], [[[1], [2]]])


def test_proposals_that_a_merge_has_joined_are_all_applied(site):
    with site(0, 0, 1, 1, *CROWD) as client:
        client.propose_links()
        assert sorted(proposed(client)) == [[[1], [2]], [[3], [4]]]
        client.merge(client.sighting(3).identity, client.sighting(1).identity)
        before = owners(client)
        assert client.apply_links().links == 2
        assert {owners(client)[each] for each in (1, 2, 3, 4)} == {before[1]}
        for each in (1, 2):
            client.undo_link(each)
        assert owners(client) == before


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_merges_are_undone_in_any_order(site, order):
    with site((0, "Ada"), (0, "Ada"), (1, "Bo"), (2, "Cy")) as client:
        client.merge("Ada", "Bo")
        client.merge("Bo", "Cy")
        exported = zipfile.ZipFile(io.BytesIO(client.export("Cy")))
        held = json.loads(exported.read("sightings/1/sighting.json"))["links"]
        assert sorted(each["former_identity"] for each in held) == ["Ada", "Bo"]
        client.move(2, "Di")
        for link_id in order:
            client.undo_link(link_id)
        assert [each.identity for each in client.sightings()] == ["Ada", "Di", "Bo", "Cy"]


def test_the_service_answers_during_a_run_and_reports_its_failure(site, monkeypatch):
    release = Event()

    def fail(_):
        release.wait(30)
        raise MemoryError

    monkeypatch.setattr(Proposer, "propose", fail)
    with site(0, 0) as client:
        run = client.api.ok("POST", "/links/propose")
        client.api.enrol("Ada", crops(0))
        client.erase("Ada")
        with pytest.raises(ServiceError, match="under way"):
            client.apply_links()
        monkeypatch.setattr("trispectra.gallery.link_runs._SILENT_SECONDS", 0)
        assert client.api.ok("GET", f"/links/runs/{run['id']}")["state"] == "failed"
        release.set()
        with pytest.raises(LinkingError):
            client.propose_links()


def test_the_command_shows_its_proposals_and_asks_first(site):
    with site(0, 0, *CROWD) as client:

        def run(*words, **options):
            remote = "--url", str(client.api.base_url), "--key", KEY
            return CliRunner().invoke(main, [*words, *remote], **options).output

        assert "1 + 2" in run("link", "--dry-run")
        assert "Aborted" in run("link", input="n\n")
        assert client.status().identities == 42
        assert "Applied 1 links" in run("link", "--yes")
        assert "undone" in run("links", "undo", "1")
        assert client.status().identities == 42
