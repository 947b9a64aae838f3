"""Marginal likelihoods of a balanced design, by nested quadrature that all models share.

Given sigma the error strata are independent, and given its stratum's g so is each term. A term
with d columns, cross-products c I and sum of squares s has the variance sigma^2 (1 + load g_stratum
+ c g) in d dimensions. So there are at most three nested one-dimensional integrals, and the inner
two do not depend on the rest of the model. All are over logs of variances, where the integrands
are smooth and vanish at both ends, and the trapezoid rule converges geometrically.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from pystanfa.evidence.anova.layout import Scales, log_prior
from pystanfa.evidence.anova.strata import Strata
from pystanfa.records import Bools, Floats, Ints

_NEGLIGIBLE = 22.0  # Nodes this far below the peak of a log integrand are left out.
_TAILS = 1e-6  # A bound on the share of an integral that lies beyond the nodes.
_COARSER = 1.35  # A second pass with steps this much longer bounds the error of the first.
_BLOCK = 2**16
_MODELS_AT_ONCE = 1024


class Term(NamedTuple):
    """A line of the classical ANOVA table."""

    stratum: int
    df: int
    ss: float
    load: float


def orthogonal_terms(strata: Strata) -> list[Term] | None:
    """The terms' sums of squares, or None where the design is not balanced."""
    layout = strata.layout
    if strata.gaps or layout.continuous.any():
        return None
    grams = strata.roots.mT @ strata.roots
    owners = np.append(0, layout.owners + 1)
    first = np.searchsorted(owners, owners)
    diagonals = np.diagonal(grams, axis1=1, axis2=2)[:, :-1]
    home, loads = diagonals.argmax(axis=0)[first], diagonals.max(axis=0)[first]
    expected = np.zeros_like(grams[:, :-1, :-1])
    at = np.arange(len(owners))
    expected[home, at, at] = loads
    if np.abs(grams[:, :-1, :-1] - expected).max() > 1e-11 * strata.n:
        return None
    squares = np.bincount(owners, grams[home, at, -1] ** 2 / loads)[1:]
    starts = np.unique(first)[1:]
    return list(map(Term, home[starts], layout.widths, squares, loads[starts]))


def integrate_balanced(
    strata: Strata, terms: list[Term], models: Bools, scales: Scales
) -> tuple[Floats, Floats]:
    """Each model's log Bayes factor against the mean alone, and a bound on its error."""
    parts = np.array_split(models, 1 + len(models) // _MODELS_AT_ONCE)
    fine, coarse = (
        np.concatenate([_Integral(strata, terms, scales, stretch).over_sigma(p) for p in parts])
        for stretch in (1.0, _COARSER)
    )
    return fine, np.abs(fine - coarse) + _TAILS + strata.rounding


class _Integral:
    def __init__(self, strata: Strata, terms: list[Term], scales: Scales, stretch: float) -> None:
        self.strata, self.terms, self.scales, self.stretch = strata, terms, scales, stretch
        self.home = np.array([term.stratum for term in terms])

    def _step(self, df: float) -> float:
        """The standard deviation of the narrowest peak that `df` degrees of freedom can make."""
        return float(self.stretch / np.sqrt((df + 1) / 2 + 3))

    def over_sigma(self, models: Bools) -> Floats:
        """Integrate over log sigma^2."""
        strata, df = self.strata, self.strata.n - 1
        choices = [
            np.unique(models[:, self.home == stratum], axis=0, return_inverse=True)
            for stratum in range(len(strata.loads))
        ]

        def integrand(log_variance: Floats, _: Ints) -> Floats:
            rate = np.exp(-log_variance) / 2
            total = np.outer(-df / 2 * log_variance, np.ones(len(models)))
            for stratum, (chosen, which) in enumerate(choices):
                total += self._over_stratum(stratum, chosen, rate)[:, which.ravel()]
            return total

        low = np.log([strata.residual_ss / (2 * df + 70)])
        high = np.log([strata.total_ss / df]) + 1 + 40 / df
        null = gammaln(df / 2) - df / 2 * np.log(strata.total_ss / 2)
        return np.asarray(_trapezoid(integrand, low, high, self._step(df))[0] - null)

    def _over_stratum(self, stratum: int, chosen: Bools, rate: Floats) -> Floats:
        """Integrate over a stratum's log g, by rate = 1 / (2 sigma^2) and choice of terms."""
        strata, scale = self.strata, self.scales.random
        terms = [term for term in self.terms if term.stratum == stratum]
        df = strata.sizes[stratum] - (stratum == min(1, len(strata.loads) - 1))  # Less the mean.
        root = strata.roots[stratum]
        fitted = root[:, :-1][:, np.linalg.norm(root[:, :-1], axis=0) ** 2 > 1e-11 * strata.n]
        leftover = root[:, -1] - fitted @ (root[:, -1] @ fitted / np.sum(fitted**2, axis=0))
        # By choice: what is not modelled in this stratum.
        error_ss = leftover @ leftover + ~chosen @ np.array([term.ss for term in terms])
        error_df = df - chosen @ np.array([term.df for term in terms])

        def likelihood(rate: Floats, variance: Floats) -> Floats:
            total = -np.outer(np.log(variance), error_df / 2) - np.outer(rate / variance, error_ss)
            if terms:
                total += (
                    np.transpose([self._over_term(t, rate, variance) for t in terms]) @ chosen.T
                )
            return np.asarray(total)

        if stratum == 0:
            return likelihood(rate, np.ones_like(rate))
        load = strata.loads[stratum]

        def integrand(log_g: Floats, row: Ints) -> Floats:
            prior = log_prior(log_g, scale)[:, None]
            return likelihood(rate[row], 1 + load * np.exp(log_g)) + prior

        low = np.full(len(rate), np.log(scale**2 / (2 * df + 70)))
        largest = np.maximum(2 * rate * np.sum(root[:, -1] ** 2), 1) / load
        high = np.log(np.maximum(largest, scale**2)) + 1 + 40 / (df + 1)
        return _trapezoid(integrand, low, high, self._step(df))

    def _over_term(self, term: Term, rate: Floats, variance: Floats) -> Floats:
        """Integrate over a term's log g, given sigma and its stratum's variance."""
        scale, step = self.scales.fixed, self._step(term.df)
        largest = np.maximum(2 * rate * term.ss, variance) / term.load
        high = np.log(np.maximum(largest, scale**2)) + 1 + 36 / (term.df + 1)
        log_g = np.arange(np.log(scale**2 / (2 * term.df + 70)), high.max() + step, step)
        prior, added = log_prior(log_g, scale), term.load * np.exp(log_g)
        out = np.empty(len(rate))
        rows = max(_BLOCK // len(log_g), 1)
        for start in range(0, len(rate), rows):
            part = slice(start, start + rows)
            used = slice(np.searchsorted(log_g, high[part].max()) + 1)
            total = variance[part, None] + added[used]
            logs = prior[used] - term.df / 2 * np.log(total) - term.ss * rate[part, None] / total
            top = logs.max(axis=1)
            out[part] = top + np.log(step * _exp(logs - top[:, None]).sum(axis=1))
        return out


def _exp(logs: Floats) -> Floats:
    return np.exp(np.maximum(logs, -100))  # Underflow is slow.


def _trapezoid(
    log_f: Callable[[Floats, Ints], Floats], low: Floats, high: Floats, step: float
) -> Floats:
    """Logs of integrals by row and integrand, on lattices from each row's `low` to its `high`.

    `log_f` maps nodes and their rows to values by node and integrand. A peak may be far narrower
    than its range. So the lattice starts coarse, and is refined only around local maxima and
    nodes that matter to some integrand.
    """
    stride = 4 ** max(int(np.log(1.2 / step) / np.log(4)), 0)
    counts = ((high - low) / (stride * step)).astype(np.intp) + 2
    row = np.repeat(np.arange(len(low)), counts)
    node = stride * (np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts))
    span = int(node.max()) + 4 * stride
    while True:
        logs = log_f(low[row] + step * node, row)
        starts = np.searchsorted(row, np.arange(len(low)))
        top = np.maximum.reduceat(logs, starts)
        depth = logs - top[row]
        if stride == 1:
            return np.asarray(top + np.log(step * np.add.reduceat(_exp(depth), starts)))
        # Between nodes, a peak as narrow as `step` rises this far above the nearest one.
        hidden = depth > -_NEGLIGIBLE - stride**2 / 4
        hidden[1:] &= (logs[1:] >= logs[:-1]) | (row[1:] != row[:-1])[:, None]
        hidden[:-1] &= (logs[:-1] >= logs[1:]) | (row[1:] != row[:-1])[:, None]
        kept = (hidden | (depth > -_NEGLIGIBLE)).any(axis=1)
        stride //= 4
        around = np.maximum(node[kept, None] + stride * np.arange(-3, 4), 0)
        row, node = np.divmod(np.unique(row[kept, None] * span + around), span)
