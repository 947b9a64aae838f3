"""Sides, wording and grids that the default tests have in common."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from pystanfa.evidence.record import Curve, Effect
from pystanfa.posterior.distribution import Distribution
from pystanfa.priors import Normal, Point, Prior
from pystanfa.records import Floats
from pystanfa.results.posterior import Posterior

SIDES = {"two-sided": 0, "greater": 1, "less": -1}
RELATIONS = {"two-sided": "is not", "greater": "is above", "less": "is below"}

PRIOR_SHARES = special.expit(np.linspace(-18, 18, 3001))
"""Probabilities whose quantiles resolve a prior's density, tails included."""


def side_bounds(alternative: str, null: float) -> tuple[float, float]:
    """The range that an alternative leaves to the parameter."""
    side = SIDES[alternative]
    return null if side > 0 else -math.inf, null if side < 0 else math.inf


@lru_cache(maxsize=256)
def restrict(prior: Prior, low: float, high: float, name: str) -> Prior:
    """`prior.truncated`, remembered: finding its mass takes longer than a whole test."""
    return prior.truncated(low, high, name)


def prior_words(prior: Prior) -> str:
    """A prior as it is written, with long decimals cut to six digits."""
    words = [f"{value:.6g}" for value in prior.arguments]
    bounds = {"lower": prior.lower, "upper": prior.upper}
    words += [f"{name}={value:.6g}" for name, value in bounds.items() if value is not None]
    return f"{type(prior).__name__}({', '.join(words)})"


def width_grid(used: float, low: float, high: float, per_doubling: int = 4) -> Floats:
    """Widths in equal ratios that cover the usual range, and some way around the one `used`."""
    start, stop = math.log2(min(low, used / 2)), math.log2(max(high, used * 2))
    steps = np.arange(math.floor(start * per_doubling), math.ceil(stop * per_doubling) + 1)
    grid = 2.0 ** (steps / per_doubling)
    return np.union1d(grid[np.abs(grid / used - 1) > 1e-3], [used])


def over_widths(widths: Floats, weigh: Callable[[float], tuple[float, float]]) -> Curve:
    """The log and its error at each width, but for those that leave a hypothesis no prior mass."""
    rows = []
    for width in widths.tolist():
        try:
            rows.append((width, *weigh(width)))
        except ValueError:
            continue
    return Curve(*np.array(rows).T)


def on_grid(grid: Floats, log_density: Callable[[Floats], Floats], **labels: Any) -> Posterior:
    """A distribution from its normalised log density, which may be infinite at a bound."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore", under="ignore"):
        density = np.exp(log_density(grid))
    kept = density < 1e280
    if kept.sum() < 2:  # Narrower than the spacing of floats.
        return Posterior.from_points(np.median(grid, keepdims=True), [1], **labels)
    x, density = grid[kept], density[kept]
    # Near an infinite density, mass lies closer to the bound than floats reach. The end takes it.
    beyond = max(1 - np.trapezoid(density, x), 0) / max(int(~kept[0]) + int(~kept[-1]), 1)
    for end, neighbour in ((0, 1), (-1, -2)):
        if not kept[end] and beyond > 1e-4:
            density[end] += 2 * beyond / abs(x[end] - x[neighbour])
    return Posterior.from_density(x, density, **labels)


def prior_on_grid(prior: Prior, **labels: Any) -> Posterior:
    """A prior as a distribution that figures can draw."""
    if isinstance(prior, Point):
        return Posterior.from_points([prior.value], [1], **labels)
    ends = [end for end in prior.support if math.isfinite(end)]
    grid = np.union1d(prior.ppf(PRIOR_SHARES), ends)
    return on_grid(grid[np.isfinite(grid)], prior.logpdf, **labels | {"bounds": prior.support})


def no_observations(call: str) -> ValueError:
    """The refusal of a sequential analysis where only a summary was given."""
    return ValueError(
        f"sequential() needs the observations in their order, but this test was given only a "
        f"summary of them. Use {call}."
    )


def with_width(prior: Prior, width: float) -> Prior:
    """A Normal, StudentT or Cauchy with another SD or scale."""
    changed: dict[str, Any] = {"sd" if isinstance(prior, Normal) else "scale": width}
    return replace(prior, **changed)


def point_effect(
    posterior: Distribution, prior: Distribution, null: float, log_prior: float, log_bf: float
) -> Effect:
    """An effect whose heights at the null are in the ratio of the Bayes factor (Savage-Dickey)."""
    heights = (log_prior, log_prior - log_bf) if math.isfinite(log_prior) else None
    return Effect(posterior, prior, null, heights)
