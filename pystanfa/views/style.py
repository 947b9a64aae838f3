"""The look that all figures share. Users' text reaches a figure only through `literal`."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import plotnine as p9
from mizani.breaks import breaks_extended
from plotnine.composition import Beside, Compose, Stack

from pystanfa.records import Floats

Figure: TypeAlias = p9.ggplot | Compose

# Okabe and Ito's colours, which readers with any common colour blindness tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")
BLUE, VERMILION, GREEN, _, _, SKY = PALETTE[:6]
INK, GREY, PALE = "#222222", "#8A8A8A", "#C8C8C8"

WIDTH = 7.2
"""Inches: the full text width of a journal page."""


def literal(text: str, width: int = 40, lines: int = 3) -> str:
    """`text` wrapped to fit, and with `$` escaped so that it never starts mathtext."""
    wrapped = (
        textwrap.fill(line, width, max_lines=lines, placeholder="…", break_on_hyphens=False)
        for line in text.split("\n")
    )
    return "\n".join(wrapped).replace("$", r"\$")


def theme(width: float = WIDTH, height: float = 4.0) -> p9.theme:
    """The theme of every figure, with its size in inches."""
    return p9.theme_classic(base_size=9.5) + p9.theme(
        figure_size=(width, height),
        dpi=200,
        text=p9.element_text(color=INK),
        axis_line=p9.element_line(color=GREY, size=0.6),
        axis_ticks=p9.element_line(color=GREY, size=0.6),
        strip_background=p9.element_blank(),
        strip_text=p9.element_text(size=9, linespacing=1.35),
        plot_title=p9.element_text(size=10.5, ha="left"),
        plot_subtitle=p9.element_text(size=9, ha="left", linespacing=1.35),
        plot_caption=p9.element_text(size=8, ha="left", color="#555555", linespacing=1.35),
        legend_position="bottom",
        legend_key=p9.element_blank(),
        axis_ticks_minor=p9.element_blank(),
        panel_spacing_x=0.03,
        panel_spacing_y=0.025,
        plot_margin=0.015,
    )


def no_y_axis() -> p9.theme:
    """For densities whose heights mean nothing by themselves."""
    blank = p9.element_blank()
    return p9.theme(axis_line_y=blank, axis_text_y=blank, axis_ticks_y=blank, axis_title_y=blank)


def tick_labels(breaks: Sequence[float]) -> list[str]:
    """Axis labels with just the digits that tell them apart, at any offset or scale."""
    values = np.asarray(breaks, dtype=float)
    if len(values) < 2:
        return [f"{value:.12g}" for value in values]
    step, largest = np.diff(values).min(), np.abs(values).max()
    values = np.where(np.abs(values) < 1e-6 * step, 0.0, values)
    digits = math.ceil(math.log10(largest / step)) + 2
    if 1e-4 <= largest < 1e7 or (largest >= 1 and digits > 6):
        decimals = next(
            d for d in range(30) if np.abs(values.round(d) - values).max() < 1e-3 * step
        )
        return [f"{value:z.{decimals}f}" for value in values]
    return [f"{value:.{digits}g}" for value in values]


def tick_breaks(limits: tuple[float, float]) -> Floats:
    """Round axis breaks, fewer where their labels are long."""
    low, high = limits
    # The search for round numbers fails on spans that are tiny, or tiny beside their offset.
    unit = 10.0 ** math.floor(math.log10(high - low))
    origin = math.floor(low / (100 * unit)) * 100 * unit if abs(low) > 1000 * unit else 0.0
    for wanted in (5, 4, 3, 2):
        breaks = breaks_extended(wanted)(((low - origin) / unit, (high - origin) / unit))
        breaks = np.asarray(breaks * unit + origin, dtype=float)
        breaks = breaks[(breaks >= low) & (breaks <= high)]
        if sum(len(label) + 2 for label in tick_labels(breaks.tolist())) <= 34:
            break
    return np.asarray(breaks)


def whole_breaks(limits: tuple[float, float]) -> Floats:
    """Round axis breaks that are whole numbers."""
    return np.unique(tick_breaks(limits).round()) + 0.0


def x_axis(**options: Any) -> p9.scale_x_continuous:
    """A horizontal axis that stays readable in any units."""
    return p9.scale_x_continuous(breaks=tick_breaks, labels=tick_labels, **options)


def y_axis(**options: Any) -> p9.scale_y_continuous:
    """A vertical axis that stays readable in any units."""
    return p9.scale_y_continuous(breaks=tick_breaks, labels=tick_labels, **options)


def panels(titles: Sequence[str], ncol: int, scales: Any = "free") -> p9.facet_wrap:
    """Facets by the integer column `panel`, under `titles` that went through `literal`."""
    height = max(title.count("\n") for title in titles)
    padded = ["\n" * (height - title.count("\n")) + title for title in titles]
    return p9.facet_wrap("panel", ncol=ncol, scales=scales, labeller=lambda i: padded[int(i)])


def by_panel(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table from a table for each panel, numbered in the column `panel`."""
    return pd.concat([f.assign(panel=i) for i, f in enumerate(frames)], ignore_index=True)


def stack(rows: Sequence[Figure], height: float, width: float = WIDTH) -> Figure:
    """Figures above each other, in rows of equal height, at a total size in inches."""
    return Stack(list(rows)) & p9.theme(figure_size=(width, height))


def beside(columns: Sequence[Figure], height: float, width: float = WIDTH) -> Figure:
    """Figures side by side, in columns of equal width, at a total size in inches."""
    return Beside(list(columns)) & p9.theme(figure_size=(width, height))
