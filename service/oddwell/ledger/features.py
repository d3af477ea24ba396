"""Stored features, to and from arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Label, select
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from oddwell.ledger.database import batches, upsert
from oddwell.ledger.tables import Image, Measures, StoredFeatures

VECTOR, TILE = np.dtype("<f4"), np.dtype("<f2")


def id_under(network_id: int | None, digest: Any = Image.digest) -> Label[int]:
    """The column `features_id`: of a content as a network read it, or NULL if it has not."""
    stored = aliased(StoredFeatures)
    query = select(stored.id).where(stored.network_id == network_id, stored.digest == digest)
    return query.correlate_except(stored).scalar_subquery().label("features_id")


def find(session: Session, network_id: int, digests: Sequence[str]) -> dict[str, int]:
    query = select(StoredFeatures.digest, StoredFeatures.id).where(
        StoredFeatures.network_id == network_id, StoredFeatures.digest.in_(digests)
    )
    return dict(session.execute(query).all())


def store(session: Session, network_id: int, rows: dict[str, dict[str, Any]]) -> dict[str, int]:
    """Add rows by digest and give their ids. Content that another worker stored first is kept.

    Each row has the columns of its features, and under `measures` those of that table.
    """
    if not rows:
        return {}
    digests = sorted(rows)  # so that two workers with the same images cannot deadlock
    values: list[dict[str, Any]] = [
        rows[digest] | {"network_id": network_id, "digest": digest} for digest in digests
    ]
    measures = [row.pop("measures") for row in values]
    session.execute(upsert(session, StoredFeatures).on_conflict_do_nothing(), values)
    ids = find(session, network_id, digests)
    values = [row | {"features_id": ids[key]} for row, key in zip(measures, digests, strict=True)]
    session.execute(upsert(session, Measures).on_conflict_do_nothing(), values)
    return ids


def load_vectors(session: Session, ids: Sequence[int]) -> np.ndarray:
    """(images, D), in the order of `ids`."""
    return _load(session, ids, StoredFeatures.vector, VECTOR)


def load_means(session: Session, sets: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """The mean vector (D,) of each set of ids, none of which may be empty."""
    means = []
    for batch in batches(sets, 200):
        vectors = load_vectors(session, [id_ for ids in batch for id_ in ids])
        ends = np.cumsum([len(ids) for ids in batch])
        means += [part.mean(axis=0) for part in np.split(vectors, ends[:-1])]
    return means


def load_quality(session: Session, ids: Sequence[int]) -> np.ndarray:
    """(images, measures), in the order of `ids`."""
    return _load(session, ids, StoredFeatures.quality, VECTOR)


def load_measures(session: Session, ids: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Levels (images, channels, 3) and coverage (images,). Some recipes keep no channel's."""
    found: dict[int, tuple[bytes, float]] = {}
    for batch in batches(map(int, ids), 1000):
        query = select(Measures.features_id, Measures.levels, Measures.coverage)
        rows = session.execute(query.where(Measures.features_id.in_(batch)))
        found |= {id_: (levels or b"", coverage) for id_, levels, coverage in rows}
    measures = [found.get(id_, (b"", 0)) for id_ in ids]
    levels = np.frombuffer(b"".join(levels for levels, _ in measures), VECTOR)
    shape = len(ids), len(levels) // max(3 * len(ids), 1), 3
    return levels.reshape(shape), np.array([coverage for _, coverage in measures])


def load_tiles(session: Session, ids: Sequence[int]) -> np.ndarray:
    """(images, tiles, d), in the order of `ids`, which must not be empty."""
    count = select(StoredFeatures.tile_count).where(StoredFeatures.id == int(ids[0]))
    flat = _load(session, ids, StoredFeatures.tiles, TILE)
    return flat.reshape(len(ids), session.scalars(count).one(), -1)


def _load(
    session: Session, ids: Sequence[int], column: InstrumentedAttribute[bytes], dtype: np.dtype
) -> np.ndarray:
    content = bytearray()
    for batch in batches(map(int, ids), 1000):
        query = select(StoredFeatures.id, column).where(StoredFeatures.id.in_(batch))
        found = dict(session.execute(query).all())
        content += b"".join(found[id_] for id_ in batch)
    return np.frombuffer(content, dtype).reshape(len(ids), -1 if len(ids) else 0)
