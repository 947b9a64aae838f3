"""Refusals of linear models whose posterior does not exist, or would mislead."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pystanfa.analyses.lm.statistics import (
    RANK_TOLERANCE,
    Regression,
    Statistics,
    column_lengths,
)
from pystanfa.inputs.design import Design
from pystanfa.inputs.formula import term_label
from pystanfa.inputs.values import listing
from pystanfa.posterior.draws import spaced
from pystanfa.records import Bools, Floats, Ints

MOST_SAMPLED_EFFECTS = 4_000
_MOST_ROWS_SEARCHED = 2_000


def check_size(regression: Regression, robust: bool) -> None:
    """Refuse more group effects than can be sampled in reasonable time and memory."""
    starts = regression.starts
    sampled = starts[-1] - (0 if robust or not regression.groups else starts[1])
    if sampled > MOST_SAMPLED_EFFECTS:
        whose = "family='student' samples all of them" if robust else "the largest factor aside"
        raise ValueError(
            f"the model has {sampled:,} group effects to sample ({whose}), and the limit is "
            f"{MOST_SAMPLED_EFFECTS:,}. Drop varying slopes or a grouping factor, or use fewer "
            "levels. With family='gaussian' the largest factor may have any size."
        )


def check_identified(regression: Regression, statistics: Statistics, flat: Bools) -> None:
    """Refuse coefficients with flat priors that the data cannot tell apart."""
    if statistics.rank == len(flat):
        return
    columns = (statistics.root / column_lengths(statistics.root, regression))[:, flat]
    _, sizes, directions = np.linalg.svd(columns)
    tied = (np.abs(directions[sizes < RANK_TOLERANCE]) > 1e-6).any(axis=0)
    if not tied.any():
        return
    design = regression.design
    names = np.array(design.fixed.names)[flat][tied].tolist()
    cause = f"the columns {listing(names)} are collinear"
    if empty := _empty_cell(design):
        cause = empty
    elif len(names) == 1:
        cause = f"the column {names[0]!r} is constant"
    elif design.rows.count < len(flat):
        cause = f"there are {len(flat)} coefficients and only {design.rows.count} rows"
    raise ValueError(
        f"{cause}, so the data do not determine {listing(names)}. Drop a term from the formula, "
        "or give a proper prior, as in priors={'b': sfa.Normal(0, 10)}."
    )


def _empty_cell(design: Design) -> str:
    for term in design.formula.terms:
        factors = [one for v in term if (one := design.predictors[v.label]).levels]
        codes = [design.rows.values[one.variable.label].tolist() for one in factors]
        seen = set(zip(*codes, strict=True)) or {()}
        for cell in itertools.product(*(range(len(one.levels)) for one in factors)):
            if cell not in seen:
                pairs = zip(factors, cell, strict=True)
                where = ", ".join(f"{one.variable.column} = {one.levels[i]!r}" for one, i in pairs)
                return f"the term {term_label(term)} has an empty cell ({where})"
    return ""


def check_residuals(regression: Regression, statistics: Statistics) -> None:
    """Refuse an outcome that the predictors fit exactly."""
    design = regression.design
    spread = np.sqrt(statistics.rss / design.rows.count)
    terms = np.abs(statistics.estimate) @ np.abs(regression.x_centre)
    rounding = 64 * np.spacing(np.abs(design.y).mean() + terms)
    if design.rows.count > statistics.rank and spread <= rounding:
        raise ValueError(
            f"the predictors fit {design.formula.outcome.label!r} exactly, which leaves no "
            "residual to estimate. Is one of them computed from the outcome?"
        )


def check_slopes(regression: Regression, statistics: Statistics) -> None:
    """Refuse a varying slope of which the data say nothing."""
    diagonal = statistics.gram.diagonal()
    for group, start in zip(regression.groups, regression.starts, strict=False):
        columns = diagonal[start:][: group.width * len(group.levels)].reshape(group.width, -1)
        if empty := [n for n, c in zip(group.columns.names, columns, strict=True) if not c.any()]:
            raise ValueError(
                f"{empty[0]!r} cannot vary by {group.label!r}: its column is 0 in every row, as "
                "that of an empty cell is."
            )


def check_ties(regression: Regression) -> None:
    """Refuse data on which a Student t would collapse: a third of them can be fitted exactly."""
    design = regression.design
    n, p = design.rows.count, len(regression.x_centre)
    y = design.y
    # Each count leaves out the rows that its coefficients could fit in any data.
    excess = [
        _repeats(y, [codes]) for codes in (np.zeros(n, np.intp), *design.rows.levels.values())
    ]
    rows = spaced(n, _MOST_ROWS_SEARCHED)
    x = design.fixed.matrix(design.rows.take(rows)) - regression.x_centre
    cells = np.unique(x, axis=0, return_inverse=True)[1]
    if cells.max() < p:
        excess.append(_repeats(y[rows], [cells]) * n // len(rows))
    if 0 < 3 * p < len(rows):
        excess.append((_on_one_plane(x, y[rows], regression.y_centre) - p) * n // len(rows))
    if max(excess) >= 2 and 3 * (max(excess) + 1) > n:
        raise ValueError(
            f"family='student' would collapse onto the ties in {design.formula.outcome.label!r}: "
            "the model can fit more than a third of its values exactly. Use family='gaussian'."
        )


def _repeats(y: Floats, cells: Sequence[Ints]) -> int:
    """How often the commonest value of each cell is repeated, summed over cells."""
    ordered = np.sort(y)
    is_new = np.diff(ordered, prepend=-np.inf) > 64 * np.spacing(np.abs(ordered))
    values = np.cumsum(is_new)[np.searchsorted(ordered, y)]
    counts = pd.Series(values).groupby([*cells, values]).size()
    return int((counts.groupby(level=0).max() - 1).sum())


def _on_one_plane(x: Floats, y: Floats, y_centre: float) -> int:
    """The number of rows on the plane that a fit with very heavy tails is drawn to."""
    rounding = 1024 * np.spacing(np.abs(y) + np.median(np.abs(y)))
    x, y = x / np.where(x.any(axis=0), np.abs(x).max(axis=0), 1), y - y_centre
    residuals = y
    for _ in range(60):
        scale = max(np.quantile(np.abs(residuals), 1 / 3), rounding.min(), 1e-150)
        weights = 1 / np.hypot(1, residuals / scale)
        residuals = y - x @ np.linalg.lstsq(x * weights[:, None], y * weights)[0]
    return int(np.sum(np.abs(residuals) <= rounding))
