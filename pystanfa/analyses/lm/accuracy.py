"""How well a linear model predicts: pointwise likelihoods, LOO, WAIC and R^2."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from pystanfa.analyses.lm.effects import Effects
from pystanfa.analyses.lm.statistics import Statistics
from pystanfa.inputs.design import Rows
from pystanfa.posterior.predictive_accuracy import log_mean_exp, psis_loo, standard_error
from pystanfa.records import Floats, Ints, record
from pystanfa.results.base import Result
from pystanfa.views import lm_text, text


@record("accuracy")
class Accuracy(Result):
    """The expected log predictive density for new data (elpd), by LOO or WAIC. Higher is better.

    `pointwise` has its part for each row of the fit, and `lppd` the same for the row as it was
    fitted. For LOO, `pareto_k` says how reliable importance sampling was for each row, and
    `refitted` lists the rows for which the model was fitted again instead. `notes` say where
    the estimate cannot be trusted.
    """

    criterion: str
    pointwise: Floats
    lppd: Floats
    n_draws: int
    pareto_k: Floats | None = None
    refitted: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def elpd(self) -> float:
        """The estimate, summed over rows."""
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return standard_error(self.pointwise)

    @property
    def p(self) -> float:
        """The effective number of parameters."""
        return float(np.sum(self.lppd - self.pointwise))

    def report(self) -> str:
        """The estimate as a sentence for a paper."""
        sentence = (
            f"The expected log predictive density by {self.criterion} was {self.elpd:.1f} "
            f"(SE {self.se:.1f}), with {self.p:.1f} effective parameters."
        )
        return " ".join(
            [sentence, *lm_text.loo_sentences(self.pareto_k, len(self.refitted)), *self.notes]
        )

    def _page(self) -> text.Page:
        rows = [["elpd", f"{self.elpd:.1f}", f"{self.se:.1f}"]]
        rows.append(["p", f"{self.p:.1f}", f"{standard_error(self.lppd - self.pointwise):.1f}"])
        checks = " ".join(lm_text.loo_sentences(self.pareto_k, len(self.refitted)))
        title = f"{self.criterion} on {len(self.pointwise):,} rows, from {self.n_draws:,} draws"
        table = text.Table(["", "estimate", "SE"], rows)
        return text.Page(title, [table, checks, text.notes_block(self.notes)])


def log_density(effects: Effects, residuals: Floats, inflation: Floats | float = 1.0) -> Floats:
    """The log density of residuals by row and draw, with the errors' variance times `inflation`."""
    variance, nu = effects.sampled["sigma"] ** 2 * inflation, effects.sampled.get("nu")
    squares = residuals**2 / variance
    if nu is None:
        return np.asarray(-0.5 * (squares + np.log(2 * math.pi * variance)))
    constant = special.betaln(nu / 2, 0.5) + 0.5 * np.log(nu * variance)
    return np.asarray(-(nu + 1) / 2 * np.log1p(squares / nu) - constant)


def log_likelihoods(effects: Effects) -> Iterator[tuple[Ints, Floats]]:
    """Chunks of rows, with their log likelihood by row and draw, given their groups' effects."""
    design = effects.regression.design
    for part in effects.fitted(design.rows):
        yield part.rows, log_density(effects, design.y[part.rows, None] - part.mean)


def waic(effects: Effects) -> tuple[Floats, Floats]:
    """Each row's log predictive density, and its penalty: the variance of its log likelihood."""
    lppd, penalty = np.empty((2, effects.regression.design.rows.count))
    for rows, log_lik in log_likelihoods(effects):
        lppd[rows], penalty[rows] = log_mean_exp(log_lik), log_lik.var(axis=1, ddof=1)
    return lppd, penalty


def importance_loo(effects: Effects) -> tuple[Floats, Floats, Floats]:
    """Each row's log predictive density, its leave-one-out version by PSIS, and its Pareto k.

    An integrated factor's effects are left out exactly, by the deleted residual r / (1 - h), so
    that importance sampling has only the other parameters to move.
    """
    design = effects.regression.design
    lppd, elpd, k = np.empty((3, design.rows.count))
    for rows, mean, leverage in effects.fitted(design.rows, draw_first=False):
        residuals = design.y[rows, None] - mean
        log_lik = log_density(effects, residuals, 1 + leverage)
        lppd[rows] = log_mean_exp(log_lik)
        if np.any(leverage):
            kept = np.maximum(1 - leverage, 1e-15)
            log_lik = log_density(effects, residuals / kept, 1 / kept)
        elpd[rows], k[rows] = psis_loo(log_lik)
    return lppd, elpd, k


def held_out(effects: Effects, row: Rows, y: float) -> float:
    """The log predictive density of one row that the draws have not seen."""
    (part,) = effects.fitted(row, draw_first=False)
    return float(log_mean_exp(log_density(effects, y - part.mean, 1 + part.leverage))[0])


def r_squared(effects: Effects, statistics: Statistics) -> Floats:
    """var(fitted) / (var(fitted) + var(residual)) for each draw (Gelman et al. 2019)."""
    regression = effects.regression
    design = regression.design
    if design.formula.intercept and not design.groups:
        # The predictors are centred, so leaving out the intercept's row leaves out the means.
        slopes = effects.coefficients[1:]
        fitted = np.sum((statistics.root[1:, 1:] @ slopes) ** 2, axis=0)
        misfit = statistics.root[1:, 1:] @ (slopes - statistics.estimate[1:, None])
        return np.asarray(fitted / (fitted + statistics.rss + np.sum(misfit**2, axis=0)))
    sums, squares, middle = (
        np.zeros((2, effects.count)),
        np.zeros((2, effects.count)),
        design.y.mean(),
    )
    for part in effects.fitted(design.rows):
        for i, values in enumerate([part.mean - middle, design.y[part.rows, None] - part.mean]):
            sums[i] += values.sum(axis=0)
            squares[i] += np.einsum("is,is->s", values, values)
    fitted, residual = np.maximum(squares - sums**2 / design.rows.count, 0)
    return np.asarray(fitted / (fitted + residual))
