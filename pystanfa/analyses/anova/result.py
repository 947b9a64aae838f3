"""The result of an ANOVA."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pystanfa.analyses.anova import tables
from pystanfa.analyses.anova.posterior import AnovaPosterior
from pystanfa.analyses.anova.terms import find_factor, find_model
from pystanfa.evidence.anova.groups import unit_means
from pystanfa.evidence.anova.record import ModelEvidence
from pystanfa.inputs import options
from pystanfa.priors import Cauchy
from pystanfa.records import record
from pystanfa.results.base import Result
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.views import anova_text, text

if TYPE_CHECKING:
    from plotnine import ggplot

LEAST_SCALE, MOST_SCALE = 1e-3, 1e3
_T_SCALE = math.sqrt(2) / 2
_SCALE_STEPS = 2.0 ** np.array([-2, -1, -0.5, 0, 0.5, 1, 2])
_MOST_POSTERIOR_NUMBERS = 10**8


@record("anova")
class Anova(Result, ModelEvidence):
    """The evidence for each model of an ANOVA, and every view of it. `sfa.anova` makes one.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> teeth = sfa.anova("len ~ supp * dose", sfa.load_example("toothgrowth"))
    >>> teeth.effects(matched=True).bf_incl[["supp", "supp:dose"]].round(1).to_dict()
    {'supp': 57.7, 'supp:dose': 2.7}
    """

    @property
    def models(self) -> pd.DataFrame:
        """By model, best first: probabilities, `bf_m`, and `bf10` against the best with its error.

        `bf_m` is a model's posterior odds over its prior odds. Beyond a float's range a Bayes
        factor is `inf` or 0, while `log_bf_m` and `log_bf10` stay exact.
        """
        return tables.model_table(self)

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self.study.n_dropped

    @property
    def notes(self) -> list[str]:
        """What was decided for you. Printing shows these too."""
        return anova_text.notes(self)

    def bf(self, model: str, against: str | None = None) -> BayesFactor:
        """The Bayes factor of one model against another, by default the null.

        A model is a formula's right-hand side, such as "dose * supp", or a label from `models`.
        """
        first, second = (find_model(self.study, self.included, one) for one in (model, against))
        logs, errors = self.against(second)
        return BayesFactor(
            log=float(logs[first]),
            error=float(errors[first]),
            method=self.method,
            h1=anova_text.model_phrase(self, first),
            h0=anova_text.model_phrase(self, second),
            models=(self.identity([first]), self.identity([second])),
            data_id=self.study.data_id,
        )

    def effects(self, matched: bool = False) -> pd.DataFrame:
        """By term: the Bayes factor of the models that hold it against those that do not.

        With `matched`, only pairs of models count that differ in that term alone.
        """
        return tables.effects_table(self, options.check_flag("matched", matched))

    def summary(self) -> pd.DataFrame:
        """The table of `effects`, which is also what `sfa.batch` collects."""
        return self.effects()

    def post_hoc(self, factor: str, scale: float = _T_SCALE) -> pd.DataFrame:
        """Default t tests of each pair of a factor's levels, with prior odds ``2^(2/k) - 1``.

        Those odds make it as likely as not that all k levels are equal, so read `posterior_odds`
        for the corrected result. The effect size has a Cauchy prior with this `scale`.
        """
        prior = Cauchy(0, options.check_number("scale", scale, 0))
        return tables.post_hoc_table(self.study, find_factor(self.study, "factor", factor), prior)

    def posterior(
        self,
        model: str | None = None,
        *,
        draws: int = 10_000,
        cred_mass: float = 0.95,
        progress: bool | None = None,
    ) -> AnovaPosterior:
        """The effects, cell means and R^2: averaged over all models, or within one `model`."""
        most = _MOST_POSTERIOR_NUMBERS // (len(self.study.layout.owners) + 1)
        draws = options.check_integer("draws", draws, 40, min(most, options.MOST_DRAWS))
        positions = np.arange(len(self.included))
        if model is not None:
            positions = positions[[find_model(self.study, self.included, model)]]
        return AnovaPosterior.of(
            self, positions, draws, options.check_mass("cred_mass", cred_mass), progress
        )

    def robustness(
        self,
        model: str | None = None,
        against: str | None = None,
        *,
        scales: Iterable[float] | None = None,
        matched: bool = False,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """By the fixed effects' `scale`: a model's Bayes factor, the best model, and inclusion.

        The default is the best model against the null, at a quarter to four times the scale that
        was used. The covariates' scale changes in proportion.
        """
        if scales is None:
            scales = np.clip(self.scales.fixed * _SCALE_STEPS, LEAST_SCALE, MOST_SCALE)
        if not isinstance(scales, Iterable) or not (scales := list(scales)):
            raise ValueError(f"scales must be a list of one or more numbers, not {scales!r}.")
        checked = [
            options.check_number("scales", r, LEAST_SCALE, MOST_SCALE, ends=True) for r in scales
        ]
        first = self.ranking[0] if model is None else find_model(self.study, self.included, model)
        if model is None and against is None and first == 0:
            first = self.ranking[1]
        second = find_model(self.study, self.included, against)
        matched = options.check_flag("matched", matched)
        return tables.robustness_table(self, sorted(set(checked)), first, second, matched, progress)

    def descriptives(self, *factors: str, cred_mass: float = 0.95) -> pd.DataFrame:
        """By cell of `factors`, or of all: `n`, `mean`, `sd`, and the mean's credible interval.

        These rest on each cell's own data. A subject counts once in a cell, with its mean.
        """
        study = self.study
        chosen = self._factors(factors or study.names(study.layout.n_levels > 0), "each name")
        table = tables.descriptives_table(study, chosen, options.check_mass("cred_mass", cred_mass))
        labels = {
            study.predictors[f]: np.array(study.levels[f])[table.index.get_level_values(i)]
            for i, f in enumerate(chosen)
        }
        return table.set_axis(pd.DataFrame(labels).set_index(list(labels)).index)

    def _factors(self, names: Iterable[str], argument: str) -> list[int]:
        chosen = [find_factor(self.study, argument, name) for name in names]
        if not chosen or len(set(chosen)) < len(chosen):
            raise ValueError(f"descriptives need one or more different factors, not {names!r}.")
        return chosen

    def _page(self) -> text.Page:
        return anova_text.page(self)

    def report(self) -> str:
        """A methods-and-results paragraph: design, priors, the best model and each term."""
        return anova_text.report(self)

    def plot(self, terms: str | Iterable[str] | None = None) -> "ggplot":
        """The effects' model-averaged posteriors, with each term's inclusion Bayes factor."""
        return self.posterior().plot(terms)

    def plot_descriptives(
        self, x: str, lines: str | None = None, subjects: bool = False, *, cred_mass: float = 0.95
    ) -> "ggplot":
        """Means with credible intervals by `x`; with `lines`, an interaction plot.

        `subjects` adds each subject's means, or each observation where there are no subjects.
        """
        from pystanfa.views.anova_means import plot_means

        study, mass = self.study, options.check_mass("cred_mass", cred_mass)
        chosen = self._factors([x] if lines is None else [x, lines], "each of x and lines")
        shown = options.check_flag("subjects", subjects)
        each = unit_means(study.layout, study.layout.y, chosen) if shown else None
        return plot_means(study, chosen, tables.descriptives_table(study, chosen, mass), each, mass)

    def plot_robustness(self, *, matched: bool = False) -> "ggplot":
        """Each term's inclusion Bayes factor along the prior's scale."""
        from pystanfa.views.anova_robustness import plot_inclusion

        table = self.robustness(matched=matched)
        logs = table.filter(like="log_bf_incl[").to_numpy(dtype=float)
        return plot_inclusion(self, table["scale"].to_numpy(), logs, matched)
