"""A quick normal approximation of the posterior, by EM on the mixed-model equations.

It only tells the sampler where to look: a poor one costs time, unless it misses a mode.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, sparse, stats

from pystanfa.analyses.lm.lines import LOG_NU_RANGE, Line, Search, log_tails
from pystanfa.analyses.lm.statistics import (
    Regression,
    Statistics,
    block_matrix,
    gather,
    level_blocks,
)
from pystanfa.posterior.distribution import MAD_TO_SD
from pystanfa.priors import Cauchy, Flat, Point, Prior, StudentT
from pystanfa.records import Bools, Floats, Ints

_MOST_STEPS = 30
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


@dataclass(frozen=True)
class Solver:
    """A regression under its coefficients' priors. `active` lists those that are not fixed.

    `nu_bounds` hold nearly all of the prior of nu, and are infinite for normal errors.
    """

    regression: Regression
    beliefs: Beliefs
    active: Ints
    nu_bounds: tuple[float, float]

    @property
    def robust(self) -> bool:
        """Whether the errors are Student t."""
        return self.nu_bounds[0] < np.inf

    def other_lines(self, rough: Rough) -> Iterator[Rough]:
        """The fixed points of a Student t that take other rows for outliers than `rough` does."""
        (y, x, z), active = self.regression.matrices(), self.active
        y = y - z @ rough.effects - np.delete(x, active, 1) @ np.delete(rough.coefficients, active)
        # A heavy-tailed prior that holds one line lets go of a distant one.
        precision = (rough.prior_precision * np.where(self.beliefs.heavy, 1e-6, 1))[active]
        search = Search(x[:, active], y, self.beliefs.location[active], precision, self.nu_bounds)
        known = Line(rough.coefficients[active], *np.array([rough.sigma, rough.nu, rough.log_mass]))
        for line in search.lines(known):
            start = rough.coefficients.copy()
            start[active] = line.coefficients
            yield self.fit(gather(self.regression, search.weights(line)), start, float(line.nu))

    def fit(self, statistics: Statistics, start: Floats, nu: float) -> Rough:
        """The fixed point that EM reaches from the coefficients `start`, and from `nu`."""
        n, groups = self.regression.design.rows.count, self.regression.groups
        total = statistics.residual_squares(start, np.zeros(self.regression.starts[-1]))
        noise = total / n if n > statistics.rank else float(self.regression.design.y.var())
        # With as many unknowns as rows, EM could run sigma to 0, where the posterior is not.
        floor = 0.1 * noise * (n <= statistics.rank + self.regression.starts[-1])
        sizes = level_information(self.regression, statistics)
        variances = [
            np.diag(noise * n / len(g.levels) / s) for g, s in zip(groups, sizes, strict=True)
        ]
        precision = self.beliefs.precision(start, 0 * start)
        for _ in range(_MOST_STEPS):
            rough = self._solve(statistics, noise, nu, variances, precision)
            before = np.concatenate([[noise], *map(np.diag, variances), precision])
            spent = len(self.active) - float(rough.prior_precision @ rough.spreads**2)
            variances = []
            for g, (group, old) in enumerate(zip(groups, rough.variances, strict=True)):
                count, unknown = len(group.levels), rough.effect_variances[g].sum(axis=0)
                effects = self._effects_of(g, rough.effects)
                spent += count * group.width - float(np.trace(np.linalg.solve(old, unknown)))
                new = (effects @ effects.T + unknown + np.diag(noise / sizes[g])) / count
                variances.append(0.98 * new + 0.02 * np.diag(np.diag(new)))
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
            precision = self.beliefs.precision(rough.coefficients, rough.spreads)
            after = np.concatenate([[noise], *map(np.diag, variances), precision])
            if np.allclose(after, before, rtol=0.02, atol=0):
                break
        return rough

    def again(self, rough: Rough) -> Rough:
        """The same fit, with the coefficients in the order of this solver's `active`."""
        variances, precision = rough.variances, rough.prior_precision
        return self._solve(rough.statistics, rough.sigma**2, rough.nu, variances, precision)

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
            precision -= (coupling.T @ (absorb @ coupling)).toarray()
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
        return Rough(*state, basis, precision, covariance, -cost / 2, squares)


def level_information(regression: Regression, statistics: Statistics) -> list[Floats]:
    """For each factor, the sum of squares of each effect's column within an average level."""
    diagonal, starts = statistics.gram.diagonal(), regression.starts
    return [
        diagonal[start:stop].reshape(group.width, -1).mean(axis=1)
        for group, start, stop in zip(regression.groups, starts, starts[1:], strict=False)
    ]


def first_weights(regression: Regression) -> Floats:
    """Weights that keep a gross value of the outcome or a predictor out of a robust fit's start."""
    table = np.column_stack(regression.matrices()[:2])
    distance = np.abs(table - np.median(table, axis=0))
    scale = MAD_TO_SD * np.median(distance, axis=0)
    scale = np.where(scale > 0, scale, table.std(axis=0))
    return np.asarray(3 / (2 + np.max(distance / np.where(scale > 0, scale, 1), axis=1) ** 2))


def _likeliest_nu(squares: Floats) -> float:
    best = optimize.minimize_scalar(
        lambda t: -log_tails(1 + np.exp(t), squares), bounds=LOG_NU_RANGE, options={"xatol": 0.05}
    )
    return float(1 + np.exp(best.x))
