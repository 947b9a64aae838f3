"""The tests that run Stan, against sums over dense grids of the full likelihood."""

import default_reference as reference
import numpy as np
import pytest
from pytest import approx
from scipy import stats

import pystanfa as sfa

CAUCHY = stats.cauchy(0, 0.5**0.5)


def check(bf, expected):
    assert 0 < bf.error <= 0.005
    assert bf.log_bf10 == approx(expected, abs=4 * bf.error)


def normal_groups(shift, sizes=(14, 20), sds=(2, 1)):
    rng = np.random.default_rng(3)
    return rng.normal(shift, sds[0], sizes[0]), rng.normal(0, sds[1], sizes[1])


def test_unequal_variances_in_any_units():
    x, y = normal_groups(1)
    expected = reference.unequal_variances(x, y, CAUCHY.pdf, np.linspace(-3, 4, 71))
    bf = sfa.t_test_bf(1e9 + 1e3 * x + 70, 1e9 + 1e3 * y, mu=70, equal_var=False)
    check(bf, expected)
    assert "unequal variances" in bf.report()


def test_a_null_with_two_modes():
    # Either group's variance can grow to cover the gap between the means.
    x, y = normal_groups(5, (15, 15), (1, 1))
    expected = reference.unequal_variances(x, y, CAUCHY.pdf, np.linspace(-1, 12, 105))
    check(sfa.t_test_bf(x, y, equal_var=False), expected)


def test_interval_null_with_unequal_variances():
    x, y = normal_groups(1)
    above, inside = (
        reference.unequal_variances(x, y, CAUCHY.pdf, np.linspace(low, high, points))
        - np.log(CAUCHY.cdf(np.inf if high > 1 else high) - CAUCHY.cdf(low))
        for low, high, points in ((0.2, 3, 141), (-0.2, 0.2, 41))
    )
    bf = sfa.t_test_bf(x, y, equal_var=False, null_interval=(-0.2, 0.2), alternative="greater")
    check(bf, above - inside)
    # The posterior odds of the two regions are the prior odds times the Bayes factor.
    odds = bf.bf10 * CAUCHY.sf(0.2) / (1 - 2 * CAUCHY.sf(0.2))
    assert bf.posterior.prob(above=0.2) == approx(odds / (1 + odds), abs=0.005)


def test_robust_two_samples():
    x, y = normal_groups(1, (12, 12), (1, 1))
    x[0] = -15
    check(
        sfa.t_test_bf(x, y, robust=True),
        reference.robust([x, y], CAUCHY.pdf, np.arange(-3, 6, 0.2)),
    )


def test_a_null_under_which_one_group_passes_for_outliers():
    x, y = normal_groups(1e4, (15, 10), (1, 1))
    found = sfa.t_test_bf(x, y, robust=True).test._marginal(sfa.Point(0), 10_000)
    assert found.log == approx(reference.robust_null(x, y), abs=4 * found.error)


def test_robust_one_sample_with_its_curves(tmp_path):
    x = np.append(np.random.default_rng(4).normal(0.6, 1, 24), 1e12)

    def expected(values, sd):
        return reference.robust([values], stats.norm(0.2, sd).pdf, np.arange(-2, 4, 0.05))

    bf = sfa.t_test_bf(x, robust=True, prior=sfa.Normal(0.2, 0.5))
    check(bf, expected(x, 0.5))
    widest = bf.robustness().iloc[-1]
    assert widest.log_bf10 == approx(expected(x, widest.scale), abs=4 * widest.error)
    *_, earlier, last = bf.sequential().itertuples()
    assert earlier.log_bf10 == approx(expected(x[: earlier.n], 0.5), abs=4 * earlier.error)
    assert (last.n, last.log_bf10) == (25, bf.log_bf10)
    bf.save(tmp_path / "bf.nc")
    assert str(sfa.load(tmp_path / "bf.nc")) == str(bf)


def test_the_seed_alone_sets_the_result():
    logs = [sfa.t_test_bf(*normal_groups(1), equal_var=False, seed=s).log_bf10 for s in (1, 1, 2)]
    assert logs[0] == logs[1] != logs[2]


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (([0] * 60 + [-1] * 30 + [-2] * 10,), "collapse"),
        (([0, 0, 1, 2],), "collapse"),
        (([1, 1, 2], [3, 4, 6]), "collapse"),
        (normal_groups(0, sds=(1000, 1)), "equal_var=False"),
    ],
)
def test_robust_refuses_data_that_would_break_it(samples, words):
    with pytest.raises(ValueError, match=words):
        sfa.t_test_bf(*samples, robust=True)
