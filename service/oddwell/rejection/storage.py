"""Fitted methods as bytes: a NumPy archive of plain arrays, with one JSON document to join them.

An object is stored as its registered name and its attributes. The names of both are part of the
format: to change one, raise FORMAT and translate the older documents, as `_from_format_1` does.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np

from oddwell import npz
from oddwell.errors import InputError

FORMAT = 2
PACKAGE = "oddwell.rejection."

# Each registered name, and where its class is. To move or rename a class, change only the value.
CLASSES = {
    "AbsoluteRejector": "baselines:AbsoluteRejector",
    "ChowRejector": "chow:ChowRejector",
    "ClassModels": "search:ClassModels",
    "CostRejector": "baselines:CostRejector",
    "DontKnowRejector": "dont_know:DontKnowRejector",
    "ForcedChoice": "baselines:ForcedChoice",
    "Head": "head:Head",
    "ImportantFeatures": "bottleneck:ImportantFeatures",
    "Mixture": "mixtures:Mixture",
    "MixtureRejector": "gmm:MixtureRejector",
    "Perceptron": "dont_know:Perceptron",
    "PrincipalComponents": "bottleneck:PrincipalComponents",
    "PrototypeRejector": "prototype:PrototypeRejector",
    "PrototypeRule": "prototype_rule:PrototypeRule",
    "Prototypes": "geometry:Prototypes",
    "RelativeRejector": "baselines:RelativeRejector",
    "ScreeningModel": "model:ScreeningModel",
    "SharedGaussians": "gaussians:SharedGaussians",
    "WellCalibration": "wells:WellCalibration",
}


def to_bytes(model: object) -> bytes:
    """Store objects of the registered CLASSES, arrays, scalars, and containers of them."""
    arrays: dict[str, Any] = {}
    document = json.dumps({"format": FORMAT, "model": _encode(model, arrays)})
    return npz.pack(document=np.frombuffer(document.encode(), np.uint8), **arrays)


def from_bytes(data: bytes, instead: Mapping[str, str] = {}) -> Any:
    """Restore what `to_bytes` stored, without calling any constructor.

    `instead` maps a registered name to the one that is to take its state.
    """
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
            arrays = dict(archive)  # read once, however often the document names one
            document = json.loads(arrays["document"].tobytes())
            if document["format"] > FORMAT:
                raise ValueError(f"its format, {document['format']}, needs a newer Oddwell")
            return _decode(document["model"], arrays, document["format"], instead)
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The stored model cannot be read: {error}") from error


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
    names = {PACKAGE + place: name for name, place in CLASSES.items()}
    if not (registered := names.get(f"{kind.__module__}:{kind.__qualname__}")):
        raise TypeError(f"{kind.__qualname__} cannot be stored: it is not in storage.CLASSES")
    state = {name: _encode(item, arrays) for name, item in vars(value).items()}
    return {"class": registered, "state": state}


def _decode(
    node: Any, arrays: Mapping[str, np.ndarray], version: int, instead: Mapping[str, str]
) -> Any:
    match node:
        case list():
            return [_decode(item, arrays, version, instead) for item in node]
        case {"array": name}:
            return arrays[name]
        case {"tuple": items}:
            return tuple(_decode(items, arrays, version, instead))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays, version, instead))
        case {"class": str(name), "state": dict(state)}:
            state = {key: _decode(item, arrays, version, instead) for key, item in state.items()}
            if version == 1:
                name, state = _from_format_1(name, state)
            if name not in CLASSES:
                raise ValueError(f"{name} is not a part of any rejection method")
            model = object.__new__(resolve_name(PACKAGE + CLASSES[instead.get(name, name)]))
            vars(model).update(state)
            return model
    return node


def _from_format_1(path: str, state: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Format 1 put a module before each name, and its estimators lacked `n_features_in_`."""
    match state:
        case {"width_": _}:
            state["n_features_in_"] = state.pop("width_")
        case {"prototypes_": part} | {"gaussians_": [part, *_]}:
            state["n_features_in_"] = len(part.centre)
        case {"head_": head}:
            state["n_features_in_"] = len(head.kernel)
    return path.rpartition(".")[2], state
