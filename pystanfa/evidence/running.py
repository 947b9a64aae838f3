"""Statistics of the first 1, 2, ..., n observations, by updates that never subtract squares."""

import numpy as np

from pystanfa.records import Bools, Floats


def running_moments(values: Floats) -> tuple[Floats, Floats]:
    """Each prefix's mean, and each value's scaled distance from the mean of those before it.

    The running sum of the squared distances is the sum of squares (Welford 1962). Centre the
    values roughly first.
    """
    count = np.arange(1.0, len(values) + 1)
    means = values.cumsum() / count
    steps = np.zeros(len(values))
    steps[1:] = (values[1:] - means[:-1]) * np.sqrt(count[:-1] / count[1:])
    return means, steps


def running_line(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Each prefix's sum of squares of x, least-squares slope, and residual sum of squares.

    The residuals are recursive ones, which keep their digits however near 1 the correlation is.
    """
    some = slice(None, None, len(x) // 200 + 1)  # enough for a rough centre
    dx, dy = (running_moments(values - np.median(values[some]))[1] for values in (x, y))
    squares = (dx * dx).cumsum()
    varies = squares > 0
    slope = np.divide((dx * dy).cumsum(), squares, out=np.zeros(len(x)), where=varies)
    share = np.divide(np.append(0, squares[:-1]), squares, out=np.ones(len(x)), where=varies)
    residuals = (dy - np.append(0, slope[:-1]) * dx) * np.sqrt(share)
    return squares, slope, (residuals * residuals).cumsum()


def running_varies(values: Floats, rounding: Floats) -> Bools:
    """Whether each prefix spreads further than the rounding error of its values."""
    spread = np.maximum.accumulate(values) - np.minimum.accumulate(values)
    return np.asarray(spread > np.maximum.accumulate(rounding))
