"""The models that a set of terms allows, and sums of their probabilities, in logs."""

import numpy as np
from scipy.special import logsumexp

from pystanfa.records import Bools, Floats


def contained(terms: Bools) -> Bools:
    """Whether the column's term is a proper part of the row's."""
    return np.asarray((terms[:, None] >= terms).all(axis=2) & ~np.eye(len(terms), dtype=bool))


def enumerate_models(terms: Bools, most: int) -> Bools | None:
    """Every choice of terms that holds each term's parts, or None if there are more than `most`.

    The terms come in order of degree. The first model is the empty one.

    >>> len(enumerate_models(np.array([[1, 0], [0, 1], [1, 1]], dtype=bool), most=100))
    5
    """
    models = np.zeros((1, len(terms)), dtype=bool)
    for index, term in enumerate(terms):
        parts = np.flatnonzero((term >= terms[:index]).all(axis=1))
        grown = models[models[:, parts].all(axis=1)]
        grown[:, index] = True
        models = np.vstack([models, grown])
        if len(models) > most:
            return None
    return models


def inclusion_sets(terms: Bools, models: Bools, matched: bool) -> tuple[Bools, Bools]:
    """By term and model: the models that count for the term, and those that count against it.

    Matched models differ in that term alone, so they hold its parts and nothing that holds it.
    """
    if not matched:
        return models.T, ~models.T
    parts = contained(terms)
    eligible = ~(parts @ ~models.T) & ~(parts.T @ models.T)
    return models.T & eligible, ~models.T & eligible


def log_sums(log_values: Floats, sets: Bools) -> Floats:
    """The log of the sum over each row's set."""
    return np.asarray(logsumexp(np.where(sets, log_values, -np.inf), axis=-1))


def log_sum_errors(log_values: Floats, errors: Floats, sets: Bools) -> Floats:
    """The errors of `log_sums`, from independent errors of the log values."""
    shares = np.exp(np.where(sets, log_values, -np.inf) - log_sums(log_values, sets)[..., None])
    return np.asarray(np.linalg.norm(shares * errors, axis=-1))


def log_posterior_odds(log_bf: Floats) -> Floats:
    """Each model against all others together, where they are equally likely beforehand."""
    before = np.logaddexp.accumulate(np.append(-np.inf, log_bf[:-1]))
    after = np.logaddexp.accumulate(np.append(-np.inf, log_bf[:0:-1]))[::-1]
    return np.asarray(log_bf - np.logaddexp(before, after))
