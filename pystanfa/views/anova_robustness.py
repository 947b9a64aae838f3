"""Inclusion Bayes factors along the prior's scale."""

import math

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.evidence.anova.record import ModelEvidence
from pystanfa.records import Floats
from pystanfa.views import style
from pystanfa.views.evidence_text import factor

_MOST_PANELS = 16


def plot_inclusion(
    evidence: ModelEvidence, scales: Floats, logs: Floats, matched: bool
) -> p9.ggplot:
    """A panel for each term, from `logs` by scale and term."""
    used = int(np.abs(scales - evidence.scales.fixed).argmin())
    shown = np.sort(np.argsort(-logs[used], kind="stable")[:_MOST_PANELS])
    ncol = min(len(shown), 3 if len(shown) <= 9 else 4)
    curves = style.by_panel(
        [pd.DataFrame({"at": scales, "log": logs[:, t] / math.log(10)}) for t in shown]
    )
    titles = [
        style.literal(
            f"{evidence.study.terms[t]}\nBF {factor(logs[used, t])}", 84 // max(ncol, 2), 2
        )
        for t in shown
    ]
    caption = (
        "The point marks the scale that was used. Above the line at 0 the data favour the term."
    )
    if len(shown) < logs.shape[1]:
        caption += f"\nThese are the {len(shown)} best supported of {logs.shape[1]} terms."
    return (
        p9.ggplot(curves, p9.aes("at", "log"))
        + p9.geom_hline(yintercept=0, color=style.GREY)
        + p9.geom_line(color=style.BLUE, size=0.8)
        + p9.geom_point(
            data=curves[curves["at"] == scales[used]], size=2.4, color=style.INK, fill="white"
        )
        + style.panels(titles, ncol, "free_y")
        + p9.scale_x_log10(
            breaks=scales[used] * np.array([1 / 4, 1, 4]),
            labels=lambda breaks: [f"{at:.3g}" for at in breaks],
            expand=(0.08, 0),
        )
        + style.y_axis()
        + p9.labs(
            title=f"Inclusion Bayes factors{' over matched models' * matched} under other priors",
            x="Scale of the prior on fixed effects",
            y="log₁₀ BF",
            caption=caption,
        )
        + style.theme(style.WIDTH if ncol > 1 else 5.6, 1.3 + 1.8 * math.ceil(len(shown) / ncol))
    )
