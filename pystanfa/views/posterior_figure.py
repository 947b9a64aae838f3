"""Posteriors as histograms, each with its median, interval and comparison value."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.posterior.distribution import Distribution, Interval
from pystanfa.views import style, text


def plot_posteriors(
    posteriors: Sequence[Distribution],
    ncol: int = 2,
    interval: str = "hdi",
    mass: float | None = None,
    same_axis: bool = False,
    width: int | None = None,
) -> p9.ggplot:
    """A panel for each posterior. The numbers stand in its title, where nothing can cover them.

    `width` is the room for a title, in characters.
    """
    ncol = min(ncol, len(posteriors))
    intervals = [one.hdi(mass) if interval == "hdi" else one.eti(mass) for one in posteriors]
    name = f"{text.mass_label(mass or posteriors[0].cred_mass)} {interval.upper()}"
    bars, marks, spans, titles = [], [], [], []
    for one, ends in zip(posteriors, intervals, strict=True):
        low, high = window(one, ends)
        # A distant comparison value would squeeze the posterior into a line.
        near = one.comp is not None and 2 * low - high <= one.comp <= 2 * high - low
        comp = one.comp if near else math.nan
        bars.append(histogram(one, low, high))
        marks.append(pd.DataFrame([{**ends._asdict(), "median": one.median(), "comp": comp}]))
        spans.append(pd.DataFrame({"x": [low, high]}))
        titles.append(_title(one, ends, name, width or (88 // ncol if ncol > 1 else 60)))
    marked = style.by_panel(marks)
    lines = max(title.count("\n") for title in titles) + 1
    height = math.ceil(len(posteriors) / ncol) * (1.55 + 0.17 * lines)
    shaded = p9.aes(xmin="left", xmax="right", ymax="height")
    return (
        p9.ggplot()
        + p9.geom_blank(p9.aes("x"), style.by_panel(spans))
        + p9.geom_rect(
            shaded, style.by_panel(bars), ymin=0, fill=style.SKY, color=style.SKY, size=0.1
        )
        + p9.geom_segment(
            p9.aes("low", -0.05, xend="high", yend=-0.05), marked, size=1.4, color=style.INK
        )
        + p9.geom_point(p9.aes("median", -0.05), marked, size=2.2, fill="white", color=style.INK)
        + p9.geom_vline(
            p9.aes(xintercept="comp"), marked.dropna(), linetype="dashed", color=style.VERMILION
        )
        + style.panels(titles, ncol, "fixed" if same_axis else "free_x")
        + style.x_axis()
        + style.theme(*((style.WIDTH, height) if len(posteriors) > 1 else (4.8, height + 0.9)))
        + style.no_y_axis()
        + p9.theme(axis_title_x=p9.element_blank())
    )


def window(one: Distribution, interval: Interval | None = None) -> tuple[float, float]:
    """The range worth drawing: nearly all of the mass, but not the whole of a heavy tail."""
    low, high = interval or one.hdi()
    if low == high:
        low, high = one.quantile(0.0), one.quantile(1.0)
    margin = 0.45 * (high - low) or 0.05 * abs(low) or 0.5
    core = one.hdi(0.95)
    wide = one.hdi(0.9995)
    margin = max(margin, 0.45 * (core.high - core.low))
    if wide.low == wide.high:
        return low - margin, high + margin
    return (
        min(low, max(wide.low, core.low - margin)),
        max(high, min(wide.high, core.high + margin)),
    )


def histogram(one: Distribution, low: float, high: float, bins: int = 48) -> pd.DataFrame:
    """Bars (`left`, `right`, `density`, and `height` out of 1) between `low` and `high`."""
    x = one.ordered
    if one.weights is not None and one.continuous:
        edges = np.linspace(low, high, 8 * bins + 1)
        left, right = edges[:-1], edges[1:]
        density = np.interp((left + right) / 2, x, one.weights)
    elif one.weights is not None or len(np.unique(x)) <= min(bins, max(len(x) // 10, 1)):
        points, where = np.unique(x, return_inverse=True)
        gap = np.diff(points).min() if len(points) > 1 else (high - low) / bins
        half = max(0.4 * gap, (high - low) / 600)
        shown = (points >= low - 4 * gap) & (points <= high + 4 * gap)
        shares = np.bincount(where, one.weights) / (len(x) if one.weights is None else 1)
        left, right, density = points[shown] - half, points[shown] + half, shares[shown] / gap
    else:
        edges = np.linspace(low, high, bins + 1)
        if np.all(x == np.round(x)):  # Counts: each bar takes the same number of values.
            step = math.ceil((high - low) / bins)
            edges = np.arange(math.floor(low) - 0.5, high + step, step)
        left, right = edges[:-1], edges[1:]
        density = np.histogram(x, edges)[0] / len(x) / (edges[1] - edges[0])
    frame = pd.DataFrame({"left": left, "right": right, "density": density})
    return frame.assign(height=density / (density.max() or 1))[density > 0]


def _title(one: Distribution, ends: Interval, name: str, width: int) -> str:
    median, interval = text.estimate(one, ends)
    heading = text.heading(one)
    if len(heading) > width:
        heading = heading.replace(" (", "\n(", 1)
    numbers = f"median {median}, {name} {interval}"
    lines = [heading, numbers if len(numbers) <= width else f"median {median}\n{name} {interval}"]
    if one.comp is not None:
        below, above = one.prob(below=one.comp), one.prob(above=one.comp)
        lines.append(
            f"{text.percent(below)} below {text.exact(one.comp)}, {text.percent(above)} above"
        )
    return style.literal("\n".join(lines), width)
