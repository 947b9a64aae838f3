"""Default Bayes factors: tests whose priors are made for testing."""

from pystanfa.analyses.default_tests.binomial import binom_test_bf
from pystanfa.analyses.default_tests.contingency import contingency_bf
from pystanfa.analyses.default_tests.correlation import cor_stat_bf, cor_test_bf
from pystanfa.analyses.default_tests.t_test import t_stat_bf, t_test_bf

__all__ = [
    "binom_test_bf",
    "contingency_bf",
    "cor_stat_bf",
    "cor_test_bf",
    "t_stat_bf",
    "t_test_bf",
]
