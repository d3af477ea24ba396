"""What an effect is like: a blend of known phenotypes, and a remainder that may be new.

A field's features are nearly linear in what it holds. So a partial effect lies on the line from
solvent to the whole one, and novelty is a direction, not a distance.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from oddwell import npz
from oddwell.analysis.nonnegative import nonnegative_shares
from oddwell.analysis.profiles import level_columns
from oddwell.analysis.similarity import similarities, unit_looks
from oddwell.analysis.whitening import Whitener, contrasts

# What a known effect may leave over, as shares of the energy that is explained.
LEAST_TOLERANCE = 0.02
WHOLE_TOLERANCE = 0.2  # more, if it is as large as the phenotype that it resembles
WHOLE_SPREAD = 0.4  # of the logarithm of that size
DRIFT_TOLERANCE = 0.08  # more, for each image's worth of noise by which the solvent has moved
MOST_DRIFT = 2.0
CHANCE_SHIFT = 4.0  # the solvent seems to move by this many times its sampling error in training
TOLERANCE_MARGIN = 1.5  # over what held-out groups leave on average
BOW = 0.09  # of a whole effect's energy: how far its halfway point may lie off the line
LEAST_SIGNAL = 0.4  # of a direction's squared length, however noisy it is
PLAIN = 0.85  # a phenotype that explains this much of what the best blend does stands alone
WHOLE = 0.8  # how far a whole effect is preferred to a part of a stronger one that is much alike
LARGEST_AMOUNT = 0.7  # the logarithm of a plate's coverage over that of training, as allowed for
FOLDS = 4
MOST_ROWS = 4000
MOST_REFERENCES = 200


class Blend(NamedTuple):
    shares: np.ndarray  # (k,) of each phenotype's whole effect
    nearest: int | None  # None if no phenotype but the solvent's is known
    explained: float  # the squared length of the effect that the known phenotypes account for
    allowance: float  # how much a known effect may leave over, besides noise


@dataclass(frozen=True)
class Blends:
    """Each phenotype but the solvent's, as a whitened direction from that."""

    centre: np.ndarray  # (D,) the solvent phenotype, as in training
    whiten: Whitener
    directions: np.ndarray  # (k, D)
    errors: np.ndarray  # (k,) the squared sampling error of each one's mean
    amounts: np.ndarray  # (k,) the logarithm of each one's coverage over the solvent's
    solvent_error: float  # the squared sampling error of `centre`
    signals: int
    tolerance: float = LEAST_TOLERANCE
    solvent_energy: float = 0  # the squared length of a held-out solvent well, times its images
    # The compounds of the labelled images: their names (r,), directions' indices (r,) and looks.
    reference_names: np.ndarray = field(default_factory=lambda: np.empty(0, str))
    reference_codes: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    reference_looks: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def fit(cls, profiles: np.ndarray, codes: np.ndarray, signals: int, drift: np.ndarray) -> Self:
        """From images (n, D) of phenotypes 0 to k, of which 0 is the solvent's."""
        members = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
        step = 1 + len(codes) // MOST_ROWS
        noise = np.vstack([contrasts(profiles[rows[::step]]) for rows in members])
        whiten = Whitener.fit(noise, signals, drift)
        means = np.array([profiles[rows].mean(axis=0, dtype=float) for rows in members])
        variances = whiten.energy / np.array([len(rows) for rows in members])
        effects = means[1:] - means[0]
        amounts = effects[:, -1] * bool(signals)
        return cls(means[0], whiten, whiten(effects), variances[1:], amounts, variances[0], signals)

    def calibrated(
        self, profiles: np.ndarray, codes: np.ndarray, holdouts: np.ndarray, drift: np.ndarray
    ) -> Self:
        """With the tolerance that compounds or wells ask for when they are held out of the fit."""
        cells = np.unique(np.c_[codes.astype(str), holdouts], axis=0, return_inverse=True)[1]
        left, explained, untreated, energies = [], 0.0, [0.0], []
        for fold in range(FOLDS):
            held = cells % FOLDS == fold
            held &= np.bincount(codes[~held], minlength=codes.max() + 1)[codes] > 1
            blends = self.fit(profiles[~held], codes[~held], self.signals, drift)
            for cell in np.unique(cells[held]):
                effects = blends.whiten(profiles[cells == cell] - blends.centre)
                blend = blends.explain(mean := effects.mean(axis=0), blends.centre)
                over = mean @ mean - blend.explained - blends.whiten.energy / len(effects)
                if codes[cells == cell][0]:
                    left.append(over - blend.allowance + LEAST_TOLERANCE * blend.explained)
                    explained += blend.explained
                else:
                    untreated.append(over)
                    energies.append(mean @ mean * len(effects))
        usual = np.sum(np.array(left) - np.median(untreated)) / max(explained, 1e-9)
        tolerance = max(TOLERANCE_MARGIN * float(usual), LEAST_TOLERANCE)
        energy = float(np.mean(energies)) if energies else self.whiten.energy
        return replace(self, tolerance=tolerance, solvent_energy=energy)

    def with_references(self, profiles: np.ndarray, codes: np.ndarray, names: np.ndarray) -> Self:
        """`names` (n,) are the compounds of the images, or empty."""
        named = (names != "") & (codes > 0)
        largest = Counter(zip(names[named], codes[named], strict=True)).most_common(MOST_REFERENCES)
        if not largest:
            return self
        pairs, counts = zip(*largest, strict=True)
        means = [profiles[(names == name) & (codes == code)].mean(axis=0) for name, code in pairs]
        noises = self.whiten.energy / np.array(counts) + self.solvent_error
        return replace(
            self,
            reference_names=np.array([name for name, _ in pairs]),
            reference_codes=np.array([code - 1 for _, code in pairs]),
            reference_looks=unit_looks(self.whiten(np.array(means) - self.centre), noises),
        )

    def with_effect(self, effect: np.ndarray, error: float) -> Self:
        """With one more direction, from an effect (D,) that is not whitened."""
        return replace(
            self,
            directions=np.vstack([self.directions, self.whiten(effect)]),
            errors=np.append(self.errors, error),
            amounts=np.append(self.amounts, effect[-1]),
        )

    def nearest(self, look: np.ndarray, most: int) -> list[tuple[int, str, float]]:
        """The phenotypes, then the compounds, most like a look: a direction, a name, the cosine."""
        looks = unit_looks(self.directions, self.errors + self.solvent_error)
        kinds = [(np.arange(len(looks)), np.full(len(looks), ""), looks)]
        kinds += [(self.reference_codes, self.reference_names, self.reference_looks)]
        found = []
        for codes, names, looks in (kind for kind in kinds if len(kind[0])):
            cosines = similarities(looks, look)
            order = np.argsort(-cosines)[:most]
            found += [(int(codes[at]), str(names[at]), float(cosines[at])) for at in order]
        return found

    def explain(self, effect: np.ndarray, centre: np.ndarray, *, is_whole: bool = False) -> Blend:
        """The best blend for a whitened effect (D,), on a plate whose solvent lies at `centre`.

        `is_whole` says that the effect is probably all that its compound can do.
        """
        if not len(self.directions):
            return Blend(np.empty(0), None, 0, 0)
        [shares] = nonnegative_shares(self.directions, effect[None] @ self.directions.T)
        shift = self.shift(centre - self.centre)
        left = effect - shares @ self.directions
        explained = float(effect @ effect - left @ left)

        # Each phenotype alone, whatever lies along the solvent's own shift apart.
        along = np.outer(self.directions @ shift, shift) / max(shift @ shift, 1e-9)
        squares = np.maximum(np.square(self.directions - along).sum(axis=1), 1e-9)
        # Noise lengthens a direction, and features grow as the root of the amount of specimen.
        signal = np.maximum(1 - (self.errors + self.solvent_error) / squares, LEAST_SIGNAL)
        amount = (centre - self.centre)[-1] if self.signals else 0
        gain = np.exp(np.clip(amount, -LARGEST_AMOUNT, LARGEST_AMOUNT) / 2)
        alone = np.maximum((self.directions - along) @ effect, 0) / (squares * signal * gain)
        fits, shortfall = squares * signal * (gain * alone) ** 2, np.clip(1 - alone, 0, 0.5)
        nearest = int((fits * (1 - is_whole * WHOLE * shortfall**2)).argmax())

        allowance = self._allowance(shares, explained, alone[nearest], left, shift)
        if fits[nearest] > PLAIN * explained:
            return Blend(alone * np.eye(len(alone))[nearest], nearest, explained, allowance)
        return Blend(shares / signal / gain, nearest, explained, allowance)

    def _allowance(
        self, shares: np.ndarray, explained: float, size: float, left: np.ndarray, shift: np.ndarray
    ) -> float:
        """`size` is the effect's against the phenotype that it most resembles."""
        drift = max(shift @ shift - CHANCE_SHIFT * self.solvent_error, 0) / self.whiten.energy
        tolerance = self.tolerance + DRIFT_TOLERANCE * min(drift, MOST_DRIFT)
        tolerance += WHOLE_TOLERANCE * np.exp(-((np.log(max(size, 0.01)) / WHOLE_SPREAD) ** 2))
        # What moved the solvent may have moved a phenotype less, or up to twice as far.
        reach = max(float(np.linalg.norm(shift)), 1e-9)
        moved = abs(left @ shift) / reach
        excused = moved**2 - max(moved - min(shares.sum(), 1) * reach, 0) ** 2
        # The line bends where a phenotype changes the amount of specimen more than twofold.
        bends = (
            4 * shares * np.maximum(1 - shares, 0) * np.clip(abs(self.amounts) - np.log(2), 0, 1)
        )
        bent = BOW * bends**2 @ np.square(self.directions).sum(axis=1)
        return float(tolerance * explained + shares**2 @ self.errors + excused + bent)

    def anchor(self, profiles: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Images (n, D) less their plates' `offsets` (n, D), each by as much as it was moved.

        An offset is the solvent's. Other optics move other phenotypes by more or by less.
        """
        anchored, optical = self.centred(profiles, offsets), self._optical(offsets)
        if len(self.directions):
            effects, shifts = self.whiten(anchored - self.centre), self.whiten(optical)
            shares = nonnegative_shares(self.directions, effects @ self.directions.T)
            most = np.minimum(shares.sum(axis=1), 1)
            further = np.einsum("ij,ij->i", effects - shares @ self.directions, shifts)
            further /= np.maximum(np.square(shifts).sum(axis=1), 1e-9)
            anchored -= optical * np.clip(further, -most, most)[:, None]
        return anchored

    def centred(self, profiles: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Where a plate's exposure is unknown, its images are taken to be as bright as solvent."""
        return np.where(np.isnan(offsets), self.centre, profiles - offsets).astype(np.float32)

    def shift(self, offset: np.ndarray) -> np.ndarray:
        """How far a plate's solvent has moved, whitened."""
        return self.whiten(self._optical(offset))

    def _optical(self, offsets: np.ndarray) -> np.ndarray:
        """Without the exposure, which moves every phenotype alike."""
        offsets = offsets.copy()
        offsets[..., level_columns(self.signals)] = 0
        return offsets

    def is_treated(self, centre: np.ndarray) -> bool:
        """Whether wells with this mean (D,) show a known phenotype other than the solvent's."""
        shift = self.shift(centre - self.centre)
        blend = self.explain(shift, self.centre)
        least = max(0.6 * shift @ shift, 2 * CHANCE_SHIFT * self.solvent_error)
        return bool(blend.shares.sum() > 0.5 and blend.explained > least)

    def to_bytes(self) -> bytes:
        whiten = {f"whiten_{name}": value for name, value in vars(self.whiten).items()}
        return npz.pack(**{k: v for k, v in vars(self).items() if k != "whiten"}, **whiten)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = npz.unpack(data)
        parts = {k.removeprefix("whiten_"): arrays.pop(k) for k in list(arrays) if "whiten_" in k}
        return cls(whiten=Whitener(**parts), **arrays)
