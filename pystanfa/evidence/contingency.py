"""Bayes factors for association in a table of counts (Gunel and Dickey 1974)."""

import numpy as np
from scipy import special

from pystanfa.evidence.quadrature import in_chunks, log_integral
from pystanfa.records import Floats, Ints

_TAIL = 30.0


def log_bf_table(counts: Floats, concentration: Floats | float, fixed: str) -> Floats:
    """Log Bayes factor against independence, for tables on the last two axes.

    Cells are Dirichlet with one ``concentration`` under H1. Under H0 the margins have that
    prior conditioned on independence. ``fixed`` names what the design fixed: "rows", "columns",
    "total" or "none". The concentration broadcasts against the leading axes.
    """
    if fixed == "columns":
        return log_bf_table(np.swapaxes(counts, -1, -2), concentration, "rows")
    a = np.asarray(concentration, dtype=float)
    rows, columns = counts.shape[-2:]
    # Fixed row totals carry no evidence, so H0 gives them the same prior as H1 and they cancel.
    row_prior = columns * a - (0 if fixed == "rows" else columns - 1)
    out = (
        _log_dirichlet_mean(counts.reshape(*counts.shape[:-2], -1), a)
        - _log_dirichlet_mean(counts.sum(axis=-1), row_prior)
        - _log_dirichlet_mean(counts.sum(axis=-2), rows * a - (rows - 1))
    )
    if fixed == "none":
        # The total is Poisson with a gamma prior, whose shape H0 lowers by its lost freedom.
        total, shape = counts.sum(axis=(-1, -2)), rows * columns * a
        freedom = (rows - 1) * (columns - 1)
        out += _log_rising(shape, total) - _log_rising(shape - freedom, total)
        out -= freedom * np.log1p(total / shape)
    return np.asarray(out)


def running_log_bf_table(
    cells: Ints, shape: tuple[int, ...], concentration: float, fixed: str
) -> Floats:
    """`log_bf_table` after each observation, given their cells in the flattened table."""
    size = shape[0] * shape[1]
    counts, logs = np.zeros(size), []
    for part in np.array_split(cells, min(len(cells), len(cells) * size // 500_000 + 1)):
        tables = counts + (part[:, None] == np.arange(size)).cumsum(axis=0)
        logs.append(log_bf_table(tables.reshape(-1, *shape), concentration, fixed))
        counts = tables[-1]
    return np.concatenate(logs)


def least_concentration(shape: tuple[int, ...], fixed: str) -> float:
    """The concentration at or below which the prior under H0 is improper."""
    rows, columns = shape
    return 1 - 1 / {"rows": rows, "columns": columns}.get(fixed, max(rows, columns))


def log_odds_ratio_density(shapes: Floats, points: int = 2001) -> tuple[Floats, Floats]:
    """A grid for the log odds ratio of a Dirichlet 2 x 2 table, and a multiple of its density.

    That is the convolution of the two rows' log odds, each taken from its mode.
    """
    (a, b), (c, d) = shapes
    reach = _TAIL / min(shapes.min(), np.sqrt(shapes.min()))
    sd = np.sqrt(special.polygamma(1, shapes).sum())
    # Evenly spaced near the peak, and wider apart along the exponential tails of small counts.
    at = sd * np.sinh(np.linspace(-1, 1, points) * np.arcsinh(reach / sd))

    def log_f(w: Floats, row: Ints) -> Floats:
        return _log_logit_beta(w + at[row], a, b) + _log_logit_beta(w, c, d)

    low, high = np.minimum(-at, 0), np.maximum(-at, 0)
    logs = log_integral(log_f, np.column_stack([low - reach, low, high, high + reach]))
    return np.log(a * d / (b * c)) + at, np.exp(logs - logs.max())


def cramers_v(shapes: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """Draws of Cramer's V for a Dirichlet table of cell probabilities."""

    def kernel(part: Floats) -> Floats:
        cells = rng.standard_gamma(shapes, (len(part), *shapes.shape))
        expected = cells.sum(axis=1, keepdims=True) * cells.sum(axis=2, keepdims=True)
        phi_squared = np.maximum((cells**2 / expected).sum(axis=(1, 2)) - 1, 0)
        return np.asarray(np.sqrt(phi_squared / (min(shapes.shape) - 1)))

    return in_chunks(kernel, max(1, 1_000_000 // shapes.size), np.empty(draws))


def _log_logit_beta(w: Floats, a: float, b: float) -> Floats:
    """Log density of a Beta(a, b)'s logit at ``w`` from its mode, over the density there."""
    p, q = a / (a + b), b / (a + b)
    return np.asarray(-a * np.log1p(q * np.expm1(-w)) - b * np.log1p(p * np.expm1(w)))


def _log_dirichlet_mean(counts: Floats, a: Floats) -> Floats:
    """Log mean of prod(p ** counts) over the last axis, for p ~ Dirichlet(a, ..., a)."""
    cells = _log_rising(a[..., None], counts).sum(axis=-1)
    return np.asarray(cells - _log_rising(a * counts.shape[-1], counts.sum(axis=-1)))


def _log_rising(a: Floats, k: Floats) -> Floats:
    return np.asarray(special.gammaln(a + k) - special.gammaln(a))
