"""The frequentist twin of a linear model without grouping terms."""

import numpy as np
import pandas as pd
from scipy import linalg, stats

from pystanfa.analyses.lm.statistics import Regression, Statistics
from pystanfa.records import Floats, record
from pystanfa.results.classical import Classical
from pystanfa.views import lm_text, text

_COLUMNS = ["estimate", "se", "t", "pvalue", "low", "high"]


@record("least_squares")
class LeastSquares(Classical):
    """Ordinary least squares, as R's `summary(lm(...))` gives it.

    The test is the t test of the only slope, or of a lone intercept; else the F test of all
    slopes, with `df_model` and `df` degrees of freedom. `coefficients` has a t test for each.
    """

    names: tuple[str, ...]
    table: Floats
    sigma: float
    r2: float
    df_model: int

    @property
    def coefficients(self) -> pd.DataFrame:
        """By coefficient: `estimate se t pvalue`, and the confidence interval `low high`."""
        return pd.DataFrame(self.table, pd.Index(self.names, name="parameter"), _COLUMNS)

    def report(self) -> str:
        """The test's result as papers give it."""
        line = super().report()
        if self.symbol == "t":
            return line
        return line.replace("F(", f"F({self.df_model}, ").replace(f" ({self.alternative})", "")

    def _page(self) -> text.Page:
        table = lm_text.coefficient_table(self.names, self.table, self.level)
        fit = f"Residual SD {text.number(self.sigma)}, R^2 = {self.r2:.3f}."
        sides = f"The t tests are one-sided ({self.alternative})." * (
            self.alternative != "two-sided"
        )
        return text.Page(self.name, [table, f"{fit} {self.report()}", sides * (self.symbol == "F")])


def least_squares(
    regression: Regression, found: Statistics, alternative: str, level: float
) -> LeastSquares:
    """The least-squares fit, with one- or two-sided t tests and intervals at `level`."""
    design, p = regression.design, len(regression.x_centre)
    intercept, df = design.formula.intercept, design.rows.count - p
    if design.groups:
        raise ValueError(
            "classical() is least squares, which would ignore the grouping by "
            f"{design.groups[0].label!r}. It needs a formula without grouping terms."
        )
    if found.rank < p or df < 1 or not p:
        raise ValueError(
            "least squares needs coefficients that are not collinear, and more rows than "
            f"coefficients; here {design.rows.count} rows determine {found.rank} of {p}."
        )
    uncentre = np.eye(p)
    uncentre[0] -= regression.x_centre
    estimate = uncentre @ found.estimate + regression.offsets
    sigma = np.sqrt(found.rss / df)
    se = sigma * np.linalg.norm(linalg.solve_triangular(found.root, uncentre.T, trans="T"), axis=0)
    t = estimate / se
    above, below = stats.t.sf(t, df), stats.t.cdf(t, df)
    pvalues = {"greater": above, "less": below, "two-sided": 2 * np.minimum(above, below)}
    margin = se * stats.t.ppf((1 + level) / 2 if alternative == "two-sided" else level, df)
    low = estimate - (np.inf if alternative == "less" else margin)
    high = estimate + (np.inf if alternative == "greater" else margin)
    table = np.column_stack([estimate, se, t, pvalues[alternative], low, high])

    explained = float(np.sum((found.root @ found.estimate)[intercept:] ** 2))
    df_model = p - intercept
    statistic, pvalue = float(t[-1]), float(table[-1, 3])
    if df_model > 1:
        statistic = float(explained / df_model / sigma**2)
        pvalue = float(stats.f.sf(statistic, df_model, df))
    return LeastSquares(
        name=f"Least squares: {design.text}",
        symbol="F" if df_model > 1 else "t",
        statistic=statistic,
        df=df,
        pvalue=pvalue,
        ends=None if df_model > 1 else (float(low[-1]), float(high[-1])),
        level=level,
        alternative=alternative,
        names=design.fixed.names,
        table=table,
        sigma=float(sigma),
        r2=explained / (explained + found.rss),
        df_model=df_model,
    )
