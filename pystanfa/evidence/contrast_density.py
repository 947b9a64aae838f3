"""The density at 0 of a contrast of independent parameters with known distributions."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from scipy import special, stats

from pystanfa.evidence.bridge import Estimate
from pystanfa.evidence.univariate import Univariate, integrate
from pystanfa.priors import Prior
from pystanfa.records import Floats

Contrast = Callable[[Mapping[str, Floats]], Floats]

REPLICATES = 8


def prior_points(priors: Mapping[str, Prior], log2_count: int = 12) -> dict[str, Floats]:
    """Quasi-random draws from independent priors: a row for each of several scrambles."""
    engines = (stats.qmc.Sobol(len(priors), rng=seed) for seed in range(REPLICATES))
    uniforms = np.stack([engine.random_base2(log2_count) for engine in engines]) + 2.0**-31
    return {name: prior.ppf(uniforms[..., k]) for k, (name, prior) in enumerate(priors.items())}


def log_density_at_zero(
    contrast: Contrast, parts: Mapping[str, Prior] | Mapping[str, Univariate]
) -> Estimate:
    """Solve for one parameter, and average its density over the others.

    That is exact for one, a quadrature for two, and quasi-Monte Carlo over priors for more.
    """
    name = _pivot(contrast, parts)
    first, *_, last = parts[name].quartiles
    others = {other: part for other, part in parts.items() if other != name}

    def log_given(values: Mapping[str, Floats]) -> Floats:
        low, high = (contrast({**values, name: np.array(x)}) for x in (first, last))
        with np.errstate(all="ignore"):
            slope = (high - low) / (last - first)
            at = first - low / slope
            at = (
                at - contrast({**values, name: at}) / slope
            )  # Recovers the digits of a root near 0.
            return np.asarray(parts[name].logpdf(at) - np.log(np.abs(slope)))

    if not others:
        return Estimate(float(log_given({})), 0.0)
    if len(others) == 1:
        ((other, part),) = others.items()
        log = integrate(
            lambda x: part.logpdf(x) + log_given({other: x}), *part.support, part.quartiles
        )
        return Estimate(log, 1e-6)
    priors = {other: part for other, part in others.items() if isinstance(part, Prior)}
    logs = special.logsumexp(terms := log_given(prior_points(priors)), axis=1) - math.log(
        terms.shape[1]
    )
    shares = special.softmax(logs) if np.isfinite(logs).any() else np.ones(REPLICATES)
    error = float(shares.std(ddof=1) * math.sqrt(REPLICATES))
    return Estimate(float(special.logsumexp(logs)) - math.log(REPLICATES), error)


def _pivot(contrast: Contrast, parts: Mapping[str, Prior] | Mapping[str, Univariate]) -> str:
    """Of the parameters in which the contrast is a straight line, the one that moves it most."""
    middles = {name: np.array(part.quartiles[1]) for name, part in parts.items()}
    moves = {}
    for name, part in parts.items():
        low, middle, high = contrast(
            {**middles, name: np.linspace(part.quartiles[0], part.quartiles[-1], 3)}
        )
        if abs(low + high - 2 * middle) < 1e-6 * abs(high - low):
            moves[name] = abs(high - low)
    if not moves:
        raise ValueError("an equality must be linear in at least one of the model's parameters.")
    return max(moves, key=moves.__getitem__)
