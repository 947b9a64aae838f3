"""Bayesian analysis of variance."""

from pystanfa.analyses.anova.analysis import anova
from pystanfa.analyses.anova.result import Anova

__all__ = ["Anova", "anova"]
