"""An importance density for a model's log g's: the posterior of a nearby balanced design.

In a balanced design a term with d columns adds ``d log(1 + c g)`` to the log determinant and
``s / (1 + c g)`` to Q, so the g's are independent given sigma. Matching such curves to a model's
own slopes and curvatures gives a density that keeps the skew, the heavy tails and the dependence
through sigma. It is tabulated with straight lines in the log, which can be inverted exactly.
"""

from typing import NamedTuple

import numpy as np

from pystanfa.evidence.anova.layout import log_prior
from pystanfa.evidence.anova.likelihood import Likelihood
from pystanfa.records import Floats

_DELTA = 0.02  # The step of the finite differences.
_MAX_STEPS = 300
_REACH = 5.0  # How far a likelihood is used from where it is most accurate.
_POWER = 0.93  # Flattens the density a little, so that weights fall off in its tails.
_G_NODES = 2 * np.sinh(np.linspace(-2.9, 3.2, 48))  # In standard deviations from the mode.
_SIGMA_NODES = 2 * np.sinh(np.linspace(-1.6, 2.0, 16))


class Slopes(NamedTuple):
    """Q, and the first two derivatives of Q and the log determinant, by point and log g."""

    q: Floats
    q1: Floats
    q2: Floats
    det1: Floats
    det2: Floats


def slopes_at(likelihood: Likelihood, points: Floats) -> Slopes:
    """Central differences along each log g."""
    count, dim = points.shape
    steps = _DELTA * np.vstack([np.zeros(dim), np.eye(dim), -np.eye(dim)])
    both = np.reshape(likelihood.parts((points[:, None] + steps).reshape(-1, dim)), (2, count, -1))
    here, up, down = both[..., :1], both[..., 1 : dim + 1], both[..., dim + 1 :]
    first, second = (up - down) / (2 * _DELTA), (up + down - 2 * here) / _DELTA**2
    q1 = np.minimum(first[1], -1e-13 * here[1])  # Rounding must not turn a slope's sign.
    return Slopes(here[1], q1, second[1], np.maximum(first[0], 1e-9), second[0])


def find_mode(likelihood: Likelihood) -> tuple[Likelihood, Floats]:
    """The posterior mode of the log g's by MacKay's iteration, and a likelihood accurate there."""
    n, df = likelihood.strata.n, likelihood.strata.residual_df
    tolerance = min(0.4 * np.sqrt(df) / n, 0.1)
    log_g = likelihood.around
    for _ in range(_MAX_STEPS):
        at = slopes_at(likelihood, log_g[None])
        pull = (1 - n) * at.q1 / at.q + likelihood.prior_scales**2 * np.exp(-log_g)
        step = np.clip(np.log(pull / (at.det1 + 1))[0], -2 * _REACH, _REACH)
        log_g = log_g + step
        if (log_g - likelihood.around).max() > _REACH or (likelihood.around - log_g).max() > 8:
            likelihood = likelihood.moved(log_g)
        if np.abs(step).max() < tolerance:
            break
    return likelihood, log_g


class Proposal:
    """A mixture, over `centres` and values of sigma, of products of one density for each log g.

    The first centre is the mode, and sets the grids.
    """

    def __init__(self, likelihood: Likelihood, centres: Floats) -> None:
        n, scales = likelihood.strata.n, likelihood.prior_scales
        at = slopes_at(likelihood, centres)
        curvature = (scales**2 * np.exp(-centres) + at.det2 + (n - 1) * at.q2 / at.q)[0] / 2
        sigma_sd = np.sqrt(2 / max(n - 1 - at.det1[0].sum(), 1))
        sd = np.sqrt(1 / np.maximum(curvature, 0.5) + sigma_sd**2)
        self._centre, self._sd = centres[0], sd
        self._grid = centres[0, :, None] + sd[:, None] * _G_NODES

        # By centre, g and node: the part of the log density that is free of sigma, and Q's change.
        growth = np.exp(self._grid - centres[:, :, None])
        slack = np.clip(at.det2 / at.det1, 1e-9, 1 - 1e-6)[:, :, None]
        log_det = at.det1[:, :, None] / (1 - slack) * np.log(slack + (1 - slack) * growth)
        slack = np.clip((1 + at.q2 / at.q1) / 2, 1e-9, 1 - 1e-6)[:, :, None]
        self._base = _POWER * (log_prior(self._grid, scales[:, None]) - log_det / 2)
        self._change = at.q1[:, :, None] * (growth - 1) / (slack + (1 - slack) * growth)

        log_variance = np.log(at.q[0] / (n - 1)) + min(sigma_sd, 1) * _SIGMA_NODES
        self._rates = _POWER * np.exp(-log_variance) / 2
        # By centre, sigma, g and node.
        table = self._base[:, None] - self._rates[:, None, None] * self._change[:, None]
        top = table.max(axis=-1)
        self._rises = np.diff(table)
        self._rises[np.abs(self._rises) < 1e-7] = 1e-7
        tops = np.maximum(table[..., 1:], table[..., :-1]) - top[..., None]
        drops = np.abs(self._rises)
        masses = np.exp(np.maximum(tops, -600)) * -np.expm1(-drops) / drops
        masses *= np.diff(self._grid)
        totals = masses.sum(axis=-1)
        self._masses = masses / totals[..., None]
        self._log_norms = (np.log(totals) + top).sum(axis=-1)

        log_shares = self._log_norms - self._rates * at.q - _POWER * (n - 1) / 2 * log_variance
        shares = np.exp(log_shares - log_shares.max(axis=1, keepdims=True))
        shares *= np.gradient(_SIGMA_NODES)
        self.shares = shares.ravel() / np.repeat(shares.sum(axis=1), len(self._rates))
        self.shares /= len(centres)

    def sample(self, uniform: Floats) -> tuple[Floats, Floats]:
        """Log g's from points of the unit cube, whose first axis picks the component.

        Also returns each component's log density at each draw.
        """
        dim, cells = self._masses.shape[-2:]
        running = np.cumsum(self.shares)
        component = np.searchsorted(running, uniform[:, 0] * running[-1])
        row = component * dim + np.arange(dim)[:, None]
        masses = self._masses.ravel()
        # Each row of masses sums to 1, so one running sum inverts them all.
        running = np.cumsum(masses)
        target = row + uniform[:, 1:].T
        at = np.clip(np.searchsorted(running, target), row * cells, row * cells + cells - 1)
        above = np.clip((running[at] - target) / masses[at], 1e-12, 1 - 1e-12)
        rise = self._rises.ravel()[at]
        # Measured from the cell's higher end, so that nothing overflows.
        inward = np.log1p(np.where(rise > 0, above, 1 - above) * np.expm1(-np.abs(rise)))
        fraction = (rise > 0) + inward / rise
        node = at - row * cells + (cells + 1) * np.arange(dim)[:, None]

        def between(table: Floats) -> Floats:
            flat = table.reshape(*table.shape[:-2], -1)
            left = flat.take(node, axis=-1)
            return np.asarray(left + fraction * (flat.take(node + 1, axis=-1) - left))

        base, change = between(self._base).sum(axis=1), between(self._change).sum(axis=1)
        densities = base[:, None] - self._rates[:, None] * change[:, None]
        densities -= self._log_norms[:, :, None]
        return between(self._grid).T, densities.reshape(len(self.shares), -1)

    def log_density(self, components: Floats) -> Floats:
        """The mixture's log density, from those of its components."""
        weighted = components + np.log(self.shares + 1e-300)[:, None]
        top = weighted.max(axis=0)
        return np.asarray(top + np.log(np.exp(np.maximum(weighted - top, -50)).sum(axis=0)))

    def refit_shares(self, components: Floats, weights: Floats) -> None:
        """Move the shares towards the weighted draws, by steps of the EM algorithm."""
        heights = np.exp(components - self.log_density(components))
        heights /= heights.max(axis=0)
        shares = 0.9 * self.shares + 0.1 / len(self.shares)
        for _ in range(5):
            shares *= heights @ (weights / (shares @ heights))
        self.shares = 0.8 * shares / shares.sum() + 0.2 * self.shares
