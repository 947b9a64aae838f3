"""Bayesian twins of everyday statistical tests."""

from pystanfa.analyses.anova import Anova, anova
from pystanfa.analyses.correlation import cor_test
from pystanfa.analyses.default_tests import (
    binom_test_bf,
    contingency_bf,
    cor_stat_bf,
    cor_test_bf,
    t_stat_bf,
    t_test_bf,
)
from pystanfa.analyses.grid import BayesBox, bayesbox
from pystanfa.analyses.lm import LinearFit, get_prior, lm
from pystanfa.analyses.poisson import poisson_test
from pystanfa.analyses.proportions import binom_test, prop_test
from pystanfa.analyses.t_test import t_test
from pystanfa.batch import batch
from pystanfa.engine.errors import ConvergenceError
from pystanfa.inputs.examples import load_example
from pystanfa.priors import (
    Beta,
    Cauchy,
    Exponential,
    Gamma,
    Normal,
    Point,
    Prior,
    StudentT,
    Uniform,
)
from pystanfa.records import __version__
from pystanfa.results.base import load
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.results.comparison import bayes_factor, compare
from pystanfa.results.fit import Fit
from pystanfa.results.marginal import MarginalLikelihood, bridge_sample
from pystanfa.results.posterior import Posterior
from pystanfa.results.prior_plots import plot_priors

__all__ = [
    "Anova",
    "BayesBox",
    "BayesFactor",
    "Beta",
    "Cauchy",
    "ConvergenceError",
    "Exponential",
    "Fit",
    "Gamma",
    "LinearFit",
    "MarginalLikelihood",
    "Normal",
    "Point",
    "Posterior",
    "Prior",
    "StudentT",
    "Uniform",
    "__version__",
    "anova",
    "batch",
    "bayes_factor",
    "bayesbox",
    "binom_test",
    "binom_test_bf",
    "bridge_sample",
    "compare",
    "contingency_bf",
    "cor_stat_bf",
    "cor_test",
    "cor_test_bf",
    "get_prior",
    "lm",
    "load",
    "load_example",
    "plot_priors",
    "poisson_test",
    "prop_test",
    "t_stat_bf",
    "t_test",
    "t_test_bf",
]
