"""The evidence for every model, by the method that the design allows."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from pystanfa.engine.progress import progress_bar
from pystanfa.evidence.anova.balanced import integrate_balanced, orthogonal_terms
from pystanfa.evidence.anova.importance import integrate
from pystanfa.evidence.anova.layout import Scales
from pystanfa.evidence.anova.likelihood import Likelihood, Restricted
from pystanfa.evidence.anova.model_space import log_sum_errors, log_sums
from pystanfa.evidence.anova.record import ModelEvidence
from pystanfa.evidence.anova.strata import Strata
from pystanfa.records import Bools, Floats, Ints

QUADRATURE = "quadrature"
SAMPLING = "quasi-Monte Carlo importance sampling"

T = TypeVar("T")


def weigh_models(
    strata: Strata, models: Bools, scales: Scales, seed: int, progress: bool | None = None
) -> tuple[Floats, Floats, str]:
    """Each model's log Bayes factor against the mean alone, its error, and the method's name."""
    if terms := orthogonal_terms(strata):
        return *integrate_balanced(strata, terms, models, scales), QUADRATURE
    likelihoods = (Likelihood(strata, model, scales) for model in shown(list(models), progress))
    logs, errors = np.transpose([integrate(likelihood, seed) for likelihood in likelihoods])
    return logs, errors, SAMPLING


def weigh_contrast(
    evidence: ModelEvidence, positions: Ints, contrast: Floats
) -> tuple[float, float]:
    """The log Bayes factor against ``contrast @ coefficients = 0`` in some models, and its error.

    It is the Savage-Dickey ratio for the contrast over sigma. The posterior density is a ratio of
    two marginal likelihoods, so it is as accurate far in the tails as at the centre.
    """
    found = []
    for model in shown(list(evidence.included[positions])):
        restricted = Restricted(evidence.study.strata, model, evidence.scales, contrast)
        found.append((*integrate(restricted, evidence.seed), restricted.prior_scale()))
    at_zero, errors_at_zero, prior_scales = np.transpose(found)
    logs = np.array([evidence.log_marginals[positions], at_zero])
    errors = np.array([evidence.errors[positions], errors_at_zero])
    everything = np.ones(logs.shape, dtype=bool)
    free, tied = log_sums(logs, everything)
    log_bf = free - tied + np.log(np.mean(1 / (np.pi * prior_scales)))
    return float(log_bf), float(np.hypot(*log_sum_errors(logs, errors, everything)))


def sampling_work(strata: Strata, models: Bools) -> float:
    """The multiplications that one draw for every model takes, roughly."""
    widths = 2.0 + models @ strata.layout.widths
    filled = sum(g.holes[:, 0].size * g.rows.shape[1] for g in strata.gaps)
    holes = sum(len(g.holes) * g.holes.shape[2] ** 3 for g in strata.gaps)
    return float(np.sum(widths**3 / 3 + (filled + 10) * widths * (widths + 30) + 10 * holes))


def shown(models: Sequence[T], progress: bool | None = None) -> Iterable[T]:
    """`models` under a progress bar, which by default appears after two seconds."""
    bar: Iterable[T] = progress_bar(progress, iterable=models, desc="Models", unit="")
    return bar
