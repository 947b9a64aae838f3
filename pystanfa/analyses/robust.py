"""What the t test and the correlation share: BEST's priors, and the Student t's fast path."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from scipy import special

from pystanfa.engine.nodes import TOLERANCE
from pystanfa.engine.prior_rows import Guess, Placed, place
from pystanfa.inputs.options import assign_priors, check_choice
from pystanfa.inputs.samples import ROUNDING
from pystanfa.posterior.distribution import MAD_TO_SD
from pystanfa.priors import Exponential, Normal, Point, Prior, Uniform
from pystanfa.records import Floats, record
from pystanfa.results.model import Model, Quantity
from pystanfa.views.curves import Curves

Likelihood: TypeAlias = Literal["auto", "student", "normal"]

NU_PRIOR = Exponential(1 / 29, lower=1)
NU = Quantity("normality (degrees of freedom)", bounds=(1, math.inf))

NU_KNEE = 120.0
POSITIVE = (0.0, math.inf)


class Spread(NamedTuple):
    """A variable's median and MAD scale (its SD where that is 0), and its mean and SD."""

    median: float
    mad: float
    mean: float
    sd: float

    @classmethod
    def of(cls, values: Floats, rounding: float = 0.0) -> Self:
        """The spread of `values`. A MAD within the `rounding` of values of that size is 0."""
        median = float(np.median(values))
        centred = values - median
        mad, sd = MAD_TO_SD * float(np.median(np.abs(centred))), float(centred.std(ddof=1))
        is_zero = mad <= 2 * ROUNDING * max(rounding, abs(median))
        return cls(median, sd if is_zero else mad, median + float(centred.mean()), sd)

    def priors(self, mu: str, sigma: str) -> dict[str, Prior]:
        """BEST's vague priors. The SD keeps an outlier away from their ceiling."""
        wide = 1000 * max(self.mad, self.sd)
        return {mu: Normal(self.median, wide), sigma: Uniform(self.mad / 1000, wide)}


def choose_likelihood(likelihood: str, hazard: str) -> tuple[bool, tuple[str, ...]]:
    """Whether to use Student's t, and the note on that. `hazard` names any heavy ties."""
    check_choice("likelihood", likelihood, ("auto", "student", "normal"))
    if not hazard or likelihood == "normal":
        return likelihood != "normal", ()
    if likelihood == "student":
        return True, (f"{hazard}, so the Student t likelihood may have collapsed onto them.",)
    return False, (
        f"{hazard}. A Student t would collapse there, so the normal likelihood was used.",
    )


def settle_priors(
    defaults: Mapping[str, Prior],
    given: object,
    classes: Mapping[str, Sequence[str]],
    likelihood: str,
    robust: bool,
) -> tuple[dict[str, Prior], tuple[str, ...]]:
    """The priors in force, each cut to its parameter's support, and the names of the vague ones."""
    keys = {name: [name] for name in defaults if name != "nu" or likelihood != "normal"}
    chosen = assign_priors(given, {**keys, **classes})
    priors = {name: prior for name, prior in defaults.items() if name != "nu" or robust}
    for name in priors.keys() & chosen.keys():
        default = POSITIVE if "sigma" in name else (-math.inf, math.inf)
        support = {"nu": NU.bounds, "rho": (-1, 1)}.get(name, default)
        priors[name] = prior = chosen[name].truncated(*support, name=name)
        if isinstance(prior, Point) and name != "nu" and prior.value in support:
            raise ValueError(
                f"{name} cannot be fixed at {prior.value:g}: the data would have no spread."
            )
    return priors, tuple(n for n in priors if n not in chosen and n not in ("nu", "rho"))


@record("robust_model")
class RobustModel(Model):
    """A model with a Student t likelihood, or else a normal one. `level` sets its nodes."""

    robust: bool = field(kw_only=True)
    level: int = field(default=0, kw_only=True)

    @abstractmethod
    def node_error(self, draw: Mapping[str, float]) -> float:
        """The log likelihood of the nodes, less that of the data, at one parameter value."""

    def refined(self, parameters: Mapping[str, Floats]) -> Self | None:
        """The model with more nodes, if these miss the full likelihood at any of `parameters`."""
        draws = [
            dict(zip(parameters, row, strict=True))
            for row in zip(*parameters.values(), strict=True)
        ]
        if not self.robust or not any(abs(self.node_error(draw)) > TOLERANCE for draw in draws):
            return None
        return replace(self, level=self.level + 1)

    def placed_nu(self, prior_only: bool, nu: float = 12.0) -> list[Placed]:
        """The row for nu, if the model has it."""
        guess = None if prior_only else Guess(nu, nu - 1)
        return [place(self.priors["nu"], guess, knee=NU_KNEE)] if self.robust else []

    @property
    def family(self) -> str:
        """The likelihood's name."""
        return "Student t" if self.robust else "normal"

    @property
    def name(self) -> str:
        """The likelihood, which is what fits of the same data differ in."""
        return f"the {self.family} model"


def noise(
    sampled: Mapping[str, Floats] | Mapping[str, float],
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> Floats:
    """The factor that turns standard normal noise into the likelihood's."""
    if "nu" not in sampled:
        return np.ones(shape)
    return np.asarray(np.sqrt(sampled["nu"] / rng.chisquare(sampled["nu"], shape)))


def curves(
    values: Floats, title: str, draws: Sequence[Mapping[str, float]], mu: str, sigma: str
) -> Curves:
    """One variable's data, with its distribution function under each of `draws`."""
    columns = np.array([[d[mu], d[sigma], d.get("nu", math.inf)] for d in draws]).T[..., None]

    def cdf(x: Floats, count: int) -> Floats:
        centre, scale, nu = columns[:, :: max(len(draws) // count, 1)]
        return np.asarray(special.stdtr(np.minimum(nu, 1e12), (x - centre) / scale))

    return Curves(values, title, cdf)


def in_user_units(
    theta: Floats, priors: Mapping[str, Prior], units: Sequence[tuple[float, float]]
) -> dict[str, Floats]:
    """Stan's standardised vector by name. `units` holds the leading elements' shift and scale."""
    named = {}
    for k, (name, prior) in enumerate(priors.items()):
        shift, scale = units[k] if k < len(units) else (0, 1)
        # The round trip's rounding must not move a spike, or carry a draw past its bound.
        named[name] = np.clip(shift + scale * theta[..., k], *prior.support)
    return named
