"""The t test with unequal variances or Student t data, by Stan and bridge sampling."""

import math
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from pystanfa.analyses.default_tests import shared
from pystanfa.analyses.default_tests.effect_size import Hypotheses
from pystanfa.analyses.default_tests.result import Width, Wording
from pystanfa.analyses.default_tests.t_data import Observations
from pystanfa.analyses.default_tests.t_model import EffectSizeModel
from pystanfa.analyses.robust import NU_PRIOR, Spread
from pystanfa.engine.errors import ConvergenceError
from pystanfa.evidence.record import Curve, Effect, Evidence
from pystanfa.inputs.ties import tied_group
from pystanfa.posterior.draws import spaced
from pystanfa.priors import Prior
from pystanfa.records import Floats, record
from pystanfa.results.marginal import BRIDGE, bridged_marginal
from pystanfa.results.posterior import Posterior
from pystanfa.results.sampling import sample_model

_DRAWS = (10_000, 40_000)  # The longer runs are made only where the first miss this error:
_MOST_ERROR = 0.005
_SEQUENTIAL_STEPS = 8


class _Marginal(NamedTuple):
    """A log marginal likelihood with its standard error, and the draws of the effect size."""

    log: float
    error: float
    effects: Floats


@record("sampled_t_test")
class SampledTTest:
    """Observations whose likelihood has more to it than their t statistic."""

    observations: Observations
    hypotheses: Hypotheses
    equal_var: bool
    robust: bool
    seed: int
    notes: tuple[str, ...] = ()

    @property
    def n_dropped(self) -> int:
        return self.observations.samples.n_dropped

    def weigh(self) -> Evidence:
        marginal = cache(self._marginal)
        log, error = _compare(self.hypotheses, marginal)
        whole = _mix([(w, marginal(prior, _DRAWS[0])) for w, prior in self.hypotheses.whole()])
        subject, bounds = self.observations.subject, self.hypotheses.whole_prior().support
        posterior = Posterior(
            whole.effects, name="eff_size", label=subject, comp=0.0, bounds=bounds
        )
        return Evidence(
            log=log,
            error=error,
            method=BRIDGE,
            effect=self.hypotheses.effect(posterior, log),
            notes=self.notes,
            data_id=self.observations.digest(),
            **self.hypotheses.statement(subject, self._likelihood),
        )

    def _marginal(self, prior: Prior, draws: int) -> _Marginal:
        """Sample and bridge under one prior on the effect size."""
        if self.robust:
            self._refuse_ties()
            self._refuse_one_scale()
        rng = np.random.default_rng([self.seed, draws, zlib.crc32(repr(prior).encode())])
        model = EffectSizeModel(
            self.observations.samples,
            self.observations.mu,
            priors={"eff_size": prior} | ({"nu": NU_PRIOR} if self.robust else {}),
            robust=self.robust,
            equal_var=self.equal_var,
            level=1,  # Errors of the nodes would not cancel between the two hypotheses.
        )
        parts = []
        for cell in model.cells(rng):
            run = sample_model(cell, draws, int(rng.integers(2**31)))
            found = bridged_marginal(run.model, run.u, rng)
            parts.append((0.0, _Marginal(found.log, found.error, run.parameters["eff_size"])))
        return _mix(parts)

    def _refuse_ties(self) -> None:
        """With ties, a Student t's likelihood grows without bound as its scale shrinks to 0."""
        first, *second = self.observations.samples.groups
        # H0 joins the groups, or puts the mean on 0, and that too can make a majority of ties.
        joined = np.append(first - self.observations.mu, second or 0)
        most = [(np.unique_counts(one).counts.max(), len(one)) for one in (first, *second, joined)]
        hazard = tied_group(self.observations.samples)
        if hazard or any(2 * count > n for count, n in most):
            raise ValueError(
                f"{hazard or 'Half of the values or more equal each other, or mu'}. The Student t "
                "of robust=True would collapse onto them, and give a wrong Bayes factor. "
                "Use robust=False."
            )

    def _refuse_one_scale(self) -> None:
        """Forced to share a scale with a far narrower group, each wide value makes its own mode."""
        groups = self.observations.samples.groups
        if not self.equal_var or len(groups) == 1:
            return
        narrow, wide = sorted(Spread.of(values).mad for values in groups)
        if wide > narrow * (30 if min(self.observations.sizes) >= 5 else 300):
            raise ValueError(
                f"one group is {wide / narrow:.3g} times as spread out as the other, so with "
                "robust=True and equal variances all its values would pass for outliers. "
                "Use equal_var=False."
            )

    @property
    def _likelihood(self) -> str:
        words = "a Student t likelihood" if self.robust else "a normal likelihood"
        if len(self.observations.sizes) == 1:
            return words
        return f"{words} with {'equal' if self.equal_var else 'unequal'} variances"

    def wording(self) -> Wording:
        priors = ["Jeffreys's prior on the variance"]
        priors += ["a flat prior on the grand mean"] * (len(self.observations.sizes) - 1)
        priors += ["Beta(1.5, 1.5) on the first group's share of the variance"] * (
            not self.equal_var
        )
        priors += ["Exponential(1/29) on the degrees of freedom above 1"] * self.robust
        model = (
            f"{self._likelihood}, {', '.join(priors)}, and a prior on the standardised effect "
            f"size. Each hypothesis was sampled in Stan (at least {_DRAWS[0]:,} draws, seed "
            f"{self.seed}), and bridged to its marginal likelihood (Meng and Wong 1996)"
        )
        name = f"{'robust ' * self.robust}{self.observations.samples.design} t test"
        name += " with unequal variances" * (not self.equal_var)
        return Wording(f"Bayesian {name}", self.observations.words(), model)

    def effect(self, evidence: Evidence) -> Effect:
        assert evidence.effect is not None
        return evidence.effect

    def width(self) -> Width:
        return self.hypotheses.width()

    def robustness(self, evidence: Evidence) -> Curve:
        used, marginal = self.width().used, cache(self._marginal)

        def weigh(width: float) -> tuple[float, float]:
            if width == used:
                return evidence.log, evidence.error
            return _compare(self.hypotheses.rescaled(width), marginal)

        return shared.over_widths(shared.width_grid(used, 1 / 8, 2, per_doubling=1), weigh)

    def sequential(self, evidence: Evidence) -> Curve:
        growing = np.column_stack(self.observations.growing_sizes())
        steps = np.unique(np.linspace(0, len(growing) - 1, _SEQUENTIAL_STEPS + 1).round())
        rows = []
        for sizes in growing[steps[1:-1].astype(int)]:
            try:
                earlier = replace(self, observations=self.observations.first(sizes.tolist()))
                rows.append((sizes.sum(), *_compare(self.hypotheses, cache(earlier._marginal))))
            except (ValueError, ConvergenceError):  # The first few values may be tied.
                rows.append((sizes.sum(), math.nan, math.nan))
        return Curve(*np.array([*rows, (growing[-1].sum(), evidence.log, evidence.error)]).T)


def _compare(
    hypotheses: Hypotheses, marginal: Callable[[Prior, int], _Marginal]
) -> tuple[float, float]:
    """The log Bayes factor and its standard error."""
    for draws in _DRAWS:
        h1 = _mix([(weight, marginal(prior, draws)) for weight, prior in hypotheses.h1])
        h0 = marginal(hypotheses.h0, draws)
        error = math.hypot(h1.error, h0.error)
        if error <= _MOST_ERROR:
            break
    return h1.log - h0.log, error


def _mix(parts: list[tuple[float, _Marginal]]) -> _Marginal:
    """The weighted sum of marginal likelihoods, with draws from each in proportion to its share."""
    if len(parts) == 1:
        return parts[0][1]._replace(log=parts[0][0] + parts[0][1].log)
    logs = np.array([weight + part.log for weight, part in parts])
    shares, draws = special.softmax(logs), parts[0][1].effects.size
    counts = np.diff(np.round(np.append(0, shares.cumsum()) * draws)).astype(int)
    taken = [
        part.effects.ravel()[spaced(draws, count)]
        for (_, part), count in zip(parts, counts, strict=True)
    ]
    error = math.hypot(*(shares * [part.error for _, part in parts]))
    # Shuffled, so that diagnostics do not take the order of the parts for a drifting chain.
    mixed = np.random.default_rng(0).permutation(np.concatenate(taken))
    return _Marginal(float(special.logsumexp(logs)), error, mixed)
