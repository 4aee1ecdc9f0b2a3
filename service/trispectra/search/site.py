"""What a gallery has learnt about its site, as it is stored."""

import json
import zlib
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, TypeAdapter
from sqlalchemy import Connection, delete, insert, select

from trispectra.search.strangers import Estimate, Strangers
from trispectra.storage import properties, samples
from trispectra.storage.tables import camera_means
from trispectra.storage.transaction import Transaction
from trispectra_models.adaptation import Adaptation, CameraMeans, Mean
from trispectra_models.bundle import Bundle
from trispectra_models.modalities import ModalitySet, parse_set, set_name
from trispectra_models.scorer import Scorer


class Survey(BaseModel):
    """How strangers scored against one modality set, and what the gallery held at the time."""

    estimate: Estimate
    cohort: list[int]
    """Sightings' ids. One leaves in the commit that erases or moves it."""
    sightings: int
    people: int
    newest_sighting: int
    newest_identity: int
    full: bool = False
    """Whether it took as many people, or as many sightings, as a survey may."""


_SURVEYS = TypeAdapter(dict[str, Survey])


class Site(NamedTuple):
    scorer: Scorer
    surveys: Mapping[ModalitySet, Survey]

    @classmethod
    def load(cls, db: Connection, known: Scorer) -> Self:
        """`known` gives the bundle, and the cameras that need not be read again."""
        surveys = _SURVEYS.validate_json(properties.read(db, "surveys") or "{}")
        return cls(load_scorer(db, known), {parse_set(n): each for n, each in surveys.items()})

    @classmethod
    def blank(cls, bundle: Bundle) -> Self:
        return cls(Scorer(bundle), {})

    def read_strangers(self, db: Connection) -> dict[ModalitySet, Strangers]:
        cohorts = samples.read(db, [n for each in self.surveys.values() for n in each.cohort])
        return {
            modalities: Strangers.of(
                self.surveys[modalities].estimate, drawn.adapted(self.scorer, modalities)
            )
            for modalities, drawn in cohorts.items()
        }


def load_scorer(db: Connection, known: Scorer) -> Scorer:
    adaptation = Adaptation.model_validate_json(properties.read(db, "adaptation") or "{}")
    stamps = db.execute(select(camera_means.c.camera, camera_means.c.stamp)).all()
    cameras = {name: known.cameras[name] for name, stamp in stamps if stamp == known.stamp(name)}
    if changed := [name for name, _ in stamps if name not in cameras]:
        for row in db.execute(select(camera_means).where(camera_means.c.camera.in_(changed))):
            means = {
                name: Mean(np.array(vector, np.float32), *rest)
                for name, (vector, *rest) in json.loads(row.means).items()
            }
            cameras[row.camera] = CameraMeans(means, row.people, row.stamp)
    return Scorer(known.bundle, adaptation, cameras)


def save_adaptation(tx: Transaction, adaptation: Adaptation) -> None:
    properties.write(tx.db, "adaptation", adaptation.model_dump_json())
    tx.changes.scoring = True


def save_surveys(tx: Transaction, surveys: Mapping[ModalitySet, Survey]) -> None:
    named = {set_name(modalities): each for modalities, each in surveys.items()}
    properties.write(tx.db, "surveys", _SURVEYS.dump_json(named).decode())
    tx.changes.scoring = True


def save_camera(tx: Transaction, camera: str, people: int, means: Mapping[str, Mean]) -> None:
    forget_camera(tx, camera)
    text = json.dumps(
        {n: [m.vector.astype(float).round(5).tolist(), m.noise, m.people] for n, m in means.items()}
    )
    stamp = 1 + zlib.crc32(f"{people} {text}".encode())
    tx.db.execute(
        insert(camera_means).values(camera=camera, people=people, stamp=stamp, means=text)
    )


def forget_camera(tx: Transaction, camera: str) -> None:
    tx.db.execute(delete(camera_means).filter_by(camera=camera))
    tx.changes.scoring = True


def forget_site(tx: Transaction) -> None:
    tx.db.execute(delete(camera_means))
    save_adaptation(tx, Adaptation())
    save_surveys(tx, {})
