"""The map from the sampler's coordinates to a linear model's parameters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from pystanfa.analyses.lm.rough import Beliefs, Rough, Solver, first_weights, level_information
from pystanfa.analyses.lm.statistics import (
    RANK_TOLERANCE,
    Regression,
    Statistics,
    column_lengths,
    gather,
)
from pystanfa.priors import Prior
from pystanfa.records import Bools, Floats, record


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
    `rival` is sigma and the coefficients at a second mode, if there may be one, and `rival_nu`
    is nu there.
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
    rival: Floats | None
    rival_nu: float | None = None


def make_guide(
    regression: Regression, statistics: Statistics, priors: Sequence[Prior], robust: bool
) -> Guide:
    """The guide for a regression whose coefficients have `priors`."""
    beliefs, plain = Beliefs.of(priors, regression.offsets), statistics
    if robust:
        statistics = gather(regression, first_weights(regression.design.y))
    unbounded = np.array([np.isinf(prior.support).all() for prior in priors], dtype=bool)
    errors = _unit_errors(regression, statistics)
    spiked = unbounded & _spiked(regression, statistics, beliefs, errors)
    free = unbounded & ~spiked
    active = np.append(np.flatnonzero(free), np.flatnonzero(~free & (beliefs.scale > 0)))
    solver = Solver(regression, beliefs, active, robust)

    rough, *others = _fixed_points(solver, statistics, plain)

    bounds = np.array([prior.support for prior in priors]).reshape(-1, 2).T - regression.offsets
    pressed = beliefs.pressed(rough.coefficients, rough.spreads, bounds)
    if (pressed.scale != beliefs.scale).any():
        solver = replace(solver, beliefs=pressed)
        start = np.clip(rough.coefficients, *bounds)
        rough, others = solver.fit(rough.statistics, start, rough.nu), []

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
    return Guide(
        sigma=rough.sigma,
        nu=rough.nu,
        variances=tuple(rough.variances),
        noise_sds=tuple(rough.sigma / s**0.5 for s in level_information(regression, statistics)),
        coefficients=rough.coefficients,
        spreads=rough.spreads,
        free=free,
        slabs=np.where(spiked, [statistics.estimate - beliefs.location, rough.sigma * errors], 0),
        origin=-follows[:, p - f :] @ sampled,
        response=np.hstack([response, follows[:, p - f :]]),
        basis=basis,
        noise_share=np.clip(1 - prior_share, 0, 1) * (not integrated),
        drift=basis.T @ (precision * mean) * (not integrated),
        prior_precision=precision,
        prior_mean=mean,
        levels=tuple(
            _level_guide(solver, rough, g) for g in range(integrated, len(rough.variances))
        ),
        rival=np.append(others[0].sigma, others[0].coefficients) if others else None,
        rival_nu=others[0].nu if others else None,
    )


def _fixed_points(solver: Solver, statistics: Statistics, plain: Statistics) -> list[Rough]:
    """The best fit, and then any others that may hold a share of the posterior.

    A prior far from the data can win, by leaving the misfit to sigma or to a group's SD. A cluster
    of outliers can be left to heavy tails, or taken in by the normal fit that `plain` starts from.
    """
    beliefs = solver.beliefs
    conflict = np.abs(statistics.estimate - beliefs.location) > 3 * beliefs.scale
    conflict &= beliefs.scale > 0
    nu = 2.0 if solver.robust else np.inf
    starts = [(statistics, beliefs.scale == 0, nu)]
    starts += [(statistics, (beliefs.scale == 0) | conflict, nu)] * bool(conflict.any())
    starts += [(plain, beliefs.scale == 0, 30.0)] * solver.robust
    fits = [
        solver.fit(found, np.where(at_prior, beliefs.location, found.estimate), nu)
        for found, at_prior, nu in starts
    ]
    best, *others = sorted(fits, key=lambda fit: -fit.log_mass)
    # Where effects are sampled, a rival costs runs of its own. The margin covers these fits' error.
    is_dear = len(solver.regression.groups) > (not solver.robust)
    least = best.log_mass - 20 - 0.2 * len(best.effects) if is_dear else -np.inf

    def is_apart(fit: Rough) -> bool:
        moved = np.abs(fit.coefficients - best.coefficients) > 2 * best.spreads
        return bool(moved.any() or abs(np.log(fit.sigma / best.sigma)) > 0.3)

    return [best, *(fit for fit in others if fit.log_mass > least and is_apart(fit))]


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
