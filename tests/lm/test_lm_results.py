"""Fitted linear models against closed forms and dense algebra."""

import pickle

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from lm_support import dense_model, experiment, mean_of
from pytest import approx
from scipy import special, stats

import pystanfa as sfa
from pystanfa.analyses.lm import effects as effects_module

CARS = sfa.load_example("mtcars")
DATA = experiment(10, 5, keep=0.9)
SPIKES = {
    "sigma": 1.2,
    "sd_s": 0.8,
    "sd_s_fb": 1.1,
    "cor_s_Intercept_fb": 0.4,
    "sd_item": 0.7,
}


@pytest.fixture(scope="module")
def known():
    """A crossed model with fixed variances and normal priors: all of it is multivariate normal."""
    priors = {name: sfa.Point(value) for name, value in SPIKES.items()}
    priors |= {"Intercept": sfa.Normal(5, 2), "b": sfa.Normal(0, 2)}
    fit = sfa.lm("y ~ x + (f | s) + (1 | item)", DATA, priors=priors)
    z, prior, covariance = dense_model(fit.model, SPIKES)
    x = np.column_stack([np.ones(len(DATA)), DATA.x - DATA.x.mean()])
    return fit, z, prior, covariance + 4 * x @ x.T


@pytest.fixture(scope="module")
def cars():
    return sfa.lm("mpg ~ wt + C(cyl)", CARS)


def test_marginal_likelihood(known):
    fit, _, _, covariance = known
    found = fit.marginal_likelihood()
    exact = stats.multivariate_normal.logpdf(DATA.y - 5, cov=covariance)
    assert found.log == approx(exact, abs=4 * found.error) and found.error < 0.02


def test_group_effects(known):
    fit, z, prior, covariance = known
    gain = np.linalg.solve(covariance, z @ prior).T
    mean, sd = gain @ (DATA.y - 5), np.sqrt(np.diag(prior - gain @ z @ prior))
    by_effect = [
        fit.group_effects(g).sort_index(level=1, sort_remaining=True) for g in ("s", "item")
    ]
    found = pd.concat(by_effect)
    assert np.abs((found["mean"] - mean) / sd).max() < 0.05
    assert found["sd"].to_numpy() == approx(sd, rel=0.05)
    assert fit["r_s[s03,fb]"].mean() == approx(found["mean"]["s03", "fb"], rel=1e-9)


def test_chunks_do_not_change_group_effects(known, monkeypatch):
    whole = known[0].predict(kind="mean")
    monkeypatch.setattr(effects_module, "CHUNK", 1)
    pd.testing.assert_frame_equal(known[0].predict(kind="mean"), whole)


def test_loo(known):
    # Exact for a multivariate normal (Sundararajan and Keerthi 2001).
    fit, _, _, covariance = known
    precision = np.linalg.inv(covariance)
    own = np.diag(precision)
    exact = stats.norm.logpdf(precision @ (DATA.y - 5) / own, scale=own**-0.5)
    assert fit.loo().pointwise == approx(exact, abs=0.05)
    assert fit.loo().se == approx(exact.std(ddof=1) * len(exact) ** 0.5, rel=0.02)
    assert fit._held_out(3) == approx(exact[3], abs=0.03)


def test_predictions_for_known_and_new_levels(known):
    fit, _, _, covariance = known
    signal = covariance - 1.2**2 * np.eye(len(DATA))
    gain = np.linalg.solve(covariance, signal).T
    found = fit.predict(DATA[::-1])[::-1]
    sd = np.sqrt(np.diag(signal - gain @ signal) + 1.2**2)
    assert np.abs((found["mean"] - 5 - gain @ (DATA.y - 5)) / sd).max() < 0.05
    assert found["sd"].to_numpy() == approx(sd, rel=0.04)

    new = {"x": [2, 2], "f": ["b", "b"], "s": ["new", "new"], "item": [8, 9]}
    with pytest.raises(ValueError, match="unknown level 'new' of 's'"):
        fit.predict(new)
    with pytest.raises(ValueError, match="unknown level 'c'"):
        fit.predict({**new, "f": ["b", "c"]}, new_levels=True)
    draws = fit.predict(new, kind="mean", new_levels=True, summary=False)
    draws -= fit.predict({"x": [2, 2]}, kind="mean", groups=False, summary=False)
    shared = 0.8**2 + 1.1**2 + 2 * 0.4 * 0.8 * 1.1
    assert draws.cov().to_numpy() == approx(shared + 0.7**2 * np.eye(2), rel=0.05)


def test_pointwise_results_agree_with_arviz(known):
    fit = known[0]
    tree = fit.to_arviz()
    log_lik = tree.log_likelihood["y"].to_numpy().reshape(fit.n_draws, -1)
    lppd = special.logsumexp(log_lik, axis=0, b=1 / fit.n_draws)
    assert fit.waic().pointwise == approx(lppd - log_lik.var(axis=0, ddof=1))
    assert fit.loo().lppd == approx(lppd, abs=0.05)
    assert tree.posterior_predictive["y"].shape == (4, 2500, len(DATA))


def test_arviz_loo(cars):
    assert float(arviz_stats.loo(cars.to_arviz()).elpd) == approx(cars.loo().elpd, abs=0.05)


def test_r2_from_statistics_is_r2_from_rows(cars):
    fitted = np.array([mean_of(cars.model, draw) for draw in cars.spaced_draws(cars.n_draws)[:50]])
    explained, residual = fitted.var(axis=1), (CARS.mpg.to_numpy() - fitted).var(axis=1)
    assert cars.r2().values[0, :50] == approx(explained / (explained + residual))


def test_an_influential_row_is_refitted():
    data = pd.DataFrame({"x": [*np.linspace(0, 1, 15), 9], "y": [*np.sin(np.arange(15)), 12]})
    priors = {"Intercept": sfa.Normal(0, 1e4), "sigma": sfa.Point(1)}
    fit = sfa.lm("y ~ x", data, priors=priors)
    x = np.column_stack([np.ones(16), data.x])
    inverse = np.linalg.inv(x[:15].T @ x[:15])
    centre, spread = x[15] @ inverse @ x[:15].T @ data.y[:15], np.sqrt(1 + x[15] @ inverse @ x[15])
    assert fit.loo().refitted == (15,) and fit.loo().pareto_k[15] > 0.7
    assert fit.loo().pointwise[15] == approx(stats.norm.logpdf(12, centre, spread), abs=0.15)
    assert "too optimistic" in str(fit.loo(refit=0))


def test_least_squares(cars):
    # R: summary(lm(mpg ~ wt + factor(cyl), mtcars)).
    ols = cars.classical()
    assert ols.coefficients.estimate.tolist() == approx(
        [33.9908, -3.2056, -4.2556, -6.0709], abs=1e-4
    )
    assert ols.coefficients.se.tolist() == approx([1.8878, 0.7539, 1.3861, 1.6523], abs=1e-4)
    assert "F(3, 28) = 48.079, p = 3.59e-11." in ols.report()
    simple = sfa.lm("mpg ~ wt", CARS, draws=400).classical("less")
    expected = stats.linregress(CARS.wt, CARS.mpg, alternative="less")
    assert (simple.pvalue, simple.r2) == approx((expected.pvalue, expected.rvalue**2))
    assert simple.interval == approx(
        (-np.inf, expected.slope + stats.t.ppf(0.95, 30) * expected.stderr)
    )


@pytest.mark.parametrize(("shift", "scale"), [(0, 1e9), (0, 1e-9), (1e9, 1)])
def test_units_of_a_predictor_do_not_matter(cars, shift, scale):
    fit = sfa.lm("mpg ~ wt + C(cyl)", CARS.assign(wt=shift + scale * CARS.wt))
    assert fit["wt"].mean() * scale == approx(cars["wt"].mean(), abs=0.06 * cars["wt"].sd())
    assert fit["wt"].sd() * scale == approx(cars["wt"].sd(), rel=0.05)


def test_a_group_sd_near_zero():
    # The reference is a grid over the SD, with the other parameters fixed.
    data = experiment(30, 4, sd=0)
    priors = {"Intercept": sfa.Point(6.5), "sigma": sfa.Point(1.3), "sd": sfa.Exponential(1)}
    fit = sfa.lm("y ~ 1 + (1 | s)", data, priors=priors)
    grid, means = np.linspace(0, 3, 3001), data.groupby("s").y.mean().to_numpy()
    log = stats.norm.logpdf(means[:, None], 6.5, np.hypot(grid, 1.3 / 2)).sum(axis=0) - grid
    summary = fit.summary().loc["sd_s"]
    assert summary["mean"] == approx(special.softmax(log) @ grid, abs=4 * summary["mcse"])
    exact = np.log(np.trapezoid(np.exp(log - log[0]), grid))
    assert fit.hypothesis("sd_s = 0").log_bf10 == approx(exact, abs=0.03)


def test_a_prior_far_from_the_data_can_win():
    # Least squares is a local mode here, but one that costs 500,000 in log prior.
    data = experiment(40).assign(y=lambda d: 1000 * d.x + d.age / 100)
    fit = sfa.lm("y ~ x", data, priors={"x": sfa.Normal(0, 1)})
    assert abs(fit["x"].median()) < 1 and fit["sigma"].median() > 500


@pytest.mark.parametrize("side", [{"lower": 0}, {"upper": 0}])
def test_a_bounded_slope(side):
    # With sigma fixed and so wide a prior, the posterior is least squares' normal, truncated.
    priors = {"wt": sfa.Normal(0, 1e6, **side), "sigma": sfa.Point(3)}
    found = sfa.lm("mpg ~ wt", CARS, priors=priors).summary().loc["wt"]
    x = CARS.wt - CARS.wt.mean()
    centre, spread = x @ CARS.mpg / (x @ x), 3 / np.sqrt(x @ x)
    ends = (np.array(priors["wt"].support) - centre) / spread
    assert found["mean"] == approx(stats.truncnorm.mean(*ends, centre, spread), abs=4 * found.mcse)


def test_a_narrow_cauchy_prior_keeps_its_peak_and_its_tail():
    # By quadrature: about half of the posterior is at the prior, and half at the data.
    priors = {"wt": sfa.Cauchy(0, 0.05), "sigma": sfa.Point(9), "Intercept": sfa.Point(20)}
    fit = sfa.lm("mpg ~ wt", CARS, priors=priors)
    x, steps = CARS.wt - CARS.wt.mean(), np.linspace(-7, 7, 4000)
    slope = 0.05 * np.sinh(steps)
    log = stats.norm.logpdf(slope, x @ CARS.mpg / (x @ x), 9 / np.sqrt(x @ x))
    weights = special.softmax(log + priors["wt"].logpdf(slope) + np.log(np.cosh(steps)))
    assert 0.2 < weights[slope < -1].sum() < 0.8
    found = fit.summary().loc["wt"]
    assert found["mean"] == approx(weights @ slope, abs=4 * found.mcse)


def test_student_resists_an_outlier():
    # The reference is a grid over the slope, log sigma and log(nu - 1).
    data = experiment(8, sd=0)
    data.loc[0, "y"] = 1e12
    fit = sfa.lm("y ~ x", data, family="student", priors={"Intercept": sfa.Point(6.5)})
    slope, sigma, excess = np.ix_(
        np.linspace(-1.5, 2.5, 41), np.geomspace(0.15, 3, 31), np.geomspace(1e-4, 2, 41)
    )
    log = fit.priors["sigma"].logpdf(sigma) + fit.priors["nu"].logpdf(1 + excess)
    log = log + np.log(sigma * excess)
    for x, y in zip(data.x - data.x.mean(), data.y, strict=True):
        log = log + stats.t.logpdf(y, 1 + excess, 6.5 + slope * x, sigma)
    for name, values in {"x": slope, "sigma": sigma, "nu": 1 + excess}.items():
        found = fit.summary().loc[name]
        assert found["mean"] == approx(np.sum(special.softmax(log) * values), abs=4 * found.mcse)


def test_collinear_columns_under_proper_priors():
    fit = sfa.lm("mpg ~ wt + z", CARS.assign(z=CARS.wt), priors={"b": sfa.Normal(0, 10)})
    assert (fit.draws.wt - fit.draws.z).std() == approx(10 * 2**0.5, rel=0.04)
    with pytest.raises(ValueError, match="collinear"):
        fit.classical()


def test_fits_on_different_rows_are_not_compared(cars):
    fit = sfa.lm("mpg ~ wt + hp", CARS.assign(hp=CARS.hp.mask(CARS.index == 4)), draws=400)
    assert fit.n_dropped == 1 and 4 not in fit.predict().index
    with pytest.raises(ValueError, match="different rows"):
        sfa.compare({"all": cars, "fewer": fit}, by="loo")


def test_saved_fits_keep_their_group_effects(known, tmp_path):
    fit = known[0]
    fit.save(tmp_path / "fit.nc")
    for copy in (sfa.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert copy.report() == fit.report()
        pd.testing.assert_frame_equal(copy.predict(), fit.predict())


def test_figures_take_any_label(tmp_path):
    data = DATA.rename(columns={"x": "cost in $ (or $_^)"}).replace({"f": {"a": r"$\bad{$"}})
    fit = sfa.lm("y ~ `cost in $ (or $_^)` * f + C(school) + (1 | s)", data, draws=400)
    figures = [
        fit.plot("sigma"),
        fit.plot_effects(),
        fit.plot_group_effects(),
        fit.plot_predictive(),
    ]
    for figure in figures:
        figure.save(tmp_path / "figure.png", verbose=False)
        assert (tmp_path / "figure.png").stat().st_size > 8_000


def test_conditional_effects_are_predictions(cars):
    curves = cars.plot_effects("wt:cyl").data
    rows = {"wt": curves.x, "cyl": np.array([4, 6, 8])[curves.colour.astype(int)]}
    expected = cars.predict(rows, kind="mean")[["median", "hdi_low", "hdi_high"]]
    assert curves[["median", "low", "high"]].to_numpy() == approx(expected.to_numpy())
