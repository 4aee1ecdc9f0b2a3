"""What is asked of a released gallery: first by the release that wrote it, and then by tests."""

import hashlib
import io
import json
import zipfile
from pathlib import Path

CROPS = Path(__file__).parent / "crops"


def files(*modalities):
    return {each: (CROPS / f"{each}.jpg").read_bytes() for each in modalities}


def enrol_once(api):
    headers = {"Idempotency-Key": "gate-track-1"}
    return api.post("/gallery", files=files("ni"), data={"identity": "p3"}, headers=headers)


def ask(api, secrets):
    # First, because the other questions add to it.
    audit = [each for each in api.pages("/audit") if each["action"] != "read_audit"]
    archive = zipfile.ZipFile(io.BytesIO(api.get("/identities/Zo%C3%AB%2F2/export").content))
    exported = {name: archive.read(name) for name in archive.namelist() if name != "audit.jsonl"}
    status, replay = api.ok("GET", "/status"), enrol_once(api)
    return {
        "audit": audit,
        "status": {
            name: status[name]
            for name in ("model", "sightings", "identities", "centred", "calibrated")
        },
        "sightings": api.pages("/gallery"),
        "identities": api.pages("/identities"),
        "cameras": api.ok("GET", "/cameras"),
        "keys": api.ok("GET", "/keys"),
        "key statuses": [
            api.get("/status", headers={"Authorization": f"Bearer {each}"}).status_code
            for each in secrets
        ],
        "export": {
            name: json.loads(data) if name.endswith(".json") else hashlib.sha256(data).hexdigest()
            for name, data in exported.items()
        },
        "replay": [replay.headers.get("Idempotent-Replayed"), replay.json()["id"]],
        "embedding": api.embed(files("rgb", "ti")),
        "searches": [
            *(api.ask(files(*each), k=3) for each in (["rgb"], ["ni"], ["ti"], ["rgb", "ni"])),
            api.ask(sighting=7, k=3, camera="yard"),
            api.ok("POST", "/verify", files=files("rgb"), data={"identity": "p3"}),
        ],
        "next id": api.enrol("next", files("rgb"))["id"],
    }
