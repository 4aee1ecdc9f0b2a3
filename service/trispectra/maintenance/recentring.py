"""Fitting every camera's mean afresh, beside a running service."""

from sqlalchemy import select

from trispectra.gallery.connection import GalleryConnection
from trispectra.search.centring import refit_camera
from trispectra.storage.tables import sightings


def refit_cameras(connection: GalleryConnection) -> None:
    """A camera to a commit, so that the service never waits long. Then call `fit_afresh`."""
    with connection.reading() as db:
        cameras = db.scalars(select(sightings.c.camera).distinct()).all()
    for camera in filter(None, cameras):
        with connection.writing() as tx:
            refit_camera(tx, connection.bundle.layout, camera)
