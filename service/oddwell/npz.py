"""Named arrays as the bytes of an .npz archive, never with pickles."""

import io
from typing import Any

import numpy as np


def pack(**arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, Any]:
    """What was packed as a scalar comes back as one."""
    with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as arrays:
        return {name: array[()] for name, array in arrays.items()}
