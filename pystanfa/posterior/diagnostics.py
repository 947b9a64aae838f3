"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021).

Every fit is checked, so this is written to share its sorts and transforms: ArviZ's functions,
whose values these are, would take as long as the fit.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from pystanfa.posterior.draws import quantile
from pystanfa.records import Floats, Ints


class Diagnostics(NamedTuple):
    """How well one quantity was sampled. A constant has no R-hat or effective size."""

    r_hat: float
    ess_bulk: float
    ess_tail: float


def diagnose(draws: Floats) -> Diagnostics:
    """R-hat, and bulk and tail ESS, of draws by chain and iteration."""
    halves = split_chains(draws)
    order = np.argsort(halves, axis=None)
    ordered = halves.ravel()[order]
    if ordered[0] == ordered[-1]:
        return Diagnostics(math.nan, math.nan, math.nan)
    low, middle, high = quantile(ordered, np.array([0.05, 0.5, 0.95]))
    if halves.size < draws.size:  # An odd chain's middle draw still counts for the quantiles.
        low, high = np.quantile(draws, [0.05, 0.95])
    bulk = _normal_scores(ordered, order).reshape(halves.shape)
    distances = np.abs(ordered - middle)
    outwards = np.argsort(distances, kind="stable")  # Merges the two sorted runs in linear time.
    folded = _normal_scores(distances[outwards], order[outwards]).reshape(halves.shape)
    sizes = effective_sizes(np.stack([bulk, halves <= low, halves <= high], dtype=np.float32))
    r_hat = np.fmax(_r_hat(bulk), _r_hat(folded))
    return Diagnostics(float(r_hat), float(sizes[0]), float(sizes[1:].min()))


def mean_ess(draws: Floats) -> float:
    """The effective sample size for the mean of draws by chain and iteration."""
    halves = split_chains(draws) - draws.flat[0]
    return float(effective_sizes(halves[None] / (np.abs(halves).max() or 1))[0])


def split_chains(draws: Floats) -> Floats:
    """Each chain as two, so that drift within a chain shows as a difference between chains."""
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


@lru_cache(maxsize=4)
def _scores(n: int) -> Floats:
    """Blom's normal scores for the ranks 1, 1.5, 2, ... n."""
    return np.asarray(special.ndtri((np.arange(2, 2 * n + 1) / 2 - 3 / 8) / (n + 1 / 4)))


def _normal_scores(ordered: Floats, order: Ints) -> Floats:
    """The normal score of each value's average rank, at the position that `order` gives."""
    edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    scores = np.empty(len(ordered))
    scores[order] = np.repeat(_scores(len(ordered))[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return scores


def _r_hat(chains: Floats) -> float:
    n = chains.shape[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = chains.mean(axis=1).var(ddof=1) / chains.var(axis=1, ddof=1).mean()
    return math.sqrt((n - 1) / n + ratio)


def effective_sizes(series: Floats) -> Floats:
    """Geyer's monotone estimate of the ESS, for each series by chain and iteration."""
    _, chains, n = series.shape
    means = series.mean(axis=2, keepdims=True)
    length = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(series - means, length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariances = fft.irfft(power, length)[:, :n].astype(float) / n
    sizes = np.full(len(series), float(chains * n))
    for i, (covariance, between) in enumerate(
        zip(covariances, means.var(axis=(1, 2), ddof=1), strict=True)
    ):
        if covariance[0] + between > 0:
            rho = 1 - (covariance[0] * n / (n - 1) - covariance) / (covariance[0] + between)
            sizes[i] /= max(_autocorrelation_time(rho), 1 / math.log10(chains * n))
    return sizes


def _autocorrelation_time(rho: Floats) -> float:
    rho[0] = 1
    n_pairs = max((len(rho) - 1) // 2, 1)
    pairs = rho[0 : 2 * n_pairs : 2] + rho[1 : 2 * n_pairs : 2]
    ended = pairs <= 0
    last = int(ended.argmax()) if ended.any() else n_pairs - 1
    return float(2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + max(rho[2 * last], 0))
