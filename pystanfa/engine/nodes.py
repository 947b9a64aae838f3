"""A few weighted points that stand for many data in a smooth likelihood.

A Student t log likelihood is a sum over the data of a function that is analytic in the `asinh`
of the standardised values, so a Gauss rule for their empirical measure converges geometrically.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import linalg

from pystanfa.records import Floats

TOLERANCE = 0.005
"""The most by which nodes may miss the full log likelihood, anywhere in the posterior."""

_LINE_SIZES = (10, 14, 20, 32, 56, 96)
_PLANE_SIZES = ((8, 9), (10, 11), (14, 13), (20, 17), (32, 25), (48, 41), (64, 81))
_BIN_ABOVE = 20_000


def line_nodes(x: Floats, level: int) -> tuple[Floats, Floats]:
    """Points and weights for standardised values: more at each `level`, and at last all of them."""
    values, counts = np.unique(x, return_counts=True)
    level += (len(x) > 300) + (len(x) > 30_000)
    if level >= len(_LINE_SIZES) or len(values) <= _LINE_SIZES[level]:
        return values, counts.astype(float)
    grid, spread = _binning(np.arcsinh(values), len(x))
    nodes, weights = _lanczos(grid, spread(counts.astype(float))[None], _LINE_SIZES[level])
    return np.sinh(nodes), weights[0]


def plane_nodes(x: Floats, y: Floats, level: int) -> tuple[Floats, Floats, Floats]:
    """Points and weights for whitened pairs, whose likelihood is nearly a function of the radius.

    The rule is Gauss's along the radius, and trigonometric interpolation around it. Equal pairs
    that stand together count as one point.
    """
    level += len(x) > 100_000
    starts = np.flatnonzero(np.append(True, (x[1:] != x[:-1]) | (y[1:] != y[:-1])))
    if level >= len(_PLANE_SIZES) or len(starts) < 1.3 * math.prod(_PLANE_SIZES[level]):
        return x[starts], y[starts], np.diff(starts, append=len(x)).astype(float)
    radii, rays = _PLANE_SIZES[level]
    grid, spread = _binning(np.arcsinh(np.hypot(x, y)), len(x))
    turn = np.exp(-1j * np.arctan2(y, x))
    wave, harmonics = np.ones_like(turn), []
    for _ in range(rays // 2 + 1):
        harmonics.append(spread(wave.real) + 1j * spread(wave.imag))
        wave = wave * turn
    nodes, weights = _lanczos(grid, np.fft.irfft(harmonics, rays, axis=0), radii)
    angles = 2 * np.pi * np.arange(rays)[:, None] / rays
    radius = np.sinh(nodes)
    return (np.cos(angles) * radius).ravel(), (np.sin(angles) * radius).ravel(), weights.ravel()


def student_log_likelihood(distances: Floats, weights: Floats | None, nu: float, d: int) -> float:
    """The part of a d-variate t log likelihood that depends on the squared distances."""
    terms = np.log1p(distances / nu)
    return -0.5 * (nu + d) * float(terms.sum() if weights is None else terms @ weights)


def _binning(t: Floats, n: int) -> tuple[Floats, Callable[[Floats], Floats]]:
    """A fine grid, and the map that shares each point's mass between its two grid neighbours.

    The step keeps the bias of the whole log likelihood, about n * step^2 / 4, near 0.0004.
    """
    if len(t) <= _BIN_ABOVE:
        return t, lambda masses: masses
    step = 0.04 / math.sqrt(n)
    position = (t - t.min()) / step
    cell = position.astype(np.intp)
    share = position - cell
    used = np.zeros(cell.max() + 2, dtype=bool)
    used[cell] = used[cell + 1] = True
    cell = (np.cumsum(used) - 1)[cell]
    grid = t.min() + step * np.flatnonzero(used)

    def spread(masses: Floats) -> Floats:
        upper = np.bincount(cell, masses * share, len(grid))
        return np.asarray(np.bincount(cell, masses, len(grid)) - upper + np.roll(upper, 1))

    return grid, spread


def _lanczos(t: Floats, masses: Floats, size: int) -> tuple[Floats, Floats]:
    """Gauss nodes for the sum of the rows of `masses`, and interpolation weights for each row."""
    total = masses.sum(axis=0)
    t, masses, root = t[total > 1e-12], masses[:, total > 1e-12], np.sqrt(total[total > 1e-12])
    basis = np.empty((size, len(t)))
    basis[0] = root / np.linalg.norm(root)
    diagonal, beside = [], []
    for k in range(size):
        vector = t * basis[k]
        diagonal.append(vector @ basis[k])
        for _ in range(2):  # Without full reorthogonalisation, outliers spawn spurious nodes.
            vector -= (basis[: k + 1] @ vector) @ basis[: k + 1]
        norm = np.linalg.norm(vector)
        if k + 1 == size or norm < 1e-10:
            break
        beside.append(norm)
        basis[k + 1] = vector / norm
    nodes, vectors = linalg.eigh_tridiagonal(diagonal, beside)
    moments = (masses / root) @ basis[: len(nodes)].T
    return nodes, np.linalg.norm(root) * (moments @ vectors) * vectors[0]
