"""The calibration of Bayes factors (Schad et al. 2023).

Simulate from H0 or H1 by the toss of a coin. If the Bayes factor is right, the posterior
probability of H1 averages a half, and less the truth it averages 0, which is the sharper check.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import pystanfa as sfa
from calibration.runs import draw, quick, simulate


def default_t(rng, h1, **options):
    effect = h1 * rng.standard_cauchy() / np.sqrt(2)
    x, y = (
        rng.standard_t(1 + rng.exponential(29), (2, 15))
        if options
        else rng.standard_normal((2, 15))
    )
    return sfa.t_test_bf(x + effect, y, **options)


def default_correlation(rng, h1):
    rho = h1 * rng.uniform(-1, 1)
    return sfa.cor_test_bf(*rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 20).T)


def default_binomial(rng, h1):
    return sfa.binom_test_bf(rng.binomial(30, rng.uniform() if h1 else 0.5), 30)


def default_contingency(rng, h1):
    chances = rng.dirichlet(np.ones(3), 2) if h1 else [rng.dirichlet(np.full(3, 1.0))] * 2
    return sfa.contingency_bf([rng.multinomial(25, row) for row in chances])


def two_chances(rng, h1, method):
    chances = rng.uniform(size=2) if h1 else [rng.uniform()] * 2
    fit = sfa.prop_test(rng.binomial(25, chances), 25, **quick(rng))
    return fit.hypothesis("theta[1] = theta[2]", method)


def one_mean(rng, h1, method):
    priors = {"mu": sfa.Normal(0, 0.5), "sigma": sfa.Gamma(8, 8)}
    truth = draw(priors, rng)
    x = h1 * truth["mu"] + truth["sigma"] * rng.standard_t(1 + rng.exponential(29), 20)
    return sfa.t_test(x, priors=priors, **quick(rng)).hypothesis("mu = 0", method)


def order(rng, h1):
    while ((chances := rng.uniform(size=3))[0] > chances[1] > chances[2]) != h1:
        pass
    fit = sfa.prop_test(rng.binomial(8, chances), 8, **quick(rng))
    return fit.hypothesis("theta[1] > theta[2] > theta[3]")


def slope(rng, h1):
    priors = {"Intercept": sfa.Normal(0, 2), "sigma": sfa.Gamma(8, 8)}
    truth, x = draw(priors, rng), np.linspace(-1, 1, 25)
    y = truth["Intercept"] + h1 * rng.normal() * x + truth["sigma"] * rng.standard_normal(25)
    full = sfa.lm("y ~ x", {"x": x, "y": y}, priors=priors | {"x": sfa.Normal(0, 1)}, **quick(rng))
    return sfa.bayes_factor(full, sfa.lm("y ~ 1", {"y": y}, priors=priors, **quick(rng)))


def anova(rng, h1, sizes):
    """Independent effects, less their mean, are effects on an orthonormal sum-to-zero basis."""
    level = np.repeat(np.arange(len(sizes)), sizes)
    effects = h1 * rng.standard_normal(len(sizes)) * 0.5 / np.sqrt(rng.chisquare(1))
    data = pd.DataFrame({"a": level, "y": effects[level] + rng.standard_normal(len(level))})
    return sfa.anova("y ~ a", data).bf("a")


ROUTES = {
    "t_test_bf": default_t,
    "t_test_bf, robust (bridge)": partial(default_t, robust=True),
    "cor_test_bf": default_correlation,
    "binom_test_bf": default_binomial,
    "contingency_bf": default_contingency,
    "equal chances (quadrature)": partial(two_chances, method="auto"),
    "equal chances (bridge, slice)": partial(two_chances, method="bridge"),
    "mean of 0 (density from draws, else bridge)": partial(one_mean, method="auto"),
    "mean of 0 (bridge)": partial(one_mean, method="bridge"),
    "order of three chances": order,
    "bayes_factor of two lm fits": slope,
    "anova, balanced": partial(anova, sizes=(10, 10, 10)),
    "anova, unbalanced": partial(anova, sizes=(4, 9, 20)),
}


def _toss(route, rng):
    h1 = bool(rng.integers(2))
    return h1, special.expit(route(rng, h1).log_bf10)


def calibration(name, count, n_jobs=-1):
    """The mean probability of H1, and the z scores of it against a half and against the truth."""
    truth, probability = np.array(simulate(name, partial(_toss, ROUTES[name]), count, n_jobs)).T

    def z(gaps):
        return float(gaps.mean() / gaps.std(ddof=1) * np.sqrt(count))

    return {
        "mean P(H1)": probability.mean(),
        "z against 1/2": z(probability - 0.5),
        "z against truth": z(probability - truth),
    }
