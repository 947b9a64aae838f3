"""A fitted linear model."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pystanfa.analyses.lm import accuracy
from pystanfa.analyses.lm.accuracy import Accuracy
from pystanfa.analyses.lm.effects import Effects
from pystanfa.analyses.lm.model import LinearModel
from pystanfa.analyses.lm.parameters import CENTRED
from pystanfa.analyses.lm.prediction import MOST_CELLS, PredictingFit
from pystanfa.inputs import options
from pystanfa.posterior.predictive_accuracy import k_limit
from pystanfa.records import Floats, record
from pystanfa.results.fit import Run, fit_model
from pystanfa.results.posterior import Posterior
from pystanfa.views import lm_text

if TYPE_CHECKING:
    from xarray import DataTree

    from pystanfa.views.style import Figure

MOST_REFITS = 30


@record("linear_fit")
class LinearFit(PredictingFit):
    """What `lm` returns: a `Fit` that also predicts, and says how well.

    Beyond the parameters in `summary`, a group effect is there by its name in brms, such as
    ``fit["r_Subject[308,Days]"]``.
    """

    model: LinearModel

    # Accuracy

    def loo(self, refit: int = MOST_REFITS) -> Accuracy:
        """Leave-one-out cross-validation by Pareto-smoothed importance sampling.

        elpd = sum of log p(y[i] | all other rows). The model is fitted again for each row whose
        Pareto k is too high (above 0.7), up to `refit` of them, the worst first.

        References
        ----------
        Vehtari, Gelman and Gabry (2017), Statistics and Computing 27, 1413-1432.

        Examples
        --------
        >>> import pystanfa as sfa
        >>> round(sfa.lm("mpg ~ wt", sfa.load_example("mtcars")).loo().p)
        3
        """
        most = options.check_integer("refit", refit, 0, options.MOST_DRAWS)
        lppd, elpd, k, used = self._importance
        bad = np.argsort(-k)[: np.sum(k > k_limit(used))].tolist()
        pointwise = elpd.copy()
        pointwise[bad[:most]] = [self._held_out(row) for row in bad[:most]]
        notes, refitted = lm_text.loo_note(len(bad), most, k_limit(used)), tuple(sorted(bad[:most]))
        return Accuracy("LOO", pointwise, lppd.copy(), used, k.copy(), refitted, notes)

    @cached_property
    def _importance(self) -> tuple[Floats, Floats, Floats, int]:
        effects = self._posterior_effects("loo")
        return *accuracy.importance_loo(effects), effects.count

    @cached_property
    def _refits(self) -> dict[int, float]:
        return {}

    def _held_out(self, row: int) -> float:
        design = self.model.design
        if row not in self._refits:
            try:
                model = self.model.without(row)
            except ValueError as error:
                raise ValueError(
                    f"LOO cannot leave out the row at position {design.positions[row]}: "
                    f"without it, {error}"
                ) from None
            run = Run(self.cred_mass, max(self.n_draws, 4000), self.seed)
            effects = fit_model(model, run, LinearFit)._effects()
            one = design.rows.take(np.array([row]))
            self._refits[row] = accuracy.held_out(effects, one, design.y[row])
        return self._refits[row]

    def waic(self) -> Accuracy:
        """Watanabe's information criterion, on the scale of elpd.

        elpd = sum of log mean p(y[i] | draw), less the variance of log p(y[i] | draw).

        References
        ----------
        Watanabe (2010), Journal of Machine Learning Research 11, 3571-3594.

        Examples
        --------
        >>> import pystanfa as sfa
        >>> round(sfa.lm("mpg ~ wt", sfa.load_example("mtcars")).waic().p)
        3
        """
        effects = self._posterior_effects("waic")
        lppd, penalty = accuracy.waic(effects)
        notes = lm_text.waic_note(penalty)
        return Accuracy("WAIC", lppd - penalty, lppd, effects.count, notes=notes)

    def _posterior_effects(self, method: str) -> Effects:
        if self.prior_only:
            raise ValueError(f"{method}() needs the posterior, and this fit is of the prior alone.")
        return self._effects_for(self.model.design.rows.count)

    def r2(self) -> Posterior:
        """Bayesian R^2: var(fitted) / (var(fitted) + var(residual)), group effects included.

        References
        ----------
        Gelman, Goodrich, Gabry and Vehtari (2019), The American Statistician 73, 307-309.

        Examples
        --------
        >>> import pystanfa as sfa
        >>> round(sfa.lm("mpg ~ wt", sfa.load_example("mtcars")).r2().median(), 2)
        0.75
        """
        design = self.model.design
        effects = self._effects_for(design.rows.count if design.groups else 1)
        values = accuracy.r_squared(effects, self.model.statistics)
        if effects.count == self.n_draws:
            values = values.reshape(self.unconstrained.shape[:2])
        label = "share of variance explained"
        return Posterior(
            values, name="R2", label=label, cred_mass=self.cred_mass, bounds=(0.0, 1.0)
        )

    def to_arviz(self, pointwise: bool = True) -> "DataTree":
        """The draws and the data as ArviZ's DataTree.

        With `pointwise` it holds what `az.loo` and ArviZ's predictive checks need: the log
        likelihood and a replicate of every row under every draw.
        """
        from arviz_base import dict_to_dataset

        tree, rows, shape = super().to_arviz(), self.model.design.rows, self.unconstrained.shape[:2]
        if not options.check_flag("pointwise", pointwise):
            return tree
        if rows.count * self.n_draws > MOST_CELLS:
            raise ValueError(
                f"{rows.count:,} rows under {self.n_draws:,} draws would take "
                f"{16e-9 * rows.count * self.n_draws:.0f} GB. Pass pointwise=False, or fit with "
                "fewer draws; loo() and waic() need neither."
            )
        effects = self._effects()
        name = "prior_predictive" if self.prior_only else "posterior_predictive"
        groups = {name: effects.simulate(rows, self.rng())}
        if not self.prior_only:
            groups["log_likelihood"] = np.empty((rows.count, self.n_draws))
            for at, log_lik in accuracy.log_likelihoods(effects):
                groups["log_likelihood"][at] = log_lik
        for name, values in groups.items():
            tree[name] = dict_to_dataset({"y": values.T.reshape(*shape, rows.count)})
        return tree

    # Figures

    def plot(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """A histogram of each of `parameters`; by default, of the first 12."""
        from pystanfa.views.lm_figures import plot_parameters

        if parameters is None:
            return self.model.plot(self)
        return plot_parameters(self._chosen(parameters))

    def plot_prior(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """Prior and posterior together. The intercept is shown where it has its prior."""
        names = [one.name for one in self._chosen(parameters)]
        return super().plot_prior([CENTRED if name == "Intercept" else name for name in names])
