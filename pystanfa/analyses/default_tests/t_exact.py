"""The t test with normal data and one variance, which depends on the data only through t."""

import numpy as np

from pystanfa.analyses.default_tests import shared
from pystanfa.analyses.default_tests.effect_size import NO_EFFECT, Hypotheses
from pystanfa.analyses.default_tests.result import Width, Wording
from pystanfa.analyses.default_tests.t_data import Observations
from pystanfa.evidence import t_statistic
from pystanfa.evidence.quadrature import error_bound
from pystanfa.evidence.record import Curve, Effect, Evidence, Number, plain
from pystanfa.records import fingerprint, record
from pystanfa.views import text


@record("default_t_test")
class ExactTTest:
    """A t statistic with its one or two sample sizes, and the observations where they are known."""

    t: Number
    sizes: tuple[Number, ...]
    hypotheses: Hypotheses
    observations: Observations | None = None
    notes: tuple[str, ...] = ()

    @property
    def n_dropped(self) -> int:
        return self.observations.samples.n_dropped if self.observations else 0

    @property
    def _subject(self) -> str:
        return self.observations.subject if self.observations else "effect size"

    @property
    def _information(self) -> tuple[Number, Number]:
        """The effective sample size, and the degrees of freedom."""
        return 1 / sum(1 / n for n in self.sizes), sum(self.sizes) - len(self.sizes)

    def _log(self, hypotheses: Hypotheses) -> Number:
        statistic = self.t, *self._information
        return hypotheses.log_bf(
            lambda prior: 0.0 if prior is NO_EFFECT else t_statistic.log_bf_t(*statistic, prior)
        )

    def weigh(self) -> Evidence:
        log = plain(self._log(self.hypotheses))
        return Evidence(
            log=log,
            error=plain(error_bound(log)),
            method="quadrature",
            notes=self.notes,
            data_id=fingerprint(self.t, *self.sizes),
            **self.hypotheses.statement(self._subject, "t test"),
        )

    def wording(self) -> Wording:
        design = "two-sample" if len(self.sizes) == 2 else "one-sample or paired"
        df = self._information[1]
        if np.ndim(self.t + df):
            data = text.plural(np.size(self.t + df), "t statistic")
        elif self.observations:
            design = self.observations.samples.design
            data = f"{self.observations.words()}; t({df:.0f}) = {text.number(self.t)}"
        else:
            sizes = " and ".join(f"{n:,.0f}" for n in self.sizes)
            data = f"t({df:.0f}) = {text.exact(self.t)}, n = {sizes}"
        variance = " with equal variances" if len(self.sizes) == 2 else ""
        model = (
            f"a normal likelihood{variance} and a prior on the standardised effect size "
            "(Rouder et al. 2009; Gronau, Ly and Wagenmakers 2020)"
        )
        return Wording(f"Bayesian {design} t test", data, model)

    def effect(self, evidence: Evidence) -> Effect:
        prior, statistic = self.hypotheses.whole_prior(), (self.t, *self._information)
        log_total = t_statistic.log_bf_t(*statistic, prior)
        posterior = shared.on_grid(
            t_statistic.posterior_grid_t(*statistic, prior),
            lambda x: (
                prior.logpdf(x) + t_statistic.log_likelihood_ratio_t(x, *statistic) - log_total
            ),
            name="eff_size",
            label=self._subject,
            comp=0.0,
            bounds=prior.support,
        )
        return self.hypotheses.effect(posterior, evidence.log)

    def width(self) -> Width:
        return self.hypotheses.width()

    def robustness(self, evidence: Evidence) -> Curve:
        def weigh(width: float) -> tuple[float, float]:
            log = float(self._log(self.hypotheses.rescaled(width)))
            return log, float(error_bound(log))

        return shared.over_widths(shared.width_grid(self.width().used, 1 / 16, 2), weigh)

    def sequential(self, evidence: Evidence) -> Curve:
        if self.observations is None:
            raise shared.no_observations("sfa.t_test_bf(x, y)")
        sizes = self.observations.growing_sizes()
        growing = ExactTTest(self.observations.t(sizes), tuple(sizes), self.hypotheses)
        logs = growing._log(self.hypotheses)
        return Curve(np.sum(sizes, axis=0, dtype=float), logs, error_bound(logs))
