"""Phenotypic plate screening with a reject option."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddwell.client import Client, Fit, RunStatus

__all__ = ["Client", "Fit", "RunStatus"]


def __getattr__(name: str) -> type:
    """Import the client when it is asked for, so that commands and workers start without it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("oddwell.client"), name)
