"""Hypotheses about a standardised effect size."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np

from pystanfa.analyses.default_tests import shared
from pystanfa.analyses.default_tests.result import Width
from pystanfa.evidence.record import Effect, Number
from pystanfa.inputs.options import check_alternative, check_number, check_prior
from pystanfa.posterior.distribution import Distribution
from pystanfa.priors import Cauchy, Normal, Point, Prior, StudentT
from pystanfa.records import record
from pystanfa.views import text

DEFAULT_PRIOR = Cauchy(0, math.sqrt(2) / 2)
NO_EFFECT = Point(0)

Mixture = list[tuple[float, Prior]]
"""Priors with the logs of their weights."""


@record("effect_size_hypotheses")
class Hypotheses:
    """H0 is the point 0, or the prior inside `null_interval`. H1 is the rest, on its side."""

    prior: Prior
    alternative: str
    null_interval: tuple[float, float] | None

    @cached_property
    def h0(self) -> Prior:
        """The effect size's prior under H0."""
        if self.null_interval is None:
            return NO_EFFECT
        return shared.restrict(self.prior, *self.null_interval, "the effect size under H0")

    @cached_property
    def h1(self) -> Mixture:
        """The effect size's prior under H1, in one piece or two."""
        ranges = self._h1_ranges()
        name = "the effect size under H1"
        if len(ranges) == 1:
            return [(0.0, shared.restrict(self.prior, *ranges[0], name))]
        pieces = self._weighted(ranges, name)
        if not pieces:
            raise ValueError(
                f"the prior {self.prior} has no mass outside null_interval={self.null_interval}, "
                "where the effect size under H1 lies."
            )
        return pieces

    def whole(self) -> Mixture:
        """The prior behind the posterior: H1's, with H0's interval where it has one."""
        if self.null_interval is None:
            return self.h1
        return self._weighted([*self._h1_ranges(), self.null_interval], "")

    def whole_prior(self) -> Prior:
        """`whole` as one prior."""
        ends = [end for _, piece in self.whole() for end in piece.support]
        return shared.restrict(self.prior, min(ends), max(ends), "")

    def _h1_ranges(self) -> list[tuple[float, float]]:
        if self.null_interval is None:
            return [shared.side_bounds(self.alternative, 0.0)]
        sides = {
            "less": (-math.inf, self.null_interval[0]),
            "greater": (self.null_interval[1], math.inf),
        }
        return [ends for side, ends in sides.items() if self.alternative in (side, "two-sided")]

    def _weighted(self, ranges: Sequence[tuple[float, float]], name: str) -> Mixture:
        pieces = []
        for low, high in ranges:
            try:
                pieces.append(shared.restrict(self.prior, low, high, name))
            except ValueError:  # The prior has no mass on this side.
                continue
        total = _log_sum(piece.log_mass for piece in pieces)
        return [(float(piece.log_mass - total), piece) for piece in pieces]

    def log_bf(self, log_marginal: Callable[[Prior], Number]) -> Number:
        """The log Bayes factor, from the log marginal likelihood under any one prior."""
        logs = [weight + log_marginal(piece) for weight, piece in self.h1]
        return (logs[0] if len(logs) == 1 else _log_sum(logs)) - log_marginal(self.h0)

    def width(self) -> Width:
        """The prior's scale, or its SD."""
        name = "SD" if isinstance(self.prior, Normal) else "Scale"
        return Width(f"{name} of the {type(self.prior).__name__} prior", self.prior.arguments[-1])

    def rescaled(self, width: float) -> "Hypotheses":
        """The same hypotheses under a narrower or wider prior."""
        return replace(self, prior=shared.with_width(self.prior, width))

    @cached_property
    def identities(self) -> tuple[str, str]:
        """H1's and H0's priors in full, by which a chain of Bayes factors knows them."""
        return str([piece for _, piece in self.h1]), str([self.h0])

    @cached_property
    def _words(self) -> tuple[str, str]:
        prior = f"with prior {shared.prior_words(self.prior)}"
        if self.null_interval is None:
            return f"{shared.RELATIONS[self.alternative]} 0, {prior}", "is 0"
        outside = " or ".join(_range_words(*piece.support) for _, piece in self.h1)
        return f"is {outside}, {prior}", f"is {_range_words(*self.null_interval)}"

    def statement(self, subject: str, model: str) -> dict[str, Any]:
        """The fields of a Bayes factor that name the hypotheses, within the likelihood `model`."""
        h1, h0 = (f"the {subject} {words}" for words in self._words)
        return {"h1": h1, "h0": h0, "models": tuple(f"{model} {one}" for one in self.identities)}

    def effect(self, posterior: Distribution, log_bf: float) -> Effect:
        """The posterior with its prior, and the heights or the region that the test compares."""
        prior = self.whole_prior()
        drawn = shared.prior_on_grid(prior, name=posterior.name)
        if self.null_interval is not None:
            return Effect(posterior, drawn, region=tuple(one.support for _, one in self.h1))
        return shared.point_effect(posterior, drawn, 0.0, float(prior.logpdf(0.0)), log_bf)


def read_hypotheses(prior: object, alternative: str, null_interval: object) -> Hypotheses:
    """Check the options that state the hypotheses."""
    check_alternative(alternative)
    checked = check_prior("prior", prior)
    if not isinstance(checked, Normal | StudentT | Cauchy):
        raise TypeError(
            f"prior is on the effect size, and must be a Normal, StudentT or Cauchy, not {prior}."
        )
    interval = None if null_interval is None else _read_interval(null_interval)
    return _possible(checked, alternative, interval)


@lru_cache(maxsize=64)
def _possible(prior: Prior, alternative: str, interval: tuple[float, float] | None) -> Hypotheses:
    """The hypotheses, if the prior has mass under both. Remembered, for the calls of a batch."""
    hypotheses = Hypotheses(prior, alternative, interval)
    hypotheses.identities  # noqa: B018  (it builds both priors)
    return hypotheses


def _read_interval(given: object) -> tuple[float, float]:
    if not isinstance(given, Sequence | np.ndarray) or np.shape(given) != (2,):
        raise TypeError(
            f"null_interval must be two effect sizes, as in (-0.1, 0.1), not {given!r}."
        )
    low, high = (
        float(end) if end in (-math.inf, math.inf) else check_number("null_interval", end)
        for end in given
    )
    if not low < high:
        raise ValueError(f"null_interval must have its lower end first, but is {given!r}.")
    return low, high


def _range_words(low: float, high: float) -> str:
    if math.isinf(low) or math.isinf(high):
        return f"below {text.exact(high)}" if math.isinf(low) else f"above {text.exact(low)}"
    return f"between {text.exact(low)} and {text.exact(high)}"


def _log_sum(logs: Iterable[Number]) -> Number:
    with np.errstate(invalid="ignore"):  # A missing statistic stays missing.
        return reduce(np.logaddexp, logs, -math.inf)
