"""Made-up descriptors, and a quick way of storing many."""

import numpy as np

from trispectra.gallery.connection import GalleryConnection
from trispectra.gallery.enrolment import Labels, enrol
from trispectra.process.settings import Settings
from trispectra.search.centring import keep_centred
from trispectra_models.crops import Sensor
from trispectra_models.layout import join


def units(values, block=256):
    return join(np.split(np.float32(values), values.shape[-1] // block, -1))


def low_rank(rng, count, size=512, seed=0):
    """Most of their variance lies in 100 directions, which `seed` chooses."""
    directions = np.random.default_rng(seed).normal(size=(100, size))
    return units(rng.normal(size=(count, 100)) @ directions + rng.normal(size=(count, size)))


def full_rank(rng, count, size=512, seed=0):
    """Their variance falls slowly over all directions, in an order that `seed` chooses."""
    directions = np.linalg.qr(np.random.default_rng(seed).normal(size=(size, size)))[0]
    return units(rng.normal(size=(count, size)) * (np.arange(size) + 8) ** -0.6 @ directions)


def fill(settings, sightings):
    """Store (identity, camera, descriptor) triples, each captured a second after the last."""
    with (
        GalleryConnection.open(Settings(**settings), create=True) as connection,
        connection.writing() as tx,
    ):
        for number, (identity, camera, descriptor) in enumerate(sightings):
            enrol(tx, Labels(identity, camera, number * 10**6), descriptor, {}, Sensor(), None)
        keep_centred(tx, connection.scorer(), tx.changes.enrolled)
