"""The default Bayes factor for one proportion."""

import math
from dataclasses import replace

import numpy as np

from pystanfa.analyses.default_tests import shared
from pystanfa.analyses.default_tests.result import DefaultBayesFactor, Width, Wording, run
from pystanfa.evidence import binomial
from pystanfa.evidence.quadrature import closed_form_error, error_bound
from pystanfa.evidence.record import Curve, Effect, Evidence, Number
from pystanfa.inputs.columns import Column, Frame
from pystanfa.inputs.counts import Counts, read_binomial
from pystanfa.inputs.options import Alternative, check_alternative, check_number, check_prior
from pystanfa.priors import Beta, Cauchy, Normal, Point, Prior, StudentT
from pystanfa.records import Floats, fingerprint, record
from pystanfa.storage.cache import Folder
from pystanfa.views import text

_UNIFORM = Beta(1, 1)


def binom_test_bf(
    x: Column,
    n: Column | None = None,
    *,
    data: Frame | None = None,
    success: object = None,
    p: float = 0.5,
    prior: Prior = _UNIFORM,
    alternative: Alternative = "two-sided",
    cache: Folder = None,
) -> DefaultBayesFactor:
    """Test whether the probability of success is `p`.

    For k successes and a Beta(a, b) prior,
    ``BF10 = B(a + k, b + n - k) / B(a, b) / (p^k (1 - p)^(n - k))``.

    Parameters
    ----------
    x, n
        The number of successes and of trials; or `x` alone holds each trial's outcome.
    data
        A pandas or Polars DataFrame, of which `x` names a column.
    success
        The outcome that counts as a success, unless the outcomes are 0 and 1 or booleans.
    p
        The probability under H0. It may be 0 or 1.
    prior
        The probability's prior under H1. It is cut to 0 to 1, and to the side of `alternative`.
    alternative
        "two-sided", or "greater" or "less" for an H1 on that side of `p` only.
    cache
        A folder in which to keep the result, and to look for it first.

    Returns
    -------
    BayesFactor
        With the probability's `posterior`, `robustness()` and, from outcomes, `sequential()`.

    References
    ----------
    Wagenmakers, Lodewyckx, Kuriyal and Grasman (2010). Bayesian hypothesis testing for
    psychologists: a tutorial on the Savage-Dickey method. Cognitive Psychology 60.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> round(sfa.binom_test_bf(9, 10).bf10, 2)
    9.31
    """
    check_alternative(alternative)
    p, prior = check_number("p", p, 0, 1, ends=True), check_prior("prior", prior)
    if (alternative, p) in (("less", 0), ("greater", 1)):
        raise ValueError(f"alternative={alternative!r} with p={p:g} leaves H1 no probabilities.")
    return run(BinomialTest(read_binomial(x, n, data, success), p, prior, alternative), cache)


@record("default_binomial_test")
class BinomialTest:
    """A count of successes, to be tested against the probability `p`."""

    counts: Counts
    p: float
    prior: Prior
    alternative: str

    @property
    def n_dropped(self) -> int:
        return self.counts.n_dropped

    @property
    def _data(self) -> tuple[float, float]:
        return float(self.counts.counts[0]), float(self.counts.totals[0])

    @property
    def _subject(self) -> str:
        word = self.counts.success
        return f"probability of {'success' if word in ('', '1', 'True') else word}"

    @property
    def _h1(self) -> Prior:
        low, high = shared.side_bounds(self.alternative, self.p)
        return shared.restrict(self.prior, max(low, 0.0), min(high, 1.0), "theta under H1")

    @property
    def _closed_form(self) -> bool:
        return isinstance(self.prior, Beta | Point)

    def _weigh(self, k: Number, n: Number) -> tuple[Floats, Floats]:
        with np.errstate(invalid="ignore"):
            log = binomial.log_bf_binomial(k, n, self.p, self._h1)
        return log, np.maximum(closed_form_error(n), 0 if self._closed_form else error_bound(log))

    def weigh(self) -> Evidence:
        k, n = self._data
        if binomial.log_marginal(k, n, self._h1) == -math.inf:
            raise ValueError(f"{k:.0f} of {n:.0f} cannot happen under the prior {self.prior}.")
        log, error = self._weigh(k, n)
        p, prior = text.exact(self.p), shared.prior_words(self.prior)
        h1 = f"{shared.RELATIONS[self.alternative]} {p}, with prior {prior}"
        if isinstance(self.prior, Point):
            h1 = f"is {text.exact(self.prior.value)}"
        return Evidence(
            log=float(log),
            error=float(error),
            method="exact" if self._closed_form else "quadrature",
            h1=f"the {self._subject} {h1}",
            h0=f"the {self._subject} is {p}",
            notes=text.dropped_note(self.n_dropped),
            models=(f"binomial {self._h1}", f"binomial {Point(self.p)}"),
            data_id=fingerprint(k, n),
        )

    def wording(self) -> Wording:
        k, n = self._data
        counted = (
            f" with {self.counts.names[0]} = {self.counts.success}"
            if self.counts.success
            else " successful"
        )
        data = f"{k:,.0f} of {text.plural(n, 'trial')}{counted}"
        return Wording("Bayesian binomial test", data, "a binomial likelihood (Jeffreys 1961)")

    def effect(self, evidence: Evidence) -> Effect:
        prior, (k, n) = self._h1, self._data
        labels = {"name": "theta", "label": self._subject, "comp": self.p, "bounds": prior.support}
        drawn = shared.prior_on_grid(prior, **labels)
        if isinstance(prior, Point):
            return Effect(drawn, null=self.p)
        log_total = binomial.log_marginal(k, n, prior)
        posterior = shared.on_grid(
            binomial.posterior_grid_binomial(k, n, prior),
            lambda theta: prior.logpdf(theta) + binomial.log_likelihood(theta, k, n) - log_total,
            **labels,
        )
        height = float(prior.logpdf(self.p))
        return shared.point_effect(posterior, drawn, self.p, height, evidence.log)

    def width(self) -> Width:
        prior = self.prior
        if isinstance(prior, Beta):
            return Width("Concentration of the Beta prior, (a + b) / 2", (prior.a + prior.b) / 2)
        if isinstance(prior, Normal | StudentT | Cauchy):
            return Width(f"Width of the {type(prior).__name__} prior", prior.arguments[-1])
        raise ValueError(
            f"robustness() varies a prior's width or concentration, and {prior} has neither. "
            "Use a Beta prior, with lower= and upper= to confine it."
        )

    def robustness(self, evidence: Evidence) -> Curve:
        prior, used = self.prior, self.width().used

        def weigh(width: float) -> tuple[float, float]:
            if isinstance(prior, Beta):
                other: Prior = replace(prior, a=prior.a * width / used, b=prior.b * width / used)
            else:
                other = shared.with_width(prior, width)
            log, error = replace(self, prior=other)._weigh(*self._data)
            return float(log), float(error)

        usual = (0.5, 64) if isinstance(prior, Beta) else (1 / 64, 1)
        return shared.over_widths(shared.width_grid(used, *usual), weigh)

    def sequential(self, evidence: Evidence) -> Curve:
        if self.counts.outcomes is None:
            raise shared.no_observations("sfa.binom_test_bf(outcomes)")
        n = np.arange(1.0, len(self.counts.outcomes) + 1)
        return Curve(n, *self._weigh(self.counts.outcomes.cumsum(), n))
