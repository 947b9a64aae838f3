"""Quasi-Monte Carlo importance sampling over one model's log g's."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pystanfa.evidence.anova.likelihood import Likelihood
from pystanfa.evidence.anova.modes import find_mode, rival_points
from pystanfa.evidence.anova.proposal import Proposal
from pystanfa.evidence.bridge import Estimate
from pystanfa.records import Floats, Ints

TARGET = 0.002
"""The standard error of a log marginal likelihood at which sampling stops."""

_REPLICATES = 16  # Independent shifts of one Sobol sequence, whose spread gives the error.
_FIRST = 64  # Points in each replicate, doubled until the error is small enough.
_MOST = 2**14
_AT_ONCE = 256
_NEGLIGIBLE = 13.0  # Points this far below the highest log density need no density of their own.
_UNEVEN = 2.0  # The mean cubed weight, for a mean weight of 1, at which a proposal is repaired.
_REPAIRS = 5
_CENTRES = 8  # Local densities that a repair adds.
_BITS = 30


@lru_cache(maxsize=64)
def _sobol(dim: int, count: int, seed: int) -> NDArray[np.int64]:
    from scipy.stats import qmc

    points = qmc.Sobol(dim, bits=_BITS, rng=seed).random(count)
    return np.asarray(points * 2**_BITS, dtype=np.int64)


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Positions in proportion to their weights, by systematic resampling."""
    running = np.cumsum(weights)
    marks = running[-1] * (np.arange(count) + rng.random()) / count
    return np.asarray(np.searchsorted(running, marks))


class Sampler:
    """Weighted draws of the log g's, by replicate and point, which grow on demand."""

    def __init__(self, likelihood: Likelihood, seed: int) -> None:
        self._seed = seed
        self._rng = np.random.default_rng([seed, *np.flatnonzero(likelihood.model)])
        self.likelihood, mode = find_mode(likelihood)
        self._dim, self._repairs = len(mode), 0
        self._start(Proposal.around(self.likelihood, mode[None]), _FIRST)
        if len(missed := self._missed(rival_points(self.likelihood, mode), mode)):
            self._widen(missed)
        elif likelihood.strata.few_df and self._dim > 1:
            self._widen(self._resample(self._weights() ** 2, _CENTRES))

    def _missed(self, rivals: Floats, mode: Floats) -> Floats:
        """Those of the points that matter, and that the proposal would seldom reach."""
        if not len(rivals):
            return rivals
        points = np.vstack([mode, rivals])
        heights = self.likelihood.log_joint(points)
        log_weights = heights - self._proposal.log_density(points)
        missed = (heights > heights.max() - _NEGLIGIBLE) & (log_weights > log_weights[0] + 1)
        return np.asarray(points[missed])

    def _start(self, proposal: Proposal, count: int) -> None:
        self._proposal = proposal
        self._shifts = self._rng.integers(2**_BITS, size=(_REPLICATES, 1, self._dim + 1))
        self._log_g, self._log_weights = self._draw(0, count, count)

    def _draw(self, start: int, stop: int, length: int) -> tuple[Floats, Floats]:
        digits = _sobol(self._dim + 1, length, self._seed)[start:stop] ^ self._shifts
        log_g = self._proposal.sample((digits.reshape(-1, self._dim + 1) + 0.5) / 2**_BITS)
        log_weights = self.likelihood.log_joint(log_g) - self._proposal.log_density(log_g)
        return log_g.reshape(_REPLICATES, -1, self._dim), log_weights.reshape(_REPLICATES, -1)

    def _widen(self, centres: Floats) -> None:
        """Start afresh, from a mixture that also fits the likelihood around `centres`."""
        wider = self._proposal.joined(Proposal.around(self.likelihood, centres))
        self._start(wider, _AT_ONCE)
        fitted = wider.fitted(self._log_g.reshape(-1, self._dim), self._weights().ravel())
        self._start(fitted, _AT_ONCE)

    def _repair(self) -> bool:
        """Widen the proposal where it is thin, if a few draws carry too much of the weight."""
        weights = self._weights() * self._log_weights.size
        if self._repairs == _REPAIRS or np.mean(weights**3) < _UNEVEN * (1 + self._repairs):
            return False
        self._repairs += 1
        self._widen(np.unique(self._resample(weights**2, _CENTRES), axis=0))
        return True

    def _double(self) -> bool:
        """Double the draws, unless there are already as many as is sensible."""
        count = self._log_weights.shape[1]
        if count >= _MOST:
            return False
        step = min(count, _AT_ONCE)
        more = [self._draw(at, at + step, 2 * count) for at in range(count, 2 * count, step)]
        self._log_g = np.hstack([self._log_g, *(log_g for log_g, _ in more)])
        self._log_weights = np.hstack([self._log_weights, *(weights for _, weights in more)])
        return True

    def _weights(self) -> Floats:
        weights = np.exp(self._log_weights - self._log_weights.max())
        return np.asarray(weights / weights.sum())

    def _resample(self, weights: Floats, count: int) -> Floats:
        return self._log_g.reshape(-1, self._dim)[resample(weights, count, self._rng)]

    def integral(self) -> Estimate:
        """The log Bayes factor against the mean alone."""
        while self._repair() or (self._estimate().error > TARGET and self._double()):
            pass
        log, error = self._estimate()
        return Estimate(log, error + self.likelihood.strata.rounding)

    def _estimate(self) -> Estimate:
        top = self._log_weights.max()
        means = np.exp(self._log_weights - top).mean(axis=1)
        error = means.std(ddof=1) / means.mean() / np.sqrt(_REPLICATES)
        return Estimate(float(top + np.log(means.mean())), float(error))

    def posterior(self, count: int) -> Floats:
        """`count` unweighted draws of the log g's, from at least as many effective ones."""
        while self._repair() or (count * np.sum(self._weights() ** 2) > 1 and self._double()):
            pass
        return self._resample(self._weights(), count)


def integrate(likelihood: Likelihood, seed: int) -> Estimate:
    """A model's log Bayes factor against the mean alone."""
    if not len(likelihood.prior_scales):
        return Estimate(0.0, 0.0)
    return Sampler(likelihood, seed).integral()
