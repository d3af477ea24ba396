import io
import json

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from oddwell.errors import InputError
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


def test_an_object_from_elsewhere_cannot_be_stored():
    with pytest.raises(TypeError, match="Ridge cannot be stored"):
        to_bytes(Ridge())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a zip file"),
        (to_bytes(np.arange(99))[:-30], "not a zip file"),
        (archive(None, format=FORMAT + 1), "needs a newer Oddwell"),
        (archive({"class": "storage.BaseEstimator", "state": {}}), "not a part of any"),
        (archive({"class": "gone.Model", "state": {}}), "No module named"),
        (archive({"array": "x"}, x=np.array([{}])), "allow_pickle"),
    ],
    ids=["empty", "cut short", "newer", "foreign class", "missing module", "pickled"],
)
def test_an_unreadable_model_is_explained(data, cause):
    with pytest.raises(InputError, match=f"cannot be read.*{cause}"):
        from_bytes(data)
