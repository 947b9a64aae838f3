"""An importance density for a model's log g's: the posterior of a nearby balanced design.

In a balanced design a term with d columns adds ``d log(1 + c g)`` to the log determinant and
``s / (1 + c g)`` to Q, so the g's are independent given sigma. Matching such curves to a model's
own slopes and curvatures gives a density that keeps the skew, the heavy tails and the dependence
through sigma. It is tabulated with straight lines in the log, which can be inverted exactly.
"""

from dataclasses import dataclass

import numpy as np

from pystanfa.evidence.anova.layout import log_prior
from pystanfa.evidence.anova.likelihood import Likelihood
from pystanfa.evidence.anova.modes import slopes_at
from pystanfa.records import Floats, Ints

_POWER = 0.93  # Flattens the density a little, so that weights fall off in its tails.
_FIRST, _SPACING, _CELLS = -2.9, 0.13, 47
_G_NODES = 2 * np.sinh(_FIRST + _SPACING * np.arange(_CELLS + 1))  # In standard deviations.
_SIGMA_NODES = 2 * np.sinh(np.linspace(-1.6, 2.0, 16))
_SIGMA_WIDTHS = np.gradient(_SIGMA_NODES)
_NOWHERE = -1e30  # The log density beyond the tables.


class Local:
    """For each of some values of sigma, a product of one density for each log g."""

    def __init__(self, likelihood: Likelihood, centre: Floats) -> None:
        n, scales = likelihood.strata.n, likelihood.prior_scales[:, None]
        q, q1, q2, det1, det2 = (part.T for part in slopes_at(likelihood, centre[None]))
        self._centre = centre[:, None]
        curvature = (scales**2 * np.exp(-self._centre) + det2 + (n - 1) * q2 / q) / 2
        sigma_sd = np.sqrt(2 / max(n - 1 - det1.sum(), 1))
        self._sd = np.sqrt(1 / np.maximum(curvature, 0.5) + sigma_sd**2)
        self._grid = self._centre + self._sd * _G_NODES

        # By g and node: the part of the log density that is free of sigma, and Q's change.
        growth = np.exp(self._sd * _G_NODES)
        slack = np.clip(det2 / det1, 1e-9, 1 - 1e-6)  # 1 / (1 + c g)
        log_det = det1 / (1 - slack) * np.log(slack + (1 - slack) * growth)
        self._base = _POWER * (log_prior(self._grid, scales) - log_det / 2)
        slack = np.clip((1 + q2 / q1) / 2, 1e-9, 1 - 1e-6)
        self._change = q1 * (growth - 1) / (slack + (1 - slack) * growth)

        log_variance = np.log(q.item() / (n - 1)) + min(sigma_sd, 1) * _SIGMA_NODES
        self._rates = _POWER * np.exp(-log_variance) / 2
        table = self._base - self._rates[:, None, None] * self._change  # By sigma, g and node.
        top = table.max(axis=2)
        self._rises = np.diff(table)
        self._rises[np.abs(self._rises) < 1e-7] = 1e-7
        tops = np.maximum(table[..., 1:], table[..., :-1]) - top[..., None]
        drops = np.minimum(np.abs(self._rises), 1e30)
        masses = _exp(tops) * (1 - _exp(-drops)) / drops * np.diff(self._grid)
        totals = masses.sum(axis=2)
        self._masses = (masses / totals[..., None]).ravel()
        self._running = np.cumsum(self._masses)  # Each row sums to 1, so this inverts them all.
        self._log_norms = (np.log(totals) + top).sum(axis=1)

        log_shares = self._log_norms - self._rates * q.item() - _POWER * (n - 1) / 2 * log_variance
        shares = _exp(log_shares - log_shares.max()) * _SIGMA_WIDTHS
        self.shares: Floats = shares / shares.sum()

    def sample(self, sigma: Ints, uniform: Floats) -> Floats:
        """Log g's, by inverting the distributions at the numbered values of sigma."""
        each_g = np.arange(len(self._grid))[:, None]
        row = sigma * len(each_g) + each_g
        target = row + uniform.T
        cell = np.clip(np.searchsorted(self._running, target) - row * _CELLS, 0, _CELLS - 1)
        at = row * _CELLS + cell
        above = np.clip((self._running[at] - target) / self._masses[at], 1e-12, 1 - 1e-12)
        rise = self._rises.take(at)
        # Measured from the cell's higher end, so that nothing overflows.
        inward = np.log(1 - np.where(rise > 0, above, 1 - above) * (1 - _exp(-np.abs(rise))))
        fraction = np.clip((rise > 0) + inward / rise, 1e-9, 1 - 1e-9)
        return _between(self._grid, cell + (_CELLS + 1) * each_g, fraction).T

    def log_densities(self, log_g: Floats) -> Floats:
        """The log density by value of sigma and point."""
        distance = (log_g.T - self._centre) / self._sd
        cell = np.clip((np.arcsinh(distance / 2) - _FIRST) / _SPACING, 0, _CELLS - 1).astype(int)
        fraction = (distance - _G_NODES[cell]) / np.diff(_G_NODES)[cell]
        node = cell + (_CELLS + 1) * np.arange(len(self._grid))[:, None]
        base = _between(self._base, node, fraction).sum(axis=0)
        change = _between(self._change, node, fraction).sum(axis=0)
        outside = ((distance < _G_NODES[0]) | (distance > _G_NODES[-1])).any(axis=0)
        inside = base - self._rates[:, None] * change - self._log_norms[:, None]
        return np.where(outside, _NOWHERE, inside)


@dataclass(frozen=True)
class Proposal:
    """A mixture, with `shares` by local density and value of sigma."""

    locals: tuple[Local, ...]
    shares: Floats

    @classmethod
    def around(cls, likelihood: Likelihood, centres: Floats) -> "Proposal":
        """Equal parts of the local densities at `centres`."""
        parts = tuple(Local(likelihood, centre) for centre in centres)
        return cls(parts, np.concatenate([part.shares for part in parts]) / len(parts))

    def joined(self, other: "Proposal") -> "Proposal":
        """Half of this mixture and half of another."""
        return Proposal(self.locals + other.locals, np.append(self.shares, other.shares) / 2)

    def sample(self, uniform: Floats) -> Floats:
        """Log g's from points of the unit cube, whose first axis picks the component."""
        running = np.cumsum(self.shares)
        component = np.searchsorted(running, uniform[:, 0] * running[-1])
        which, sigma = np.divmod(component, len(_SIGMA_NODES))
        log_g = np.empty_like(uniform[:, 1:])
        for index, local in enumerate(self.locals):
            chosen = which == index
            log_g[chosen] = local.sample(sigma[chosen], uniform[chosen, 1:])
        return log_g

    def _heights(self, log_g: Floats) -> tuple[Floats, Floats]:
        """Each component's density over the largest, and the log of that, by point."""
        logs = np.vstack([local.log_densities(log_g) for local in self.locals])
        top = logs.max(axis=0)
        return _exp(logs - top), top

    def log_density(self, log_g: Floats) -> Floats:
        """The log density at each point."""
        heights, top = self._heights(log_g)
        return np.asarray(top + np.log(self.shares @ heights))

    def fitted(self, log_g: Floats, weights: Floats) -> "Proposal":
        """With shares moved towards the weighted points by the EM algorithm, but none to 0."""
        heights, _ = self._heights(log_g)
        shares = even = np.full(len(self.shares), 1 / len(self.shares))
        for _ in range(12):
            shares = shares * (heights @ (weights / (shares @ heights)))
        return Proposal(self.locals, 0.8 * shares / shares.sum() + 0.1 * (self.shares + even))


def _exp(logs: Floats) -> Floats:
    return np.exp(np.maximum(logs, -300))  # Underflow is slow.


def _between(table: Floats, node: Ints, fraction: Floats) -> Floats:
    left = table.take(node)
    return np.asarray(left + fraction * (table.take(node + 1) - left))
