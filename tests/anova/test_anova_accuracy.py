"""Bayes factors and their stated errors, against the slow computation in anova_reference.py."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pystanfa as sfa
from pystanfa.analyses.anova.reading import read_study
from pystanfa.analyses.anova.terms import read_terms
from pystanfa.evidence.anova.importance import integrate
from pystanfa.evidence.anova.layout import Scales
from pystanfa.evidence.anova.likelihood import Likelihood
from tests.anova.anova_reference import SlowModel, simulate


def against_mean(result, model):
    """A model's log Bayes factor against the mean alone, which has no subjects, and its error."""
    labels = [result.study.model_label(row) for row in result.included]
    return result.log_marginals[labels.index(model)], result.errors[labels.index(model)]


@pytest.mark.parametrize(
    ("levels", "n", "effect", "scale"),
    [((2, 3), 4, 0.5, 0.5), ((4, 2), 2, 0, 0.5), ((2, 2), 2, 8, 0.02), ((3, 2), 3, 1, 5)],
)
def test_quadrature_is_within_its_bound(levels, n, effect, scale):
    data = simulate(levels, n, effect=effect)
    result = sfa.anova("y ~ a * b", data, scale_fixed=scale)
    assert result.method == "quadrature"
    for terms in (["a"], ["b"], ["a", "b"]):
        bf = result.bf(" + ".join(terms))
        slow = SlowModel(data, terms, scales=[scale, 1]).on_grid(top=24)
        assert abs(bf.log_bf10 - slow) <= bf.error <= 1e-3


@pytest.mark.parametrize("subject_sd", [0, 5])
@pytest.mark.parametrize("term", ["a", "b"])
def test_quadrature_of_a_mixed_design(term, subject_sd):
    data = simulate((2, 3), 4, within=1, subject_sd=subject_sd)
    bf = sfa.anova("y ~ a * b", data, subject="id").bf(term)
    slow = [SlowModel(data, terms, random=["id"]).on_grid(0.3) for terms in ([term], [])]
    assert abs(bf.log_bf10 - (slow[0] - slow[1])) <= bf.error <= 1e-3


def test_sampling_agrees_with_quadrature_and_states_its_error():
    # The two share only the reduced data. The z scores are t with 15 degrees of freedom.
    result = sfa.anova("y ~ a * b * c * d", simulate((2, 2, 3, 2), 3))
    likelihoods = (Likelihood(result.study.strata, m, result.scales) for m in result.included[1:])
    logs, errors = np.transpose([integrate(one, seed=1) for one in likelihoods])
    z = (logs - result.log_marginals[1:]) / errors
    assert 0.8 < np.sqrt(np.mean(z**2)) < 1.35 and abs(z.mean()) < 0.35
    assert np.abs(logs - result.log_marginals[1:]).max() < 0.01


def test_random_slopes_by_both_methods():
    result = sfa.anova("y ~ a * b * c", simulate((2, 2, 3), 7, within=2), subject="id")
    assert result.method == "quadrature"
    for model, exact in zip(result.included, result.log_marginals, strict=True):
        found = integrate(Likelihood(result.study.strata, model, result.scales), seed=1)
        assert abs(found.log - exact) < 5 * found.error <= 0.0101


@pytest.mark.parametrize("seed", range(4))
def test_unbalanced_on_a_grid(seed):
    data = simulate((2, 3), 5, missing=0.25, effect=seed, seed=seed)
    result = sfa.anova("y ~ a + b", data)
    for terms in (["a"], ["a", "b"]):
        bf = result.bf(" + ".join(terms))
        assert abs(bf.log_bf10 - SlowModel(data, terms).on_grid()) < 4 * bf.error < 0.01


@pytest.mark.parametrize(
    ("levels", "within", "terms", "random"),
    [
        ((2, 2), 2, ["a", "b", "a:b"], ["id", "id:a", "id:b"]),
        ((2, 3), 1, ["a", "b", "a:b"], ["id"]),
        ((2, 2, 2), 2, ["a", "c", "a:c"], ["id", "id:b", "id:c"]),
    ],
)
def test_missing_cells(levels, within, terms, random):
    data = simulate(levels, 36 // int(np.prod(levels)), within=within, missing=0.15, seed=3)
    result = sfa.anova(f"y ~ {'*'.join('abc'[: len(levels)])}", data, subject="id")
    log, error = against_mean(result, " + ".join(terms))
    slow, slow_error = SlowModel(data, terms, random=random).by_sampling(20_000)
    assert slow_error < 0.01 and error < 0.0025
    assert log == approx(slow, abs=4 * np.hypot(error, slow_error))


@pytest.mark.parametrize("seed", range(12))
def test_the_likelihood_is_exact_on_any_design(seed):
    rng = np.random.default_rng(seed)
    levels, within = tuple(rng.integers(2, 4, size=3)), seed % 3 + 1
    data = simulate(levels, 9, within=within, missing=0.15, seed=seed)
    data["x"] = rng.normal(size=len(data))
    formula, terms, models = read_terms("y ~ a + b * c + x")
    study = read_study(formula, terms, data, "id", "x", list("abc"[-within:]), True)
    scales = rng.uniform(0.2, 2, size=3)
    likelihood = Likelihood(
        study.strata, models[-1], Scales(*scales), rng.normal(size=6 + len(study.layout.slopes))
    )
    slow = SlowModel(
        data, ["a", "b", "c", "b:c"], covariates=data.x, random=study.random_terms, scales=scales
    )
    log_g = rng.normal(0, 2.5, size=(5, len(slow.scales)))
    covariate_last = np.column_stack([log_g[:, :4], log_g[:, 5:], log_g[:, 4]])
    assert likelihood.log_joint(log_g) == approx(slow.log_joint(covariate_last), abs=1e-7)


def test_an_interaction_with_a_covariate_shares_the_covariates_g():
    data = simulate((2,), 12, missing=0.1)
    data["x"] = np.random.default_rng(1).normal(50, 9, len(data))
    x = data.x - data.x.mean()
    slow = SlowModel(
        data, ["a"], covariates=np.column_stack([x, x * np.where(data.a == "L0", 1, -1)])
    )
    bf = sfa.anova("y ~ a * x", data, covariates="x").bf("a * x")
    assert abs(bf.log_bf10 - slow.on_grid()) < 4 * bf.error < 0.01


@pytest.mark.parametrize("scale", [0.05, 0.5])
@pytest.mark.parametrize(("noise", "effect"), [(0.003, 10), (0.01, 100), (0.03, 3)])
def test_two_modes_where_a_covariate_stands_in_for_a_factor(noise, effect, scale):
    data = simulate((2,), 10, effect=effect)
    data["x"] = (data.a == "L1") + noise * np.random.default_rng(2).normal(size=len(data))
    bf = sfa.anova("y ~ a + x", data, covariates="x", scale_fixed=scale).bf("a + x")
    slow = SlowModel(data, ["a"], covariates=data.x, scales=[scale, 1, 2**0.5 / 4]).on_grid(top=24)
    assert abs(bf.log_bf10 - slow) < 4 * bf.error < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_ridge_where_few_subjects_can_absorb_an_effect(seed):
    data = simulate((2, 2), 3, within=1, effect=20, seed=seed).iloc[1:]
    log, error = against_mean(sfa.anova("y ~ a * b", data, subject="id", scale_random=0.2), "a")
    slow = SlowModel(data, ["a"], random=["id"], scales=[0.5, 0.2]).on_grid(top=24)
    assert abs(log - slow) < 4 * error < 0.01


def test_two_groups_give_the_default_t_test():
    # With the basis (1, -1) / sqrt(2), the effect size is sqrt(2) times the effect.
    data = sfa.load_example("smartdrug")
    bf = sfa.anova("IQ ~ Group", data).bf("Group")
    assert bf.log_bf10 == approx(sfa.t_test_bf("IQ ~ Group", data=data).log_bf10, abs=4 * bf.error)


@pytest.mark.parametrize(("within", "missing"), [(0, 0), (0, 0.2), (2, 0), (2, 0.1)])
def test_overwhelming_effects_follow_their_power_law(within, missing):
    # An effect of size S costs its model 1 / S^2. The null pays 1 / S for each dimension whose
    # variance has to grow: n - 1 for sigma, or one a subject and one more for a random slope's g.
    data = simulate((2, 2), 12, within=within, missing=missing, effect=0)
    power = (data.id.nunique() + 1 if within else len(data) - 1) - 2
    results = [
        sfa.anova(
            "y ~ a * b",
            data.assign(y=data.y + size * (data.a == "L1")),
            subject="id" if within else None,
        )
        for size in (1e8, 1e9)
    ]
    low, high = (result.bf("a") for result in results)
    assert high.log_bf10 - low.log_bf10 == approx(
        power * np.log(10), abs=4 * np.hypot(low.error, high.error)
    )
    for result in results:
        logs = pd.concat([result.models, result.effects(), result.effects(True)]).filter(
            like="log_"
        )
        assert not np.isinf(logs).any(axis=None) and logs.count().tolist() == [5, 5, 6]


def test_an_overwhelming_effect_beside_a_correlated_covariate():
    data = simulate((2, 3), 12, within=1, effect=1e11, subject_sd=1e3)
    data["x"] = 100 * (data.a == "L1") + np.random.default_rng(0).normal(size=len(data))
    one, other = (
        sfa.anova("y ~ a * b + x", data, subject="id", covariates="x", seed=seed) for seed in (1, 2)
    )
    assert one.models.error.max() < 0.01
    assert one.log_marginals == approx(other.log_marginals, abs=0.015)


def test_many_subjects_by_both_methods():
    result = sfa.anova("y ~ a * b", simulate((2, 2), 3000, within=2, effect=0.03), subject="id")
    found = integrate(Likelihood(result.study.strata, result.included[-1], result.scales), seed=1)
    assert abs(found.log - result.log_marginals[-1]) < 4 * found.error < 0.01


def test_five_factors():
    data = simulate((2,) * 5, 2)
    result = sfa.anova("y ~ a * b * c * d * e", data)
    assert len(result.models) == 7580 and result.models.error.max() < 1e-3
    bf = result.bf("a + e")
    assert abs(bf.log_bf10 - SlowModel(data, ["a", "e"]).on_grid()) <= bf.error
