import json
import shutil

import numpy as np
import pytest

from trispectra_models.bundle import DEFAULT, MANIFEST, Bundle
from trispectra_models.calibration import Pair
from trispectra_models.errors import BundleError
from trispectra_models.layout import Block, Layout


@pytest.mark.parametrize(
    ("change", "cause"), [({"format_version": 3}, "upgrade"), ({"size": [256, 128]}, "edited")]
)
def test_a_changed_manifest_is_refused(tmp_path, change, cause):
    content = json.loads((DEFAULT / MANIFEST).read_text())
    (tmp_path / MANIFEST).write_text(json.dumps(content | change))
    with pytest.raises(BundleError, match=cause):
        Bundle.open(tmp_path)


def test_missing_files_are_refused(tmp_path):
    with pytest.raises(BundleError, match="not a bundle"):
        Bundle.open(tmp_path)
    shutil.copy(DEFAULT / MANIFEST, tmp_path)
    with pytest.raises(BundleError, match="missing or damaged"):
        Bundle.open(tmp_path)


@pytest.mark.parametrize(
    ("query", "enrolled", "cosine"),
    [
        (("rgb",), ("rgb",), (0.6 + 1) / 2),
        (("rgb", "ti"), ("rgb", "ti"), (0.6 + 1 + 0) / 3),
        (("rgb",), ("ti",), 0.6),
        (("rgb",), ("rgb", "ti"), 1),
        (("rgb", "ti"), ("ti",), 0),
    ],
)
def test_a_cosine_is_the_mean_over_the_blocks_compared(query, enrolled, cosine):
    own = [Block(name=name, size=2, needs=(name,)) for name in ("rgb", "ti")]
    layout = Layout([Block(name="shared", size=2), *own])
    one = layout.descriptors(np.float32([5, 0, 1, 1, 2, 0]), query)
    other = layout.descriptors(np.float32([3, 4, 7, 7, 0, 9]), enrolled)
    assert layout.probes(one, query, enrolled) @ other == pytest.approx(cosine, abs=1e-6)


def test_a_pair_that_tells_little_cannot_outscore_a_good_match_of_one_that_tells_much():
    telling, vague = (
        Pair(stranger=0, same=0.6, spread=0.1),
        Pair(stranger=0.8, same=0.82, spread=0.1),
    )
    gain, offset = vague.rescaling(telling)
    assert 0.3 < gain * 1 + offset < 0.31
    assert telling.rescaling(telling) == (1, 0)
