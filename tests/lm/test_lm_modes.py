"""Two populations, which a Student t can explain by heavy tails or by a wide scale."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import pystanfa as sfa


def clusters(distance):
    """130 values around 0 and 70 around `distance`, spread evenly over ten groups."""
    parts = [stats.norm.ppf((np.arange(n) + 0.5) / n) + m for n, m in ((130, 0), (70, distance))]
    return {"y": np.round(4 * np.concatenate(parts)) / 4, "g": np.arange(200) % 10}


def share_of_heavy_tails(y):
    """The posterior probability of nu < 4 under the default priors of y ~ 1, on a grid."""
    scale = max(2.5, round(stats.median_abs_deviation(y, scale="normal"), 1))
    nu = 1 + np.exp(np.linspace(-8, 5.5, 40))[:, None, None]
    mu, sigma = np.linspace(-1, y.mean() + 3, 200)[:, None], np.geomspace(0.5, 2 * y.std(), 120)
    log = stats.gamma.logpdf(nu, 2, scale=10) + np.log(nu - 1)
    log = log + stats.t.logpdf(mu, 3, round(np.median(y), 1), scale)
    log = log + stats.t.logpdf(sigma, 3, 0, scale) + np.log(sigma)
    log = log + len(y) * (stats.t.logpdf(0, nu) - np.log(sigma))
    for value, count in zip(*np.unique(y, return_counts=True), strict=True):
        log -= count * (nu + 1) / 2 * np.log1p(((value - mu) / sigma) ** 2 / nu)
    return special.softmax(log)[nu.ravel() < 4].sum()


@pytest.mark.parametrize(
    ("distance", "low", "high"), [(10, 0, 1e-4), (14, 0.1, 0.9), (20, 0.9999, 1)]
)
def test_each_mode_gets_its_share(distance, low, high):
    data = clusters(distance)
    exact = share_of_heavy_tails(data["y"])
    assert low <= exact <= high
    fit = sfa.lm("y ~ 1", data, family="student")
    assert fit["nu"].prob(below=4) == approx(exact, abs=0.025)
    assert bool(fit.notes) == (low == 0.1)


@pytest.mark.parametrize("distance", [9, 14, 28])
def test_and_so_it_does_with_group_effects(distance):
    # Effects this small leave the posterior that of y ~ 1, while they are still sampled.
    data, priors = clusters(distance), {"sd": sfa.Point(0.001)}
    fit = sfa.lm("y ~ 1 + (1 | g)", data, family="student", priors=priors, draws=4000)
    assert fit["nu"].prob(below=4) == approx(share_of_heavy_tails(data["y"]), abs=0.035)
