"""The map from the sampler's coordinates to a linear model's parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy import linalg

from pystanfa.analyses.lm.rivals import fixed_points, may_matter
from pystanfa.analyses.lm.rough import Beliefs, Rough, Solver, level_information
from pystanfa.analyses.lm.statistics import (
    RANK_TOLERANCE,
    Regression,
    Statistics,
    column_lengths,
)
from pystanfa.priors import Prior
from pystanfa.records import Bools, Floats, record


@record("lm_peak")
class Peak:
    """Roughly where a mode is. `variances` has each grouping factor's covariance matrix."""

    sigma: float
    nu: float
    coefficients: Floats
    variances: tuple[Floats, ...]


@record("lm_level_guide")
class LevelGuide:
    """What the data say of each level of a sampled factor, with all else integrated out.

    The levels are first rotated by I + turn plane', which keeps their prior. The rotation gives
    the combinations that coefficients absorb, such as their mean, places of their own.
    """

    information: Floats
    score: Floats
    turn: Floats
    plane: Floats


@record("lm_guide")
class Guide:
    """A rough fit, and the maps that stan/lm.stan makes of it.

    It is saved with a fit, because the unconstrained draws mean nothing without it. Coefficients
    that are `free` move together; the others move one by one. They have bounds, or a narrow
    heavy-tailed prior, and then `slabs` has the data's distance from it and their standard error.
    `rivals` are the other modes that there may be.
    """

    sigma: float
    nu: float
    variances: tuple[Floats, ...]
    noise_sds: tuple[Floats, ...]
    coefficients: Floats
    spreads: Floats
    free: Bools
    slabs: Floats
    origin: Floats
    response: Floats
    basis: Floats
    noise_share: Floats
    drift: Floats
    prior_precision: Floats
    prior_mean: Floats
    levels: tuple[LevelGuide, ...]
    rivals: tuple[Peak, ...] = ()

    @property
    def peaks(self) -> list[Peak]:
        """Where to start, the best first. Empty where no start can go astray."""
        best = Peak(self.sigma, self.nu, self.coefficients, self.variances)
        return [best, *self.rivals] if self.rivals or np.isfinite(self.nu) else []


def make_guide(
    regression: Regression, plain: Statistics, named: Mapping[str, Prior], robust: bool
) -> Guide:
    """The guide for a regression under the `named` priors."""
    priors = [named[name] for name in regression.design.fixed.names]
    beliefs = Beliefs.of(priors, regression.offsets)
    solver = Solver(regression, beliefs, np.flatnonzero(beliefs.scale > 0), named, robust)
    rough, *others = fixed_points(solver, plain)
    statistics = rough.statistics

    unbounded = np.array([np.isinf(prior.support).all() for prior in priors], dtype=bool)
    errors = _unit_errors(regression, statistics)
    spiked = unbounded & _spiked(regression, statistics, beliefs, errors)
    free = unbounded & ~spiked
    active = np.append(np.flatnonzero(free), np.flatnonzero(~free & (beliefs.scale > 0)))
    if (active != solver.active).any():
        solver = replace(solver, active=active)
        rough = solver.again(rough)

    f, p = int(free.sum()), len(active)
    integrated = bool(regression.groups) and not robust
    sampled = rough.effects[regression.starts[int(integrated)] :]
    root = np.linalg.inv(np.linalg.cholesky(rough.precision[:f, :f])).T
    follows = -rough.basis[:f, :f] @ root @ root.T @ rough.precision[:f, f:]
    follows[:, : p - f] += rough.basis[:f, f:]
    response = np.zeros((f, len(free) - f))
    response[:, beliefs.scale[~free] > 0] = linalg.solve_triangular(
        rough.basis[f:, f:], follows[:, : p - f].T, trans="T"
    ).T

    # Along these axes the precisions of prior and data are both diagonal.
    basis = rough.basis[:f, :f] @ root
    precision, mean = rough.prior_precision[free], (beliefs.location - rough.coefficients)[free]
    prior_share, axes = np.linalg.eigh(basis.T * precision @ basis)
    basis = basis @ axes
    # Steps that grow with sigma suit one mode, and would bend a far one into a narrow arc.
    is_scaled = not (integrated or (others and may_matter(others[0], rough)))
    return Guide(
        sigma=rough.sigma,
        nu=rough.nu,
        variances=tuple(rough.variances),
        noise_sds=tuple(_noise_sds(regression, rough)),
        coefficients=rough.coefficients,
        spreads=rough.spreads,
        free=free,
        slabs=np.where(spiked, [statistics.estimate - beliefs.location, rough.sigma * errors], 0),
        origin=-follows[:, p - f :] @ sampled,
        response=np.hstack([response, follows[:, p - f :]]),
        basis=basis,
        noise_share=np.clip(1 - prior_share, 0, 1) * is_scaled,
        drift=basis.T @ (precision * mean) * is_scaled,
        prior_precision=precision,
        prior_mean=mean,
        levels=tuple(
            _level_guide(solver, rough, g) for g in range(integrated, len(rough.variances))
        ),
        rivals=tuple(Peak(f.sigma, f.nu, f.coefficients, tuple(f.variances)) for f in others),
    )


def _noise_sds(regression: Regression, rough: Rough) -> Iterator[Floats]:
    """The standard errors of a level's effects, below which Stan's map of their SDs turns linear.

    A slope that varies on a predictor far from 0 ties its SD to the intercept's in a fixed ratio.
    That ridge is straight only in their logs, so both get 0.
    """
    sizes = level_information(regression, rough.statistics)
    for variance, size in zip(rough.variances, sizes, strict=True):
        is_tied = np.diag(variance) * np.diag(np.linalg.inv(variance)) > 1000
        yield np.where(is_tied, 0, rough.sigma / np.sqrt(size))


def _unit_errors(regression: Regression, statistics: Statistics) -> Floats:
    """The standard errors of least squares, over sigma."""
    lengths = column_lengths(statistics.root, regression)
    inverse = np.linalg.pinv(statistics.root / lengths, RANK_TOLERANCE)
    return np.asarray(np.linalg.norm(inverse, axis=1) / lengths)


def _spiked(regression: Regression, found: Statistics, beliefs: Beliefs, errors: Floats) -> Bools:
    """Which posteriors may have the narrow peak and the long tails of their Student t prior."""
    n = regression.design.rows.count
    errors = errors * np.sqrt(found.rss / max(n - found.rank, 1))
    # Groups can leave the data as weak as if each level were one row.
    fewest = min((len(group.levels) for group in regression.groups), default=n)
    near = np.abs(found.estimate - beliefs.location) < 8 * errors * np.sqrt(n / fewest)
    return np.asarray(beliefs.heavy & near & (beliefs.scale < 0.3 * errors))


def _level_guide(solver: Solver, rough: Rough, g: int) -> LevelGuide:
    group, starts = solver.regression.groups[g], solver.regression.starts
    count, width = len(group.levels), group.width
    own = slice(starts[g], starts[g + 1])
    at = len(rough.covariance) - starts[-1]
    covariance = rough.covariance[at + own.start : at + own.stop, at + own.start : at + own.stop]

    # Canonical correlations between X and each effect's columns find what the coefficients absorb.
    lengths = np.sqrt(rough.statistics.gram.diagonal()[own]).reshape(width, count, 1)
    inverse = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    cross = rough.statistics.cross[own][:, solver.active] @ rough.basis / rough.sigma
    cross /= np.sqrt(1 + 2 / (rough.nu + 1))
    vectors, sizes, _ = np.linalg.svd(
        cross.reshape(width, count, -1) * inverse, full_matrices=False
    )
    absorbed = np.vstack([np.ones(count), (vectors * inverse).swapaxes(1, 2)[sizes**2 > 0.5]])
    absorbed /= np.linalg.norm(absorbed, axis=1, keepdims=True)
    vectors, sizes, _ = np.linalg.svd(absorbed.T, full_matrices=False)
    directions = vectors[:, sizes > 0.3]
    plane = np.linalg.qr(np.hstack([np.eye(*directions.shape), directions]))[0]
    inner = np.linalg.qr(plane.T @ directions, mode="complete")[0]
    turn = plane @ (inner - np.eye(len(inner)))

    rotation = np.eye(count) + turn @ plane.T
    half = covariance.reshape(width, count, width, count) @ rotation
    precision = np.linalg.inv(np.einsum("ij,aibj->jab", rotation, half))
    mean = rough.effects[own].reshape(width, count) @ rotation
    return LevelGuide(
        information=(precision - np.linalg.inv(rough.variances[g])) * rough.sigma**2,
        score=np.einsum("jab,bj->aj", precision, mean).ravel() * rough.sigma**2,
        turn=turn,
        plane=plane,
    )
