"""The result of a default test, and what it asks of the test behind it."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import pandas as pd

from pystanfa.evidence.record import Curve, Effect, Evidence, from_log
from pystanfa.records import record
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.storage.cache import Folder, cached
from pystanfa.views import evidence_text, text

if TYPE_CHECKING:
    from plotnine import ggplot


class Wording(NamedTuple):
    """A test's name, its data in a phrase, and its model in a phrase with the reference."""

    name: str
    data: str
    model: str


class Width(NamedTuple):
    """What sets the width of a test's prior, and the value that it has."""

    name: str
    used: float


class DefaultTest(Protocol):
    """A record of clean data and options, from which everything else is computed on demand."""

    @property
    def n_dropped(self) -> int:
        """The number of rows that were dropped as missing."""

    def weigh(self) -> Evidence:
        """The Bayes factor."""

    def wording(self) -> Wording:
        """The test in words."""

    def effect(self, evidence: Evidence) -> Effect:
        """The effect's prior and posterior, given what `weigh` returned."""

    def width(self) -> Width:
        """What `robustness` varies."""

    def robustness(self, evidence: Evidence) -> Curve:
        """The Bayes factor under narrower and wider priors."""

    def sequential(self, evidence: Evidence) -> Curve:
        """The Bayes factor of the first n observations."""


@record("default_bayes_factor")
class DefaultBayesFactor(BayesFactor):
    """The Bayes factor of a default test, with its robustness and sequential analyses."""

    test: DefaultTest

    @property
    def n_dropped(self) -> int:
        """The number of rows that were dropped as missing."""
        return self.test.n_dropped

    @cached_property
    def _computed_effect(self) -> Effect:
        return self.test.effect(self)

    @cached_property
    def _robustness(self) -> Curve:
        self._need_one("robustness()")
        return self.test.robustness(self)

    @cached_property
    def _sequential(self) -> Curve:
        return self.test.sequential(self)

    def _effect(self) -> Effect | None:
        return None if np.ndim(self.log) or np.isnan(self.log) else self._computed_effect

    def _page(self) -> text.Page:
        name, data, _ = self.test.wording()
        return evidence_text.page(self, self._effect(), name, f"Data: {data}.")

    def report(self) -> str:
        """A paragraph for a paper: data, model, prior, Bayes factor and estimate."""
        self._need_one("report()")
        name, data, model = self.test.wording()
        opening = f"We analysed the data ({data}) with a {name}, using {model}."
        return evidence_text.report(self, self._effect(), opening)

    def robustness(self) -> pd.DataFrame:
        """`log_bf10`, `bf10` and `error` by `scale`: the prior's width or concentration."""
        return _table("scale", self._robustness)

    def sequential(self) -> pd.DataFrame:
        """`log_bf10`, `bf10` and `error` from the first `n` observations, in row order."""
        return _table("n", self._sequential, int)

    def plot_robustness(self) -> "ggplot":
        """The Bayes factor along the prior's width."""
        from pystanfa.views import evidence_scale

        curve, (name, used) = self._robustness, self.test.width()
        return evidence_scale.plot_robustness(self, curve, used, name)

    def plot_sequential(self) -> "ggplot":
        """The Bayes factor along the number of observations."""
        from pystanfa.views import evidence_scale

        return evidence_scale.plot_sequential(self, self._sequential, "Sample size")


def run(test: DefaultTest, cache: Folder = None) -> DefaultBayesFactor:
    """Weigh the evidence, or take it from the cache."""
    return DefaultBayesFactor(test, **vars(cached(cache, test, test.weigh)))


def _table(name: str, curve: Curve, kind: type = float) -> pd.DataFrame:
    logs = {"log_bf10": curve.log, "bf10": from_log(curve.log), "error": curve.error}
    return pd.DataFrame({name: curve.at.astype(kind), **logs})
