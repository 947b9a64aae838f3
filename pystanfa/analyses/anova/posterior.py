"""The posterior of an ANOVA's effects, cell means and R^2."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import softmax

from pystanfa.analyses.anova.hypotheses import weigh_hypothesis
from pystanfa.analyses.anova.quantities import Quantity, Values, name_quantities
from pystanfa.analyses.anova.terms import find_term
from pystanfa.evidence.anova.draws import Draws, posterior_draws
from pystanfa.evidence.anova.layout import units
from pystanfa.evidence.anova.record import ModelEvidence
from pystanfa.inputs.values import listing
from pystanfa.posterior.summary import draws_frame, summarise
from pystanfa.records import Floats, Ints, record
from pystanfa.results.base import Result
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.results.posterior import Posterior
from pystanfa.views import anova_text, text

if TYPE_CHECKING:
    from plotnine import ggplot
    from xarray import DataTree

_CHAINS = 4  # No chain is run: the draws are only shaped like a Fit's.


@record("anova_posterior")
class AnovaPosterior(Result):
    """Draws from the models at `positions`, each in proportion to its posterior probability.

    Index it by name for a `Posterior`: ``"dose[0.5]"`` and ``"supp:dose[OJ,0.5]"`` are effects,
    ``"mean[OJ,0.5]"`` is a cell mean, and there are ``"mu"``, ``"sigma"`` and ``"r2"``.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> posterior = sfa.anova("len ~ supp * dose", sfa.load_example("toothgrowth")).posterior()
    >>> round(posterior["mean[OJ,1]"].median())
    22
    >>> posterior.hypothesis("dose[0.5] < dose[1] < dose[2]").prob_h1 > 0.99
    True
    """

    evidence: ModelEvidence
    positions: Ints
    sampled: Draws
    cred_mass: float

    @classmethod
    def of(
        cls,
        evidence: ModelEvidence,
        positions: Ints,
        draws: int,
        cred_mass: float,
        progress: bool | None = None,
    ) -> "AnovaPosterior":
        """Take at least `draws` draws."""
        sampled = posterior_draws(
            evidence.study.strata,
            evidence.included[positions],
            softmax(evidence.log_marginals[positions]),
            evidence.scales,
            _CHAINS * -(-draws // _CHAINS),
            evidence.seed,
            progress,
        )
        return cls(evidence, positions, sampled, cred_mass)

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """What each name stands for."""
        return name_quantities(self.evidence.study)

    @cached_property
    def values(self) -> Values:
        """Evaluates quantities on the draws."""
        study = self.evidence.study
        return Values(study, self.sampled, *units(study.layout.y))

    @cached_property
    def _held(self) -> list[int]:
        """The terms that some model here holds."""
        return [int(i) for i in np.flatnonzero(self.evidence.included[self.positions].any(axis=0))]

    @property
    def parameters(self) -> list[str]:
        """The names in `summary` and `draws`."""
        return [name for name, one in self.quantities.items() if one.term in (None, *self._held)]

    @property
    def n_draws(self) -> int:
        """The number of draws."""
        return len(self.sampled.sigma)

    @staticmethod
    def by_chain(draws: Floats) -> Floats:
        """One quantity's draws in the shape of a fit's."""
        return draws.reshape(_CHAINS, -1)

    def __iter__(self) -> Iterator[str]:
        return iter(self.parameters)

    def __contains__(self, name: object) -> bool:
        return name in self.quantities

    def __getitem__(self, name: str) -> Posterior:
        if name not in self.quantities:
            known = listing(self.parameters, 40)
            raise KeyError(f"this posterior has no parameter {name!r}. It has {known}.")
        one = self.quantities[name]
        return Posterior(
            self.by_chain(self.values.of(one)),
            name=name,
            label=one.label,
            cred_mass=self.cred_mass,
            comp=None if one.term is None else 0.0,
            bounds=one.bounds,
        )

    @property
    def draws(self) -> pd.DataFrame:
        """A column for each parameter, indexed by chain and draw."""
        return draws_frame({name: self[name].values for name in self})

    def summary(self) -> pd.DataFrame:
        """Estimates and intervals by parameter, unrounded, with the columns of `Fit.summary`."""
        return summarise(self[name] for name in self)

    def to_arviz(self) -> "DataTree":
        """The draws as ArviZ's DataTree."""
        from arviz_base import from_dict

        tree: DataTree = from_dict({"posterior": {name: self[name].values for name in self}})
        return tree

    def hypothesis(self, hypothesis: str) -> BayesFactor:
        """The Bayes factor of an order such as "a[1] < a[2] < a[3]", or a contrast "a[1] = a[2]".

        An inequality is H1, against its complement. An equality is H0, against the models in
        which it need not hold. The text is parsed, never run.
        """
        return weigh_hypothesis(self, hypothesis)

    def _page(self) -> text.Page:
        return anova_text.posterior_page(
            self.evidence, self.positions, self.parameters, self.__getitem__
        )

    def report(self) -> str:
        """The main effects and R^2 as a paragraph for a paper."""
        degree = self.evidence.study.layout.terms.sum(axis=1)
        shown = [
            self[name]
            for name in self
            if (one := self.quantities[name]).bounds == (0, 1)
            or (one.term is not None and degree[one.term] == 1)
        ]
        return anova_text.posterior_report(self.evidence, self.positions, self.n_draws, shown)

    def plot(self, terms: str | Iterable[str] | None = None) -> "ggplot":
        """The posteriors of the effects of `terms`: by default, of as many terms as fit a page."""
        from pystanfa.views.anova_effects import Row, plot_effects

        study, chosen = self.evidence.study, self._held
        if terms is not None:
            chosen = [find_term(study, t) for t in ([terms] if isinstance(terms, str) else terms)]
        if not chosen:
            raise ValueError("there are no effects to plot. Try posterior['mu'].plot().")
        rows = [
            Row(one.term, one.cell, name)
            for name, one in self.quantities.items()
            if one.term is not None and one.term in chosen
        ]
        return plot_effects(self.evidence, self.positions, rows, self.__getitem__)
