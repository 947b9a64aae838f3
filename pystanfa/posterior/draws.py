"""Statistics of one quantity's draws, given in ascending order."""

import math

import numpy as np
from scipy import ndimage

from pystanfa.records import Floats, Ints


def quantile(ordered: Floats, q: Floats) -> Floats:
    """Quantiles by linear interpolation, as R and NumPy take them."""
    position = q * (len(ordered) - 1)
    below = position.astype(int)
    above = np.minimum(below + 1, len(ordered) - 1)
    return np.asarray(ordered[below] + (position - below) * (ordered[above] - ordered[below]))


def hdi(ordered: Floats, mass: float, bounds: tuple[float, float]) -> tuple[float, float]:
    """The shortest interval that holds `mass` of the draws. It ends on a bound that they crowd."""
    n = len(ordered)
    steps = min(int(mass * n), n - 1)
    widths = ordered[steps:] - ordered[: n - steps]
    start = int(widths.argmin())
    density = steps / widths[start] if widths[start] > 0 else math.inf
    edge = n // 100 + 1
    if start < 5 * edge and _crowds(ordered[:edge] - bounds[0], density):
        return bounds[0], float(ordered[steps])
    if n - start - steps < 5 * edge and _crowds(bounds[1] - ordered[::-1][:edge], density):
        return float(ordered[n - 1 - steps]), bounds[1]
    return float(ordered[start]), float(ordered[start + steps])


def _crowds(distances: Floats, density: float) -> bool:
    """Whether the draws nearest a bound reach it, and lie about as thickly as `density`."""
    reaches = distances[0] < 0.2 * distances[-1]
    return bool(reaches and len(distances) >= 0.9 * density * distances[-1])


def mode(ordered: Floats, bounds: tuple[float, float]) -> float:
    """The peak of a kernel density estimate, or the commonest value of discrete draws."""
    values, counts = np.unique(ordered, return_counts=True)
    low, high = hdi(ordered, 0.9, bounds)
    if len(values) <= len(ordered) / 10 or low == high:
        return float(values[counts.argmax()])
    width = high - low
    low, high = max(low - width / 2, ordered[0]), min(high + width / 2, ordered[-1])
    heights, edges = np.histogram(ordered - low, bins=1024, range=(0, high - low))
    # A peak is a zero of the density's slope, whose best bandwidth shrinks as n^(-1/7).
    core = np.diff(hdi(ordered, 0.5, bounds))[0]
    bandwidth = 0.6 * core * len(ordered) ** (-1 / 7) / edges[1]
    # Reflection keeps the density's height at a bound.
    smooth = ndimage.gaussian_filter1d(heights.astype(float), max(bandwidth, 1), mode="reflect")
    peak = int(smooth.argmax())
    ends = hdi(ordered, 0.5, bounds)
    if peak < bandwidth and ends[0] == bounds[0]:
        return bounds[0]
    if peak > len(smooth) - 1 - bandwidth and ends[1] == bounds[1]:
        return bounds[1]
    return float(low + (edges[peak] + edges[peak + 1]) / 2)


def density(
    ordered: Floats, x: Floats, bounds: tuple[float, float] = (-math.inf, math.inf)
) -> Floats:
    """A kernel density estimate at the ascending points `x`; 0 for constant draws."""
    first, third = quantile(ordered, np.array([0.25, 0.75]))
    bandwidth = 1.06 * min(ordered.std(), (third - first) / 1.35 or math.inf) * len(ordered) ** -0.2
    low = max(max(x[0], ordered[0]) - 4 * bandwidth, bounds[0])
    high = min(min(x[-1], ordered[-1]) + 4 * bandwidth, bounds[1])
    if not low < high or ordered[0] == ordered[-1]:
        return np.zeros(len(x))
    counts, edges = np.histogram(ordered, np.linspace(low, high, 1025))
    step = (high - low) / 1024
    smooth = ndimage.gaussian_filter1d(counts / (len(ordered) * step), max(bandwidth / step, 0.5))
    return np.asarray(np.interp(x, edges, np.append(smooth, smooth[-1]), 0, 0))


def spaced(total: int, count: int) -> Ints:
    """`count` of `total` positions, or all if they are fewer, spread evenly from first to last."""
    return np.linspace(0, total - 1, min(count, total)).astype(np.intp)
