"""Contrasts and orders among an ANOVA's effects and cell means."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from pystanfa.analyses.anova.quantities import Quantity, Values
from pystanfa.evidence.anova.draws import prior_draws
from pystanfa.evidence.anova.marginal import SAMPLING, weigh_contrast
from pystanfa.evidence.inequality import odds_from_draws
from pystanfa.evidence.record import Effect
from pystanfa.inputs.hypothesis import Expression, Hypothesis, parse_hypothesis
from pystanfa.records import Bools, Floats
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.results.posterior import Posterior
from pystanfa.views.text import percent

if TYPE_CHECKING:
    from pystanfa.analyses.anova.posterior import AnovaPosterior

_PRIOR_DRAWS = 200_000
_PRIOR_NUMBERS = 10_000_000
_ROUNDING = 1e-11

_NO_UNITS = (
    "the priors of the mean and of sigma are improper, so a hypothesis has prior odds only if it "
    "holds in any units and from any origin. Compare effects or means with each other, or with a "
    "multiple of sigma."
)


def weigh_hypothesis(posterior: "AnovaPosterior", text: str) -> BayesFactor:
    """An equality is H0 against the models that leave it open; inequalities are H1."""
    hypothesis = parse_hypothesis(text, posterior.quantities)
    weigh = _equality if hypothesis.is_equality else _inequality
    return weigh(posterior, hypothesis)


def _weights(expression: Expression, known: Mapping[str, Quantity]) -> tuple[Floats, float] | None:
    """The expression as weights of the coefficients and a constant, where it is such a sum."""
    form = expression.linear()
    if form is None or not form.weights:
        return None
    rows = [known[name].weights for name in form.weights]
    parts = [w * row for w, row in zip(form.weights.values(), rows, strict=True) if row is not None]
    if len(parts) < len(rows):
        return None
    # What cancels must be exactly 0: in a model without the rest, rounding would pick the sign.
    total = np.sum(parts, axis=0)
    return np.where(np.abs(total) > _ROUNDING * np.abs(parts).sum(axis=0), total, 0), form.constant


def _evaluate(expression: Expression, known: Mapping[str, Quantity], values: Values) -> Floats:
    if linear := _weights(expression, known):
        return values.linear(linear[0]) + linear[1]
    return expression({name: values.of(known[name]) for name in expression.names})


def _holds(hypothesis: Hypothesis, known: Mapping[str, Quantity], values: Values) -> Bools:
    margins = [_evaluate(high.minus(low), known, values) for low, high in hypothesis.orders]
    return np.asarray(np.all(np.array(margins) > 0, axis=0))


def _effect(posterior: "AnovaPosterior", hypothesis: Hypothesis) -> Effect:
    """The posterior of the one contrast that the hypothesis bounds, or else of its least margin."""
    known, values = posterior.quantities, posterior.values
    if interval := hypothesis.interval():
        expression, low, high = interval
        name, draws = str(expression), _evaluate(expression, known, values)
    else:
        margins = [_evaluate(b.minus(a), known, values) for a, b in hypothesis.orders]
        name, draws, low, high = "smallest margin", np.min(margins, axis=0), 0.0, np.inf
    if not np.isfinite(draws).all():
        raise ValueError(
            f"in the hypothesis {hypothesis.text!r}, {name} is not a number in some draws, as "
            "where it divides by an effect that a model leaves out. Write it without the division."
        )
    comp = low if np.isfinite(low) else high
    one = Posterior(draws.reshape(4, -1), name=name, comp=comp, cred_mass=posterior.cred_mass)
    return Effect(one, null=comp) if hypothesis.is_equality else Effect(one, region=((low, high),))


def _inequality(posterior: "AnovaPosterior", hypothesis: Hypothesis) -> BayesFactor:
    evidence, known = posterior.evidence, posterior.quantities
    study, effect = evidence.study, _effect(posterior, hypothesis)
    hits = _holds(hypothesis, known, posterior.values)

    rng = np.random.default_rng([evidence.seed, 2])
    count = min(_PRIOR_DRAWS, _PRIOR_NUMBERS // (len(study.layout.owners) + 1))
    models = evidence.included[posterior.positions]
    prior = prior_draws(study.strata, models, evidence.scales, count, rng)
    prior_hits = _holds(hypothesis, known, Values(study, prior, 0.0, 1.0))
    # Powers of 2 change no digit, so any draw that changes sides does so for a reason.
    elsewhere = [(0.0, 2.0**-200), (0.0, 2.0**200), (2.0**10, 1.0), (-(2.0**10), 1.0)]
    unitless = all(
        np.mean(_holds(hypothesis, known, Values(study, prior, *other)) != prior_hits) < 1e-4
        for other in elsewhere
    )
    after, before = odds_from_draws(hits), odds_from_draws(prior_hits)
    refusal = "" if unitless else _NO_UNITS
    if unitless and before.bound:
        refusal = (
            f"the hypothesis holds in {'all' if prior_hits.any() else 'none'} of {count:,} draws "
            "from the prior, so its prior odds are not known."
        )
    notes = [f"The prior probability of H1 is {percent(prior_hits.mean())}."] * (not refusal)
    if len(models) > 1:
        notes.append(
            "This averages over the models. Those without a term make its effects equal, which "
            "counts against a strict order; posterior(model=...) tests within one model."
        )
    return BayesFactor(
        log=np.nan if refusal else after.log - before.log,
        error=float(np.hypot(after.error, before.error)),
        method="posterior over prior odds, from draws",
        h1=hypothesis.text,
        h0=f"not {hypothesis.text}",
        effect=effect,
        h1_mass=float(hits.mean()),
        bound=after.bound,
        refusal=refusal,
        notes=tuple(notes),
    )


def _equality(posterior: "AnovaPosterior", hypothesis: Hypothesis) -> BayesFactor:
    evidence = posterior.evidence
    low, high = hypothesis.orders[0]
    linear = _weights(high.minus(low), posterior.quantities)
    if linear is None or linear[1] or linear[0][0]:
        raise ValueError(
            f"cannot test {hypothesis.text!r}. The priors of the mean and of sigma are improper, "
            "so an equality must set a contrast of effects or of cell means to 0, as 'a[1] = a[2]' "
            "does."
        )
    contrast = linear[0] / (np.abs(linear[0]).max() or 1)
    touched = np.bincount(evidence.study.layout.owners, contrast[1:] != 0) > 0
    positions = posterior.positions[evidence.included[posterior.positions] @ touched]
    if not len(positions):
        raise ValueError(f"{hypothesis.text!r} always holds: no term of the model can break it.")
    log, error = weigh_contrast(evidence, positions, contrast)
    notes: tuple[str, ...] = ()
    if len(positions) < len(posterior.positions):
        mass = logsumexp(evidence.log_marginals[positions]) - logsumexp(evidence.log_marginals)
        notes = (
            f"The test and the estimate use the {len(positions):,} of {len(posterior.positions):,} "
            f"models in which the contrast is free (posterior probability {percent(np.exp(mass))}).",
        )
        posterior = posterior.of(evidence, positions, posterior.n_draws, posterior.cred_mass)
    return BayesFactor(
        log=log,
        error=error,
        method=f"Savage-Dickey ratio by {SAMPLING}",
        h1=f"not {hypothesis.text}",
        h0=hypothesis.text,
        effect=_effect(posterior, hypothesis),
        notes=notes,
    )
