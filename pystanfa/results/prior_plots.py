"""Figures of priors: by themselves, and with what the data made of them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pystanfa.inputs.options import check_prior
from pystanfa.posterior import draws
from pystanfa.posterior.distribution import Distribution
from pystanfa.priors import Point, Prior
from pystanfa.records import Floats
from pystanfa.views import text

if TYPE_CHECKING:
    from plotnine import ggplot

    from pystanfa.results.fit import Fit

_POINTS = 400


def plot_priors(*priors: Prior) -> "ggplot":
    """Draw prior densities over each other.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> figure = sfa.plot_priors(sfa.Beta(1, 1), sfa.Beta(20, 20), sfa.Point(0.5))
    """
    from pystanfa.views.density_figure import Panel, plot_densities

    if not priors:
        raise ValueError("plot_priors needs at least one prior, such as sfa.Beta(2, 2).")
    spans = [_span(check_prior("each argument", prior)) for prior in priors]
    low, high = min(span[0] for span in spans), max(span[1] for span in spans)
    x = _grid([*spans, (low, high) if low < high else (low - 1, high + 1)], priors)
    return plot_densities([Panel("Prior", x, {str(prior): _curve(prior, x) for prior in priors})])


def plot_updating(fit: "Fit", chosen: Sequence[Distribution]) -> "ggplot":
    """A panel for each parameter, with its posterior, its prior, and any likelihood of its own."""
    from pystanfa.views.density_figure import Panel, plot_densities
    from pystanfa.views.posterior_figure import window

    panels, captions = [], {}
    for one in chosen:
        prior = fit.model.marginal_priors.get(one.name) or fit.priors.get(one.name)
        exact = fit.model.exact_posteriors.get(one.name)
        low, high = own = window(one)
        low, high = (
            max(low - (high - low) / 4, one.bounds[0]),
            min(high + (high - low) / 4, one.bounds[1]),
        )
        if prior and prior.arguments:  # Take in the prior too, unless the posterior would vanish.
            wide = min(low, _span(prior)[0]), max(high, _span(prior)[1])
            low, high = wide if wide[1] - wide[0] < 20 * (high - low) else (low, high)
        if (
            exact
            and math.isfinite(one.bounds[1])
            and (isinstance(prior, Point) or high - low > 0.3)
        ):
            low, high = one.bounds
        x = _grid([(low, high), own], [prior] if prior else [])
        curves: dict[str, Floats | float] = {}
        if not fit.prior_only:
            curves["posterior"] = _curve(one, x)
            if exact and not isinstance(prior, Point):
                curves["posterior"] = np.exp(exact.logpdf(x))
        curves["prior"] = _curve(prior or fit.prior[one.name], x)
        if prior and not prior.arguments:
            curves["prior"] = np.full(len(x), 0.05 * np.max(curves["posterior"]))
            captions["A flat prior is drawn at an arbitrary height."] = True
        if exact:
            log = exact.log_likelihood(x)
            curves["likelihood"] = np.exp(log - log.max()) / _area(x, np.exp(log - log.max()))
            captions["The likelihood is scaled to an area of 1."] = True
        panels.append(Panel(text.heading(one), x, curves))
    return plot_densities(panels, " ".join(captions))


def _area(x: Floats, y: Floats) -> float:
    return float(np.diff(x) @ (y[1:] + y[:-1]) / 2)


def _span(prior: Prior) -> tuple[float, float]:
    """Where a prior has its mass, without the whole of a heavy tail."""
    first, _, third = prior.quartiles
    low, high = first - 4 * (third - first), third + 4 * (third - first)
    rare, common = prior.ppf([0.0005, 0.9995])
    return (
        prior.support[0] if prior.support[0] >= low else max(low, rare),
        prior.support[1] if prior.support[1] <= high else min(high, common),
    )


def _grid(spans: Sequence[tuple[float, float]], priors: Sequence[Prior]) -> Floats:
    """Points over each span, and on both sides of each bound at which a density jumps."""
    x = np.concatenate([np.linspace(low, high, _POINTS) for low, high in spans])
    bounds = np.array([bound for prior in priors for bound in prior.support])
    bounds = bounds[(bounds > x.min()) & (bounds < x.max())]
    return np.unique([*x, *np.nextafter(bounds, -np.inf), *np.nextafter(bounds, np.inf)])


def _curve(source: Prior | Distribution, x: Floats) -> Floats | float:
    """A density on `x`, exact for a prior and smoothed for draws; or the place of a spike."""
    if isinstance(source, Prior):
        return source.value if isinstance(source, Point) else np.exp(source.logpdf(x))
    if source.ordered[0] == source.ordered[-1]:
        return float(source.ordered[0])
    return draws.density(source.ordered, x, source.bounds)
