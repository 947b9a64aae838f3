"""Model averaging, and hypotheses about effects and cell means."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import pystanfa as sfa
from tests.anova.anova_reference import simulate


@pytest.fixture(scope="module")
def result():
    return sfa.anova("y ~ a * b", simulate((3, 2), 8, missing=0.15, effect=0.35, seed=4))


@pytest.fixture(scope="module")
def averaged(result):
    return result.posterior(draws=40_000)


def test_an_effect_is_zero_as_often_as_its_term_is_out(result, averaged):
    names = {"a": "a[L0]", "b": "b[L1]", "a:b": "a:b[L2,L0]"}
    for term, share in result.effects().posterior_incl.items():
        assert np.mean(averaged[names[term]].values != 0) == approx(share, abs=2e-4)


def test_the_average_weighs_each_model(result, averaged):
    weights = result.models.posterior_prob
    means = [result.posterior(model)["mean[L2,L1]"].mean() for model in weights.index]
    one = averaged["mean[L2,L1]"]
    assert one.mean() == approx(weights @ np.array(means), abs=4 * one.sd() / np.sqrt(8000))


def test_cell_means_are_sums_of_effects_that_sum_to_zero(averaged):
    d = averaged.draws
    assert np.allclose(d["mean[L1,L0]"], d.mu + d["a[L1]"] + d["b[L0]"] + d["a:b[L1,L0]"])
    assert np.allclose(d["a:b[L0,L1]"] + d["a:b[L1,L1]"] + d["a:b[L2,L1]"], 0)
    assert list(averaged.summary().index) == list(d) == averaged.parameters
    assert averaged.to_arviz().posterior["sigma"].shape == (4, 10_000)


def test_the_null_model_has_students_posterior(result):
    y, posterior = result.study.layout.y, result.posterior("1")
    exact = stats.t(len(y) - 1, y.mean(), stats.sem(y))
    assert stats.kstest(posterior["mu"].values.ravel(), exact.cdf).pvalue > 1e-3
    assert "a[L0]" not in posterior.parameters


def test_draws_that_share_their_g_have_the_right_spread():
    # With 150 levels the effects are so well known as a whole that sigma is nearly classical.
    data = simulate((150,), 6, effect=0.02)
    sigma = sfa.anova("y ~ a", data).posterior("a", draws=2000)["sigma"]
    pooled = np.sqrt(data.groupby("a").y.var().mean())
    assert (sigma.mean(), sigma.sd()) == approx((pooled, pooled / np.sqrt(2 * 750)), rel=0.1)


def test_an_unknown_name_lists_the_known(averaged):
    with pytest.raises(KeyError, match=r"a\[L0\]"):
        averaged["a"]


def test_a_users_name_wins_over_ours():
    data = simulate((2,), 10).assign(sigma=lambda d: np.sin(d.index)).rename(columns={"a": "mean"})
    posterior = sfa.anova("y ~ mean + sigma", data, covariates="sigma").posterior(draws=100)
    labels = [posterior[name].label for name in ("sigma", "sigma_", "mean[L0]", "mean[L0]_")]
    assert [label.split()[0] for label in labels] == ["slope", "residual", "effect", "mean"]


def test_an_order_in_one_model(result):
    # By symmetry each of the 6 orders of 3 levels is equally likely beforehand.
    posterior = result.posterior("a")
    bf, d = posterior.hypothesis("a[L0] < a[L1] < a[L2]"), posterior.draws
    share = np.mean((d["a[L0]"] < d["a[L1]"]) & (d["a[L1]"] < d["a[L2]"]))
    assert bf.prob_h1 == share
    assert bf.bf10 == approx(5 * share / (1 - share), rel=4 / np.sqrt(400_000 * 5 / 36))


def test_rounding_breaks_no_tie(result, averaged):
    # Only the full model, one of five, lets the two differences differ.
    bf = averaged.hypothesis("mean[L2,L1] - mean[L2,L0] > mean[L0,L1] - mean[L0,L0]")
    assert bf.prob_h1 < result.effects().posterior_incl["a:b"]
    assert bf.bf10 == approx(9 * bf.prob_h1 / (1 - bf.prob_h1), rel=4 / np.sqrt(400_000 * 0.09))


def test_a_threshold_in_units_of_sigma_has_cauchy_prior_odds(result):
    # A difference of two levels over sigma is Cauchy(0, sqrt(2) / 2).
    bf = result.posterior("a").hypothesis("a[L2] - a[L0] > 0.5 * sigma")
    prior = stats.cauchy.sf(0.5, scale=0.5**0.5)
    assert bf.bf10 == approx(bf.prob_h1 / (1 - bf.prob_h1) * (1 - prior) / prior, rel=0.015)


def test_a_covariates_prior_draws():
    # One covariate's slope, in SDs of x and of the residual, is Cauchy(0, sqrt(2) / 4).
    cars = sfa.load_example("mtcars")
    posterior = sfa.anova("mpg ~ am + wt", cars, covariates="wt").posterior("am + wt")
    bf = posterior.hypothesis(f"wt * {cars.wt.std(ddof=0)} / sigma < -1.5")
    prior = stats.cauchy.cdf(-1.5, scale=2**0.5 / 4)
    assert bf.bf10 == approx(bf.prob_h1 / (1 - bf.prob_h1) * (1 - prior) / prior, rel=0.025)


@pytest.mark.parametrize("text", ["a[L2] - a[L0] > 0.3", "mu > 0", "sigma < 1", "mean[L0,L0] > 0"])
def test_a_hypothesis_in_the_outcomes_units_has_no_bayes_factor(averaged, text):
    bf = averaged.hypothesis(text)
    assert 0 < bf.prob_h1 <= 1 and "No Bayes factor" in str(bf)
    with pytest.raises(ValueError, match="improper"):
        _ = bf.bf10


@pytest.mark.parametrize("effect", [0.2, 3, 1e4])
@pytest.mark.parametrize("within", [0, 2])
def test_equal_levels_are_the_model_without_the_term(effect, within):
    data = simulate((2, 3), 14, within=within, missing=0.1, effect=0)
    data["y"] += effect * (data.a == "L1")
    result = sfa.anova("y ~ a + b", data, subject="id" if within else None)
    posterior = result.posterior(draws=100)
    tied, dropped = posterior.hypothesis("mean[L0,L2] = mean[L1,L2]"), result.effects().loc["a"]
    assert tied.log_bf10 == approx(dropped.log_bf_incl, abs=4 * np.hypot(tied.error, dropped.error))
    assert np.all(tied.posterior.values != 0)


def test_a_contrast_across_terms_against_a_density_estimate(result):
    # It is sqrt(2) times a main effect plus sqrt(4/3) times an interaction, each Cauchy(0, 1/2).
    posterior = result.posterior("a * b", draws=200_000)
    bf = posterior.hypothesis("mean[L1,L1] = mean[L1,L0]")
    near = np.mean(np.abs(bf.posterior.values / posterior["sigma"].values) < 0.02)
    prior = stats.cauchy.pdf(0, scale=0.5 * (np.sqrt(2) + np.sqrt(4 / 3)))
    assert bf.bf01 == approx(near / 0.04 / prior, rel=4 / np.sqrt(200_000 * near))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a[L0] = 1", "contrast of effects"),
        ("mu = 0", "contrast of effects"),
        ("sigma = a[L0]", "contrast of effects"),
        ("b[L0] + b[L1] = 0", "always holds"),
        ("a[L0] / b[L0] > 1", "not a number"),
        ("a[L9] > 0", "not a parameter"),
    ],
)
def test_hypotheses_that_cannot_be_tested(averaged, text, message):
    with pytest.raises(ValueError, match=message):
        averaged.hypothesis(text)
