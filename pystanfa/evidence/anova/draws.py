"""Draws of the coefficients, from one model or averaged over several."""

import numpy as np

from pystanfa.evidence.anova.importance import Sampler, resample
from pystanfa.evidence.anova.layout import Scales
from pystanfa.evidence.anova.likelihood import Likelihood, model_basis
from pystanfa.evidence.anova.marginal import sampling_work, shown
from pystanfa.evidence.anova.strata import Strata
from pystanfa.records import Bools, Floats, record

_WORK_PER_DRAW = 200_000
_MOST_REPEATS = 20


@record("anova_draws")
class Draws:
    """By draw, in units of the standardised outcome. A term outside a draw's model is 0 in it."""

    coefficients: Floats
    sigma: Floats
    random_g: Floats


def posterior_draws(
    strata: Strata,
    models: Bools,
    probabilities: Floats,
    scales: Scales,
    count: int,
    seed: int,
    progress: bool | None = None,
) -> Draws:
    """Draw a model, then its g's by resampling, then sigma and the effects exactly.

    In a large design several draws share their g's, and so one factorisation. They stay side by
    side, where an estimate of the effective sample size sees them.
    """
    rng = np.random.default_rng([seed, 1])
    work = sampling_work(strata, models[[probabilities.argmax()]])
    repeats = int(np.clip(work / _WORK_PER_DRAW, 1, min(_MOST_REPEATS, max(count // 500, 1))))
    distinct = -(-count // repeats)
    parts = []
    shares = np.unique_counts(resample(probabilities, distinct, rng))
    for index, share in shown(list(zip(*shares, strict=True)), progress):
        likelihood, log_g = Likelihood(strata, models[index], scales), np.zeros((share, 0))
        if len(likelihood.prior_scales):
            sampler = Sampler(likelihood, seed)
            likelihood, log_g = sampler.likelihood, sampler.posterior(share)
        random_g = np.exp(log_g[:, likelihood.n_fixed :]).repeat(repeats, axis=0)
        parts.append((*likelihood.draw(log_g, repeats, rng), random_g))
    order = (repeats * rng.permutation(distinct)[:, None] + np.arange(repeats)).ravel()[:count]
    return Draws(*(np.concatenate(field)[order] for field in zip(*parts, strict=True)))


def prior_draws(
    strata: Strata, models: Bools, scales: Scales, count: int, rng: np.random.Generator
) -> Draws:
    """Draws from equally likely models, where the mean is 0 and sigma is 1."""
    layout = strata.layout
    included = models[rng.integers(len(models), size=count)]
    spreads = scales.fixed / np.abs(rng.standard_normal(included.shape))
    spreads[:, layout.continuous] = scales.covariate / np.abs(rng.standard_normal((count, 1)))
    effects = (included * spreads)[:, layout.owners]
    effects *= rng.standard_normal(effects.shape)
    coefficients = np.column_stack([np.zeros(count), effects])
    if layout.continuous.any():
        choices, which = np.unique(included | ~layout.continuous, axis=0, return_inverse=True)
        for index, choice in enumerate(choices):
            kept, rows = choice[layout.owners], which.ravel() == index
            basis = model_basis(strata, kept, layout.continuous[layout.owners[kept]])
            coefficients[rows] = coefficients[rows][:, np.append(True, kept)] @ basis[:-1, :-1].T
    random_g = scales.random**2 / rng.chisquare(1, (count, len(strata.loads) - 1))
    return Draws(coefficients, np.ones(count), random_g)


def explained_shares(strata: Strata, draws: Draws) -> tuple[Floats, Floats]:
    """R^2 with the random effects, and of the fixed effects alone (Nakagawa and Schielzeth 2013).

    The variances are those of the fitted values over the rows, of the random effects, and sigma^2.
    """
    centred = draws.coefficients[:, 1:] @ strata.root[1:-1, 1:-1].T
    fixed = np.sum(centred**2, axis=1) / (strata.n - 1) / draws.sigma**2
    random = draws.random_g @ (strata.loads * strata.sizes)[1:] / strata.sizes.sum()
    return (fixed + random) / (fixed + random + 1), fixed / (fixed + random + 1)
