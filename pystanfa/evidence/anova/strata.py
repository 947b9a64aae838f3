"""The data reduced to what any model's likelihood needs, at a size that stops growing with n.

A subject's cells are rotated into error strata, in which the random effects only scale the
variance. Stratum 0 is the residual, 1 the subject means, and each random slope has one more. A
design without subjects has the first alone. A missing cell is filled in, and given an effect of
its own with a flat prior, which takes the filled value out of the likelihood again.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert, null_space, orth

from pystanfa.evidence.anova.layout import Layout, columns, run_starts, units
from pystanfa.records import Floats, Ints

_BLOCK = 2**22  # Numbers in one block of the design matrix.
_FEW = 10
_ALIASED = 1e-5  # A column this close to the span of others adds nothing to them.


class Gaps(NamedTuple):
    """Patterns of missing cells whose arrays have one shape."""

    rows: Floats  # By pattern, subject, rotated cell and column.
    holes: Floats  # The missing cells' indicators, by pattern, rotated cell and missing cell.
    counts: Floats  # Subjects with each pattern; `rows` may sum them up in fewer.


@dataclass(frozen=True)
class Strata:
    """Square roots of the cross-products of [intercept, terms' columns, standardised outcome]."""

    layout: Layout
    root: Floats  # Of all rows as they stand.
    roots: Floats  # By stratum, of the subjects with every cell.
    gaps: tuple[Gaps, ...]
    stratum_of: Ints  # Of each rotated cell.
    sizes: Floats  # Each stratum's dimensions, filled cells included.
    loads: Floats  # A stratum's variance is sigma^2 (1 + load g).
    residual_df: int
    residual_ss: float

    @property
    def n(self) -> int:
        """The number of observations."""
        return len(self.layout.y)

    @property
    def total_ss(self) -> float:
        """The sum of squares about the mean."""
        return float(np.sum(self.root[1:, -1] ** 2))

    @property
    def log_null(self) -> float:
        """The log marginal likelihood of the mean alone, on the scale of `log_marginal`."""
        return float(-0.5 * (np.log(self.n) + (self.n - 1) * np.log(self.total_ss)))

    @property
    def rounding(self) -> float:
        """What rounding may add to a log Bayes factor: most where the residuals are tiny."""
        return float(1e-14 * self.n + 2e-16 * np.sqrt(self.n * self.total_ss / self.residual_ss))

    @cached_property
    def subject_df(self) -> int:
        """The degrees of freedom among subjects that the between-subjects terms leave."""
        layout = self.layout
        if layout.subject is None:
            return self.residual_df
        rows = np.unique(layout.subject, return_index=True)[1]
        constant = (layout.values == layout.values[rows[layout.subject]]).all(axis=0)
        between = ~layout.terms[:, ~constant].any(axis=1)
        return int(len(rows) - 1 - layout.widths[between].sum())

    @property
    def few_df(self) -> bool:
        """Whether some variance is known so poorly that it can pass for an effect."""
        return min(self.residual_df, self.subject_df) < _FEW

    def aliased_term(self) -> int | None:
        """The first term that the earlier ones already explain in part."""
        design = self.root[:-1, :-1]
        aliased = np.abs(np.diag(design)) <= _ALIASED * np.linalg.norm(design, axis=0)
        return int(self.layout.owners[aliased.argmax() - 1]) if aliased.any() else None


def reduce_data(layout: Layout) -> Strata:
    """Reduce the data, in time linear in their rows."""
    centre, unit = units(layout.y)
    y = (layout.y - centre) / unit
    if layout.subject is not None:
        return _with_subjects(layout, layout.subject, y)
    starts = run_starts(layout.values)
    counts = np.diff(starts, append=len(y))
    means = np.add.reduceat(y, starts) / counts
    width = len(layout.owners) + 2
    root = np.zeros((1, width))
    root[0, -1] = np.linalg.norm(y - np.repeat(means, counts))
    for part in np.array_split(np.arange(len(starts)), 1 + len(starts) * width // _BLOCK):
        block = np.column_stack([columns(layout, layout.values[starts[part]]), means[part]])
        root = _root(np.vstack([root, np.sqrt(counts[part, None]) * block]))
    sizes, loads, only = np.array([float(len(y))]), np.zeros(1), np.zeros(1, dtype=np.intp)
    residual = len(y) - width + 1, float(root[-1, -1] ** 2)
    return Strata(layout, root, root[None], (), only, sizes, loads, *residual)


def _root(rows: Floats) -> Floats:
    """A square triangular matrix with the cross-products of `rows`."""
    width = rows.shape[1]
    return np.asarray(np.linalg.qr(np.vstack([rows, np.zeros((width, width))]), mode="r"))


def _rotation(layout: Layout) -> tuple[Floats, Ints, Floats]:
    """An orthonormal basis of a subject's cells, each row's stratum, and the strata's loads."""
    shape = layout.n_levels[layout.within]
    rotation = reduce(np.kron, (helmert(k, full=True) for k in shape))
    varying = np.indices(tuple(shape)).reshape(len(shape), -1).T > 0
    random = np.vstack([np.zeros(len(shape), dtype=bool), layout.slopes[:, layout.within]])
    stratum_of = (varying[:, None] == random).all(axis=2) @ np.arange(1, len(random) + 1)
    return rotation, stratum_of, np.append(0.0, np.where(random, 1, shape).prod(axis=1))


def _with_subjects(layout: Layout, subject: Ints, y: Floats) -> Strata:
    rotation, stratum_of, loads = _rotation(layout)
    rows = np.column_stack([columns(layout, layout.values), y])
    levels = layout.values[:, layout.within].astype(np.intp)
    cell = np.ravel_multi_index(tuple(levels.T), tuple(layout.n_levels[layout.within]))
    width = rows.shape[1]
    table = np.zeros((subject.max() + 1, len(rotation), width))
    table[subject, cell] = rows
    patterns, which, counts = np.unique(
        table[:, :, 0] == 0, axis=0, return_inverse=True, return_counts=True
    )
    members = np.split(np.argsort(which.ravel(), kind="stable"), np.cumsum(counts)[:-1])

    roots = np.zeros((len(loads), width, width))
    alike = defaultdict(list)
    residuals, residual_df = [], 0
    for missing, who in zip(patterns, members, strict=True):
        holes = rotation[:, missing]
        rotated = rotation @ (_fewer_subjects(table[who]) if missing.any() else table[who])
        free = _residual_directions(holes[stratum_of == 0])
        residuals.append((free.T @ rotated[:, stratum_of == 0]).reshape(-1, width))
        residual_df += len(who) * free.shape[1]
        if missing.any():
            alike[len(rotated), missing.sum()].append((rotated, holes, float(len(who))))
        else:
            for stratum in range(len(loads)):
                roots[stratum] = _root(rotated[:, stratum_of == stratum].reshape(-1, width))
    gaps = tuple(Gaps(*map(np.array, zip(*group, strict=True))) for group in alike.values())

    root, residual = _root(rows), _root(np.vstack(residuals))
    norms = np.linalg.norm(root[:, :-1], axis=0)
    left, singular, _ = np.linalg.svd(residual[:, :-1] / np.where(norms > 0, norms, 1))
    rank = int((singular > 1e-10).sum())
    residual_ss = float(np.sum((left[:, rank:].T @ residual[:, -1]) ** 2))
    sizes = len(table) * np.bincount(stratum_of).astype(float)
    return Strata(
        layout, root, roots, gaps, stratum_of, sizes, loads, residual_df - rank, residual_ss
    )


def _residual_directions(holes: Floats) -> Floats:
    """The part of the residual stratum that no missing cell touches."""
    return np.asarray(null_space(holes.T, rcond=1e-10) if holes.size else np.eye(len(holes)))


def _fewer_subjects(table: Floats) -> Floats:
    """As few made-up subjects as have the same cross-products, over all cells and columns."""
    flat = table.reshape(len(table), -1)
    if len(flat) == 1:
        return table
    norms = np.linalg.norm(flat, axis=0)
    span = orth(flat / np.where(norms > 0, norms, 1), rcond=4e-15)
    return np.asarray(span.T @ flat).reshape(-1, *table.shape[1:])
