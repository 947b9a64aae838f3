"""Chances of success: one, or several compared."""

import itertools
import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special, stats

from pystanfa.analyses.counts import CountModel, count_priors
from pystanfa.engine.prior_rows import Guess
from pystanfa.inputs.columns import Column, Frame
from pystanfa.inputs.counts import read_binomial, read_proportions
from pystanfa.inputs.options import DEFAULT_SEED, check_number
from pystanfa.priors import Beta, Prior
from pystanfa.records import Floats, record
from pystanfa.results.classical import Classical
from pystanfa.results.fit import Fit, Run, SamplePrior, fit_model
from pystanfa.results.model import Description, Quantity
from pystanfa.storage.cache import Folder
from pystanfa.views import text

if TYPE_CHECKING:
    from pystanfa.views.style import Figure

MOST_GROUPS = 1000
_MOST_LISTED = 50  # The pairs of more groups than this would swamp the summary.


def binom_test(
    x: Column,
    n: Column | None = None,
    *,
    data: Frame | None = None,
    success: object = None,
    p: float = 0.5,
    prior: Prior | None = None,
    cred_mass: float = 0.95,
    draws: int = 10_000,
    seed: int = DEFAULT_SEED,
    sample_prior: SamplePrior = False,
    cache: Folder = None,
    progress: bool | None = None,
) -> Fit:
    """Estimate a chance of success: `x ~ Binomial(n, theta)`, with `theta ~ Beta(1, 1)`.

    `x` is a count out of `n`; or, without `n`, the trials' outcomes: booleans, 0 and 1, or two
    labels of which `success` names one. `p` is the chance that `theta` is compared with. The
    other options are those of `t_test`.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> round(sfa.binom_test(9, 10)["theta"].prob(above=0.5), 2)
    0.99
    """
    run = Run(cred_mass, draws, seed, sample_prior, cache, progress)
    counts = read_binomial(x, n, data, success)
    priors, _ = count_priors(prior, Beta(1, 1), "theta", ["theta"], 1)
    return fit_model(Binomial(counts, check_number("p", p, 0, 1, ends=True), priors=priors), run)


def prop_test(
    x: Column,
    n: Column | None = None,
    *,
    data: Frame | None = None,
    success: object = None,
    prior: Prior | Mapping[str, Prior] | None = None,
    cred_mass: float = 0.95,
    draws: int = 10_000,
    seed: int = DEFAULT_SEED,
    sample_prior: SamplePrior = False,
    cache: Folder = None,
    progress: bool | None = None,
) -> Fit:
    """Estimate and compare chances of success: `x[i] ~ Binomial(n[i], theta[i])`.

    `x` holds counts out of `n`; or is a k x 2 table, whose first column is the successes unless
    `success` names one; or is a formula `"answer ~ group"` with `data` and `success`. `prior` is
    every group's, `Beta(1, 1)` by default, or a dict by parameter. The other options are those
    of `t_test`.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> round(sfa.prop_test([16, 7], [50, 50])["theta_diff[1,2]"].median(), 1)
    0.2
    """
    run = Run(cred_mass, draws, seed, sample_prior, cache, progress)
    counts = read_proportions(x, n, data, success)
    k = len(counts.counts)
    if not 1 <= k <= MOST_GROUPS:
        raise ValueError(
            f"prop_test takes 1 to {MOST_GROUPS:,} groups, not {k:,}. "
            "To estimate many groups one by one, use sfa.batch with sfa.binom_test."
        )
    priors, _ = count_priors(prior, Beta(1, 1), "theta", [f"theta[{i + 1}]" for i in range(k)], 1)
    note = 'The summary leaves out the differences; ask for one as fit["theta_diff[1,2]"].'
    return fit_model(Proportions(counts, priors=priors, notes=(note,) * (k > _MOST_LISTED)), run)


@record("chances")
class _Chances(CountModel):
    is_binomial = True

    def law(self, total: Floats | float, value: Floats) -> tuple[Any, tuple[Any, ...]]:
        return stats.binom, (np.asarray(total, dtype=np.int64), value)

    def guess(self, count: float, total: float) -> Guess:
        share = (count + 1) / (total + 2)
        return Guess(share, math.sqrt(share * (1 - share) / (total + 2)))

    def log_likelihood(self, count: float, total: float, value: Floats) -> Floats:
        choices = -math.log1p(total) - special.betaln(count + 1, total - count + 1)
        return np.asarray(
            choices + special.xlogy(count, value) + special.xlog1py(total - count, -value)
        )

    def conjugate(self, prior: Prior, count: float, total: float) -> Prior | None:
        return Beta(prior.a + count, prior.b + total - count) if isinstance(prior, Beta) else None

    @property
    def _chance(self) -> str:
        plain = self.counts.success in ("", "1", "True")
        return "chance of success" if plain else f'chance of "{self.counts.success}"'

    def _tally(self, k: int) -> str:
        return f"{self.counts.counts[k]:,.0f} of {self.counts.totals[k]:,.0f}"

    @property
    def _counted(self) -> str:
        return f'counts of "{self.counts.success}"' if self.counts.success else "successes"


@record("binomial")
class Binomial(_Chances):
    """One chance of success, compared with `p`."""

    p: float

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """The chance alone."""
        name = self.counts.names[0]
        return {
            "theta": Quantity(
                self._chance + f" in {name}" * (name not in ("1", "x")), self.p, (0, 1)
            )
        }

    def classical(self, alternative: str, level: float) -> Classical:
        """The exact binomial test, with Clopper and Pearson's interval."""
        count, total = int(self.counts.counts[0]), int(self.counts.totals[0])
        test = stats.binomtest(count, total, self.p, alternative)
        name = f"Exact binomial test against {text.exact(self.p)}"
        ends = exact_interval(count, total, alternative, level)
        return Classical(
            name, "successes", count, None, float(test.pvalue), ends, level, alternative
        )

    def describe(self) -> Description:
        """The count and the model in words."""
        outcome = f'were "{self.counts.success}"' if self.counts.success else "were successes"
        data = f"{self._tally(0)} trials {outcome}"
        method = f"Of the trials, {self._tally(0)} {outcome}. We modelled this count as binomial."
        return Description("Bayesian binomial test", f"Data: {data}", method, ["theta"], ["theta"])

    def plot(self, fit: Fit) -> "Figure":
        """The chance's posterior."""
        from pystanfa.views.posterior_figure import plot_posteriors

        return plot_posteriors([fit["theta"]])


def exact_interval(
    count: float, total: float, alternative: str, level: float
) -> tuple[float, float]:
    """Clopper and Pearson's confidence interval for a chance."""
    tail = (1 - level) / (2 if alternative == "two-sided" else 1)
    low = stats.beta.ppf(tail, count, total - count + 1) if count and alternative != "less" else 0
    is_open = count == total or alternative == "greater"
    return float(low), 1.0 if is_open else float(stats.beta.isf(tail, count + 1, total - count))


@record("proportions")
class Proportions(_Chances):
    """Independent chances of success, and their differences."""

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """Each chance, and each pair's difference."""
        names = list(self.priors)
        labels = [self.group_label(k) for k in range(len(names))]
        found = {
            name: Quantity(f"{self._chance} in {label}", None, (0, 1))
            for name, label in zip(names, labels, strict=True)
        }
        for i, j in itertools.combinations(range(len(names)), 2):
            found[f"theta_diff[{i + 1},{j + 1}]"] = Quantity(
                f"difference ({labels[i]} - {labels[j]})",
                0,
                (-1, 1),
                {names[i]: 1, names[j]: -1},
                listed=len(names) <= _MOST_LISTED,
            )
        return found

    def classical(self, alternative: str, level: float) -> Classical:
        """Pearson's chi-squared test, with Yates's correction for one or two groups."""
        x, n = self.counts.counts, self.counts.totals
        k = len(x)
        if k > 2 and alternative != "two-sided":
            raise ValueError(f"alternative={alternative!r} needs one or two groups, not {k}.")
        pooled = 0.5 if k == 1 else x.sum() / n.sum()
        if pooled in (0, 1):
            raise ValueError(
                "the chi-squared test is undefined when every trial has the same outcome."
            )
        gaps = np.abs(x - n * pooled)
        correction = min(0.5, gaps[0]) if k <= 2 else 0.0
        statistic = float(np.sum((gaps - correction) ** 2 / (n * pooled * (1 - pooled))))
        df = max(k - 1, 1)
        pvalue = stats.chi2.sf(statistic, df)
        if alternative != "two-sided":
            z = math.copysign(math.sqrt(statistic), x[0] - n[0] * pooled)
            pvalue = stats.norm.sf(z if alternative == "greater" else -z)
        ends = None if k > 2 else self._interval(correction, alternative, level)
        name = "Chi-squared test of proportions" + ", with continuity correction" * (k <= 2)
        return Classical(
            name, "chi-squared", statistic, df, float(pvalue), ends, level, alternative
        )

    def _interval(self, correction: float, alternative: str, level: float) -> tuple[float, float]:
        """Wilson's interval for one chance, or Wald's for a difference, both corrected."""
        n = self.counts.totals
        share = self.counts.counts / n
        z, sides = (
            stats.norm.ppf((1 + level) / 2 if alternative == "two-sided" else level),
            np.array([-1, 1]),
        )
        if len(n) == 1:
            least, p = 0.0, np.clip(share + sides * correction / n, 0, 1)
            ends = (
                p + z**2 / (2 * n) + sides * z * np.sqrt(p * (1 - p) / n + (z / (2 * n)) ** 2)
            ) / (1 + z**2 / n)
        else:
            half = z * math.sqrt(np.sum(share * (1 - share) / n)) + correction * np.sum(1 / n)
            least, ends = -1.0, share[0] - share[1] + sides * half
        low, high = np.clip(ends, least, 1).tolist()
        return least if alternative == "less" else low, 1.0 if alternative == "greater" else high

    def describe(self) -> Description:
        """The counts and the model in words."""
        k = len(self.priors)
        tallies = [f"{self._tally(i)} in {self.group_label(i)}" for i in range(min(k, 12))]
        data = f"{self._counted}: {', '.join(tallies)}{f', and {k - 12} more groups' * (k > 12)}"
        method = f"We modelled the {data} as binomial, each group with its own chance."
        names = list(itertools.islice(self.quantities, k + (k * (k - 1) // 2 if k <= 6 else 0)))
        shown = names[:60]
        return Description(
            "Bayesian proportion test", f"Data: {data}", method, shown, names[k:] or shown
        )

    def plot(self, fit: Fit) -> "Figure":
        """Each chance, and the pairwise differences."""
        from pystanfa.views import style
        from pystanfa.views.forest_figure import plot_forest, plot_pairwise
        from pystanfa.views.posterior_figure import plot_posteriors

        k = len(self.priors)
        chances, labels = (
            [fit[name] for name in self.priors],
            [self.group_label(i) for i in range(k)],
        )
        differences = [fit[name] for name in list(self.quantities)[k:]] if k <= 6 else []
        if k == 1:
            return plot_posteriors(chances)
        if k <= 3:
            rows = [plot_posteriors(row, ncol=3, same_axis=True) for row in (chances, differences)]
            return style.stack(rows, 4.8)
        forest = plot_forest(chances, labels, self._chance[0].upper() + self._chance[1:])
        if k > 25:
            return forest
        if differences:
            pairs = [f"{a} - {b}" for a, b in itertools.combinations(labels, 2)]
            second = plot_forest(differences, pairs, "Difference")
        else:
            values = np.array([one.values.ravel() for one in chances])
            second = plot_pairwise(
                np.array([(row > values).mean(axis=1) for row in values]), labels
            )
        return style.beside([forest, second], 2.2 + 0.22 * max(len(differences), k), 9.0)
