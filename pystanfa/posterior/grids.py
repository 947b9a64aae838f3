"""Statistics of a density on an ascending grid, and of weighted points."""

import numpy as np
from scipy import integrate

from pystanfa.records import Floats

_SLACK = 1e-12  # Sums of probabilities that should tie differ by rounding.


def cumulative(x: Floats, density: Floats) -> Floats:
    """The distribution function at each `x`, for a density that is linear between them."""
    area = integrate.cumulative_trapezoid(density, x, initial=0)
    return np.asarray(area / area[-1])


def cell_masses(x: Floats, density: Floats) -> Floats:
    """The trapezoid rule's share of the probability for each `x`."""
    gaps = np.diff(x)
    masses = density * (np.append(gaps, 0) + np.append(0, gaps))
    return np.asarray(masses / masses.sum())


def density_quantile(x: Floats, density: Floats, q: Floats) -> Floats:
    """Quantiles of a density on a grid."""
    return np.asarray(np.interp(q, cumulative(x, density), x))


def density_hdi(x: Floats, density: Floats, mass: float) -> tuple[float, float]:
    """The shortest interval that holds `mass`: its ends are equally high, or one is a bound."""
    below = np.linspace(0, 1 - mass, 2001)
    low, high = density_quantile(x, density, np.stack([below, below + mass]))
    best = int((high - low).argmin())
    # The width is flat at its minimum, so refine by the heights, which cross there.
    excess = np.interp(high, x, density) - np.interp(low, x, density)
    crossings = np.flatnonzero((excess[:-1] > 0) & (excess[1:] <= 0))
    if 0 < best < len(below) - 1 and len(crossings):
        best = int(crossings[np.abs(crossings - best).argmin()])
    return float(low[best]), float(high[best])


def density_mode(x: Floats, density: Floats) -> float:
    """The highest point: the top of the parabola through the peak and its neighbours."""
    at = int(density.argmax())
    if at in (0, len(x) - 1):
        return float(x[at])
    near = slice(at - 1, at + 2)
    slopes = np.diff(density[near]) / np.diff(x[near])
    middles = (x[near][1:] + x[near][:-1]) / 2
    return float(np.interp(0, -slopes, middles))


def point_quantile(x: Floats, weights: Floats, q: Floats) -> Floats:
    """The lowest points at which the running probability reaches each `q`."""
    x, running = x[weights > 0], np.cumsum(weights[weights > 0])
    return np.asarray(x[np.minimum(np.searchsorted(running, q - _SLACK), len(x) - 1)])


def point_hdi(x: Floats, weights: Floats, mass: float) -> tuple[float, float]:
    """The shortest run of points that holds at least `mass`; of equal runs, the most probable."""
    running = np.append(0, np.cumsum(weights))
    ends = np.searchsorted(running, running[:-1] + mass - _SLACK)
    starts = np.flatnonzero(ends <= len(x))
    ends = ends[starts]
    widths = x[ends - 1] - x[starts]
    held = np.where(widths <= widths.min() * (1 + 1e-9), running[ends] - running[starts], 0)
    best = int(held.argmax())
    return float(x[starts[best]]), float(x[ends[best] - 1])
