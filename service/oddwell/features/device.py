"""Which runtime a worker should try, found without importing any of them."""

import os
from pathlib import Path

from oddwell.errors import InputError


def chosen_device() -> str:
    """What ODDWELL_DEVICE asks for: "cpu", "tensorflow", or "" to use a GPU if there is one."""
    device = os.environ.get("ODDWELL_DEVICE", "")
    if device not in ("", "cpu", "tensorflow"):
        raise InputError(f"ODDWELL_DEVICE is 'cpu' or 'tensorflow', not {device!r}.")
    return device


def wants_tensorflow() -> bool:
    """Whether TensorFlow was asked for, or an NVIDIA card is there for it to try."""
    if device := chosen_device():
        return device == "tensorflow"
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(Path("/dev").glob("nvidia[0-9]*"))
