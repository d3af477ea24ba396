"""Phenotypic plate screening with a reject option."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddwell.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> "type[Client]":
    """Import the client when it is asked for, so that commands and workers start without it."""
    if name != "Client":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from oddwell.client import Client

    return Client
