"""The shapes of simulated germlings, loosely after Botrytis. Lengths are in pixels at full size."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Habit:
    """How a spore grows under one phenotype."""

    tubes: tuple[int, int]  # the fewest and most germ tubes
    length: float = 0.0  # of a typical germ tube
    width: float = 7.0
    branch_every: float = np.inf  # the mean distance between branches
    branch_length: float = 0.45  # as a share of the parent's
    curl: float = 0.0  # radians a pixel
    bead_radius: float = 0.0


NORMAL = "normal growth"
HABITS = {
    NORMAL: Habit((1, 2), length=240, branch_every=170, branch_length=0.4),
    "no germination": Habit((0, 0)),
    "short germ tubes": Habit((1, 2), length=38, width=8),
    "dense branching": Habit((2, 3), length=70, width=6, branch_every=17, branch_length=0.42),
    "curled hyphae": Habit((1, 2), length=270, width=6, curl=0.085),
    "beaded hyphae": Habit((1, 2), length=85, branch_every=110, bead_radius=11),
}
STEP = 5.0


@dataclass
class Germling:
    """A spore and what grew from it."""

    spore: tuple[float, float, float, float, float]  # x, y, two radii and an angle in degrees
    width: float
    hyphae: list[np.ndarray] = field(default_factory=list)  # paths (points, 2)
    beads: list[tuple[float, float, float]] = field(default_factory=list)  # x, y, radius


def grow(habit: Habit, origin: np.ndarray, vigour: float, rng: np.random.Generator) -> Germling:
    """Germinate one spore at `origin` (2,). `vigour` scales the length of its hyphae."""
    radius, heading = rng.uniform(8.5, 11.5), rng.uniform(0, 2 * np.pi)
    spore = (origin[0], origin[1], radius, radius * rng.uniform(0.7, 0.88), np.degrees(heading))
    germling = Germling(spore, habit.width * rng.uniform(0.88, 1.12))
    tubes = rng.integers(habit.tubes[0], habit.tubes[1] + 1)
    for tube in range(tubes):
        direction = heading + 2 * np.pi * tube / tubes + rng.normal(0, 0.35)
        length = habit.length * vigour * rng.uniform(0.6, 1.4)
        _extend(germling, habit, origin, direction, length, rng)
    return germling


def _extend(
    germling: Germling,
    habit: Habit,
    start: np.ndarray,
    direction: float,
    length: float,
    rng: np.random.Generator,
) -> None:
    steps = max(2, round(length / STEP))
    turns = rng.normal(rng.normal(0, 0.012), 0.06, steps)
    if habit.curl:
        tightness = 1 + 0.6 * np.sin(np.arange(steps) * rng.uniform(0.3, 0.5) + rng.uniform(0, 7))
        turns += rng.choice((-1, 1)) * habit.curl * STEP * tightness
    headings = direction + turns.cumsum()
    moves = STEP * np.exp(1j * headings)
    if habit.curl:  # drift opens the coil into a corkscrew
        moves += 0.35 * STEP * np.exp(1j * direction)
    path = start + (moves.cumsum() - moves[0]).view(float).reshape(-1, 2)
    germling.hyphae.append(path)

    if habit.bead_radius:
        spacing = round(1.8 * habit.bead_radius / STEP)
        for x, y in path[spacing::spacing]:
            germling.beads.append((x, y, habit.bead_radius * rng.uniform(0.75, 1.3)))
    if steps > 8:
        for at in rng.integers(3, steps - 2, rng.poisson(length / habit.branch_every)):
            side = rng.uniform(0.7, 1.4) * (1 if rng.random() < 0.5 else -1)
            reach = length * habit.branch_length * rng.uniform(0.4, 1.2)
            _extend(germling, habit, path[at], headings[at] + side, reach, rng)
