"""Descriptive and interaction plots: cell means with their credible intervals."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.evidence.anova.record import Study
from pystanfa.views import style, text

_COLOURS = (*style.PALETTE[:6], style.PALETTE[7])  # Yellow lines vanish on white.
_SHAPES = "os^Dv<>"
_MOST_LINES = 21
_MOST_TICKS = 50


def plot_means(
    study: Study,
    factors: list[int],
    cells: pd.DataFrame,
    each: "pd.Series[float] | None",
    mass: float,
) -> p9.ggplot:
    """The first factor runs along the axis, and a second has a line for each level."""
    along = study.levels[factors[0]]
    lines = study.levels[factors[1]] if len(factors) > 1 else ("",)
    if len(lines) > _MOST_LINES:
        raise ValueError(
            f"lines={study.predictors[factors[1]]!r} has {len(lines):,} levels, and at most "
            f"{_MOST_LINES} lines can be told apart. Put that factor on x."
        )
    gap = min(0.14, 0.6 / len(lines))
    means = _placed(cells, len(lines), gap)
    figure = p9.ggplot(mapping=p9.aes("x", "mean", color="line"))
    if each is not None:
        figure += _individuals(
            study, factors[0], _placed(each.to_frame("mean"), len(lines), gap), gap
        )
    joined = means[means.groupby("line", observed=True).x.transform("size") > 1]
    if len(joined):
        figure += p9.geom_line(p9.aes(group="line"), joined, size=0.7)
    bars = p9.aes(ymin="low", ymax="high")
    caption = (
        f"Means with {text.mass_label(mass)} credible intervals, each from its own cell's data."
    )
    if each is not None:
        caption += f"\nPale marks are single {'subjects' if study.subject else 'observations'}."
    ticks = range(0, len(along), -(-len(along) // _MOST_TICKS))
    width = style.WIDTH if len(along) > 5 or len(lines) > 1 else 5.2
    room = (56 if len(lines) > 1 or len(along) <= 5 else 84) // len(ticks)
    upright = (
        max(len(word) for level in along for word in level.split()) > room
        or max(map(len, along)) > 3 * room
    )
    labels = [_label(along[i], 28, 1) if upright else _label(along[i], room, 4) for i in ticks]
    return (
        figure
        + p9.geom_errorbar(bars, means.dropna(), width=0.7 * gap, size=0.6)
        + p9.geom_point(p9.aes(shape="line"), means, size=2.6, stroke=0.3)
        + _line_scales(study.predictors[factors[-1]], lines)
        + p9.scale_x_continuous(
            breaks=list(ticks), labels=labels, limits=(-0.45, len(along) - 0.55), expand=(0, 0)
        )
        + style.y_axis()
        + p9.labs(
            x=style.literal(study.predictors[factors[0]], 60, 2),
            y=style.literal(study.outcome, 40, 2),
            caption=caption,
        )
        + style.theme(width, max(3.8 + upright, 0.26 * len(lines)))
        + p9.theme(
            plot_caption_position="plot",
            legend_position="right" if len(lines) > 1 else "none",
            axis_text_x=p9.element_text(rotation=90 * upright),
        )
    )


def _label(level: str, width: int, lines: int) -> str:
    return style.literal(text.clip(level, width * max(lines - 1, 1)), width, lines)


def _placed(table: pd.DataFrame, count: int, gap: float) -> pd.DataFrame:
    """With `x`, at which the lines stand side by side, and `line`."""
    index = table.index
    line = index.get_level_values(1).to_numpy() if count > 1 else np.zeros(len(table), dtype=int)
    x = index.get_level_values(0).to_numpy() + gap * (line - (count - 1) / 2)
    who = index.get_level_values(-1).to_numpy()
    return table.reset_index(drop=True).assign(
        x=x, line=pd.Categorical(line, range(count)), who=who
    )


def _individuals(study: Study, along: int, rows: pd.DataFrame, gap: float) -> list[Any]:
    """Points, spread evenly sideways; joined by subject where the axis is a within factor."""
    rows = rows.assign(
        x=rows.x + 0.8 * gap * (rows.who * 0.618034 % 1 - 0.5),
        path=rows.who * len(rows.line.cat.categories) + rows.line.cat.codes,
    )
    alpha = float(np.clip(4 / np.sqrt(len(rows)), 0.04, 0.35))
    look: dict[str, Any] = {"alpha": alpha, "show_legend": False, "raster": len(rows) > 2000}
    layers: list[Any] = [p9.geom_point(data=rows, size=1.5, stroke=0, **look)]
    if study.layout.within[along]:
        joined = rows[rows.duplicated("path", keep=False)]
        layers.insert(0, p9.geom_line(p9.aes(group="path"), joined, size=0.3, **look))
    return layers


def _line_scales(name: str, levels: tuple[str, ...]) -> list[Any]:
    """Colours and shapes, in a different pair for each level."""
    numbers = range(len(levels))
    legend: dict[str, Any] = {
        "name": style.literal(name, 22),
        "breaks": list(numbers),
        "labels": [_label(level, 24, 3 if len(levels) < 7 else 1) for level in levels],
    }
    colours = {i: _COLOURS[i % len(_COLOURS)] for i in numbers}
    shapes = {i: _SHAPES[(i + i // len(_SHAPES)) % len(_SHAPES)] for i in numbers}
    return [p9.scale_color_manual(colours, **legend), p9.scale_shape_manual(shapes, **legend)]
