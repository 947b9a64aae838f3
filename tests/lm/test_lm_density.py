"""Stan's log density against the model written out in SciPy, at random points of many designs.

The program integrates, merges, rotates and rescales. Whatever it does, its density must be the
model's joint density times the Jacobian of its map, which is taken here by finite differences.
"""

import numpy as np
import pytest
from lm_support import dense_factor, experiment, mean_of, unsampled
from pytest import approx
from scipy import special, stats

import pystanfa as sfa
from pystanfa.analyses.lm.parameters import LKJ
from pystanfa.engine.density import Density

MIXED_PRIORS = {
    "x": sfa.Normal(0, 2, lower=0),
    "fb": sfa.Cauchy(0, 0.01),
    "age": sfa.Point(0.3),
    "sigma": sfa.Uniform(0.1, 9),
}
CASES = [
    ("y ~ x * f", None, {}),
    ("y ~ 0 + f + x", {"b": sfa.Normal(1, 0.5)}, {}),
    ("y ~ x + f + age", MIXED_PRIORS, {}),
    ("y ~ 0 + (1 | s)", None, {}),
    ("y ~ f + (f | s)", None, {"subjects": 40, "items": 4}),
    ("y ~ x + age + (1 | s)", None, {"subjects": 40, "keep": 0.6}),
    ("y ~ x + f + (x + f | s)", {"b": sfa.Normal(0, 1)}, {"keep": 0.8}),
    ("y ~ x + (x + f || s)", {"sd": sfa.Gamma(2, 1), "sd_s_x": sfa.Point(0)}, {}),
    ("y ~ x + (0 + x | s) + (f | s)", {"cor": sfa.Normal(0, 0.5)}, {}),
    ("y ~ f + age + (1 | item) + (f | s)", None, {"keep": 0.8}),
    ("y ~ x + f + age + (f | s) + (x | item)", MIXED_PRIORS, {"subjects": 20}),
    ("y ~ x + (1 | school/s) + (x * f | item)", None, {"subjects": 24, "items": 4}),
    ("y ~ x + (1 | s) + (1 | item)", None, {"subjects": 60, "items": 30, "keep": 0.08}),
]


def log_lkj_volume(size):
    """The volume of the correlation matrices (Lewandowski, Kurowicka and Joe 2009, eq. 16)."""
    k = np.arange(1, size)
    return np.sum(k**2 * np.log(2) + k * special.betaln((k + 1) / 2, (k + 1) / 2))


def joint_density(model, values, effects):
    total = 0.0
    for name, prior in model.marginal_priors.items():
        if isinstance(prior, LKJ):
            total -= log_lkj_volume(prior.size) / special.comb(prior.size, 2)
        else:
            total += prior.logpdf(values[name])
    residuals = model.design.y - mean_of(model, values)
    covariance = values["sigma"] ** 2 * np.eye(len(residuals))
    for g, group in enumerate(model.regression.groups):
        z, prior = dense_factor(model, group, values)
        if g == 0 and not model.robust:
            covariance += z @ prior @ z.T
        else:
            own, effects = np.split(effects, [len(prior)])
            total += stats.multivariate_normal.logpdf(own, cov=prior)
            residuals = residuals - z @ own
    if model.robust:
        return total + stats.t.logpdf(residuals, values["nu"], scale=values["sigma"]).sum()
    return total + stats.multivariate_normal.logpdf(residuals, cov=covariance)


@pytest.mark.parametrize("family", ["gaussian", "student"])
@pytest.mark.parametrize(("formula", "priors", "shape"), CASES)
def test_density_is_the_model_s_times_the_jacobian(formula, priors, shape, family):
    if family == "student" and "sd_s_x" in (priors or {}):
        priors = {"sd": priors["sd"]}  # Effects with an SD of 0 have no density to compare.
    model = unsampled(formula, experiment(**shape), priors=priors, family=family)
    density = Density(model.problem(False))
    moving = [n for n, prior in model.marginal_priors.items() if not isinstance(prior, sfa.Point)]

    def mapped(u):
        stan = density.constrain(u)
        values = model.parameters(stan, False)
        effects = stan.get("b", np.empty((len(u), 0)))
        return values, effects, np.column_stack([*(values[name] for name in moving), effects])

    for u in np.random.default_rng(1).normal(size=(3, 1, density.size)):
        steps = 1e-5 * np.eye(density.size)
        jacobian = (mapped(u + steps)[2] - mapped(u - steps)[2]) / 2e-5
        values, effects, _ = mapped(u)
        expected = joint_density(model, {n: v[0] for n, v in values.items()}, effects[0])
        expected += np.linalg.slogdet(jacobian)[1]
        assert density.log_density(u)[0] == approx(expected, abs=1e-5)


def test_a_balanced_design_has_one_size_at_any_number_of_levels():
    sizes = [
        unsampled("y ~ f + (f | s)", experiment(subjects, 4)).problem(False).data["Q"]
        for subjects in (20, 2000)
    ]
    assert sizes[0] == sizes[1]


def test_prior_correlations_are_lkj():
    # Under LKJ(1) each correlation of a 4 x 4 matrix is a stretched Beta(2, 2), with SD 1/sqrt(5).
    priors = {"b": sfa.Normal(0, 1)}
    fit = sfa.lm("y ~ x + (x * f | s)", experiment(), priors=priors, sample_prior="only")
    correlations = fit.summary().filter(like="cor_", axis=0)
    assert correlations["sd"].tolist() == approx([5**-0.5] * 6, rel=0.04)
    assert (correlations["mean"].abs() < 4 * correlations["mcse"]).all()
