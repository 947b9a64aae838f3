"""Linear and mixed models."""

from pystanfa.analyses.lm.api import get_prior, lm
from pystanfa.analyses.lm.fit import LinearFit

__all__ = ["LinearFit", "get_prior", "lm"]
