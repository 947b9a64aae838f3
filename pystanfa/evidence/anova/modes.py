"""Where a model's posterior of the log g's has its mass."""

from typing import NamedTuple

import numpy as np

from pystanfa.evidence.anova.likelihood import Likelihood
from pystanfa.records import Bools, Floats

_DELTA = 0.02  # The step of the finite differences.
_MAX_STEPS = 300
_LONGEST_STEP = 5.0
_DEEPEST = 30.0  # How far below the mode a rival is looked for.
_STRIDE = 2.5
_PROFILE_STEPS = 12


class Slopes(NamedTuple):
    """Q, and the first two derivatives of Q and the log determinant, by point and log g."""

    q: Floats
    q1: Floats
    q2: Floats
    det1: Floats
    det2: Floats


def slopes_at(likelihood: Likelihood, points: Floats) -> Slopes:
    """Central differences along each log g."""
    count, dim = points.shape
    steps = _DELTA * np.vstack([np.zeros(dim), np.eye(dim), -np.eye(dim)])
    both = np.reshape(likelihood.parts((points[:, None] + steps).reshape(-1, dim)), (2, count, -1))
    here, up, down = both[..., :1], both[..., 1 : dim + 1], both[..., dim + 1 :]
    first, second = (up - down) / (2 * _DELTA), (up + down - 2 * here) / _DELTA**2
    q1 = np.minimum(first[1], -1e-13 * here[1])  # Rounding must not turn a slope's sign.
    return Slopes(here[1], q1, second[1], np.maximum(first[0], 1e-9), second[0])


def _steps(likelihood: Likelihood, points: Floats) -> Floats:
    """MacKay's fixed-point update: the log of what pulls each g up over what pulls it down."""
    at = slopes_at(likelihood, points)
    up = (1 - likelihood.strata.n) * at.q1 / at.q + likelihood.prior_scales**2 * np.exp(-points)
    return np.asarray(np.clip(np.log(up / (at.det1 + 1)), -2 * _LONGEST_STEP, _LONGEST_STEP))


def find_mode(likelihood: Likelihood) -> tuple[Likelihood, Floats]:
    """A posterior mode of the log g's, and the likelihood expanded near it."""
    strata, log_g = likelihood.strata, likelihood.around
    # The iteration contracts by about the residual's share of the degrees of freedom.
    tolerance = min(0.4 * np.sqrt(strata.residual_df) / strata.n, 0.1)
    for _ in range(_MAX_STEPS):
        step = _steps(likelihood, log_g[None])[0]
        log_g = log_g + step
        if np.abs(step).max() < tolerance:
            break
    if np.abs(log_g - likelihood.around).max() > 1.5 * _LONGEST_STEP:
        likelihood = likelihood.moved(log_g)
    return likelihood, log_g


def rival_points(likelihood: Likelihood, mode: Floats) -> Floats:
    """Points on the ridges where something else explains a large effect.

    The prior charges for a large g, so a correlated term, a random slope or sigma may take an
    effect over at little cost. Each large g, and then all of them, is held at values down to its
    prior's mode while the others adjust.
    """
    floor = 2 * np.log(likelihood.prior_scales) - (1.5 if likelihood.strata.few_df else 0)
    heights = np.minimum(mode - floor, _DEEPEST)
    large = heights > (0.5 if likelihood.strata.few_df else 1.5)
    choices = list(np.diag(large)[large])
    if len(choices) > 1:
        fixed = large & (np.arange(len(mode)) < likelihood.n_fixed)
        choices += [large, fixed] if 1 < fixed.sum() < large.sum() else [large]
    starts, held = [], []
    for chosen in choices:
        count = min(int(np.ceil(heights[chosen].max() / _STRIDE)), 4)
        # From below, the search would stop at the mode that each prior makes by itself.
        raised = np.clip(mode[chosen].max() + 2, mode, mode + _DEEPEST)
        for share in np.arange(1, count + 1) / count:
            starts.append(np.where(chosen, mode - share * heights, raised))
            held.append(chosen)
    return _profile(likelihood, np.array(starts), np.array(held)) if starts else mode[None][:0]


def _profile(likelihood: Likelihood, points: Floats, held: Bools) -> Floats:
    moving = np.arange(len(points))
    for _ in range(_PROFILE_STEPS):
        steps = np.where(held[moving], 0, _steps(likelihood, points[moving]))
        points[moving] += steps
        moving = moving[np.abs(steps).max(axis=1) > 0.15]
        if not len(moving):
            break
    return points
