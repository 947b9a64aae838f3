"""The lines, or planes, that a Student t regression can settle on.

Its posterior has a mode for each line that passes near enough of the rows, so one stray value of
a predictor can make a false one. As for other robust regressions (Rousseeuw and Van Driessen
2006), the search climbs from fits to many subsets of the rows, here by EM and all at once.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import spatial, special

from pystanfa.analyses.lm.effects import CHUNK
from pystanfa.records import Floats, Ints

T = TypeVar("T")

MOST_LINES = 12
LOG_NU_RANGE = (-5, 5)  # of log(nu - 1)

_HEAVY_NU = 1.2
_HEAVY_STEPS, _FREE_STEPS = 8, 12
_INSIST = 1e9  # The weight of the rows that a start is fitted to. The others settle what is left.


class Line(NamedTuple):
    """A fit, or along a first axis many fits."""

    coefficients: Floats
    sigma: Floats
    nu: Floats
    log_mass: Floats


def log_tails(nu: Floats, squares: Floats) -> Floats:
    """The log likelihood of standardised residuals, and the default prior of log(nu - 1)."""
    constant = -special.betaln(nu / 2, 0.5) - np.log(nu) / 2
    kernel = -(nu + 1) / 2 * np.log1p(squares / nu[..., None]).sum(axis=-1)
    prior = np.log(nu * np.maximum(nu - 1, 1e-9)) - 0.1 * nu
    return np.asarray(squares.shape[-1] * constant + kernel + prior)


@dataclass(frozen=True)
class Search:
    """The regression of `y` on `x`, under normal priors with these means and precisions."""

    x: Floats
    y: Floats
    prior_mean: Floats
    prior_precision: Floats
    nu_bounds: tuple[float, float]

    def lines(self, known: Line) -> list[Line]:
        """The best of the modes that differ from the `known` fit."""
        n, p = self.x.shape
        if not 0 < p < n - 1:
            return []
        found, fresh, budget = [known], [known], min(40 + 20 * p, 5000 // p)
        starts = itertools.islice(self._subsets(known), budget)
        # Modes multiply where several small cells each have a choice, so new ones are tried too.
        for _ in range(MOST_LINES.bit_length()):
            flips = itertools.chain.from_iterable(map(self._flips, fresh))
            climbed = self._climb(itertools.chain(starts, itertools.islice(flips, budget)), known)
            old, found = found, self._distinct([*found, *climbed])
            fresh = found[len(old) :][:MOST_LINES]
            if not fresh:
                break
        return sorted(found[1:], key=lambda line: -float(line.log_mass))[:MOST_LINES]

    def weights(self, line: Line) -> Floats:
        """Each row's weight in an EM step. They average 1, as they do at a fixed point."""
        weights = 1 / (line.nu[..., None] + self._squares(line))
        return np.asarray(weights / weights.mean(axis=-1, keepdims=True))

    def _squares(self, line: Line) -> Floats:
        n, p = self.x.shape
        residuals = self.y - line.coefficients @ self.x.T
        return np.asarray((residuals / line.sigma[..., None]) ** 2 * (n / (n - p)))

    # Starts, as weights

    def _subsets(self, line: Line) -> Iterator[Floats]:
        """Rows with ordinary predictors; those at either end of a direction; p rows at random."""
        (n, p), weights = self.x.shape, self.weights(line)
        away = np.abs(self.x - np.median(self.x, axis=0))
        usual = np.median(away, axis=0)
        distance = np.square(away[:, usual > 0] / usual[usual > 0]).sum(axis=1)
        varied = self.x.T[np.argsort(-away.max(axis=0) / np.where(usual > 0, usual, np.inf))]
        for values in [distance, self.x @ line.coefficients, *varied[: np.count_nonzero(usual)]]:
            for side in (values, -values):
                yield weights * (1 + _INSIST * (side <= np.quantile(side, 0.55)))
        rng = np.random.default_rng(0)
        while True:
            yield weights + _INSIST * np.bincount(rng.choice(n, p, replace=False), minlength=n)

    def _flips(self, line: Line) -> Iterator[Floats]:
        """One outlier at a time is taken in, those with the greatest leverage first."""
        weights = self.weights(line)
        for row in self._by_leverage[self._squares(line)[self._by_leverage] > 16][:20]:
            yield weights + _INSIST * (np.arange(len(weights)) == row)

    @cached_property
    def _by_leverage(self) -> Ints:
        return np.argsort(-np.square(np.linalg.qr(self.x)[0]).sum(axis=1), kind="stable")

    # Climbing

    def _climb(self, starts: Iterable[Floats], known: Line) -> list[Line]:
        """EM with very heavy tails, which keeps each start's outliers out; then with nu free."""
        lines = [line for batch in self._batches(starts) for line in self._first(batch, known)]
        for step in range(_HEAVY_STEPS + _FREE_STEPS):
            moved = [
                line
                for batch in self._batches(lines)
                for line in self._step(_stack(batch), step >= _HEAVY_STEPS)
            ]
            # A scale that collapses belongs to ties, which `checks` deals with.
            sound = [line for line in moved if line.sigma > 1e-9 * known.sigma]
            lines = self._distinct(sorted(sound, key=lambda line: -float(line.log_mass)))
        return lines

    def _batches(self, items: Iterable[T]) -> Iterator[list[T]]:
        rest, size = iter(items), max(CHUNK // self.x.size, 1)
        return iter(lambda: list(itertools.islice(rest, size)), [])

    def _first(self, starts: list[Floats], known: Line) -> list[Line]:
        (n, p), ones = self.x.shape, np.ones(len(starts))
        coefficients, _ = self._solve(np.array(starts), known.sigma * ones)
        misses = np.abs(self.y - coefficients @ self.x.T)
        sigma = np.maximum(np.quantile(misses, 0.4 + 0.6 * p / n, axis=1), 1e-9 * known.sigma)
        return _unstack(Line(coefficients, sigma, np.clip(_HEAVY_NU * ones, *self.nu_bounds), ones))

    def _step(self, lines: Line, moves_nu: bool) -> list[Line]:
        (n, p), weights = self.x.shape, self.weights(lines)
        coefficients, log_det = self._solve(weights, lines.sigma)
        noise = (weights * (self.y - coefficients @ self.x.T) ** 2).sum(axis=1) / (n - p)
        moved = lines._replace(coefficients=coefficients, sigma=np.sqrt(noise + 1e-300))
        factors = np.array([[1.0], [0.5], [2.0]] if moves_nu else [[1.0]])
        nus = 1 + np.clip((lines.nu - 1) * factors, *np.exp(LOG_NU_RANGE))
        nus = np.clip(nus, *self.nu_bounds)
        logs = log_tails(nus, self._squares(moved))
        nu = np.take_along_axis(nus, logs.argmax(axis=0)[None], 0)[0]
        log_mass = logs.max(axis=0) - (n - p) * np.log(moved.sigma) - log_det
        return _unstack(moved._replace(nu=nu, log_mass=log_mass))

    def _solve(self, weights: Floats, sigma: Floats) -> tuple[Floats, Floats]:
        """Weighted least squares with the prior, and the log determinant of its triangle."""
        p, root = self.x.shape[1], np.sqrt(self.prior_precision)
        data = np.sqrt(weights)[..., None] * np.column_stack([self.x, self.y])
        prior = sigma[:, None, None] * np.column_stack([np.diag(root), root * self.prior_mean])
        r = np.asarray(np.linalg.qr(np.concatenate([data, prior], axis=1), mode="r"))[:, :p]
        sizes = np.abs(r.diagonal(axis1=1, axis2=2))
        return np.linalg.solve(r[..., :p], r[..., p:])[..., 0], np.log(sizes).sum(axis=1)

    def _distinct(self, lines: list[Line]) -> list[Line]:
        """Those that miss the most telling rows by other amounts than any before them."""
        if len(lines) < 2:
            return lines
        rows, all_ = self._by_leverage[: 40 + 4 * self.x.shape[1]], _stack(lines)
        misses = (self.y[rows] - all_.coefficients @ self.x[rows].T) / all_.sigma[:, None]
        gaps = spatial.distance.squareform(spatial.distance.pdist(np.arcsinh(misses), "chebyshev"))
        repeats = np.tril(gaps < 0.3, -1).any(axis=1)
        return [line for line, repeat in zip(lines, repeats, strict=True) if not repeat]


def _stack(lines: list[Line]) -> Line:
    return Line(*map(np.array, zip(*lines, strict=True)))


def _unstack(lines: Line) -> list[Line]:
    return [Line(*fields) for fields in zip(*lines, strict=True)]
