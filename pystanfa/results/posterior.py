"""The posterior of one quantity."""

from typing import TYPE_CHECKING

import pandas as pd

from pystanfa.inputs.options import check_choice
from pystanfa.posterior.distribution import Distribution
from pystanfa.posterior.summary import summarise
from pystanfa.records import record
from pystanfa.results.base import Result
from pystanfa.views import text

if TYPE_CHECKING:
    from plotnine import ggplot


@record("posterior")
class Posterior(Result, Distribution):
    """The posterior of one quantity, from draws or on a grid.

    `fit["name"]` gives one, and `Posterior(draws)` wraps anyone's draws: a vector, or an array by
    chain and iteration. `.values` holds them.

    Examples
    --------
    >>> posterior = Posterior([1, 2, 3, 4, 10])
    >>> posterior.median(), posterior.prob(above=3), posterior.hdi(0.7)
    (3.0, 0.4, Interval(low=1.0, high=4.0))
    """

    def _page(self) -> text.Page:
        return text.Page("Posterior", [text.estimates_table([self]), text.sides_sentence(self)])

    def summary(self) -> pd.DataFrame:
        """One row with the columns of `Fit.summary`."""
        return summarise([self])

    def report(self) -> str:
        """The median and HDI as a sentence for a paper."""
        subject = f"the {self.label}" if self.label else self.name
        sentence = f"The posterior median of {subject} was {text.estimate_phrase(self)}."
        return f"{sentence} {text.sides_sentence(self)}".strip()

    def plot(self, interval: str = "hdi", mass: float | None = None) -> "ggplot":
        """A histogram with the median and the `"hdi"` or `"eti"` interval."""
        from pystanfa.views.posterior_figure import plot_posteriors

        check_choice("interval", interval, ("hdi", "eti"))
        return plot_posteriors([self], interval=interval, mass=mass)
