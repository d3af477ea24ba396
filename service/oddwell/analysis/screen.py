"""The wells that share a solvent and a time point: each alone, and each series of doses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from oddwell.analysis.activity import Evidence, Noise
from oddwell.analysis.anchors import FULL_TRUST, Anchors, Trust
from oddwell.analysis.blends import Blends, Closest
from oddwell.analysis.disk_rows import Profiles
from oddwell.analysis.profiles import feature_scale, level_columns
from oddwell.analysis.similarity import unit_looks
from oddwell.analysis.whitening import Whitener, contrasts
from oddwell.terms import Role

ENOUGH_DIFFERENCES = 8
MOST_DIFFERENCES = 1000
PAIRS_A_UNIT = 2  # so that one compound on half a plate does not set the noise of all
NOVEL_ERRORS = 1.65  # by which a new effect must pass what the known ones allow
CLOSEST = 3
CLEARED_BELOW = 0.02  # of the solvent's coverage


class Space(NamedTuple):
    """A whitened space, and how untreated wells scatter in it."""

    whiten: Whitener
    differences: np.ndarray  # (m, D)
    noise: Noise

    @classmethod
    def of(cls, whiten: Whitener, differences: np.ndarray, within_wells: float = 0) -> Self:
        return cls(whiten, differences.astype(np.float32), Noise.fit(differences, within_wells))


class Likeness(NamedTuple):
    """What the known phenotypes make of a series' effect."""

    shares: np.ndarray  # (k,) of each phenotype's whole effect
    nearest: int | None  # None if no phenotype but the solvent's is known
    unexplained: float  # the share of the effect that no blend explains
    surprise: float  # in standard errors, beyond what a known effect may leave
    closest: Closest

    @property
    def is_new(self) -> bool:
        return self.nearest is None or self.surprise > NOVEL_ERRORS


@dataclass
class Screen:
    """`wells` has `plate`, `role`, `images`, `series`, `treatment` and `dose`.

    It may mark wells as `trained_on` or `is_cleared`. Each has a row of `profiles`.
    `fields` (m, D) are differences among the fields of solvent wells, as noisy as a well's mean.
    """

    wells: pd.DataFrame
    profiles: Profiles
    fields: np.ndarray
    signals: int
    blends: Blends | None
    trust: Trust = FULL_TRUST
    own: Space | None = field(init=False, default=None)  # needs no model
    known: Space | None = field(init=False, default=None)  # that of `blends`

    def __post_init__(self) -> None:
        self._plates, self._images = self.wells.plate.to_numpy(), self.wells.images.to_numpy()
        self.doses = np.nan_to_num(self.wells.dose.to_numpy(float))
        self.is_cleared = np.broadcast_to(self.wells.get("is_cleared", False), len(self.wells))
        solvent = (self.wells.role == Role.NEGATIVE).to_numpy()
        self.anchors = Anchors(self.profiles, self._plates, solvent, self.signals, self.trust)
        if not self.anchors:
            self._scale = feature_scale(self.profiles[:MOST_DIFFERENCES])
            self._scale[level_columns(self.signals)] = np.inf
            return
        # With few solvent wells, replicates show the noise too, and failing those nearby doses.
        differences = self.differences(ENOUGH_DIFFERENCES, ["treatment", "series"])
        if len(differences) > 1:
            self._usual_images = np.median(self._images[solvent])
            self.own = self._own_space(differences)
            if self.blends:
                is_learnt = "trained_on" in self.wells and self.wells.trained_on[solvent].any()
                self.known = self._known_space(self.blends, differences, self.own, is_learnt)

    def effects(self, rows: np.ndarray) -> np.ndarray:
        """Wells (...) less their centres (..., D). With no solvent, they are only scaled."""
        if not self.anchors:
            return self.profiles[rows] / self._scale
        effects = self.profiles[rows]
        effects -= self.anchors.centre_for(rows)
        np.copyto(effects, 0, where=np.isnan(effects))
        return effects

    def errors(self, rows: np.ndarray) -> np.ndarray:
        """The covariance (..., n, n) of the noise of some wells' effects, over a usual well's."""
        fewer_fields = np.maximum(self._usual_images / self._images[rows], 1)
        return np.eye(rows.shape[-1]) * fewer_fields[..., None] + self.anchors.shared_error(rows)

    def growth(self, rows: np.ndarray) -> np.ndarray:
        """Each well's (...) coverage over its solvent's, or NaN where that cannot be told."""
        if not (self.anchors and self.signals):
            return np.full(rows.shape, np.nan)
        solvent = np.reshape([self.centre(row)[-1] for row in rows.flat], rows.shape)
        return np.where(self.is_cleared[rows], 0, np.exp(self.profiles[rows][..., -1] - solvent))

    def is_emptier_than_known(self, growth: np.ndarray) -> np.ndarray:
        """An empty well is nearest to the sparsest phenotype, but does not show it."""
        least = np.exp(self.blends.amounts.min(initial=0)) if self.blends else 1
        return (growth < CLEARED_BELOW) & (least > 2 * CLEARED_BELOW)

    def likeness(
        self,
        rows: np.ndarray,
        effects: np.ndarray,
        evidence: Sequence[Evidence],
        besides: np.ndarray | None = None,
    ) -> list[Likeness]:
        """Of the series in `rows` (s, n), each by the wells that show its effect best.

        `effects` (s, n, D) are in the known space. That of the wells in `besides` counts as known.
        """
        assert self.blends and self.known
        blends, noise, best = self.blends, self.known.noise, np.zeros(rows.shape, bool)
        if besides is not None:
            shared = noise.energy * self.errors(besides).mean()
            blends = blends.with_effect(self.effects(besides).mean(axis=0, dtype=float), shared)
        for own, one in zip(best, evidence, strict=True):
            own[one.rows] = True
        energy, error, _ = noise.test(effects @ effects.mT, self.errors(rows), best)
        weights = (best / best.sum(axis=1, keepdims=True))[:, None]
        centres = np.reshape([self.centre(row) for row in rows.flat], effects.shape)
        effect, centre = (weights @ effects)[:, 0], (weights @ centres)[:, 0]
        blend = blends.explain(effect, centre, is_whole=True)
        left = energy - blend.explained
        looks = unit_looks(effect, np.maximum(np.vecdot(effect, effect) - energy, 0))
        return [
            *map(
                Likeness,
                blend.shares,
                [None] * len(rows) if blend.nearest is None else blend.nearest.tolist(),
                np.clip(left / np.maximum(energy, 1e-9), 0, 1).tolist(),
                ((left - blend.allowance) / error).tolist(),
                self.blends.closest(looks, CLOSEST),
            )
        ]

    def centre(self, row: int) -> np.ndarray:
        return self.anchors.centre(int(self._plates[row]))

    def shift(self, plate: int) -> float | None:
        """How far a plate's solvent lies from that of training, in its wells' usual distances."""
        if not self.blends or not self.known or plate not in self.anchors.rows:
            return None
        shift = self.blends.shift(self.anchors.centre(plate) - self.blends.centre)
        return float(np.sqrt(shift @ shift / self.known.noise.energy))

    def differences(self, enough: int, units: Sequence[str]) -> np.ndarray:
        """Those among solvent wells and, until there are `enough`, within each of some units."""
        found = list(solvent := self.anchors.noise())
        treated = self.wells[(self.wells.role != Role.NEGATIVE) & (self.wells.series >= 0)]
        for unit in units:
            if len(found) < enough:
                ordered = treated.sort_values("treatment")[: 2 * MOST_DIFFERENCES]
                ids, pairs = ordered.index.to_numpy(), []
                for own in ordered.groupby(unit).indices.values():
                    pairs += list(ids[own[: len(own) // 2 * 2]].reshape(-1, 2)[:PAIRS_A_UNIT])
                found += [contrasts(self.effects(pair))[0] for pair in pairs]
        rows = np.reshape(found, (-1, self.profiles.shape[1]))
        if 0 < len(solvent) < len(rows):
            # Active wells scatter more, which is part of their effect. The fewer the solvent
            # wells, the less their own scatter can be trusted to say so.
            energies = np.square(Whitener.scaling(rows, self.signals)(rows)).sum(axis=1) + 1e-9
            most = energies[: len(solvent)].mean() * (1 + 1.5 / np.sqrt(len(solvent)))
            rows[len(solvent) :] *= np.sqrt(np.minimum(most / energies[len(solvent) :, None], 1))
        return rows

    def _own_space(self, differences: np.ndarray) -> Space:
        if len(self.fields) >= ENOUGH_DIFFERENCES:
            # Fields tell nothing of their well's mean, so whitening by them favours no well.
            whiten = Whitener.fit(self.fields, self.signals)
            return Space.of(whiten, whiten(differences), whiten.energy)
        # A difference that helped to set the scale would look smaller than a new one.
        whitened = np.empty_like(differences)
        for held in np.array_split(np.arange(len(differences)), min(len(differences), 20)):
            others = np.delete(differences, held, axis=0)
            whitened[held] = Whitener.scaling(others, self.signals)(differences[held])
        return Space.of(Whitener.scaling(differences, self.signals), whitened)

    def _known_space(
        self, blends: Blends, differences: np.ndarray, own: Space, is_learnt: bool
    ) -> Space:
        whiten = blends.whiten
        whitened = whiten(differences)
        if is_learnt:  # solvent wells that the model was fitted to lie closer than any others will
            energy = max(blends.solvent_energy / self._usual_images, 1e-9)
            noise = Noise.fit(own.differences.astype(float) * np.sqrt(energy / own.noise.energy))
            whitened *= np.sqrt(energy / max(np.square(whitened).sum(axis=1).mean(), 1e-9))
            return Space(
                whiten, whitened.astype(np.float32), replace(noise, position=own.noise.position)
            )
        has_fields = len(self.fields) >= ENOUGH_DIFFERENCES
        within = np.square(whiten(self.fields)).sum(axis=1).mean() if has_fields else 0
        return Space.of(whiten, whitened, within)
