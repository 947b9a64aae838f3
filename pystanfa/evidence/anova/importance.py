"""Quasi-Monte Carlo importance sampling over one model's log g's."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pystanfa.evidence.anova.likelihood import Likelihood
from pystanfa.evidence.anova.proposal import Proposal, find_mode
from pystanfa.records import Floats

TARGET = 0.002
"""The standard error of a log marginal likelihood at which sampling stops."""

_REPLICATES = 16  # Independent shifts of one Sobol sequence, whose spread gives the error.
_FIRST = 64  # Points in each replicate, doubled until the error is small enough.
_MOST = 2**14
_AT_ONCE = 256
_CENTRES = 12
_POOR = 0.5  # The share of effective draws below which the proposal is rebuilt.
_ROUNDING = 1e-6
_BITS = 30


class Estimate(NamedTuple):
    """A log integral with its standard error."""

    log: float
    error: float


@lru_cache(maxsize=64)
def _sobol(dim: int, count: int, seed: int) -> NDArray[np.int64]:
    from scipy.stats import qmc

    points = qmc.Sobol(dim, bits=_BITS, rng=seed).random(count)
    return np.asarray(points * 2**_BITS, dtype=np.int64)


class Sampler:
    """Weighted draws of the log g's, by replicate and point, which grow on demand."""

    def __init__(self, likelihood: Likelihood, seed: int) -> None:
        self._seed = seed
        self.rng = np.random.default_rng([seed, *np.flatnonzero(likelihood.model)])
        self.likelihood, self._mode = find_mode(likelihood)
        self._start(Proposal(self.likelihood, self._mode[None]))
        for _ in range(2):
            if self._effective_share() > _POOR:
                break
            self._adapt()

    def _start(self, proposal: Proposal) -> None:
        self._proposal = proposal
        self._shifts = self.rng.integers(2**_BITS, size=(_REPLICATES, 1, len(self._mode) + 1))
        self._log_g, self._log_weights, self._components = self._draw(0, _FIRST, _FIRST)

    def _draw(self, start: int, stop: int, length: int) -> tuple[Floats, Floats, Floats]:
        dim = len(self._mode)
        digits = _sobol(dim + 1, length, self._seed)[start:stop] ^ self._shifts
        log_g, components = self._proposal.sample((digits.reshape(-1, dim + 1) + 0.5) / 2**_BITS)
        log_weights = self.likelihood.log_joint(log_g) - self._proposal.log_density(components)
        return log_g.reshape(_REPLICATES, -1, dim), log_weights.reshape(_REPLICATES, -1), components

    def _double(self) -> bool:
        """Double the draws, unless there are already as many as is sensible."""
        count = self._log_weights.shape[1]
        if count >= _MOST:
            return False
        step = min(count, _AT_ONCE)
        more = [self._draw(at, at + step, 2 * count)[:2] for at in range(count, 2 * count, step)]
        self._log_g = np.hstack([self._log_g, *(log_g for log_g, _ in more)])
        self._log_weights = np.hstack([self._log_weights, *(weights for _, weights in more)])
        return True

    def _weights(self) -> Floats:
        weights = np.exp(self._log_weights - self._log_weights.max())
        return np.asarray(weights / weights.sum())

    def _effective_share(self) -> float:
        return float(1 / np.sum(self._weights() ** 2) / self._log_weights.size)

    def _adapt(self) -> None:
        """Start afresh from a mixture that also fits the likelihood at typical draws."""
        self._start(Proposal(self.likelihood, np.vstack([self._mode, self._resample(_CENTRES)])))
        self._proposal.refit_shares(self._components, self._weights().ravel())
        self._start(self._proposal)

    def _resample(self, count: int) -> Floats:
        running = np.cumsum(self._weights())
        chosen = np.searchsorted(
            running, running[-1] * (np.arange(count) + self.rng.random()) / count
        )
        return np.asarray(self._log_g.reshape(-1, len(self._mode))[chosen])

    def integral(self) -> Estimate:
        """The log Bayes factor against the mean alone."""
        while True:
            top = self._log_weights.max()
            means = np.exp(self._log_weights - top).mean(axis=1)
            error = means.std(ddof=1) / means.mean() / np.sqrt(_REPLICATES)
            if error <= TARGET or not self._double():
                return Estimate(float(top + np.log(means.mean())), float(error + _ROUNDING))

    def posterior(self, count: int) -> Floats:
        """`count` unweighted draws of the log g's, from at least as many effective ones."""
        while self._effective_share() * self._log_weights.size < count and self._double():
            pass
        return self._resample(count)


def integrate(likelihood: Likelihood, seed: int) -> Estimate:
    """A model's log Bayes factor against the mean alone."""
    if not len(likelihood.prior_scales):
        return Estimate(0.0, 0.0)
    return Sampler(likelihood, seed).integral()
