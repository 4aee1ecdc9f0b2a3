"""The root of the exception tree. Every message is written for the user to read."""

from collections.abc import Iterable, Mapping
from typing import Any


class TrispectraError(Exception):
    """An expected failure. `code` is stable, so programs may branch on it."""

    code = "error"


class BundleError(TrispectraError):
    """A bundle is missing, damaged, of an unknown format or not the one that a gallery needs."""

    code = "bad_bundle"


class SetupError(TrispectraError):
    """The installation, the settings or the machine cannot do what was asked."""

    code = "bad_setup"


class InputError(TrispectraError):
    """One field of a request cannot be used."""

    def __init__(self, field: str, cause: str, *, code: str = "invalid_field") -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field
        self.cause = cause
        self.code = code


class UnusableCropError(InputError):
    """A sound image that shows nothing to go by, such as an RGB frame at night."""


def describe(faults: Iterable[Mapping[str, Any]]) -> str:
    """Put pydantic's faults on one line, without the values, which may be secret or personal."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ") for fault in faults
    )
