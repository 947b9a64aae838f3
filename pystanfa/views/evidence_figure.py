"""Prior and posterior of an effect, with the two heights or the region that give a Bayes factor."""

import numpy as np
import pandas as pd
import plotnine as p9

from pystanfa.evidence.record import Effect, Evidence
from pystanfa.posterior import draws
from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Floats
from pystanfa.views import evidence_text, style, text
from pystanfa.views.posterior_figure import window

WIDTH = 6.0
LINE = 78
"""Characters that fit in a line under the title."""

_COLOURS = {"prior": style.VERMILION, "posterior": style.BLUE}
_LINES = {"prior": "dashed", "posterior": "solid"}


def heading(evidence: Evidence) -> tuple[str, str]:
    """A title with the Bayes factor, and a subtitle with the hypotheses."""
    if evidence.refusal:
        title = evidence_text.probability_sentence(evidence).rstrip(".") or "No Bayes factor"
    else:
        title = f"{evidence_text.headline(evidence)}: {evidence.label}"
        title = title if len(title) <= 60 else title.replace(": ", ":\n")
    return style.literal(title, 80), style.literal(evidence_text.hypotheses(evidence), LINE)


def plot_effect(evidence: Evidence, effect: Effect) -> p9.ggplot:
    """Both densities, with H0's point or H1's region marked."""
    shown = {"prior": effect.prior, "posterior": effect.posterior}
    low, high = _limits(effect)
    edges = [end for ends in effect.region for end in ends if low < end < high]
    core = np.linspace(*window(effect.posterior), 300)
    x = np.unique(np.concatenate([np.linspace(low, high, 500), core, edges]))
    curves = pd.concat([_curve(one, x).assign(curve=k) for k, one in shown.items() if one])
    marks = pd.DataFrame({"x": effect.null, "density": [], "curve": []})
    if effect.null is not None and effect.log_heights is not None:
        heights = np.exp(np.minimum(effect.log_heights, 700))
        marks = pd.DataFrame({"x": effect.null, "density": heights, "curve": list(shown)})
    # A density that is infinite at a bound must not flatten everything else.
    bulk = curves.x.between(*effect.posterior.eti(0.5))
    inner = curves.density[bulk | curves.x.between(*np.quantile([low, high], [0.02, 0.98]))].max()
    top = 1.05 * min(np.max([curves.density.max(), *marks.density]), 1.5 * inner)
    curves["density"] = np.minimum(curves.density, 2 * top)
    title, subtitle = heading(evidence)
    caption = style.literal(_caption(effect), 100)
    name = text.heading(effect.posterior)
    figure = p9.ggplot(curves, p9.aes("x", "density"))
    for start, stop in effect.region:
        part = curves[(curves.curve == "posterior") & curves.x.between(start, stop)]
        if len(part) > 1:
            figure += p9.geom_ribbon(p9.aes(ymax="density"), part, ymin=0, fill="#C4E3F5")
    lines = edges if effect.null is None else [effect.null]
    if lines:
        figure += p9.geom_vline(xintercept=lines, color=style.GREY, linetype="dotted")
    figure += p9.geom_path(p9.aes(color="curve", linetype="curve"), size=0.8)
    if len(marks):
        figure += p9.geom_point(
            p9.aes(color="curve"), marks, size=3, fill="white", stroke=1, show_legend=False
        )
    present = [key for key, one in shown.items() if one]
    return (
        figure
        + p9.scale_color_manual(_COLOURS, limits=present, name=" ")
        + p9.scale_linetype_manual(_LINES, limits=present, name=" ")
        + style.x_axis()
        + style.y_axis()
        + p9.coord_cartesian(ylim=(0, top))
        + p9.labs(title=title, subtitle=subtitle, caption=caption, y="Density")
        + p9.labs(x=style.literal(name, 70))
        + style.theme(WIDTH, 4.0 + 0.17 * (title + subtitle + caption).count("\n"))
    )


def _limits(effect: Effect) -> tuple[float, float]:
    """The posterior, what is tested, and as much of the prior as leaves the posterior its shape."""
    low, high = window(effect.posterior)
    span = high - low
    near = [
        end for ends in effect.region for end in ends if low - 20 * span < end < high + 20 * span
    ]
    tested = near if effect.null is None else [effect.null]
    ends = [low, high, *(at + pad * span for at in tested for pad in (-0.15, 0.15))]
    if effect.prior is not None:
        ends += np.clip(effect.prior.eti(0.8), low - 1.5 * span, high + 1.5 * span).tolist()
    floor, ceiling = effect.posterior.bounds
    low, high = max(min(ends), floor), min(max(ends), ceiling)
    if high - low > (ceiling - floor) / 2:
        low, high = floor, ceiling
    return min([low, *tested]), max([high, *tested])


def _curve(one: Distribution, x: Floats) -> pd.DataFrame:
    """A density over `x`. Where the distribution is discrete, a spike for each point."""
    values = one.ordered
    if one.weights is not None and one.continuous:
        x = x[(x >= one.bounds[0]) & (x <= one.bounds[1])]
        return pd.DataFrame({"x": x, "density": np.interp(x, values, one.weights)})
    if one.weights is not None or values[0] == values[-1]:
        points, weights = (values[:1], [1.0]) if one.weights is None else (values, one.weights)
        return pd.DataFrame({"x": points.repeat(3), "density": np.kron(weights, [0, 1, 0])})
    return pd.DataFrame({"x": x, "density": draws.density(values, x, one.bounds)})


def _caption(effect: Effect) -> str:
    lines = [f"Posterior median {text.estimate_phrase(effect.posterior)}."]
    if effect.null is not None and effect.log_heights is not None:
        prior, posterior = map(evidence_text.factor, effect.log_heights)
        at = text.exact(effect.null)
        lines.append(f"Heights at {at}: prior {prior}, posterior {posterior}.")
    if effect.region:
        lines.append("The shaded part of the posterior is H1.")
    return "\n".join(lines)
