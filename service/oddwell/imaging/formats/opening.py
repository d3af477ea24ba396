"""Choose a file's reader by its content, and tell damage from storage trouble."""

import errno
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from oddwell.errors import ImageError
from oddwell.imaging.formats.ngff import zarr_stack
from oddwell.imaging.formats.stack import Field, Stack
from oddwell.imaging.formats.tiff import tiff_fields, tiff_stack

TIFF_SIGNATURES = (b"II", b"MM")


@contextmanager
def open_stack(path: str, series: int = 0) -> Iterator[Stack]:
    """Open one field. What goes wrong while decoding inside the block is explained too."""
    with explained():
        if Path(path).is_dir():
            yield zarr_stack(Path(path))
            return
        with open_file(path) as file:
            signature = file.read(2)
            file.seek(0)
            if signature in TIFF_SIGNATURES:
                yield tiff_stack(file, series)
            else:
                from oddwell.imaging.formats.picture import picture_stack  # loads Pillow

                yield picture_stack(file, signature)


def list_fields(path: str) -> list[Field]:
    with explained(), open_file(path) as file:
        return tiff_fields(file)


def open_file(path: str) -> BinaryIO:
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
        raise ImageError("it is not a regular file")
    if not status.st_size:
        raise ImageError("it is empty (0 bytes)")
    return Path(path).open("rb")


@contextmanager
def explained() -> Iterator[None]:
    """Decoders raise all kinds of errors at bad bytes. Only the system's carry an errno."""
    try:
        yield
    except (ImageError, MemoryError):
        raise
    except Exception as error:
        # EINVAL is the answer to a seek to an absurd offset.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        cause = str(error)[:200] or type(error).__name__
        raise ImageError(f"it is damaged or in an unsupported form ({cause})") from error
