"""Seeded random cases over the whole range, against mpmath. Each must keep its stated error."""

import default_reference as reference
import numpy as np
import pytest
from pytest import approx
from scipy import stats

import pystanfa as sfa

pytestmark = pytest.mark.filterwarnings("error")

SIDES = {0: "two-sided", 1: "greater", -1: "less"}


def check(bf, expected):
    limit = 1e-6 * max(1, abs(expected))
    assert bf.error <= limit
    assert abs(bf.log_bf10 - expected) <= (bf.error or limit)


def size(rng, least):
    """Half of the sizes are tiny, where the integrands are least normal."""
    return int(
        least + rng.integers(4) if rng.random() < 0.5 else least * (1e7 / least) ** rng.random()
    )


def design(rng):
    """t, the sample sizes, the effective size and the degrees of freedom."""
    t = 10 ** rng.uniform(-2, 4) * rng.choice([-1, 1])
    sizes = [size(rng, 2) for _ in range(rng.integers(1, 3))]
    return t, sizes, 1 / sum(1 / n for n in sizes), sum(sizes) - len(sizes)


@pytest.mark.parametrize("seed", range(24))
def test_t_with_a_centred_cauchy(seed):
    rng, side = np.random.default_rng([1, seed]), seed % 3 - 1
    t, sizes, n_eff, df = design(rng)
    scale = 10 ** rng.uniform(-3, 2) if seed % 2 else 0.5**0.5
    bf = sfa.t_stat_bf(t, *sizes, prior=sfa.Cauchy(0, scale), alternative=SIDES[side])
    check(bf, reference.t_cauchy(t, n_eff, df, scale, side))


@pytest.mark.parametrize("t", [-1e4, 1e4])
@pytest.mark.parametrize("n", [2, 10**7])
@pytest.mark.parametrize("prior", [sfa.Cauchy(0, 1), sfa.StudentT(1, 0, 1)])
def test_t_in_the_corners_by_both_routes(t, n, prior):
    bf = sfa.t_stat_bf(t, n, prior=prior, alternative="greater")
    check(bf, reference.t_cauchy(t, n, n - 1, 1, 1))


@pytest.mark.parametrize("seed", range(18))
def test_t_with_a_shifted_normal(seed):
    rng, side = np.random.default_rng([2, seed]), seed % 3 - 1
    t, sizes, n_eff, df = design(rng)
    mu, sd = rng.uniform(-1, 1), 10 ** rng.uniform(-1.3, 1)
    bf = sfa.t_stat_bf(t, *sizes, prior=sfa.Normal(mu, sd), alternative=SIDES[side])
    low, high = 0 if side > 0 else -np.inf, 0 if side < 0 else np.inf
    check(bf, reference.t_normal(t, n_eff, df, mu, sd, low, high))


@pytest.mark.parametrize("seed", range(6))
def test_t_with_an_interval_null(seed):
    rng = np.random.default_rng([3, seed])
    t, sizes, n_eff, df = design(rng)
    low, high = -rng.uniform(0, 0.4), rng.uniform(0, 0.4)
    below, inside, above = (
        reference.t_normal(t, n_eff, df, 0.2, 0.8, *ends)
        for ends in ((-np.inf, low), (low, high), (high, np.inf))
    )
    masses = stats.norm(0.2, 0.8).cdf(low), stats.norm(0.2, 0.8).sf(high)
    outside = np.logaddexp(*(np.log(masses) + [below, above])) - np.log(sum(masses))
    options = {"prior": sfa.Normal(0.2, 0.8), "null_interval": (low, high)}
    check(sfa.t_stat_bf(t, *sizes, **options), outside - inside)
    check(sfa.t_stat_bf(t, *sizes, alternative="greater", **options), above - inside)


@pytest.mark.parametrize("seed", range(9))
def test_t_with_a_shifted_and_truncated_student(seed):
    rng = np.random.default_rng([4, seed])
    t, n, df = rng.uniform(-4, 4), int(rng.integers(6, 80)), [1, 3, 20][seed % 3]
    mu, scale, low = rng.uniform(-1, 1), rng.uniform(0.08, 1), rng.uniform(-1, 0)
    bf = sfa.t_stat_bf(t, n, prior=sfa.StudentT(df, mu, scale, lower=low, upper=2))
    log, delta, mass = reference.t_any_prior(t, n, n - 1, stats.t(df, mu, scale), low, 2)
    check(bf, log)
    assert bf.posterior.mean() == approx(delta @ mass, abs=1e-5)
    assert bf.posterior.sd() == approx(np.sqrt((delta - delta @ mass) ** 2 @ mass), rel=1e-4)


@pytest.mark.parametrize("seed", range(24))
def test_correlation(seed):
    rng, side = np.random.default_rng([5, seed]), seed % 3 - 1
    r = np.tanh(10 ** rng.uniform(-3.5, 0) if seed % 4 == 0 else rng.uniform(0, np.arctanh(0.9999)))
    r, n, kappa = r * rng.choice([-1, 1]), size(rng, 4), 10 ** rng.uniform(-3, 1) if seed % 2 else 1
    bf = sfa.cor_stat_bf(r, n, kappa=kappa, alternative=SIDES[side])
    check(bf, reference.correlation(r, n, kappa, side))


@pytest.mark.parametrize("n", [4, 10**7])
@pytest.mark.parametrize("side", SIDES)
def test_correlation_in_the_corners(n, side):
    bf = sfa.cor_stat_bf(0.9999, n, alternative=SIDES[side])
    check(bf, reference.correlation(0.9999, n, 1, side))


@pytest.mark.parametrize("seed", range(45))
def test_binomial(seed):
    rng, side = np.random.default_rng([6, seed]), seed % 3 - 1
    n, p, (a, b) = size(rng, 1), rng.uniform(0.02, 0.98), 10 ** rng.uniform(-0.5, 1.5, 2)
    k = int(rng.binomial(n, rng.choice([0, p, p, rng.random(), 1])))
    bf = sfa.binom_test_bf(k, n, p=p, prior=sfa.Beta(a, b), alternative=SIDES[side])
    check(bf, reference.binomial(k, n, p, a, b, side))


@pytest.mark.parametrize(("k", "n"), [(0, 1), (3, 10), (10**7, 10**7), (4_999_000, 10**7)])
def test_binomial_by_quadrature(k, n):
    bf = sfa.binom_test_bf(k, n, prior=sfa.Uniform(0, 1), alternative="less")
    check(bf, reference.binomial(k, n, 0.5, 1, 1, -1))


@pytest.mark.parametrize("seed", range(24))
def test_table(seed):
    rng, fixed = np.random.default_rng([7, seed]), ["rows", "columns", "total", "none"][seed % 4]
    rows, columns = (rng.dirichlet(np.ones(k)) for k in rng.integers(2, 6, 2))
    cells = np.outer(rows, columns) * np.exp(seed % 3 * rng.random((len(rows), len(columns))))
    counts = 1 + rng.poisson(size(rng, 4) * cells / cells.sum())
    a = rng.choice([1, 2.5, 30])
    check(
        sfa.contingency_bf(counts, fixed=fixed, concentration=a), reference.table(counts, a, fixed)
    )


@pytest.mark.parametrize("alternative", SIDES.values())
@pytest.mark.parametrize("prior", [sfa.Cauchy(0, 1), sfa.Cauchy(0.3, 1e-6), sfa.Normal(-1, 0.1)])
def test_valid_t_is_finite_far_beyond_the_usual_range(prior, alternative):
    t, n = np.array([-1e100, -1e8, 0, 1e-200, 1e8, 1e100]), np.array([[2], [50], [1e10]])
    assert np.isfinite(sfa.t_stat_bf(t, n, prior=prior, alternative=alternative).log_bf10).all()


@pytest.mark.parametrize("alternative", SIDES.values())
@pytest.mark.parametrize("kappa", [1e-8, 1, 1e4])
def test_valid_r_is_finite_far_beyond_the_usual_range(kappa, alternative):
    r, n = np.array([-1 + 2e-16, 0, 1e-200, 0.5, 1 - 2e-16]), np.array([[4], [50], [1e10]])
    assert np.isfinite(sfa.cor_stat_bf(r, n, kappa=kappa, alternative=alternative).log_bf10).all()
