"""Made-up descriptors, and a quick way of storing many."""

import asyncio
import zlib
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple
from unittest.mock import AsyncMock, patch

import numpy as np

from tests.serving import KEY
from trispectra.access.callers import Caller
from trispectra.domain.filters import Filter
from trispectra.domain.questions import Question
from trispectra.gallery.connection import GalleryConnection
from trispectra.gallery.enrolment import Labels, enrol
from trispectra.inference.decoding import Decoded
from trispectra.inference.pipeline import Pipeline
from trispectra.operations.service import Service
from trispectra.process.settings import Settings
from trispectra.search.site import Site
from trispectra.search.upkeep import keep_fitted
from trispectra_models.bundle import DEFAULT, Bundle
from trispectra_models.calibration import Pair
from trispectra_models.crops import Sensor
from trispectra_models.embedder import Descriptor
from trispectra_models.layout import join

SHIPPED = Bundle.open(DEFAULT)


def measured(**pair):
    pairs = {"rgb>rgb": Pair(**pair)} if pair else {}
    update = {"calibration": pairs, "centred_calibration": pairs}
    return replace(SHIPPED, manifest=SHIPPED.manifest.model_copy(update=update))


EXPORTED, IMPORTED = measured(stranger=0, same=0.67, spread=0.125), measured()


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


class People:
    """Two views of one person have a cosine near 0.67, and strangers one near 0.

    `shift` is what the site adds to all, and `camera_bias` what each camera does. With `kinds`,
    each person partly resembles the others of one kind.
    """

    def __init__(self, count, *, seed=0, rank=64, shift=0, camera_bias=0, kinds=0):
        self._rng = rng = np.random.default_rng(seed)
        self.directions = np.linalg.qr(rng.normal(size=(512, rank)))[0].T
        self._people = rng.normal(size=(count, rank))
        if kinds:
            self._people = 0.92 * self._people + 0.4 * rng.choice(
                rng.normal(size=(kinds, rank)), count
            )
        self._shift, self._camera_bias = shift, camera_bias

    def seen(self, which, camera=None):
        people = self._people[np.array(which)]
        views = units((people + 0.7 * self._rng.normal(size=people.shape)) @ self.directions)
        views += self._shift * _offset("site") + self._camera_bias * _offset(camera or "")
        return [Descriptor(("rgb",), each) for each in units(views)]


def _offset(name):
    return units(np.random.default_rng(zlib.crc32(name.encode())).normal(size=512))


@contextmanager
def searching(data, place):
    """A service that is handed descriptors where it would be sent crops."""
    with asyncio.Runner() as runner, patch.object(Pipeline, "describe", AsyncMock()) as describe:
        describe.side_effect = lambda sent: (sent.descriptor, Decoded())
        stack, settings = AsyncExitStack(), Settings(data=data, admin_key=KEY, **place)
        service = runner.run(stack.enter_async_context(Service.open(settings)))

        def search(descriptor, filter=None, **options):
            runner.run(service.catch_up())
            question = Question(100, 0.01, filter or Filter(), **options)
            asked = service.searches.query(Caller(), _Sent(descriptor), question)
            return runner.run(asked).matches

        def enrol_all(sightings):
            for identity, camera, descriptor in sightings:
                labels = Labels(identity, camera)
                runner.run(service.sightings.enrol(Caller(), _Sent(descriptor), labels))

        search.enrol = enrol_all
        try:
            yield search
        finally:
            runner.run(stack.aclose())


class _Sent(NamedTuple):
    descriptor: Descriptor
    sensor: Sensor = Sensor()


def fill(settings, sightings, seconds=1):
    """Store (identity, camera, descriptor) triples, each captured `seconds` after the last."""
    with (
        GalleryConnection.open(Settings(**settings), create=True) as connection,
        connection.writing() as tx,
    ):
        for number, (identity, camera, descriptor) in enumerate(sightings):
            enrol(
                tx,
                Labels(identity, camera, number * seconds * 10**6),
                descriptor,
                {},
                Sensor(),
                None,
            )
        keep_fitted(tx, Site.load(tx.db, connection.scorer()))
