"""The JSON that the API takes and gives."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from trispectra.fields import Name
from trispectra_models.modalities import Modality, ModalitySet, Palette, Polarity

Role = Literal["enrol", "search", "admin"]
Verdict = Literal["match", "no_match"]
Action = Literal[
    "enrol", "search", "verify", "embed", "view", "list", "export", "rename", "merge", "move",
    "erase", "expire", "create_key", "revoke_key", "set_camera", "read_audit", "calibrate",
    "reembed",
]  # fmt: skip
Item = TypeVar("Item")


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs to branch on.")
    detail: str = Field(description="Names the field and the cause.")
    field: str | None = None


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Send as `cursor` for the next page; null on the last.")


class Skipped(BaseModel):
    """A crop that was left out, because it shows nothing to go by."""

    modality: Modality
    frame: int = Field(description="Its place among that modality's parts, from 0.")
    code: str
    detail: str


class Sighting(BaseModel):
    id: int
    identity: str
    modalities: ModalitySet
    camera: str | None
    captured_at: datetime
    enrolled_at: datetime
    metadata: dict[str, Any]


class Enrolment(Sighting):
    skipped: list[Skipped]


class IdentitySummary(BaseModel):
    id: int = Field(description="Opaque. The audit log knows the identity by this alone.")
    identity: str
    sighting_count: int
    first_seen: datetime
    last_seen: datetime
    latest_sighting: int = Field(description="The id of the one enrolled last.")


class Identity(IdentitySummary):
    sightings: list[Sighting] = Field(description="The first 100; the timeline has them all.")


class MatchedSighting(BaseModel):
    id: int
    score: float
    modalities: ModalitySet
    camera: str | None
    captured_at: datetime


class Match(BaseModel):
    identity: str
    score: float = Field(description="Its best sighting's score, from -1 to 1. Not a probability.")
    sightings: list[MatchedSighting]


class Answer(BaseModel):
    verdict: Verdict = Field(description="Whether the first match is believed to be the person.")
    matches: list[Match]
    modalities: ModalitySet = Field(description="Those that the query was made from.")
    skipped: list[Skipped]


class Verification(Match):
    verdict: Verdict = Field(description="Whether the crops are believed to show this identity.")
    modalities: ModalitySet
    skipped: list[Skipped]


class Embedding(BaseModel):
    embedding: list[float]
    modalities: ModalitySet
    model: str
    skipped: list[Skipped]


class NamedIdentity(Request):
    identity: Name


class MergeTarget(Request):
    into: Name


class CameraSensor(Request):
    ti_polarity: Polarity = "white-hot"
    ti_palette: Palette = "auto"


class Camera(CameraSensor):
    camera: str


class KeyRequest(Request):
    name: Name
    roles: list[Role] = Field(min_length=1)


class Key(BaseModel):
    id: int
    name: str
    roles: list[Role]
    created_at: datetime
    revoked_at: datetime | None


class NewKey(Key):
    key: str = Field(description="The secret. It is shown only this once.")


class AuditEntry(BaseModel):
    id: int
    at: datetime
    key_id: int | None = Field(description="0 is the admin key; null is the service itself.")
    operator: str | None
    case: str | None
    action: Action
    verdict: Verdict | None
    identity_ids: list[int]
    sighting_ids: list[int]
    subject_id: int | None = Field(description="The key acted on, or the sighting queried by.")


class Health(BaseModel):
    status: Literal["alive"] = "alive"


class Devices(BaseModel):
    inference: Literal["cpu", "cuda"]
    index: Literal["cpu", "cuda", "pgvector"]


class Readiness(BaseModel):
    status: Literal["ready"] = "ready"
    model: str
    precision: str
    devices: Devices


class State(Readiness):
    version: str
    terms: str = Field(description="What the model may be used for.")
    database: Literal["sqlite", "postgresql"]
    sightings: int
    identities: int
    centred: bool = Field(description="Whether scores are centred on the gallery's mean yet.")
    calibrated: bool = Field(description="Whether `trispectra calibrate` has fitted this site.")
    keeps_crops: bool
    retention_days: float | None
    notice: str | None = Field(description="The banner that the console shows.")
    roles: list[Role] = Field(description="Those of the key that asked.")
