"""The Bayes factor of a model against its restriction to an equality."""

import math
from collections.abc import Mapping

import numpy as np

from pystanfa.engine.density import Density
from pystanfa.evidence.bridge import Estimate
from pystanfa.evidence.contrast_density import log_density_at_zero
from pystanfa.evidence.record import Effect
from pystanfa.evidence.slices import Slice
from pystanfa.inputs.hypothesis import Hypothesis
from pystanfa.records import Floats
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.results.contrast import Contrast
from pystanfa.results.fit import Fit
from pystanfa.results.marginal import BRIDGE, bridged_marginal
from pystanfa.results.model import Model
from pystanfa.results.posterior import Posterior
from pystanfa.results.sampling import sample_model
from pystanfa.views import text

_LEAST_SHARE = 0.05  # Of draws on each side of the null, for a density estimated from them.
_GOOD_ERROR = 0.005
_WORST_ERROR = 0.2


def weigh_equality(fit: Fit, hypothesis: Hypothesis, method: str) -> BayesFactor:
    """The equality is H0, and the fitted model is H1."""
    expression, null, _ = hypothesis.interval() or (None, 0.0, 0.0)
    if expression is None or expression.linear() is None:
        raise ValueError(
            f"an equality must be linear in the parameters, and {hypothesis.text!r} is not."
        )
    test = _Equality(fit, Contrast(fit.model, hypothesis.names, expression), null)
    posterior = test.contrast.posterior(fit.sampled, comp=null, cred_mass=fit.cred_mass)
    (log, error), route = test.weigh(method, posterior)
    height = test.prior_height.log
    name, value = str(expression), text.exact(null)
    return BayesFactor(
        log=log,
        error=error,
        method=route,
        h1=f"{name} ≠ {value}",
        h0=f"{name} = {value}",
        effect=Effect(
            posterior,
            test.contrast.prior(),
            null,
            (height, height - log) if math.isfinite(height) else None,
        ),
        models=(
            fit.model.identity,
            test.fixed.identity if test.fixed else f"{fit.model.identity} {name} = {value}",
        ),
        data_id=fit.model.data_id,
    )


class _Equality:
    """The routes to the evidence on `contrast` = `null`. Each gives log BF10, with its name."""

    def __init__(self, fit: Fit, contrast: Contrast, null: float) -> None:
        self.fit, self.contrast, self.null = fit, contrast, null
        self._check()
        self.prior_height = log_density_at_zero(self._offset, contrast.priors)
        # With one parameter, H0 is the model with a spike, even where the prior's density is 0.
        self.spike: tuple[str, float] | None = None
        if contrast.linear and len(contrast.priors) == 1:
            ((name, weight),) = contrast.linear.weights.items()
            value = float(
                np.clip((null - contrast.linear.constant) / weight, *contrast.priors[name].support)
            )
            self.spike = name, value
            self.prior_height = Estimate(
                float(contrast.priors[name].logpdf(value)) - math.log(abs(weight)), 0.0
            )
        self.fixed = fit.model.fixed(*self.spike) if self.spike else None
        if self.fixed is None and not math.isfinite(self.prior_height.log):
            size = "infinite" if self.prior_height.log > 0 else "0"
            raise ValueError(
                f"the prior density of {contrast.function} at {null:g} is {size}, so the model has "
                "no proper restriction to it. Choose priors that are positive and finite there."
            )

    def _check(self) -> None:
        contrast, (low, high) = self.contrast, self.contrast.support
        if contrast.vague:
            raise ValueError(
                f"{contrast.function} rests on the vague default prior of "
                f"{', '.join(contrast.vague)}, whose arbitrary width would set the Bayes factor. "
                f"{contrast.model.prior_advice}"
            )
        if not low <= self.null <= high:
            raise ValueError(
                f"the null value {self.null:g} lies outside {low:g} to {high:g}, the support of "
                f"{contrast.function} under its prior."
            )
        if self.null in (low, high) and len(contrast.priors) > 1:
            raise ValueError(
                f"{contrast.function} = {self.null:g} puts several parameters on their bounds, "
                "where its prior density is 0. Fix them with sfa.Point, and use sfa.bayes_factor."
            )

    def _offset(self, sampled: Mapping[str, Floats]) -> Floats:
        return self.contrast(sampled) - self.null

    def weigh(self, method: str, posterior: Posterior) -> tuple[Estimate, str]:
        """The best route that `method` allows."""
        if method != "bridge" and (exact := self._exact()):
            return exact
        is_inside = (
            min(posterior.prob(above=self.null), posterior.prob(below=self.null)) >= _LEAST_SHARE
        )
        if method != "bridge" and is_inside:
            estimated = self._against_prior(
                self._slice(*self.fit.unconstrained_posterior()).log_density_at_zero()
            )
            if method == "savage-dickey" or estimated.error < _GOOD_ERROR:
                return estimated, "Savage-Dickey ratio, estimated from draws"
        if method == "savage-dickey":
            raise ValueError(
                f"under {_LEAST_SHARE:.0%} of the draws lie on one side of {self.null:g}, too few "
                "to estimate the posterior density there. Use method='auto' or 'bridge'."
            )
        return self._bridge()

    def _against_prior(self, posterior_height: Estimate) -> Estimate:
        prior = self.prior_height
        return Estimate(
            prior.log - posterior_height.log, math.hypot(prior.error, posterior_height.error)
        )

    def _exact(self) -> tuple[Estimate, str] | None:
        known = self.fit.model.exact_posteriors
        if not known or len(self.contrast.priors) > 2:
            return None
        if self.spike:
            part = known[self.spike[0]]
            log = part.log_evidence - float(part.log_likelihood(np.array(self.spike[1])))
            return Estimate(log, 0.0 if part.is_closed_form else 1e-7), "exact Savage-Dickey ratio"
        height = log_density_at_zero(
            self._offset, {name: known[name] for name in self.contrast.priors}
        )
        return self._against_prior(height), "Savage-Dickey ratio, by quadrature"

    def _slice(self, model: Model, u: Floats) -> Slice:
        density = Density(model.problem(False))
        return Slice(
            density.log_density,
            lambda v: self._offset(model.parameters(density.constrain(v), False)),
            u,
        )

    def _bridge(self) -> tuple[Estimate, str]:
        full, rng = (
            self.fit.marginal_likelihood("bridge"),
            np.random.default_rng([self.fit.seed, 2]),
        )
        if self.fixed:
            density = Density(self.fixed.problem(False))
            if density.log_density(np.zeros(density.size)) == -math.inf:
                return Estimate(math.inf, 0.0), "exact"
            found = sample_model(self.fixed, self.fit.n_draws, int(rng.integers(2**31)))
            restricted = bridged_marginal(found.model, found.u, rng)
            return Estimate(
                full.log - restricted.log, math.hypot(full.error, restricted.error)
            ), BRIDGE

        model, u = self.fit.unconstrained_posterior()
        while True:
            integral, typical = self._slice(model, u).log_integral(rng)
            better = model.refined(
                model.parameters(Density(model.problem(False)).constrain(typical), False)
            )
            if better is None:
                break
            model = better
        estimate = self._against_prior(
            Estimate(integral.log - full.log, math.hypot(integral.error, full.error))
        )
        if not estimate.error < _WORST_ERROR:
            raise ValueError(
                f"the model with {self.contrast.function} = {self.null:g} could not be integrated "
                "accurately. Fit it as a model of its own, and use sfa.bayes_factor."
            )
        return estimate, f"{BRIDGE}, with importance sampling under H0"
