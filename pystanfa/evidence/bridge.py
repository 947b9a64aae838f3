"""Bridge sampling (Meng and Wong 1996), in logs, with the warp of Meng and Schilling (2002)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from pystanfa.posterior.diagnostics import mean_ess
from pystanfa.records import Floats

LogDensity = Callable[[Floats], Floats]

# Proposal draws double until the error is small enough that a ratio of two is within 0.5%.
_AIM = 0.0034
_MOST_ROUNDS = 5


class Estimate(NamedTuple):
    """A log, and its standard error."""

    log: float
    error: float


def bridge(log_density: LogDensity, draws: Floats, rng: np.random.Generator) -> Estimate:
    """The log of the integral of `exp(log_density)`, from its draws by chain, iteration and axis.

    The first half of each chain fits the normal proposal, and the second half is bridged to it.
    The density is averaged with its mirror image about the proposal's mean, which removes its skew.
    """
    chains, length, size = draws.shape
    if size == 0:
        return Estimate(float(log_density(np.empty((1, 0)))[0]), 0.0)
    fitted, kept = (
        draws[:, : length // 2].reshape(-1, size),
        draws[:, length // 2 :].reshape(-1, size),
    )
    if len(fitted) < 2 * size + 10:
        raise ValueError(
            f"bridge sampling over {size} parameters needs more than {chains * length} draws."
        )
    centre, root = fitted.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(fitted.T)))
    constant = float(np.log(np.diag(root)).sum()) + size / 2 * math.log(2 * math.pi) - math.log(2)

    def log_ratio(z: Floats) -> Floats:
        step = z @ root.T
        both = np.logaddexp(log_density(centre + step), log_density(centre - step))
        return np.asarray(both + constant + 0.5 * np.einsum("ij,ij->i", z, z))

    posterior = log_ratio(linalg.solve_triangular(root, (kept - centre).T, lower=True).T)
    if not np.isfinite(posterior).all():
        raise ValueError(
            "the model's density is 0 at some of these draws, so they are not its own."
        )
    proposal = log_ratio(rng.standard_normal((len(kept), size)))
    for _ in range(_MOST_ROUNDS):
        estimate = _iterate(posterior.reshape(chains, -1), proposal)
        if estimate.error < _AIM:
            return estimate
        extra = [
            log_ratio(rng.standard_normal((len(kept), size)))
            for _ in range(len(proposal) // len(kept))
        ]
        proposal = np.concatenate([proposal, *extra])
    return _iterate(posterior.reshape(chains, -1), proposal)


def _iterate(posterior: Floats, proposal: Floats) -> Estimate:
    """Solve for the optimal bridge, given log(target / proposal) at the draws of each."""
    log = float(np.median(posterior))
    balance = math.log(
        min(mean_ess(special.expit(posterior - log)), posterior.size) / proposal.size
    )
    for _ in range(1000):
        from_proposal = special.expit(proposal - log + balance)
        from_posterior = special.expit(log - posterior - balance)
        if not from_proposal.any():
            break
        step = math.log(from_proposal.mean() / from_posterior.mean()) - balance
        log += step
        if abs(step) < 1e-7 + 4 * math.ulp(log):
            # The relative mean squared error of Frühwirth-Schnatter (2004).
            variance = from_proposal.var() / from_proposal.mean() ** 2 / proposal.size
            variance += from_posterior.var() / from_posterior.mean() ** 2 / mean_ess(from_posterior)
            return Estimate(log, math.sqrt(variance))
    raise ValueError("bridge sampling found too little overlap with its proposal. Use more draws.")
