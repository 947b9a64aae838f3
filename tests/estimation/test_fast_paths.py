"""Weighted nodes against the full likelihood, as Stan computes both."""

from dataclasses import replace

import numpy as np
import pytest

import pystanfa as sfa
from pystanfa.engine.density import Density

SHAPES = {
    "heavy": lambda rng, n: rng.standard_t(1.2, n),
    "skewed": lambda rng, n: rng.lognormal(0, 1.2, n),
    "bimodal": lambda rng, n: rng.normal(size=n) + 9 * (rng.uniform(size=n) < 0.35),
    "miscoded": lambda rng, n: np.where(rng.uniform(size=n) < 0.02, 999_999, rng.normal(size=n)),
}


@pytest.mark.parametrize("n", [1500, 30_000])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("analysis", [sfa.t_test, sfa.cor_test])
def test_nodes_agree_across_the_posterior(analysis, shape, n):
    rng = np.random.default_rng(n)
    x = SHAPES[shape](rng, n)
    fit = analysis(x, 0.5 * x + SHAPES[shape](rng, n), draws=2000)
    fast, full = fit.model.problem(False), replace(fit.model, level=99).problem(False)
    assert fast.data["M"] < min(n / 1.5, 2000) < 0.9 * full.data["M"]
    u = fit.unconstrained[:, ::10]
    assert np.abs(Density(fast).log_density(u) - Density(full).log_density(u)).max() < 0.01


def test_too_few_nodes_are_noticed():
    x = SHAPES["heavy"](np.random.default_rng(0), 20_000)
    fit = sfa.t_test(x, draws=2000)
    draws = {name: values[0, :3] for name, values in fit.sampled.items()}
    assert fit.model.refined(draws) is None
    assert replace(fit.model, level=-1).refined(draws).level == 0
