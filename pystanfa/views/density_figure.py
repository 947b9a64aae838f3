"""Densities over each other: several priors, or a prior with its likelihood and posterior."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.records import Floats
from pystanfa.views import style

_LINES = ("solid", "dashed", "dotted", "dashdot")


class Panel(NamedTuple):
    """Curves by name, on the grid `x`. A number in place of a curve is a spike at that value."""

    title: str
    x: Floats
    curves: Mapping[str, Floats | float]


def plot_densities(panels: Sequence[Panel], caption: str = "") -> p9.ggplot:
    """Each panel's curves, told apart by both colour and dashes."""
    names = list(dict.fromkeys(name for panel in panels for name in panel.curves))
    frames = []
    for panel in panels:
        # A density that is infinite at a bound is cut where it would flatten the others.
        peaks = [
            np.sort(y[np.isfinite(y)]) for y in panel.curves.values() if isinstance(y, np.ndarray)
        ]
        top = max([min(y[-1], 3 * y[-4]) for y in peaks], default=1.0) or 1.0
        lines = []
        for name, y in panel.curves.items():
            x, height = (
                (panel.x, np.minimum(y, top)) if isinstance(y, np.ndarray) else ([y, y], [0, top])
            )
            lines.append(pd.DataFrame({"x": x, "y": height, "curve": names.index(name)}))
        frames.append(pd.concat(lines))
    data = style.by_panel(frames)
    data["curve"] = pd.Categorical(data.curve)
    key = {"name": " ", "labels": [style.literal(name) for name in names]}
    ncol = min(len(panels), 2)
    figure = (
        p9.ggplot(data, p9.aes("x", "y", color="curve", linetype="curve"))
        + p9.geom_path(size=0.9)
        + p9.expand_limits(y=0)
        + p9.scale_color_manual([style.PALETTE[k % 8] for k in range(len(names))], **key)
        + p9.scale_linetype_manual([_LINES[(k + k // 8) % 4] for k in range(len(names))], **key)
        + style.panels([style.literal(panel.title, 44) for panel in panels], ncol)
        + style.x_axis()
        + style.y_axis()
        + p9.guides(
            color=p9.guide_legend(ncol=3 if max(map(len, names)) < 16 else 1 + (len(names) > 3))
        )
        + p9.labs(x="", y="Density")
        + style.theme(style.WIDTH if ncol > 1 else 5.8, 1.7 + 2.0 * math.ceil(len(panels) / ncol))
    )
    return figure + p9.labs(caption=caption) if caption else figure
