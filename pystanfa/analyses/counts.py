"""What the binomial and Poisson models share: independent groups, each with one parameter."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pystanfa.engine.prior_rows import Guess, place, rival_starts
from pystanfa.engine.programs import Problem
from pystanfa.evidence.univariate import Univariate
from pystanfa.inputs.counts import Counts
from pystanfa.inputs.options import assign_priors, check_prior
from pystanfa.posterior.distribution import Distribution
from pystanfa.priors import Prior
from pystanfa.records import Floats, fingerprint, record
from pystanfa.results.fit import Fit
from pystanfa.results.model import Model

if TYPE_CHECKING:
    from pystanfa.views.style import Figure


def count_priors(
    given: object, default: Prior, stem: str, names: Sequence[str], high: float
) -> tuple[dict[str, Prior], tuple[str, ...]]:
    """The priors in force, and the names that kept the default. One prior sets every group's."""
    if given is not None and not isinstance(given, Mapping):
        given = {stem: check_prior("prior", given)}
    chosen = assign_priors(given, {**{name: [name] for name in names}, stem: names})
    cut = {prior: prior.truncated(0, high, stem) for prior in {default, *chosen.values()}}
    priors = {name: cut[chosen.get(name, default)] for name in names}
    return priors, tuple(name for name in names if name not in chosen)


@record("count_model")
class CountModel(Model):
    """A count for each group, with a parameter for each in the order of `priors`."""

    counts: Counts

    is_binomial: ClassVar[bool]

    @abstractmethod
    def law(self, total: Floats | float, value: Floats) -> tuple[Any, tuple[Any, ...]]:
        """SciPy's family for a count out of `total` at a parameter value, and its arguments."""

    @abstractmethod
    def guess(self, count: float, total: float) -> Guess:
        """Roughly where one group's count puts its parameter."""

    @abstractmethod
    def log_likelihood(self, count: float, total: float, value: Floats) -> Floats:
        """The log probability of one group's count."""

    @abstractmethod
    def conjugate(self, prior: Prior, count: float, total: float) -> Prior | None:
        """One group's posterior before truncation, where its prior has a closed form."""

    @property
    def _groups(self) -> list[tuple[str, float, float]]:
        return list(
            zip(self.priors, self.counts.counts.tolist(), self.counts.totals.tolist(), strict=True)
        )

    def problem(self, prior_only: bool) -> Problem:
        """The data for counts.stan."""
        placed = [
            place(self.priors[name], None)
            if prior_only
            else place(self.priors[name], self.guess(count, total), knee=2 / total)
            for name, count, total in self._groups
        ]
        data = {
            "K": len(placed),
            "count": self.counts.counts,
            "total": self.counts.totals,
            "is_binomial": int(self.is_binomial),
            "priors": [one.row for one in placed],
            "prior_only": int(prior_only),
        }
        if len(placed) > 20:
            return Problem("counts", data, "large")
        is_skewed = prior_only or self.counts.counts.min() < (0 if self.is_binomial else 3)
        return Problem("counts", data, "skewed" if is_skewed else "smooth", rival_starts(placed))

    def parameters(self, stan: Mapping[str, Floats], prior_only: bool) -> dict[str, Floats]:
        """Each group's chance or rate."""
        return {name: stan["theta"][..., k].copy() for k, name in enumerate(self.priors)}

    @cached_property
    def exact_posteriors(self) -> dict[str, Univariate]:
        """Each group's posterior."""
        return {
            name: Univariate(
                self.priors[name],
                partial(self.log_likelihood, count, total),
                count / total,
                self.conjugate(self.priors[name], count, total),
            )
            for name, count, total in self._groups
        }

    @property
    def data_id(self) -> str:
        """A fingerprint of the counts and their totals."""
        return fingerprint(self.counts.counts, self.counts.totals)

    @property
    def n_dropped(self) -> int:
        """The number of rows left out."""
        return self.counts.n_dropped

    def observed(self) -> Floats:
        """The count of each group."""
        return self.counts.counts.copy()

    def _simulate(self, total: Floats | float, value: Floats, rng: np.random.Generator) -> Floats:
        # SciPy's `rvs` would spend most of its time on its arguments.
        generate: Any = rng.binomial if self.is_binomial else rng.poisson
        return np.asarray(generate(*self.law(total, value)[1]), dtype=float)

    def replicate(self, draw: Mapping[str, float], rng: np.random.Generator) -> Floats:
        """A simulated count for each group."""
        return self._simulate(
            self.counts.totals, np.array([draw[name] for name in self.priors]), rng
        )

    def predictive(
        self, sampled: Mapping[str, Floats], rng: np.random.Generator
    ) -> dict[str, Floats]:
        """A replicated count for each group."""
        groups = zip(self.counts.names, self._groups, strict=True)
        return {
            label: self._simulate(total, sampled[name], rng) for label, (name, _, total) in groups
        }

    def group_label(self, k: int) -> str:
        """A group's name, or "group 2" where it has only a number."""
        name = self.counts.names[k]
        return f"group {name}" if name.isdigit() else name

    def plot_predictive(self, fit: Fit) -> "Figure":
        """The chance of each count, with the observed one marked."""
        from pystanfa.views.count_figure import plot_counts
        from pystanfa.views.forest_figure import plot_forest

        axis = "Successes" if self.is_binomial else "Events"
        many = len(self.priors) > 1
        labels = [self.group_label(k) if many else "" for k in range(len(self.priors))]
        new = zip(self.predictive(fit.sampled, fit.rng()).values(), labels, strict=True)
        replicated = [
            Distribution(values, label=label, cred_mass=fit.cred_mass) for values, label in new
        ]
        if len(labels) > 8:
            return plot_forest(
                replicated, labels, f"{axis}, replicated and observed (×)", self.counts.counts
            )

        def cdf(k: int, edges: Floats) -> Floats:
            name, _, total = self._groups[k]
            # Evenly spaced quantiles of the parameter make the average smooth.
            family, arguments = self.law(
                total, fit[name].quantile((np.arange(2000) + 0.5) / 2000)[:, None]
            )
            return np.asarray(family.cdf(edges, *arguments).mean(axis=0))

        kind = "Prior" if fit.prior_only else "Posterior"
        return plot_counts(
            replicated, cdf, self.counts.counts, axis, f"{kind} predictive probability"
        )
