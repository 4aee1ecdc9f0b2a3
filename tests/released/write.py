"""Wrote the galleries in this folder, and what the first release (7afaffd) answered about them.

They stand for what users have on their disks, so they are never written again with later code.
It runs in a checkout of that commit, with PostgreSQL on PATH:

    PYTHONPATH=.:service:models python PATH/TO/write.py
"""

import gzip
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from PIL import Image
from questions import CROPS, ask, enrol_once

from tests.figures import draw, encode
from tests.postgres import Postgres
from tests.serving import in_process, run_command
from trispectra_models.bundle import Bundle, Manifest
from trispectra_models.modalities import MODALITIES, MODALITY_SETS

HERE = Path(__file__).parent
HEAD = '<ir_version: 9, opset_import: ["" : 18]>'
ENCODER = """encoder (uint8[batch, 32, 16, 3] crops, int64[batch] modality)
=> (float[batch, 1, 16] features) <int64[1] one = {1}> {
    values = Cast<to = 1>(crops)
    planes = Transpose<perm = [0, 3, 1, 2]>(values)
    means = AveragePool<kernel_shape = [4, 8], strides = [4, 8]>(planes)
    flat = Flatten(means)
    mixed = MatMul(flat, weights)
    features = Unsqueeze(mixed, one)
}"""
FUSION = """fusion (float[batch, 3, 1, 16] features, bool[batch, 3] present)
=> (float[batch, 64] blocks) <int64[2] axes = {1, 2}> {
    shared = ReduceSum<keepdims = 0>(features, axes)
    own = Flatten(features)
    blocks = Concat<axis = 1>(shared, own)
}"""


def write_bundle(path):
    """Its model mixes the mean colours of sixteen patches at random."""
    path.mkdir()
    encoder = onnx.parser.parse_model(HEAD + ENCODER)
    weights = np.random.default_rng(0).normal(size=(48, 16))
    weights = np.float32(weights - weights.mean(0))
    encoder.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(encoder, path / "all.onnx")
    onnx.save(onnx.parser.parse_model(HEAD + FUSION), path / "fusion.onnx")
    own = [{"name": each, "size": 16, "needs": [each]} for each in MODALITIES]
    manifest = Manifest(
        name="tiny",
        size=(32, 16),
        encoders={"all": {"cpu": "all.onnx", "cpu_precision": "fp32", "cuda": "all.onnx"}},
        routes=dict.fromkeys(MODALITIES, "all"),
        stand_in=False,
        fusion="fusion.onnx",
        blocks=[{"name": "shared", "size": 16}, *own],
        calibration={"rgb>rgb": {"stranger": 0.2, "same": 0.9, "spread": 0.2}},
        training={"dataset": "none", "terms": "For tests.", "simulated": [], "identities": 0}
        | {"steps": 1, "complete": True, "started_from": None, "recipe": {}},
    )
    Bundle.seal(path, manifest)


def jpeg(person, modality, view, cast=0):
    figure = draw(person, modality, view).resize((24, 48))
    if modality == "rgb":
        figure = Image.blend(figure, Image.new("RGB", figure.size, "orange"), cast)
    return encode(figure, "JPEG", optimize=True)


def stock(api):
    """Returns the secrets of a key that works and of one that is revoked."""
    api.headers.update({"X-Operator": "desk-2", "X-Case": "2026-118"})
    api.ok("PUT", "/cameras/roof", json={"ti_polarity": "black-hot", "ti_palette": "grey"})
    for person in range(28):
        for view, camera in enumerate(["gate", "yard"]):
            modalities = MODALITY_SETS[person % 7] if view and person > 13 else ["rgb"]
            crops = {each: jpeg(person, each, view, cast=view / 3) for each in modalities}
            labels = {"camera": camera, "captured_at": 1_750_000_000 + 60 * person + view}
            api.enrol(f"p{person}", crops, metadata=json.dumps({"track": person}), **labels)
    api.enrol("p2", [("ti", jpeg(2, "ti", view)) for view in range(2)], camera="roof")
    enrol_once(api).raise_for_status()
    api.ok("PATCH", "/identities/p2", json={"identity": "Zoë/2"})
    api.ok("POST", "/identities/p27/merge", json={"into": "p26"})
    api.ok("DELETE", "/identities/p0")
    api.ok("DELETE", f"/gallery/{api.enrol('last', {'rgb': jpeg(99, 'rgb', 0)})['id']}")
    api.ask(sighting=3)
    keys = [api.ok("POST", "/keys", json={"name": n, "roles": ["search"]}) for n in ("desk", "old")]
    api.ok("DELETE", f"/keys/{keys[1]['id']}")
    return [each["key"] for each in keys]


def write_gallery(name, data, bundle, save, **store):
    with in_process(data, model=bundle, **store) as api:
        secrets = stock(api)
    assert "Kept" in run_command("calibrate", data=data, **store).stdout
    save()
    with in_process(data, **store) as api:
        recorded = {"secrets": secrets, "answers": ask(api, secrets)}
    (HERE / f"{name}.json").write_text(json.dumps(recorded, separators=(",", ":")) + "\n")


def dump(url):
    """As statements alone, without what only the newest servers and psql understand."""
    text = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], text=True)
    statements = re.sub(r"(?m)^(\\|--|SET transaction_timeout).*\n", "", text)
    (HERE / "postgresql.sql.gz").write_bytes(gzip.compress(statements.encode(), mtime=0))


def main(scratch, server):
    CROPS.mkdir()
    for modality in MODALITIES:
        (CROPS / f"{modality}.jpg").write_bytes(jpeg(3, modality, 2))
    write_bundle(bundle := scratch / "bundle")
    data, url, no_lock = scratch / "data", server.new_database(), shutil.ignore_patterns("lock")
    write_gallery(
        "sqlite", data, bundle, lambda: shutil.copytree(data, HERE / "data", ignore=no_lock)
    )
    store = {"database_url": url, "index": "pgvector"}
    write_gallery("postgresql", scratch / "replica", bundle, lambda: dump(url), **store)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Postgres(shutil.which("pg_ctl")) as postgres:
        main(Path(folder), postgres)
