"""Prior distributions, as users write them."""

import math
from dataclasses import field, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from pystanfa.records import Floats, record


@record("prior", eq=True)
class Prior:
    """A distribution for one parameter, truncated to `lower` and `upper` where they are given."""

    lower: float | None = field(default=None, kw_only=True)
    upper: float | None = field(default=None, kw_only=True)

    _positive: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_bound = name in ("lower", "upper")
            if is_bound and value is None:
                continue
            where = f"{type(self).__name__}'s {name}"
            if isinstance(value, bool) or not isinstance(value, Real):
                raise TypeError(f"{where} must be a number, not {value!r}.")
            if math.isnan(value) or (math.isinf(value) and not is_bound):
                raise ValueError(f"{where} must be finite, not {value}.")
            if name in self._positive and value <= 0:
                raise ValueError(f"{where} must be above 0, not {value}.")
            object.__setattr__(self, name, float(value))
        self._check_support()

    def _check_support(self) -> None:
        low, high = self.support
        if not low < high:
            raise ValueError(f"{self} has no mass: its lower bound must be below its upper bound.")

    def __repr__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        spec = spec or ".12g"
        bounds = {"lower": self.lower, "upper": self.upper}
        parts = [format(value, spec) for value in self.arguments]
        parts += [f"{name}={value:{spec}}" for name, value in bounds.items() if value is not None]
        return f"{type(self).__name__}({', '.join(parts)})" if parts else "flat"

    @property
    def arguments(self) -> tuple[float, ...]:
        """The family's parameters, in the order in which they are written."""
        return tuple(getattr(self, f.name) for f in fields(self) if not f.kw_only)

    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        """SciPy's family and its arguments. Freezing one would cost half a millisecond."""
        raise TypeError("Prior is a base class: use Normal, Beta or another family.")

    def _natural_support(self) -> tuple[float, float]:
        return -math.inf, math.inf

    @property
    def support(self) -> tuple[float, float]:
        """The lowest and highest values that the prior allows."""
        low, high = self._natural_support()
        return (
            low if self.lower is None else max(low, self.lower),
            high if self.upper is None else min(high, self.upper),
        )

    @cached_property
    def log_mass(self) -> float:
        """The log of the family's probability between the bounds, which renormalises it."""
        if self.support == self._natural_support():
            return 0.0
        return float(self._log_between(*self.support))

    def _log_between(self, low: ArrayLike, high: ArrayLike) -> Floats:
        family, args = self._scipy()
        with np.errstate(divide="ignore", invalid="ignore"):
            # Subtract in the nearer tail, where the probabilities keep their digits.
            right = family.cdf(low, *args) > 0.5
            big = np.where(right, family.logsf(low, *args), family.logcdf(high, *args))
            small = np.where(right, family.logsf(high, *args), family.logcdf(low, *args))
            return np.where(big > small, big + np.log(-np.expm1(small - big)), -np.inf)

    def log_prob(self, low: ArrayLike = -math.inf, high: ArrayLike = math.inf) -> Floats:
        """The log probability of lying between `low` and `high`."""
        between = self._log_between(np.clip(low, *self.support), np.clip(high, *self.support))
        return between - self.log_mass

    def logpdf(self, x: ArrayLike) -> Floats:
        """The log density at `x`."""
        family, args = self._scipy()
        low, high = self.support
        at = np.asarray(x, dtype=float)
        return np.where(
            (at >= low) & (at <= high), family.logpdf(at, *args) - self.log_mass, -np.inf
        )

    def cdf(self, x: ArrayLike) -> Floats:
        """The probability of lying at or below `x`."""
        return np.exp(self.log_prob(high=x))

    def ppf(self, q: ArrayLike) -> Floats:
        """The quantiles at the probabilities `q`."""
        family, args = self._scipy()
        low, high = self.support
        share = np.asarray(q, dtype=float) * math.exp(self.log_mass)
        below = family.cdf(low, *args)
        if below > 0.5:
            values = family.isf(np.maximum(family.sf(low, *args) - share, 0), *args)
        else:
            values = family.ppf(np.minimum(below + share, 1), *args)
        return np.asarray(np.clip(values, low, high))

    @cached_property
    def quartiles(self) -> tuple[float, ...]:
        """The values with a quarter, a half and three quarters of the mass below them."""
        return tuple(self.ppf([0.25, 0.5, 0.75]).tolist())

    def truncated(self, low: float = -math.inf, high: float = math.inf, name: str = "") -> Self:
        """This prior, cut to lie between `low` and `high`: the support of the parameter `name`."""
        own_low, own_high = self.support
        if max(low, own_low) < min(high, own_high):
            lower = low if low > own_low else self.lower
            cut = replace(self, lower=lower, upper=high if high < own_high else self.upper)
            if cut.log_mass > _LEAST_LOG_MASS:
                return cut
        raise ValueError(
            f"the prior {self} has no mass between {low:g} and {high:g}, where "
            f"{name or 'the parameter'} lies. Choose a prior that covers that range."
        )


# Quantiles of a prior with less mass than this underflow.
_LEAST_LOG_MASS = -650.0


@record("normal", eq=True)
class Normal(Prior):
    """The normal distribution with mean `mu` and standard deviation `sd`.

    >>> Normal(0, 1, lower=0)
    Normal(0, 1, lower=0)
    """

    mu: float
    sd: float
    _positive = ("sd",)

    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        return stats.norm, (self.mu, self.sd)


@record("student_t", eq=True)
class StudentT(Prior):
    """Student's t distribution with `df` degrees of freedom, centred on `mu`."""

    df: float
    mu: float
    scale: float
    _positive = ("df", "scale")

    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        return stats.t, (self.df, self.mu, self.scale)


@record("cauchy", eq=True)
class Cauchy(Prior):
    """The Cauchy distribution, which has half of its mass within `scale` of `mu`."""

    mu: float
    scale: float
    _positive = ("scale",)

    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        return stats.cauchy, (self.mu, self.scale)


@record("beta", eq=True)
class Beta(Prior):
    """The beta distribution on 0 to 1, with mean `a / (a + b)`."""

    a: float
    b: float
    _positive = ("a", "b")

    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        return stats.beta, (self.a, self.b)

    def _natural_support(self) -> tuple[float, float]:
        return 0.0, 1.0


@record("gamma", eq=True)
class Gamma(Prior):
    """The gamma distribution, with mean `shape / rate`."""

    shape: float
    rate: float
    _positive = ("shape", "rate")

    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        return stats.gamma, (self.shape, 0.0, 1 / self.rate)

    def _natural_support(self) -> tuple[float, float]:
        return 0.0, math.inf


@record("exponential", eq=True)
class Exponential(Prior):
    """The exponential distribution, with mean `1 / rate` above its lower bound."""

    rate: float
    _positive = ("rate",)

    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        return stats.expon, (0.0, 1 / self.rate)

    def _natural_support(self) -> tuple[float, float]:
        return 0.0, math.inf


@record("uniform", eq=True)
class Uniform(Prior):
    """The uniform distribution from `low` to `high`."""

    low: float
    high: float

    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        return stats.uniform, (self.low, self.high - self.low)

    def _natural_support(self) -> tuple[float, float]:
        return self.low, self.high


@record("point", eq=True)
class Point(Prior):
    """A spike: the parameter is fixed at `value`."""

    value: float

    def _natural_support(self) -> tuple[float, float]:
        return self.value, self.value

    def _check_support(self) -> None:
        if self.support != self._natural_support():
            raise ValueError(f"{self} has no mass: its value lies outside its bounds.")

    def log_prob(self, low: ArrayLike = -math.inf, high: ArrayLike = math.inf) -> Floats:
        """0 where the spike lies above `low` and at or below `high`, else minus infinity."""
        return np.where(np.less(low, self.value) & np.less_equal(self.value, high), 0.0, -np.inf)

    def logpdf(self, x: ArrayLike) -> Floats:
        """The log of the probability at `x`: a spike has no density."""
        return np.where(np.equal(x, self.value), 0.0, -np.inf)

    def ppf(self, q: ArrayLike) -> Floats:
        """The spike's value, at every probability."""
        return np.full(np.shape(q), self.value)

    def truncated(self, low: float = -math.inf, high: float = math.inf, name: str = "") -> Self:
        """This spike, if it lies between `low` and `high`."""
        if not low <= self.value <= high:
            raise ValueError(
                f"the prior {self} lies outside {low:g} to {high:g}, the support of "
                f"{name or 'the parameter'}."
            )
        return self


@record("flat", eq=True)
class Flat(Prior):
    """The improper prior with density 1 everywhere: a default of linear models."""

    def logpdf(self, x: ArrayLike) -> Floats:
        """0 at every `x`."""
        return np.zeros(np.shape(x))

    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        raise ValueError("a flat prior has no probabilities or quantiles: give a proper prior.")
