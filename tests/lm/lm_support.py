"""Simulated designs, and the dense normal algebra that the linear-model tests compare with."""

from unittest import mock

import numpy as np
import pandas as pd
from scipy import linalg

import pystanfa as sfa
from pystanfa.analyses.lm import api
from pystanfa.analyses.lm.parameters import CENTRED, group_parameters


def experiment(subjects=8, items=5, keep=1.0, seed=0, sd=1.0):
    """Subjects by items, with a condition, two covariates, and a school for each subject."""
    rng = np.random.default_rng(seed)
    s, i = np.divmod(np.arange(subjects * items), items)
    condition, x = (s + i) % 2, rng.normal(2, 1, len(s))
    by_subject, by_item = sd * rng.normal(size=(2, subjects)), sd * rng.normal(size=items)
    y = 5 + 0.5 * x + condition * (1 + by_subject[1, s]) + by_subject[0, s] + by_item[i]
    columns = {
        "y": y + rng.normal(size=len(s)),
        "x": x,
        "age": rng.normal(size=subjects)[s],
        "f": np.array(["a", "b"])[condition],
        "s": [f"s{n:02}" for n in s],
        "item": i,
        "school": s % 3,
    }
    return pd.DataFrame(columns)[rng.random(len(s)) < keep].reset_index(drop=True)


def unsampled(*arguments, **options):
    """The checked model that `lm` would sample."""
    with mock.patch.object(api, "fit_model", lambda model, *_: model):
        return sfa.lm(*arguments, **options)


def mean_of(model, values):
    """X beta at one value of each sampled parameter."""
    fixed = model.design.fixed
    beta = [values[CENTRED if name == "Intercept" else name] for name in fixed.names]
    return (fixed.matrix(model.design.rows) - model.centres) @ np.array(beta)


def dense_factor(model, group, values):
    """A factor's design and the covariance of its effects, which run through the levels first."""
    rows, count = model.design.rows, len(group.levels)
    indicators = np.eye(count)[rows.levels[group.label]]
    z = np.hstack([indicators * column[:, None] for column in group.columns.matrix(rows).T])
    parameters, correlation = group_parameters(group), np.eye(group.width)
    for one in parameters[group.width :]:
        correlation[one.effects] = correlation[one.effects[::-1]] = values[one.name]
    sds = np.array([values[one.name] for one in parameters[: group.width]])
    return z, np.kron(correlation * np.outer(sds, sds), np.eye(count))


def dense_model(model, values):
    """Z, the covariance of all the effects, and that of y, with the factors in formula order."""
    parts = [dense_factor(model, group, values) for group in model.design.groups]
    z, prior = np.hstack([z for z, _ in parts]), linalg.block_diag(*(c for _, c in parts))
    return z, prior, z @ prior @ z.T + values["sigma"] ** 2 * np.eye(len(z))
