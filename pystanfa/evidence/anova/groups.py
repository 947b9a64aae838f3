"""The data by the levels of some factors: their means, and t statistics for pairs of levels."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from pystanfa.evidence.anova.layout import Layout, units
from pystanfa.records import Floats


class TStatistics(NamedTuple):
    """By pair of levels. `t` is NaN where a pair has no spread to measure the difference by."""

    t: Floats
    n_eff: Floats
    df: Floats


def unit_means(layout: Layout, y: Floats, factors: list[int]) -> "pd.Series[float]":
    """The mean of each subject, or else each row, by the levels of `factors` and then `unit`."""
    unit = np.arange(len(y)) if layout.subject is None else layout.subject
    levels = [layout.values[:, factor].astype(int) for factor in factors]
    means = pd.Series(y).groupby([*levels, unit]).mean()
    return means.rename_axis([*map(str, factors), "unit"])


def pairwise_t(layout: Layout, factor: int) -> TStatistics:
    """Student's t for each pair of levels: paired for a within factor, else pooled."""
    centre, unit = units(layout.y)
    y = (layout.y - centre) / unit
    compare = _paired if layout.within[factor] else _independent
    with np.errstate(divide="ignore", invalid="ignore"):
        difference, variance, n_eff, df = compare(layout, y, factor)
        spread = np.sqrt(variance)
        measurable = spread * unit > 4 * np.spacing(np.abs(layout.y).max())
        return TStatistics(
            np.where(measurable, difference / spread * n_eff**0.5, np.nan), n_eff, df
        )


def _independent(layout: Layout, y: Floats, factor: int) -> tuple[Floats, ...]:
    if layout.subject is not None:
        # Otherwise the mean of a subject with missing cells would carry the other cells' effects.
        y = (
            y
            - pd.Series(y).groupby(list(layout.values[:, layout.within].T)).transform("mean").array
        )
    groups = unit_means(layout, y, [factor]).groupby(level=0)
    n, mean = groups.size().to_numpy(float), groups.mean().to_numpy()
    squares = n * groups.var(ddof=0).to_numpy()
    a, b = np.triu_indices(len(n), 1)
    df = n[a] + n[b] - 2
    return mean[a] - mean[b], (squares[a] + squares[b]) / df, 1 / (1 / n[a] + 1 / n[b]), df


def _paired(layout: Layout, y: Floats, factor: int) -> tuple[Floats, ...]:
    """A subject's difference is the mean over those cells that it has at both levels."""
    others = [int(i) for i in np.flatnonzero(layout.within) if i != factor]
    wide = unit_means(layout, y, [factor, *others]).unstack(0)
    differences = pd.DataFrame([wide[a] - wide[b] for a, b in combinations(wide.columns, 2)]).T
    by_subject = differences.groupby(level="unit").mean()
    n = np.asarray(by_subject.count(), dtype=float)
    return by_subject.mean().to_numpy(), by_subject.var().to_numpy(), n, n - 1
