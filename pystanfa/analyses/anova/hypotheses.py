"""Contrasts and orders among an ANOVA's effects and cell means."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from pystanfa.analyses.anova.quantities import Quantity, Values
from pystanfa.evidence.anova.draws import prior_draws
from pystanfa.evidence.anova.marginal import SAMPLING, weigh_contrast
from pystanfa.evidence.inequality import Odds, odds_from_draws
from pystanfa.evidence.record import Effect
from pystanfa.inputs.hypothesis import Expression, Hypothesis, parse_hypothesis
from pystanfa.records import Floats
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.results.inequalities import comparison_value, inequality_evidence
from pystanfa.results.posterior import Posterior
from pystanfa.views.text import percent

if TYPE_CHECKING:
    from pystanfa.analyses.anova.posterior import AnovaPosterior

_PRIOR_DRAWS = 400_000
_PRIOR_NUMBERS = 10_000_000
_FEWEST_HITS = 25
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


def _margin(hypothesis: Hypothesis, known: Mapping[str, Quantity], values: Values) -> Floats:
    """The least amount by which the inequalities hold."""
    margins = [_evaluate(high.minus(low), known, values) for low, high in hypothesis.orders]
    return np.asarray(np.min(margins, axis=0))


def _contrast(posterior: "AnovaPosterior", hypothesis: Hypothesis) -> Posterior:
    """The posterior of the one expression that the hypothesis bounds, or else of its margin."""
    known, values = posterior.quantities, posterior.values
    if interval := hypothesis.interval():
        name, draws = str(interval[0]), _evaluate(interval[0], known, values)
    else:
        name, draws = "smallest gap in the order", _margin(hypothesis, known, values)
    if not np.isfinite(draws).all():
        raise ValueError(
            f"in the hypothesis {hypothesis.text!r}, {name} is not a number in some draws, as "
            "where it divides by an effect that a model leaves out. Write it without the division."
        )
    comp = 0.0 if hypothesis.is_equality else comparison_value(hypothesis)
    return Posterior(posterior.by_chain(draws), name=name, comp=comp, cred_mass=posterior.cred_mass)


def _prior_odds(posterior: "AnovaPosterior", hypothesis: Hypothesis) -> Odds | str:
    """From draws of the effects over sigma, or else the reason that there are none."""
    evidence, study = posterior.evidence, posterior.evidence.study
    count = min(_PRIOR_DRAWS, _PRIOR_NUMBERS // (len(study.layout.owners) + 1))
    models, rng = evidence.included[posterior.positions], np.random.default_rng([evidence.seed, 2])
    prior = prior_draws(study.strata, models, evidence.scales, count, rng)
    # Powers of 2 change no digit, so a draw that changes sides does so for a reason.
    origins_and_units = [(0, 1), (0, 2.0**-200), (0, 2.0**200), (2.0**10, 1), (-(2.0**10), 1)]
    hits, *elsewhere = (
        _margin(hypothesis, posterior.quantities, Values(study, prior, *frame)) > 0
        for frame in origins_and_units
    )
    if np.mean(hits != elsewhere, axis=1).max() > 1e-4:
        return _NO_UNITS
    if min(hits.sum(), (~hits).sum()) < _FEWEST_HITS:
        return (
            f"this hypothesis holds in {hits.sum():,} of {count:,} draws from the prior, so its "
            "prior odds are too extreme to tell. Its prob_h1 and posterior are still there."
        )
    return odds_from_draws(hits)


def _inequality(posterior: "AnovaPosterior", hypothesis: Hypothesis) -> BayesFactor:
    contrast, prior = _contrast(posterior, hypothesis), _prior_odds(posterior, hypothesis)
    notes = []
    if isinstance(prior, Odds):
        notes.append(f"The prior probability of H1 is {percent(expit(prior.log))}.")
    if len(posterior.positions) > 1:
        notes.append(
            "This averages over the models. Those without a term make its effects equal, which "
            "counts against a strict order; posterior(model=...) tests within one model."
        )
    evidence = posterior.evidence
    identity = evidence.identity(posterior.positions)
    found = inequality_evidence(
        hypothesis, contrast, prior, identity=identity, data_id=evidence.study.data_id
    )
    return replace(found, notes=tuple(notes))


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
        mass = percent(evidence.probabilities[positions].sum())
        notes = (
            f"The test and the estimate use the {len(positions):,} of {len(posterior.positions):,} "
            f"models in which the contrast is free (posterior probability {mass}).",
        )
        posterior = posterior.of(evidence, positions, posterior.n_draws, posterior.cred_mass)
    return BayesFactor(
        log=log,
        error=error,
        method=f"Savage-Dickey ratio by {SAMPLING}",
        h1=f"not ({hypothesis.text})",
        h0=hypothesis.text,
        effect=Effect(_contrast(posterior, hypothesis), null=0.0),
        notes=notes,
    )
