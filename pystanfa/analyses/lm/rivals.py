"""The search for a linear model's modes, by rough fits from wherever one can hide."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pystanfa.analyses.lm.lines import Line, Search
from pystanfa.analyses.lm.rough import Rough, Solver
from pystanfa.analyses.lm.statistics import Regression, Statistics, gather
from pystanfa.posterior.distribution import MAD_TO_SD
from pystanfa.records import Floats

MOST_DENSE = 60
"""Parameters, above which a dense metric costs more than it saves."""

_HUGE, _TINY = 1e6, 1e-3  # times a first guess at a variance
_MOST_SINGLED_OUT = 8


def fixed_points(solver: Solver, plain: Statistics) -> list[Rough]:
    """The best fit, and then any others that may hold a share of the posterior."""
    fits = _first_fits(solver, plain)
    for search in (_other_variances, _other_lines):
        fits += search(solver, sorted(fits, key=lambda fit: -fit.log_mass))
    fits = [_within_bounds(solver, fit) for fit in fits]
    best, *others = sorted(fits, key=lambda fit: -fit.log_mass)
    # Where Newton's method cannot weigh a rival, it costs runs of its own.
    is_dear = len(solver.regression.groups) > (not solver.robust)
    is_dear |= len(solver.active) + 2 > MOST_DENSE
    kept = [best]
    for fit in others:
        if (may_matter(fit, best) or not is_dear) and all(map(fit.is_apart, kept)):
            kept.append(fit)
    return kept


def may_matter(fit: Rough, best: Rough) -> bool:
    """Whether `fit` is within these fits' error of the best."""
    return fit.log_mass > best.log_mass - 20 - 0.2 * len(best.effects)


def _within_bounds(solver: Solver, fit: Rough) -> Rough:
    """The fit again, with any coefficient that passed a bound of its prior held near it."""
    regression = solver.regression
    supports = [solver.priors[name].support for name in regression.design.fixed.names]
    bounds = np.array(supports).reshape(-1, 2).T - regression.offsets
    pressed = solver.beliefs.pressed(fit.coefficients, fit.spreads, bounds)
    if (pressed.scale == solver.beliefs.scale).all():
        return fit
    start = np.clip(fit.coefficients, *bounds)
    return replace(solver, beliefs=pressed).fit(fit.statistics, start, fit.nu)


def _first_fits(solver: Solver, plain: Statistics) -> list[Rough]:
    """A prior far from the data can win, by leaving the misfit to sigma or to a group's SD.

    A cluster of outliers can be left to heavy tails, or taken in by a fit that starts as normal.
    """
    beliefs, regression = solver.beliefs, solver.regression
    statistics = gather(regression, _first_weights(regression)) if solver.robust else plain
    conflict = np.abs(statistics.estimate - beliefs.location) > 3 * beliefs.scale
    conflict &= beliefs.scale > 0
    nu = 2.0 if solver.robust else np.inf
    starts = [(statistics, beliefs.scale == 0, nu)]
    starts += [(statistics, (beliefs.scale == 0) | conflict, nu)] * bool(conflict.any())
    starts += [(plain, beliefs.scale == 0, 30.0)] * solver.robust
    return [
        solver.fit(found, np.where(at_prior, beliefs.location, found.estimate), nu)
        for found, at_prior, nu in starts
    ]


def _first_weights(regression: Regression) -> Floats:
    """Weights that keep a gross value of the outcome or a predictor out of a robust fit's start."""
    table = np.column_stack(regression.matrices()[:2])
    distance = np.abs(table - np.median(table, axis=0))
    scale = MAD_TO_SD * np.median(distance, axis=0)
    scale = np.where(scale > 0, scale, table.std(axis=0))
    return np.asarray(3 / (2 + np.max(distance / np.where(scale > 0, scale, 1), axis=1) ** 2))


def _other_variances(solver: Solver, fits: list[Rough]) -> Iterator[Rough]:
    """Where a slope within groups is not the slope between them, either can win.

    The misfit of the other goes to sigma, or to the SD of any of the effects. So the fits start
    with none of the SDs large, with all of them, and with each alone.
    """
    best, known = fits[0], list(fits)
    widths = [group.width for group in solver.regression.groups]
    if not widths:
        return
    # Intercepts come before slopes.
    order = np.argsort(np.concatenate([np.arange(width) for width in widths]), kind="stable")
    alone = np.eye(sum(widths), dtype=bool)[order][: _MOST_SINGLED_OUT * (sum(widths) > 1)]
    for large in [np.zeros(sum(widths), bool), np.ones(sum(widths), bool), *alone]:
        factors = np.split(np.where(large, _HUGE, _TINY), np.cumsum(widths)[:-1])
        with contextlib.suppress(ValueError):  # Rounding can defeat so extreme a start.
            fit = solver.fit(best.statistics, best.coefficients, best.nu, factors, known)
            if all(map(fit.is_apart, known)):
                known.append(fit)
                yield fit


def _other_lines(solver: Solver, fits: list[Rough]) -> Iterator[Rough]:
    """The fits of a Student t that take other rows for outliers than the best does."""
    if not solver.robust:
        return
    best, beliefs, active = fits[0], solver.beliefs, solver.active
    y, x, z = solver.regression.matrices()
    y = y - z @ best.effects - np.delete(x, active, 1) @ np.delete(best.coefficients, active)
    # A heavy-tailed prior that holds one line lets go of a distant one.
    precision = best.prior_precision * np.where(beliefs.heavy, 1e-6, 1)
    search = Search(x[:, active], y, beliefs.location[active], precision[active], solver.nu_bounds)
    known = Line(best.coefficients[active], *np.array([best.sigma, best.nu, best.log_mass]))
    for line in search.lines(known):
        start = best.coefficients.copy()
        start[active] = line.coefficients
        with contextlib.suppress(ValueError):  # Rounding can defeat a line through a wild value.
            yield solver.fit(gather(solver.regression, search.weights(line)), start, float(line.nu))
