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

MOST_DENSE = 60
"""Parameters, above which a dense metric costs more than it saves."""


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
    `rival` has a row of sigma and the coefficients for each other mode that there may be, and
    `rival_nu` has nu there.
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
    rival_nu: Floats | None = None

    @property
    def modes(self) -> list[tuple[float, float, Floats]]:
        """Sigma, nu and the coefficients at each mode. Empty where no start can go astray."""
        best = (self.sigma, self.nu, self.coefficients)
        if self.rival is None:
            return [best] if np.isfinite(self.nu) else []
        rivals = np.atleast_2d(self.rival)
        nus = np.broadcast_to(self.nu if self.rival_nu is None else self.rival_nu, len(rivals))
        return [best, *((row[0], nu, row[1:]) for row, nu in zip(rivals, nus, strict=True))]


def make_guide(
    regression: Regression, statistics: Statistics, priors: Sequence[Prior], nu: Prior | None
) -> Guide:
    """The guide for a regression whose coefficients have `priors`. Normal errors have no `nu`."""
    beliefs, robust = Beliefs.of(priors, regression.offsets), nu is not None
    low, high = nu.ppf([1e-6, 1 - 1e-6]).tolist() if nu else (np.inf, np.inf)
    solver = Solver(regression, beliefs, np.flatnonzero(beliefs.scale > 0), (low, high))
    rough, *others = _fixed_points(solver, statistics)
    statistics = rough.statistics

    unbounded = np.array([np.isinf(prior.support).all() for prior in priors], dtype=bool)
    errors = _unit_errors(regression, statistics)
    spiked = unbounded & _spiked(regression, statistics, beliefs, errors)
    free = unbounded & ~spiked
    active = np.append(np.flatnonzero(free), np.flatnonzero(~free & (beliefs.scale > 0)))
    if (active != solver.active).any():
        solver = replace(solver, active=active)
        rough = solver.again(rough)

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
    # Steps that grow with sigma suit one mode, and would bend a far one into a narrow arc.
    is_scaled = not (integrated or (robust and others and _may_matter(others[0], rough)))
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
        noise_share=np.clip(1 - prior_share, 0, 1) * is_scaled,
        drift=basis.T @ (precision * mean) * is_scaled,
        prior_precision=precision,
        prior_mean=mean,
        levels=tuple(
            _level_guide(solver, rough, g) for g in range(integrated, len(rough.variances))
        ),
        rival=np.array([[fit.sigma, *fit.coefficients] for fit in others]) if others else None,
        rival_nu=np.array([fit.nu for fit in others]) if others and robust else None,
    )


def _fixed_points(solver: Solver, plain: Statistics) -> list[Rough]:
    """The best fit, and then any others that may hold a share of the posterior.

    A prior far from the data can win, by leaving the misfit to sigma or to a group's SD. A cluster
    of outliers can be left to heavy tails, or taken in by the normal fit that `plain` starts from.
    """
    beliefs, regression = solver.beliefs, solver.regression
    statistics = gather(regression, first_weights(regression)) if solver.robust else plain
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
    if solver.robust:
        fits += solver.other_lines(max(fits, key=lambda fit: fit.log_mass))
    best, *others = sorted(fits, key=lambda fit: -fit.log_mass)
    # Where Newton's method cannot weigh a rival, it costs runs of its own.
    is_dear = len(regression.groups) > (not solver.robust)
    is_dear |= len(solver.active) + 2 > MOST_DENSE
    kept = [best]
    for fit in others:
        if (_may_matter(fit, best) or not is_dear) and all(
            _are_apart(fit, other) for other in kept
        ):
            kept.append(fit)
    return kept


def _may_matter(fit: Rough, best: Rough) -> bool:
    """The margin covers these fits' error."""
    return fit.log_mass > best.log_mass - 20 - 0.2 * len(best.effects)


def _are_apart(one: Rough, other: Rough) -> bool:
    gaps = np.abs(one.coefficients - other.coefficients)
    moved = gaps > 2 * np.minimum(one.spreads, other.spreads)
    return bool(moved.any() or abs(np.log(one.sigma / other.sigma)) > 0.3)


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
