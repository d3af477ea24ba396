"""Stored features, to and from arrays."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Label, ScalarSelect, Select, bindparam, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from oddwell.ledger.database import batches, upsert
from oddwell.ledger.tables import Image, Measures, StoredFeatures

VECTOR, TILE = np.dtype("<f4"), np.dtype("<f2")
CHANNEL_QUALITY = 4 * VECTOR.itemsize  # the bytes of one channel's measures


class Stored(NamedTuple):
    """All that screening reads of n images."""

    vectors: np.ndarray  # (n, D)
    quality: np.ndarray  # (n, measures)
    scatter: np.ndarray  # (n,) see `imaging.framing.Framing.scatter`
    levels: np.ndarray  # (n, channels, 3); some recipes keep no channel's
    coverage: np.ndarray  # (n,)


def id_under(network_id: int | None, digest: Any = None) -> Label[int]:
    """The column `features_id`: of an image as a network read it, or NULL if it has not.

    Given a digest, it is of that content as its files alone give it, else of any image with it.
    """
    if digest is None:
        return _reading_of(Image, network_id).label("features_id")
    stored, copy = aliased(StoredFeatures), aliased(Image)
    plain = select(stored.id).where(stored.network_id == network_id, stored.digest == digest)
    reading = _reading_of(copy, network_id)
    zoomed = select(reading).where(copy.digest == digest, reading.is_not(None)).limit(1)
    readings = plain.correlate_except(stored), zoomed.correlate_except(copy)
    return func.coalesce(*(one.scalar_subquery() for one in readings)).label("features_id")


def key_of(image: Any = Image) -> ScalarSelect[str]:
    """What an image's features are stored under, by every network of its assay.

    That is its digest, and then its zoom if a stated pixel size changed how it was read.
    """
    first = aliased(StoredFeatures)
    query = select(first.digest).where(first.id == image.features_id)
    return query.correlate_except(first).scalar_subquery()


def _reading_of(image: Any, network_id: int | None) -> ColumnElement[int]:
    stored = aliased(StoredFeatures)
    under = select(stored.id).where(stored.network_id == network_id).correlate_except(stored)
    # Most images are answered by the index alone. Adding 0 keeps SQLite from the large rows.
    usual = under.where(stored.digest == image.digest, stored.id + 0 == image.features_id)
    keyed = under.where(stored.digest == key_of(image))
    return func.coalesce(usual.scalar_subquery(), keyed.scalar_subquery())


def find(session: Session, network_id: int, keys: Sequence[str]) -> dict[str, int]:
    query = select(StoredFeatures.digest, StoredFeatures.id).where(
        StoredFeatures.network_id == network_id, StoredFeatures.digest.in_(keys)
    )
    return dict(session.execute(query).all())


def store(session: Session, network_id: int, rows: dict[str, dict[str, Any]]) -> dict[str, int]:
    """Add rows by key and give their ids. Content that another worker stored first is kept.

    Each row has the columns of its features, and under `measures` those of that table.
    """
    if not rows:
        return {}
    keys = sorted(rows)  # so that two workers with the same images cannot deadlock
    values: list[dict[str, Any]] = [
        rows[key] | {"network_id": network_id, "digest": key} for key in keys
    ]
    measures = [row.pop("measures") for row in values]
    session.execute(upsert(session, StoredFeatures).on_conflict_do_nothing(), values)
    ids = find(session, network_id, keys)
    values = [row | {"features_id": ids[key]} for row, key in zip(measures, keys, strict=True)]
    session.execute(upsert(session, Measures).on_conflict_do_nothing(), values)
    return ids


def load_vectors(session: Session, ids: Sequence[int]) -> np.ndarray:
    """(images, D), in the order of `ids`."""
    return _array(_column(session, ids, StoredFeatures.vector), len(ids))


def load_means(session: Session, sets: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """The mean vector (D,) of each set of ids, none of which may be empty."""
    means = []
    for batch in batches(sets, 200):
        vectors = load_vectors(session, [id_ for ids in batch for id_ in ids])
        ends = np.cumsum([len(ids) for ids in batch])
        means += [part.mean(axis=0) for part in np.split(vectors, ends[:-1])]
    return means


def pack_quality(measures: np.ndarray, scatter: float) -> bytes:
    """Each channel's measures, and then the scatter of a field smaller than the assay's."""
    return np.array([*measures, scatter] if scatter > 1 else measures, VECTOR).tobytes()


def load_quality(session: Session, ids: Sequence[int]) -> np.ndarray:
    """(images, measures), in the order of `ids`."""
    return _quality(_column(session, ids, StoredFeatures.quality), len(ids))


def load_stored(session: Session, ids: Sequence[int]) -> Stored:
    """In the order of `ids`, with one visit to each row."""
    query = select(StoredFeatures.id, StoredFeatures.vector, StoredFeatures.quality)
    query = query.add_columns(Measures.levels, Measures.coverage).outerjoin(Measures)
    rows = list(_rows(session, ids, query))
    _, vectors, packed, levels, coverage = zip(*rows, strict=True) if rows else [()] * 5
    flat = np.frombuffer(b"".join(filter(None, levels)), VECTOR)
    scatter = [
        np.frombuffer(one, VECTOR)[-1] if len(one) % CHANNEL_QUALITY else 1 for one in packed
    ]
    return Stored(
        np.frombuffer(bytearray().join(vectors), VECTOR).reshape(len(ids), -1 if rows else 0),
        _quality(packed, len(ids)),
        np.array(scatter, float),
        flat.reshape(len(ids), len(flat) // max(3 * len(ids), 1), 3),
        np.array([share or 0 for share in coverage], float),
    )


def load_tiles(session: Session, ids: Sequence[int]) -> np.ndarray:
    """(images, tiles, d), in the order of `ids`, which must not be empty."""
    count = select(StoredFeatures.tile_count).where(StoredFeatures.id == int(ids[0]))
    flat = _array(_column(session, ids, StoredFeatures.tiles), len(ids), TILE)
    return flat.reshape(len(ids), session.scalars(count).one(), -1)


def _column(
    session: Session, ids: Sequence[int], column: InstrumentedAttribute[bytes]
) -> Iterator[bytes]:
    return (value for _, value in _rows(session, ids, select(StoredFeatures.id, column)))


def _rows(session: Session, ids: Sequence[int], query: Select[*tuple[Any, ...]]) -> Iterator[Any]:
    """`query` selects the id first."""
    query = query.where(StoredFeatures.id.in_(bindparam("ids")))
    for batch in batches(map(int, ids), 1000):
        found = {row[0]: row for row in session.connection().execute(query, {"ids": batch}).all()}
        yield from (found[id_] for id_ in batch)


def _quality(packed: Iterable[bytes], count: int) -> np.ndarray:
    return _array((one[: len(one) - len(one) % CHANNEL_QUALITY] for one in packed), count)


def _array(rows: Iterable[bytes], count: int, dtype: np.dtype = VECTOR) -> np.ndarray:
    content = bytearray()
    for row in rows:
        content += row
    return np.frombuffer(content, dtype).reshape(count, -1 if count else 0)
