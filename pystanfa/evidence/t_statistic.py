"""The Bayes factor for a t statistic (Rouder et al. 2009; Gronau, Ly and Wagenmakers 2020).

Given the effect size ``delta``, t is noncentral with ``df`` degrees of freedom and noncentrality
``delta sqrt(n_eff)``. ``n_eff`` is n for one sample, and ``n1 n2 / (n1 + n2)`` for two.
"""

from functools import partial

import numpy as np

from pystanfa.evidence.quadrature import (
    LogIntegrand,
    elementwise,
    in_chunks,
    log_integral,
    resolving_grid,
)
from pystanfa.priors import Cauchy, Prior
from pystanfa.records import Floats, Ints

_SIDES = {(-np.inf, np.inf): 0, (0.0, np.inf): 1, (-np.inf, 0.0): -1}

# Trapezoid rule for log g, counted leftwards from the integrand's last bend. To the right of it
# the integrand falls as 1 / g, so the steps grow.
_STEP = 0.4
_FARTHEST_BEND = 60.0
_G_STEPS = 3.2 - _STEP * np.arange(200)
_LOG_G = 1.5 + _G_STEPS + np.exp(_G_STEPS - 0.4)
_LOG_G_WEIGHTS = np.log(_STEP * (1 + np.exp(_G_STEPS - 0.4)) / np.sqrt(2 * np.pi))
_LOWEST_LOG_G = -4.0

# Trapezoid rule for the mean over tau ~ Exponential(1), in log tau, with longer steps towards 0.
_TAU_STEPS = np.arange(-12.6, 3.3, 0.45)
_TAU = np.exp(_TAU_STEPS - 3 * np.exp(-(_TAU_STEPS + 6) / 3))
_TAU_WEIGHTS = _TAU * np.exp(-_TAU) * (1 + np.exp(-(_TAU_STEPS + 6) / 3))

# Trapezoid rule for the log of a chi variable, in standard deviations from its mode. Its left tail
# is only exponential when df is small.
_CHI_STEPS = np.arange(-9.9, 7.3, 0.45)
_CHI = _CHI_STEPS - 3 * np.exp(-(_CHI_STEPS + 4.5) / 3)
_CHI_WEIGHTS = 1 + np.exp(-(_CHI_STEPS + 4.5) / 3)


def log_bf_t(t: Floats | float, n_eff: Floats | float, df: Floats | float, prior: Prior) -> Floats:
    """Log Bayes factor for ``delta ~ prior`` against ``delta = 0``. Broadcasts.

    The prior is a Normal, StudentT or Cauchy. Truncate it for a one-sided test.
    """
    if isinstance(prior, Cauchy) and prior.mu == 0 and prior.support in _SIDES:
        return elementwise(partial(in_chunks, partial(_over_g, prior=prior), 1024), t, n_eff, df)
    return elementwise(partial(_over_delta, prior=prior), t, n_eff, df)


def posterior_grid_t(t: float, n_eff: float, df: float, prior: Prior) -> Floats:
    """Values of ``delta`` that resolve its posterior density."""
    ts, ns, dfs = np.array([[t], [n_eff], [df]], dtype=float)
    u = resolving_grid(_integrand(ts, ns, dfs, prior), _edges(ts, ns, dfs, prior)[0])
    return np.unique(_delta(u, prior))


def log_likelihood_ratio_t(
    delta: Floats, t: Floats | float, n_eff: Floats | float, df: Floats | float
) -> Floats:
    """Log of the likelihood of ``delta`` over that of 0.

    With ``c = delta sqrt(n_eff)`` and ``r = t / sqrt(df + t^2)`` the ratio is the mean of
    ``exp(c r X - c^2 / 2)`` over ``X ~ chi(df + 1)``. It is expanded around the tilted mode
    ``sqrt(df + 1) exp(tilt)``, which leaves no large terms to cancel.
    """
    k = np.asarray(df + 1.0)
    shift = delta * np.sqrt(n_eff) / np.hypot(t, np.sqrt(df))
    tilt = np.arcsinh(shift * t / (2 * np.sqrt(k)))
    at_mode = k * (tilt - np.expm1(-2 * tilt) / 2) - df * shift**2 / 2
    return np.asarray(at_mode + _log_chi_width(k, tilt) - _log_chi_width(k, np.zeros(k.shape)))


def _log_chi_width(k: Floats, tilt: Floats) -> Floats:
    """Log integral of the tilted chi density over log X, relative to its height at the mode."""
    mode = np.exp(tilt)
    sd = 1 / (np.sqrt(k) * np.hypot(1, mode))
    total = np.zeros(sd.shape)
    block = max(1, 20_000 // max(sd.size, 1))
    for start in range(0, len(_CHI), block):
        y = np.multiply.outer(_CHI[start : start + block], sd)
        growth = np.expm1(y)
        heights = np.exp(k * (y - growth - (mode * growth) ** 2 / 2))
        total += np.tensordot(_CHI_WEIGHTS[start : start + block], heights, 1)
    return np.asarray(np.log(total * sd))


def _over_g(t: Floats, n_eff: Floats, df: Floats, prior: Cauchy) -> Floats:
    """A centred Cauchy is Normal(0, g scale^2) with 1 / g ~ chi^2(1): one integral, over g."""
    log_spread = np.log(n_eff) + 2 * np.log(prior.scale)
    bend = np.maximum(2 * np.log(np.hypot(1, t)) - log_spread, 0)
    far = (bend > _FARTHEST_BEND) | (np.abs(log_spread) > _FARTHEST_BEND)
    if far.any():
        out = np.empty(len(t))
        out[far] = _over_delta(t[far], n_eff[far], df[far], prior)
        out[~far] = _over_g(t[~far], n_eff[~far], df[~far], prior)
        return out
    used = _LOWEST_LOG_G - bend.max(initial=0) < _LOG_G
    log_g = _LOG_G[used, None]
    g = np.exp(log_g) * np.exp(bend)
    variance = g * np.exp(log_spread)
    shrink = 1 / (1 + variance)
    log_weight = _LOG_G_WEIGHTS[used, None] - (log_g + bend + 1 / g - np.log(shrink)) / 2
    excess = t * t / df
    log_terms = log_weight - (df + 1) / 2 * np.log1p(excess * shrink)
    top = log_terms.max(axis=0)
    both = top + np.log(np.exp(log_terms - top).sum(axis=0)) + (df + 1) / 2 * np.log1p(excess)
    side = _SIDES[prior.support]
    if not side:
        return np.asarray(both)
    explained = variance * shrink * excess / (1 + excess)
    against = np.log((np.exp(log_weight) * _scaled_tail(explained, (df + 1) / 2)).sum(axis=0))
    # The two halves average to the whole, and the smaller is computed, so nothing cancels.
    return np.asarray(np.where(side * t < 0, against, both + np.log(2 - np.exp(against - both))))


def _scaled_tail(z: Floats, a: Floats) -> Floats:
    """``(1 - z)^-a I(1 - z; a, 1/2)``: a Student tail area, with its fast decay divided out.

    It is proportional to the mean of ``(1 - (1 - z) exp(-tau / a))^(-1/2)``, and 1 at z = 0.
    """
    offsets = np.expm1(_TAU[:, None] / a)
    weights = _TAU_WEIGHTS[:, None] * np.sqrt(1 + offsets)
    total, work = np.zeros(z.shape), np.empty(z.shape)
    for offset, weight in zip(offsets, weights, strict=True):
        np.sqrt(np.add(z, offset, out=work), out=work)
        total += np.divide(weight, work, out=work)
    return np.asarray(total / (weights / np.sqrt(offsets)).sum(axis=0))


def _over_delta(t: Floats, n_eff: Floats, df: Floats, prior: Prior) -> Floats:
    """Integrate the likelihood ratio against any prior."""

    def kernel(ts: Floats, ns: Floats, dfs: Floats) -> Floats:
        return log_integral(_integrand(ts, ns, dfs, prior), _edges(ts, ns, dfs, prior))

    return in_chunks(kernel, 128, t, n_eff, df)


def _delta(u: Floats, prior: Prior) -> Floats:
    """The effect size at ``u``, a variable in which the prior's tails are short."""
    centre, scale = prior.arguments[-2:]
    return np.asarray(np.clip(centre + scale * np.sinh(u), *prior.support))


def _integrand(t: Floats, n_eff: Floats, df: Floats, prior: Prior) -> LogIntegrand:
    def log_f(u: Floats, row: Ints) -> Floats:
        delta = _delta(u, prior)
        log_prior = prior.logpdf(delta) + np.log(prior.arguments[-1] * np.cosh(u))
        return np.asarray(log_prior + log_likelihood_ratio_t(delta, t[row], n_eff[row], df[row]))

    return log_f


def _edges(t: Floats, n_eff: Floats, df: Floats, prior: Prior) -> Floats:
    """Panel edges at the peaks of the likelihood and of the prior, and well beyond both."""
    centre, scale = prior.arguments[-2:]
    peak = (t / np.sqrt(n_eff))[:, None]
    sd = (np.hypot(1, t / np.sqrt(df)) / np.sqrt(n_eff))[:, None]
    nearest, mode = np.clip(peak, *prior.support), np.clip(centre, *prior.support)
    delta = np.hstack(
        [
            np.minimum(nearest, mode) - 10 * sd,
            nearest + sd * [-6, -2, 2, 6],
            np.full(peak.shape, mode),
            np.maximum(nearest, mode) + 10 * sd,
        ]
    )
    return np.asarray(np.arcsinh((np.clip(delta, *prior.support) - centre) / scale))
