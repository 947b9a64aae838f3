"""The posteriors of an ANOVA's effects, a row each, grouped by term."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.evidence.anova.layout import units
from pystanfa.evidence.anova.record import ModelEvidence
from pystanfa.posterior import draws
from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Floats, Ints
from pystanfa.views import anova_text, style, text
from pystanfa.views.evidence_text import factor

_MOST_ROWS = 44


class Row(NamedTuple):
    """One effect: its term's position, its levels and its name."""

    term: int
    cell: tuple[str, ...]
    name: str


def plot_effects(
    evidence: ModelEvidence,
    positions: Ints,
    rows: Sequence[Row],
    get: Callable[[str], Distribution],
) -> p9.ggplot:
    """A density, median and HDI for each effect, on one axis in the outcome's units."""
    study = evidence.study
    inclusion = evidence.inclusion(matched=False)
    shown = _fitting(rows, inclusion.posterior)
    headings, marks, ridges, y = [], [], [], 0.0
    for index, row in enumerate(shown):
        covariates = study.layout.terms[row.term] & (study.layout.n_levels == 0)
        if not index or row.term != shown[index - 1].term:
            y -= 1.4
            heading = text.clip(study.terms[row.term], 30)
            if len(positions) > 1:
                heading = f"{heading}   (inclusion BF {factor(inclusion.log_bf[row.term])})"
            headings.append({"y": y + 0.3, "label": " " + style.literal(heading, 95, 1)})
        y -= 1
        one = get(row.name)
        per_sd = math.prod(_sd(column) for column in study.layout.values.T[covariates])
        label = ", ".join(
            [
                *(_clip(level, len(row.cell)) for level in row.cell),
                *["per SD"] * bool(covariates.any()),
            ]
        )
        low, high = np.multiply(one.hdi(), per_sd)
        marks.append(
            {"y": y, "label": label, "low": low, "high": high, "mid": one.median() * per_sd}
        )
        ridges.append(_ridge(one.ordered * per_sd, y))
    marked, caption = pd.DataFrame(marks), _caption(len(rows) - len(shown), len(positions) > 1)
    subtitle = (
        f"Medians and {text.mass_label(one.cred_mass)} HDIs, "
        f"{anova_text.source_phrase(evidence, positions)}"
    )
    return (
        p9.ggplot()
        + p9.geom_vline(xintercept=0, linetype="dashed", color=style.GREY)
        + p9.geom_ribbon(
            p9.aes("x", ymin="y", ymax="top", group="y"), pd.concat(ridges), fill=style.SKY
        )
        + p9.geom_segment(
            p9.aes("low", "y", xend="high", yend="y"), marked, size=1, color=style.INK
        )
        + p9.geom_point(p9.aes("mid", "y"), marked, size=1.8, fill="white", color=style.INK)
        + p9.geom_label(
            p9.aes(y="y", label="label"),
            pd.DataFrame(headings),
            x=-math.inf,
            ha="left",
            size=8.5,
            fontweight="bold",
            color=style.INK,
            label_size=0,
            label_padding=0.1,
        )
        + p9.scale_y_continuous(
            breaks=list(marked.y), labels=list(marked.label), limits=(y - 0.5, -0.5), expand=(0, 0)
        )
        + style.x_axis()
        + p9.labs(
            title=style.literal(f"Effects on {study.outcome}", 80, 2),
            subtitle=style.literal(subtitle, 85, 2),
            x=style.literal(f"Difference in {study.outcome} from the grand mean", 55, 2),
            caption=caption,
        )
        + style.theme(style.WIDTH, 1.5 - 0.21 * y)
        + p9.theme(
            plot_title_position="plot",
            plot_caption_position="plot",
            axis_title_y=p9.element_blank(),
            axis_line_y=p9.element_blank(),
            axis_ticks_y=p9.element_blank(),
        )
    )


def _sd(values: Floats) -> float:
    centre, unit = units(values)
    return float(unit * np.std((values - centre) / unit, ddof=1))


def _clip(level: str, count: int) -> str:
    """A level within its share of a row's label."""
    return style.literal(text.clip(level, max(40 // count, 9)), 60, 1)


def _fitting(rows: Sequence[Row], probabilities: Floats) -> list[Row]:
    """The rows of the likeliest terms that fit on a page together."""
    sizes = Counter(row.term for row in rows)
    room = _MOST_ROWS + 1
    kept: set[int] = set()
    for term in sorted(sizes, key=lambda term: -probabilities[term]):
        if sizes[term] < room or not kept:
            kept.add(term)
            room -= sizes[term] + 1
    return [row for row in rows if row.term in kept][: 3 * _MOST_ROWS // 2]


def _ridge(ordered: Floats, y: float) -> pd.DataFrame:
    """A smoothed histogram of the draws that are not 0, as high as their share of all draws."""
    free = ordered[ordered != 0]
    if len(free) < 20:
        return pd.DataFrame({"x": [0.0], "y": y, "top": y})
    low, high = np.quantile(free, [0.002, 0.998])
    x = np.linspace(low, high, 96)
    smooth = draws.density(free, x)
    top = y + 0.8 * len(free) / len(ordered) * smooth / (smooth.max() or 1)
    return pd.DataFrame({"x": x, "y": y, "top": top})


def _caption(left_out: int, averaged: bool) -> str:
    lines = ["A curve is lower by the share of draws from models without its term, which are 0."]
    more = [
        f"{text.plural(left_out, 'more effect')} did not fit: name terms to plot, or see summary()."
    ]
    return "\n".join(lines * averaged + more * bool(left_out))
