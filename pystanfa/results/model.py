"""What an analysis tells the shared code about its model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from pystanfa.engine.programs import Problem
from pystanfa.evidence.univariate import Univariate
from pystanfa.priors import Point, Prior
from pystanfa.records import Floats, record
from pystanfa.results.classical import Classical

if TYPE_CHECKING:
    from pystanfa.results.fit import Fit
    from pystanfa.views.style import Figure


@dataclass(frozen=True)
class Quantity:
    """A parameter that users can name: sampled, or derived from the sampled ones.

    A derived one is the linear combination `terms`, or else `formula` applied to `inputs`.
    `label` completes "the ...". `comp` is the value that it is compared with. One that is not
    `listed` stays out of `summary` and `draws`, but is there by name.
    """

    label: str = ""
    comp: float | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    terms: Mapping[str, float] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    formula: Callable[..., Floats] | None = None
    listed: bool = True


@dataclass(frozen=True)
class Description:
    """A model in words.

    `data` is printed under the `title`, and `method` opens the report. `shown` are the
    parameters to print; the `headline` ones also get a sentence, and are reported.
    """

    title: str
    data: str
    method: str
    shown: Sequence[str]
    headline: Sequence[str]


@record("model")
class Model(ABC):
    """An analysis with its data: all that `Fit` knows of it.

    `priors` are those in force. `vague` names the ones that are defaults too wide for a Bayes
    factor. `notes` say what was decided for the user.
    """

    priors: dict[str, Prior] = field(kw_only=True)
    vague: tuple[str, ...] = field(default=(), kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    prior_advice: ClassVar[str] = "Give a prior that says what you expect, with priors=."
    """What to do where a vague prior rules a Bayes factor out."""

    # Sampling

    @abstractmethod
    def problem(self, prior_only: bool) -> Problem:
        """The Stan program with its data. Its log density is in the user's units."""

    @abstractmethod
    def parameters(self, stan: Mapping[str, Floats], prior_only: bool) -> dict[str, Floats]:
        """The sampled parameters in the user's units, from the program's transformed parameters.

        The arrays have any leading axes, for draws.
        """

    def recentred(self, mode: Mapping[str, Floats]) -> Self | None:
        """The model standardised around its posterior's `mode`, if its own guess was far off."""
        return None

    def refined(self, parameters: Mapping[str, Floats]) -> Self | None:
        """A more exact model, if this one's fast path is off at these few parameter values.

        Its `u` means the same.
        """
        return None

    @property
    @abstractmethod
    def quantities(self) -> Mapping[str, Quantity]:
        """Every sampled and derived parameter, in the summary's order."""

    def evaluate(self, name: str, sampled: Mapping[str, Floats]) -> Floats:
        """The values of any quantity, from those of the sampled parameters."""
        quantity = self.quantities[name]
        if quantity.formula:
            return quantity.formula(*(self.evaluate(each, sampled) for each in quantity.inputs))
        if quantity.terms:
            parts = [w * self.evaluate(each, sampled) for each, w in quantity.terms.items()]
            return sum(parts[1:], parts[0])
        return sampled[name]

    def sources(self, name: str) -> list[str]:
        """The sampled parameters that a quantity depends on."""
        parts = [*self.quantities[name].terms, *self.quantities[name].inputs]
        return list(dict.fromkeys(s for part in parts for s in self.sources(part))) or [name]

    # Evidence

    @property
    @abstractmethod
    def data_id(self) -> str:
        """A fingerprint of the outcome, equal for fits whose likelihoods can be compared."""

    @property
    def name(self) -> str:
        """A few words that tell this model from others of the same data, priors aside."""
        return self.describe().title

    @property
    def identity(self) -> str:
        """Text that is equal for the same model under the same priors."""
        return f"{self.describe().method} {self.priors}"

    @property
    def marginal_priors(self) -> Mapping[str, Prior]:
        """The independent prior of each sampled parameter, under its name in `vague`."""
        return self.priors

    @property
    def origins(self) -> Mapping[str, float]:
        """Where the user's null puts parameters with vague priors, if not at 0."""
        return {}

    def fixed(self, name: str, value: float) -> Self | None:
        """This model with one sampled parameter fixed, or None where its program cannot do so."""
        return replace(self, priors={**self.priors, name: Point(value)})

    @property
    def exact_posteriors(self) -> Mapping[str, Univariate]:
        """Each sampled parameter's posterior, where they are independent and known exactly."""
        return {}

    # Data and views

    @property
    @abstractmethod
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""

    @abstractmethod
    def observed(self) -> Floats:
        """The outcome, as a statistic in `Fit.ppc` gets it."""

    @abstractmethod
    def replicate(self, draw: Mapping[str, float], rng: np.random.Generator) -> Floats:
        """Data shaped like `observed`, simulated from one draw of the sampled parameters."""

    @abstractmethod
    def predictive(
        self, sampled: Mapping[str, Floats], rng: np.random.Generator
    ) -> dict[str, Floats]:
        """A new observation of each group or variable, for each draw."""

    @abstractmethod
    def classical(self, alternative: str, level: float) -> Classical:
        """The frequentist twin, with a confidence interval at `level`."""

    @abstractmethod
    def describe(self) -> Description:
        """The data and the model in words."""

    @abstractmethod
    def plot(self, fit: "Fit") -> "Figure":
        """The analysis at a glance."""

    @abstractmethod
    def plot_predictive(self, fit: "Fit") -> "Figure":
        """The data against replicated data."""
