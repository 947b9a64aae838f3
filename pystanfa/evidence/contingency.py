"""Bayes factors for association in a table of counts (Gunel and Dickey 1974)."""

import numpy as np
from scipy import special

from pystanfa.evidence.quadrature import in_chunks, log_integral
from pystanfa.records import Floats, Ints

_LOG_GAMMA_TAIL = 40.0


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
    """A grid, and the density on it, of the log odds ratio of a Dirichlet 2 x 2 table."""
    sd = np.sqrt(special.polygamma(1, shapes).sum())
    reach = max(9 * sd, min(_LOG_GAMMA_TAIL / shapes.min(), 25 * sd))
    centre = special.digamma(shapes).ravel() @ [1, -1, -1, 1]
    grid = centre + np.linspace(-reach, reach, points)
    log_density = log_odds_ratio_log_density(shapes, grid)
    return grid, np.exp(log_density)


def log_odds_ratio_log_density(shapes: Floats, at: Floats) -> Floats:
    """Log density of the log odds ratio: the convolution of the two rows' log odds."""
    (a, b), (c, d) = shapes
    first, second = np.log(a / b), np.log(c / d)

    def log_f(w: Floats, row: Ints) -> Floats:
        return _log_logit_beta(w + at[row], a, b) + _log_logit_beta(w, c, d)

    reach = _LOG_GAMMA_TAIL / min(shapes.min(), np.sqrt(shapes.min()))
    low, high = np.minimum(first - at, second), np.maximum(first - at, second)
    return log_integral(log_f, np.column_stack([low - reach, low, high, high + reach]))


def cramers_v(shapes: Floats, draws: int, rng: np.random.Generator) -> Floats:
    """Draws of Cramer's V for a Dirichlet table of cell probabilities."""

    def kernel(part: Floats) -> Floats:
        cells = rng.standard_gamma(shapes, (len(part), *shapes.shape))
        expected = cells.sum(axis=1, keepdims=True) * cells.sum(axis=2, keepdims=True)
        phi_squared = np.maximum((cells**2 / expected).sum(axis=(1, 2)) - 1, 0)
        return np.asarray(np.sqrt(phi_squared / (min(shapes.shape) - 1)))

    return in_chunks(kernel, max(1, 1_000_000 // shapes.size), np.empty(draws))


def _log_logit_beta(w: Floats, a: float, b: float) -> Floats:
    return np.asarray(a * special.log_expit(w) + b * special.log_expit(-w) - special.betaln(a, b))


def _log_dirichlet_mean(counts: Floats, a: Floats) -> Floats:
    """Log mean of prod(p ** counts) over the last axis, for p ~ Dirichlet(a, ..., a)."""
    cells = _log_rising(a[..., None], counts).sum(axis=-1)
    return np.asarray(cells - _log_rising(a * counts.shape[-1], counts.sum(axis=-1)))


def _log_rising(a: Floats, k: Floats) -> Floats:
    return np.asarray(special.gammaln(a + k) - special.gammaln(a))
