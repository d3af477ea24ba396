import io

import numpy as np
import pytest
import tifffile


@pytest.fixture
def lay_out(tmp_path):
    """Write a small image under each name, and return the folder."""
    content = io.BytesIO()
    tifffile.imwrite(content, np.arange(64, dtype=np.uint16).reshape(8, 8))

    def write(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.getvalue())
        return tmp_path

    return write


@pytest.fixture
def table(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write
