"""The frequentist twin of an analysis."""

from pystanfa.posterior.distribution import Interval
from pystanfa.records import record
from pystanfa.results.base import Result
from pystanfa.views import text


@record("classical")
class Classical(Result):
    """A classical test with R's defaults. `df` and `interval` are None where it has none."""

    name: str
    symbol: str
    statistic: float
    df: float | None
    pvalue: float
    ends: tuple[float, float] | None
    level: float
    alternative: str

    @property
    def interval(self) -> Interval | None:
        """The confidence interval."""
        return Interval(*self.ends) if self.ends else None

    def report(self) -> str:
        """The test's result as papers give it."""
        df = "" if self.df is None else f"({round(self.df, 2):.10g})"
        p = "p < 1e-300" if self.pvalue < 1e-300 else f"p = {self.pvalue:.3g}"
        line = f"{self.symbol}{df} = {round(self.statistic, 3):.12g}, {p} ({self.alternative})"
        if self.ends is None:
            return f"{line}."
        spread = (self.ends[1] - self.ends[0]) / 10
        low, high = (text.number(end, spread) for end in self.ends)
        return f"{line}, {text.mass_label(self.level)} confidence interval [{low}, {high}]."

    def _page(self) -> text.Page:
        return text.Page(self.name, [self.report()])
