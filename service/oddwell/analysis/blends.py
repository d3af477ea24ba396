"""What an effect is like: a blend of known phenotypes, and a remainder that may be new.

A field's features are nearly linear in what it holds. So a partial effect lies on the line from
solvent to the whole one, and novelty is a direction, not a distance.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from oddwell import npz
from oddwell.analysis.allowance import CHANCE_SHIFT, LEAST_TOLERANCE, allowance
from oddwell.analysis.nonnegative import nonnegative_shares
from oddwell.analysis.profiles import level_columns
from oddwell.analysis.similarity import similarities, unit_looks
from oddwell.analysis.whitening import Whitener, contrasts

TOLERANCE_MARGIN = 1.5  # over what held-out groups leave on average
LEAST_SIGNAL = 0.4  # of a direction's squared length, however noisy it is
PLAIN = 0.85  # a phenotype that explains this much of what the best blend does stands alone
WHOLE = 0.8  # how far a whole effect is preferred to a part of a stronger one that is much alike
LARGEST_AMOUNT = 0.7  # the logarithm of a plate's coverage over that of training, as allowed for
FOLDS = 4
MOST_ROWS = 4000
MOST_REFERENCES = 200


class Blend(NamedTuple):
    """For any number of effects (...)."""

    shares: np.ndarray  # (..., k) of each phenotype's whole effect
    nearest: np.ndarray | None  # None if no phenotype but the solvent's is known
    explained: np.ndarray  # the squared length of the effect that known phenotypes account for
    allowance: np.ndarray  # how much a known effect may leave over, besides noise


Closest = list[tuple[int, str, float]]  # a direction, a compound's name or "", and the cosine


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
                    explained += float(blend.explained)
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

    def closest(self, looks: np.ndarray, most: int) -> list[Closest]:
        """For each of some looks (n, D), the phenotypes and then the compounds most like it."""
        own = unit_looks(self.directions, self.errors + self.solvent_error)
        kinds = [(np.arange(len(own)), np.full(len(own), ""), own)]
        kinds += [(self.reference_codes, self.reference_names, self.reference_looks)]
        found: list[Closest] = [[] for _ in looks]
        for codes, names, known in (kind for kind in kinds if len(kind[0])):
            for closest, cosines in zip(found, similarities(looks, known), strict=True):
                order = np.argsort(-cosines)[:most]
                closest += zip(*(of[order].tolist() for of in (codes, names, cosines)), strict=True)
        return found

    def explain(self, effects: np.ndarray, centres: np.ndarray, *, is_whole: bool = False) -> Blend:
        """The best blends for whitened effects (..., D), whose plates' solvent lies at `centres`.

        `is_whole` says that each effect is probably all that its compound can do.
        """
        if not len(directions := self.directions):
            nothing = np.zeros(effects.shape[:-1])
            return Blend(effects[..., :0].copy(), None, nothing, nothing)
        shift, gram = self.shift(centres - self.centre), directions @ directions.T
        products, with_shift = effects @ directions.T, shift @ directions.T
        drift, along = np.vecdot(shift, shift), np.vecdot(effects, shift)
        shares = nonnegative_shares(directions, products)
        explained = np.vecdot(shares, 2 * products - shares @ gram)

        # Each phenotype alone, whatever lies along the solvent's own shift apart.
        part = with_shift / np.maximum(drift, 1e-9)[..., None]
        squares = (gram.diagonal() - part * (2 * with_shift - part * drift[..., None])).clip(1e-9)
        # Noise lengthens a direction, and features grow as the root of the amount of specimen.
        signal = np.maximum(1 - (self.errors + self.solvent_error) / squares, LEAST_SIGNAL)
        amount = (centres - self.centre)[..., -1:] if self.signals else 0
        gain = np.exp(np.clip(amount, -LARGEST_AMOUNT, LARGEST_AMOUNT) / 2)
        alone = np.maximum(products - part * along[..., None], 0) / (squares * signal * gain)
        fits, shortfall = squares * signal * (gain * alone) ** 2, np.clip(1 - alone, 0, 0.5)
        nearest = (fits * (1 - is_whole * WHOLE * shortfall**2)).argmax(axis=-1)
        only = np.eye(len(directions))[nearest]

        left = along - np.vecdot(shares, with_shift)
        allowed = allowance(self, shares, explained, np.vecdot(alone, only), left, drift)
        is_plain = np.vecdot(fits, only) > PLAIN * explained
        shares = np.where(is_plain[..., None], alone * only, shares / signal / gain)
        return Blend(shares, nearest, explained, allowed)

    def anchor(
        self, profiles: np.ndarray, offsets: np.ndarray, which: np.ndarray | slice = np.s_[:]
    ) -> np.ndarray:
        """Images (n, D) less their plates' `offsets[which]`, each by as much as it was moved.

        An offset is the solvent's. Other optics move other phenotypes by more or by less.
        """
        anchored = self.centred(profiles, offsets[which])
        if len(self.directions):
            optical, effects = self._optical(offsets), anchored - self.centre.astype(np.float32)
            shifts = self.whiten(optical)
            products = effects @ self.whiten.products_with(self.directions).T
            shares = nonnegative_shares(self.directions, products.astype(float))
            further = np.vecdot(effects, self.whiten.products_with(shifts)[which])
            further = further - np.vecdot(shares, (shifts @ self.directions.T)[which])
            further /= np.maximum(np.vecdot(shifts, shifts), 1e-9)[which]
            most = np.minimum(shares.sum(axis=1), 1)
            anchored -= optical[which] * further.clip(-most, most)[:, None].astype(np.float32)
        return anchored

    def centred(self, profiles: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Where a plate's exposure is unknown, its images are taken to be as bright as solvent."""
        centred, levels = (profiles - offsets).astype(np.float32, copy=False), self._levels
        np.copyto(centred[..., levels], self.centre[levels], where=np.isnan(offsets[..., levels]))
        return centred

    @property
    def _levels(self) -> slice:
        return level_columns(self.signals)

    def shift(self, offset: np.ndarray) -> np.ndarray:
        """How far a plate's solvent has moved, whitened."""
        return self.whiten(self._optical(offset))

    def _optical(self, offsets: np.ndarray) -> np.ndarray:
        """Without the exposure, which moves every phenotype alike."""
        offsets = offsets.copy()
        offsets[..., self._levels] = 0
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
