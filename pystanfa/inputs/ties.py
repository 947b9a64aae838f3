"""Finding the ties on which a Student t likelihood collapses."""

import numpy as np

from pystanfa.inputs.samples import ROUNDING, Samples
from pystanfa.records import Floats

_TRIES = 200  # Each finds a line that holds most pairs with a chance above 1/8.


def heavy_tie(values: Floats, magnitudes: Floats | None = None) -> float | None:
    """The value that more than a third of `values`, and at least 3, share; if there is one.

    `magnitudes` set each value's rounding error, where that is not its own size.
    """
    needed = max(len(values) // 3 + 1, 3)
    if len(values) < needed:
        return None
    if magnitudes is None:
        ordered = np.sort(values)
        sizes = np.abs(ordered)
    else:
        order = np.argsort(values)
        ordered, sizes = values[order], magnitudes[order]
    first, last = slice(len(values) - needed + 1), slice(needed - 1, None)
    tied = ordered[last] - ordered[first] <= ROUNDING * np.maximum(sizes[first], sizes[last])
    if not tied.any():
        return None
    at = int(tied.argmax()) + needed // 2
    return 0.0 if abs(ordered[at]) <= ROUNDING * sizes[at] else float(ordered[at])


def tied_column(samples: Samples) -> str:
    """The first column with a heavy tie, in words; empty if there is none."""
    for values, name in zip(samples.columns, samples.names, strict=True):
        if (tie := heavy_tie(values)) is not None:
            return f"Over a third of the values of {name} equal {tie:.10g}"
    return ""


def tied_group(samples: Samples) -> str:
    """The same for the groups that a t test models, which for pairs are their differences."""
    if not samples.paired:
        return tied_column(samples)
    tie = heavy_tie(samples.groups[0], samples.magnitudes[0])
    return "" if tie is None else f"Over a third of the differences equal {tie:.10g}"


def mostly_on_a_line(x: Floats, y: Floats) -> bool:
    """Whether more than half of the pairs, and at least 4, lie on one straight line."""
    n = len(x)
    rng = np.random.default_rng(0)
    ends = np.array(np.triu_indices(n, 1)) if n <= 20 else rng.integers(n, size=(2, _TRIES))
    size = np.abs(x[ends]) + np.abs(y[ends])
    ends = np.where(size[0] <= size[1], ends, ends[::-1])  # Measure from the smaller point.
    apart = [np.abs(np.diff(v[ends], axis=0)[0]) > ROUNDING * np.abs(v[ends[1]]) for v in (x, y)]
    ends = ends[:, apart[0] | apart[1]]
    # A line that holds half of all pairs holds a fifth of a random 200, short of a miracle.
    some = np.arange(n) if n <= 200 else rng.integers(n, size=200)
    screened = _on_lines(x[some], y[some], x[ends][..., None], y[ends][..., None]).sum(axis=1)
    for line in np.argsort(-screened)[:20]:
        if screened[line] < max(len(some) / 5, 4):
            break
        if _on_lines(x, y, x[ends[:, line]], y[ends[:, line]]).sum() > n / 2:
            return True
    return False


def _on_lines(x: Floats, y: Floats, xs: Floats, ys: Floats) -> Floats:
    """Whether each point's triangle with (xs[0], ys[0]) and (xs[1], ys[1]) has no area."""
    area = (x - xs[0]) * (ys[1] - ys[0]) - (y - ys[0]) * (xs[1] - xs[0])
    error = sum(
        np.abs(a * (b[1] - b[0])) + np.abs(at[0] * (c - b[1])) + np.abs(at[1] * (c - b[0]))
        for a, at, c, b in ((x, xs, y, ys), (y, ys, x, xs))
    )
    return np.asarray(np.abs(area) <= ROUNDING * error)
