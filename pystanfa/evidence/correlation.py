"""The Bayes factor for a Pearson correlation (Ly, Verhagen and Wagenmakers 2016).

The prior is ``(rho + 1) / 2 ~ Beta(1 / kappa, 1 / kappa)``. ``side`` is 0 for all of it, and
1 or -1 for its positive or negative half.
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


def log_bf_r(r: Floats | float, n: Floats | float, kappa: Floats | float, side: int = 0) -> Floats:
    """Log Bayes factor against ``rho = 0``, for ``|r| < 1`` and ``n >= 4``. Broadcasts."""
    kernel = partial(_by_quadrature, side=side) if side else _two_sided
    return elementwise(partial(in_chunks, kernel, 1024 if side else 16_384), r, n, 1 / kappa)


def posterior_r(r: float, n: float, kappa: float, side: int) -> tuple[Floats, Floats]:
    """A grid of ``rho`` and the log posterior density on it, up to a constant."""
    rs, ns, shapes = np.array([[r], [n], [1 / kappa]], dtype=float)
    z = resolving_grid(_integrand(rs, ns, shapes), _edges(rs, ns, shapes, side)[0])
    rho = np.unique(np.tanh(z))
    rho = rho[np.abs(rho) < 1]
    return rho, log_prior_r(rho, kappa, side) + log_likelihood_ratio_r(rho, r, n)


def log_prior_r(rho: Floats, kappa: float, side: int) -> Floats:
    """Log density of the stretched beta prior, at points on its side."""
    shape = 1 / kappa
    log_kernel = special.xlogy(shape - 1, (1 - rho) * (1 + rho))
    return np.asarray(log_kernel - special.betaln(shape, 0.5) + abs(side) * np.log(2))


def log_likelihood_ratio_r(rho: Floats, r: float, n: float) -> Floats:
    """Log of the likelihood of ``rho`` over that of 0."""
    return _log_likelihood_ratio(np.arctanh(rho), np.asarray(r, float), np.asarray(n, float))


def _two_sided(r: Floats, n: Floats, shape: Floats) -> Floats:
    """The closed form, after Euler's transformation has taken the growth out of its series.

    With a = 1 / kappa it is B(a + (n-1)/2, 1/2) / B(a, 1/2) x (1 - r^2)^(a + 1 - n/2) x
    2F1(a + 1/2, a + 1/2; a + n/2; r^2).
    """
    out = (
        special.betaln(shape + (n - 1) / 2, 0.5)
        - special.betaln(shape, 0.5)
        + (shape + 1 - n / 2) * (np.log1p(-r) + np.log1p(r))
        + np.log(_series(shape + 0.5, shape + n / 2, r * r))
    )
    slow = ~np.isfinite(out)
    out[slow] = in_chunks(partial(_by_quadrature, side=0), 1024, r[slow], n[slow], shape[slow])
    return np.asarray(out)


def _series(b: Floats, c: Floats, z: Floats) -> Floats:
    """Sum 2F1(b, b; c; z), whose terms are all positive. NaN where that takes too many."""
    out = np.full(len(z), np.nan)
    rows, term, total = np.arange(len(z)), np.ones(len(z)), np.ones(len(z))
    with np.errstate(over="ignore", under="ignore"):
        for start in range(0, _MAX_TERMS, _TERMS_PER_CHECK):
            for j in range(start, start + _TERMS_PER_CHECK):
                term *= (b + j) ** 2 * z / ((c + j) * (j + 1))
                total += term
            done = term <= 1e-12 * total
            out[rows[done]] = total[done]
            if done.all():
                break
            rows, term, total, b, c, z = (array[~done] for array in (rows, term, total, b, c, z))
    return out


def _by_quadrature(r: Floats, n: Floats, shape: Floats, side: int) -> Floats:
    # The closed form for one side is a difference, which cancels on the side the data reject.
    integral = log_integral(_integrand(r, n, shape), _edges(r, n, shape, side))
    return np.asarray(integral - special.betaln(shape, 0.5) + abs(side) * np.log(2))


def _integrand(r: Floats, n: Floats, shape: Floats) -> LogIntegrand:
    """The likelihood ratio times the prior's kernel, over Fisher's z = atanh(rho)."""

    def log_f(z: Floats, row: Ints) -> Floats:
        return _log_likelihood_ratio(z, r[row], n[row]) - 2 * shape[row] * _log_cosh(z)

    return log_f


def _edges(r: Floats, n: Floats, shape: Floats, side: int) -> Floats:
    """Panel edges around the integrand's single peak, out to where it has fallen by e^-30."""
    z, power = np.arctanh(r), n - 1.5
    peak = z * power / (power + 2 * shape + 0.5)
    peak = np.where(side * peak < 0, 0, peak)
    reach = np.arccosh(np.exp(30 / power)) + 8 / np.sqrt(power)
    steep = np.where(side * r < 0, np.abs(r) * power, 0)
    width = 1 / (np.sqrt(power + 2 * shape) + steep / 2)
    near = peak[:, None] + width[:, None] * np.array([-7, -2.5, 2.5, 7])
    edges = np.column_stack([np.minimum(z, 0) - reach, near, np.maximum(z, 0) + reach])
    return np.asarray(np.where(side * edges < 0, 0, edges))


def _log_likelihood_ratio(z: Floats, r: Floats, n: Floats) -> Floats:
    """Hotelling's (1953) form of the density of r, at rho = tanh(z) over rho = 0."""
    observed = np.arctanh(r)
    # cosh(z - observed) / cosh(observed) = cosh(z) (1 - rho r), without the subtraction.
    main = (n - 1.5) * (_log_cosh(observed) - _log_cosh(z - observed)) - _log_cosh(z) / 2
    return np.asarray(main + np.log(_hypergeometric_ratio((1 + np.tanh(z) * r) / 2, n)))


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
