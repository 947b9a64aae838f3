"""Measurements against the distributions that a fit predicts for them."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotnine as p9
from numpy.typing import ArrayLike

from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Floats
from pystanfa.views import style, text
from pystanfa.views.curves import Curves
from pystanfa.views.posterior_figure import histogram, window


def plot_curves(groups: Sequence[Curves], outcome: str) -> p9.ggplot:
    """Each group's histogram under a few curves drawn from the posterior."""
    edges = _edges(groups, same_axis=True)
    lines = []
    for group, bins in zip(groups, edges, strict=True):
        x = np.linspace(bins[0], bins[-1], 241)
        heights = np.diff(group.cdf(x, 25)) / (x[1] - x[0])
        draw = np.repeat(np.arange(len(heights)), 240)
        middles = np.tile((x[1:] + x[:-1]) / 2, len(heights))
        lines.append(pd.DataFrame({"x": middles, "y": heights.ravel(), "draw": draw}))
    curve = p9.aes("x", "y", group="draw")
    return _histograms(
        [group[:2] for group in groups], edges, outcome, "data and credible curves"
    ) + p9.geom_line(curve, style.by_panel(lines), color=style.BLUE, alpha=0.3, size=0.4)


def plot_replicated_histograms(
    groups: Sequence[Curves], outcome: str, rng: np.random.Generator, same_axis: bool = True
) -> p9.ggplot:
    """Each group's histogram, with the range of each bar's height over replicated data."""
    edges = _edges(groups, same_axis)
    counts = [
        rng.binomial(len(group.values), np.clip(np.diff(group.cdf(bins, 400)), 0, 1))
        for group, bins in zip(groups, edges, strict=True)
    ]
    return plot_bar_ranges([group[:2] for group in groups], edges, counts, outcome)


def plot_bar_ranges(
    groups: Sequence[tuple[Floats, str]],
    edges: Sequence[Floats],
    counts: Sequence[ArrayLike],
    outcome: str,
) -> p9.ggplot:
    """Each (values, title)'s histogram, with the range of its `counts` by replicate and bin."""
    ranges = []
    for (values, _), bins, replicated in zip(groups, edges, counts, strict=True):
        quantiles = np.quantile(np.asarray(replicated), [0.05, 0.5, 0.95], axis=0)
        low, middle, high = quantiles / len(values) / np.diff(bins)
        ranges.append(
            pd.DataFrame(
                {"x": (bins[1:] + bins[:-1]) / 2, "low": low, "middle": middle, "high": high}
            )
        )
    spans = style.by_panel(ranges)
    return (
        _histograms(groups, edges, outcome, "data and replicates")
        + p9.geom_linerange(p9.aes("x", ymin="low", ymax="high"), spans, color=style.BLUE, size=0.6)
        + p9.geom_point(p9.aes("x", "middle"), spans, color=style.BLUE, size=0.9)
        + p9.labs(
            caption="Bars: the data. Points and lines: median and 90% range of replicated data."
        )
    )


def plot_statistic(replicated: Distribution, observed: float, pvalue: float) -> p9.ggplot:
    """A statistic's replicated values, with the observed one marked."""
    bars = histogram(replicated, *window(replicated))
    subtitle = f"Observed (line): {observed:.6g}. Replicates at or above it: {text.percent(pvalue)}"
    return (
        p9.ggplot()
        + p9.geom_rect(
            p9.aes(xmin="left", xmax="right", ymax="height"), bars, ymin=0, fill=style.SKY
        )
        + p9.geom_vline(xintercept=observed, color=style.VERMILION, size=0.9)
        + style.x_axis()
        + p9.labs(x=style.literal(f"{replicated.name} of replicated data"), title=subtitle)
        + style.theme(5.6, 3.2)
        + style.no_y_axis()
    )


def _histograms(
    groups: Sequence[tuple[Floats, str]], edges: Sequence[Floats], outcome: str, what: str
) -> p9.ggplot:
    bars, titles = [], []
    for (values, title), bins in zip(groups, edges, strict=True):
        counts, n = np.histogram(values, bins)[0], len(values)
        bars.append(
            pd.DataFrame({"left": bins[:-1], "right": bins[1:], "y": counts / n / np.diff(bins)})
        )
        beyond = f" ({n - counts.sum():,} off the axis)" * bool(counts.sum() < n)
        titles.append(style.literal(f"{title}, n = {n:,}{beyond}\n{what}", 44))
    shaded = p9.aes(xmin="left", xmax="right", ymax="y")
    return (
        p9.ggplot()
        + p9.geom_rect(
            shaded, style.by_panel(bars), ymin=0, fill=style.PALE, color="white", size=0.2
        )
        + style.panels(titles, 2)
        + style.x_axis()
        + p9.labs(x=style.literal(outcome, 80))
        + style.theme(style.WIDTH if len(groups) > 1 else 5.2, 3.3)
        + style.no_y_axis()
    )


def _edges(groups: Sequence[Curves], same_axis: bool) -> list[Floats]:
    """Each group's bins. Groups that overlap share theirs, for comparison."""
    own = [bin_edges(group.values) for group in groups]
    span = max(bins[-1] for bins in own) - min(bins[0] for bins in own)
    if same_axis and span < 4 * min(bins[-1] - bins[0] for bins in own):
        return [bin_edges(np.concatenate([group.values for group in groups]))] * len(groups)
    return own


def bin_edges(values: Floats) -> Floats:
    """Bins over all but far outliers. On ratings, each takes the same number of scale points."""
    some = np.sort(values[:: len(values) // 20_000 + 1])
    rare, first, third, common = np.quantile(some, [0.0005, 0.25, 0.75, 0.9995], method="nearest")
    spread = (third - first) or (some[-1] - some[0]) or float(np.ptp(values))
    near = some[
        (some >= max(rare, first - 12 * spread)) & (some <= min(common, third + 12 * spread))
    ]
    span = (near[-1] - near[0]) or spread
    width = max(min(2 * spread / len(values) ** (1 / 3), span / 7), span / 45)
    gaps = np.diff(near)
    gaps = gaps[gaps > 1e-6 * span]
    step = gaps.min() if 0 < len(gaps) < len(near) - 1 and gaps.min() > span / 500 else width / 2
    width = step * max(round(width / step), 1)
    start = near[0] - step / 2 - 2 * width
    return np.asarray(start + width * np.arange(math.ceil((span + step) / width) + 5))
