"""A statistic of the data against its values on replicated data."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Floats, record
from pystanfa.results.base import Result
from pystanfa.views import text

if TYPE_CHECKING:
    from plotnine import ggplot


@record("predictive_check")
class PredictiveCheck(Result):
    """A statistic's `observed` value, and its `replicated` values under the fit."""

    name: str
    observed: float
    replicated: Floats

    @classmethod
    def of(cls, statistic: Callable[[Floats], Any], data: Floats, copies: Iterable[Floats]) -> Self:
        """Apply `statistic` to the data and to each of its replicates."""
        if not callable(statistic):
            raise TypeError(f"statistic must be a function such as np.max, not {statistic!r}.")

        def value(outcome: Floats) -> float:
            found = np.asarray(statistic(outcome), dtype=float)
            if found.size != 1 or not np.isfinite(found).all():
                raise ValueError(f"statistic must return one finite number, but gave {found}.")
            return float(found.item())

        name = getattr(statistic, "__name__", "")
        return cls(
            name if name.isidentifier() else "statistic",
            value(data),
            np.array([value(c) for c in copies]),
        )

    @property
    def pvalue(self) -> float:
        """The share of replicates at or above the observed value. Near 0 or 1 is a misfit."""
        return float(np.mean(self.replicated >= self.observed))

    def report(self) -> str:
        """The check as a sentence."""
        return (
            f"The observed {self.name}, {self.observed:.6g}, was reached or exceeded by "
            f"{text.percent_in_words(self.pvalue)} of {len(self.replicated):,} replicates."
        )

    def _page(self) -> text.Page:
        return text.Page("Predictive check", [self.report()])

    def plot(self) -> "ggplot":
        """The replicated values, with the observed one marked."""
        from pystanfa.views.predictive_figure import plot_statistic

        return plot_statistic(
            Distribution(self.replicated, name=self.name), self.observed, self.pvalue
        )
