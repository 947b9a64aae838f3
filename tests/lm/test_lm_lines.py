"""Stray values of a predictor, and small cells, give a Student t regression rival lines."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import pystanfa as sfa
from pystanfa.results import sampling


def slipped(noise):
    """y = 2 x with noise, where one of the 24 values of x has a slipped decimal point."""
    z = stats.norm.ppf((np.arange(24) + 0.5) / 24)
    x = 50 + 10 * z
    y = 2 * x + noise * z[np.arange(24) * 7 % 24]
    return {"x": np.where(np.arange(24) == 12, 10 * x, x), "y": y, "g": np.arange(24) % 4}


def share_of_steep_lines(x, y):
    """The posterior probability of a slope above 1 under the default priors, on a grid."""
    scale = round(stats.median_abs_deviation(y, scale="normal"), 1)
    nu = 1 + np.exp(np.linspace(-5, 5, 14))[:, None, None, None]
    sigma = np.geomspace(1, 50, 24)[:, None, None]
    at_50, slope = np.linspace(84, 116, 49)[:, None], np.linspace(-0.3, 2.9, 129)
    log = stats.gamma.logpdf(nu, 2, scale=10) + np.log(nu - 1)
    log = log + stats.t.logpdf(at_50 + slope * (x.mean() - 50), 3, round(np.median(y), 1), scale)
    log = log + stats.t.logpdf(sigma, 3, 0, scale) + np.log(sigma)
    log = log + len(y) * (stats.t.logpdf(0, nu) - np.log(sigma))
    for one, value in zip(x, y, strict=True):
        log -= (nu + 1) / 2 * np.log1p(((value - at_50 - slope * (one - 50)) / sigma) ** 2 / nu)
    return special.softmax(log)[..., slope > 1].sum()


@pytest.mark.parametrize(("noise", "low", "high"), [(4, 0.999, 1), (11, 0.1, 0.9)])
@pytest.mark.parametrize(
    ("formula", "priors"),
    [
        ("y ~ x", {}),
        # Neither a distant bound nor effects this small move the posterior.
        ("y ~ x", {"b": sfa.Uniform(-100, 100)}),
        ("y ~ x + (1 | g)", {"sd": sfa.Point(0.001)}),
    ],
)
def test_a_slipped_decimal_point_gets_its_share(formula, priors, noise, low, high):
    data = slipped(noise)
    exact = share_of_steep_lines(data["x"], data["y"])
    assert low <= exact <= high
    fit = sfa.lm(formula, data, family="student", priors=priors)
    # Three standard errors of a share at the least ESS that passes, 400.
    assert fit["x"].prob(above=1) == approx(exact, abs=0.002 + 0.15 * (exact - exact**2) ** 0.5)


def test_a_narrow_heavy_tailed_prior_does_not_hide_the_steep_line():
    # The prior costs that line about 11 in the log, and the data give it over twice as much.
    fit = sfa.lm("y ~ x", slipped(2), family="student", priors={"b": sfa.Cauchy(0, 0.002)})
    assert fit["x"].prob(above=1) > 0.99


def test_a_cluster_far_out_on_one_of_many_predictors():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 20))
    y = x.sum(axis=1) + 0.3 * rng.normal(size=300)
    x[:8, 11] += 40
    data = pd.DataFrame(x).add_prefix("x")
    fit = sfa.lm("y ~ " + " + ".join(data), data.assign(y=y), family="student", draws=2000)
    assert fit["x11"].median() == approx(1, abs=3 * fit["x11"].sd())
    assert fit["x11"].sd() < 0.05


def split_cells(count):
    """A fit of a large cell around 0, and `count` cells that each hold -5,000 and 5,000."""
    bulk = stats.norm.ppf((np.arange(60) + 0.5) / 60)
    data = {
        "y": [*bulk, *[-5000, 5000] * count],
        "g": [0] * 60 + sorted([*range(1, count + 1)] * 2),
    }
    return sfa.lm("y ~ C(g)", data, family="student", priors={"Intercept": sfa.Normal(0, 1e4)})


def test_either_value_of_a_cell_of_two_may_be_the_outlier():
    # The data and the priors are symmetric about 0.
    fit = split_cells(1)
    difference = fit[fit.parameters[1]]
    assert difference.prob(above=4000) == approx(0.5, abs=0.025)
    assert difference.prob(below=-4000) == approx(0.5, abs=0.025)
    assert "2 separate modes" in fit.notes[0]


def test_too_many_modes_are_refused():
    with pytest.raises(sfa.ConvergenceError, match="over 8 separate modes"):
        split_cells(4)


def test_chains_that_all_leave_a_mode_do_not_pass_for_converged(monkeypatch):
    first_guess = sampling._first_guess

    def only_the_first(problem, density, modes, rng):
        return first_guess(problem, density, modes[:1], rng)

    monkeypatch.setattr(sampling, "_first_guess", only_the_first)
    fit = split_cells(1)
    assert fit[fit.parameters[1]].prob(above=0) == approx(0.5, abs=0.025)
