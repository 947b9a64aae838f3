import numpy as np
import pandas as pd
import pytest
from estimation_reference import LOG_NU_MASS, NU, agrees, best_on_a_grid, follows
from pytest import approx
from scipy import special, stats

import pystanfa as sfa

IQ = sfa.load_example("smartdrug")
DRUG, PLACEBO = (IQ.IQ[IQ.Group == group].to_numpy() for group in ("SmartDrug", "Placebo"))


@pytest.fixture(scope="module")
def iq():
    return sfa.t_test(DRUG, PLACEBO)


@pytest.mark.parametrize(
    ("prior", "exact"),
    [
        (None, None),
        (sfa.Normal(3, 0.5), stats.norm(3, 0.5)),
        (sfa.Cauchy(0, 1), stats.cauchy(0, 1)),
        (sfa.Gamma(3, 1), stats.gamma(3)),
    ],
)
def test_one_sample_against_a_grid(prior, exact):
    values = [2.1, 3.4, 1.9, 2.8, 9.5, 2.2, 3.0, 2.6, 1.2, 2.45, 3.9, 2.0]
    log, mu, sigma = best_on_a_grid(values, exact)
    log += LOG_NU_MASS[:, None, None]
    fit = sfa.t_test(values, priors=prior and {"mu": prior})
    weights = special.softmax(log)
    agrees(fit, "mu", mu[:, None], weights)
    agrees(fit, "sigma", sigma, weights)
    agrees(fit, "nu", NU[:, None, None], weights)
    evidence = fit.marginal_likelihood()
    assert evidence.error < 0.005
    assert evidence.log == approx(special.logsumexp(log), abs=4 * evidence.error)


def test_two_samples_against_a_grid(iq):
    (x, mu_x, sigma_x), (y, mu_y, _) = best_on_a_grid(DRUG), best_on_a_grid(PLACEBO)
    given_nu = [special.logsumexp(log, axis=(1, 2)) for log in (x, y)]
    agrees(iq, "sigma_x", sigma_x, special.softmax(x + (given_nu[1] + LOG_NU_MASS)[:, None, None]))
    means = [special.logsumexp(log, axis=2) for log in (x, y)]
    joint = means[0][:, :, None] + means[1][:, None, :] + LOG_NU_MASS[:, None, None]
    agrees(iq, "mu_diff", mu_x[:, None] - mu_y, special.softmax(joint))
    evidence = iq.marginal_likelihood()
    assert evidence.log == approx(special.logsumexp(joint), abs=4 * evidence.error + 0.005)


@pytest.mark.parametrize("n", [4, 8, 5000])
def test_normal_likelihood_has_a_closed_form(n):
    # Under flat priors on mu and sigma, mu is t with n - 2 degrees of freedom.
    x = np.random.default_rng(n).normal(5, 2, n)
    fit = sfa.t_test(x, likelihood="normal")
    follows(fit["mu"], stats.t(n - 2, x.mean(), x.std() / np.sqrt(n - 2)))
    assert "nu" not in fit


def test_a_prior_far_from_the_data_finds_the_heavier_mode():
    # The data's mode costs 50^2 / 2 in log prior; a sigma that reaches the prior costs 8 log(50).
    x = 50 + np.random.default_rng(0).normal(size=8)
    fit = sfa.t_test(x, priors={"mu": sfa.Normal(0, 1)})
    assert abs(fit["mu"].median()) < 1 and fit["sigma"].median() > 30


@pytest.mark.parametrize("outlier", [1e3, 1e12, -1e100])
def test_an_outlier_of_any_size_moves_nothing(outlier):
    x = np.random.default_rng(1).normal(size=60)
    fit = sfa.t_test([*x, outlier])
    assert fit["mu"].median() == approx(np.median(x), abs=0.2)
    assert 0.3 < fit["sigma"].median() < 1.2


def test_ties_in_paired_decimals_are_seen():
    before = np.round(np.random.default_rng(2).uniform(1, 1000, 30), 1)
    after = np.round(before + ([0.1] * 20 + [0.3, -0.2, 0.5, 0.4, 0.7] * 2), 1)
    assert len(set(after - before)) > 6
    for kind in (np.float64, np.float32):
        fit = sfa.t_test(after.astype(kind), before.astype(kind), paired=True)
        assert "normal likelihood" in fit.notes[0] and "equal 0.1." in fit.notes[0]
        assert fit["mu_diff"].median() == approx(0.18, abs=0.005)


def test_a_forced_student_t_warns_of_ties():
    fit = sfa.t_test([0] * 60 + [-1] * 30 + [-2] * 10, likelihood="student")
    assert "collapsed" in fit.notes[0] and fit["mu"].hdi() == approx((0, 0), abs=0.001)


def test_spikes_fix_parameters():
    x = np.random.default_rng(3).normal(size=20)
    fit = sfa.t_test(x, likelihood="normal", priors={"mu": sfa.Normal(0, 1), "sigma": sfa.Point(2)})
    follows(fit["mu"], stats.norm(x.sum() / 24, 1 / np.sqrt(6)))
    assert fit["sigma"].hdi() == (2, 2)
    evidence = fit.marginal_likelihood()
    exact = stats.multivariate_normal(np.zeros(20), 4 * np.eye(20) + 1).logpdf(x)
    assert evidence.log == approx(exact, abs=4 * evidence.error + 1e-6)


def test_prior_run_follows_the_priors():
    priors = {"mu": sfa.Cauchy(100, 5), "sigma_x": sfa.Normal(0, 3), "nu": sfa.Gamma(2, 0.1)}
    prior = sfa.t_test(DRUG, PLACEBO, priors=priors, sample_prior="only")
    follows(prior["mu_y"], stats.cauchy(100, 5))
    follows(prior["sigma_x"], stats.halfnorm(0, 3))
    follows(prior["sigma_y"], stats.uniform(0, prior.priors["sigma_y"].high))
    assert prior.priors["sigma_x"] == sfa.Normal(0, 3, lower=0) and "prior only" in str(prior)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"mean": sfa.Normal(0, 1)}}, "'mean'.*mu_x"),
        ({"priors": {"sigma": sfa.Uniform(-2, -1)}}, "no mass"),
        ({"priors": {"sigma": sfa.Point(0)}}, "cannot be fixed"),
        ({"priors": {"nu": sfa.Point(4)}, "likelihood": "normal"}, "'nu'"),
        ({"likelihood": "robust"}, "'student'"),
        ({"cred_mass": 95}, "0.95"),
        ({"draws": 10**9}, "draws"),
        ({"seed": -1}, "seed"),
        ({"mu": np.nan}, "finite"),
        ({"sample_prior": "yes"}, "'only'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        sfa.t_test(DRUG, PLACEBO, **options)


def test_classical_twins():
    # R's t.test on its sleep data.
    sleep = sfa.load_example("sleep")
    welch = sfa.t_test("extra ~ group", data=sleep).classical()
    assert (welch.statistic, welch.df, welch.pvalue) == approx((-1.8608, 17.776, 0.07939), rel=1e-4)
    assert welch.interval == approx((-3.3654832, 0.2054832))
    paired = sfa.t_test("extra ~ group", data=sleep, paired=True, subject="ID")
    assert paired.classical().interval == approx((-2.4598858, -0.7001142))
    assert paired.classical("less").pvalue == approx(0.002833 / 2, rel=1e-3)
    assert "group 1 - group 2" in str(paired) and "t(9) = -4.062" in str(paired.classical())


def test_predictive_draws_and_checks(iq):
    new = iq.predictive()
    assert list(new.columns) == ["x", "y"] and new.index.equals(iq.draws.index)
    draws = iq.draws
    follows(sfa.Posterior(stats.t.cdf(new.x, draws.nu, draws.mu_x, draws.sigma_x)), stats.uniform())
    assert 0.05 < iq.ppc(np.max).pvalue < 0.95
    assert sfa.t_test(DRUG, PLACEBO, likelihood="normal").ppc(stats.kurtosis, 500).pvalue < 0.01


def test_views(iq):
    assert iq.summary().loc["mu_diff", "median"] == approx(iq.draws.mu_diff.median())
    assert iq.to_arviz()["posterior"]["eff_size"].shape == (4, 2500)
    for word in ("Student t", "Normal(102,", "R-hat", "Stan 2.", "95% HDI"):
        assert word in iq.report()
    mine = iq.draws
    mine.iloc[:] = 0
    assert iq.draws.mu_x.min() > 90


def test_few_draws_are_thinned_from_a_checked_run():
    fit = sfa.t_test(DRUG, draws=200)
    assert len(fit.draws) == 200 and "200 draws" in fit.notes[0]


def test_no_global_random_state_is_touched(iq):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    pd.testing.assert_frame_equal(sfa.t_test(DRUG, PLACEBO).predictive(), iq.predictive())
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("share", [0.2, 0.37, 0.43])
def test_a_far_cluster_gets_the_better_of_two_modes(share):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 3000)) + [[25], [0]] * (rng.uniform(size=3000) < share)
    scores = {}
    for family in (stats.cauchy, stats.norm):
        scores[family.fit(x)[1]] = sum(family.logpdf(v, *family.fit(v)).sum() for v in (x, y))
    assert sfa.t_test(x, y)["sigma_x"].median() == approx(max(scores, key=scores.get), rel=0.1)


@pytest.mark.parametrize(
    ("near", "far", "distance", "least"),
    [(280, 120, 8.25, 0.05), (84, 36, 8.5, 0.05), (56, 24, 8.5, 0.02)],
)
def test_modes_that_chains_seldom_cross_are_weighted_by_their_mass(near, far, distance, least):
    # Evenly spread clusters, at a distance where a heavy-tailed and a normal fit nearly tie.
    clusters = ((near, 0), (far, distance))
    x = np.concatenate([stats.norm.ppf((np.arange(n) + 0.5) / n) + m for n, m in clusters])
    x = np.round(4 * x) / 4
    log = best_on_a_grid(x)[0]
    exact = special.softmax(log + LOG_NU_MASS[:, None, None])[NU < 3].sum()
    fit = sfa.t_test(x)
    assert least < exact < 0.95 and "2 separate modes" in fit.notes[0]
    assert fit["nu"].prob(below=3) == approx(exact, abs=5 * np.sqrt(exact * (1 - exact) / 10_000))
