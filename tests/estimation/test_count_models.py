import numpy as np
import pandas as pd
import pytest
from estimation_reference import agrees, follows
from pytest import approx
from scipy import stats

import pystanfa as sfa


@pytest.mark.parametrize(("k", "n"), [(0, 1), (3, 3), (9, 10), (0, 10**9), (4 * 10**11, 10**12)])
def test_binomial_is_conjugate(k, n):
    follows(sfa.binom_test(k, n)["theta"], stats.beta(k + 1, n - k + 1))


def test_a_spiky_prior_at_its_bound():
    follows(sfa.binom_test(0, 10, prior=sfa.Beta(0.05, 0.05))["theta"], stats.beta(0.05, 10.05))


def test_a_prior_that_is_not_conjugate():
    fit = sfa.binom_test(2, 20, prior=sfa.Normal(0.5, 0.2))
    theta = (np.arange(20_000) + 0.5) / 20_000
    joint = stats.truncnorm(-2.5, 2.5, 0.5, 0.2).pdf(theta) * stats.binom.pmf(2, 20, theta)
    agrees(fit, "theta", theta, joint)
    assert fit.marginal_likelihood().log == approx(np.log(joint.mean()), abs=1e-6)
    assert fit.marginal_likelihood("bridge").log == approx(np.log(joint.mean()), abs=0.01)


def test_data_far_beyond_a_truncation():
    # The posterior falls away from 0.5 at the rate of the log likelihood there, 800,000.
    fit = sfa.binom_test(300_000, 10**6, prior=sfa.Beta(1, 1, lower=0.5))
    follows(fit["theta"], stats.expon(0.5, 1 / 800_000))
    exact = np.log(2 / 800_000) + stats.binom.logpmf(300_000, 10**6, 0.5)
    assert fit.marginal_likelihood().log == approx(exact, abs=1e-4)


def test_a_spike_that_rules_the_data_out():
    with pytest.raises(ValueError, match="impossible"):
        sfa.binom_test(1, 10, prior=sfa.Point(0))


def test_many_proportions():
    counts = np.arange(60)
    fit = sfa.prop_test(counts, 80, draws=4000)
    assert len(fit.summary()) == 60 and "theta_diff[1,2]" in fit.notes[0]
    assert fit["theta_diff[10,60]"].mean() == approx(-50 / 82, abs=0.006)
    with pytest.raises(ValueError, match="1,000 groups"):
        sfa.prop_test([1] * 1001, 2)


def test_three_ways_to_give_proportions():
    trials = pd.DataFrame(
        {"g": ["b"] * 10 + ["a"] * 8, "answer": ["yes"] * 3 + ["no"] * 9 + ["yes"] * 6}
    )
    fits = [
        sfa.prop_test([6, 3], [8, 10]),
        sfa.prop_test(pd.crosstab(trials.g, trials.answer), success="yes"),
        sfa.prop_test("answer ~ g", data=trials, success="yes"),
    ]
    for fit in fits[1:]:
        pd.testing.assert_frame_equal(fit.draws, fits[0].draws)
        assert "(a - b)" in str(fit) and "yes" in str(fit)


@pytest.mark.parametrize(("count", "exposure"), [(0, 3), (10, 2), (10**11, 1e4), (7, 1e-12)])
def test_poisson_is_conjugate(count, exposure):
    follows(sfa.poisson_test(count, exposure)["rate"], stats.gamma(count + 0.5, scale=1 / exposure))


def test_rate_ratio_is_beta_prime():
    fit = sfa.poisson_test([11, 23], [800, 3011])
    follows(fit["rate_ratio"], stats.betaprime(11.5, 23.5, scale=3011 / 800))


def test_replicated_counts_are_beta_binomial():
    fit = sfa.binom_test(8, 10, prior=sfa.Beta(2, 3))
    for each, exact in ((fit, stats.betabinom(10, 10, 5)), (fit.prior, stats.betabinom(10, 2, 3))):
        shares = np.bincount(each.predictive().iloc[:, 0].astype(int), minlength=11) / 10_000
        np.testing.assert_allclose(shares, exact.pmf(np.arange(11)), atol=0.02)
        assert each.ppc(np.sum).pvalue == approx(exact.sf(7), abs=0.035)


@pytest.mark.parametrize(
    ("fit", "alternative", "expected"),
    [  # The statistic, p value and interval of R's binom.test, prop.test and poisson.test.
        (
            lambda: sfa.binom_test(682, 925, p=0.75),
            "two-sided",
            (682, 0.3824916, 0.7076683, 0.7654066),
        ),
        (lambda: sfa.binom_test(0, 10), "less", (0, 0.0009765625, 0, 0.2588656)),
        (
            lambda: sfa.prop_test([16, 7], 50),
            "two-sided",
            (3.613778, 0.05730282, -0.001146708, 0.3611467),
        ),
        (lambda: sfa.prop_test([16, 7], [50, 40]), "less", (1.752839, 0.9072399, -1, 0.3142646)),
        (lambda: sfa.prop_test([5, 5], [11, 10]), "two-sided", (0, 1, -0.5182507, 0.4273416)),
        (lambda: sfa.prop_test([7], [20]), "two-sided", (1.25, 0.2635525, 0.1630867, 0.5905104)),
        (
            lambda: sfa.prop_test([83, 90, 129, 70], [86, 93, 136, 82]),
            "two-sided",
            (12.60041, 0.005585477),
        ),
        (lambda: sfa.poisson_test(10, 2, r=2), "two-sided", (10, 0.008132243, 2.397694, 9.195178)),
        (lambda: sfa.poisson_test(3, 2, r=5), "two-sided", (3, 0.02461366, 0.3093361, 4.383637)),
        (lambda: sfa.poisson_test(0, 2), "two-sided", (0, 0.2782118, 0, 1.844440)),
        (
            lambda: sfa.poisson_test([11, 23], [800, 3011]),
            "two-sided",
            (11, 0.1366344, 0.7922051, 3.843863),
        ),
        (
            lambda: sfa.poisson_test([11, 23], [800, 3011], r=2),
            "less",
            (11, 0.4647087, 0, 3.449130),
        ),
    ],
)
def test_classical_twins(fit, alternative, expected):
    twin = fit().classical(alternative)
    assert (twin.statistic, twin.pvalue, *(twin.interval or ())) == approx(expected, rel=1e-6)
