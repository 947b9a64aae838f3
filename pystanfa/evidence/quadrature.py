"""Adaptive quadrature in logs, for many one-dimensional integrals at once."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from pystanfa.records import Floats, Ints

LogIntegrand = Callable[[Floats, Ints], Floats]
"""Maps points of shape (panels, nodes), and each panel's integral as a column, to log values."""

_ORDER = 24
_TOLERANCE = 2e-8
_SPLIT = np.linspace(0, 1, 5)
_MAX_ROUNDS = 40
_NEGLIGIBLE = 45.0


def _clenshaw_curtis(order: int) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1], for an even order."""
    angles = np.arange(order + 1) * np.pi / order
    even = np.arange(0, order + 1, 2)
    moments = np.zeros(order + 1)
    moments[even] = 1 / (1 - even**2)
    weights = np.linalg.solve(np.cos(np.outer(np.arange(order + 1), angles)), moments)
    return np.sin(angles / 2) ** 2, np.asarray(weights, dtype=float)


# The rule includes both ends of a panel. A Gauss rule does not, and can miss a narrow peak that
# lies between its last node and the edge.
_NODES, _WEIGHTS = _clenshaw_curtis(_ORDER)
_ERROR_WEIGHTS = _WEIGHTS.copy()
_ERROR_WEIGHTS[::2] -= _clenshaw_curtis(_ORDER // 2)[1]


class _Panels(NamedTuple):
    row: Ints
    low: Floats
    high: Floats
    log_value: Floats
    log_error: Floats


def error_bound(log_value: Floats | float) -> Floats:
    """The bound on a log Bayes factor's error that the quadrature rules are held to."""
    return np.asarray(2e-7 * np.maximum(1.0, np.abs(log_value)))


def closed_form_error(total: Floats | float) -> Floats:
    """0, unless counts are so large that their log gammas lose the sixth decimal to rounding."""
    rounding = 8 * np.finfo(float).eps * total * np.log1p(total)
    return np.where(rounding > 1e-6, rounding, 0.0)


def in_chunks(kernel: Callable[..., Floats], size: int, *arrays: Floats) -> Floats:
    """Apply a kernel to slices of equally long arrays, so that its work space stays small."""
    out = np.empty(len(arrays[0]))
    for start in range(0, len(out), size):
        part = slice(start, start + size)
        out[part] = kernel(*(array[part] for array in arrays))
    return out


def elementwise(kernel: Callable[..., Floats], *arrays: Floats | float) -> Floats:
    """Broadcast, and apply a kernel of flat arrays where none is missing. NaN elsewhere."""
    full = np.empty((len(arrays), *np.broadcast(*arrays).shape))
    for i, array in enumerate(arrays):
        full[i] = array
    present = ~np.isnan(full).any(axis=0)
    out = np.full(present.shape, np.nan)
    out[present] = kernel(*(array[present] for array in full))
    return out


def log_integral(log_f: LogIntegrand, edges: Floats) -> Floats:
    """Log of the integral of ``exp(log_f)`` over the span of each row of ``edges``.

    The edges are finite, in any order, and may repeat. A single peak is found however narrow it
    is; where there may be several, an edge must lie on the slope of each.
    """
    return _refine(log_f, edges)[1]


def resolving_grid(log_f: LogIntegrand, edges: Floats, points: int = 4000) -> Floats:
    """Increasing points on which straight lines follow one integrand, wherever it has mass."""
    panels, total = _refine(log_f, edges[None])
    low, high = panels.low, panels.high
    coarse = np.unique(np.linspace(low, high, 33)[:, panels.log_value > total - _NEGLIGIBLE])
    log_values = log_f(coarse[None], np.zeros((1, 1), dtype=np.int64))[0]
    log_height = np.maximum(log_values[1:], log_values[:-1]) - log_values.max()
    # A chord's error over a cell is about height x width x (change in the log)^2; the points are
    # dealt out by its cube root, with a floor for the flat top of a peak.
    change = np.abs(np.diff(np.maximum(log_values - log_values.max(), -_NEGLIGIBLE)))
    need = np.cbrt(np.exp(log_height) * np.diff(coarse) * (change + 0.1) ** 2)
    cells = np.flatnonzero(log_height > -_NEGLIGIBLE)
    span = slice(cells[0], cells[-1] + 1)
    position = np.concatenate([[0], np.cumsum(need[span])])
    kept = coarse[span.start : span.stop + 1]
    return np.union1d(kept, np.interp(np.linspace(0, position[-1], points), position, kept))


def _refine(log_f: LogIntegrand, edges: Floats) -> tuple[_Panels, Floats]:
    """Split panels until each one's error is small against its row's total."""
    count = len(edges)
    panels = _evaluate(log_f, np.arange(count), np.sort(edges, axis=1))
    for _ in range(_MAX_ROUNDS):
        total = np.full(count, -np.inf)
        np.logaddexp.at(total, panels.row, panels.log_value)
        # A log of size L carries rounding noise of about L ulp, which no splitting removes.
        size = np.abs(np.nan_to_num(total, neginf=0.0))
        limit = total + np.log(_TOLERANCE + 1e-14 * size)
        rough = panels.log_error > limit[panels.row]
        if not rough.any():
            return panels, total
        low, high = panels.low[rough, None], panels.high[rough, None]
        finer = _evaluate(log_f, panels.row[rough], _between(low, high, _SPLIT))
        pairs: Iterable[tuple[Any, Any]] = zip(panels, finer, strict=True)
        panels = _Panels._make(np.concatenate([old[~rough], new]) for old, new in pairs)
    raise ArithmeticError("an integral did not converge")


def _between(low: Floats, high: Floats, shares: Floats) -> Floats:
    return np.asarray(np.minimum(low + (high - low) * shares, high))


def _evaluate(log_f: LogIntegrand, rows: Ints, edges: Floats) -> _Panels:
    """Apply the rule between consecutive edges."""
    wide = edges[:, 1:] > edges[:, :-1]
    row = np.broadcast_to(rows[:, None], wide.shape)[wide]
    low, high = edges[:, :-1][wide], edges[:, 1:][wide]
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        log_values = log_f(_between(low[:, None], high[:, None], _NODES), row[:, None])
        top = np.maximum(log_values.max(axis=1), -np.finfo(float).max)
        values = np.exp(log_values - top[:, None])
        log_unit = top + np.log(high - low)
        log_value = log_unit + np.log(values @ _WEIGHTS)
        log_error = log_unit + np.log(np.abs(values @ _ERROR_WEIGHTS))
    return _Panels(row, low, high, log_value, log_error)
