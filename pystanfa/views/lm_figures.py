"""Figures of linear models: parameters, conditional effects, group effects and replicates."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Floats
from pystanfa.views import style, text
from pystanfa.views.lm_text import Effect
from pystanfa.views.posterior_figure import plot_posteriors
from pystanfa.views.predictive_figure import bin_edges, plot_bar_ranges

_MOST_LABELS = 40
_SHAPES = "os^Dv<>p"


def plot_parameters(posteriors: Sequence[Distribution], total: int = 0) -> p9.ggplot:
    """A histogram for each parameter, of `total` that the model has."""
    figure = plot_posteriors(posteriors, ncol=2 if len(posteriors) in (2, 4) else 3)
    if total > len(posteriors):
        caption = f"The first {len(posteriors)} of {total} parameters. Name others in plot([...])."
        figure += p9.labs(caption=caption)
    return figure


def plot_effects(effects: Sequence[Effect], outcome: str, mass: float, total: int) -> style.Figure:
    """A figure for each effect, of `total` that the model has. Simple ones stand two abreast."""
    wide = [len(one.columns) > 1 or len(one.labels[0]) > 6 for one in effects]
    if wide.count(False) % 2:
        wide[len(wide) - 1 - wide[::-1].index(False)] = True
    key = f"Median and {text.mass_label(mass)} HDI of the mean."
    if total > len(effects):
        key += f" The first {len(effects)} of {total} effects."
    order = sorted(range(len(effects)), key=lambda i: not wide[i])
    figures = [_effect(effects[i], outcome, key * (i == order[-1]), wide[i]) for i in order]
    if len(figures) == 1:
        return figures[0]
    rows: list[style.Figure] = [*figures[: sum(wide)]]
    rows += [style.beside(figures[i : i + 2], 3.6) for i in range(sum(wide), len(figures), 2)]
    height = max(_height(one) for one in effects)
    return rows[0] if len(rows) == 1 else style.stack(rows, height * len(rows))


def _height(effect: Effect) -> float:
    return 1.2 + 2.4 * (math.ceil(len(effect.labels[2]) / 3) if len(effect.labels) > 2 else 1)


def _short(label: str, most: int) -> str:
    return style.literal(text.clip(label, most), most)


def _effect(effect: Effect, outcome: str, key: str, wide: bool) -> p9.ggplot:
    levels, colours, panels = (*effect.labels, (), ())[:3]
    count, width = max(len(colours), 1), 66 if wide else 40
    curves, points = (
        _dodged(table, count, bool(levels)) for table in (effect.curves, effect.points)
    )
    figure = p9.ggplot(curves, p9.aes("x", color="colour", fill="colour"))
    if len(points):
        if levels:  # The golden ratio spreads points evenly, with no random numbers.
            points["x"] += (np.arange(len(points)) * 0.618034 % 1 - 0.5) * 0.3 / count
        look: dict[str, Any] = {} if colours else {"color": style.GREY, "fill": style.GREY}
        look["alpha"] = min(0.45, 7 / math.sqrt(len(points)))
        figure += p9.geom_point(
            p9.aes(y="y"), points, size=1.7, stroke=0, show_legend=False, **look
        )
    span = p9.aes(ymin="low", ymax="high")
    if levels:
        across = (width - 10 * bool(colours)) // min(len(panels) or 1, 3)
        every, room = math.ceil(1.8 * len(levels) / across), across // len(levels) - 2
        longest_word = max(len(word) for level in levels for word in level.split())
        upright = longest_word > room or max(map(len, levels)) > 2 * room
        names = [_short(v, 17) if upright else style.literal(v, room) for v in levels[::every]]
        figure += p9.geom_linerange(span, size=0.9)
        figure += p9.geom_point(
            p9.aes(y="median", shape="colour"), size=2.6 if len(levels) < 15 else 1.4
        )
        figure += p9.scale_x_continuous(
            breaks=list(range(0, len(levels), every)),
            labels=names,
            limits=(-0.5, len(levels) - 0.5),
            expand=(0, 0),
        )
    else:
        upright = False
        figure += p9.geom_ribbon(span, alpha=0.18 if count < 5 else 0.06, color=None, size=0)
        figure += p9.geom_line(p9.aes(y="median"), size=0.9)
        figure += style.x_axis()
    if panels:
        titles = [style.literal(f"{effect.columns[2]} = {label}", 28, 2) for label in panels]
        figure += style.panels(titles, min(len(titles), 3), "fixed")

    name = style.literal(effect.columns[1], 20, 2) if colours else ""
    legend: dict[str, Any] = {
        "name": name,
        "guide": p9.guide_legend(nrow=min(count, 10)) if colours else None,
    }
    legend["labels"] = [_short(label, 21 if count < 11 else 13) for label in colours or [""]]
    held = f"At {', '.join(effect.held)}." if effect.held else ""
    return (
        figure
        + p9.scale_color_manual(_colours(count), **legend)
        + p9.scale_fill_manual(_colours(count), **legend)
        + p9.scale_shape_manual([_SHAPES[i % len(_SHAPES)] for i in range(count)], **legend)
        + style.y_axis()
        + p9.labs(
            x=style.literal(effect.columns[0], width - 10, 2),
            y=style.literal(outcome, 26, 3),
            caption=style.literal(f"{held}\n{key}".strip(), width, 2),
        )
        + style.theme(
            style.WIDTH if panels or len(levels) > 6 or count > 6 else 5.8, _height(effect)
        )
        + p9.theme(
            legend_position="right", axis_text_x=p9.element_text(rotation=90 if upright else 0)
        )
    )


def _dodged(table: pd.DataFrame, count: int, is_factor: bool) -> pd.DataFrame:
    """The table with its colours as categories, side by side within each level of a factor."""
    colour = table.get("colour", pd.Series(0, table.index))
    x = table["x"] + is_factor * (colour - (count - 1) / 2) * 0.6 / count
    return table.assign(x=x, colour=pd.Categorical(colour, range(count)))


def _colours(count: int) -> list[str]:
    if count <= 6:
        return list(style.PALETTE[:count])
    from mizani.palettes import cmap_pal

    return [str(colour) for colour in cmap_pal("viridis")(np.linspace(0, 0.9, count))]


def plot_group_effects(table: pd.DataFrame, mass: float) -> p9.ggplot:
    """Intervals by level, ordered by the first effect, from a table by level and effect."""
    levels, effects = (list(table.index.unique(level=i)) for i in (0, 1))
    order = np.argsort(table["median"].to_numpy()[:: len(effects)])
    rows = table.reset_index(drop=True).assign(
        y=np.repeat(np.argsort(order), len(effects)),
        panel=np.tile(range(len(effects)), len(levels)),
    )
    named = len(levels) <= _MOST_LABELS
    names = [_short(levels[i], 25) for i in order] if named else []
    size, ncol = min(1, _MOST_LABELS / len(levels)) ** 0.5, min(len(effects), 3)
    factor = str(table.index.names[0]) + ("" if named else f" ({len(levels):,} levels)")
    height = math.ceil(len(effects) / ncol) * (0.5 + 0.16 * min(max(len(levels), 8), _MOST_LABELS))
    return (
        p9.ggplot(rows, p9.aes(y="y"))
        + p9.geom_vline(xintercept=0, linetype="dashed", color=style.VERMILION)
        + p9.geom_segment(
            p9.aes("hdi_low", xend="hdi_high", yend="y"), color=style.BLUE, size=0.6 * size
        )
        + p9.geom_point(p9.aes("median"), color=style.INK, size=1.8 * size, stroke=0)
        + p9.scale_y_continuous(breaks=list(range(len(names))), labels=names, expand=(0.01, 0.5))
        + style.panels([style.literal(effect, 28) for effect in effects], ncol, "free_x")
        + style.x_axis()
        + p9.labs(
            x=f"Deviation from the coefficient (median and {text.mass_label(mass)} HDI)",
            y=style.literal(factor),
        )
        + style.theme(style.WIDTH if ncol > 1 else 5.2, height + 0.6)
    )


def plot_replicates(y: Floats, replicates: Iterable[Floats], outcome: str) -> p9.ggplot:
    """The outcome's histogram, with the range of each bar's height over replicated data."""
    edges = bin_edges(y)
    counts = np.array([np.histogram(copy, edges)[0] for copy in replicates])
    return plot_bar_ranges([(y, outcome)], [edges], [counts], outcome)
