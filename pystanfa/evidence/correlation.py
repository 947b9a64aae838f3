"""The Bayes factor for a Pearson correlation (Ly, Verhagen and Wagenmakers 2016).

The prior is ``(rho + 1) / 2 ~ Beta(1 / kappa, 1 / kappa)``. ``side`` is 0 for all of it, and
1 or -1 for its positive or negative half. Correlations enter as Fisher's ``z = atanh(r)``, which
keeps its digits where r itself rounds to 1.
"""

from functools import partial

import numpy as np
from scipy import special

from pystanfa.evidence.quadrature import (
    LogIntegrand,
    elementwise,
    in_chunks,
    log_integral,
    resolving_grid,
)
from pystanfa.records import Floats, Ints

_MAX_TERMS = 256
_TERMS_PER_CHECK = 8
_HALF_NORMAL_NODES = np.arange(11) * 0.5


def log_bf_z(z: Floats | float, n: Floats | float, kappa: Floats | float, side: int = 0) -> Floats:
    """Log Bayes factor against ``rho = 0``, for ``n >= 4`` pairs. Broadcasts."""
    kernel = partial(_by_quadrature, side=side) if side else _two_sided
    return elementwise(partial(in_chunks, kernel, 1024 if side else 8192), z, n, 1 / kappa)


def posterior_grid_rho(z: float, n: float, kappa: float, side: int) -> Floats:
    """Values of ``rho`` that resolve its posterior density."""
    zs, ns, shapes = np.array([[z], [n], [1 / kappa]], dtype=float)
    return np.unique(
        np.tanh(resolving_grid(_integrand(zs, ns, shapes), _edges(zs, ns, shapes, side)[0]))
    )


def log_prior_rho(rho: Floats, kappa: float, side: int) -> Floats:
    """Log density of the stretched beta prior, at points on its side."""
    shape = 1 / kappa
    log_kernel = special.xlogy(shape - 1, (1 - rho) * (1 + rho))
    return np.asarray(log_kernel - special.betaln(shape, 0.5) + abs(side) * np.log(2))


def log_likelihood_ratio_z(zeta: Floats, z: Floats, n: Floats) -> Floats:
    """Log likelihood of ``rho = tanh(zeta)`` over that of 0, in Hotelling's (1953) form."""
    # cosh(zeta - z) / cosh(z) = cosh(zeta) (1 - rho r), without the subtraction.
    main = (n - 1.5) * (_log_cosh(z) - _log_cosh(zeta - z)) - _log_cosh(zeta) / 2
    return np.asarray(main + np.log(_hypergeometric_ratio((1 + np.tanh(zeta) * np.tanh(z)) / 2, n)))


def _two_sided(z: Floats, n: Floats, shape: Floats) -> Floats:
    """The closed form, after Euler's transformation has taken the growth out of its series.

    With a = 1 / kappa it is B(a + (n-1)/2, 1/2) / B(a, 1/2) x (1 - r^2)^(a + 1 - n/2) x
    2F1(a + 1/2, a + 1/2; a + n/2; r^2).
    """
    odds = np.sinh(z) ** 2  # r^2 / (1 - r^2)
    series = _series(shape + 0.5, shape + n / 2, odds / (1 + odds))
    betas = special.poch(shape, 0.5) / special.poch(shape + (n - 1) / 2, 0.5)
    out = np.log(betas * series) + (n / 2 - shape - 1) * np.log1p(odds)
    slow = ~np.isfinite(out)
    out[slow] = in_chunks(partial(_by_quadrature, side=0), 1024, z[slow], n[slow], shape[slow])
    return np.asarray(out)


def _series(b: Floats, c: Floats, z: Floats) -> Floats:
    """Sum 2F1(b, b; c; z), whose terms are all positive. NaN where that takes too many."""
    out = np.full(len(z), np.nan)
    rows: Ints = np.arange(len(z))
    term, total = np.ones_like(z), np.ones_like(z)
    with np.errstate(over="ignore", under="ignore"):
        for start in range(0, _MAX_TERMS, _TERMS_PER_CHECK):
            for j in range(start, start + _TERMS_PER_CHECK):
                term *= (b + j) ** 2 * z / ((c + j) * (j + 1))
                total += term
            done = term <= 1e-12 * total
            out[rows[done]] = total[done]
            if done.all():
                break
            rows = rows[~done]
            term, total, b, c, z = (array[~done] for array in (term, total, b, c, z))
    return out


def _by_quadrature(z: Floats, n: Floats, shape: Floats, side: int) -> Floats:
    # The closed form for one side is a difference, which cancels on the side the data reject.
    integral = log_integral(_integrand(z, n, shape), _edges(z, n, shape, side))
    return np.asarray(integral - special.betaln(shape, 0.5) + abs(side) * np.log(2))


def _integrand(z: Floats, n: Floats, shape: Floats) -> LogIntegrand:
    """The likelihood ratio times the prior's kernel, over zeta = atanh(rho)."""

    def log_f(zeta: Floats, row: Ints) -> Floats:
        return log_likelihood_ratio_z(zeta, z[row], n[row]) - 2 * shape[row] * _log_cosh(zeta)

    return log_f


def _edges(z: Floats, n: Floats, shape: Floats, side: int) -> Floats:
    """Panel edges around the integrand's single peak, out to where it has fallen by e^-30."""
    power = n - 1.5
    peak = z * power / (power + 2 * shape + 0.5)
    peak = np.where(side * peak < 0, 0, peak)
    reach = np.arccosh(np.exp(30 / power)) + 8 / np.sqrt(power)
    steep = np.where(side * z < 0, np.abs(np.tanh(z)) * power, 0)
    width = 1 / (np.sqrt(power + 2 * shape) + steep / 2)
    near = peak[:, None] + width[:, None] * np.array([-7, -2.5, 2.5, 7])
    edges = np.column_stack([np.minimum(z, 0) - reach, near, np.maximum(z, 0) + reach])
    return np.asarray(np.where(side * edges < 0, 0, edges))


def _hypergeometric_ratio(x: Floats, n: Floats) -> Floats:
    """2F1(1/2, 1/2; n - 1/2; x) over its value at x = 1/2.

    Euler's integral is the mean of (1 - x U)^(-1/2) for U ~ Beta(1/2, n - 1). With
    1 - U = exp(-s^2 / (n - 1)) its weight is nearly normal in s, where the trapezoid rule excels.
    """
    above, below = np.zeros(x.shape), np.zeros(n.shape)
    for s in _HALF_NORMAL_NODES:
        tau = s * s / (n - 1)
        weight = np.exp(-s * s) / np.sqrt(special.exprel(-tau)) * (1 if s else 0.5)
        u = -np.expm1(-tau)
        above += weight / np.sqrt(1 - x * u)
        below += weight / np.sqrt(1 - u / 2)
    return above / below


def _log_cosh(z: Floats) -> Floats:
    return np.asarray(np.log1p(2 * np.sinh(z / 2) ** 2))
