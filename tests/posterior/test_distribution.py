import pickle

import numpy as np
import pytest
from arviz_stats.base import array_stats
from pytest import approx
from scipy import signal, stats

import pystanfa as sfa
from pystanfa.posterior.diagnostics import diagnose, mean_ess
from pystanfa.views.text import number

GAMMA = stats.gamma(4)


@pytest.mark.parametrize(
    ("posterior", "tolerance"),
    [
        (sfa.Posterior(GAMMA.ppf((np.arange(100_000) + 0.5) / 100_000)), 2e-3),
        (sfa.Posterior.from_density(x := np.linspace(0, 40, 8001), 7 * GAMMA.pdf(x)), 2e-3),
    ],
)
def test_draws_and_grids_describe_a_gamma(posterior, tolerance):
    found = (
        posterior.mean(),
        posterior.sd(),
        posterior.median(),
        posterior.iqr(),
        *posterior.eti(0.8),
    )
    exact = 4, 2, GAMMA.median(), np.diff(GAMMA.ppf([0.25, 0.75]))[0], *GAMMA.ppf([0.1, 0.9])
    assert found == approx(exact, rel=tolerance)
    low, high = posterior.hdi()
    assert GAMMA.cdf(high) - GAMMA.cdf(low) == approx(0.95, abs=1e-4)
    assert GAMMA.pdf(low) == approx(GAMMA.pdf(high), rel=0.01)
    half = posterior.mad() / 1.4826
    assert GAMMA.cdf(GAMMA.median() + half) - GAMMA.cdf(GAMMA.median() - half) == approx(
        0.5, abs=1e-4
    )
    assert posterior.mode() == approx(3, abs=0.04)
    assert posterior.prob(above=2, below=5) == approx(GAMMA.cdf(5) - GAMMA.cdf(2), abs=1e-4)


def test_bounds_are_reached_only_where_the_density_is_high():
    rng = np.random.default_rng(0)
    at, off = (sfa.Posterior(rng.beta(a, b, 10_000), bounds=(0, 1)) for a, b in ((4, 1), (10, 2)))
    assert at.hdi().high == at.mode() == 1
    assert off.hdi().high < 0.999 and off.mode() == approx(0.9, abs=0.03)


def test_points_and_strict_bounds():
    grid = np.arange(-0.3, 0.35, 0.1)  # Its fourth value is 5.6e-17.
    points = sfa.Posterior.from_points(grid, [1, 1, 2, 8, 4, 3, 1])
    assert points.prob(above=0) == approx(0.4) and points.prob(below=0) == approx(0.2)
    assert points.prob(above=-0.1, below=0.2) == approx(0.6)
    assert points.hdi(0.75) == approx((0, 0.2)) and points.median() == approx(0)


def test_rope():
    posterior = sfa.Posterior(stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000))
    assert posterior.rope(-3, 3) == (approx(0.9973, abs=2e-4), "accept")
    assert [posterior.rope(*ends).decision for ends in ((-1, 1), (2, 3))] == ["undecided", "reject"]


@pytest.mark.parametrize(
    "call",
    [
        lambda p: sfa.Posterior([]),
        lambda p: sfa.Posterior([1, np.nan]),
        lambda p: p.hdi(95),
        lambda p: p.quantile(2),
        lambda p: p.prob(),
        lambda p: p.prob(above=2, below=1),
        lambda p: p.rope(1, 1),
        lambda p: p.plot("ci"),
    ],
)
def test_refusals(call):
    with pytest.raises(ValueError):
        call(sfa.Posterior([1, 2, 3]))


@pytest.mark.parametrize("length", [501, 2500])
@pytest.mark.parametrize("carry", [-0.5, 0, 0.9])
def test_diagnostics_are_arviz_s(carry, length):
    noise = np.random.default_rng(length).standard_t(3, (4, length))
    draws = np.round(signal.lfilter([1], [1, -carry], noise) + [[0], [0], [0], [0.2]], 2)
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    expected = np.array([array_stats.rhat(draws), array_stats.ess(draws), tail])
    assert diagnose(draws) == approx(expected, rel=1e-3)
    assert mean_ess(draws) == approx(float(array_stats.ess(draws, method="mean")), rel=1e-3)


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (-0.001, 0.5, "0.00"),
        (123456.7, 300, "123457"),
        (2.5e12, 3e10, "2.500e+12"),
        (0.012345, None, "0.0123"),
    ],
)
def test_digits_follow_the_spread(value, spread, text):
    assert number(value, spread) == text


def test_priors_are_frozen_values_that_print_as_written():
    prior = sfa.StudentT(3, 101, 2.5, lower=0)
    assert repr(prior) == "StudentT(3, 101, 2.5, lower=0)"
    assert {prior} == {pickle.loads(pickle.dumps(prior))} and prior != sfa.StudentT(3, 101, 2.5)
    with pytest.raises(AttributeError):
        prior.mu = 0


def test_a_prior_truncated_far_in_its_tail():
    prior, exact = sfa.Normal(0, 1, lower=20), stats.truncnorm(20, np.inf)
    assert prior.ppf([0.1, 0.9]) == approx(exact.ppf([0.1, 0.9]))
    assert (prior.logpdf(20.1), prior.cdf(20.1)) == approx((exact.logpdf(20.1), exact.cdf(20.1)))


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: sfa.Normal(0, 0), ValueError),
        (lambda: sfa.Normal(np.inf, 1), ValueError),
        (lambda: sfa.Normal("0", 1), TypeError),
        (lambda: sfa.Uniform(1, 1), ValueError),
        (lambda: sfa.Beta(1, 1, lower=2), ValueError),
        (lambda: sfa.Point(1, lower=2), ValueError),
        (lambda: sfa.Normal(100, 1).truncated(0, 1), ValueError),
    ],
)
def test_bad_priors(make, error):
    with pytest.raises(error):
        make()
