"""Turning a job's image files into stored features, whatever is wrong with some of them."""

import errno
import faulthandler
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oddwell.errors import ImageError
from oddwell.features.extractor import Extractor
from oddwell.imaging.light import measure_levels
from oddwell.imaging.objects import measure_objects
from oddwell.imaging.quality import measure_quality
from oddwell.imaging.reading import content_digest, match_channels, read_header, read_image
from oddwell.imaging.source import ImageSource
from oddwell.imaging.thumbnails import make_thumbnail
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, batches
from oddwell.screening.shares import abandonable_pool

BYTES_PER_STALL = 64 * 2**20  # each such share of an image's files earns it the stall limit again


@dataclass
class Reading:
    """What came of each image, by its id."""

    features: dict[int, int] = field(default_factory=dict)
    digests: dict[int, str] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)  # the fault is in the image
    unreached: dict[int, OSError] = field(default_factory=dict)  # or perhaps in its storage


@dataclass(frozen=True)
class Decoded:
    tiles: np.ndarray
    columns: dict[str, Any]


def read_images(
    ledger: Ledger,
    extractor: Extractor,
    network_id: int,
    sources: dict[int, ImageSource],
    sizes: dict[int, int],
    stall_seconds: float,
) -> Reading:
    """Read images whose files have just answered. One that takes too long ends the process."""
    reading = Reading()
    digests = reading.digests
    stored: dict[str, int] = {}
    rows: dict[str, dict[str, Any]] = {}
    # Hashing runs ahead, which also brings the next files from a share into memory.
    threads = min(len(sources), os.cpu_count() or 1) if extractor.on_gpu else 1
    with abandonable_pool(threads) as hashers, ThreadPoolExecutor(threads) as decoders:
        hashing = {id_: hashers.submit(content_digest, source) for id_, source in sources.items()}
        for batch in batches(sources, len(sources) if extractor.on_gpu else 1):
            with _fatal_after(stall_seconds * sum(1 + sizes[i] / BYTES_PER_STALL for i in batch)):
                fresh = {i: digest for i in batch if (digest := _outcome(hashing[i], i, reading))}
                digests.update(fresh)
                with ledger.read() as session:
                    stored |= features.find(session, network_id, list(fresh.values()))
                wanted = [id_ for id_, digest in fresh.items() if digest not in stored | rows]
                decoding = {i: decoders.submit(_decode, extractor, sources[i]) for i in wanted}
                decoded = {
                    digests[id_]: image
                    for id_, future in decoding.items()
                    if (image := _outcome(future, id_, reading))
                }
                rows |= dict(zip(decoded, _extract(extractor, [*decoded.values()]), strict=True))
    with ledger.write() as session:  # kept even if the job is lost, since they follow from content
        stored |= features.store(session, network_id, rows)
    failed = reading.problems | reading.unreached
    reading.features = {i: stored[digest] for i, digest in digests.items() if i not in failed}
    return reading


def _outcome(future: Future[Any], id_: int, reading: Reading) -> Any:
    """The result of reading an image, or None with the failure recorded."""
    try:
        return future.result()
    except MemoryError:  # which may pass too
        reading.unreached[id_] = OSError(errno.ENOMEM, "there is not enough memory")
    except OSError as error:
        reading.unreached[id_] = error
    except ImageError as error:
        reading.problems[id_] = str(error)
    except Exception as error:  # one strange file must not stop a run
        reading.problems[id_] = f"it could not be decoded ({type(error).__name__}: {error})"
    return None


def _decode(extractor: Extractor, source: ImageSource) -> Decoded:
    preprocessing = extractor.network.preprocessing
    preprocessing.check(match_channels(read_header(source), preprocessing.channels))
    pixels = read_image(source, preprocessing.channels, preprocessing.projection)
    tiles, thumbnail = extractor.prepare(pixels), make_thumbnail(pixels)
    objects, levels = measure_objects(pixels), measure_levels(pixels).astype(features.VECTOR)
    kept = levels.tobytes() if extractor.recipe.keeps_levels else None
    columns = {
        "measures": {"objects": objects.count, "coverage": objects.coverage, "levels": kept},
        "contrast": {"low": thumbnail.low, "high": thumbnail.high},
        "quality": measure_quality(pixels).astype(features.VECTOR).tobytes(),
        "thumbnail": thumbnail.jpeg,
    }
    return Decoded(tiles, columns)


def _extract(extractor: Extractor, images: Sequence[Decoded]) -> Iterator[dict[str, Any]]:
    for image, found in zip(images, extractor.extract([i.tiles for i in images]), strict=True):
        yield image.columns | {
            "tile_count": len(found.tiles),
            "vector": found.vector.astype(features.VECTOR).tobytes(),
            "tiles": found.tiles.astype(features.TILE).tobytes(),
        }


@contextmanager
def _fatal_after(seconds: float) -> Iterator[None]:
    """End the process if a decoder hangs. Native code can be stopped in no other way."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
