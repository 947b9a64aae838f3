"""Bayes factors on a log scale that is marked with the grades of evidence."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.evidence.record import GRADES, THRESHOLDS, Curve, Evidence
from pystanfa.records import Floats
from pystanfa.views import evidence_text, style
from pystanfa.views.evidence_figure import LINE, WIDTH, heading

_EDGES = np.log([1, *THRESHOLDS])
_GRADED_SPAN = 20.0  # On a longer axis the grades are too thin to name.
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MOST_POINTS = 4000


def plot_strength(evidence: Evidence) -> p9.ggplot:
    """One Bayes factor as a bar from 1, or an array of them as points by position."""
    logs = np.ravel(evidence.log_bf10)
    if np.ndim(evidence.log):
        frame = pd.DataFrame({"at": np.arange(len(logs)), "log": logs})[np.isfinite(logs)]
        return (
            _graded(logs, "Bayes factors", evidence, "Position")
            + p9.geom_point(p9.aes("at", "log"), frame, color=style.BLUE, size=1.2, raster=True)
            + p9.scale_x_continuous(
                breaks=style.whole_breaks, labels=_whole_labels, expand=_room(logs)
            )
        )
    reach = _EDGES[-1] + 1.5
    end = float(np.clip(logs[0], -reach, reach))
    bands = _bands(-reach, reach)
    bands["name"] = bands.grade.str.replace(" ", "\n")
    sides = pd.DataFrame({"x": [-reach / 2, reach / 2], "name": ["for H0", "for H1"]})
    title, subtitle = heading(evidence)
    # An arrowhead says that the Bayes factor lies further on: off the scale, or past a bound.
    shape = {"lower": ">", "upper": "<"}.get(evidence.bound or "", "o")
    shape = shape if end == logs[0] else ">" if end > 0 else "<"
    breaks, labels = _ticks(-reach, reach)
    return (
        p9.ggplot()
        + p9.geom_rect(p9.aes(xmin="low", xmax="high", fill="shade"), bands, ymin=0, ymax=1)
        + p9.geom_text(p9.aes("middle", 0.75, label="name"), bands, size=7, lineheight=1.1)
        + p9.geom_text(p9.aes("x", 1.17, label="name"), sides, size=9)
        + p9.annotate("segment", x=0, xend=0, y=0, yend=1.3, color=style.GREY)
        + p9.annotate("segment", x=0, xend=end, y=0.3, yend=0.3, color=style.BLUE, size=1.5)
        + p9.annotate("point", x=end, y=0.3, color=style.BLUE, size=4, shape=shape)
        + p9.scale_fill_identity()
        + p9.scale_x_continuous(breaks=breaks, labels=labels, expand=(0.02, 0))
        + p9.scale_y_continuous(limits=(0, 1.3), expand=(0, 0))
        + p9.labs(title=title, subtitle=subtitle, x="BF10")
        + style.theme(style.WIDTH, 2.1 + 0.17 * subtitle.count("\n"))
        + style.no_y_axis()
    )


def plot_robustness(evidence: Evidence, curve: Curve, used: float, name: str) -> p9.ggplot:
    """The Bayes factor along the prior's width, with the width that was `used` marked."""
    point = pd.DataFrame({"at": [math.log2(used)], "log": [evidence.log]})
    caption = f"The point marks the prior that was used: {evidence_text.headline(evidence)}."
    curve = curve._replace(at=np.log2(curve.at))
    step = math.ceil((np.ptp(curve.at) + 1) / 9)
    breaks = np.arange(math.ceil(curve.at[0] / step) * step, curve.at[-1] + 1e-9, step).tolist()
    labels = [f"{2.0**k:g}" if k >= 0 else f"1/{2.0**-k:g}" for k in breaks]
    return (
        _line(_graded(curve.log, "The Bayes factor under other priors", evidence, name), curve)
        + p9.geom_point(p9.aes("at", "log"), point, size=3, color=style.INK, fill="white", stroke=1)
        + p9.scale_x_continuous(breaks=breaks, labels=labels, expand=_room(curve.log))
        + p9.labs(caption=style.literal(caption, 85))
    )


def plot_sequential(evidence: Evidence, curve: Curve, name: str) -> p9.ggplot:
    """The Bayes factor as the observations come in."""
    return (
        _line(_graded(curve.log, "The Bayes factor as the data come in", evidence, name), curve)
        + p9.scale_x_continuous(
            breaks=style.whole_breaks, labels=_whole_labels, expand=_room(curve.log)
        )
        + p9.labs(caption=f"With all data: {evidence_text.headline(evidence)}.")
    )


def _line(figure: p9.ggplot, curve: Curve) -> p9.ggplot:
    frame = pd.DataFrame(curve._asdict())[np.isfinite(curve.log)]
    frame = frame.iloc[::-1].iloc[:: len(frame) // _MOST_POINTS + 1]
    if len(frame) > 1:
        figure += p9.geom_line(p9.aes("at", "log"), frame, color=style.BLUE, size=0.8)
    if len(frame) <= 30:
        figure += p9.geom_point(p9.aes("at", "log"), frame, color=style.BLUE, size=1.3)
    return figure


def _graded(logs: Floats, title: str, evidence: Evidence, name: str) -> p9.ggplot:
    """An empty figure whose vertical axis covers `logs`, with the grades named at its right."""
    low, high = _limits(logs)
    breaks, labels = _ticks(low, high)
    subtitle = style.literal(evidence_text.hypotheses(evidence), LINE)
    figure = p9.ggplot()
    if _has_grades(low, high):
        bands = _bands(low, high)
        named = bands[bands.high - bands.low > (high - low) / 22]
        named = named.assign(name=named.grade + np.where(named.middle > 0, " H1 ", " H0 "))
        span = {"xmin": -math.inf, "xmax": math.inf}
        figure += p9.geom_rect(p9.aes(ymin="low", ymax="high", fill="shade"), bands, **span)
        figure += p9.geom_text(
            p9.aes(y="middle", label="name"), named, x=math.inf, ha="right", size=7.5
        )
    if low < 0 < high:
        figure += p9.geom_hline(yintercept=0, color=style.GREY)
    return (
        figure
        + p9.scale_fill_identity()
        + p9.scale_y_continuous(breaks=breaks, labels=labels, limits=(low, high), expand=(0, 0))
        + p9.labs(title=title, subtitle=subtitle, x=style.literal(name, 70), y="BF10")
        + style.theme(WIDTH, 4.0 + 0.17 * subtitle.count("\n"))
    )


def _limits(logs: Floats) -> tuple[float, float]:
    """The range to show. It takes in 1/3 and 3, unless the evidence is far beyond them."""
    finite = logs[np.isfinite(logs)]
    if len(finite) and (finite.min() > _GRADED_SPAN or finite.max() < -_GRADED_SPAN):
        margin = max(0.06 * np.ptp(finite), 2.5)
        return finite.min() - margin, finite.max() + margin
    low, high = finite.min(initial=-_EDGES[1]), finite.max(initial=_EDGES[1])
    return low - 0.06 * (high - low), high + 0.06 * (high - low)


def _has_grades(low: float, high: float) -> bool:
    return low < 0 < high <= low + _GRADED_SPAN


def _room(logs: Floats) -> tuple[float, float, float, float]:
    """The horizontal margins, with room at the right for the grades' names where they are drawn."""
    return 0.03, 0, 0.22 if _has_grades(*_limits(logs)) else 0.03, 0


def _bands(low: float, high: float) -> pd.DataFrame:
    """The grades on both sides of 1, cut to the range shown."""
    edges = np.clip([-math.inf, *-_EDGES[:0:-1], *_EDGES, math.inf], low, high)
    grades = [*GRADES[::-1], *GRADES]
    shades = ["#FFFFFF" if GRADES.index(grade) % 2 == 0 else "#F0F0F0" for grade in grades]
    bands = pd.DataFrame({"low": edges[:-1], "high": edges[1:], "grade": grades, "shade": shades})
    return bands.assign(middle=(bands.low + bands.high) / 2)[bands.high > bands.low]


def _ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    """Breaks in natural logs, labelled as Bayes factors."""
    if _has_grades(low, high):
        powers = {10**k: _power(k) for k in range(3, 10)}
        ticks = {0.0: "1"}
        for value, label in ({k: str(k) for k in THRESHOLDS} | powers).items():
            ticks |= {math.log(value): label, -math.log(value): f"1/{label}"}
    else:
        exponents = style.whole_breaks((low / math.log(10), high / math.log(10)))
        ticks = {k * math.log(10): _power(int(k)) if k else "1" for k in exponents}
    breaks = sorted(at for at in ticks if low <= at <= high)
    return breaks, [ticks[at] for at in breaks]


def _power(exponent: int) -> str:
    return "10" + str(exponent).translate(_SUPERSCRIPTS)


def _whole_labels(breaks: Sequence[Any]) -> list[str]:
    return [f"{at:,.0f}" for at in breaks]
