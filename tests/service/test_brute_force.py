"""Brute-force scoring is the reference for the index, so the two must agree."""

import numpy as np
import pytest

from trispectra.inference.devices import cpu_index
from trispectra.search.candidates import Search
from trispectra.search.faiss.files import IndexFiles
from trispectra.search.faiss.index import LocalIndex
from trispectra_models.adaptation import Adaptation, fit_centres
from trispectra_models.brute_force import Descriptors, judge_rows, score
from trispectra_models.bundle import DEFAULT, Bundle
from trispectra_models.embedder import Descriptor
from trispectra_models.modalities import MODALITIES, MODALITY_SETS
from trispectra_models.scorer import Scorer


def test_mixed_modality_sets_score_as_the_index_scores_them(tmp_path):
    rng, bundle = np.random.default_rng(0), Bundle.open(DEFAULT)
    outputs = np.float32(rng.normal(0.5, size=(140, bundle.layout.size(MODALITIES))))
    sets = [MODALITY_SETS[n] for n in rng.integers(7, size=140)]
    listed = [
        Descriptor(each, bundle.layout.descriptors(output, each))
        for output, each in zip(outputs, sets, strict=True)
    ]
    everyone, asking = Descriptors.of(listed), np.arange(140) % 10 == 3
    centres = fit_centres(bundle.layout, everyone.samples(np.arange(140)))
    scorer = Scorer(bundle, Adaptation(centres=centres))
    index = LocalIndex(scorer, IndexFiles(tmp_path, lasting=False), cpu_index, compress=False)
    for n, (modalities, vector, _) in enumerate(listed):
        index.add(modalities, [(n, n, 0, None)], vector[None])
    index.rebuild_as_needed()
    rankings = index.search([Search(listed[n], 140) for n in np.flatnonzero(asking)])
    index.close()

    adapted = everyone.adapted(scorer)
    for row, ranking in zip(score(scorer, adapted.part(asking), adapted), rankings, strict=True):
        found = [ranking.matches[n][0].score for n in range(140)]
        assert row.clip(-1, 1) == pytest.approx(found, abs=1e-3)


def test_a_protocols_masks_take_cells_out_of_the_ranking():
    scores = np.float32([[0.9, 0.8, 0.7, 0.6], [0.9, 0.8, 0.7, -np.inf], [0.9, 0.8, 0.7, 0.6]])
    true, kept = np.tile([False, False, False, True], (3, 1)), np.ones((3, 4), bool)
    kept[2, 0] = False

    def first_hits(**options):
        return [each and each.first_hit for each in judge_rows(scores, true, **options)]

    assert first_hits() == [4, None, 4]
    assert first_hits(kept=kept) == [4, None, 3]
    assert first_hits(kept=kept, identities=np.array([0, 1, 1, 2])) == [3, None, 2]
