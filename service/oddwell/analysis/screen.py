"""The wells that share a solvent and a time point: each alone, and each series of doses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from oddwell.analysis.activity import Evidence, Noise
from oddwell.analysis.anchors import FULL_TRUST, Anchors, Trust
from oddwell.analysis.blends import Blend, Blends
from oddwell.analysis.profiles import feature_scale, level_columns
from oddwell.analysis.similarity import unit_looks
from oddwell.analysis.whitening import Whitener, contrasts
from oddwell.terms import Role

ENOUGH_DIFFERENCES = 8
MOST_DIFFERENCES = 1000
PAIRS_A_UNIT = 2  # so that one compound on half a plate does not set the noise of all
NOVEL_ERRORS = 1.65  # by which a new effect must pass what the known ones allow


class Space(NamedTuple):
    """A whitened space, and how untreated wells scatter in it."""

    whiten: Whitener
    differences: np.ndarray  # (m, D)
    noise: Noise


class Likeness(NamedTuple):
    """What the known phenotypes make of a series' effect."""

    blend: Blend
    unexplained: float  # the share of the effect that no blend explains
    surprise: float  # in standard errors, beyond what a known effect may leave
    look: np.ndarray  # (D,) for its cosines with the model's directions

    @property
    def is_new(self) -> bool:
        return self.blend.nearest is None or self.surprise > NOVEL_ERRORS


@dataclass
class Screen:
    """`wells` has `plate`, `role`, `images`, `series`, `treatment` and `dose`.

    It may mark wells as `trained_on` or `is_cleared`. Each has a row of `profiles`.
    `fields` (m, D) are differences among the fields of solvent wells, as noisy as a well's mean.
    """

    wells: pd.DataFrame
    profiles: np.ndarray
    fields: np.ndarray
    signals: int
    blends: Blends | None
    trust: Trust = FULL_TRUST
    own: Space | None = field(init=False, default=None)  # needs no model
    known: Space | None = field(init=False, default=None)  # that of `blends`

    def __post_init__(self) -> None:
        self._plates, self._images = self.wells.plate.to_numpy(), self.wells.images.to_numpy()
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
        """Wells less their centres (n, D). With no solvent, they are only scaled."""
        if not self.anchors:
            return self.profiles[rows] / self._scale
        centres = (self.anchors.centre_for(row) for row in rows.tolist())
        pairs = zip(self.profiles[rows], centres, strict=True)
        return np.nan_to_num([0 * own if centre is None else own - centre for own, centre in pairs])

    def errors(self, rows: np.ndarray) -> np.ndarray:
        """The covariance (n, n) of the noise of some wells' effects, over a usual well's."""
        fewer_fields = np.maximum(self._usual_images / self._images[rows], 1)
        return np.diag(fewer_fields) + self.anchors.shared_error(self._plates[rows])

    def growth(self, rows: np.ndarray) -> np.ndarray:
        """Each well's coverage over its solvent's (n,), or NaN where that cannot be told."""
        if not (self.anchors and self.signals):
            return np.full(len(rows), np.nan)
        solvent = [self.centre(row)[-1] for row in rows]
        cleared = np.asarray(self.wells.is_cleared)[rows] if "is_cleared" in self.wells else False
        return np.where(cleared, 0, np.exp(self.profiles[rows, -1] - solvent))

    def likeness(
        self, rows: np.ndarray, best: Evidence, besides: np.ndarray | None = None
    ) -> Likeness:
        """Of the series in `rows`, by the wells that show its effect best.

        The effect of the wells in `besides` counts as known.
        """
        assert self.blends and self.known
        blends, (whiten, _, noise) = self.blends, self.known
        if besides is not None:
            error = noise.energy * self.errors(besides).mean()
            blends = blends.with_effect(self.effects(besides).mean(axis=0), error)
        effects, errors = whiten(self.effects(rows)), self.errors(rows)
        evidence, effect = noise.test(effects, errors, best.rows), effects[best.rows].mean(axis=0)
        centre = np.mean([self.centre(row) for row in rows[best.rows]], axis=0)
        blend = blends.explain(effect, centre, is_whole=True)
        left = evidence.energy - blend.explained
        unexplained = float(np.clip(left / max(evidence.energy, 1e-9), 0, 1))
        [look] = unit_looks(effect[None], np.array([max(effect @ effect - evidence.energy, 0)]))
        return Likeness(blend, unexplained, (left - blend.allowance) / evidence.error, look)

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
                for members in ordered.groupby(unit).groups.values():
                    pairs = np.reshape(members[: len(members) // 2 * 2], (-1, 2))[:PAIRS_A_UNIT]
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
            whitened = whiten(differences)
            return Space(whiten, whitened, Noise.fit(whitened, whiten.energy))
        # A difference that helped to set the scale would look smaller than a new one.
        whitened = np.empty_like(differences)
        for held in np.array_split(np.arange(len(differences)), min(len(differences), 20)):
            others = np.delete(differences, held, axis=0)
            whitened[held] = Whitener.scaling(others, self.signals)(differences[held])
        return Space(Whitener.scaling(differences, self.signals), whitened, Noise.fit(whitened))

    def _known_space(
        self, blends: Blends, differences: np.ndarray, own: Space, is_learnt: bool
    ) -> Space:
        whiten = blends.whiten
        whitened = whiten(differences)
        if is_learnt:  # solvent wells that the model was fitted to lie closer than any others will
            energy = max(blends.solvent_energy / self._usual_images, 1e-9)
            noise = Noise.fit(own.differences * np.sqrt(energy / own.noise.energy))
            whitened *= np.sqrt(energy / max(np.square(whitened).sum(axis=1).mean(), 1e-9))
            return Space(whiten, whitened, replace(noise, position=own.noise.position))
        has_fields = len(self.fields) >= ENOUGH_DIFFERENCES
        within = np.square(whiten(self.fields)).sum(axis=1).mean() if has_fields else 0
        return Space(whiten, whitened, Noise.fit(whitened, within))
