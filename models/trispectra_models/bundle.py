"""The bundle: a folder with a manifest, ONNX graphs and weights. See docs/architecture.md."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    ValidationError,
)

from trispectra_models.calibration import Pair
from trispectra_models.errors import BundleError, describe
from trispectra_models.layout import Block, Layout
from trispectra_models.modalities import Modality, ModalitySet, modality_set

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
TRAINED_ON = "trained-on.digests"
SHIPPED = {name: Path(__file__).parent / name for name in ("default", "fast")}
DEFAULT = SHIPPED["default"]
_DIGEST_BYTES = 6

FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Graphs(_Entry):
    """One encoder, in the precision that suits each device."""

    cpu: FileName
    cpu_precision: Literal["int8", "fp16", "fp32"]
    cuda: FileName
    cuda_precision: Literal["fp16", "fp32"] = "fp16"
    batch: PositiveInt | None = None
    """The one batch size that the graphs take, if they do not take any."""


class Training(_Entry):
    datasets: list[str]
    terms: str
    simulated: ModalitySet
    """Modalities that a data set lacks, and that were simulated from its RGB."""
    identities: int
    steps: NonNegativeInt
    complete: bool
    """False if the run stopped before the end of its recipe."""
    started_from: str | None
    teacher: str | None = None
    recipe: dict[str, Any]
    """Empty for an imported model."""


class Manifest(_Entry):
    format_version: int = FORMAT_VERSION
    name: str
    size: tuple[PositiveInt, PositiveInt]
    """Height and width of the encoders' input."""
    preprocessing: Literal["bilinear, infrared stretched"] = "bilinear, infrared stretched"
    encoders: dict[str, Graphs]
    routes: dict[Modality, str]
    """The encoder for each modality that the model takes."""
    stand_in: bool
    """Whether a missing modality's encoder is fed the first modality that is present."""
    fusion: FileName
    blocks: list[Block]
    calibration: dict[str, Pair] = {}
    centred_calibration: dict[str, Pair] = {}
    """The same, for a gallery that has been centred on its mean."""
    training: Training
    files: dict[FileName, str] = {}
    """The SHA-256 of every other file."""

    @property
    def modalities(self) -> ModalitySet:
        return modality_set(self.routes)


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    fingerprint: str

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.manifest.blocks)

    @property
    def label(self) -> str:
        """Names this very model: descriptors compare only under equal labels."""
        return f"{self.manifest.name}@{self.fingerprint[:12]}"

    def trained_on(self) -> set[bytes] | None:
        """The `crop_digest` of each file that it was trained on, if the bundle lists them."""
        if TRAINED_ON not in self.manifest.files:
            return None
        listed = (self.path / TRAINED_ON).read_bytes()
        return {listed[n : n + _DIGEST_BYTES] for n in range(0, len(listed), _DIGEST_BYTES)}

    def with_trained_on(self, digests: set[bytes]) -> Self:
        """Add that list to the folder, which gives the bundle a new fingerprint."""
        (self.path / TRAINED_ON).write_bytes(b"".join(sorted(digests)))
        return self.write(self.path, self.manifest)

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read a bundle, and check every byte of it against the manifest."""
        try:
            content = dict(json.loads((path / MANIFEST).read_bytes()))
        except OSError as error:
            raise BundleError(f"{path} is not a bundle: {MANIFEST}: {error.strerror}") from None
        except (ValueError, TypeError):
            raise BundleError(f"{path / MANIFEST} is damaged: it is not a JSON object") from None
        if (version := content.get("format_version")) not in range(1, FORMAT_VERSION + 1):
            raise BundleError(
                f"{path} has bundle format {version}, and this Trispectra reads formats 1 to "
                f"{FORMAT_VERSION}; upgrade Trispectra"
            )
        fingerprint = content.pop("fingerprint", None)
        if fingerprint != _fingerprint(content):
            raise BundleError(f"{path / MANIFEST} is damaged or was edited after export")
        try:
            manifest = Manifest.model_validate(_from_format_1(content) if version == 1 else content)
        except ValidationError as error:
            raise BundleError(f"{path / MANIFEST}: {describe(error.errors())}") from None
        for name, digest in manifest.files.items():
            if not (path / name).is_file() or _digest(path / name) != digest:
                raise BundleError(f"{path / name} is missing or damaged; copy the bundle again")
        return cls(path, manifest, fingerprint)

    @classmethod
    def write(cls, path: Path, manifest: Manifest) -> Self:
        """Write the manifest for the files now in `path`."""
        files = {file.name: _digest(file) for file in sorted(path.iterdir())}
        files.pop(MANIFEST, None)
        content = manifest.model_dump(mode="json") | {"files": files}
        signed = {"fingerprint": _fingerprint(content)} | content
        (path / MANIFEST).write_text(json.dumps(signed, indent=1) + "\n")
        return cls.open(path)


def crop_digest(file: bytes) -> bytes:
    """Enough to recognise a file, and nothing of what it shows."""
    return hashlib.blake2b(file, digest_size=_DIGEST_BYTES).digest()


def locate(model: Path | None) -> Path:
    """The folder that `--model` or `--init` means. A bundle at that very path comes first."""
    if model is None:
        return DEFAULT
    named = SHIPPED | {"shipped": DEFAULT}
    return model if (model / MANIFEST).exists() else named.get(str(model), model)


def fingerprint_in(path: Path) -> str | None:
    """What the bundle in a folder claims to be, without checking it."""
    try:
        return str(json.loads((path / MANIFEST).read_bytes())["fingerprint"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def shipped_as(fingerprint: str) -> Path | None:
    """The shipped bundle that has this fingerprint, if one has."""
    return next((path for path in SHIPPED.values() if fingerprint_in(path) == fingerprint), None)


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named one data set, and perhaps an extra one."""
    training = dict(content["training"])
    names = [training.pop("dataset"), training.pop("extra", None)]
    training["datasets"] = list(filter(None, names))
    return content | {"format_version": FORMAT_VERSION, "training": training}


def _fingerprint(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
