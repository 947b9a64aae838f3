"""Trace, rank and density by chain."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotnine as p9
from scipy import stats

from pystanfa.posterior import draws
from pystanfa.posterior.diagnostics import Diagnostics
from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Floats
from pystanfa.views import style
from pystanfa.views.posterior_figure import window


def plot_diagnostics(
    posteriors: Sequence[Distribution], found: Mapping[str, Diagnostics]
) -> p9.ggplot:
    """A row for each parameter. In a sound run the chains cannot be told apart in any panel."""
    panels, titles = [], []
    for one in posteriors:
        chains, length = one.values.shape
        kept = np.arange(0, length, math.ceil(length / 250))
        ranks = (
            stats.rankdata(one.values, axis=None).reshape(chains, length) - 0.5
        ) / one.values.size
        shares = np.linspace(0, 1, 11)
        by_rank = np.array([np.histogram(row, shares)[0] / length for row in ranks])
        x = np.linspace(*window(one), 120)
        density = np.array([draws.density(np.sort(row), x, one.bounds) for row in one.values])
        panels += [
            _lines(kept, one.values[:, kept]),
            _lines(np.repeat(shares, 2)[1:-1], np.repeat(by_rank, 2, axis=1)),
            _lines(x, density / (density.max() or 1)),
        ]
        r_hat, bulk, tail = found[one.name]
        name = style.literal(one.name, 28, 2)
        checks = (
            (f"R-hat {r_hat:.3f}", f"ESS {min(bulk, tail):,.0f}")
            if r_hat > 0
            else ("fixed", "fixed")
        )
        titles += [
            f"{name}\ntrace ({checks[0]})",
            f"{name}\nshare by rank ({checks[1]})",
            f"{name}\ndensity",
        ]
    floor = pd.DataFrame(
        {"x": 0.5, "y": [0, 0.2] * len(posteriors), "panel": np.repeat(range(1, len(panels), 3), 2)}
    )
    return (
        p9.ggplot(style.by_panel(panels), p9.aes("x", "y"))
        + p9.geom_path(p9.aes(color="chain"), size=0.35, alpha=0.8)
        + p9.geom_blank(data=floor)
        + p9.scale_color_manual(style.PALETTE)
        + style.panels(titles, 3)
        + style.x_axis()
        + style.y_axis()
        + p9.labs(x="", y="", color="Chain")
        + p9.guides(color=p9.guide_legend(override_aes={"size": 1.5}))
        + style.theme(9.0, 0.9 + 1.6 * len(posteriors))
    )


def _lines(x: Floats, by_chain: Floats) -> pd.DataFrame:
    chain = np.repeat([str(k + 1) for k in range(len(by_chain))], len(x))
    return pd.DataFrame({"x": np.tile(x, len(by_chain)), "y": by_chain.ravel(), "chain": chain})
