"""Measurements: one sample, two samples, or pairs."""

import numpy as np
import pandas as pd

from pystanfa.inputs.columns import Column, Frame, column_names, get_column, tidy
from pystanfa.inputs.formula import split_simple
from pystanfa.inputs.options import check_flag
from pystanfa.inputs.values import (
    Factor,
    check_same_length,
    check_same_order,
    listing,
    read_factor,
    read_numbers,
)
from pystanfa.records import Floats, Ints, record

ROUNDING = 64 * float(np.finfo(float).eps)
"""Values this close, relative to their size, are equal: differences of decimals are inexact."""


@record("samples")
class Samples:
    """One or two columns of measurements, in row order and with no missing values.

    `membership` says which column each successive row went to, where one table held both.
    """

    columns: tuple[Floats, ...]
    names: tuple[str, ...]
    outcome: str
    paired: bool
    n_dropped: int
    membership: Ints | None = None

    @property
    def groups(self) -> tuple[Floats, ...]:
        """What a t test models: each sample, or the differences of the pairs."""
        return (self.columns[0] - self.columns[1],) if self.paired else self.columns

    @property
    def magnitudes(self) -> tuple[Floats, ...]:
        """For each value in `groups`, the size that sets its rounding error."""
        sizes = tuple(np.abs(column) for column in self.columns)
        return (np.maximum(*sizes[:2]),) if self.paired else sizes

    @property
    def design(self) -> str:
        """The kind of t test."""
        return "paired" if self.paired else ("one-sample", "two-sample")[len(self.columns) - 1]

    @property
    def direction(self) -> str:
        """The difference in the user's names, or the name of a single sample."""
        return " - ".join(self.names)


def read_samples(
    x: Column,
    y: Column | None,
    data: Frame | None,
    *,
    paired: bool,
    subject: str | None,
    at_least: int,
) -> Samples:
    """The data of a t test, from arrays, column names or a formula."""
    paired = check_flag("paired", paired)
    is_formula = isinstance(x, str) and "~" in x and not _is_column(data, x)
    if is_formula and data is None:
        raise TypeError(f"the formula {x!r} needs data=.")
    if is_formula and y is not None:
        raise TypeError(f"with the formula {x!r}, leave y out and pass the table as data=.")
    if subject is not None and not (is_formula and paired):
        raise ValueError(
            "subject= pairs the rows of a formula: it needs paired=True and 'y ~ group'."
        )
    if is_formula and x.rpartition("~")[2].strip() == "1":
        x, is_formula = split_simple(x.rpartition("~")[0] + "~ _")[0], False
    if is_formula:
        samples = _from_formula(x, data, paired, subject)
    elif paired and y is None:
        raise ValueError("paired=True needs two columns, x and y, or a formula with subject=.")
    else:
        samples = _from_columns((x,) if y is None else (x, y), data, paired)
    labels = (f"the difference {samples.direction}",) if paired else map(repr, samples.names)
    for values, sizes, label in zip(samples.groups, samples.magnitudes, labels, strict=True):
        _check_sample(values, sizes, label, at_least, "pairs" if paired else "values")
    return samples


def read_pairs(x: Column, y: Column, data: Frame | None, *, at_least: int) -> Samples:
    """The data of a correlation: complete pairs that do not lie on one line."""
    pairs = _from_columns((x, y), data, paired=True)
    for values, name in zip(pairs.columns, pairs.names, strict=True):
        _check_sample(values, np.abs(values), repr(name), at_least, "complete pairs")
    # Distances from the medians, so that one vast outlier does not make the rest look collinear.
    a, b = (column - np.median(column) for column in pairs.columns)
    far = int(np.abs(a).argmax())
    slope = b[far] / a[far]
    size = np.abs(pairs.columns[1]) + np.abs(slope * pairs.columns[0])
    if np.all(np.abs(b - slope * a) <= ROUNDING * (size + np.median(size))):
        raise ValueError(
            f"{pairs.names[0]!r} and {pairs.names[1]!r} lie exactly on a line: their correlation "
            f"is perfect ({np.sign(slope):.0f}), which leaves nothing to estimate."
        )
    return pairs


def _is_column(data: Frame | None, name: str) -> bool:
    return data is not None and name in column_names(data)


def _from_columns(given: tuple[Column, ...], data: Frame | None, paired: bool) -> Samples:
    labels = ["x", "y"][: len(given)]
    if data is None:
        own = [getattr(column, "name", None) for column in given]
        names = [tidy(name) if isinstance(name, str) else "" for name in own]
    else:
        columns_named, given = given, tuple(get_column(data, name) for name in given)
        names = [tidy(name) for name in columns_named]
        labels = [f"column {name!r}" for name in names]
    columns = [read_numbers(column, label) for column, label in zip(given, labels, strict=True)]
    outcome = names[0] if len(set(names)) == 1 else ""
    if not all(names) or len(set(names)) < len(names):
        names = ["x", "y"][: len(given)]
    present = [~np.isnan(column) for column in columns]
    if paired:
        check_same_length(x=columns[0], y=columns[1])
        check_same_order(*given[:2])
        present = [present[0] & present[1]] * 2
    n_dropped = sum(int((~rows).sum()) for rows in present[: 1 if paired else 2])
    kept = tuple(column[rows] for column, rows in zip(columns, present, strict=True))
    return Samples(kept, tuple(names), outcome, paired, n_dropped)


def _from_formula(formula: str, data: Frame, paired: bool, subject: str | None) -> Samples:
    outcome, group = split_simple(formula)
    if paired and subject is None:
        raise ValueError(
            f"a paired formula needs subject=, the column that says which rows of {outcome!r} "
            "belong together. Row order is never trusted."
        )
    values = read_numbers(get_column(data, outcome), f"column {outcome!r}")
    factor = read_factor(get_column(data, group), f"column {group!r}")
    check_same_length(**{outcome: values, group: factor.codes})
    rows = ~np.isnan(values) & (factor.codes >= 0)
    subjects = None
    if subject is not None:
        subjects = read_factor(get_column(data, subject), f"column {subject!r}")
        check_same_length(**{outcome: values, subject: subjects.codes})
        rows &= subjects.codes >= 0
    if not rows.any():
        raise ValueError(f"data has no row with values of both {outcome!r} and {group!r}.")
    factor = factor.take(rows)

    if len(factor.levels) != 2:
        raise ValueError(
            f"column {group!r} must have 2 levels with values of {outcome!r}, but has "
            f"{len(factor.levels)} ({listing(factor.levels)})."
            + " Keep the rows of two, or use sfa.anova."
            * (len(factor.levels) > 2)
        )
    names = tuple(f"{group} {level}" if _is_code(level) else level for level in factor.levels)
    kept = values[rows]
    if subjects is None:
        columns = (kept[factor.codes == 0], kept[factor.codes == 1])
        return Samples(columns, names, outcome, False, len(values) - len(kept), factor.codes)
    wide = _pair_by_subject(kept, factor, subjects.take(rows))
    return Samples((wide[0], wide[1]), names, outcome, True, len(values) - wide.size)


def _is_code(level: str) -> bool:
    """Whether a level means nothing without its column's name, as in "1 - 2"."""
    return level in ("True", "False") or level.lstrip("-").replace(".", "").isdigit()


def _pair_by_subject(values: Floats, factor: Factor, subjects: Factor) -> Floats:
    """Two rows of values, with a column for each complete subject in order of appearance."""
    counts = np.bincount(2 * subjects.codes + factor.codes)
    if counts.max() > 1:
        who, level = divmod(int(counts.argmax()), 2)
        raise ValueError(
            f"subject {subjects.levels[who]!r} has {counts.max()} rows at "
            f"{factor.levels[level]!r}, but a pair takes one. Average each subject's rows first, "
            "with data.groupby, or model the trials with sfa.lm."
        )
    wide = np.full((2, len(subjects.levels)), np.nan)
    wide[factor.codes, pd.factorize(subjects.codes)[0]] = values
    return wide[:, ~np.isnan(wide).any(axis=0)]


def _check_sample(values: Floats, sizes: Floats, label: str, at_least: int, unit: str) -> None:
    if len(values) < at_least:
        raise ValueError(
            f"{label} needs at least {at_least} {unit} that are not missing, but has "
            f"{len(values)}. With fewer, the prior would set the answer."
        )
    spread = values.max() - values.min()
    if spread <= ROUNDING * sizes.max():
        raise ValueError(
            f"{label} is constant (every value is {values[0]:g}), so it has no spread to estimate."
        )
    if spread < 1e-140:
        raise ValueError(f"{label} spans only {spread:g}, too little to square. Rescale it.")
