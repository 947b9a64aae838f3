"""The distribution of one quantity, known by draws or on a grid."""

import math
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from pystanfa.inputs.options import check_mass, check_number
from pystanfa.posterior import draws, grids
from pystanfa.records import Floats, record

MAD_TO_SD = 1.4826


class Interval(NamedTuple):
    """An interval's two ends."""

    low: float
    high: float


class Rope(NamedTuple):
    """How a posterior lies to a region of practical equivalence."""

    inside: float
    decision: Literal["accept", "reject", "undecided"]


@record("distribution")
class Distribution:
    """One quantity's draws; or, with `weights`, its probabilities or its density on a grid.

    `name` is the parameter's and `label` says what it is in the user's words. `comp` is the value
    that it is compared with, if any, and `bounds` is its support.
    """

    values: Floats
    _: KW_ONLY
    weights: Floats | None = None
    continuous: bool = False
    name: str = "value"
    label: str = ""
    cred_mass: float = 0.95
    comp: float | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        values = np.array(self.values, dtype=float)
        if values.size == 0 or not np.isfinite(values).all():
            raise ValueError("draws must hold at least one value, and none missing or infinite.")
        values.flags.writeable = False
        object.__setattr__(self, "values", values)
        check_mass("cred_mass", self.cred_mass)

    @classmethod
    def from_points(cls, values: ArrayLike, probabilities: ArrayLike, **labels: Any) -> Self:
        """A discrete distribution, from its values and any multiple of their probabilities."""
        distinct, where = np.unique(np.asarray(values, dtype=float), return_inverse=True)
        weights = np.bincount(where, np.asarray(probabilities, dtype=float))
        return cls(distinct, weights=weights / weights.sum(), **labels)

    @classmethod
    def from_density(cls, grid: ArrayLike, density: ArrayLike, **labels: Any) -> Self:
        """A continuous distribution, from any multiple of its density on an ascending grid."""
        x, heights = np.asarray(grid, dtype=float), np.asarray(density, dtype=float)
        area = np.sum(np.diff(x) * (heights[1:] + heights[:-1])) / 2
        return cls(x, weights=heights / area, continuous=True, **labels)

    @cached_property
    def ordered(self) -> Floats:
        """The draws, or the grid, in ascending order."""
        return np.sort(self.values, axis=None)

    @cached_property
    def _masses(self) -> Floats | None:
        if self.weights is not None and self.continuous:
            return grids.cell_masses(self.values, self.weights)
        return self.weights

    def mean(self) -> float:
        """The mean."""
        middle = self.median()
        return middle + float(np.average(self.ordered - middle, weights=self._masses))

    def median(self) -> float:
        """The median."""
        return self.quantile(0.5)

    def mode(self) -> float:
        """The most probable value. From draws it is an estimate, noisier than the median."""
        if self.weights is None:
            return draws.mode(self.ordered, self.bounds)
        if self.continuous:
            return grids.density_mode(self.values, self.weights)
        return float(self.values[self.weights.argmax()])

    def sd(self) -> float:
        """The standard deviation."""
        variance = np.average((self.ordered - self.mean()) ** 2, weights=self._masses)
        n = self.values.size
        return math.sqrt(variance * (n / max(n - 1, 1) if self.weights is None else 1))

    def iqr(self) -> float:
        """The distance between the quartiles."""
        return self.quantile(0.75) - self.quantile(0.25)

    def mad(self) -> float:
        """The median distance from the median, times 1.4826 so that it estimates a normal SD."""
        middle = self.median()
        distances = np.abs(self.ordered - middle)
        if self.weights is None:
            return MAD_TO_SD * float(np.median(distances))
        if not self.continuous:
            return MAD_TO_SD * Distribution.from_points(distances, self.weights).median()
        distances.sort()
        below = grids.cumulative(self.values, self.weights)
        low, high = np.interp([middle - distances, middle + distances], self.values, below)
        return MAD_TO_SD * float(np.interp(0.5, high - low, distances))

    @overload
    def quantile(self, q: float) -> float: ...
    @overload
    def quantile(self, q: Floats | list[float] | tuple[float, ...]) -> Floats: ...
    def quantile(self, q: ArrayLike) -> float | Floats:
        """The quantile at a probability `q`, or an array of them."""
        at = np.asarray(q, dtype=float)
        if not np.all((at >= 0) & (at <= 1)):
            raise ValueError(f"q must be between 0 and 1, not {at}.")
        if self.weights is None:
            found = draws.quantile(self.ordered, at)
        else:
            kernel = grids.density_quantile if self.continuous else grids.point_quantile
            found = kernel(self.values, self.weights, at)
        return found if found.ndim else float(found)

    def _mass(self, mass: float | None) -> float:
        return self.cred_mass if mass is None else check_mass("mass", mass)

    def hdi(self, mass: float | None = None) -> Interval:
        """The highest-density interval: the shortest that holds `mass`."""
        if self.weights is None:
            return Interval(*draws.hdi(self.ordered, self._mass(mass), self.bounds))
        kernel = grids.density_hdi if self.continuous else grids.point_hdi
        return Interval(*kernel(self.values, self.weights, self._mass(mass)))

    def eti(self, mass: float | None = None) -> Interval:
        """The equal-tailed interval that holds `mass`."""
        tail = (1 - self._mass(mass)) / 2
        return Interval(self.quantile(tail), self.quantile(1 - tail))

    def prob(self, above: float | None = None, below: float | None = None) -> float:
        """The probability of lying strictly above `above` and strictly below `below`."""
        if above is None and below is None:
            raise ValueError("prob needs above=, below= or both.")
        low = -math.inf if above is None else self._snap("above", above)
        high = math.inf if below is None else self._snap("below", below)
        if low > high:
            raise ValueError(f"above={above} must not exceed below={below}.")
        if self.weights is not None and self.continuous:
            running = grids.cumulative(self.values, self.weights)
            return float(np.diff(np.interp([low, high], self.values, running))[0])
        inside = (self.ordered > low) & (self.ordered < high)
        return float(np.average(inside, weights=self.weights))

    def _snap(self, name: str, bound: float) -> float:
        """The value within rounding of `bound`, if there is one, and else `bound`."""
        if bound in (-math.inf, math.inf):
            return bound
        bound = check_number(name, bound)
        x = self.ordered
        at = int(np.searchsorted(x, bound))
        sides = x[max(at - 1, 0)], x[min(at, len(x) - 1)]
        nearest = min(sides, key=lambda value: abs(value - bound))
        # Near 0, rounding is that of the neighbours: arange(-0.3, 0.3, 0.1) holds 5.6e-17.
        start, stop = np.searchsorted(x, nearest), np.searchsorted(x, nearest, side="right")
        gaps = np.abs(x[[max(start - 1, 0), min(stop, len(x) - 1)]] - nearest)
        gap = gaps[gaps > 0].min() if gaps.any() else 0.0
        rounding = max(1e-9 * gap, 4 * math.ulp(bound))
        return float(nearest) if abs(nearest - bound) <= rounding else bound

    def rope(self, low: float, high: float) -> Rope:
        """The share inside a region of practical equivalence, and the HDI's verdict on it.

        "accept" where the HDI lies wholly inside, "reject" where wholly outside (Kruschke 2018).
        """
        low, high = self._snap("low", low), self._snap("high", high)
        if not low < high:
            raise ValueError(f"low must be below high, but they are {low:g} and {high:g}.")
        inside, hdi = self.prob(low, high), self.hdi()
        if low <= hdi.low and hdi.high <= high:
            return Rope(inside, "accept")
        return Rope(inside, "reject" if hdi.high < low or hdi.low > high else "undecided")
