"""Pairs in coordinates that make their likelihood round."""

import math
from typing import NamedTuple

import numpy as np

from pystanfa.analyses.robust import NU_PRIOR, Spread
from pystanfa.engine.nodes import student_log_likelihood
from pystanfa.records import Floats

_MARGIN = 20.0  # A gap in log mass that neither these fits' errors nor another prior will close.


class Whitened(NamedTuple):
    """The pairs less `shift` and over `scale`, as x and `e`, the part of y that `tilt` leaves."""

    shift: Floats
    scale: Floats
    tilt: float
    x: Floats
    e: Floats


class Rough(NamedTuple):
    """A fit of the pairs, with about the log of the posterior mass that lies around it."""

    white: Whitened
    nu: float
    log_mass: float = 0.0


def rough_fits(pairs: Floats, is_robust: bool) -> list[Rough]:
    """Two rows of values fitted by their moments, or by a Student t; the heavier tails first.

    A cluster of outliers can be left to heavy tails or taken in by a normal fit, which makes two
    modes. At each nu the fit is unique (Kent and Tyler 1991), so a climb from either end finds
    both. The second is kept unless one of them is negligible.
    """
    some = pairs[:, :: len(pairs[0]) // 20_000 + 1] if is_robust else pairs
    shift, scale = np.array([Spread.of(row)[:2] for row in some]).T
    heavy: Whitened | None = decorrelate(some, shift, scale, 0.0)
    normal = heavy and _em_step(some, heavy, math.inf)
    fits = [Rough(normal, math.inf)] if normal else []
    if is_robust:
        for _ in range(8):
            heavy = heavy and _em_step(some, heavy, 1.2)
        fits = _distinct([_climb(some, heavy, 1.2), _climb(some, normal, 40.0)]) if heavy else []
    if len(some[0]) < len(pairs[0]):
        fits = [fit._replace(white=decorrelate(pairs, *fit.white[:3])) for fit in fits]
        if len(fits) > 1:
            fits = _distinct([_climb(pairs, fit.white, fit.nu) for fit in fits])
    if not fits:
        raise ValueError(
            "the pairs lie on a line to within rounding: their correlation is perfect, "
            "which leaves nothing to estimate."
        )
    best = max(fit.log_mass for fit in fits)
    return [fit for fit in fits if fit.log_mass > best - _MARGIN]


def _distinct(ends: list[Rough | None]) -> list[Rough]:
    """Where the climbs ended: only the better end, if they met."""
    fits = [fit for fit in ends if fit]
    if len(fits) == 2 and abs(_log_area(fits[0].white) - _log_area(fits[1].white)) < 0.2:
        return [max(fits, key=lambda fit: fit.log_mass)]
    return fits


def _climb(pairs: Floats, white: Whitened | None, nu: float) -> Rough | None:
    """The mode uphill, by EM steps in turn with Newton's in log(nu - 1). None if it is a line."""
    fit, width = None, 0.1
    for _ in range(40):
        if not (white := white and _em_step(pairs, white, nu)):
            return None
        low, here, high = (
            _log_mass(white, 1 + (nu - 1) * math.exp(step)) for step in (-width, 0, width)
        )
        before, fit = fit, Rough(white, nu, here)
        if before and abs(here - before.log_mass) < 0.02:
            break
        slope, bend = (high - low) / (2 * width), (2 * here - high - low) / width**2
        nu = 1 + (nu - 1) * math.exp(slope / max(bend, abs(slope)))
    return fit


def _log_area(white: Whitened) -> float:
    return float(np.log(white.scale).sum() + math.log1p(-(white.tilt**2)) / 2)


def _log_mass(white: Whitened, nu: float) -> float:
    """Under the default priors. A mode's volume grows about as the square of the fit's area."""
    kernel = student_log_likelihood(white.x**2 + white.e**2, None, nu, 2)
    return kernel - (len(white.x) - 2) * _log_area(white) + math.log(nu - 1) - nu * NU_PRIOR.rate


def _em_step(pairs: Floats, white: Whitened, nu: float) -> Whitened | None:
    """The next fit, or None if it is a line."""
    weight = 1 / (1 + (white.x**2 + white.e**2) / nu)
    weight /= weight.sum()
    shift = white.shift + (pairs - white.shift[:, None]) @ weight
    centred = pairs - shift[:, None]
    scale = np.sqrt(centred**2 @ weight)
    tilt = float((centred[0] / scale[0]) * (centred[1] / scale[1]) @ weight)
    return decorrelate(pairs, shift, scale, tilt) if 1 - abs(tilt) > 1e-12 else None


def decorrelate(pairs: Floats, shift: Floats, scale: Floats, tilt: float) -> Whitened:
    x, y = (pairs - shift[:, None]) / scale[:, None]
    return Whitened(shift, scale, tilt, x, (y - tilt * x) / math.sqrt((1 - tilt) * (1 + tilt)))
