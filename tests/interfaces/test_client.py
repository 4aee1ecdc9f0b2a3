import io
import re
import sys
import zipfile
from datetime import UTC, datetime

import httpx
import numpy as np
import pytest

from tests.figures import crop, draw
from tests.postgres import free_port
from tests.serving import KEY, run_command
from trispectra import Client
from trispectra.client import Boxed, ServiceError, UnreachableError
from trispectra_models.errors import InputError


@pytest.fixture
def client(api):
    with Client(str(api.base_url), KEY, operator="Zoë") as client:
        yield client


def frame_with(*people):
    frame = np.full((300, 400, 3), 90, np.uint8)
    for place, person in enumerate(people):
        frame[50:178, 100 * place : 100 * place + 64] = draw(person)
    return frame


def test_every_kind_of_input_gives_the_same_embedding(client, tmp_path):
    (path := tmp_path / "crop.png").write_bytes(crop(0))
    array, expected = np.asarray(draw(0)), client.embed(rgb=crop(0)).embedding
    for given in (path, str(path), draw(0), draw(0).convert("RGBA"), [crop(0)]):
        assert client.embed(rgb=given).embedding == expected
    assert client.embed(rgb=array, channels="rgb").embedding == expected
    assert client.embed(rgb=array[..., ::-1], channels="bgr").embedding == expected
    boxed = Boxed(frame_with(5, 0), (100, 50, 64, 128))
    assert client.embed(rgb=boxed, channels="rgb").embedding == expected
    heat, expected = np.asarray(draw(0, "ti")), client.embed(ti=crop(0, "ti")).embedding
    for given in (heat, heat.astype(np.uint16) + 7000, heat / 10 + 15):
        assert np.dot(client.embed(ti=given).embedding, expected) > 0.995


def test_a_colour_array_must_say_its_order_and_a_misspelt_modality_is_an_error(client):
    with pytest.raises(InputError, match="bgr"):
        client.embed(rgb=np.asarray(draw(0)))
    with pytest.raises(TypeError, match="nir"):
        client.embed(rgb=crop(0), nir=crop(0, "ni"))


@pytest.mark.parametrize("name", ["a/b?c#d%2F", "..", "山田 太郎"])
def test_a_whole_life_of_an_identity(client, name):
    seen = datetime(2026, 3, 1, tzinfo=UTC)
    first = client.enrol(name, rgb=crop(0), camera="gate", captured_at=seen, metadata={"é": 1})
    other = client.enrol("other", ti=crop(1, "ti"))
    assert (client.sighting(first.id).metadata, first.captured_at) == ({"é": 1}, seen)
    assert [each.identity for each in client.query(rgb=crop(0), until=seen).matches] == [name]
    assert client.verify(name, rgb=crop(0)).verdict == "match"
    assert client.thumbnail(first.id).startswith(b"\xff\xd8")
    assert client.move(other.id, "moved").identity == "moved"
    assert client.merge(client.rename("moved", "again").identity, name).sighting_count == 2
    assert [each.id for each in client.sightings(name, camera="gate")] == [first.id]
    assert "identity.json" in zipfile.ZipFile(io.BytesIO(client.export(name))).namelist()
    client.erase(name)
    assert list(client.identities()) == []
    assert next(client.audit(action="erase")).operator == "Zoë"
    with pytest.raises(ServiceError) as refused:
        client.identity(name)
    assert (refused.value.status, refused.value.code) == (404, "not_found")


def test_a_lost_reply_is_retried_only_where_that_is_safe(client, monkeypatch):
    send, faults = httpx.Client.send, []

    def flaky(*arguments, **options):
        fault = faults.pop() if faults else None
        if fault == "overloaded":
            problem = {"title": "", "status": 503, "code": fault, "detail": ""}
            return httpx.Response(503, json=problem)
        reply = send(*arguments, **options)
        if fault:
            raise httpx.ReadError(fault)
        return reply

    monkeypatch.setattr(httpx.Client, "send", flaky)
    faults[:] = "lost", "overloaded"
    assert client.enrol("v", rgb=crop(0)).replayed
    assert client.identity("v").sighting_count == 1
    faults[:] = ["overloaded"]
    client.create_key("one", ["search"])
    faults[:] = ["lost"]
    with pytest.raises(UnreachableError):
        client.create_key("two", ["search"])
    assert [key.name for key in client.list_keys()] == ["one", "two"]
    faults[:] = ["lost"]
    client.erase("v")
    assert client.status().sightings == 0


def test_a_service_that_is_not_there_is_named():
    port = free_port()
    with pytest.raises(UnreachableError, match=f"127.0.0.1:{port}"):
        Client(f"127.0.0.1:{port}", KEY, retries=1).status()


def test_importing_it_loads_no_runtime():
    command = [sys.executable, "-X", "importtime", "-c", "from trispectra import Client"]
    imported = run_command(command=command).stderr
    assert "httpx" in imported
    assert not re.search(r"\b(onnxruntime|faiss|torch|fastapi|sqlalchemy)\b", imported)
