"""Priors as the rows of data that stan/include/priors.stan reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scipy import special

from pystanfa.priors import (
    Beta,
    Cauchy,
    Exponential,
    Flat,
    Gamma,
    Normal,
    Point,
    Prior,
    StudentT,
    Uniform,
)

_FIXED, _UNBOUNDED, _LOWER, _UPPER, _BOTH, _HEAVY, _KNEE = range(7)
_WIDEST = 1.5  # On a log or logit scale, no start needs more room than this.
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Guess(NamedTuple):
    """Roughly where the data alone put a parameter, in the user's units."""

    value: float
    spread: float


@dataclass(frozen=True)
class Placed:
    """A parameter as Stan gets it.

    `rival` is the `z` of a second place to look for a mode, where prior and data conflict.
    `pull` is the data's share of the precision at the start.
    """

    row: list[float]
    rival: float = 0.0
    pull: float = 0.0

    def z_at(self, x: float) -> float:
        """The `z` that gives a standardised value, or 0 where the prior rules that value out.

        The row must have been placed with a guess.
        """
        shape, start, width, low, last = self.row[:5]
        axis = _Axis(low, math.inf, last) if shape == _KNEE else _Axis(low, last, 0.0)
        return (axis.free(x) - start) / width if axis.low < x < axis.high else 0.0


def place(
    prior: Prior, guess: Guess | None, shift: float = 0.0, scale: float = 1.0, knee: float = 0.0
) -> Placed:
    """The row for a parameter that Stan sees as `(value - shift) / scale`.

    Without a `guess` the row suits a run with the likelihood off. A `knee` says that the
    upper tail is about exponential from there on.
    """
    if isinstance(prior, Point):
        return Placed([_FIXED, (prior.value - shift) / scale, *[0.0] * 9])
    if guess is None and isinstance(prior, Flat):
        raise ValueError("a flat prior cannot be sampled: give proper priors with priors=.")
    low, high = prior.support
    if (
        guess
        and isinstance(prior, Uniform)
        and min(guess.value - low, high - guess.value) > 1e7 * guess.spread
    ):
        low, high = -math.inf, math.inf  # Out of reach, and a logit between them would lose digits.
    is_light = isinstance(prior, Gamma | Exponential) and high == math.inf
    axis = _Axis((low - shift) / scale, (high - shift) / scale, knee / scale * is_light)
    family = _family(prior, shift, scale)
    shape, own = axis.shape, (0.0, math.inf)
    if not isinstance(prior, Flat):
        first, middle, third = (axis.free((q - shift) / scale) for q in prior.quartiles)
        own = (middle, max((third - first) / 1.349, 1e-12 * abs(middle), 1e-300))
    if guess is None:
        if shape == _UNBOUNDED and isinstance(prior, StudentT | Cauchy):
            shape, own = _HEAVY, (0.0, 1.0)
        return Placed(_row(shape, *own, axis, family))

    seen = axis.near((guess.value - shift) / scale, guess.spread / scale)
    (start, width), (other, other_width) = sorted([seen, own], key=lambda option: option[1])
    conflict = abs(other - start) > 3 * math.hypot(width, other_width)
    # A uniform prior pulls nowhere, so it makes no mode of its own.
    rival = (
        (other - start) / width
        if conflict and not (isinstance(prior, Uniform) and seen[1] < own[1])
        else 0.0
    )
    pull = 1 / (1 + (seen[1] / min(own[1], math.inf if shape == _UNBOUNDED else _WIDEST)) ** 2)
    return Placed(_row(shape, start, width, axis, family), rival, pull)


def start_at(placed: Sequence[Placed], values: Sequence[float]) -> list[float]:
    """The `u` at which each parameter has about its standardised value."""
    return free_elements(placed, [one.z_at(x) for one, x in zip(placed, values, strict=True)])


def free_elements(placed: Sequence[Placed], z: Sequence[float]) -> list[float]:
    """A `u` from a `z` for every parameter: the fixed ones take no element."""
    return [value for one, value in zip(placed, z, strict=True) if one.row[0] != _FIXED]


def rival_starts(placed: Sequence[Placed]) -> list[list[float]]:
    """A start for each parameter whose prior and data conflict, from the weaker side."""
    rivals = [i for i, one in enumerate(placed) if one.rival]
    return [
        free_elements(placed, [one.rival * (k == i) for k, one in enumerate(placed)])
        for i in rivals
    ]


@dataclass(frozen=True)
class _Axis:
    """The unconstrained scale of a parameter between two bounds."""

    low: float
    high: float
    knee: float

    @property
    def shape(self) -> int:
        return (
            _KNEE
            if self.knee
            else _UNBOUNDED + math.isfinite(self.low) + 2 * math.isfinite(self.high)
        )

    def free(self, x: float) -> float:
        if self.shape == _UNBOUNDED:
            return x
        above, below = (max(gap, 1e-300) for gap in (x - self.low, self.high - x))
        if self.knee:
            return above / self.knee + math.log(-math.expm1(-above / self.knee))
        return (math.log(above) if above < math.inf else 0) - (
            math.log(below) if below < math.inf else 0
        )

    def near(self, x: float, spread: float) -> tuple[float, float]:
        """The start and width for mass around `x`, which piles up at a bound that it is beyond."""
        if self.shape == _UNBOUNDED:
            return x, spread
        beyond = max(self.low - x, x - self.high, 0)
        margin = min(spread / (2 + beyond / spread), (self.high - self.low) / 2)
        x = min(max(x, self.low + margin), self.high - margin)
        if self.knee:
            slope = -1 / (self.knee * math.expm1(-max(x - self.low, 1e-300) / self.knee))
            return self.free(x), spread * slope
        slope = 1 / max(x - self.low, 1e-300) + 1 / max(self.high - x, 1e-300)
        return self.free(x), min(spread * slope, _WIDEST)


def _row(
    shape: int, start: float, width: float, axis: _Axis, family: Sequence[float]
) -> list[float]:
    *described, constant = family
    factor = {_BOTH: axis.high - axis.low, _HEAVY: described[2], _KNEE: axis.knee}.get(shape, 1.0)
    constant += math.log(width) + math.log(factor)
    return [shape, start, width, axis.low, axis.knee or axis.high, *described, constant]


def _family(prior: Prior, shift: float, scale: float) -> tuple[float, ...]:
    """The family's code, location, scale, two shapes, and log normalising constant."""
    a = b = 1.0
    match prior:
        case Normal(location, size):
            code, constant = 1, -_LOG_ROOT_TWO_PI
        case StudentT(a, location, size):
            code, constant = 2, -special.betaln(a / 2, 0.5) - 0.5 * math.log(a)
        case Cauchy(location, size):
            code, constant = 2, -math.log(math.pi)
        case Gamma(a, rate):
            code, location, size, constant = 3, 0.0, 1 / rate, -math.lgamma(a)
        case Exponential(rate):
            code, location, size, constant = 3, 0.0, 1 / rate, 0.0
        case Beta(a, b):
            code, location, size, constant = 4, 0.0, 1.0, -special.betaln(a, b)
        case Uniform(location, high):
            code, size, constant = 0, high - location, 0.0
        case Flat():
            code, location, size, constant = 0, 0.0, 1.0, 0.0
        case _:
            raise TypeError(f"Stan takes no prior of the family {type(prior).__name__}.")
    constant -= math.log(size / scale) + prior.log_mass
    return code, (location - shift) / scale, size / scale, a, b, float(constant)
