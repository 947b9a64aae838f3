"""Bayesian twins of everyday statistical tests."""

from importlib import import_module
from typing import Any

_HOMES = {
    "priors": "Prior Normal StudentT Cauchy Beta Gamma Exponential Uniform Point",
    "inputs.examples": "load_example",
    "engine.errors": "ConvergenceError",
    "results.base": "load",
    "results.posterior": "Posterior",
    "results.fit": "Fit",
    "results.bayes_factor": "BayesFactor",
    "results.comparison": "bayes_factor compare",
    "results.marginal": "bridge_sample MarginalLikelihood",
    "results.prior_plots": "plot_priors",
    "analyses.t_test": "t_test",
    "analyses.correlation": "cor_test",
    "analyses.proportions": "binom_test prop_test",
    "analyses.poisson": "poisson_test",
    "analyses.default_tests": "t_test_bf t_stat_bf cor_test_bf cor_stat_bf binom_test_bf "
    "contingency_bf",
    "analyses.grid": "bayesbox BayesBox",
    "analyses.lm": "lm get_prior LinearFit",
    "analyses.anova": "anova Anova",
    "batch": "batch",
    "records": "__version__",
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            globals()[name] = getattr(import_module(f"pystanfa.{home}"), name)
            return globals()[name]
    raise AttributeError(name)
