"""Trispectra finds a person across day, night and thermal cameras."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trispectra.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> Any:
    """The client loads when it is asked for, so that the command starts quickly."""
    if name != "Client":
        raise AttributeError(name)
    from trispectra.client import Client

    return Client
