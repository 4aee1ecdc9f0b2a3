"""Identities kept out of training, to validate on and to calibrate scores with."""

from collections.abc import Sequence

import numpy as np

from trispectra_training.datasets.records import Record, by_identity, draw

_FEWEST, _MOST = 2, 200
_RECORDS_EACH = 20


def hold_back(records: Sequence[Record], share: float) -> tuple[list[Record], list[Record]]:
    """Split into (training, held back). The split ignores the run's seed, so runs compare."""
    groups = by_identity(records)
    eligible = sorted(identity for identity, own in groups.items() if len(own) > 1)
    wanted = min(max(round(share * len(groups)), _FEWEST), _MOST, len(eligible), len(groups) - 2)
    if not share or wanted < _FEWEST:
        return list(records), []
    chosen = np.random.default_rng(0).permutation(eligible)[:wanted]
    held = {str(identity): groups[identity] for identity in chosen}
    training = [record for record in records if record.identity not in held]
    return training, draw(held.values(), _RECORDS_EACH, seed=0)
