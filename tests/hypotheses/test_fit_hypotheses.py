import math

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

import pystanfa as sfa
from pystanfa.inputs.hypothesis import parse_hypothesis

X, Y = np.random.default_rng(0).normal([[0.3], [0]], 1, (2, 30))
KNOWN_SCALE = {"mu": sfa.Normal(0, 1), "sigma": sfa.Point(1)}


@pytest.fixture(scope="module")
def vague():
    return sfa.t_test(X, Y)


@pytest.fixture(scope="module")
def chances():
    return sfa.prop_test([14, 11, 9], 30)


def close(bf, exact):
    assert bf.log_bf10 == approx(exact, abs=4 * bf.error + 1e-5)
    assert bf.error < 0.01


@pytest.mark.parametrize("method", ["auto", "bridge"])
@pytest.mark.parametrize("null", [0.2, 3.0])
@pytest.mark.parametrize(
    ("text", "weights"), [("mu_x", (1, 0)), ("mu_diff", (1, -1)), ("2 * mu_x + mu_y / 2", (2, 0.5))]
)
def test_normal_means_have_a_closed_form(text, weights, null, method):
    fit = sfa.t_test(X, Y, likelihood="normal", priors=KNOWN_SCALE)
    size, centre = np.linalg.norm(weights), np.dot(weights, [X.sum(), Y.sum()]) / 31
    exact = stats.norm.logpdf(null, 0, size) - stats.norm.logpdf(null, centre, size / np.sqrt(31))
    close(fit.hypothesis(f"{text} = {null}", method), exact)


@pytest.mark.parametrize("method", ["savage-dickey", "bridge"])
def test_an_effect_size_is_conditioned_on_as_itself(method):
    fit = sfa.t_test(
        X, likelihood="normal", priors={"mu": sfa.Normal(0, 1), "sigma": sfa.Gamma(5, 5)}
    )
    d, sigma = np.linspace(-2, 2, 801)[:, None], np.linspace(0.01, 6, 1200)
    prior = stats.norm.pdf(d * sigma) * sigma * stats.gamma.pdf(sigma, 5, scale=0.2)
    likelihood = np.exp(sum(stats.norm.logpdf(x, d * sigma, sigma) for x in X))
    posterior = (prior * likelihood).sum(axis=1)
    exact = np.log(
        prior[440].sum() * (sigma[1] - sigma[0]) * posterior.sum() * 0.005 / posterior[440]
    )
    close(fit.hypothesis("eff_size = 0.2", method), exact)


def test_a_density_is_not_estimated_in_the_tail():
    with pytest.raises(ValueError, match="5% of the draws"):
        sfa.t_test(X, priors={"mu": sfa.Normal(0, 1)}).hypothesis("mu = 2", "savage-dickey")


def test_routes_agree_on_a_robust_correlation():
    fit = sfa.cor_test(X, Y)
    inside = f"rho = {np.corrcoef(X, Y)[0, 1] + 0.15:.2f}"
    ratio, bridge = (fit.hypothesis(inside, method) for method in ("savage-dickey", "bridge"))
    assert ratio.log_bf10 == approx(bridge.log_bf10, abs=4 * math.hypot(ratio.error, bridge.error))


@pytest.mark.parametrize("method", ["auto", "savage-dickey", "bridge"])
@pytest.mark.parametrize(("counts", "n"), [((16, 7), 50), ((900, 100), 1000), ((0, 0), 5)])
def test_equal_chances(counts, n, method):
    each = special.betaln(np.add(counts, 1), n - np.array(counts) + 1).sum()
    exact = each - special.betaln(sum(counts) + 1, 2 * n - sum(counts) + 1)
    close(sfa.prop_test(counts, n).hypothesis("theta_diff[1, 2] = 0", method), exact)


def test_a_contrast_of_three(chances):
    # Flat priors put density 1 on the plane, so BF01 is the posterior's integral over it.
    a, b = np.meshgrid(*[np.linspace(0, 1, 801)] * 2)
    plane = (
        stats.beta.pdf(a, 15, 17) * stats.beta.pdf(b, 10, 22) * stats.beta.pdf((a + b) / 2, 12, 20)
    )
    for method in ("auto", "bridge"):
        close(
            chances.hypothesis("theta[2] = (theta[1] + theta[3]) / 2", method),
            -np.log(plane.sum() / 800**2),
        )


@pytest.mark.parametrize("method", ["auto", "bridge"])
def test_a_rate_ratio(method):
    fit = sfa.poisson_test([11, 23], [8, 30], prior=sfa.Gamma(2, 2))
    exact = stats.betaprime.logpdf(1, 2, 2) - stats.betaprime.logpdf(1, 13, 25, scale=3.2)
    close(fit.hypothesis("rate_ratio = 1", method), exact)


@pytest.mark.parametrize("method", ["auto", "savage-dickey", "bridge"])
def test_a_null_on_the_boundary(method):
    close(sfa.binom_test(0, 10).hypothesis("theta = 0", method), -np.log(11))
    assert sfa.binom_test(1, 10).hypothesis("theta = 0", method).log_bf10 == np.inf


def test_inequalities_are_exact_where_they_can_be(chances):
    fit = sfa.binom_test(900, 1000)
    assert fit.hypothesis("theta > 0.5").log_bf10 == approx(-stats.beta.logcdf(0.5, 901, 101))
    inside = np.diff(stats.beta.cdf([0.88, 0.9], 901, 101))[0]
    assert fit.hypothesis("0.88 < theta < 0.9").bf10 == approx(49 * inside / (1 - inside))
    mass = integrate.quad(
        lambda b: stats.beta.pdf(b, 12, 20) * stats.beta.sf(b + 0.1, 15, 17), 0, 1
    )[0]
    bf = chances.hypothesis("theta[1] - theta[2] > 0.1")
    assert (bf.prob_h1, bf.bf10) == approx((mass, mass / (1 - mass) * 0.595 / 0.405), rel=1e-5)


def test_orders(chances):
    for text, prior in (
        ("theta[1] > theta[2] > theta[3]", 1 / 6),
        ("theta[1] > 0.5 & theta[3] < 0.4", 0.2),
    ):
        bf = chances.hypothesis(text)
        assert bf.bf10 == approx(bf.prob_h1 / (1 - bf.prob_h1) * (1 - prior) / prior, rel=2e-3)


def test_no_draw_on_one_side_gives_a_bound():
    bf = sfa.t_test(X + 5).hypothesis("mu > 0")
    assert bf.bound == "lower" and 100 < bf.bf10 < 10_000 and bf.prob_h1 == 1


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        ("mu_diff > 0", 0.5),
        ("eff_size < 0", 0.5),
        ("sigma_x > sigma_y", 0.5),
        ("mu_x > mu_y > 0", 1 / 8),
    ],
)
def test_symmetry_gives_odds_under_vague_priors(vague, text, prior):
    bf = vague.hypothesis(text)
    assert bf.bf10 == approx(bf.prob_h1 / (1 - bf.prob_h1) * (1 - prior) / prior)


def test_a_sign_about_the_user_s_null():
    bf = sfa.t_test(X + 100, mu=100).hypothesis("mu > 100")
    assert bf.bf10 == approx(bf.prob_h1 / (1 - bf.prob_h1))


@pytest.mark.parametrize(
    "text",
    [
        "mu_diff > 0.1",
        "eff_size > 0.2",
        "sigma_x > 1",
        "sigma_x > 1.2 * sigma_y",
        "mu_x > sigma_x / 4",
    ],
)
def test_other_inequalities_under_vague_priors_keep_their_probability(vague, text):
    bf = vague.hypothesis(text)
    assert bf.prob_h1 == approx(vague.draws.eval(text).mean()) and "No Bayes factor" in str(bf)
    with pytest.raises(ValueError, match="t_test_bf"):
        _ = bf.bf10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("thta[1] = 0.5", r"Did you mean 'theta\[1\]'"),
        ("theta[1] = 1.5", "outside 0 to 1"),
        ("theta[1] > 1", "always"),
        ("theta[1] - theta[2] = 1", "is 0"),
        ("theta[1] * theta[2] = 0.1", "linear"),
        ("theta[1] = theta[2] = theta[3]", "one equality"),
        ("theta[1] != 0.5", "cannot read"),
        ("theta[1]", "compare"),
        ("theta[1] > theta[1]", "no parameter"),
        ("theta[1] > 1 / 0", "finite"),
        ("theta[1] > 9 ^ 9 ^ 9 ^ 9", "finite"),
        ("theta[1](2) > 0", "cannot read"),
        ("theta[1] > __import__('os')", "not a parameter"),
        ("(" * 900 + "theta[1]" + ")" * 900 + " > 0", "cannot read"),
    ],
)
def test_refusals(chances, text, message):
    with pytest.raises(ValueError, match=message):
        chances.hypothesis(text)


def test_priors_that_are_infinite_on_the_null():
    with pytest.raises(ValueError, match="infinite"):
        sfa.prop_test([3, 5], 10, prior=sfa.Beta(0.5, 0.5)).hypothesis("theta[1] = theta[2]")


def test_names_with_operators_in_them():
    parsed = parse_hypothesis("dose a-b:x - 2*`a` > a", ["a", "dose a-b:x", "dose a"])
    assert parsed.interval()[0].linear().weights == {"dose a-b:x": 1, "a": -3}
