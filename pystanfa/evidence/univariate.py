"""The exact posterior of a single parameter, in logs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pystanfa.evidence.quadrature import log_integral
from pystanfa.priors import Point, Prior
from pystanfa.records import Floats, Ints

_UNDERFLOW = -600.0  # Below this, SciPy's tail probabilities lose their digits.


@dataclass(frozen=True)
class Univariate:
    """A prior times a likelihood. It answers as a prior does, however far out in a tail.

    `peak` is the likelihood's. `conjugate` is the posterior before truncation, in closed form.
    """

    prior: Prior
    log_likelihood: Callable[[Floats], Floats]
    peak: float
    conjugate: Prior | None = None

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and highest possible values."""
        return self.prior.support

    @property
    def quartiles(self) -> tuple[float, ...]:
        """Points near the posterior's mass, to guide quadrature."""
        return (
            self.conjugate.quartiles
            if self.conjugate
            else tuple(sorted((*self.prior.quartiles, self.peak)))
        )

    @property
    def is_closed_form(self) -> bool:
        """Whether it needs no quadrature, short of the farthest tails."""
        return self.conjugate is not None or isinstance(self.prior, Point)

    @cached_property
    def log_evidence(self) -> float:
        """The log marginal likelihood."""
        if isinstance(self.prior, Point):
            return float(self.log_likelihood(np.array(self.prior.value)))
        return self._log_mass(*self.support)

    def logpdf(self, x: ArrayLike) -> Floats:
        """The log posterior density at `x`."""
        at = np.asarray(x, dtype=float)
        if self.conjugate is None:
            return self._log_joint(at) - self.log_evidence
        inside = (at >= self.support[0]) & (at <= self.support[1])
        scaled = self.conjugate.logpdf(at) + self._conjugate_constant - self.log_evidence
        return np.where(inside, scaled, -np.inf)

    def log_prob(self, low: ArrayLike = -math.inf, high: ArrayLike = math.inf) -> Floats:
        """The log posterior probability of lying between `low` and `high`."""
        starts, ends = np.broadcast_arrays(
            np.clip(low, *self.support), np.clip(high, *self.support)
        )
        if self.conjugate is not None and starts.ndim:
            # Many at once serve an integral over them, to which underflowing terms add nothing.
            return (
                self.conjugate.log_prob(starts, ends) + self._conjugate_constant - self.log_evidence
            )
        return np.asarray(np.vectorize(self._log_mass)(starts, ends) - self.log_evidence)

    def _log_joint(self, x: Floats) -> Floats:
        return self.prior.logpdf(x) + self.log_likelihood(np.clip(x, *self.support))

    @cached_property
    def _conjugate_constant(self) -> float:
        """The log of prior times likelihood over the conjugate density: the same at every point."""
        assert self.conjugate is not None
        family = type(self.prior)(*self.prior.arguments)
        # Any point does; one off the bounds keeps all three terms finite.
        low, high = self.conjugate.support
        x = np.clip(self.conjugate.quartiles[1], low + 1e-100, high - 1e-15)
        joint = family.logpdf(x) - self.prior.log_mass + self.log_likelihood(x)
        return float(joint - self.conjugate.logpdf(x))

    def _log_mass(self, low: float, high: float) -> float:
        if not low < high:
            return -math.inf
        if self.conjugate and (share := float(self.conjugate.log_prob(low, high))) > _UNDERFLOW:
            return share + self._conjugate_constant
        return integrate(self._log_joint, low, high, self.quartiles)


def integrate(
    log_f: Callable[[Floats], Floats], low: float, high: float, near: Sequence[float]
) -> float:
    """The log integral of `exp(log_f)`, which has its mass by the points `near` or by a bound.

    The bounds may be infinite. An integral that diverges at one of them is infinite.
    """
    points = np.array([x for x in near if low < x < high])
    to_x: Callable[[Floats], Floats]
    log_slope: Callable[[Floats], Floats]
    # Each change of variable makes a power law at a bound, or in a tail, decay exponentially.
    if math.isfinite(low) and math.isfinite(high):
        width = high - low
        to_x, inside = (
            lambda v: low + width * special.expit(v),
            special.logit((points - low) / width),
        )
        log_slope = lambda v: math.log(width) + special.log_expit(v) + special.log_expit(-v)  # noqa: E731
        ends = [_reach(low) - math.log(width), math.log(width) - _reach(high)]
    elif math.isfinite(low) or math.isfinite(high):
        bound, sign = (low, 1) if math.isfinite(low) else (high, -1)
        to_x, log_slope = lambda v: bound + sign * np.exp(v), lambda v: v
        inside, ends = np.log(np.abs(points - bound)), [_reach(bound), 300.0]
    else:
        centre, width = float(np.median(points)), float(np.ptp(points)) or 1.0
        to_x, log_slope = (
            lambda v: centre + width * np.sinh(v),
            lambda v: np.log(width * np.cosh(v)),
        )
        inside, ends = np.arcsinh((points - centre) / width), [-200.0, 200.0]

    def log_integrand(v: Floats, _: Ints | None = None) -> Floats:
        with np.errstate(all="ignore"):
            return np.nan_to_num(
                log_f(to_x(v)) + log_slope(v), nan=-np.inf, posinf=-np.inf, neginf=-np.inf
            )

    edges = np.clip(np.concatenate([ends, inside, [-30, -10, 0, 10, 30]]), ends[0], ends[1])
    total = float(log_integral(log_integrand, edges[None])[0])
    outer, inner = (log_integrand(np.array(ends) + shift) for shift in (0, np.array([4, -4])))
    return math.inf if np.any((outer > total - 12) & (outer > inner - 0.2)) else total


def _reach(bound: float) -> float:
    """The log of the least distance from `bound` that floats resolve."""
    return math.log(max(8 * math.ulp(bound), 1e-290))
