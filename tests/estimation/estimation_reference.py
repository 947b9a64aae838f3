"""Posteriors by numerical integration, written from the models' definitions with SciPy alone."""

import numpy as np
from pytest import approx
from scipy import special, stats

NU = 1 + np.exp(np.linspace(-7, 6.2, 45))
LOG_NU_MASS = stats.expon(1, 29).logpdf(NU) + np.log((NU - 1) * 13.2 / 44)


def best_on_a_grid(values, mu_prior=None):
    """One group's log posterior mass by (nu, mu, sigma) without nu's prior, and the two grids."""
    values = np.asarray(values, dtype=float)
    median, mad = np.median(values), stats.median_abs_deviation(values, scale=1 / 1.4826)
    wide = 1000 * max(mad, values.std(ddof=1))
    turn = np.linspace(-6, 6, 241)
    unit = mad / np.sqrt(len(values))
    mu, sigma = median + unit * np.sinh(turn), mad * np.exp(np.linspace(-4, 5, 150))
    log = (mu_prior or stats.norm(median, wide)).logpdf(mu) + np.log(unit * np.cosh(turn) * 0.05)
    log = log[:, None] + np.log(sigma * 9 / 149 / (wide - mad / 1000))
    nu = NU[:, None, None]
    constant = (
        special.gammaln((nu + 1) / 2)
        - special.gammaln(nu / 2)
        - np.log(np.sqrt(np.pi * nu) * sigma)
    )
    for value, count in zip(*np.unique(values, return_counts=True), strict=True):
        log = log + count * (
            constant - (nu + 1) / 2 * np.log1p(((value - mu[:, None]) / sigma) ** 2 / nu)
        )
    return log, mu, sigma


def agrees(fit, name, values, weights):
    """The fit's mean is within four Monte Carlo errors of the weighted one, and its SD is too."""
    row = fit.summary().loc[name]
    values, weights = np.broadcast_arrays(values, weights)
    mean = np.average(values, weights=weights)
    squares = (values - mean) ** 2
    variance = np.average(squares, weights=weights)
    kurtosis = np.average(squares**2, weights=weights) / variance**2
    assert row["mean"] == approx(mean, abs=4 * row.mcse)
    assert row.sd == approx(np.sqrt(variance), rel=2 * np.sqrt((kurtosis - 1) / row.ess_tail))


def follows(posterior, exact):
    """Its distribution function is SciPy's `exact`, within four errors of 2,500 effective draws."""
    for q in (0.025, 0.25, 0.5, 0.75, 0.975):
        assert posterior.prob(below=exact.ppf(q)) == approx(q, abs=4 * np.sqrt(q * (1 - q) / 2500))
