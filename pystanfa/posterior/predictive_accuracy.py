"""Pointwise estimates of the expected log predictive density (Vehtari, Gelman and Gabry 2017).

Log likelihoods are arrays by observation and draw.
"""

import math

import numpy as np

from pystanfa.records import Floats


def log_mean_exp(log_values: Floats) -> Floats:
    """The log of each observation's mean over the draws."""
    top = log_values.max(axis=1)
    return np.asarray(top + np.log(np.exp(log_values - top[:, None]).mean(axis=1)))


def psis_loo(log_lik: Floats) -> tuple[Floats, Floats]:
    """Each observation's leave-one-out elpd by Pareto-smoothed importance sampling, and its k."""
    from arviz_stats.base import array_stats  # type: ignore[attr-defined]

    elpd, k = log_lik[:, 0].copy(), np.full(len(log_lik), -np.inf)
    # Where the likelihood is the same in every draw, the weights have no tail to fit.
    lowest = np.partition(log_lik, 5, axis=1)[:, :6]
    varies = np.ptp(lowest, axis=1) > 0
    if varies.any():
        with np.errstate(all="ignore"):  # One weight may leave all the others at zero.
            # ArviZ takes the log likelihood itself, and negates it to get the log ratios.
            log_weights, shapes = array_stats.psislw(log_lik[varies])
        k[varies] = np.where(np.isnan(shapes), np.inf, shapes)
        elpd[varies] = log_mean_exp(log_weights + log_lik[varies]) + math.log(log_lik.shape[1])
    return elpd, k


def k_limit(draws: int) -> float:
    """The Pareto k above which importance sampling with this many draws is unreliable."""
    return min(1 - 1 / math.log10(draws), 0.7)


def standard_error(pointwise: Floats) -> float:
    """The standard error of a sum over observations."""
    return math.sqrt(len(pointwise) * pointwise.var(ddof=1))
