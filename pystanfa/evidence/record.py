"""What a Bayes factor is made of."""

from dataclasses import KW_ONLY
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Floats, record

Number: TypeAlias = Any
"""A float, or an array of them where the statistics came as arrays."""

GRADES = ("weak", "moderate", "strong", "very strong", "extreme")
THRESHOLDS = (3, 10, 30, 100)


class Curve(NamedTuple):
    """Log Bayes factors, with their errors, along a prior's width or the sample size."""

    at: Floats
    log: Floats
    error: Floats


@record("effect")
class Effect:
    """The quantity that a Bayes factor is about.

    `log_heights` are the log densities of the prior and of the posterior at `null`, a point that
    H0 names. `region` holds the intervals that make up H1, where that is an inequality.
    """

    posterior: Distribution
    prior: Distribution | None = None
    null: float | None = None
    log_heights: tuple[float, float] | None = None
    region: tuple[tuple[float, float], ...] = ()


@record("evidence")
class Evidence:
    """A log Bayes factor for `h1` over `h0`, and what is known of it.

    `h1_mass` is the posterior mass of an inequality. `bound` says that `log` is only a "lower" or
    an "upper" bound. With a `refusal` there is no Bayes factor, and that text says why. `models`
    identifies H1 and H0, and `data_id` the data, so that Bayes factors can be chained.
    """

    _: KW_ONLY
    log: Number
    error: Number
    method: str
    h1: str
    h0: str
    effect: Effect | None = None
    h1_mass: float | None = None
    bound: Literal["lower", "upper"] | None = None
    refusal: str = ""
    notes: tuple[str, ...] = ()
    models: tuple[str, str] | None = None
    data_id: str = ""

    @property
    def log_bf10(self) -> Number:
        """The natural log of the Bayes factor for H1 over H0."""
        if self.refusal:
            raise ValueError(self.refusal)
        return self.log

    @property
    def bf10(self) -> Number:
        """How many times more likely the data are under H1 than under H0. May overflow to inf."""
        return from_log(self.log_bf10)

    @property
    def bf01(self) -> Number:
        """How many times more likely the data are under H0 than under H1."""
        return from_log(-self.log_bf10)

    @property
    def prob_h1(self) -> Number:
        """An inequality's posterior mass; otherwise H1's probability from even prior odds."""
        return plain(special.expit(self.log_bf10)) if self.h1_mass is None else self.h1_mass

    @property
    def label(self) -> Any:
        """The strength and direction in words, such as "moderate evidence for H1"."""
        log = np.asarray(self.log_bf10)
        label = labels(log)
        if label.ndim:
            return label
        if self.bound and (self.bound == "lower") != (log > 0):
            return "evidence of unknown direction"
        return f"{'at least ' if self.bound and GRADES[-1] not in str(label) else ''}{label}"


def labels(log: Floats) -> NDArray[Any]:
    """The strength and direction of each log Bayes factor, in words."""
    # The slack keeps an exact 3 or 10 from being rounded into the next grade.
    grade = np.searchsorted(np.log(THRESHOLDS), np.abs(log) - 1e-12)
    words = np.array([[f"{g} evidence for {h}" for g in GRADES] for h in ("H0", "H1")], object)
    found = words[(log > 0).astype(int), grade]
    found = np.where(np.abs(log) < 1e-12, "no evidence either way", found)
    return np.where(np.isnan(log), "missing", found)


def plain(values: Any) -> Number:
    """A float where there is one number, and else the array."""
    return values if np.ndim(values) else float(values)


def from_log(log: Number) -> Number:
    """A Bayes factor from its log: quietly inf or 0 beyond a float's range."""
    with np.errstate(over="ignore", under="ignore"):
        return plain(np.exp(log))
