"""Simulation-based calibration (Talts et al. 2018).

Draw parameters from the prior and data from them. If the posterior is right, the share of it below
each true value is uniform over simulations.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import pystanfa as sfa
from calibration.runs import draw, quick, simulate

NU = sfa.Gamma(2, 0.15, lower=1)
MEAN, SCALE = sfa.Normal(10, 5), sfa.Gamma(4, 2)


def below(fit, truth):
    return {name: fit[name].prob(below=value) for name, value in truth.items()}


def t_test(rng, n, likelihood="student", analysed_as=None):
    priors = {
        "mu_x": MEAN,
        "mu_y": sfa.StudentT(4, 10, 3, lower=5),
        "sigma_x": SCALE,
        "sigma_y": sfa.Uniform(0.5, 6),
    }
    truth = draw(priors, rng)
    nu = draw({"nu": NU}, rng) if likelihood == "student" else {}
    noise = rng.standard_t(nu["nu"], (2, n)) if nu else rng.standard_normal((2, n))
    x, y = (truth[f"mu_{g}"] + truth[f"sigma_{g}"] * e for g, e in zip("xy", noise, strict=True))
    if nu and not analysed_as:
        priors, truth = priors | {"nu": NU}, truth | nu
    fit = sfa.t_test(x, y, priors=priors, likelihood=analysed_as or likelihood, **quick(rng))
    return below(fit, truth | {"mu_diff": truth["mu_x"] - truth["mu_y"]})


def correlation(rng, n):
    priors = {
        "rho": sfa.Uniform(-1, 1),
        "mu[1]": MEAN,
        "mu[2]": MEAN,
        "sigma[1]": SCALE,
        "sigma[2]": SCALE,
        "nu": NU,
    }
    truth = draw(priors, rng)
    shape = [[1, truth["rho"]], [truth["rho"], 1]]
    noise = stats.multivariate_t(shape=shape, df=truth["nu"], seed=rng).rvs(n).T
    x, y = (truth[f"mu[{k}]"] + truth[f"sigma[{k}]"] * noise[k - 1] for k in (1, 2))
    return below(sfa.cor_test(x, y, priors=priors, **quick(rng)), truth)


def proportions(rng):
    priors = {
        "theta[1]": sfa.Beta(1, 1),
        "theta[2]": sfa.Beta(0.5, 2),
        "theta[3]": sfa.Normal(0.6, 0.3, lower=0.2, upper=1),
    }
    truth, totals = draw(priors, rng), [5, 40, 3000]
    counts = rng.binomial(totals, list(truth.values()))
    return below(sfa.prop_test(counts, totals, prior=priors, **quick(rng)), truth)


def poisson(rng):
    priors = {"rate[1]": sfa.Gamma(0.5, 0.2), "rate[2]": sfa.Cauchy(0, 2, lower=0)}
    truth, exposures = draw(priors, rng), np.array([1.0, 20.0])
    counts = rng.poisson(exposures * list(truth.values()))
    return below(sfa.poisson_test(counts, exposures, prior=priors, **quick(rng)), truth)


def effect_size(rng):
    """The priors on the mean and the variance are flat, so any values of them will do."""
    prior = sfa.Normal(0, 0.7)
    effect, nu, share = draw({"d": prior}, rng)["d"], 1 + rng.exponential(29), rng.beta(1.5, 1.5)
    x, y = np.sqrt([[2 * share], [2 - 2 * share]]) * rng.standard_t(nu, (2, 40))
    bf = sfa.t_test_bf(x + effect, y, prior=prior, robust=True, equal_var=False)
    return {"eff_size": bf.posterior.prob(below=effect)}


def linear(rng, family="gaussian", groups=""):
    """12 subjects by 8 items. The predictor is centred, so the intercept has its own prior."""
    subject, item = np.divmod(np.arange(96), 8)
    x = rng.standard_normal(96)
    data = pd.DataFrame({"x": x - x.mean(), "id": subject, "item": item})
    priors = {"Intercept": MEAN, "x": sfa.Normal(0, 2), "sigma": SCALE}
    priors |= {"nu": NU} if family == "student" else {}
    priors |= {"sd_id": sfa.Normal(0, 2, lower=0)} if groups else {}
    priors |= {"sd_id_x": sfa.Gamma(2, 2)} if "x | id" in groups else {}
    priors |= {"sd_item": sfa.Exponential(1)} if "item" in groups else {}
    truth = draw(priors, rng)
    first, second = rng.standard_normal((2, 12))
    if "sd_id_x" in truth:
        truth["cor_id_Intercept_x"] = rho = rng.uniform(-1, 1)
        second = rho * first + np.sqrt(1 - rho**2) * second
    noise = rng.standard_t(truth["nu"], 96) if family == "student" else rng.standard_normal(96)
    data["y"] = (
        truth["Intercept"]
        + truth.get("sd_id", 0) * first[subject]
        + truth.get("sd_item", 0) * rng.standard_normal(8)[item]
        + (truth["x"] + truth.get("sd_id_x", 0) * second[subject]) * data.x
        + truth["sigma"] * noise
    )
    return below(sfa.lm(f"y ~ x{groups}", data, family=family, priors=priors, **quick(rng)), truth)


WRONG = "wrong model: normal fit to t data"
STUDIES = {
    "t test, n = 6": partial(t_test, n=6),
    "t test, n = 2,000 (nodes)": partial(t_test, n=2000),
    "t test, normal": partial(t_test, n=20, likelihood="normal"),
    "correlation, n = 12": partial(correlation, n=12),
    "correlation, n = 2,000 (nodes)": partial(correlation, n=2000),
    "proportions": proportions,
    "Poisson": poisson,
    "t_test_bf, robust": effect_size,
    "lm": linear,
    "lm, Student": partial(linear, family="student"),
    "lm, slopes": partial(linear, groups=" + (1 + x | id)"),
    "lm, crossed": partial(linear, groups=" + (1 + x | id) + (1 | item)"),
    "lm, Student with groups": partial(linear, family="student", groups=" + (1 | id)"),
    WRONG: partial(t_test, n=200, analysed_as="normal"),
}


def ranks(name, count, n_jobs=-1):
    """A row for each simulation: the share of each parameter's posterior below its true value."""
    return pd.DataFrame(simulate(name, STUDIES[name], count, n_jobs))


def uniformity(table):
    """The p value of uniform ranks, by Bonferroni over the parameters.

    Kolmogorov and Smirnov's test of the ranks sees bias, and that of the folded ranks sees
    posteriors that are too narrow or too wide.
    """
    samples = [side for _, column in table.items() for side in (column, (2 * column - 1).abs())]
    return min(
        1.0, len(samples) * min(stats.kstest(sample, "uniform").pvalue for sample in samples)
    )
