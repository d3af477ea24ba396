"""Grouping similar images, in NumPy alone: this runs after every plate, so it must start fast."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from oddwell import npz
from oddwell.analysis.profiles import feature_scale

MOST_DIMENSIONS = 48
RIDGE = 0.1
ALIKE = 0.3  # the least mean cosine between an image and the others of its group
SMALLEST_GROUP = 3
SAMPLE = 1500  # linking takes the square of this
ROUNDS = 3
NEIGHBOURS = 8
NO_GROUP = -1


@dataclass(frozen=True)
class Space:
    """A few directions in which phenotypes differ more than images of one phenotype do."""

    centre: np.ndarray  # (D,)
    axes: np.ndarray  # (D, d)
    plane: np.ndarray  # (d, 2): the map

    @classmethod
    def fit(cls, queue: np.ndarray, known: np.ndarray, phenotypes: np.ndarray) -> Self:
        """From samples of the queue (n, D), and of known images (m, D) with their phenotypes."""
        vectors = np.vstack([queue, known.reshape(-1, queue.shape[1])])
        centre, scale = vectors.mean(0), feature_scale(vectors).astype(np.float32)
        count = min(MOST_DIMENSIONS, round(1.5 * len(vectors) ** 0.5))  # more would be noise
        spread, axes = _principal_axes((vectors - centre) / scale, count)
        axes /= scale[:, None]
        if len(known):
            axes = axes @ _whitener((known - centre) @ axes, phenotypes)
            # Seen from inside it, a look that fills the queue would fall into many pieces.
            centre = (queue.mean(0) + known.mean(0)) / 2
        else:  # with no phenotype to say what is mere variation, damp the loudest directions
            axes /= np.sqrt(spread + 0.01 * spread.mean() + 1e-9)
        points = _unit((vectors - centre) @ axes)
        plane = np.zeros((axes.shape[1], 2))
        leading = _principal_axes(points - points.mean(0), 2)[1]
        plane[:, : leading.shape[1]] = leading
        return cls(centre, axes.astype(np.float32), plane.astype(np.float32))

    def points(self, vectors: np.ndarray) -> np.ndarray:
        """Unit vectors (n, d): a weak and a strong dose of one effect point the same way."""
        return _unit((vectors - self.centre) @ self.axes)

    def to_bytes(self) -> bytes:
        return npz.pack(**vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**npz.unpack(data))


class Groups(NamedTuple):
    centres: np.ndarray  # (k, d)
    member_of: np.ndarray  # (n,): a row of `centres`, or NO_GROUP
    likeness: np.ndarray  # (n,): the mean cosine to the nearest group's images


def find_groups(
    points: np.ndarray, centres: np.ndarray, open_: np.ndarray, *, by_gaps: bool = False
) -> Groups:
    """Put points (n, d) in the groups at `centres` (k, d), or in new ones that follow them.

    Only the points marked in `open_` (n,) found new groups. Each round links a sample of those
    left over, so a rare look that one sample misses is found by the next. `by_gaps` is for a
    space fitted with no known phenotype, where nothing says how wide one is: it keeps apart only
    the clusters that have a gap between them.
    """
    member_of, likeness = _assign(points, centres)
    for _ in range(ROUNDS):
        left = np.flatnonzero(open_ & (member_of == NO_GROUP))
        drawn = sample(left, SAMPLE)
        linked = _link(points[drawn])
        if by_gaps and len(drawn) > NEIGHBOURS:
            linked = _join_touching(points[drawn], linked)
        large = np.flatnonzero(np.bincount(linked) >= SMALLEST_GROUP)
        if not len(large):
            break
        first = len(centres)
        means = np.array([points[drawn[linked == one]].mean(0) for one in large])
        # A joined cluster is wide and its mean short, so it would lose its images to tight ones.
        centres = np.vstack([centres, _unit(means) if by_gaps else means])
        nearest, likeness = _assign(points, centres)
        member_of = np.where(member_of == NO_GROUP, nearest, member_of)
        founders = np.isin(linked, large)
        member_of[drawn] = np.where(founders, first + np.searchsorted(large, linked), NO_GROUP)
        if len(drawn) == len(left):
            break
    return Groups(centres, member_of, likeness)


def sample(items: np.ndarray, most: int) -> np.ndarray:
    """Seeded, in the order given. Every n-th image would follow the layout of the plates."""
    if len(items) <= most:
        return items
    return items[np.sort(np.random.default_rng(0).choice(len(items), most, replace=False))]


class Support(NamedTuple):
    """What one compound adds to a group. An image without a well counts as a well."""

    compound: str | None
    is_solvent: bool
    images: int
    wells: int
    doses: int
    plates: int


def reproducibility(compounds: Iterable[Support]) -> float:
    """How often a group's look repeats, in doublings.

    Chance rejections are scattered over a screen. A real effect comes back in the other fields of
    its well, in the other wells, doses and plates of its compound, and with other compounds.
    """
    compounds = list(compounds)
    treated = [one for one in compounds if not one.is_solvent]
    repeated = sum(one.wells > 1 for one in treated)
    # Images, not wells, so that the fields of a well count too.
    repeats = sum(
        one.images * np.log2(one.images * max(one.doses, 1) * max(one.plates, 1))
        + one.images * np.log2(1 + min(repeated, 7)) * (one.wells > 1)
        for one in treated
    )
    return float(repeats / sum(one.images for one in compounds))


def _link(points: np.ndarray) -> np.ndarray:
    """Average linkage on the cosine, cut at ALIKE. Gives each point's cluster.

    The mean cosine between two clusters is the product of their means, and clusters that are each
    other's nearest can all merge at once.
    """
    # Without a little noise, equal points would merge one pair at a time.
    sums = points + 1e-3 * np.random.default_rng(0).standard_normal(points.shape, np.float32)
    sums, sizes, cluster = _unit(sums), np.ones(len(points), np.float32), np.arange(len(points))
    while len(sums) > 1:
        means, own = sums / sizes[:, None], np.arange(len(sums))
        cosines = means @ means.T
        np.fill_diagonal(cosines, -1)
        nearest = cosines.argmax(1)
        joins = (nearest[nearest] == own) & (nearest < own) & (cosines[own, nearest] > ALIKE)
        if not joins.any():
            break
        sums[nearest[joins]] += sums[joins]
        sizes[nearest[joins]] += sizes[joins]
        cluster = (np.cumsum(~joins) - 1)[np.where(joins, nearest, own)][cluster]
        sums, sizes = sums[~joins], sizes[~joins]
    return cluster


def _join_touching(points: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """Join clusters that have as many neighbours in each other as the smaller has in itself."""
    cosines = points @ points.T
    np.fill_diagonal(cosines, -1)
    neighbours = np.argpartition(-cosines, NEIGHBOURS)[:, :NEIGHBOURS]
    large = np.flatnonzero(np.bincount(cluster) >= SMALLEST_GROUP)
    ties = np.zeros((cluster.max() + 1,) * 2)
    np.add.at(ties, (cluster[:, None], cluster[neighbours]), 1)
    ties, cluster = (ties + ties.T)[np.ix_(large, large)], cluster.copy()
    for _ in large:
        inner = np.maximum(ties.diagonal() / 2, 1)
        touch = np.triu(ties, 1) / np.minimum.outer(inner, inner)
        kept, joined = np.unravel_index(touch.argmax(), touch.shape)
        if touch[kept, joined] < 1:
            break
        ties[kept] += ties[joined]
        ties[:, kept] += ties[:, joined]
        ties[joined] = ties[:, joined] = 0
        cluster[cluster == large[joined]] = large[kept]
    return cluster


def _assign(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nearest, likeness = np.zeros(len(points), int), np.zeros(len(points), np.float32)
    for start in range(0, len(points) if len(centres) else 0, 5000):
        part = slice(start, start + 5000)
        cosines = points[part] @ centres.T
        nearest[part], likeness[part] = cosines.argmax(1), cosines.max(1)
    return np.where(likeness > ALIKE, nearest, NO_GROUP), likeness


def _principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The spread along at most `count` leading axes, and those axes, by a randomised SVD."""
    shape = (len(centred), count + 16)
    basis = centred.T @ np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(2):
        basis = centred.T @ (centred @ np.linalg.qr(basis)[0])
    basis = np.linalg.qr(basis)[0]
    _, spread, turn = np.linalg.svd(centred @ basis, full_matrices=False)
    return spread[:count], basis @ turn[:count].T


def _whitener(points: np.ndarray, phenotypes: np.ndarray) -> np.ndarray:
    """Makes the variation within known phenotypes equal in all directions."""
    own = [points[phenotypes == phenotype] for phenotype in np.unique(phenotypes)]
    residuals = np.vstack([part - part.mean(0) for part in own]).astype(float)
    covariance = residuals.T @ residuals / len(residuals)
    covariance += (RIDGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
