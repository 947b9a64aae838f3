"""A hypothesis's arithmetic, bound to the sampled parameters of a model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pystanfa.evidence.contrast_density import prior_points
from pystanfa.inputs.hypothesis import Expression, Linear
from pystanfa.posterior.distribution import Distribution
from pystanfa.priors import Point, Prior
from pystanfa.records import Floats
from pystanfa.results.model import Model
from pystanfa.results.posterior import Posterior


@dataclass(frozen=True)
class Contrast:
    """`function` of the quantities `names` of `model`."""

    model: Model
    names: Sequence[str]
    function: Callable[[Mapping[str, Floats]], Floats]

    def __call__(self, sampled: Mapping[str, Floats]) -> Floats:
        """Its values, from those of the sampled parameters. Fixed ones may be left out."""
        return self.function(self.named(sampled))

    def named(self, sampled: Mapping[str, Floats]) -> dict[str, Floats]:
        """The values of the quantities that it names."""
        filled = {name: np.array(value) for name, value in self._spikes.items()} | dict(sampled)
        with np.errstate(all="ignore"):
            return {name: self.model.evaluate(name, filled) for name in self.names}

    @cached_property
    def _spikes(self) -> dict[str, float]:
        return {n: p.value for n, p in self.model.marginal_priors.items() if isinstance(p, Point)}

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """The prior of each sampled parameter that it depends on, and that is not fixed."""
        sources = [source for name in self.names for source in self.model.sources(name)]
        if self.linear:
            sources = list(self.linear.weights)
        free = [name for name in dict.fromkeys(sources) if name not in self._spikes]
        if not free:
            raise ValueError(
                f"{', '.join(self.names)} cannot vary in this fit, so there is nothing to test."
            )
        return {name: self.model.marginal_priors[name] for name in free}

    @property
    def vague(self) -> list[str]:
        """Those of them whose priors are vague defaults."""
        return [name for name in self.priors if name in self.model.vague]

    @cached_property
    def linear(self) -> Linear | None:
        """It as a linear form of the free sampled parameters, if it is one."""
        form = self.function.linear() if isinstance(self.function, Expression) else None
        return form and self._expand(form)

    def _expand(self, form: Linear) -> Linear | None:
        total = Linear({}, form.constant)
        for name, weight in form.weights.items():
            quantity = self.model.quantities[name]
            part: Linear | None = (
                Linear({}, self._spikes[name]) if name in self._spikes else Linear({name: 1})
            )
            if quantity.terms:
                part = self._expand(Linear(quantity.terms))
            if quantity.formula or part is None:
                return None
            total = total.plus(part, weight)
        return total

    @property
    def support(self) -> tuple[float, float]:
        """Bounds on the values that the priors allow it."""
        if self.linear is None:
            plain = self.model.quantities.get(str(self.function))
            return plain.bounds if plain else (-math.inf, math.inf)
        ends = [
            sorted(w * end for end in self.priors[n].support)
            for n, w in self.linear.weights.items()
        ]
        low, high = (self.linear.constant + sum(side) for side in zip(*ends, strict=True))
        return low, high

    def posterior(self, sampled: Mapping[str, Floats], **labels: Any) -> Posterior:
        """Its posterior, from a fit's draws."""
        plain = self.model.quantities.get(str(self.function))
        is_expression = isinstance(self.function, Expression)
        name = str(self.function) if is_expression else "smallest gap in the order"
        draws = self(sampled)
        if not np.isfinite(draws).all():
            raise ValueError(
                f"{name} is not a finite number at every draw, so it cannot be tested."
            )
        label = plain.label if plain else ""
        return Posterior(draws, name=name, label=label, bounds=self.support, **labels)

    def prior(self) -> Distribution | None:
        """Its prior, for a figure; None where that is vague."""
        if self.vague:
            return None
        if self.linear is None or len(self.priors) > 1:
            values = self(prior_points(self.priors))
            return Distribution(values[np.isfinite(values)], bounds=self.support)
        ((name, prior),) = self.priors.items()
        x = np.unique(prior.ppf(np.sin(np.linspace(0.003, np.pi / 2 - 0.003, 2000)) ** 2))
        x = x[np.isfinite(prior.logpdf(x))][:: 1 if self.linear.weights[name] > 0 else -1]
        return Distribution.from_density(
            self({name: x}), np.exp(prior.logpdf(x)), bounds=self.support
        )
