"""What was erased or revoked after a backup does not come back with it unannounced."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.figures import crops
from tests.serving import bearer, in_thread, refusal
from trispectra.cli import main
from trispectra.domain.errors import StoreError


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture
def history(serve, data, tmp_path):
    """A backup, after which p0 was erased, a key revoked, and one more sighting enrolled."""
    with serve() as api:
        api.enrol_people(3)
        keys = [api.ok("POST", "/keys", json={"name": n, "roles": ["search"]}) for n in "ab"]
        (data / "admin.key").write_text("the-old-admin-key")
        run("backup", tmp_path / "backup", "--data", data)
        (data / "admin.key").write_text("the-new-admin-key")
        api.ok("DELETE", "/identities/p0")
        api.ok("DELETE", f"/keys/{keys[0]['id']}")
        api.enrol("later", crops(3))
        assert len(api.pages("/audit", action="backup")) == 1
    return tmp_path / "backup", tmp_path / "restored", [bearer(each["key"]) for each in keys]


def test_a_restore_applies_what_was_erased_and_revoked_since(history):
    backup, restored, (revoked, kept) = history
    assert "1 sightings stay erased and 1 keys" in run("restore", backup, "--data", restored)
    assert (restored / "admin.key").read_text() == "the-new-admin-key"
    with closing(sqlite3.connect(backup / "gallery.db")) as old:
        erased = old.execute("SELECT secret FROM seals WHERE id <= 2").fetchall()
    assert [each in (restored / "gallery.db").read_bytes() for (each,) in erased] == [False] * 2
    with in_thread(restored) as api:
        assert sorted(api.ranked(crops(0))) == ["p1", "p2"]
        refusal(api.get("/gallery", headers=revoked), 401, "unauthorized")
        api.ok("GET", "/gallery", headers=kept)
        new = api.enrol("new", crops(4))["id"]
        assert api.ask(crops(4))["matches"][0]["sightings"][0]["id"] == new > 4
        assert len(api.pages("/audit", action="restore")) == 1
        assert len(api.pages("/audit", action="enrol")) == 4


def test_without_the_original_keys_are_revoked_and_the_risk_is_named(history, data, tmp_path):
    backup, restored, keys = history
    moved = data.rename(tmp_path / "moved")
    with in_thread(data) as other:  # Its lack of the backup's people is no erasure.
        other.enrol_people(1)
    assert "not the gallery" in run(
        "restore", backup, "--data", restored, "--original", data, status=1
    )
    said = run("restore", backup, "--data", restored)
    assert "0.0 days ago" in said
    assert "erased since then is back" in said
    assert not (restored / "admin.key").exists()
    with in_thread(restored) as api:
        assert len(api.ranked(crops(0))) == 3
        assert [api.get("/gallery", headers=each).status_code for each in keys] == [401, 401]
        assert api.enrol("new", crops(4))["id"] > 4
    assert "Restored 2" in run("restore", backup, "--data", tmp_path / "x", "--original", moved)


def test_no_copy_is_served_or_left_where_erasure_would_miss_it(history, data):
    backup, restored, _ = history
    shutil.copytree(backup, restored / "incomplete")  # As a restore that was killed leaves it.
    for folder, cause in ((restored, "cut short"), (backup, "is a backup")):
        with pytest.raises(StoreError, match=cause), in_thread(folder):
            pass
    run("restore", backup, "--data", restored)
    assert not (restored / "incomplete").exists()
    for command in ("backup", "export"):
        assert "inside the data folder" in run(command, data / "a/b", "--data", data, status=1)
    assert not (data / "a").exists()


def test_a_backup_of_the_first_release_restores_whole(tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "released/data", tmp_path / "old")
    run("restore", old, "--data", tmp_path / "restored")
    with in_thread(old) as original, in_thread(tmp_path / "restored") as restored:
        assert restored.pages("/gallery") == original.pages("/gallery") != []
