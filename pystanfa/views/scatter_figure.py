"""Pairs, with the regions in which a new pair is expected."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.inputs.samples import Samples
from pystanfa.records import Floats
from pystanfa.views import style

_MOST_POINTS = 2000


def plot_scatter(pairs: Samples, ellipses: Mapping[str, Floats]) -> p9.ggplot:
    """The pairs under closed curves, each given as a row of x and a row of y, the largest last."""
    n = len(pairs.columns[0])
    rows = np.random.default_rng(0).choice(n, min(n, _MOST_POINTS), replace=False)
    points = np.array([column[rows] for column in pairs.columns])
    outer = list(ellipses.values())[-1]
    reach = np.abs(points - outer.mean(axis=1, keepdims=True)) / np.ptp(
        outer, axis=1, keepdims=True
    )
    near = (reach < 4).all(axis=0)
    title = f"Where a new pair lies with {' and '.join(ellipses)}\nprobability, and the {n:,} pairs"
    if near.sum() < n:
        title += f"\n({near.sum():,} shown{', the rest far off the axes' * (n == len(rows))})"
    curves = style.by_panel([pd.DataFrame({"x": x, "y": y}) for x, y in ellipses.values()])
    curves = curves.assign(ring=curves.panel, panel=0)
    shown = pd.DataFrame({"x": points[0, near], "y": points[1, near], "panel": 0})
    crowded = len(shown) > 300
    return (
        p9.ggplot(mapping=p9.aes("x", "y"))
        + p9.geom_polygon(p9.aes(group="ring"), curves, fill=style.SKY, alpha=0.3)
        + p9.geom_point(
            data=shown,
            color=style.INK,
            size=0.7 if crowded else 1.6,
            alpha=0.3 if crowded else 0.7,
            stroke=0,
        )
        + p9.geom_path(p9.aes(group="ring"), curves, color=style.BLUE, size=0.5)
        + style.x_axis()
        + style.y_axis()
        + style.panels([title], 1)
        + p9.labs(x=style.literal(pairs.names[0]), y=style.literal(pairs.names[1]))
        + style.theme(4.2, 3.8)
    )
