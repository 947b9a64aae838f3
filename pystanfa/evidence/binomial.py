"""The marginal likelihood of a binomial count, and its Bayes factor against one probability."""

from functools import partial

import numpy as np
from scipy import special

from pystanfa.evidence.quadrature import (
    LogIntegrand,
    elementwise,
    in_chunks,
    log_integral,
    resolving_grid,
)
from pystanfa.priors import Beta, Point, Prior
from pystanfa.records import Floats, Ints

_LARGEST_LOGIT = 700.0  # Beyond it a probability underflows.


def log_bf_binomial(k: Floats | float, n: Floats | float, p: float, prior: Prior) -> Floats:
    """Log Bayes factor for ``theta ~ prior`` against ``theta = p``. Broadcasts."""
    return log_marginal(k, n, prior) - log_likelihood(p, k, n)


def log_likelihood(theta: Floats | float, k: Floats | float, n: Floats | float) -> Floats:
    """The log of ``theta^k (1 - theta)^(n - k)``."""
    return np.asarray(special.xlogy(k, theta) + special.xlog1py(n - k, -theta))


def log_marginal(k: Floats | float, n: Floats | float, prior: Prior) -> Floats:
    """Log of the mean of ``theta^k (1 - theta)^(n - k)`` under a prior on 0 to 1. Broadcasts."""
    if isinstance(prior, Point):
        return log_likelihood(prior.value, k, n)
    if isinstance(prior, Beta):
        return elementwise(partial(_conjugate, prior=prior), k, n)
    return elementwise(partial(_by_quadrature, prior=prior), k, n)


def posterior_grid_binomial(k: float, n: float, prior: Prior) -> Floats:
    """Values of ``theta`` that resolve its posterior density."""
    ks, ns = np.array([[k], [n]], dtype=float)
    logits = resolving_grid(_integrand(ks, ns, prior), _edges(ks, ns, prior)[0])
    return np.unique(np.clip(special.expit(logits), *prior.support))


def _conjugate(k: Floats, n: Floats, prior: Beta) -> Floats:
    a, b = prior.a + k, prior.b + (n - k)
    out = special.betaln(a, b) - special.betaln(prior.a, prior.b)
    low, high = prior.support
    if (low, high) == (0, 1):
        return np.asarray(out)
    # Subtract in the nearer tail. Where even that underflows or cancels, integrate instead.
    right = a / (a + b) < low
    big = np.where(right, special.betaincc(a, b, low), special.betainc(a, b, high))
    mass = big - np.where(right, special.betaincc(a, b, high), special.betainc(a, b, low))
    lost = mass < np.maximum(1e-250, 1e-4 * big)
    out[~lost] += np.log(mass[~lost]) - prior.log_mass
    out[lost] = _by_quadrature(k[lost], n[lost], prior)
    return np.asarray(out)


def _by_quadrature(k: Floats, n: Floats, prior: Prior) -> Floats:
    def kernel(ks: Floats, ns: Floats) -> Floats:
        return log_integral(_integrand(ks, ns, prior), _edges(ks, ns, prior))

    return in_chunks(kernel, 1024, k, n)


def _integrand(k: Floats, n: Floats, prior: Prior) -> LogIntegrand:
    """The likelihood times the prior, over the logit of theta."""

    def log_f(logit: Floats, row: Ints) -> Floats:
        if isinstance(prior, Beta):  # In the powers, because theta itself rounds to 1.
            a, b, rest = prior.a, prior.b, -special.betaln(prior.a, prior.b) - prior.log_mass
        else:
            a, b, rest = 1, 1, prior.logpdf(np.clip(special.expit(logit), *prior.support))
        wins = (k[row] + a) * special.log_expit(logit)
        return np.asarray(wins + (n[row] - k[row] + b) * special.log_expit(-logit) + rest)

    return log_f


def _edges(k: Floats, n: Floats, prior: Prior) -> Floats:
    """Panel edges at the peaks of the likelihood and of the prior, and at the prior's bounds."""
    a, b = k[:, None] + 1, (n - k)[:, None] + 1
    near = np.log(a / b) + np.sqrt(1 / a + 1 / b) * [-8, -2, 2, 8]
    bounds = np.clip(special.logit(prior.support), -_LARGEST_LOGIT, _LARGEST_LOGIT)
    fixed = np.append(bounds, special.logit(prior.ppf([0.01, 0.5, 0.99])))
    return np.asarray(np.clip(np.hstack([near, np.tile(fixed, (len(k), 1))]), *bounds))
