"""A Bayes box: prior, likelihood and posterior over the same hypotheses."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.records import Floats
from pystanfa.views import style

_MOST_STEMS = 60


def plot_box(hyps: Floats | Sequence[str], panels: dict[str, Floats]) -> p9.ggplot:
    """A panel for each column of heights: stems for a few hypotheses, and a line for many."""
    named = not isinstance(hyps, np.ndarray)
    x = np.arange(len(hyps)) if named else hyps
    frame = style.by_panel([pd.DataFrame({"x": x, "height": y}) for y in panels.values()])
    figure = p9.ggplot(frame.astype({"panel": "category"}), p9.aes("x", "height", color="panel"))
    if len(hyps) <= _MOST_STEMS:
        figure += p9.geom_segment(p9.aes(xend="x"), yend=0, size=0.8)
        figure += p9.geom_point(size=2 if len(hyps) <= 30 else 1.2)
    else:
        figure += p9.geom_line(size=0.8)
    figure += style.theme(5.6, 5.6)
    if named:
        shown = list(range(0, len(hyps), len(hyps) // 40 + 1))
        upright = len(hyps) <= 6
        width, lines = (72 // len(hyps), 3) if upright else (24, 1)
        labels = [style.literal(str(hyps[i]), width, lines) for i in shown]
        figure += p9.scale_x_continuous(breaks=shown, labels=labels, expand=(0, 0.5))
        figure += p9.theme(axis_text_x=p9.element_text(rotation=0 if upright else 90))
    else:
        figure += style.x_axis()
    return (
        figure
        + style.panels(list(panels), 1, "free_y")
        + p9.expand_limits(y=0)
        + style.y_axis()
        + p9.scale_color_manual([style.VERMILION, style.GREEN, style.BLUE], guide=None)
        + p9.labs(x="Hypothesis")
        + p9.theme(axis_title_y=p9.element_blank())
    )
