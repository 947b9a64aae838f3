"""An ANOVA's data and terms as arrays, and the columns that code them."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from pystanfa.records import Bools, Floats, Ints, record


@record("anova_layout")
class Layout:
    """Rows in a canonical order, at most one for each cell of a subject.

    `values` has a column for each predictor: level numbers, or a covariate where `n_levels` is 0.
    A row of `terms` marks the predictors that a term multiplies, and a row of `slopes` does so for
    a term that also varies by subject. `subject` numbers the subjects from 0.
    """

    y: Floats
    values: Floats
    n_levels: Ints
    terms: Bools
    subject: Ints | None
    within: Bools
    slopes: Bools

    @property
    def continuous(self) -> Bools:
        """Which terms hold a covariate."""
        return np.asarray(self.terms[:, self.n_levels == 0].any(axis=1))

    @property
    def widths(self) -> Ints:
        """The number of columns of each term."""
        return np.asarray(np.where(self.terms, np.maximum(self.n_levels - 1, 1), 1).prod(axis=1))

    @property
    def owners(self) -> Ints:
        """The term of each column, after the intercept."""
        return np.repeat(np.arange(len(self.terms)), self.widths)


@record("anova_scales", eq=True)
class Scales:
    """The scales r of the priors g ~ InvGamma(1/2, r^2 / 2)."""

    fixed: float
    random: float
    covariate: float


class Units(NamedTuple):
    """What was subtracted from a variable, and what it was then divided by."""

    centre: float
    unit: float


def units(values: Floats) -> Units:
    """The mean and the largest distance from it, which no square can make under- or overflow."""
    centre = float(values[0] + np.mean(values - values[0]))
    return Units(centre, float(np.abs(values - centre).max()))


def log_prior(log_g: Floats, scale: Floats | float) -> Floats:
    """The density of log g where g ~ InvGamma(1/2, scale^2 / 2)."""
    shifted = log_g - 2 * np.log(scale)
    return np.asarray(-0.5 * (np.log(2 * np.pi) + shifted + np.exp(-shifted)))


def term_basis(n_levels: Ints) -> Floats:
    """An orthonormal basis of the effects, by cell, that sum to zero over each factor."""
    start: Floats = np.ones((1, 1))
    return reduce(
        lambda basis, k: np.kron(basis, helmert(k).T).astype(float), filter(None, n_levels), start
    )


def columns(layout: Layout, values: Floats) -> Floats:
    """The intercept and every term's columns, for rows of predictor values."""
    coded = []
    for column, observed, k in zip(values.T, layout.values.T, layout.n_levels, strict=True):
        if k:
            coded.append(helmert(k).T[column.astype(np.intp)])
        else:
            centre, unit = units(observed)
            coded.append((column[:, None] - centre) / unit)
    blocks = [reduce(_row_products, (coded[i] for i in np.flatnonzero(t))) for t in layout.terms]
    return np.hstack([np.ones((len(values), 1)), *blocks])


def _row_products(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def run_starts(rows: Floats) -> Ints:
    """Where each run of equal rows starts."""
    return np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
