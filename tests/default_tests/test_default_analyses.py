"""Raw data, posteriors, robustness and sequential analyses of the default tests."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import pystanfa as sfa

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1), (0, 1e-12), (0, 1e120)])
def test_t_from_data_is_t_from_scipys_statistic(rng, offset, unit):
    x, y = np.round(rng.normal([[0.7], [0]], 1, (2, 25)) * 1024) / 1024
    a, b, mu = offset + unit * x, offset + unit * y, unit * 0.25
    cases = [
        (sfa.t_test_bf(a, mu=offset + mu), stats.ttest_1samp(x, 0.25), (25,)),
        (sfa.t_test_bf(a, b, paired=True, mu=mu), stats.ttest_rel(x - 0.25, y), (25,)),
        (sfa.t_test_bf(a, b[:9], mu=mu), stats.ttest_ind(x - 0.25, y[:9]), (25, 9)),
    ]
    for bf, classical, sizes in cases:
        assert bf.log_bf10 == approx(sfa.t_stat_bf(classical.statistic, *sizes).log_bf10, abs=1e-9)


def test_correlation_whose_r_rounds_to_one(rng):
    x, y = np.append(rng.normal(size=(2, 9)), [[1e12], [1e12]], axis=1)
    dx, dy = (np.array([Fraction(v) for v in c]) - sum(map(Fraction, c)) / 10 for c in (x, y))
    unexplained = float(1 - (dx @ dy) ** 2 / (dx @ dx) / (dy @ dy))
    # Near r = 1 the Bayes factor is a constant times (1 - r^2)^(2 - n/2).
    near = sfa.cor_stat_bf(1 - 2.0**-30, 10).log_bf10
    bf = sfa.cor_test_bf(x, y)
    assert bf.log_bf10 == approx(near - 3 * np.log(unexplained / 2.0**-29), rel=1e-6)
    assert bf.posterior.median() == approx(1)


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_sequential_equals_the_test_of_each_prefix(rng, alternative):
    n = 30
    data = pd.DataFrame(
        {"x": rng.normal(size=n), "y": rng.normal(size=n), "g": rng.choice(["a", "b"], n)}
    )
    data = data.assign(won=data.x > -0.5)
    data.loc[n - 3, "y"] = 1e12
    tests = [
        lambda d: sfa.t_test_bf("y", data=d, mu=0.1, alternative=alternative),
        lambda d: sfa.t_test_bf("x", "y", data=d, paired=True, null_interval=(-0.1, 0.1)),
        lambda d: sfa.t_test_bf("y ~ g", data=d, alternative=alternative),
        lambda d: sfa.cor_test_bf("x", "y", data=d, alternative=alternative),
        lambda d: sfa.binom_test_bf("won", data=d, alternative=alternative),
        lambda d: sfa.contingency_bf("won ~ g", data=d, fixed="none"),
    ]
    for test in tests:
        logs = test(data).sequential().set_index("n").log_bf10
        assert logs.index[-1] == n and np.isfinite(logs).all()
        for k in (12, 20, n - 1, n):
            assert logs[k] == approx(test(data[:k]).log_bf10, abs=1e-8)


def test_sequential_takes_two_columns_in_turn(rng):
    x, y = rng.normal(size=8), rng.normal(size=5)
    logs = sfa.t_test_bf(x, y).sequential().set_index("n").log_bf10
    assert list(logs.index) == list(range(4, 14))
    assert logs[7] == approx(sfa.t_test_bf(x[:4], y[:3]).log_bf10)
    assert logs[12] == approx(sfa.t_test_bf(x[:7], y).log_bf10)


def test_sequential_starts_where_there_is_a_statistic():
    assert sfa.t_test_bf([0.3, 0.1 + 0.2, 0.3, 1, 2]).sequential().n.tolist() == [4, 5]
    x = np.arange(7) / 10
    assert sfa.cor_test_bf(x, 3 * x + [0, 0, 0, 0, 0, 1, 0]).sequential().n.tolist() == [6, 7]


@pytest.mark.parametrize(
    ("test", "used"),
    [
        (lambda s: sfa.t_stat_bf(2.4, 30, prior=sfa.Cauchy(0, s), alternative="less"), 0.6),
        (lambda s: sfa.t_stat_bf(2.4, 30, 9, prior=sfa.Normal(0.3, s), null_interval=(0, 0.1)), 7),
        (lambda s: sfa.cor_stat_bf(0.4, 30, kappa=s), 1),
        (lambda s: sfa.binom_test_bf(7, 30, prior=sfa.Beta(s / 2, 1.5 * s)), 4),
        (lambda s: sfa.contingency_bf([[3, 9, 4], [8, 2, 5]], concentration=s), 1),
    ],
)
def test_robustness_equals_the_test_under_each_prior(test, used):
    table = test(used).robustness()
    assert used in table.scale.tolist() and table.scale.is_monotonic_increasing
    for row in table[::5].itertuples():
        assert row.log_bf10 == approx(test(row.scale).log_bf10)


@pytest.mark.parametrize(
    ("k", "n", "a"), [(9, 10, 1), (3, 3, 1), (0, 10, 0.5), (10, 10, 0.5), (3_000_000, 10**7, 2)]
)
def test_binomial_posterior_is_the_conjugate_beta(k, n, a):
    posterior = sfa.binom_test_bf(k, n, prior=sfa.Beta(a, a)).posterior
    exact, q = stats.beta(float(k + a), float(n - k + a)), [0.025, 0.5, 0.975]
    assert posterior.quantile(q) == approx(exact.ppf(q), abs=1e-3 * exact.std())
    assert posterior.sd() == approx(exact.std(), rel=1e-3)


def test_posterior_mass_beyond_the_last_float_is_kept():
    posterior = sfa.binom_test_bf(5, 5, prior=sfa.Beta(0.01, 0.01)).posterior
    assert posterior.prob(below=0.99) == approx(stats.beta(5.01, 0.01).cdf(0.99), abs=1e-3)


@pytest.mark.parametrize(
    "test",
    [
        lambda **side: sfa.t_stat_bf(1.3, 4, **side),
        lambda **side: sfa.t_stat_bf(-2, 10**7, **side),
        lambda **side: sfa.cor_stat_bf(0.6, 5, kappa=2, **side),
        lambda **side: sfa.cor_stat_bf(0.001, 10**6, **side),
    ],
)
def test_posterior_agrees_with_the_one_sided_bayes_factor(test):
    both, above = test(), test(alternative="greater")
    assert both.posterior.prob(above=0) == approx((above / both).bf10 / 2, abs=1e-5)
    assert above.posterior.prob(above=0) == 1


def test_table_posteriors_match_simulation(rng):
    cells = rng.dirichlet([1, 10, 8, 3], 400_000)
    draws = np.log(cells) @ [1, -1, -1, 1]
    posterior = sfa.contingency_bf([[0, 9], [7, 2]]).posterior
    assert posterior.mean() == approx(special.digamma([1, 10, 8, 3]) @ [1, -1, -1, 1], abs=1e-5)
    assert posterior.prob(above=-2) == approx(np.mean(draws > -2), abs=0.002)
    counts = 10_000 * np.array([[5, 1, 2], [1, 4, 3]])
    cramer = sfa.contingency_bf(counts).posterior.median()
    assert cramer == approx(stats.contingency.association(counts), abs=2e-4)


def test_a_null_on_the_boundary():
    assert sfa.binom_test_bf(0, 10, p=0).bf10 == approx(1 / 11)
    assert sfa.binom_test_bf(10, 10, p=1, alternative="less").bf10 == approx(1 / 11)
    impossible = sfa.binom_test_bf(1, 10, p=0)
    assert (impossible.log_bf10, impossible.bf01, impossible.prob_h1) == (np.inf, 0, 1)


def test_a_spike_gives_the_likelihood_ratio():
    assert sfa.binom_test_bf(8, 10, prior=sfa.Point(0.75)).bf10 == approx(1.5**8 * 0.5**2)


@pytest.mark.parametrize(("test", "value"), [(sfa.t_stat_bf, 2.5), (sfa.cor_stat_bf, 0.5)])
@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_arrays_broadcast_and_keep_what_is_missing(test, value, alternative):
    bf = test(
        pd.Series([value, None, -value], dtype="Float64"), [[10], [None]], alternative=alternative
    )
    assert np.isnan(bf.log_bf10).tolist() == [[False, True, False], [True] * 3]
    single = test(-value, 10, alternative=alternative)
    assert (bf.bf10[0, 2], bf.label[0, 2]) == (approx(single.bf10), single.label)
    assert bf.error.shape == bf.prob_h1.shape == (2, 3)
    assert test([], 10).log_bf10.shape == (0,)
    assert "missing" in str(bf) and "missing" in str(test(np.nan, 10))


def test_missing_rows_are_counted_and_printed():
    data = {"x": [1, 2, None, 4, 3, 7], "y": [2, 1, 3, None, 5, 4], "w": [1, 0, None, 1, None, 0]}
    data["g"] = list("aabbab")
    for bf in (
        sfa.t_test_bf("x", "y", data=data, paired=True),
        sfa.cor_test_bf("x", "y", data=data),
        sfa.binom_test_bf("w", data=data),
        sfa.contingency_bf("w ~ g", data=data),
    ):
        assert bf.n_dropped == 2 and "Dropped 2 rows" in str(bf)


def test_the_cache_tells_options_and_names_apart(tmp_path):
    data = {"x": [1, 2, 4, 3.5], "y": [1, 2, 4, 3.5]}
    for name, options in 2 * [
        ("x", {}),
        ("y", {}),
        ("x", {"alternative": "less"}),
        ("x", {"mu": 1}),
    ]:
        cached = sfa.t_test_bf(name, data=data, cache=tmp_path, **options)
        assert str(cached) == str(sfa.t_test_bf(name, data=data, **options))
    assert any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sfa.t_stat_bf([1, np.inf], 10), "t holds inf at position 1"),
        (lambda: sfa.t_stat_bf(1, [10, 5, 1]), "n1 must be at least 2, but is 1 at position 2"),
        (lambda: sfa.t_stat_bf(1, 9, [[3, 4.5]]), r"n2 must be a whole.* position \(0, 1\)"),
        (lambda: sfa.t_stat_bf([1, 2], [3, 4, 5]), "same length"),
        (lambda: sfa.t_stat_bf(1, 9, alternative="bigger"), "alternative"),
        (lambda: sfa.t_stat_bf(1, 9, prior=0.707), "prior must be"),
        (lambda: sfa.t_stat_bf(1, 9, prior=sfa.Beta(1, 1)), "Normal, StudentT or Cauchy"),
        (
            lambda: sfa.t_stat_bf(1, 9, prior=sfa.Cauchy(0, 1, lower=0), alternative="less"),
            "no mass",
        ),
        (lambda: sfa.t_stat_bf(1, 9, null_interval=(0.1, -0.1)), "lower end first"),
        (lambda: sfa.t_stat_bf(1, 9, null_interval=0.1), "two effect sizes"),
        (lambda: sfa.t_stat_bf(1, 9, null_interval=(-np.inf, np.inf)), "no mass outside"),
        (lambda: sfa.t_stat_bf(1, 9).sequential(), "observations"),
        (lambda: sfa.t_stat_bf([1, 2], 9).posterior, "one Bayes factor"),
        (lambda: sfa.t_stat_bf(np.nan, 9).posterior, "missing"),
        (lambda: sfa.t_test_bf([1]), "at least 2"),
        (lambda: sfa.t_test_bf([1, 2], robust="no"), "robust"),
        (lambda: sfa.cor_stat_bf([0.2, 1.2], 10), "between -1 and 1, but is 1.2 at position 1"),
        (lambda: sfa.cor_stat_bf(0.2, 3), "at least 4"),
        (lambda: sfa.cor_stat_bf(0.2, 30, kappa=0), "kappa"),
        (lambda: sfa.cor_test_bf([1, 2, 3, 4], [2, 4, 6, 8]), "perfect"),
        (lambda: sfa.binom_test_bf(3, 10, p=1.5), "p must be"),
        (lambda: sfa.binom_test_bf(3, 10, p=0, alternative="less"), "no probabilities"),
        (lambda: sfa.binom_test_bf(3, 10, prior=sfa.Uniform(2, 3)), "no mass"),
        (lambda: sfa.binom_test_bf(3, 10, prior=sfa.Point(0)), "cannot happen"),
        (lambda: sfa.contingency_bf([[1, 2], [0, 0]]), "row '2' is empty"),
        (lambda: sfa.contingency_bf([[0, 2], [0, 3]], fixed="total"), "column '1' is empty"),
        (lambda: sfa.contingency_bf([[1, 2]]), "at least 2 rows"),
        (lambda: sfa.contingency_bf([[1, 2], [3, 4]], concentration=0.5), "above 0.5"),
        (lambda: sfa.contingency_bf([[1, 2], [3, 4]], fixed="both"), "fixed"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


def test_an_answer_that_nobody_gave():
    # Flat priors: each group's count has probability 1 / (n + 1), and the pooled one 1 / 6.
    bf = sfa.contingency_bf([[0, 2], [0, 3]])
    assert bf.bf10 == pytest.approx(6 / 12) and bf.posterior.hdi().low < 0 < bf.posterior.hdi().high
    assert len(bf.robustness()) > 3 and "BF10" in bf.report()
