"""A fitted model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from pystanfa.engine import programs
from pystanfa.engine.cmdstan import stan_version
from pystanfa.engine.density import Density
from pystanfa.inputs import options
from pystanfa.posterior.diagnostics import Diagnostics, diagnose
from pystanfa.posterior.draws import spaced
from pystanfa.posterior.summary import draws_frame, summarise
from pystanfa.priors import Point, Prior
from pystanfa.records import Floats, __version__, record
from pystanfa.results.base import Result
from pystanfa.results.classical import Classical
from pystanfa.results.marginal import MarginalLikelihood, bridged_marginal, exact_marginal
from pystanfa.results.model import Model
from pystanfa.results.posterior import Posterior
from pystanfa.results.predictive_check import PredictiveCheck
from pystanfa.results.sampling import LEAST_ESS, sample_model
from pystanfa.storage.cache import Folder, cached
from pystanfa.views import fit_text, text

if TYPE_CHECKING:
    from xarray import DataTree

    from pystanfa.results.bayes_factor import BayesFactor
    from pystanfa.views.style import Figure

SamplePrior: TypeAlias = bool | Literal["only"]


@record("fit")
class Fit(Result):
    """Draws from a model's posterior, or from its prior, with every view of them.

    Print it for the estimates, and index it by a parameter's name for that `Posterior`.
    """

    model: Model
    sampled: dict[str, Floats]
    unconstrained: Floats
    cred_mass: float
    seed: int
    prior_only: bool
    versions: dict[str, str]
    prior_fit: "Fit | None" = None

    # Numbers

    def __getitem__(self, name: str) -> Posterior:
        if name not in self._posteriors:
            if name not in self.model.quantities:
                known = ", ".join(self.parameters[:40]) + ", ..." * (len(self.parameters) > 40)
                raise KeyError(f"this fit has no parameter {name!r}. It has {known}.")
            self._posteriors[name] = self._posterior(name)
        return self._posteriors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.parameters)

    def __contains__(self, name: object) -> bool:
        return name in self.model.quantities

    def _posterior(self, name: str) -> Posterior:
        about = self.model.quantities[name]
        prior = self.model.marginal_priors.get(name)
        is_cut = prior is not None and not isinstance(prior, Point)
        return Posterior(
            self.model.evaluate(name, self.sampled),
            name=name,
            label=about.label,
            cred_mass=self.cred_mass,
            comp=about.comp,
            bounds=prior.support if prior and is_cut else about.bounds,
        )

    @cached_property
    def _posteriors(self) -> dict[str, Posterior]:
        return {}

    @cached_property
    def _diagnostics(self) -> dict[str, Diagnostics]:
        return {}

    def _diagnose(self, names: Sequence[str]) -> dict[str, Diagnostics]:
        for name in set(names) - set(self._diagnostics):
            self._diagnostics[name] = diagnose(self.model.evaluate(name, self.sampled))
        return {name: self._diagnostics[name] for name in names}

    @property
    def parameters(self) -> list[str]:
        """The names in `summary` and `draws`."""
        return [name for name, about in self.model.quantities.items() if about.listed]

    @property
    def priors(self) -> dict[str, Prior]:
        """The priors in force, by parameter and in your units."""
        return dict(self.model.priors)

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self.model.n_dropped

    @property
    def n_draws(self) -> int:
        """The number of draws over all chains."""
        return int(np.prod(self.unconstrained.shape[:2]))

    @property
    def notes(self) -> list[str]:
        """What was decided for you. Printing shows these too."""
        few = f"Only {self.n_draws} draws were kept, so the interval ends are rough."
        notes = [*text.dropped_note(self.n_dropped), *self.model.notes]
        return notes + [few] * (self.n_draws < 2 * LEAST_ESS)

    @property
    def draws(self) -> pd.DataFrame:
        """A column for each parameter, indexed by chain and draw."""
        return draws_frame(self._listed_draws())

    def _listed_draws(self) -> dict[str, Floats]:
        return {name: self.model.evaluate(name, self.sampled) for name in self.parameters}

    def summary(self) -> pd.DataFrame:
        """Estimates, intervals and diagnostics by parameter, unrounded."""
        return summarise(map(self._posterior, self.parameters), self._diagnose(self.parameters))

    def to_arviz(self) -> "DataTree":
        """The draws and the data as ArviZ's DataTree."""
        from arviz_base import from_dict

        groups = {
            "prior" if self.prior_only else "posterior": self._listed_draws(),
            "observed_data": {"y": self.model.observed()},
        }
        if self.prior_fit:
            groups["prior"] = self.prior_fit._listed_draws()
        # A DataTree reads a slash in a name as a path.
        safe = {
            g: {n.replace("/", "\N{DIVISION SLASH}"): v for n, v in d.items()}
            for g, d in groups.items()
        }
        tree: DataTree = from_dict(safe)
        return tree

    def _arviz_groups(self) -> "DataTree":
        return Fit.to_arviz(self)

    def classical(self, alternative: options.Alternative = "two-sided") -> Classical:
        """The frequentist twin, with R's defaults and an interval at the level `cred_mass`."""
        options.check_alternative(alternative)
        return self.model.classical(alternative, self.cred_mass)

    @cached_property
    def prior(self) -> "Fit":
        """The same program run with its likelihood off."""
        if self.prior_only or self.prior_fit:
            return self.prior_fit or self
        return self._of(self.model, Run(self.cred_mass, self.n_draws, self.seed), prior_only=True)

    # Prediction

    def rng(self) -> np.random.Generator:
        """The generator for whatever is simulated from this fit: the same stream each time."""
        return np.random.default_rng([self.seed, 1])

    def predictive(self) -> pd.DataFrame:
        """For each draw, a new observation or a replicated count: a column for each group."""
        return draws_frame(self.model.predictive(self.sampled, self.rng()))

    def spaced_draws(self, count: int) -> list[dict[str, float]]:
        """`count` draws of the sampled parameters, spread evenly over the chains."""
        rows = spaced(self.n_draws, count)
        columns = [values.ravel()[rows].tolist() for values in self.sampled.values()]
        return [dict(zip(self.sampled, row, strict=True)) for row in zip(*columns, strict=True)]

    def replicates(self, count: int) -> Iterator[Floats]:
        """`count` data sets simulated from the fit, one at a time, each shaped like the data."""
        rng = self.rng()
        return (self.model.replicate(draw, rng) for draw in self.spaced_draws(count))

    def ppc(
        self, statistic: Callable[[Floats], Any], replicates: int | None = None
    ) -> PredictiveCheck:
        """Compare a statistic of the data with its values on replicated data.

        `statistic` gets the outcome as one array: the groups one after the other, the pairs as
        rows, or the counts. The default is 4,000 replicates, and fewer (down to 200) on large data.
        """
        observed = self.model.observed()
        if replicates is None:
            replicates = min(max(20_000_000 // observed.size, 200), 4000)
        count = options.check_integer("replicates", replicates, 10, options.MOST_DRAWS)
        return PredictiveCheck.of(statistic, observed.copy(), self.replicates(count))

    # Evidence

    def hypothesis(
        self, hypothesis: str, method: Literal["auto", "savage-dickey", "bridge"] = "auto"
    ) -> "BayesFactor":
        """The Bayes factor of a hypothesis such as "theta = 0.5", "a < b < c" or "a - b > 0.1".

        An equality is H0, against the fitted model. An inequality is H1, against its complement.
        The text is parsed, never run.
        """
        from pystanfa.results.hypotheses import weigh_hypothesis

        return weigh_hypothesis(self, hypothesis, method)

    def marginal_likelihood(self, method: Literal["auto", "bridge"] = "auto") -> MarginalLikelihood:
        """The probability of the data under the model: exact where it can be, else by bridge."""
        options.check_choice("method", method, ("auto", "bridge"))
        if self.prior_only:
            raise ValueError("a run of the prior alone has no marginal likelihood. Fit the data.")
        return (method == "auto" and exact_marginal(self.model)) or self._bridged

    @cached_property
    def _bridged(self) -> MarginalLikelihood:
        return bridged_marginal(*self.unconstrained_posterior(), self.rng())

    def unconstrained_posterior(self) -> tuple[Model, Floats]:
        """The model, with draws of its program's vector `u` by chain and iteration."""
        density = Density(self.model.problem(False))
        some = self.unconstrained[:, 0]
        if some.shape[-1] == density.size:
            found = self.model.parameters(density.constrain(some), False)
            stored = {name: self.sampled[name] for name in found}
            if all(
                np.allclose(found[n], v[:, 0], 1e-14, 1e-6 * v.std()) for n, v in stored.items()
            ):
                return self.model, self.unconstrained
        # The release that saved this fit gave `u` another meaning.
        fresh = sample_model(self.model, self.n_draws, self.seed)
        return fresh.model, fresh.u

    # Words

    def model_code(self) -> str:
        """The Stan program, with its includes expanded."""
        return programs.source(self.model.problem(self.prior_only).program)

    def _page(self) -> text.Page:
        about = self.model.describe()
        return text.Page(
            about.title + " (prior only)" * self.prior_only,
            [
                about.data,
                text.estimates_table([self[name] for name in about.shown]),
                "\n".join(text.sides_sentence(self[name]) for name in about.headline).strip(),
                text.notes_block(self.notes),
            ],
        )

    def report(self) -> str:
        """A methods-and-results paragraph: model, priors, estimates, diagnostics and versions."""
        about = self.model.describe()
        sentences = [
            about.method,
            *self.notes,
            fit_text.priors_sentence(self.priors),
            fit_text.sampling_sentence(
                self.n_draws, self.versions, self._diagnose(list(self.sampled))
            ),
            *(fit_text.estimate_sentence(self[name], self.prior_only) for name in about.headline),
        ]
        return " ".join(sentences)

    # Figures

    def plot(self) -> "Figure":
        """The analysis at a glance."""
        from pystanfa.views.posterior_figure import plot_posteriors

        if self.prior_only:
            return plot_posteriors(self._chosen(None))
        return self.model.plot(self)

    def plot_predictive(self) -> "Figure":
        """The data against data replicated from the fit."""
        return self.model.plot_predictive(self)

    def plot_diagnostics(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """Trace, ranks and density by chain, for `parameters` or the first 8 sampled ones."""
        from pystanfa.views.diagnostics_figure import plot_diagnostics

        chosen = self._chosen(parameters)
        return plot_diagnostics(chosen, self._diagnose([one.name for one in chosen]))

    def plot_prior(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """Prior and posterior together, with the likelihood where one parameter has it alone."""
        from pystanfa.results.prior_plots import plot_updating

        return plot_updating(self, self._chosen(parameters))

    def _chosen(self, parameters: str | Sequence[str] | None) -> list[Posterior]:
        if parameters is None:
            listed = [name for name in self.parameters if not self.model.quantities[name].inputs]
            shown = [n for n in listed if n in self.sampled or n in self.model.priors]
            parameters = shown[:8]
        return [
            self[name] for name in ([parameters] if isinstance(parameters, str) else parameters)
        ]

    @classmethod
    def _of(cls, model: Model, run: "Run", prior_only: bool) -> Self:
        found = sample_model(model, run.draws, run.seed, prior_only, run.progress)
        versions = {"pystanfa": __version__, "Stan": stan_version(found.program)}
        fit = cls(
            found.model, found.parameters, found.u, run.cred_mass, run.seed, prior_only, versions
        )
        fit._diagnostics.update(found.diagnostics)
        return fit


@dataclass
class Run:
    """The options that every sampled analysis takes, checked."""

    cred_mass: float = 0.95
    draws: int = 10_000
    seed: int = options.DEFAULT_SEED
    sample_prior: SamplePrior = False
    cache: Folder = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        self.cred_mass = options.check_mass("cred_mass", self.cred_mass)
        self.draws = options.check_integer("draws", self.draws, 40, options.MOST_DRAWS)
        self.seed = options.check_seed(self.seed)
        options.check_choice("sample_prior", self.sample_prior, (False, True, "only"))
        options.check_choice("progress", self.progress, (None, True, False))


F = TypeVar("F", bound=Fit)


def fit_model(model: Model, run: Run, kind: type[F] = Fit) -> F:  # type: ignore[assignment]
    """Sample `model` as `run` asks, or fetch that result from its cache."""

    def compute() -> F:
        prior = kind._of(model, run, prior_only=True) if run.sample_prior else None
        if prior and run.sample_prior == "only":
            return prior
        fit = kind._of(model, run, prior_only=False)
        return replace(fit, prior_fit=prior) if prior else fit

    key = (model, run.cred_mass, run.draws, run.seed, run.sample_prior)
    return cached(run.cache, key, compute)
