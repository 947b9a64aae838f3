import numpy as np
import pytest
from estimation_reference import agrees
from pytest import approx
from scipy import optimize, special, stats

import pystanfa as sfa

CARS = sfa.load_example("mtcars")


def log_posterior(points, x, y):
    """The default model at rows of (atanh rho, mu, mu, log sigma, log sigma, log(nu - 1))."""
    rho, (sx, sy, excess) = np.tanh(points[:, :1]), np.exp(points[:, 3:]).T[..., None]
    a, b, nu = (x - points[:, 1:2]) / sx, (y - points[:, 2:3]) / sy, excess + 1
    distance = (a**2 - 2 * rho * a * b + b**2) / (1 - rho**2)
    each = -np.log(2 * np.pi * sx * sy * np.sqrt(1 - rho**2)) - (nu + 2) / 2 * np.log1p(
        distance / nu
    )
    prior = np.log((1 - rho**2) / 2 * sx * sy * excess) + stats.expon.logpdf(excess, scale=29)
    log = each.sum(axis=1) + prior[:, 0]
    for column, values in ((1, x), (2, y)):
        mad = stats.median_abs_deviation(values, scale=1 / 1.4826)
        wide = 1000 * max(mad, values.std(ddof=1))
        log += stats.norm.logpdf(points[:, column], np.median(values), wide) - np.log(
            wide - mad / 1000
        )
    return log


def importance_sample(x, y, centre, spreads, counts, keep=lambda points: True):
    """Points and their log weights, from a proposal that is refitted for each of `counts`."""
    shape = np.diag(spreads) ** 2
    for count in counts:
        proposal = stats.multivariate_t(centre, shape, df=6, seed=count)
        points = proposal.rvs(count)
        points = points[(np.abs(points[:, 0]) < 15) & keep(points)]
        log = log_posterior(points, x, y) - proposal.logpdf(points) - np.log(count)
        centre, shape = (
            special.softmax(log) @ points,
            np.cov(points.T, aweights=special.softmax(log)),
        )
    return points, log


def test_against_importance_sampling():
    x, y = CARS.wt.to_numpy(), CARS.hp.to_numpy(float)
    centre, spreads = [0.8, 3.2, 140, 0, 4.2, 2.5], [0.3, 0.3, 20, 0.3, 0.3, 1.5]
    points, log = importance_sample(x, y, centre, spreads, (30_000, 200_000))
    weights = special.softmax(log)
    fit = sfa.cor_test("wt", "hp", data=CARS)
    agrees(fit, "rho", np.tanh(points[:, 0]), weights)
    agrees(fit, "mu[2]", points[:, 2], weights)
    agrees(fit, "sigma[1]", np.exp(points[:, 3]), weights)
    evidence = fit.marginal_likelihood()
    error = np.hypot(evidence.error, np.sqrt(weights @ weights))
    assert evidence.log == approx(special.logsumexp(log), abs=4 * error)


@pytest.mark.parametrize(("n", "rho"), [(8, 0.5), (12, -0.9999), (3000, 0.9999)])
def test_normal_likelihood_against_quadrature(n, rho):
    # With flat priors the means and one scale integrate out, which leaves rho and the log ratio
    # of the scales: (1 - rho^2)^(-1/2) (cosh(t) - rho r)^-(n - 2), times (1 - rho^2)^((n - 2) / 2).
    x, y = np.random.default_rng(n).multivariate_normal([0, 0], [[1, rho], [rho, 1]], n).T
    r = np.corrcoef(x, y)[0, 1]
    z = np.arctanh(r) + np.linspace(-12, 12, 801)[:, None] / np.sqrt(n)
    turn = np.linspace(-6, 6, 1201)
    t, grid = np.sqrt((1 - r**2) / n) * np.sinh(turn), np.tanh(z)
    log = (n - 1) / 2 * np.log1p(-(grid**2)) - (n - 2) * np.logaddexp(
        np.log1p(-grid * r), np.log(2 * np.sinh(t / 2) ** 2 + 1e-300)
    )
    fit = sfa.cor_test(1e9 + x, 1e-12 * y, likelihood="normal")
    weights = special.softmax(log + np.log(np.cosh(turn))).sum(axis=1)
    running = np.cumsum(weights) - weights / 2
    for q in (0.05, 0.5, 0.95):
        exact = np.tanh(np.interp(q, running, z[:, 0]))
        assert fit["rho"].prob(below=exact) == approx(q, abs=4 * np.sqrt(q * (1 - q) / 2500))


def test_pairs_mostly_on_a_line_take_the_normal_likelihood():
    rng = np.random.default_rng(0)
    x = np.round(rng.uniform(0, 100, 40), 1)
    y = np.where(np.arange(40) < 25, np.round(0.3 + 2 * x, 1), rng.uniform(0, 200, 40))
    fit = sfa.cor_test(x, y)
    assert "one line" in fit.notes[0]
    assert fit["rho"].median() == approx(np.corrcoef(x, y)[0, 1], abs=0.05)


def test_a_vast_outlier_is_not_a_line():
    x, y = np.random.default_rng(1).multivariate_normal([0, 0], [[1, -0.7], [-0.7, 1]], 200).T
    clean = np.corrcoef(x, y)[0, 1]
    x[0] = y[0] = 1e12
    assert sfa.cor_test(x, y)["rho"].median() == approx(clean, abs=0.08)


def test_perfect_to_within_rounding():
    celsius = np.random.default_rng(2).uniform(0, 30, 50)
    for fahrenheit in (1.8 * celsius + 32, np.round(1.8 * celsius + 32, 7)):
        with pytest.raises(ValueError, match="perfect"):
            sfa.cor_test(celsius, fahrenheit)


def test_twin_and_predictive():
    fit = sfa.cor_test("wt", "hp", data=CARS)
    twin = fit.classical()  # R's cor.test
    assert (twin.statistic, twin.df, *twin.interval) == approx(
        (4.7957, 30, 0.4025113, 0.8192573), rel=1e-4
    )
    new = fit.predictive()
    # For any elliptical distribution, Kendall's tau is 2 asin(rho) / pi.
    assert stats.kendalltau(new.wt, new.hp)[0] == approx(
        2 / np.pi * np.arcsin(fit["rho"].mean()), abs=0.03
    )
    assert 0.1 < fit.ppc(lambda pairs: np.corrcoef(pairs.T)[0, 1], 400).pvalue < 0.9


@pytest.mark.parametrize(("n", "cluster", "distance"), [(1000, 220, 7.08), (300, 81, 22.0)])
def test_a_cluster_that_makes_two_modes_gets_both(n, cluster, distance):
    # At these distances a heavy-tailed and a normal fit nearly tie. Each has its side of nu = 5.
    x, y = np.random.default_rng(0).standard_normal((n, 2)).T + distance * (np.arange(n) < cluster)
    wide, logs = np.log(x.std()), []
    for start in ([0.5, 0, 0, 0, 0, -1], [1.5, x.mean(), y.mean(), wide, wide, 4]):
        mode = optimize.minimize(lambda p: -log_posterior(p[None], x, y)[0], start, method="Powell")

        def keep(points, is_heavy=not logs):
            return (points[:, 5] < np.log(4)) == is_heavy

        counts = (3000, 3001, 3002, 10_000)
        logs.append(importance_sample(x, y, mode.x, [0.1] * 5 + [0.5], counts, keep)[1])
    exact = special.softmax([special.logsumexp(log) for log in logs])[0]
    assert 0.05 < exact < 0.95 and max(np.linalg.norm(special.softmax(log)) for log in logs) < 0.02
    # Four errors: at most 0.005 from the draws, and a quarter of 0.028 from the weights.
    assert sfa.cor_test(x, y)["nu"].prob(below=5) == approx(exact, abs=4 * np.hypot(0.005, 0.007))
