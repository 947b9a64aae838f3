"""The Bayes factor of an inequality against its complement: posterior over prior odds."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import special

from pystanfa.evidence.contrast_density import REPLICATES, prior_points
from pystanfa.evidence.inequality import (
    Interchangeable,
    Odds,
    linear_odds,
    odds_from_draws,
    symmetric_share,
)
from pystanfa.evidence.record import Effect
from pystanfa.evidence.univariate import Univariate
from pystanfa.inputs.hypothesis import Hypothesis
from pystanfa.posterior.diagnostics import mean_ess
from pystanfa.posterior.distribution import Distribution
from pystanfa.priors import Prior
from pystanfa.records import Bools, Floats
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.results.contrast import Contrast
from pystanfa.results.fit import Fit
from pystanfa.results.posterior import Posterior


def weigh_inequality(fit: Fit, hypothesis: Hypothesis, method: str) -> BayesFactor:
    """The inequality is H1. Any `method` but "auto" takes its posterior mass from the draws."""
    function, low, high = hypothesis.interval() or (hypothesis.margin, 0.0, math.inf)
    contrast = Contrast(fit.model, hypothesis.names, function)
    least, most = contrast.support
    if max(low, least) >= min(high, most) or (low <= least and most <= high):
        raise ValueError(
            f"{hypothesis.text!r} is settled before any data: the prior's support, {least:g} to "
            f"{most:g}, leaves it always true or always false."
        )
    exact = (
        _exact_odds(contrast, fit.model.exact_posteriors, low, high) if method == "auto" else None
    )
    prior = _exact_odds(contrast, contrast.priors, low, high) if not contrast.vague else None
    return inequality_evidence(
        hypothesis,
        contrast.posterior(fit.sampled, cred_mass=fit.cred_mass, comp=comparison_value(hypothesis)),
        prior or (_vague_odds if contrast.vague else _prior_odds)(contrast, hypothesis),
        exact=exact,
        prior_shape=contrast.prior(),
        identity=fit.model.identity,
        data_id=fit.model.data_id,
    )


def comparison_value(hypothesis: Hypothesis) -> float | None:
    """The number that a one-sided inequality compares with."""
    _, low, high = hypothesis.interval() or (None, 0.0, math.inf)
    return None if math.isfinite(high - low) else low if math.isfinite(low) else high


def inequality_evidence(
    hypothesis: Hypothesis,
    posterior: Posterior,
    prior: Odds | str,
    *,
    exact: Odds | None = None,
    prior_shape: Distribution | None = None,
    identity: str,
    data_id: str,
) -> BayesFactor:
    """The result, from the contrast's draws and the prior odds, or why there are none."""
    _, low, high = hypothesis.interval() or (None, 0.0, math.inf)
    draws = np.atleast_2d(posterior.values)
    hits = (draws > low) & (draws < high)
    odds = exact or odds_from_draws(hits, mean_ess(draws))
    known = Odds(math.nan, math.nan) if isinstance(prior, str) else prior
    return BayesFactor(
        log=odds.log - known.log,
        error=math.hypot(odds.error, known.error),
        method=f"posterior over prior odds, {'exact' if exact else 'from draws'}",
        h1=hypothesis.text,
        h0=f"not ({hypothesis.text})",
        effect=Effect(posterior, prior_shape, region=((low, high),)),
        h1_mass=float(special.expit(exact.log) if exact else hits.mean()),
        bound=odds.bound,
        refusal=prior if isinstance(prior, str) else "",
        models=(f"{identity} {hypothesis.text}", f"{identity} not {hypothesis.text}"),
        data_id=data_id,
    )


def _exact_odds(
    contrast: Contrast,
    parts: Mapping[str, Prior] | Mapping[str, Univariate],
    low: float,
    high: float,
) -> Odds | None:
    form = contrast.linear
    if not parts or form is None or len(form.weights) > 2:
        return None
    chosen: list[Prior | Univariate] = [parts[name] for name in form.weights]
    odds = linear_odds(
        chosen, list(form.weights.values()), low - form.constant, high - form.constant
    )
    return odds if odds and math.isfinite(odds.log) else None


def _prior_odds(contrast: Contrast, hypothesis: Hypothesis) -> Odds | str:
    points = prior_points(contrast.priors)
    alike: dict[Prior, list[str]] = {}
    for name, prior in contrast.priors.items():
        alike.setdefault(prior, []).append(name)
    classes = [Interchangeable(names, False) for names in alike.values()]
    trials = {name: values.ravel() for name, values in points.items()}
    share = symmetric_share(lambda v: hypothesis.holds(contrast.named(v)), classes, trials)
    return (
        Odds(special.logit(share))
        if share
        else _simulated_odds(hypothesis.holds(contrast.named(points)))
    )


def _simulated_odds(hits: Bools) -> Odds | str:
    share = float(hits.mean())
    if min(share, 1 - share) * hits.size < 25:
        return (
            "this hypothesis, or its complement, has a prior probability below "
            f"{25 / hits.size:.1g}, which is too small to estimate."
        )
    error = hits.mean(axis=1).std(ddof=1) / math.sqrt(REPLICATES)
    return Odds(special.logit(share), float(error / (share * (1 - share))))


def _vague_odds(contrast: Contrast, hypothesis: Hypothesis) -> Odds | str:
    """The prior odds, where they are the same however wide the vague priors are."""
    proper = {name: prior for name, prior in contrast.priors.items() if name not in contrast.vague}
    points = prior_points(proper) if proper else {}
    signed = [name for name in contrast.vague if contrast.priors[name].support[0] == -math.inf]
    positive = [name for name in contrast.vague if name not in signed]
    classes = [Interchangeable(names, names is signed) for names in (signed, positive) if names]
    rng, shape = np.random.default_rng(0), (REPLICATES, 4096)

    for origins in ({}, contrast.model.origins):

        def holds(values: Mapping[str, Floats], origins: Mapping[str, float] = origins) -> Bools:
            return hypothesis.holds(
                contrast.named({n: v + origins.get(n, 0) for n, v in values.items()})
            )

        # Each class takes a width of its own, from far below any bound in the text to far above.
        smallest = math.log(1e-6 * max(map(abs, [1e-30, *origins.values()])))
        trials = dict(points)
        for names, _ in classes:
            widths = rng.uniform(smallest, 70, shape)
            trials |= {name: np.exp(widths + rng.standard_normal(shape)) for name in names}
        hits = holds(trials)
        shuffled = {
            n: rng.permuted(trials[n], axis=1) * (-1 if n in signed else 1) for n in contrast.vague
        }
        if proper and np.array_equal(hits, holds(trials | shuffled)):
            return _simulated_odds(hits)
        mixed = trials | {name: trials[name] * rng.choice([-1, 1], shape) for name in signed}
        if signed and np.all(
            holds(mixed) != holds(mixed | {name: -mixed[name] for name in signed})
        ):
            return Odds(0.0)
        if share := symmetric_share(holds, classes, {n: v.ravel() for n, v in trials.items()}):
            return Odds(special.logit(share))
    return (
        f"the prior odds of {hypothesis.text!r} depend on the arbitrary width of the vague default "
        f"prior on {', '.join(contrast.vague)}. {contrast.model.prior_advice}"
    )
