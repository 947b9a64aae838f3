"""A linear model with its data, as the shared code sees it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from pystanfa.analyses.lm import checks
from pystanfa.analyses.lm.conditions import typical_cells
from pystanfa.analyses.lm.effects import Effects
from pystanfa.analyses.lm.guide import Guide, make_guide
from pystanfa.analyses.lm.least_squares import LeastSquares, least_squares
from pystanfa.analyses.lm.parameters import BOUNDS, CENTRED, Parameter, list_parameters
from pystanfa.analyses.lm.program import Program
from pystanfa.analyses.lm.statistics import Regression, Statistics, gather
from pystanfa.engine.programs import Problem
from pystanfa.inputs.design import Design
from pystanfa.priors import Flat, Point, Prior
from pystanfa.records import Floats, fingerprint, record
from pystanfa.results.model import Description, Model, Quantity
from pystanfa.views import lm_text

if TYPE_CHECKING:
    from pystanfa.results.fit import Fit
    from pystanfa.views.style import Figure

_MOST_PANELS = 12


@record("linear_model")
class LinearModel(Model):
    """A design under its priors. The intercept has its prior where the predictors are `centres`."""

    design: Design
    family: str
    centres: Floats
    guide: Guide | None = None

    prior_advice = (
        "Give priors in the outcome's units, as in priors={'b': sfa.Normal(0, 10), "
        "'sd': sfa.Exponential(0.1)}, or compare the models by LOO."
    )

    @property
    def robust(self) -> bool:
        """Whether the errors are Student t."""
        return self.family == "student"

    @cached_property
    def listing(self) -> tuple[Parameter, ...]:
        """The parameters that take a prior; the coefficients come first."""
        return list_parameters(self.design, self.robust)

    @cached_property
    def regression(self) -> Regression:
        """The centred design, with the largest grouping factor first."""
        design = self.design
        groups = sorted(design.groups, key=lambda group: -group.width * len(group.levels))
        y_centre = float(np.median(design.y[:1001])) if design.formula.intercept else 0.0
        return Regression(design, self.centres, y_centre, tuple(groups))

    @cached_property
    def statistics(self) -> Statistics:
        """The sufficient statistics for normal errors."""
        return gather(self.regression)

    def prepared(self) -> Self:
        """This model checked, and with a guide for the sampler."""
        priors = [self.priors[name] for name in self.design.fixed.names]
        flat = np.array([isinstance(prior, Flat) for prior in priors], dtype=bool)
        checks.check_size(self.regression, self.robust)
        checks.check_identified(self.regression, self.statistics, flat)
        checks.check_slopes(self.regression, self.statistics)
        if not isinstance(self.priors["sigma"], Point):
            checks.check_residuals(self.regression, self.statistics)
            if self.robust:
                checks.check_ties(self.regression)
        guide = make_guide(self.regression, self.statistics, self.priors, self.robust)
        ready = replace(self, guide=guide)
        vars(ready)["statistics"] = self.statistics  # They take a pass over all the rows.
        return ready

    def without(self, row: int) -> Self:
        """The same model, priors and centring, on all the rows but one."""
        kept = np.arange(self.design.rows.count) != row
        design = replace(self.design, y=self.design.y[kept], rows=self.design.rows.take(kept))
        return replace(self, design=design).prepared()

    # Sampling

    def _program(self, prior_only: bool) -> Program:
        guide = None if prior_only else self.guide
        return Program(self.regression, self.listing, self.priors, self.robust, guide)

    def problem(self, prior_only: bool) -> Problem:
        flat = [name for name, prior in self.priors.items() if isinstance(prior, Flat)]
        if prior_only and flat:
            raise ValueError(
                f"{flat[0]} has a flat prior, which cannot be sampled. Give a proper one, as in "
                "priors={'b': sfa.Normal(0, 10)}."
            )
        return self._program(prior_only).problem(None if prior_only else self.statistics)

    def parameters(self, stan: Mapping[str, Floats], prior_only: bool) -> dict[str, Floats]:
        return self._program(prior_only).named(stan["theta"])

    @cached_property
    def quantities(self) -> Mapping[str, Quantity]:
        found = {
            one.name: Quantity(
                one.label, 0.0 if one.kind in ("b", "cor") else None, BOUNDS[one.kind]
            )
            for one in self.listing
        }
        if self.design.formula.intercept:
            slopes = zip(self.design.fixed.names[1:], self.centres[1:].tolist(), strict=True)
            terms = {CENTRED: 1.0} | {name: -mean for name, mean in slopes if mean}
            found["Intercept"] = Quantity("intercept", terms=terms)
            found[CENTRED] = Quantity("intercept at the predictors' means", listed=False)
        return found

    # Evidence

    @property
    def data_id(self) -> str:
        return fingerprint(self.design.y)

    @property
    def name(self) -> str:
        return self.design.text + " with Student t errors" * self.robust

    @property
    def marginal_priors(self) -> Mapping[str, Prior]:
        return {one.sampled: self.priors[one.name] for one in self.listing}

    def fixed(self, name: str, value: float) -> Self | None:
        one = next((one for one in self.listing if one.sampled == name), None)
        # Only a correlation with its block's first effect is itself a partial correlation.
        if one is None or (one.kind == "cor" and one.effects[0] != one.block.start):
            return None
        return replace(self, priors={**self.priors, one.name: Point(value)}).prepared()

    # Data and views

    @property
    def n_dropped(self) -> int:
        return len(self.design.dropped)

    def observed(self) -> Floats:
        return self.design.y

    def replicate(self, draw: Mapping[str, float], rng: np.random.Generator) -> Floats:
        """New data from new levels of every grouping factor."""
        sampled = {name: np.array([value]) for name, value in draw.items()}
        effects = Effects(self.regression, sampled, (int(rng.integers(2**32)),))
        return effects.simulate(self.design.rows, rng)[:, 0]

    def predictive(
        self, sampled: Mapping[str, Floats], rng: np.random.Generator
    ) -> dict[str, Floats]:
        """A new observation in each cell of the factors, from a new level of each grouping."""
        labels, rows = typical_cells(self.design)
        flat = {name: values.ravel() for name, values in sampled.items()}
        values = Effects(self.regression, flat, (int(rng.integers(2**32)),)).simulate(rows, rng)
        shape = sampled["sigma"].shape
        return {label: row.reshape(shape) for label, row in zip(labels, values, strict=True)}

    def classical(self, alternative: str, level: float) -> LeastSquares:
        return least_squares(self.regression, self.statistics, alternative, level)

    def describe(self) -> Description:
        slopes = [one.name for one in self.listing if one.kind == "b"]
        names = [one.name for one in self.listing]
        title, data, method = lm_text.describe(self.design, self.robust)
        return Description(title, data, method, names, slopes or names[:1])

    def plot(self, fit: "Fit") -> "Figure":
        from pystanfa.views.lm_figures import plot_parameters

        names = fit.parameters
        return plot_parameters([fit[name] for name in names[:_MOST_PANELS]], len(names))

    def plot_predictive(self, fit: "Fit") -> "Figure":
        from pystanfa.views.lm_figures import plot_replicates

        count = min(max(10_000_000 // len(self.design.y), 40), 400)
        return plot_replicates(
            self.design.y, fit.replicates(count), self.design.formula.outcome.label
        )
