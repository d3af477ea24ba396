"""Fitted methods as bytes: a NumPy archive of plain arrays, with one JSON document to join them.

An object is stored as its class's name and its attributes. Those names are therefore part of the
format: to change one, raise FORMAT and translate the older documents in `from_bytes`.
"""

import dataclasses
import importlib
import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from oddwell.errors import InputError

FORMAT = 1
PACKAGE = "oddwell.rejection."


def to_bytes(model: object) -> bytes:
    """Store this package's estimators and dataclasses, arrays, scalars, and containers of them."""
    arrays: dict[str, Any] = {}
    document = json.dumps({"format": FORMAT, "model": _encode(model, arrays)})
    buffer = io.BytesIO()
    np.savez(
        buffer, allow_pickle=False, document=np.frombuffer(document.encode(), np.uint8), **arrays
    )
    return buffer.getvalue()


def from_bytes(data: bytes) -> Any:
    """Restore what `to_bytes` stored, without calling any constructor."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as arrays:
            document = json.loads(arrays["document"].tobytes())
            if document["format"] > FORMAT:
                raise ValueError(f"its format, {document['format']}, needs a newer Oddwell")
            return _decode(document["model"], arrays)
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError, ImportError) as error:
        raise InputError(f"The stored model cannot be read: {error}") from error


def _is_storable(kind: object) -> bool:
    return (
        isinstance(kind, type)
        and kind.__module__.startswith(PACKAGE)
        and (issubclass(kind, BaseEstimator) or dataclasses.is_dataclass(kind))
    )


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray():
            name = str(len(arrays))
            arrays[name] = np.array(value.tolist()) if value.dtype == object else value
            return {"array": name}
        case list():
            return [_encode(item, arrays) for item in value]
        case tuple():
            return {"tuple": _encode(list(value), arrays)}
        case dict():
            return {"dict": [_encode(list(pair), arrays) for pair in value.items()]}
    kind = type(value)
    if not _is_storable(kind):
        raise TypeError(f"{kind.__qualname__} cannot be stored; keep its parameters as arrays")
    return {
        "class": f"{kind.__module__.removeprefix(PACKAGE)}.{kind.__name__}",
        "state": {name: _encode(item, arrays) for name, item in vars(value).items()},
    }


def _decode(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"array": name}:
            return arrays[name]
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"class": str(path), "state": dict(state)}:
            module, _, name = path.rpartition(".")
            kind: Any = getattr(importlib.import_module(PACKAGE + module), name, None)
            if not _is_storable(kind):
                raise ValueError(f"{path} is not a part of any rejection method")
            model = object.__new__(kind)
            vars(model).update({name: _decode(item, arrays) for name, item in state.items()})
            return model
    return node
