import dataclasses

import bridgestan
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import signal, special, stats

import pystanfa as sfa
from pystanfa.engine.programs import library
from pystanfa.evidence.bridge import bridge

X = np.random.default_rng(0).normal(0.4, 1, 25)


def test_bridge_error_matches_its_spread_on_correlated_skewed_draws():
    shapes, scores = np.array([1.0, 2, 5]), []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        normal = signal.lfilter([0.8], [1, -0.6], rng.normal(size=(4, 520, 3)), axis=1)[:, 20:]
        draws = np.log(special.gammaincinv(shapes, special.ndtr(normal)))
        estimate = bridge(lambda u: (shapes * u - np.exp(u)).sum(axis=1), draws, rng)
        scores.append((estimate.log - special.gammaln(shapes).sum()) / estimate.error)
    assert abs(np.mean(scores)) < 4 / np.sqrt(60) and np.std(scores) == approx(
        1, abs=4 / np.sqrt(120)
    )


def test_bridge_sample_takes_anyone_s_model():
    fit = sfa.prop_test([2, 7], [10, 20])
    model = bridgestan.StanModel(library("counts"), fit.model.problem(False).json(), warn=False)
    flat = fit.unconstrained.reshape(-1, 2)
    for draws in (fit.unconstrained, flat, pd.DataFrame({"u[2]": flat[:, 1], "u[1]": flat[:, 0]})):
        found = sfa.bridge_sample(model, draws)
        assert found.log == approx(-np.log(11 * 21), abs=4 * found.error)
    with pytest.raises(ValueError, match="2 parameters"):
        sfa.bridge_sample(model, flat[:, :1])


def test_a_spike_is_the_equality_s_h0():
    free, fixed = (
        sfa.t_test(X, priors={"mu": prior}) for prior in (sfa.Normal(0, 1), sfa.Point(0))
    )
    direct, tested = sfa.bayes_factor(free, fixed), free.hypothesis("mu = 0")
    assert (direct / tested).log_bf10 == approx(0, abs=4 * np.hypot(direct.error, tested.error))
    assert (direct.h1, direct.h0) == ("mu ~ Normal(0, 1)", "mu ~ Point(0)")


def test_vague_priors_must_be_shared():
    with pytest.raises(ValueError, match="vague default prior on mu"):
        sfa.bayes_factor(sfa.t_test(X), sfa.t_test(X, priors={"mu": sfa.Point(0)}))
    assert abs(sfa.bayes_factor(sfa.t_test(X), sfa.t_test(X, likelihood="normal")).log_bf10) < 1


def test_compare_with_prior_probabilities_and_overwhelming_evidence():
    fits = {p: sfa.binom_test(600, 1000, prior=sfa.Point(float(p))) for p in ("0.1", "0.58", "0.6")}
    table = sfa.compare(fits, prior_probs={"0.6": 1, "0.58": 8, "0.1": 1})
    best, second = stats.binom.pmf(600, 1000, [0.58, 0.6])
    assert list(table.index) == ["0.58", "0.6", "0.1"]
    assert table.posterior_prob.iloc[0] == approx(8 * best / (8 * best + second))
    assert table.bf_m.iloc[0] == approx(best / (second / 2)) and table.bf10.iloc[1] == approx(
        second / best
    )
    with pytest.raises(ValueError, match="sfa.lm"):
        sfa.compare(fits, by="loo")


def test_a_fit_whose_unconstrained_draws_are_stale_is_resampled():
    fit = sfa.binom_test(2, 10)
    stale = dataclasses.replace(fit, unconstrained=5 + 3 * fit.unconstrained)
    assert stale.marginal_likelihood("bridge").log == approx(-np.log(11), abs=0.01)
