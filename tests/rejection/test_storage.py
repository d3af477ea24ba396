import io
import json
from pkgutil import resolve_name

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from oddwell.errors import InputError
from oddwell.rejection import storage
from oddwell.rejection.head import Head
from oddwell.rejection.storage import FORMAT, from_bytes, to_bytes


def archive(model, format=FORMAT, **arrays):
    buffer, document = io.BytesIO(), json.dumps({"format": format, "model": model})
    np.savez(buffer, document=np.frombuffer(document.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def test_plain_values_come_back_as_they_were():
    value = {"array": [1, 2.5, None], 3: ("µ", True, float("inf")), (1, 2): {"class": "x"}}
    assert from_bytes(to_bytes(value)) == value


def test_arrays_keep_their_type_inside_a_dataclass():
    head = from_bytes(to_bytes(Head(np.eye(2, dtype=np.float16), np.array(["é", "b"], object))))
    assert head.kernel.dtype == np.float16
    assert head.bias.tolist() == ["é", "b"]


def test_a_class_is_stored_by_its_registered_name_and_can_move(monkeypatch):
    data = to_bytes(Head(np.eye(2), np.zeros(2)))
    assert json.loads(np.load(io.BytesIO(data))["document"].tobytes())["model"]["class"] == "Head"
    monkeypatch.setitem(storage.CLASSES, "Head", "mixtures:Mixture")
    assert type(from_bytes(data)).__name__ == "Mixture"


@pytest.mark.parametrize("place", storage.CLASSES.values())
def test_every_registered_class_can_be_stored(place):
    kind = resolve_name(storage.PACKAGE + place)
    assert type(from_bytes(to_bytes(object.__new__(kind)))) is kind


def test_an_object_from_elsewhere_cannot_be_stored():
    with pytest.raises(TypeError, match="Ridge cannot be stored"):
        to_bytes(Ridge())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a zip file"),
        (to_bytes(np.arange(99))[:-30], "not a zip file"),
        (archive(None, format=FORMAT + 1), "needs a newer Oddwell"),
        (archive({"class": "head.Head", "state": {}}), "not a part of any"),
        (archive({"class": "gone.Model", "state": {}}, format=1), "not a part of any"),
        (archive({"array": "x"}, x=np.array([{}])), "allow_pickle"),
    ],
    ids=["empty", "cut short", "newer", "module path", "unknown class", "pickled"],
)
def test_an_unreadable_model_is_explained(data, cause):
    with pytest.raises(InputError, match=f"cannot be read.*{cause}"):
        from_bytes(data)
