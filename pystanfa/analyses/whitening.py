"""Pairs in coordinates that make their likelihood round."""

import math
from typing import NamedTuple

import numpy as np

from pystanfa.analyses.robust import Spread
from pystanfa.engine.nodes import student_log_likelihood
from pystanfa.records import Floats


class Whitened(NamedTuple):
    """The pairs less `shift` and over `scale`, as x and `e`, the part of y that `tilt` leaves."""

    shift: Floats
    scale: Floats
    tilt: float
    x: Floats
    e: Floats


def whiten(pairs: Floats, is_robust: bool) -> tuple[Whitened, float]:
    """Two rows of values whitened by their moments, or by a rough Student t fit; and its nu.

    A cluster of outliers can be left to heavy tails or taken in by a normal fit, which makes two
    modes. At each nu the fit is unique (Kent and Tyler 1991), so a scan finds the better one.
    """
    some = pairs[:, :: len(pairs[0]) // 20_000 + 1] if is_robust else pairs
    shift, scale = np.array([Spread.of(row)[:2] for row in some]).T
    white: Whitened | None = decorrelate(some, shift, scale, 0.0)
    fits = []
    for nu in (1.2, 2.0, 4.0, 10.0, 40.0) if is_robust else (math.inf,):
        for _ in range(8 if is_robust else 1):
            white = white and _em_step(some, white, nu)
        if white:
            spread = np.log(white.scale).sum() + math.log1p(-(white.tilt**2)) / 2
            kernel = student_log_likelihood(white.x**2 + white.e**2, None, min(nu, 1e9), 2)
            fits.append((kernel - len(white.x) * spread + math.log(nu - 1), white, nu))
    if not fits:
        raise ValueError(
            "the pairs lie on a line to within rounding: their correlation is perfect, "
            "which leaves nothing to estimate."
        )
    _, best, nu = max(fits, key=lambda fit: fit[0])
    return decorrelate(pairs, best.shift, best.scale, best.tilt), nu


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
