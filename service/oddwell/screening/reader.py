"""Turning a job's image files into stored features, whatever is wrong with some of them."""

import errno
import faulthandler
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

from oddwell.errors import ImageError
from oddwell.features.extractor import Extractor, Prepared
from oddwell.imaging.crops import measure_crop_objects
from oddwell.imaging.file_states import require_as_submitted
from oddwell.imaging.light import measure_levels
from oddwell.imaging.objects import measure_objects
from oddwell.imaging.preprocessing import Preprocessing
from oddwell.imaging.quality import measure_quality
from oddwell.imaging.reading import match_channels, read_header, read_image
from oddwell.imaging.snapshots import Snapshot, take_snapshot
from oddwell.imaging.source import ImageSource
from oddwell.imaging.thumbnails import make_thumbnail
from oddwell.ledger import features
from oddwell.ledger.database import Ledger, batches
from oddwell.screening.shares import abandonable_pool

BYTES_PER_STALL = 64 * 2**20  # each such share of an image's files earns it the stall limit again
# A batch's files are fetched at once, which hides a share's delay. And each step is quicker for
# several images in a row, as the network leaves nothing else in the processor's cache.
BATCH_IMAGES, BATCH_BYTES = 4, 64 * 2**20


@dataclass
class Reading:
    """What came of each image, by its id."""

    features: dict[int, int] = field(default_factory=dict)
    digests: dict[int, str] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)  # the fault is in the image
    unreached: dict[int, OSError] = field(default_factory=dict)  # or perhaps in its storage


class Identified(NamedTuple):
    snapshot: Snapshot
    key: str  # of its features


@dataclass(frozen=True)
class Decoded:
    tiles: Prepared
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
    preprocessing = extractor.network.preprocessing
    keys: dict[int, str] = {}
    stored: dict[str, int] = {}
    rows: dict[str, dict[str, Any]] = {}
    threads = min(len(sources), os.cpu_count() or 1) if extractor.on_gpu else 1
    at_once = min(max(BATCH_BYTES // max(1, *sizes.values()), 1), BATCH_IMAGES)
    with (
        abandonable_pool(max(threads, at_once)) as hashers,
        ThreadPoolExecutor(threads) as decoders,
    ):

        def begin(batch: Sequence[int]) -> dict[int, Future[Identified]]:
            return {id_: hashers.submit(_identify, preprocessing, sources[id_]) for id_ in batch}

        # One batch is fetched ahead, and no more, since its files stay in memory.
        coming = map(begin, batches(sources, len(sources) if extractor.on_gpu else at_once))
        for batch, _ in pairwise(chain(coming, [{}])):
            with _fatal_after(stall_seconds * sum(1 + sizes[i] / BYTES_PER_STALL for i in batch)):
                fresh = {i: one for i in batch if (one := _outcome(batch[i], i, reading))}
                for id_, (snapshot, key) in fresh.items():
                    reading.digests[id_], keys[id_] = snapshot.digest, key
                with ledger.read() as session:
                    stored |= features.find(session, network_id, [keys[id_] for id_ in fresh])
                decoding = {
                    id_: decoders.submit(_decode, extractor, snapshot.source)
                    for id_, (snapshot, key) in fresh.items()
                    if key not in stored | rows
                }
                decoded = {
                    keys[id_]: image
                    for id_, future in decoding.items()
                    if (image := _outcome(future, id_, reading))
                }
                rows |= dict(zip(decoded, _extract(extractor, [*decoded.values()]), strict=True))
    with ledger.write() as session:  # kept even if the job is lost, since they follow from content
        stored |= features.store(session, network_id, rows)
    failed = reading.problems | reading.unreached
    reading.features = {i: stored[key] for i, key in keys.items() if i not in failed}
    return reading


def _identify(preprocessing: Preprocessing, source: ImageSource) -> Identified:
    """The key is the digest, unless a pixel size from outside the files changes the reading."""
    try:
        snapshot = take_snapshot(source)
    finally:  # afterwards, to miss no change; and a change is the better explanation of a failure
        require_as_submitted(source)
    parts = snapshot.source.parts
    stated = next((part.pixel_size for part in parts if part.pixel_size), None)
    if stated and preprocessing.pixel_size:
        header = read_header(ImageSource(tuple(replace(p, pixel_size=None) for p in parts)))
        framing = preprocessing.framing(replace(header, pixel_size=stated))
        if framing != preprocessing.framing(header):
            return Identified(snapshot, f"{snapshot.digest}x{framing.zoom:g}")
    return Identified(snapshot, snapshot.digest)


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
    preprocessing.check(header := match_channels(read_header(source), preprocessing.channels))
    framing = preprocessing.framing(header)
    pixels = framing.shrink(read_image(source, preprocessing.channels, preprocessing.projection))
    tiles, thumbnail = extractor.prepare(pixels, framing), make_thumbnail(pixels)
    objects = (measure_crop_objects if preprocessing.crops else measure_objects)(pixels)
    levels = measure_levels(pixels).astype(features.VECTOR)
    quality = measure_quality(pixels, preprocessing.usual_side(framing))
    kept = levels.tobytes() if extractor.recipe.keeps_levels else None
    columns = {
        "measures": {"objects": objects.count, "coverage": objects.coverage, "levels": kept},
        "contrast": {"low": thumbnail.low, "high": thumbnail.high},
        "quality": features.pack_quality(quality, framing.scatter),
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
