"""The part of a linear fit that predicts: group effects, fitted values and new data."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from pystanfa.analyses.lm import conditions
from pystanfa.analyses.lm.effects import CHUNK, Effects
from pystanfa.analyses.lm.model import LinearModel
from pystanfa.engine.density import Density
from pystanfa.inputs import options
from pystanfa.inputs.columns import Frame, tidy
from pystanfa.inputs.design import GroupFactor, Rows
from pystanfa.inputs.values import listing
from pystanfa.posterior import draws
from pystanfa.posterior.summary import draws_frame
from pystanfa.records import Floats, Ints
from pystanfa.results.fit import Fit
from pystanfa.results.posterior import Posterior

if TYPE_CHECKING:
    from pystanfa.views.style import Figure

MOST_CELLS = 200_000_000
"""Rows times draws, above which a sum over the rows uses fewer draws."""

_LEAST_DRAWS = 1_000
_MOST_EFFECTS = 6
_ESTIMATES = ["mean", "sd", "median", "hdi_low", "hdi_high"]


class PredictingFit(Fit):
    """A `Fit` of a linear model, with its group effects and predictions, all made on demand."""

    model: LinearModel

    # Group effects

    def __getitem__(self, name: str) -> Posterior:
        found = self._group_effect(name)
        if found is None:
            return super().__getitem__(name)
        group, level, k = found
        values = self._effects().of(group, np.array([level]))[k, 0]
        label = f"effect of {group.label} {group.levels[level]} on {group.columns.names[k]}"
        shaped = values.reshape(self.unconstrained.shape[:2])
        return Posterior(shaped, name=name, label=label, cred_mass=self.cred_mass, comp=0.0)

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or self._group_effect(name) is not None

    def _group_effect(self, name: object) -> tuple[GroupFactor, int, int] | None:
        for group in self.model.design.groups:
            opening = f"r_{group.label}["
            if isinstance(name, str) and name.startswith(opening) and name.endswith("]"):
                level, _, effect = map(tidy, name[len(opening) : -1].rpartition(","))
                if level in group.levels and effect in group.columns.names:
                    return group, group.levels.index(level), group.columns.names.index(effect)
        return None

    def _group(self, group: str | None) -> GroupFactor:
        groups = {one.label: one for one in self.model.design.groups}
        if not groups:
            raise ValueError(f"{self.model.design.text!r} has no grouping term such as (1 | id).")
        label = next(iter(groups)) if group is None and len(groups) == 1 else group
        options.check_choice("group", label, list(groups))
        return groups[str(label)]

    def group_effects(self, group: str | None = None) -> pd.DataFrame:
        """Each level's deviations from the coefficients, indexed by level and effect.

        The columns are `mean sd median hdi_low hdi_high`. `group` names the grouping factor, and
        may be left out where there is only one.
        """
        factor = self._group(group)
        effects, count = self._effects(), len(factor.levels)
        pieces = min(math.ceil(count * factor.width * effects.count / CHUNK), count)
        parts = (effects.of(factor, levels) for levels in np.array_split(np.arange(count), pieces))
        table = np.vstack(
            [self._estimates(part.swapaxes(0, 1).reshape(-1, effects.count)) for part in parts]
        )
        labels = [factor.levels, factor.columns.names]
        index = pd.MultiIndex.from_product(labels, names=[factor.label, "effect"])
        return pd.DataFrame(table, index, _ESTIMATES)

    def _estimates(self, values: Floats) -> Floats:
        ordered = np.sort(values, axis=1)
        ends = [draws.hdi(row, self.cred_mass, (-np.inf, np.inf)) for row in ordered]
        middle = draws.quantile(ordered.T, np.array([0.5]))[0]
        return np.column_stack([values.mean(axis=1), values.std(axis=1, ddof=1), middle, ends])

    @cached_property
    def _sampled_effects(self) -> Floats:
        """The group effects that Stan sampled, by effect and draw, from the stored coordinates."""
        if not (self.model.guide and self.model.guide.levels):
            return np.empty((0, self.n_draws))
        stan = Density(self.model.problem(False)).constrain(self.unconstrained)
        for name, values in self.model.parameters(stan, False).items():
            if not np.allclose(values, self.sampled[name], 1e-12, 1e-4 * values.std()):
                raise ValueError(
                    f"this fit was saved by pystanfa {self.versions['pystanfa']}, whose group "
                    "effects this release cannot recover. Fit the model again."
                )
        return np.ascontiguousarray(stan["b"].reshape(self.n_draws, -1).T)

    def _effects(self, chosen: Ints | None = None) -> Effects:
        """The draws, or the `chosen` ones, with their group effects."""
        model, at = self.model, slice(None) if chosen is None else chosen
        sampled = {name: values.ravel()[at] for name, values in self.sampled.items()}
        seed = (self.seed, 2, 0 if chosen is None else int(chosen[0]))
        if self.prior_only or not model.design.groups:
            return Effects(model.regression, sampled, seed)
        statistics = None if model.robust else model.statistics
        return Effects(model.regression, sampled, seed, self._sampled_effects[:, at], statistics)

    def _effects_for(self, rows: int) -> Effects:
        """All the draws, or as many as a sum over this many rows needs."""
        count = max(MOST_CELLS // rows, _LEAST_DRAWS)
        return self._effects(None if count >= self.n_draws else draws.spaced(self.n_draws, count))

    # Prediction

    def replicates(self, count: int) -> Iterator[Floats]:
        """`count` data sets simulated for the fitted rows and levels, one at a time."""
        rng, rows, chosen = self.rng(), self.model.design.rows, draws.spaced(self.n_draws, count)
        size = max(10 * CHUNK // rows.count, 1)
        for start in range(0, len(chosen), size):
            batch = self._effects(chosen[start : start + size]).simulate(rows, rng)
            yield from (column.copy() for column in batch.T)

    def predict(
        self,
        newdata: Frame | None = None,
        *,
        kind: Literal["observation", "mean"] = "observation",
        groups: bool = True,
        new_levels: bool = False,
        summary: bool = True,
    ) -> pd.DataFrame:
        """Predict the outcome, on the scale that the formula gives it.

        Parameters
        ----------
        newdata : DataFrame or dict of columns, optional
            The rows to predict. By default the fitted ones, indexed by position in the data.
        kind : {"observation", "mean"}
            A new observation, with its residual; or its expected value.
        groups : bool
            Whether to add the rows' group effects. Without them, `newdata` needs no grouping
            columns, and the prediction is for a group whose effects are 0.
        new_levels : bool
            Whether to accept levels of a grouping factor that the fit has not seen. Their effects
            are drawn from the population of levels.
        summary : bool
            Whether to give `mean sd median hdi_low hdi_high` by row, or else the draws, indexed
            by chain and draw with a column for each row.

        Examples
        --------
        >>> import pystanfa as sfa
        >>> fit = sfa.lm("mpg ~ wt", sfa.load_example("mtcars"))
        >>> fit.predict({"wt": [2, 4]}, kind="mean")["median"].round().tolist()
        [27.0, 16.0]
        """
        options.check_choice("kind", kind, ("observation", "mean"))
        flags = {"groups": groups, "new_levels": new_levels, "summary": summary}
        for name, flag in flags.items():
            options.check_flag(name, flag)
        rows, index = self._rows(newdata, groups, new_levels)
        effects = self._effects_for(rows.count) if summary else self._effects()
        rng = self.rng()
        table = np.empty((rows.count, len(_ESTIMATES) if summary else effects.count))
        for at, values, _ in effects.fitted(rows):
            if kind == "observation":
                values += effects.errors(len(at), rng)
            table[at] = self._estimates(values) if summary else values
        if summary:
            return pd.DataFrame(table, index, _ESTIMATES)
        chains = draws_frame({"sigma": self.sampled["sigma"]}).index
        return pd.DataFrame(table.T, chains, index, copy=False)

    def _rows(
        self, newdata: Frame | None, groups: bool, new_levels: bool
    ) -> tuple[Rows, "pd.Index[int]"]:
        design = self.model.design
        if newdata is None:
            rows = design.rows if groups else Rows(design.rows.count, design.rows.values, {})
            return rows, pd.Index(design.positions)
        rows, unseen = design.read_new(newdata, groups=groups)
        for label, levels in unseen.items():
            if levels and not new_levels:
                raise ValueError(
                    f"newdata has the unknown level {listing(levels, 3)} of {label!r}. Pass "
                    "new_levels=True to draw its effects from the population of levels."
                )
        return rows, newdata.index if isinstance(newdata, pd.DataFrame) else pd.RangeIndex(
            rows.count
        )

    # Figures

    def plot_effects(
        self, effects: str | Sequence[str] | None = None, points: bool = True
    ) -> "Figure":
        """The expected outcome along each effect, with its HDI, over the data.

        An effect is a predictor, or up to three joined as in ``"dose:supp"``: the first runs along
        the axis, the second gives the colours and the third the panels. The default is the first
        six of the model's largest terms. Other numbers are held at their means, other factors at
        their first level, and group effects at 0.
        """
        from pystanfa.views.lm_figures import plot_effects

        design = self.model.design
        options.check_flag("points", points)
        chosen = conditions.choose_effects(design, effects)
        shown = chosen[: None if effects else _MOST_EFFECTS]
        sampled, panels = self._effects(), []
        for columns in shown:
            parts = sampled.fitted(conditions.grid(design, columns))
            table = np.vstack([self._estimates(part.mean) for part in parts])
            panels.append(conditions.effect(design, columns, table[:, 2:], points))
        return plot_effects(panels, design.formula.outcome.label, self.cred_mass, len(chosen))

    def plot_group_effects(self, group: str | None = None) -> "Figure":
        """Each level's deviations from the coefficients, with their HDIs, in order of size."""
        from pystanfa.views.lm_figures import plot_group_effects

        return plot_group_effects(self.group_effects(group), self.cred_mass)
