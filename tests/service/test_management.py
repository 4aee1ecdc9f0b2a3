import io
import json
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image

from tests.figures import crop, crops, draw
from tests.serving import refusal
from trispectra_models.errors import SetupError

pytestmark = pytest.mark.contract


def test_a_sighting_reads_back_as_it_was_enrolled(api):
    metadata = {"note": "<b>héllo</b>", "track": [1, 2.5, None]}
    fields = {"camera": "gate", "captured_at": "2026-03-01T21:14:00Z"}
    enrolled = api.enrol("v", crops(0, ["rgb", "ti"]), metadata=json.dumps(metadata), **fields)
    stored = api.ok("GET", f"/gallery/{enrolled['id']}")
    assert stored | {"skipped": [], "warnings": []} == enrolled
    assert stored | fields | {"metadata": metadata, "modalities": ["rgb", "ti"]} == stored
    assert api.ok("GET", "/identities/v")["sightings"] == [stored]


def test_names_may_hold_anything(api):
    names = [
        "Zoë Müller",
        "王 小明",
        "a/b/c",
        "../up",
        "..",
        "50%2F",
        "x/timeline",
        "'; DROP--",
        "a?b#c",
    ]
    for person, name in enumerate(names):
        api.enrol(name, crops(person))
    assert api.ok("GET", "/identities/a/b/c")["identity"] == "a/b/c"
    assert api.ok("GET", "/identities/Zoe\u0308 Mu\u0308ller")["identity"] == "Zoë Müller"
    for person, name in enumerate(names):
        path = f"/identities/{quote(name, safe='').replace('.', '%2E')}"
        assert api.ranked(crops(person))[0] == api.ok("GET", path)["identity"] == name
        assert len(api.pages(f"{path}/timeline")) == 1
        api.ok("DELETE", path)
        refusal(api.get(path), 404, "not_found", "identity")


def test_an_identity_goes_with_its_last_sighting_and_ids_are_not_reused(api):
    ids = [api.enrol("v", crops(0, view=view))["id"] for view in range(2)]
    api.ok("DELETE", f"/gallery/{ids[1]}")
    assert [each["id"] for each in api.ask(crops(0))["matches"][0]["sightings"]] == ids[:1]
    api.ok("DELETE", f"/gallery/{ids[0]}")
    assert api.ranked(crops(0)) == api.pages("/identities") == []
    refusal(api.delete(f"/gallery/{ids[0]}"), 404, "not_found")
    assert api.enrol("w", crops(1))["id"] > max(ids)


def test_lists_page_through_everything_once(api):
    times = [50, 10, 30, 30, 20, 30, 40]
    ids = [api.enrol("v", crops(0), captured_at=10**9 + t, camera=f"c{t}")["id"] for t in times]
    api.enrol_people(4)
    assert len({each["id"] for each in api.pages("/gallery", limit=2)}) == 11
    assert [each["sighting_count"] for each in api.pages("/identities", limit=2)] == [7, 1, 1, 1, 1]
    timeline = [each["id"] for each in api.pages("/identities/v/timeline", limit=2)]
    assert timeline == [n for _, n in sorted(zip(times, ids, strict=True))]
    assert (
        len(
            api.pages(
                "/gallery", camera=["c30", "c10"], since=10**9 + 20, until=10**9 + 30, limit=1
            )
        )
        == 3
    )
    refusal(api.get("/gallery", params={"cursor": "x"}), 422, "invalid_field", "cursor")


def test_rename_merge_and_move_show_in_the_next_query(api):
    sightings = api.enrol_people(3)
    api.ok("PATCH", "/identities/p0", json={"identity": "Ada"})
    assert api.ranked(crops(0))[0] == "Ada"
    refusal(api.patch("/identities/p1", json={"identity": "Ada"}), 409, "conflict", "merge")
    refusal(api.post("/identities/p1/merge", json={"into": "typo"}), 404, "not_found", "into")
    refusal(api.post("/identities/p1/merge", json={"into": "p1"}), 409, "conflict", "into")
    assert api.ok("POST", "/identities/p1/merge", json={"into": "Ada"})["sighting_count"] == 2
    assert api.ranked(crops(1)) == ["Ada", "p2"]
    assert (
        api.ok("PATCH", f"/gallery/{sightings[2]['id']}", json={"identity": "B"})["identity"] == "B"
    )
    assert api.ranked(crops(2)) == ["B", "Ada"]
    assert [each["identity"] for each in api.pages("/identities")] == ["Ada", "B"]


def test_a_thumbnail_shows_the_crop(api):
    path = f"/gallery/{api.enrol('v', crops(0, ['rgb', 'ti']))['id']}/thumbnail"
    shown = Image.open(io.BytesIO(api.get(path).content)).resize((64, 128))
    assert np.abs(np.asarray(shown, int) - np.asarray(draw(0))).mean() < 6
    assert api.get(path, params={"modality": "ti"}).headers["content-type"] == "image/jpeg"
    refusal(api.get(path, params={"modality": "ni"}), 404, "not_found", "modality")


def test_a_retried_enrolment_makes_no_duplicate(serve):
    def send(person=0, key="track-9"):
        options = {"files": crops(person), "data": {"identity": "v"}}
        return api.post("/gallery", headers={"Idempotency-Key": key}, **options)

    with serve() as api, ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(send, [0] * 6))
        assert {(reply.status_code, reply.text) for reply in replies} == {(201, replies[0].text)}
    with serve() as api:
        assert send().json() == replies[0].json()
        refusal(send(1), 409, "conflict", "different")
        refusal(send(key="k" * 201), 422, "invalid_field", "Idempotency-Key")
        assert len(api.pages("/gallery")) == 1
        api.ok("DELETE", "/identities/v")
        refusal(send(), 409, "conflict", "erased")


def test_an_export_holds_all_of_one_identity_and_nothing_of_another(api):
    api.enrol("someone else", crops(1), metadata='{"secret": 1}')
    ids = [
        api.enrol("../v", crops(0, ["rgb", "ti"], view), camera="gate")["id"] for view in range(20)
    ]
    api.ask(crops(0))
    archive = zipfile.ZipFile(io.BytesIO(api.get("/identities/..%2Fv/export").content))
    assert json.loads(archive.read("identity.json"))["identity"] == "../v"
    for view, n in enumerate(ids):
        assert archive.read(f"sightings/{n}/ti-0.png") == crop(0, "ti", view)
        described = json.loads(archive.read(f"sightings/{n}/sighting.json"))
        assert (described["camera"], len(described["descriptor"])) == ("gate", 768)
    actions = [json.loads(line)["action"] for line in archive.read("audit.jsonl").splitlines()]
    assert actions == ["export", "search"] + ["enrol"] * 20
    assert len(archive.namelist()) == 2 + 3 * 20
    refusal(api.get("/identities/nobody/export"), 404, "not_found")


def test_retention_is_off_until_set_and_then_erases_by_age(serve):
    with serve() as api:
        api.enrol("old", crops(0), captured_at=time.time() - 3 * 86400)
        api.enrol("new", crops(1))
    with serve() as api:
        assert len(api.ranked(crops(0))) == 2
    with pytest.raises(SetupError, match="erase 1 stored"), serve(retention_days=2):
        pass
    with serve(retention_days=2, confirm_retention=2) as api:
        assert api.ranked(crops(0)) == ["new"]
        assert len(api.pages("/audit", action="expire")) == 1
        late = {"identity": "late", "captured_at": time.time() - 3 * 86400}
        reply = api.post("/gallery", files=crops(3), data=late)
        refusal(reply, 422, "invalid_field", "past the retention period")
    with serve(retention_days=2) as api:
        assert api.ranked(crops(0)) == ["new"]
        api.enrol("yesterday", crops(3), captured_at=time.time() - 86400)
    with pytest.raises(SetupError, match="CONFIRM"), serve(retention_days=0.5, confirm_retention=2):
        pass
    with serve(retention_days=0.5 / 86400, confirm_retention=0.5 / 86400) as api:
        api.enrol("dated ahead", crops(2), captured_at=time.time() + 80000)
        for _ in range(100):
            if not api.ranked(crops(0)):
                return
            time.sleep(0.1)
        pytest.fail("the sweep left a sighting that was past its age")


def test_a_large_expiry_is_audited_in_several_entries(serve, monkeypatch):
    monkeypatch.setattr("trispectra.gallery.retention._IN_AN_ENTRY", 2)
    with serve() as api:
        for n in range(3):
            api.enrol("old", crops(n), captured_at=time.time() - 3 * 86400)
    with serve(retention_days=2, confirm_retention=2) as api:
        assert api.pages("/identities") == []
        entries = api.pages("/audit", action="expire")
    assert sorted(len(each["sighting_ids"]) for each in entries) == [1, 2]
