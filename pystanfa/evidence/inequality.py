"""The odds of an inequality: from draws, from symmetry, or by quadrature."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from pystanfa.evidence.univariate import Univariate, integrate
from pystanfa.posterior.diagnostics import mean_ess
from pystanfa.priors import Prior
from pystanfa.records import Bools, Floats

_LARGEST_ORBIT = 50_000


class Odds(NamedTuple):
    """Log odds with their standard error; or, with no draw on one side, a `bound` on them."""

    log: float
    error: float = 0.0
    bound: Literal["lower", "upper"] | None = None


def odds_from_draws(hits: Bools, ess: float | None = None) -> Odds:
    """The odds that a hypothesis holds, from where it does by chain and iteration.

    With no draw on one side, that side has under 3 / `ess` of the mass, with 95% confidence.
    """
    share = float(hits.mean())
    if share in (0, 1):
        log = math.log(max(min(ess or hits.size, hits.size) / 3 - 1, 1))
        return Odds(log, 0.0, "lower") if share else Odds(-log, 0.0, "upper")
    size = mean_ess(np.atleast_2d(hits).astype(float))
    return Odds(math.log(share / (1 - share)), 1 / math.sqrt(size * share * (1 - share)))


class Interchangeable(NamedTuple):
    """Parameters whose joint prior no swap changes; nor, if `signed`, any change of sign."""

    names: Sequence[str]
    signed: bool


def symmetric_share(
    holds: Callable[[Mapping[str, Floats]], Bools],
    classes: Sequence[Interchangeable],
    trials: Mapping[str, Floats],
) -> float | None:
    """A hypothesis's prior probability, where symmetry alone settles it.

    It does if the hypothesis holds in the same share of the swaps and reflections of every point.
    `trials` gives the points on which to try that.
    """
    size = math.prod(math.factorial(len(c.names)) * 2 ** (len(c.names) * c.signed) for c in classes)
    if not 1 < size <= _LARGEST_ORBIT:
        return None
    count = max(2_000_000 // size, 16)
    values = {name: points[:count, None] for name, points in trials.items()}
    index = np.arange(size)
    for names, signed in classes:
        orders = np.array(list(itertools.permutations(range(len(names)))))
        index, which = np.divmod(index, len(orders))
        points = np.column_stack([trials[name][:count] for name in names])
        for k, name in enumerate(names):
            values[name] = points[:, orders[which, k]]
            if signed:
                index, flip = np.divmod(index, 2)
                values[name] = values[name] * (1 - 2 * flip)
    shares = holds(values).mean(axis=1)
    return float(shares[0]) if np.ptp(shares) == 0 and 0 < shares[0] < 1 else None


def linear_odds(
    parts: Sequence[Prior | Univariate], weights: Sequence[float], low: float, high: float
) -> Odds | None:
    """The exact odds that a weighted sum of one or two independent parts lies between two numbers.

    None where a probability is too small for its log to be trusted.
    """
    inside = _log_between(parts, weights, low, high)
    outside = np.logaddexp(
        _log_between(parts, weights, -math.inf, low), _log_between(parts, weights, high, math.inf)
    )
    is_sound = len(parts) == 1 or (
        min(inside, outside) > -500 and abs(np.logaddexp(inside, outside)) < 1e-5
    )
    return Odds(float(inside - outside)) if is_sound else None


def _log_between(
    parts: Sequence[Prior | Univariate], weights: Sequence[float], low: float, high: float
) -> float:
    if low == high:
        return -math.inf

    def log_prob(rest: Floats | float) -> Floats:
        ends = (low - rest) / weights[0], (high - rest) / weights[0]
        return parts[0].log_prob(*(ends if weights[0] > 0 else ends[::-1]))

    if len(parts) == 1:
        return float(log_prob(0.0))
    turns = [(end - weights[0] * q) / weights[1] for end in (low, high) for q in parts[0].quartiles]
    other = parts[1]
    return integrate(
        lambda x: other.logpdf(x) + log_prob(weights[1] * x),
        *other.support,
        [*other.quartiles, *turns],
    )
