"""A slope within groups that is not the slope between them gives a mixed model two modes."""

import numpy as np
import pytest
from lm_support import unsampled
from pytest import approx
from scipy import special, stats

import pystanfa as sfa
from pystanfa.engine.density import Density

WIDE = {"Intercept": sfa.Normal(0, 1e4)}


def paradox(noise):
    """Ten groups of four. The slope is 2 within them, and -1 between them."""
    rng = np.random.default_rng(0)
    between, within, errors = 10 * rng.normal(size=(10, 1)), *rng.normal(size=(2, 10, 4))
    x, y = between + within, -between + 2 * within + noise * errors
    return {"x": x.ravel(), "y": y.ravel(), "g": np.arange(40) // 4, "h": np.arange(40) % 11}


def share_above(data, least=0):
    """P(slope > least), on a grid. A balanced likelihood splits into within and between."""
    x, y = data["x"].reshape(10, 4), data["y"].reshape(10, 4)
    scale = max(2.5, round(stats.median_abs_deviation(data["y"], scale="normal"), 1))
    slope = np.linspace(-2, 4, 400)
    sigma, sd = np.geomspace(0.1, 10, 80)[:, None], np.geomspace(1e-3, 300, 120)[:, None, None]
    residuals = y - slope[:, None, None] * x
    within, between = 4 * residuals.var(axis=2).sum(axis=1), 40 * residuals.mean(axis=2).var(axis=1)
    total = sigma**2 + 4 * sd**2
    log = (
        -30 * np.log(sigma) - within / (2 * sigma**2) - 4.5 * np.log(total) - between / (2 * total)
    )
    for spread in (sigma, sd):
        log += stats.t.logpdf(spread, 3, 0, scale) + np.log(spread)
    return special.softmax(log)[..., slope > least].sum()


def assert_share(found, exact):
    # Three standard errors of a share at the least ESS that passes, 400.
    assert found == approx(exact, abs=0.002 + 0.15 * (exact - exact**2) ** 0.5)


@pytest.mark.parametrize(("noise", "low", "high"), [(0.5, 0.999, 1), (1.2, 0.1, 0.9), (3, 0, 0.01)])
@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("", {"priors": WIDE}),
        # These leave the posterior as it is, but have the effects of g sampled.
        (" + (1 | h)", {"priors": WIDE | {"sd_h": sfa.Point(1e-4)}}),
        ("", {"priors": WIDE | {"nu": sfa.Point(1e5)}, "family": "student"}),
    ],
)
def test_each_slope_gets_its_share(terms, options, noise, low, high):
    data = paradox(noise)
    exact = share_above(data)
    assert low <= exact <= high
    fit = sfa.lm(f"y ~ x + (1 | g){terms}", data, **options)
    assert_share(fit["x"].prob(above=0), exact)


def test_a_prior_on_the_sd_can_turn_the_choice():
    # The slope within groups needs an SD of about 25, which this prior rules out.
    priors = {"sd_g": sfa.Normal(0, 0.5), "sd_h": sfa.Point(1e-4)}
    fit = sfa.lm("y ~ x + (1 | g) + (1 | h)", paradox(0.5), priors=priors)
    assert fit["x"].prob(below=0) > 0.999


def test_a_bound_on_the_slope_cuts_off_one_mode_and_keeps_the_other():
    data = paradox(1.3)
    assert share_above(data) < 0.2
    fit = sfa.lm("y ~ x + (1 | g)", data, priors=WIDE | {"x": sfa.Uniform(0.1, 9)})
    assert_share(fit["x"].prob(above=1), share_above(data, 1) / share_above(data, 0.1))


@pytest.mark.parametrize("priors", [{}, {"x": sfa.Uniform(-9, 9), "sd": sfa.Uniform(0, 99)}])
def test_stan_is_started_at_the_rough_modes(priors):
    model = unsampled("y ~ x + (1 + x | g)", paradox(1), priors=priors)
    problem, peaks = model.problem(False), model.guide.peaks
    assert len(peaks) > 1
    for start, peak in zip(problem.starts, peaks, strict=False):
        values = model.parameters(Density(problem).constrain(np.array(start)), False)
        sds = np.sqrt(np.diag(peak.variances[0]))
        assert [values["sigma"], values["sd_g"], values["sd_g_x"]] == approx([peak.sigma, *sds])
        assert values["cor_g_Intercept_x"] == approx(peak.variances[0][0, 1] / sds.prod())
        assert values["x"] == approx(peak.coefficients[1], abs=0.1)
