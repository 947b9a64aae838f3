"""Rates of events: one, or the ratio of two."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import optimize, special, stats

from pystanfa.analyses.counts import CountModel, count_priors
from pystanfa.analyses.proportions import exact_interval
from pystanfa.engine.prior_rows import Guess
from pystanfa.inputs.columns import Column, Frame
from pystanfa.inputs.counts import read_events
from pystanfa.inputs.options import DEFAULT_SEED, check_number
from pystanfa.priors import Exponential, Gamma, Prior
from pystanfa.records import Floats, record
from pystanfa.results.classical import Classical
from pystanfa.results.fit import Fit, Run, SamplePrior, fit_model
from pystanfa.results.model import Description, Quantity
from pystanfa.storage.cache import Folder
from pystanfa.views import text

if TYPE_CHECKING:
    from pystanfa.views.style import Figure


def poisson_test(
    x: Column,
    t: Column = 1,
    *,
    data: Frame | None = None,
    r: float = 1,
    prior: Prior | Mapping[str, Prior] | None = None,
    cred_mass: float = 0.95,
    draws: int = 10_000,
    seed: int = DEFAULT_SEED,
    sample_prior: SamplePrior = False,
    cache: Folder = None,
    progress: bool | None = None,
) -> Fit:
    """Estimate a rate of events, or the ratio of two: `x ~ Poisson(t * rate)`.

    `x` holds one or two counts, and `t` their exposures. `r` is the rate, or the ratio, to compare
    with. The default prior is `Gamma(0.5, 1e-5)`, which is nearly Jeffreys's. The other options
    are those of `t_test`.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> round(sfa.poisson_test(10, 2)["rate"].median())
    5
    """
    run = Run(cred_mass, draws, seed, sample_prior, cache, progress)
    events = read_events(x, t, data)
    if len(events.counts) > 2:
        raise ValueError(
            f"x must hold one or two counts, but holds {len(events.counts)}. "
            "If they share a rate, add up the counts and the exposures."
        )
    names = ["rate"] if len(events.counts) == 1 else ["rate[1]", "rate[2]"]
    # The prior's rate adds to the exposure. Where that would move an estimate by over a hundredth
    # of its SD, as in tiny units of time, it shrinks to match.
    unit = float((events.totals / np.sqrt(events.counts + 1)).min())
    default = Gamma(0.5, 1e-5 if unit > 1e-3 else 1e-5 * unit)
    priors, vague = count_priors(prior, default, "rate", names, math.inf)
    note = (
        f"The default prior was widened to {default:.3g}, so that it does not bias so high a rate."
    )
    notes = (note,) if vague and unit <= 1e-3 else ()
    model = Poisson(events, check_number("r", r, 0), priors=priors, vague=vague, notes=notes)
    return fit_model(model, run)


@record("poisson")
class Poisson(CountModel):
    """One rate compared with `r`, or two whose ratio is."""

    r: float

    is_binomial = False
    prior_advice = "Give a prior that says what you expect, with prior=."

    def law(self, total: Floats | float, value: Floats) -> tuple[Any, tuple[Any, ...]]:
        """The Poisson distribution, up to the largest mean that NumPy simulates."""
        return stats.poisson, (np.minimum(total * value, 1e18),)

    def guess(self, count: float, total: float) -> Guess:
        """The observed rate, kept off 0."""
        return Guess((count + 0.5) / total, math.sqrt(count + 0.5) / total)

    def log_likelihood(self, count: float, total: float, value: Floats) -> Floats:
        """The log probability of a count."""
        return np.asarray(
            special.xlogy(count, total * value) - total * value - math.lgamma(count + 1)
        )

    def conjugate(self, prior: Prior, count: float, total: float) -> Prior | None:
        """A gamma posterior, under a gamma or exponential prior."""
        if isinstance(prior, Gamma | Exponential):
            return Gamma(
                (prior.shape if isinstance(prior, Gamma) else 1) + count, prior.rate + total
            )
        return None

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """The rate; or two, and their ratio."""
        positive = (0, math.inf)
        if len(self.priors) == 1:
            return {"rate": Quantity("rate", self.r, positive)}
        first, second = self.group_label(0), self.group_label(1)
        return {
            "rate[1]": Quantity(f"rate in {first}", None, positive),
            "rate[2]": Quantity(f"rate in {second}", None, positive),
            "rate_ratio": Quantity(
                f"ratio of rates ({first} / {second})",
                self.r,
                positive,
                inputs=tuple(self.priors),
                formula=_ratio,
            ),
        }

    def classical(self, alternative: str, level: float) -> Classical:
        """The exact Poisson test; for two counts, given their sum."""
        x, t = self.counts.counts.tolist(), self.counts.totals.tolist()
        if len(x) == 1:
            pvalue = _poisson_pvalue(x[0], self.r * t[0], alternative)
            tail = (1 - level) / (2 if alternative == "two-sided" else 1)
            low = stats.gamma.ppf(tail, x[0]) / t[0] if x[0] and alternative != "less" else 0
            high = math.inf if alternative == "greater" else stats.gamma.isf(tail, x[0] + 1) / t[0]
        else:
            share = self.r * t[0] / (self.r * t[0] + t[1])
            pvalue = (
                stats.binomtest(int(x[0]), int(sum(x)), share, alternative).pvalue if sum(x) else 1
            )
            ends = exact_interval(x[0], sum(x), alternative, level)
            low, high = (p / (1 - p) * t[1] / t[0] if p < 1 else math.inf for p in ends)
        name = (
            f"Exact Poisson test against a {('rate', 'ratio')[len(x) - 1]} of {text.exact(self.r)}"
        )
        return Classical(
            name, "events", x[0], None, float(pvalue), (float(low), float(high)), level, alternative
        )

    def describe(self) -> Description:
        """The counts and the model in words."""
        data = " and ".join(
            f"{text.plural(count, 'event')} in an exposure of {text.exact(total)}"
            + f" ({self.group_label(k)})" * (len(self.priors) > 1)
            for k, (_, count, total) in enumerate(self._groups)
        )
        names = list(self.quantities)
        method = f"We modelled {data} with a Poisson likelihood."
        return Description("Bayesian Poisson test", f"Data: {data}", method, names, names[-1:])

    def plot(self, fit: Fit) -> "Figure":
        """Each rate, and the ratio."""
        from pystanfa.views import style
        from pystanfa.views.posterior_figure import plot_posteriors

        rates = plot_posteriors([fit[name] for name in self.priors], same_axis=True)
        if len(self.priors) == 1:
            return rates
        return style.stack([rates, plot_posteriors([fit["rate_ratio"]])], 4.8)


def _ratio(first: Floats, second: Floats) -> Floats:
    """`first / second`, kept finite: a vague prior and a count of 0 put rates below 1e-300."""
    return np.asarray(first / np.maximum(second, 1e-140 * np.maximum(first, 1e-140)))


def _poisson_pvalue(count: float, mean: float, alternative: str) -> float:
    """Two-sided, the probability of every count that is no more likely than this one."""
    less, greater = stats.poisson.cdf(count, mean), stats.poisson.sf(count - 1, mean)
    if alternative != "two-sided":
        return float(less if alternative == "less" else greater)
    level = stats.poisson.logpmf(count, mean) + 1e-7
    peak = math.floor(mean)

    def excess(k: float) -> float:
        return float(k * math.log(mean) - mean - math.lgamma(k + 1) - level)

    if excess(peak) <= 0:
        return 1.0
    if count < mean:
        mirror = math.ceil(optimize.brentq(excess, peak, 10 * mean + 100))
        return float(min(less + stats.poisson.sf(mirror - 1, mean), 1))
    mirror = math.floor(optimize.brentq(excess, 0, peak)) if excess(0) <= 0 else -1
    return float(min(greater + stats.poisson.cdf(mirror, mean), 1))
