"""A posterior's modes and their curvature, which spare the sampler most of its warm-up."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pystanfa.records import Floats

Gradient = Callable[[Floats], tuple[float, Floats]]

NEGLIGIBLE = 9.0  # A mode whose log mass is this far below the largest holds 0.01% of it.


class Mode(NamedTuple):
    """A normal approximation: `root @ root.T` is its covariance."""

    centre: Floats
    root: Floats
    log_mass: float

    def draw(self, count: int, rng: np.random.Generator, inflate: float = 1.0) -> Floats:
        """Points from the approximation, with its spread times `inflate`."""
        return self.centre + inflate * rng.standard_normal((count, len(self.centre))) @ self.root.T


def find_modes(gradient: Gradient, size: int, starts: Sequence[Sequence[float]] = ()) -> list[Mode]:
    """The distinct modes that matter, of those uphill from 0 and from `starts`; largest first."""
    modes: list[Mode] = []
    for start in [[0] * size, *starts]:
        if mode := climb(gradient, np.array(start, dtype=float), known=modes):
            modes.append(mode)
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass - NEGLIGIBLE]


def climb(
    gradient: Gradient, u: Floats, step: float = 1e-3, known: Sequence[Mode] = ()
) -> Mode | None:
    """Newton's method from `u`, in coordinates that the last curvature made round.

    The curvature is a difference of gradients `step` apart. None if there is no mode uphill, or
    only one of those `known`.
    """
    value, slope = gradient(u)
    root = np.eye(len(u))
    for _ in range(200 if np.isfinite(value) else 0):
        if any(np.linalg.norm(np.linalg.solve(m.root, u - m.centre)) < 1.5 for m in known):
            return None
        change = np.array([gradient(u + step * axis)[1] - slope for axis in root.T]) @ root
        curvatures, axes = np.linalg.eigh(-(change + change.T) / (2 * step))
        # Sizes without their signs climb out of a saddle; the floor limits a step on a plateau.
        root = root @ axes / np.sqrt(np.maximum(np.abs(curvatures), 0.01))
        uphill = root.T @ slope
        if uphill @ uphill < 1e-3 and curvatures[0] > 0.01:
            return Mode(u, root, value + float(np.linalg.slogdet(root)[1]))
        for fraction in 0.5 ** np.arange(40):
            trial = u + fraction * (root @ uphill)
            trial_value, trial_slope = gradient(trial)
            if trial_value >= value:
                u, value, slope = trial, trial_value, trial_slope
                break
        else:
            return None
    return None
