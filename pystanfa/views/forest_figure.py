"""Many posteriors at once: as intervals on one axis, and compared in pairs."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Floats
from pystanfa.views import style, text

_MOST_LABELS = 60


def plot_forest(
    posteriors: Sequence[Distribution],
    labels: Sequence[str],
    axis: str,
    marks: Floats | None = None,
) -> p9.ggplot:
    """Each posterior's median, 50% HDI and full HDI in a row, with a cross at each of `marks`."""
    rows = pd.DataFrame(
        [[-k, one.median(), *one.hdi(), *one.hdi(0.5)] for k, one in enumerate(posteriors)],
        columns=["y", "median", "low", "high", "inner_low", "inner_high"],
    )
    every = math.ceil(len(rows) / _MOST_LABELS)
    names = [style.literal(label, 34, 1) for label in labels[::every]]
    key = f"median, 50% and {text.mass_label(posteriors[0].cred_mass)} HDI"
    figure = p9.ggplot(rows, p9.aes(y="y"))
    if posteriors[0].comp is not None:
        figure += p9.geom_vline(
            xintercept=posteriors[0].comp, linetype="dashed", color=style.VERMILION
        )
    figure = (
        figure
        + p9.geom_segment(p9.aes("low", xend="high", yend="y"), color=style.BLUE, size=0.6 / every)
        + p9.geom_segment(
            p9.aes("inner_low", xend="inner_high", yend="y"), color=style.BLUE, size=1.7 / every
        )
        + p9.geom_point(
            p9.aes("median"), fill="white", color=style.INK, size=2 / every, stroke=0.5 / every
        )
        + p9.scale_y_continuous(breaks=list(rows.y[::every]), labels=names, expand=(0, 0.7))
        + style.x_axis()
        + p9.labs(x=f"{style.literal(axis)}\n({key})", y="")
        + style.theme(5.6, 1.3 + 0.2 * len(names))
    )
    if marks is not None:
        figure += p9.geom_point(
            p9.aes("x"), rows.assign(x=marks), shape="x", color=style.VERMILION, size=2.5
        )
    return figure


def plot_pairwise(above: Floats, labels: Sequence[str]) -> p9.ggplot:
    """A matrix of the probabilities that the row's value is above the column's."""
    rows, columns = np.nonzero(~np.eye(len(labels), dtype=bool))
    cells = pd.DataFrame({"x": columns, "y": -rows, "p": above[rows, columns]})
    names, places = [style.literal(label, 20, 1) for label in labels], np.arange(len(labels))
    colours = {"low": style.VERMILION, "mid": "#F4F4F4", "high": style.BLUE}
    return (
        p9.ggplot(cells, p9.aes("x", "y", fill="p"))
        + p9.geom_tile(color="white")
        + p9.scale_fill_gradient2(**colours, midpoint=0.5, limits=(0, 1), breaks=[0, 0.5, 1])
        + p9.scale_x_continuous(breaks=list(places), labels=names, expand=(0, 0))
        + p9.scale_y_continuous(breaks=list(-places), labels=names, expand=(0, 0))
        + p9.labs(x="", y="", fill="P(row above\ncolumn)")
        + style.theme(5.0, 4.5)
        + p9.theme(axis_text_x=p9.element_text(rotation=90), legend_position="right")
    )
