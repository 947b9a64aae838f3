"""A Bayes factor between two hypotheses."""

from typing import TYPE_CHECKING, Literal, cast

import numpy as np

from pystanfa.evidence.record import Effect, Evidence, plain
from pystanfa.records import record
from pystanfa.results.base import Result
from pystanfa.results.posterior import Posterior
from pystanfa.views import evidence_text, text

if TYPE_CHECKING:
    from plotnine import ggplot

_OPPOSITE: dict[str | None, Literal["lower", "upper"]] = {"lower": "upper", "upper": "lower"}


@record("bayes_factor")
class BayesFactor(Result, Evidence):
    """How much better H1 predicted the data than H0 did: BF10 = p(data | H1) / p(data | H0).

    `log_bf10` is the stored value, and `error` its standard error (a bound for quadrature, and 0
    where it is exact). `1 / bf` swaps the hypotheses. `bf_ab * bf_bc` and `bf_ac / bf_bc` chain
    Bayes factors that share a hypothesis and rest on the same data.

    References
    ----------
    Kass and Raftery (1995). Bayes factors. Journal of the American Statistical Association 90.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> bf = sfa.binom_test_bf(9, 10)
    >>> round(bf.bf10, 2), bf.label
    (9.31, 'moderate evidence for H1')
    """

    def _effect(self) -> Effect | None:
        return self.effect

    def _page(self) -> text.Page:
        return evidence_text.page(self, self._effect(), "Bayes factor", "")

    def _need_one(self, what: str) -> None:
        if np.ndim(self.log):
            raise ValueError(
                f"{what} needs one Bayes factor, but this result holds an array of shape "
                f"{self.log.shape}. Call the test with the one statistic that you want."
            )
        if np.isnan(self.log) and not self.refusal:
            raise ValueError(f"{what} needs a Bayes factor, but the statistic was missing.")

    @property
    def posterior(self) -> Posterior:
        """The posterior of the effect or contrast that the hypotheses are about."""
        self._need_one("posterior")
        effect = self._effect()
        if effect is None:
            raise ValueError(
                "this Bayes factor compares whole models, so it has no single posterior. "
                "Take one from a fit, as in fit['name']."
            )
        return cast(Posterior, effect.posterior)

    def report(self) -> str:
        """A paragraph for a paper: the hypotheses, the Bayes factor and the estimate."""
        self._need_one("report()")
        return evidence_text.report(self, self._effect(), "")

    def plot(self) -> "ggplot":
        """Prior and posterior with their heights at the null; else the evidence on its scale."""
        from pystanfa.views import evidence_figure, evidence_scale

        effect = self._effect()
        if effect is None:
            if not np.ndim(self.log):
                self._need_one("plot()")
            return evidence_scale.plot_strength(self)
        return evidence_figure.plot_effect(self, effect)

    def __rtruediv__(self, one: object) -> "BayesFactor":
        if not (isinstance(one, int | float) and one == 1):
            return NotImplemented
        return BayesFactor(
            log=-self.log_bf10,
            error=self.error,
            method=self.method,
            h1=self.h0,
            h0=self.h1,
            h1_mass=None if self.h1_mass is None else 1 - self.h1_mass,
            bound=_OPPOSITE.get(self.bound),
            notes=self.notes,
            models=self.models and (self.models[1], self.models[0]),
            data_id=self.data_id,
        )

    def __truediv__(self, other: object) -> "BayesFactor":
        return self * (1 / other) if isinstance(other, BayesFactor) else NotImplemented

    def __mul__(self, other: object) -> "BayesFactor":
        if not isinstance(other, BayesFactor):
            return NotImplemented
        log = self.log_bf10 + other.log_bf10
        if self.models is None or other.models is None:
            raise ValueError(
                "these Bayes factors cannot be chained: one does not record which models it "
                "compares. Add their log_bf10 if you know that the middle model is the same."
            )
        if self.data_id != other.data_id:
            raise ValueError("Bayes factors chain only on the same data, and these data differ.")
        if self.models[1] != other.models[0]:
            if other.models[1] == self.models[0]:
                return other * self
            raise ValueError(
                "Bayes factors chain where the first one's H0 is the second one's H1, but these "
                f"are different models: {self.h0!r} and {other.h1!r}. 1 / bf swaps H1 and H0."
            )
        if {self.bound, other.bound} == {"lower", "upper"} or (np.isnan(log) and not np.ndim(log)):
            raise ValueError(
                "the product is undetermined: one Bayes factor may be arbitrarily large, and the "
                "other arbitrarily small. Compare the two outer models directly."
            )
        return BayesFactor(
            log=log,
            error=plain(np.hypot(self.error, other.error)),
            method=" and ".join(dict.fromkeys([self.method, other.method])),
            h1=self.h1,
            h0=other.h0,
            bound=self.bound or other.bound,
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
            models=(self.models[0], other.models[1]),
            data_id=self.data_id,
        )
