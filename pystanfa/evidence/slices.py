"""The posterior density of a contrast at 0, from the model's log density on that slice.

One axis of the unconstrained vector is solved for, so that the contrast is 0. What is left is the
restricted model's unnormalised posterior, and its integral is the density times the evidence.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special, stats
from scipy.optimize import elementwise

from pystanfa.engine.modes import climb
from pystanfa.evidence.bridge import Estimate, LogDensity
from pystanfa.posterior.diagnostics import mean_ess
from pystanfa.records import Floats, Ints

_REACH = 2.5  # The weight function's range, in conditional standard deviations.
_DF = 7


class Slice:
    """The points at which `contrast` is 0, near a posterior with `draws` by chain and iteration."""

    def __init__(
        self, log_density: LogDensity, contrast: Callable[[Floats], Floats], draws: Floats
    ) -> None:
        self._log_density, self._contrast = log_density, contrast
        self._chains = len(draws)
        self._draws = draws.reshape(-1, draws.shape[-1])
        self._centre = self._draws.mean(axis=0)
        self._covariance = np.atleast_2d(np.cov(self._draws.T))
        self._precision = np.linalg.inv(self._covariance)
        self._spreads = np.diag(self._precision) ** -0.5
        steps = np.diag(self._spreads)
        effects = np.abs(contrast(self._centre + steps) - contrast(self._centre - steps))
        # The axis that moves the contrast most may not reach 0: a scale cannot cancel a mean.
        some = self._draws[:: len(self._draws) // 50 + 1]
        candidates = [int(axis) for axis in np.argsort(-effects)[:4] if effects[axis] > 0]
        self._axis = max(candidates, key=lambda axis: np.isfinite(self._solve(some, axis)[1]).sum())

    def _solve(self, u: Floats, axis: int) -> tuple[Floats, Floats]:
        """Each point moved along `axis` onto the slice, and the contrast's log slope there."""
        spread = self._spreads[axis]

        def along(t: Floats, rows: Ints) -> Floats:
            moved = u[rows.astype(np.intp)]
            moved[..., axis] = t
            return self._contrast(moved)

        rows, start = np.arange(len(u)), u[:, axis]
        with np.errstate(all="ignore"):
            here = along(start, rows)
            guess = np.nan_to_num(-here / (along(start + spread, rows) - here))
            start = start + spread * np.clip(guess, -10, 10)
            ends = elementwise.bracket_root(
                along, start - spread / 4, start + spread / 4, args=(rows,), maxiter=40
            )
            root = elementwise.find_root(
                along, ends.bracket, args=(rows,), tolerances={"xatol": 1e-11 * spread}
            )
            found = ends.success & root.success
            t, step = np.where(found, root.x, u[:, axis]), 0.01 * spread
            log_slope = np.log(np.abs(along(t + step, rows) - along(t - step, rows)) / (2 * step))
        moved = u.copy()
        moved[:, axis] = t
        return moved, np.where(found & np.isfinite(log_slope), log_slope, np.inf)

    def _log_restricted(self, u: Floats) -> Floats:
        moved, log_slope = self._solve(u, self._axis)
        return self._log_density(moved) - log_slope

    def log_density_at_zero(self) -> Estimate:
        """Chen's (1994) importance-weighted estimate. It needs draws on both sides of the slice."""
        offsets = (
            (self._draws - self._centre) @ self._precision[self._axis] * self._spreads[self._axis]
        )
        near = np.abs(offsets) < _REACH
        log_weight = stats.norm.logpdf(offsets[near]) - math.log(
            self._spreads[self._axis] * math.erf(_REACH / 2**0.5)
        )
        terms = np.zeros(len(offsets))
        terms[near] = np.exp(
            log_weight
            + self._log_restricted(self._draws[near])
            - self._log_density(self._draws[near])
        )
        size = mean_ess(terms.reshape(self._chains, -1))
        return Estimate(math.log(terms.mean()), terms.std() / terms.mean() / math.sqrt(size))

    def log_integral(self, rng: np.random.Generator) -> tuple[Estimate, Floats]:
        """The restricted model's integral, by adaptive importance sampling, and its mode."""
        others = np.delete(np.arange(len(self._centre)), self._axis)
        size = len(others)
        root = np.linalg.cholesky(self._covariance[np.ix_(others, others)])
        basis = np.zeros((size, size + 1))
        basis[:, others] = root.T
        log_volume = float(np.log(np.diag(root)).sum())

        def log_f(y: Floats) -> Floats:
            return self._log_restricted(self._centre + y @ basis) + log_volume

        centre, shape = _approximate(log_f, size, rng) if size else (np.empty(0), np.empty((0, 0)))
        typical = self._solve(self._centre + centre[None] @ basis, self._axis)[0]
        if not size:
            return Estimate(float(log_f(centre[None])[0]), 0.0), typical
        estimate = Estimate(-math.inf, math.inf)
        for count in (3000, 3000, 12_000, 60_000):
            proposal = stats.multivariate_t(centre, shape, _DF, seed=rng)
            y = proposal.rvs(count).reshape(count, size)
            log_weights = log_f(y) - proposal.logpdf(y)
            if not np.isfinite(log_weights).any():
                break
            weights = special.softmax(log_weights)
            error = math.sqrt(max(weights @ weights - 1 / count, 0))
            estimate = Estimate(float(special.logsumexp(log_weights)) - math.log(count), error)
            if count > 3000 and error < 0.005:
                break
            if 1 / (weights @ weights) > 20 * size:
                centre, shape = weights @ y, np.atleast_2d(np.cov(y.T, aweights=weights))
        return estimate, typical


def _approximate(log_f: LogDensity, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The mode of `log_f` and its covariance there; failing that, the best point tried."""
    steps = 0.01 * np.eye(size)

    def gradient(y: Floats) -> tuple[float, Floats]:
        values = log_f(np.concatenate([y[None], y + steps, y - steps]))
        if not np.isfinite(values).all():
            return -math.inf, np.zeros(size)
        return values[0], (values[1 : size + 1] - values[size + 1 :]) / 0.02

    tries = rng.standard_normal((200, size)) * np.geomspace(0.1, 1000, 200)[:, None]
    start = tries[log_f(tries).argmax()]
    mode = climb(gradient, start, step=0.05)
    return (mode.centre, mode.root @ mode.root.T) if mode else (start, np.eye(size))
