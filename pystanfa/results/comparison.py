"""Comparisons of whole models."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from pystanfa.inputs.options import check_choice, check_number
from pystanfa.records import Floats
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.results.fit import Fit


def bayes_factor(fit1: Fit, fit0: Fit) -> BayesFactor:
    """The ratio of two fits' marginal likelihoods, with `fit1` as H1.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> flat, chance = sfa.binom_test(9, 10), sfa.binom_test(9, 10, prior=sfa.Point(0.5))
    >>> round(sfa.bayes_factor(flat, chance).bf10, 2)
    9.31
    """
    fits = {"fit1": fit1, "fit0": fit0}
    _check_same_data(fits)
    _check_vague_priors_shared(fits)
    first, second = fit1.marginal_likelihood(), fit0.marginal_likelihood()
    return BayesFactor(
        log=first.log - second.log,
        error=math.hypot(first.error, second.error),
        method=" and ".join(dict.fromkeys([first.method, second.method])),
        h1=_in_words(fit1, fit0),
        h0=_in_words(fit0, fit1),
        models=(fit1.model.identity, fit0.model.identity),
        data_id=fit1.model.data_id,
    )


def compare(
    fits: Mapping[str, Fit],
    by: Literal["bayes_factor", "loo", "waic"] = "bayes_factor",
    prior_probs: Mapping[str, float] | Sequence[float] | None = None,
) -> pd.DataFrame:
    """Rank fits of the same data, best first.

    By Bayes factor the columns are `log_ml`, `prior_prob`, `posterior_prob`, `bf_m` (posterior
    over prior odds) and `bf10` (against the first row). `prior_probs` are equal by default. By
    "loo" or "waic", which linear models have, they are `elpd`, `se`, `elpd_diff` and `se_diff`.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> priors = {"chance": sfa.Point(0.5), "better": sfa.Beta(1, 1, lower=0.5)}
    >>> table = sfa.compare({name: sfa.binom_test(8, 10, prior=p) for name, p in priors.items()})
    >>> table.posterior_prob.round(2).to_dict()
    {'better': 0.8, 'chance': 0.2}
    """
    check_choice("by", by, ("bayes_factor", "loo", "waic"))
    if not isinstance(fits, Mapping):
        raise TypeError(
            f'fits must be a dict such as {{"name": fit}}, not a {type(fits).__name__}.'
        )
    if len(fits) < 2:
        raise ValueError(f"compare needs at least 2 fits, not {len(fits)}.")
    _check_same_data(fits)
    if by == "bayes_factor":
        return _by_evidence(fits, prior_probs)
    if prior_probs is not None:
        raise ValueError(f"prior_probs belong to by='bayes_factor', not by={by!r}.")
    return _by_prediction(fits, by)


def _by_evidence(
    fits: Mapping[str, Fit], given: Mapping[str, float] | Sequence[float] | None
) -> pd.DataFrame:
    if isinstance(given, Mapping | pd.Series):
        if set(given.keys()) != set(fits):
            raise ValueError(
                f"prior_probs must name the fits {list(fits)}, not {list(given.keys())}."
            )
        given = [given[name] for name in fits]
    weights = np.array(
        [
            check_number("each of prior_probs", p, 0)
            for p in ([1] * len(fits) if given is None else given)
        ]
    )
    if len(weights) != len(fits):
        raise ValueError(
            f"prior_probs must hold {len(fits)} numbers, one a fit, not {len(weights)}."
        )
    _check_vague_priors_shared(fits)
    prior = weights / weights.sum()
    log_ml = np.array([fit.marginal_likelihood().log for fit in fits.values()])
    joint = log_ml + np.log(prior)
    # Against the others, in logs: 1 - p has no digits left when one model dominates.
    rest = 1 - np.eye(len(fits))
    others = special.logsumexp(np.where(rest > 0, joint, -np.inf), axis=1) - np.log(rest @ prior)
    with np.errstate(over="ignore"):
        columns = {
            "log_ml": log_ml,
            "prior_prob": prior,
            "posterior_prob": special.softmax(joint),
            "bf_m": np.exp(log_ml - others),
            "bf10": np.exp(log_ml - log_ml[joint.argmax()]),
        }
    return _ranked(fits, columns, joint)


def _by_prediction(fits: Mapping[str, Fit], by: str) -> pd.DataFrame:
    for name, fit in fits.items():
        if not hasattr(fit, by):
            raise ValueError(f"by={by!r} needs fits from sfa.lm, but {name!r} is not one.")
    found = [getattr(fit, by)() for fit in fits.values()]
    for name, one in zip(fits, found, strict=True):
        for note in one.notes:
            warnings.warn(f"{name}: {note}", stacklevel=3)
    elpd = np.array([one.elpd for one in found])
    gaps = np.array([one.pointwise for one in found]) - found[int(elpd.argmax())].pointwise
    columns = {
        "elpd": elpd,
        "se": np.array([one.se for one in found]),
        "elpd_diff": elpd - elpd.max(),
        "se_diff": gaps.std(axis=1, ddof=1) * math.sqrt(gaps.shape[1]),
    }
    return _ranked(fits, columns, elpd)


def _ranked(fits: Mapping[str, Fit], columns: Mapping[str, Floats], score: Floats) -> pd.DataFrame:
    table = pd.DataFrame(columns, index=pd.Index(list(fits), name="model"))
    return table.iloc[np.argsort(-score, kind="stable")]


def _check_same_data(fits: Mapping[str, Fit]) -> None:
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise TypeError(f"{name} must be a fit, as sfa.lm returns, not a {type(fit).__name__}.")
        if fit.prior_only:
            raise ValueError(f"{name} is a run of the prior alone, which has not seen the data.")
    (first, reference), *rest = fits.items()
    for name, fit in rest:
        if fit.model.data_id != reference.model.data_id:
            dropped = reference.n_dropped != fit.n_dropped
            raise ValueError(
                f"{first!r} and {name!r} were fitted to different data, so they cannot be compared."
                + " They dropped different rows as missing: drop those from both first." * dropped
            )


def _check_vague_priors_shared(fits: Mapping[str, Fit]) -> None:
    for name, fit in fits.items():
        for other, rival in fits.items():
            if alone := [p for p in fit.model.vague if p not in rival.model.vague]:
                raise ValueError(
                    f"{name!r} has a vague default prior on {', '.join(alone)}, which {other!r} "
                    "does not share. The Bayes factor would depend on its arbitrary width. "
                    f"{fit.model.prior_advice}"
                )


def _in_words(fit: Fit, other: Fit) -> str:
    """What sets a model apart from another."""
    title, priors = fit.model.name, fit.model.priors
    if title == other.model.name:
        changed = [
            f"{name} ~ {prior:.6g}"
            for name, prior in priors.items()
            if other.model.priors.get(name) != prior
        ]
        return ", ".join(changed[:4]) + ", ..." * (len(changed) > 4) or title
    return title
