"""A quick normal approximation of the posterior, by EM on the mixed-model equations.

It only tells the sampler where to look: a poor one costs time, unless it misses a mode.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, optimize, sparse, stats

from pystanfa.analyses.lm.lines import LOG_NU_RANGE, log_tails
from pystanfa.analyses.lm.parameters import group_parameters
from pystanfa.analyses.lm.statistics import (
    Regression,
    Statistics,
    block_matrix,
    gather,
    level_blocks,
)
from pystanfa.inputs.design import GroupFactor
from pystanfa.priors import Cauchy, Flat, Point, Prior, StudentT
from pystanfa.records import Bools, Floats, Ints

_MOST_STEPS = 30
_FACTORS = np.exp(0.02 * np.sinh(np.linspace(-7, 7, 141)))  # by which a prior may move an SD
_RESOLUTION = 1e-13  # Sums of squares lose their digits below this share of the total.


@dataclass(frozen=True)
class Beliefs:
    """The coefficients' priors, each as a location, a scale and degrees of freedom."""

    location: Floats
    scale: Floats
    df: Floats

    @classmethod
    def of(cls, priors: Sequence[Prior], offsets: Floats) -> "Beliefs":
        """From prior objects, on coefficients that are measured from `offsets`."""
        location, scale, df = np.array([_belief(prior) for prior in priors]).reshape(-1, 3).T
        return cls(np.where(np.isinf(scale), 0, location - offsets), scale, df)

    @property
    def heavy(self) -> Bools:
        """Which are Student t."""
        return np.isfinite(self.df)

    def precision(self, at: Floats, spread: Floats) -> Floats:
        """That of the normal which stands in for each prior near `at`; 0 for flat or fixed."""
        scale = np.where(self.scale > 0, self.scale, np.inf)
        distance = ((at - self.location) ** 2 + spread**2) / scale**2
        return np.asarray((1 + 1 / self.df) / (1 + distance / self.df) / scale**2)

    def pressed(self, at: Floats, spread: Floats, bounds: Floats) -> "Beliefs":
        """These beliefs, with each coefficient that the data put beyond a bound held near it."""
        inside = np.clip(at, *bounds)
        beyond = np.abs(at - inside) > spread
        # Beyond a bound, a normal's tail is nearly exponential, with this mean.
        depth = spread**2 / np.where(beyond, np.abs(at - inside), 1)
        location = np.where(beyond, inside + np.sign(inside - at) * 2 * depth, self.location)
        return Beliefs(
            location, np.where(beyond, depth, self.scale), np.where(beyond, np.inf, self.df)
        )

    def log_density(self, at: Floats) -> float:
        """Up to a constant."""
        z = (at - self.location) / np.where(self.scale > 0, self.scale, np.inf)
        return float(stats.t.logpdf(z, self.df).sum())


def _belief(prior: Prior) -> tuple[float, float, float]:
    if isinstance(prior, Flat):
        return 0.0, np.inf, np.inf
    if isinstance(prior, Point):
        return prior.value, 0.0, np.inf
    if isinstance(prior, StudentT | Cauchy):
        middle = float(np.clip(prior.mu, *prior.support))
        return middle, prior.scale, prior.df if isinstance(prior, StudentT) else 1.0
    first, middle, third = prior.quartiles
    return middle, (third - first) / 1.349, np.inf


@dataclass(frozen=True)
class Rough:
    """The posterior of the coefficients and group effects, given rough variances.

    `precision` and `covariance` are over the sampled unknowns: coordinates g of the coefficients
    `active`, which move by `basis @ g`, then the effects that are not integrated out. `squares`
    are each row's squared residual, which only a Student t needs.
    """

    beliefs: Beliefs
    statistics: Statistics
    sigma: float
    nu: float
    variances: list[Floats]
    prior_precision: Floats
    coefficients: Floats
    spreads: Floats
    effects: Floats
    effect_variances: list[Floats]
    basis: Floats
    precision: Floats
    covariance: Floats
    log_mass: float
    squares: Floats

    def is_apart(self, other: "Rough") -> bool:
        """Whether the two may be at different modes."""
        for g, unknown in enumerate(other.effect_variances):
            # An SD counts only as far as it stands out from the noise in its effects.
            blur = 4 * np.diag(unknown.mean(axis=0))
            ratios = (np.diag(self.variances[g]) + blur) / (np.diag(other.variances[g]) + blur)
            if np.abs(np.log(ratios)).max() > 1.5:
                return True
        gaps = np.abs(self.coefficients - other.coefficients)
        moved = gaps > 2 * np.minimum(self.spreads, other.spreads)
        return bool(moved.any() or abs(np.log(self.sigma / other.sigma)) > 0.3)


@dataclass(frozen=True)
class Solver:
    """A regression under its priors. `active` lists the coefficients that are not fixed.

    Those of the coefficients are read as `beliefs`, and the others from `priors`.
    """

    regression: Regression
    beliefs: Beliefs
    active: Ints
    priors: Mapping[str, Prior]
    robust: bool

    @cached_property
    def nu_bounds(self) -> tuple[float, float]:
        """The range that holds nearly all of the prior of nu."""
        low, high = self.priors["nu"].ppf([1e-6, 1 - 1e-6]).tolist()
        return low, high

    def fit(
        self,
        statistics: Statistics,
        start: Floats,
        nu: float,
        factors: Sequence[Floats] = (),
        known: Sequence[Rough] = (),
    ) -> Rough:
        """The fixed point that EM reaches from the coefficients `start`, and from `nu`.

        `factors` multiply the first guesses at the variances. It stops once it nears a `known` fit.
        """
        n, groups = self.regression.design.rows.count, self.regression.groups
        total = statistics.residual_squares(start, np.zeros(self.regression.starts[-1]))
        noise = total / n if n > statistics.rank else float(self.regression.design.y.var())
        # With as many unknowns as rows, EM could run sigma to 0, where the posterior is not.
        # A search for other modes goes lower, since groups may explain nearly all of that noise.
        is_saturated = n <= statistics.rank + self.regression.starts[-1]
        floor = (1e-6 if known else 0.1) * noise * is_saturated
        sizes = level_information(self.regression, statistics)
        roots = _information_roots(self.regression, statistics)
        factors = factors or [np.ones(1)] * len(groups)
        variances = [
            np.diag(noise * n / len(g.levels) / s * factor)
            for g, s, factor in zip(groups, sizes, factors, strict=True)
        ]
        precision = self.beliefs.precision(start, 0 * start)
        for step in range(_MOST_STEPS):
            rough = self._solve(statistics, noise, nu, variances, precision)
            before = np.concatenate([[noise], *map(np.diag, variances), precision])
            variances, spent, log_prior = self._next_variances(rough, roots)
            spent += len(self.active) - float(rough.prior_precision @ rough.spreads**2)
            left = max(n - spent, 1.0)
            if self.robust:
                squares = rough.squares * (n / left / noise)
                nu = float(np.clip(_likeliest_nu(squares), *self.nu_bounds))
                # At the fixed point the weights average 1. Making them do so gets there sooner.
                weights = 1 / (nu + squares)
                statistics = gather(self.regression, weights / weights.mean())
            noise = max(
                statistics.residual_squares(rough.coefficients, rough.effects) / left, floor
            )
            if noise * n <= _RESOLUTION * statistics.rss:
                raise ValueError(
                    f"the model fits {self.regression.design.formula.outcome.label!r} exactly once "
                    "its groups have their own effects, which leaves no residual to estimate. If "
                    "the outcome is the same throughout each group, keep one row of each."
                )
            noise, log_own = _under(self.priors["sigma"], noise, left, 0)
            precision = self.beliefs.precision(rough.coefficients, rough.spreads)
            after = np.concatenate([[noise], *map(np.diag, variances), precision])
            if np.allclose(after, before, rtol=0.02, atol=0):
                break
            if step and not all(map(rough.is_apart, known)):
                break
        if known and left < 2:  # The effects took up every row, which is a ledge and no mode.
            return known[0]
        return replace(rough, log_mass=rough.log_mass + log_prior + log_own)

    def _next_variances(
        self, rough: Rough, roots: list[Floats]
    ) -> tuple[list[Floats], float, float]:
        """Each factor's covariance, the degrees of freedom that the effects take, and log prior."""
        variances, spent, log_prior = [], 0.0, 0.0
        for g, (group, old) in enumerate(zip(self.regression.groups, rough.variances, strict=True)):
            count, unknown = len(group.levels), rough.effect_variances[g].sum(axis=0)
            effects, back = self._effects_of(g, rough.effects), np.linalg.inv(roots[g])
            spent += count * group.width - float(np.trace(np.linalg.solve(old, unknown)))
            # It is kept from singular where the effects' columns are orthogonal: as if centred.
            squares = roots[g] @ ((effects @ effects.T + unknown) * _correlated(group)) @ roots[g].T
            squares += 0.02 * (np.diag(np.diag(squares)) - squares)
            blurs = rough.sigma**2 / np.square(roots[g]).sum(axis=0)
            new = (back @ squares @ back.T + np.diag(blurs)) / count
            for k, one in enumerate(group_parameters(group)[: group.width]):
                variance, log_own = _under(self.priors[one.name], new[k, k], count, 1e-6 * blurs[k])
                # The other effects keep their regression on this one, and what it leaves of them.
                shared = np.outer(new[k], new[k]) / new[k, k] ** 2
                new -= new[k, k] * shared
                new[k] = new[:, k] = 0
                new += variance * shared
                log_prior += log_own
            # Correlations near 1 leave a mode little room.
            log_prior += np.linalg.slogdet(new)[1] - np.log(np.diag(new)).sum()
            variances.append(new)
        return variances, spent, log_prior

    def again(self, rough: Rough) -> Rough:
        """The same fit, with the coefficients in the order of this solver's `active`."""
        state = rough.statistics, rough.sigma**2, rough.nu, rough.variances, rough.prior_precision
        again = replace(self, beliefs=rough.beliefs)._solve(*state)
        return replace(again, log_mass=rough.log_mass)

    def _effects_of(self, g: int, effects: Floats) -> Floats:
        start, stop = self.regression.starts[g : g + 2]
        return effects[start:stop].reshape(self.regression.groups[g].width, -1)

    def _solve(
        self, found: Statistics, noise: float, nu: float, variances: list[Floats], prior: Floats
    ) -> Rough:
        groups, starts, active = self.regression.groups, self.regression.starts, self.active
        sigma, noise = noise**0.5, noise * (1 + 2 / (nu + 1))  # Student t's inverse information
        p, split = len(active), starts[1] if groups and not self.robust else 0
        base = np.where(self.beliefs.scale == 0, self.beliefs.location, found.estimate)
        gap = found.root @ (found.estimate - base)
        left = found.cross @ np.append(found.estimate - base, 1)

        # In this basis the coefficients' own precision is I, however collinear they are.
        weight = np.sqrt(prior[active])
        q, r = np.linalg.qr(np.vstack([found.root[:, active] / noise**0.5, np.diag(weight)]))
        basis = linalg.solve_triangular(r, np.eye(p))
        target = np.append(gap / noise**0.5, weight * (self.beliefs.location - base)[active])
        cross = found.cross[:, active] @ basis / noise
        links = found.gram[:, split:] / noise
        inverses = [np.linalg.inv(variance) for variance in variances]
        precision = np.block(
            [[np.eye(p), cross[split:].T], [cross[split:], links[split:].toarray()]]
        )
        slope = np.append(q.T @ target, left[split:] / noise)
        for group, start, inverse in zip(groups, starts, inverses, strict=False):
            if start >= split:
                own = slice(p + start - split, p + start - split + len(group.levels) * group.width)
                precision[own, own] += np.kron(inverse, np.eye(len(group.levels)))
        log_det = 2 * np.log(np.abs(np.diag(r))).sum()
        if split:
            within = np.linalg.inv(inverses[0] + level_blocks(found.gram, 0, groups[0]) / noise)
            absorb = block_matrix(within)
            coupling = sparse.hstack([sparse.csr_array(cross[:split]), links[:split]], format="csr")
            if coupling.nnz > 0.1 * np.prod(coupling.shape):  # as where factors are fully crossed
                coupling = coupling.toarray()
            precision = precision - coupling.T @ (absorb @ coupling)
            slope -= coupling.T @ (absorb @ left[:split]) / noise
            log_det -= np.linalg.slogdet(within)[1].sum()

        try:
            inverse_root = np.linalg.inv(np.linalg.cholesky(precision))
        except np.linalg.LinAlgError:
            raise ValueError(
                "the group effects are so large beside the residuals that rounding hides the "
                "coefficients. Centre any predictor whose slope varies, as with center(x)."
            ) from None
        covariance = inverse_root.T @ inverse_root
        solution = covariance @ slope
        coefficients, spreads, effects = base.copy(), np.zeros(len(base)), solution[p:]
        coefficients[active] += basis @ solution[:p]
        spreads[active] = np.linalg.norm(basis @ inverse_root[:, :p].T, axis=1)
        if split:
            effects = np.append(absorb @ (left[:split] / noise - coupling @ solution), effects)
        unknown = [
            within if start < split else level_blocks(covariance, p + start - split, group)
            for group, start in zip(groups, starts, strict=False)
        ]
        cost = (
            log_det
            - 2 * np.log(np.diag(inverse_root)).sum()
            - 2 * self.beliefs.log_density(coefficients)
        )
        cost += 2 * self.regression.design.rows.count * np.log(sigma)
        squares = np.empty(0)
        if self.robust:
            y, x, z = self.regression.matrices()
            squares = (y - x @ coefficients - z @ effects) ** 2
            cost -= 2 * log_tails(np.array(nu), squares / sigma**2)
        else:
            cost += found.residual_squares(coefficients, effects) / noise
        for g, (group, inverse) in enumerate(zip(groups, inverses, strict=True)):
            own_effects = self._effects_of(g, effects)
            cost += np.sum(own_effects * (inverse @ own_effects))
            cost -= len(group.levels) * np.linalg.slogdet(inverse)[1]
        state = (found, sigma, nu, variances, prior, coefficients, spreads, effects, unknown)
        return Rough(self.beliefs, *state, basis, precision, covariance, -cost / 2, squares)


def level_information(regression: Regression, statistics: Statistics) -> list[Floats]:
    """For each factor, the sum of squares of each effect's column within an average level."""
    diagonal, starts = statistics.gram.diagonal(), regression.starts
    return [
        diagonal[start:stop].reshape(group.width, -1).mean(axis=1)
        for group, start, stop in zip(regression.groups, starts, starts[1:], strict=False)
    ]


def _information_roots(regression: Regression, statistics: Statistics) -> list[Floats]:
    """For each factor, the triangular root of Z'Z in an average level, among correlated effects."""
    roots = []
    for group, start in zip(regression.groups, regression.starts, strict=False):
        mean = level_blocks(statistics.gram, start, group).mean(axis=0) * _correlated(group)
        roots.append(np.linalg.cholesky(mean + 1e-9 * np.diag(np.diag(mean))).T)
    return roots


def _correlated(group: GroupFactor) -> Floats:
    """1 for each pair of effects that the formula lets correlate."""
    return np.asarray(linalg.block_diag(*(np.ones((len(b), len(b))) for b in group.blocks)))


def _under(prior: Prior, variance: float, count: float, floor: float) -> tuple[float, float]:
    """The likeliest variance of `count` values with this mean square, and the log prior there.

    The `prior` is of its root, and the density of that root's log.
    """
    sds = np.append(np.sqrt(variance) * _FACTORS, prior.quartiles)
    variances = np.maximum(sds**2, floor)
    log_priors = prior.logpdf(sds)
    best = np.argmax(log_priors - count / 2 * (np.log(variances) + variance / variances))
    return float(variances[best]), float(log_priors[best] + np.log(variances[best]) / 2)


def _likeliest_nu(squares: Floats) -> float:
    best = optimize.minimize_scalar(
        lambda t: -log_tails(1 + np.exp(t), squares), bounds=LOG_NU_RANGE, options={"xatol": 0.05}
    )
    return float(1 + np.exp(best.x))
