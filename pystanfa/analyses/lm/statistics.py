"""The sufficient statistics of a linear model with normal errors, gathered in one pass."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from pystanfa.inputs.design import Design, GroupFactor, Rows
from pystanfa.records import Floats

RANK_TOLERANCE = 1e-11  # on the singular values of columns of unit length
_CHUNK = 200_000  # cells of the design at a time, so that they stay in the processor's cache


@dataclass(frozen=True)
class Regression:
    """A design with centred predictors and outcome, and its grouping factors in a chosen order.

    Group effects are numbered by factor, then by effect, then by level.
    """

    design: Design
    x_centre: Floats
    y_centre: float
    groups: tuple[GroupFactor, ...]

    @property
    def starts(self) -> list[int]:
        """Where each factor's effects begin, and where the last one's end."""
        return [0, *itertools.accumulate(g.width * len(g.levels) for g in self.groups)]

    @property
    def offsets(self) -> Floats:
        """What centring the outcome took from each coefficient."""
        return np.where(np.arange(len(self.x_centre)) == 0, self.y_centre, 0.0)

    def chunks(self) -> Iterator[tuple[slice, Floats, Floats, sparse.csr_array]]:
        """Successive rows, with their centred outcome and predictors and their group design."""
        for part in row_chunks(self.design):
            yield part, *self.matrices(part)

    def matrices(self, part: slice = slice(None)) -> tuple[Floats, Floats, sparse.csr_array]:
        """The centred outcome, the centred predictors and the group design of some rows."""
        rows = self.design.rows.take(part)
        x = self.design.fixed.matrix(rows)
        x -= self.x_centre
        return self.design.y[part] - self.y_centre, x, group_matrix(self.groups, rows)


@dataclass(frozen=True)
class Statistics:
    """Least squares of y on X, with residuals e, and the products of both with the group design Z.

    `root` is triangular with root'root = X'X, `cross` is Z'[X e], and `gram` is Z'Z.
    """

    root: Floats
    estimate: Floats
    rss: float
    rank: int
    cross: Floats
    gram: sparse.csr_array

    def residual_squares(self, coefficients: Floats, effects: Floats) -> float:
        """The sum of squared residuals at the given coefficients and group effects."""
        step = coefficients - self.estimate
        pull = self.cross @ np.append(-step, 1)
        fixed = self.rss + np.sum((self.root @ step) ** 2)
        return float(fixed + effects @ (self.gram @ effects - 2 * pull))


def row_chunks(design: Design) -> list[slice]:
    """Slices that cover the rows, each small enough to expand into design columns."""
    size = max(_CHUNK // (len(design.fixed.products) + 1), 4096)
    return [slice(start, start + size) for start in range(0, design.rows.count, size)]


def column_centres(design: Design) -> Floats:
    """The means of the predictors, at which the intercept has its prior; 0 without an intercept."""
    if not design.formula.intercept:
        return np.zeros(len(design.fixed.products))
    first = design.fixed.matrix(design.rows.take(slice(1)))[0]
    parts = (design.fixed.matrix(design.rows.take(part)) - first for part in row_chunks(design))
    means = first + sum(part.sum(axis=0) for part in parts) / design.rows.count
    return np.append(0.0, means[1:])


def group_matrix(groups: Sequence[GroupFactor], rows: Rows) -> sparse.csr_array:
    """The sparse design Z of the group effects."""
    values, columns, start = [np.empty((rows.count, 0))], [np.empty((rows.count, 0), int)], 0
    for group in groups:
        values.append(group.columns.matrix(rows))
        offsets = start + len(group.levels) * np.arange(group.width)
        columns.append(rows.levels[group.label][:, None] + offsets)
        start += len(group.levels) * group.width
    table = np.hstack(values)
    starts = table.shape[1] * np.arange(rows.count + 1)
    matrix = sparse.csr_array(
        (table.ravel(), np.hstack(columns).ravel(), starts), shape=(rows.count, start)
    )
    matrix.eliminate_zeros()
    return matrix


def gather(regression: Regression, weights: Floats | None = None) -> Statistics:
    """The statistics of a regression, whose rows may have weights."""
    p, q = len(regression.x_centre), regression.starts[-1]
    triangle, cross, gram = np.zeros((p + 1, p + 1)), np.zeros((q, p + 1)), sparse.csr_array((q, q))
    for part, y, x, z in regression.chunks():
        table = np.empty((p + 1 + len(y), p + 1), order="F")
        table[: p + 1], table[p + 1 :, :p], table[p + 1 :, p] = triangle, x, y
        if weights is not None:
            table[p + 1 :] *= np.sqrt(weights[part])[:, None]
            z = sparse.diags_array(np.sqrt(weights[part])) @ z
        if q:
            cross += z.T @ table[p + 1 :]
            gram += z.T @ z
        triangle = linalg.qr(table, mode="raw", overwrite_a=True, check_finite=False)[1]
    root, lengths = triangle[:p, :p], column_lengths(triangle[:p, :p], regression)
    solution, _, rank, _ = np.linalg.lstsq(root / lengths, triangle[:p, p], rcond=RANK_TOLERANCE)
    estimate = solution / lengths
    rss = float(np.sum((triangle @ np.append(-estimate, 1)) ** 2))
    cross[:, p] -= cross[:, :p] @ estimate
    return Statistics(root, estimate, rss, int(rank), cross, sparse.csr_array(gram))


def column_lengths(root: Floats, regression: Regression) -> Floats:
    """What scales each column to unit length, or to 0 where it varies only by rounding."""
    lengths = np.linalg.norm(root, axis=0)
    rounding = 64 * np.spacing(np.abs(regression.x_centre)) * np.sqrt(regression.design.rows.count)
    return np.where(lengths > rounding, lengths, np.inf)


def level_blocks(matrix: sparse.csr_array | Floats, start: int, group: GroupFactor) -> Floats:
    """Each level's own square block of a matrix over the group effects, from row `start` on."""
    count, width = len(group.levels), group.width
    at = start + np.arange(count)[:, None] + count * np.arange(width)
    rows, columns = np.broadcast_arrays(at[:, :, None], at[:, None, :])
    return np.asarray(matrix[rows.ravel(), columns.ravel()]).reshape(count, width, width)


def block_matrix(blocks: Floats) -> sparse.csr_array:
    """The sparse matrix over one factor's effects that has these blocks, one for each level."""
    count, width, _ = blocks.shape
    columns = np.arange(count)[:, None] + count * np.arange(width)
    layout = (np.tile(columns.ravel(), width), width * np.arange(count * width + 1))
    return sparse.csr_array((blocks.swapaxes(0, 1).ravel(), *layout), shape=(count * width,) * 2)
