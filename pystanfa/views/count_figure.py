"""The chance of each count, with the observed one marked."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Floats
from pystanfa.views import style


def plot_counts(
    replicated: Sequence[Distribution],
    cdf: Callable[[int, Floats], Floats],
    observed: Floats,
    axis: str,
    height: str,
) -> p9.ggplot:
    """A panel for each group. `cdf(k, counts)` is group k's predictive distribution function."""
    bars, titles = [], []
    for k, (one, seen) in enumerate(zip(replicated, observed, strict=True)):
        low, high = min(one.quantile(0.0005), seen), max(one.quantile(0.9995), seen)
        step = math.ceil((high - low + 1) / 80)
        edges = np.arange(math.floor(low) - 0.5, high + step, step)
        inset = 0.08 * step
        bar = {"left": edges[:-1] + inset, "right": edges[1:] - inset, "y": np.diff(cdf(k, edges))}
        bars.append(pd.DataFrame({**bar, "seen": (edges[:-1] < seen) & (seen < edges[1:])}))
        title = f"{one.label}: observed" if one.label else "Observed"
        titles.append(
            style.literal(f"{title} {seen:,.0f} (▲)" + f"\n{step:,} counts a bar" * (step > 1))
        )
    marks = pd.DataFrame({"x": observed, "panel": range(len(observed))})
    rows = math.ceil(len(bars) / 2)
    return (
        p9.ggplot()
        + p9.geom_rect(
            p9.aes(xmin="left", xmax="right", ymax="y", fill="seen"), style.by_panel(bars), ymin=0
        )
        + p9.geom_point(
            p9.aes("x", 0), marks, shape="^", size=3, fill=style.VERMILION, color=style.INK
        )
        + p9.scale_fill_manual({False: style.SKY, True: style.VERMILION}, guide=None)
        + style.panels(titles, 2)
        + p9.scale_x_continuous(breaks=_count_breaks, labels=style.tick_labels)
        + p9.labs(x=axis, y=height)
        + style.theme(style.WIDTH if len(bars) > 1 else 5.0, 1.2 + 2.0 * rows)
    )


def _count_breaks(limits: tuple[float, float]) -> Floats:
    breaks = style.whole_breaks(limits)
    return breaks[breaks >= 0]
