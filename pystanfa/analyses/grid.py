"""The Bayes box: Bayes' rule worked out in a table, over a finite set of hypotheses."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from pystanfa.inputs.columns import Column, tidy
from pystanfa.inputs.options import DEFAULT_SEED, MOST_DRAWS, check_flag, check_integer, check_seed
from pystanfa.inputs.statistics import refuse
from pystanfa.inputs.values import as_array, check_same_length, check_same_order, read_numbers
from pystanfa.priors import Prior
from pystanfa.records import Floats, record
from pystanfa.results.base import Result
from pystanfa.results.marginal import MarginalLikelihood
from pystanfa.results.posterior import Posterior
from pystanfa.views import evidence_text, text

if TYPE_CHECKING:
    from plotnine import ggplot

_SHOWN_ROWS = 21


def bayesbox(
    hyps: Column, priors: Column | float | Prior, liks: Column, *, log: bool = False
) -> "BayesBox":
    """Apply Bayes' rule to a finite set of hypotheses.

    ``post = prior x lik / sum(prior x lik)``.

    Parameters
    ----------
    hyps
        The hypotheses: values of a parameter, or names.
    priors
        One number for equal weights, a weight for each hypothesis, or a prior object. Weights
        are scaled to add up to 1. A prior object gives each value its density there, times the
        spacing of the grid.
    liks
        The probability, or density, of the data under each hypothesis.
    log
        Whether `liks` holds logs, for data so many that their likelihood underflows.

    Returns
    -------
    BayesBox

    References
    ----------
    McElreath (2020). Statistical Rethinking, 2nd edition, chapter 2.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> sfa.bayesbox([0.2, 0.5, 0.8], 1, [0.1, 0.4, 0.3]).table.post.round(3).tolist()
    [0.125, 0.5, 0.375]
    """
    values = _read_hypotheses(hyps)
    if isinstance(priors, Prior):
        log_weights = _prior_on_grid(priors, values)
    else:
        check_same_order(priors, liks)
        weights = [priors] * len(values) if np.isscalar(priors) else priors
        log_weights = _read_logs(weights, "priors", values, False)
    check_same_order(hyps, liks)
    return _box(values, log_weights - special.logsumexp(log_weights), liks, log)


@record("bayes_box")
class BayesBox(Result):
    """Hypotheses with their prior and likelihood. Both are kept as logs, so nothing underflows."""

    hyps: Floats | tuple[str, ...]
    log_prior: Floats
    log_lik: Floats

    @cached_property
    def _log_marginal(self) -> float:
        return float(special.logsumexp(self.log_prior + self.log_lik))

    @property
    def _log_post(self) -> Floats:
        return self.log_prior + self.log_lik - self._log_marginal

    @property
    def _log_columns(self) -> dict[str, Floats]:
        given = {"prior": self.log_prior, "lik": self.log_lik}
        return given | {"unstd_post": self.log_prior + self.log_lik, "post": self._log_post}

    @property
    def table(self) -> pd.DataFrame:
        """A row for each hypothesis: `hyp`, `prior`, `lik`, `unstd_post` and `post`."""
        with np.errstate(over="ignore"):
            columns = {name: np.exp(logs) for name, logs in self._log_columns.items()}
        return pd.DataFrame({"hyp": self.hyps, **columns})

    @cached_property
    def posterior(self) -> Posterior:
        """The exact posterior over the hypotheses, which must be numbers."""
        if isinstance(self.hyps, tuple):
            raise ValueError(
                "these hypotheses are names, which have no mean or quantiles. "
                "Their probabilities are in .table.post."
            )
        return Posterior.from_points(self.hyps, np.exp(self._log_post), name="hyp")

    def marginal_likelihood(self) -> MarginalLikelihood:
        """The sum of `unstd_post`. After `update`, that is of the new data given the earlier."""
        return MarginalLikelihood(log=self._log_marginal, error=0.0, method="exact")

    def update(self, liks: Column, *, log: bool = False) -> "BayesBox":
        """A new box whose prior is this posterior, with the likelihoods of new data."""
        return _box(self.hyps, self._log_post, liks, log)

    def sample(self, n: int, seed: int = DEFAULT_SEED) -> Posterior:
        """`n` independent draws from the posterior."""
        n, rng = check_integer("n", n, 1, MOST_DRAWS), np.random.default_rng(check_seed(seed))
        exact = self.posterior
        return Posterior(rng.choice(exact.values, n, p=exact.weights), name=exact.name)

    def plot(self) -> "ggplot":
        """Prior, likelihood and posterior, above each other."""
        from pystanfa.views.grid_figure import plot_box

        top = self.log_lik.max()
        name, unit = ("Likelihood", 0) if abs(top) < 200 else ("Likelihood, over its maximum", top)
        logs = {"Prior": self.log_prior, name: self.log_lik - unit, "Posterior": self._log_post}
        return plot_box(self.hyps, {title: np.exp(column) for title, column in logs.items()})

    def _page(self) -> text.Page:
        columns = self._log_columns
        shown = np.sort(np.argsort(-columns["post"], stable=True)[:_SHOWN_ROWS])
        cells = [
            [self._name(i), *(evidence_text.factor(logs[i]) for logs in columns.values())]
            for i in shown
        ]
        count = len(self.hyps)
        cut = f"The {len(shown)} most probable of {count:,} hypotheses; .table has them all."
        blocks: list[str | text.Table] = [
            cut if count > len(shown) else "",
            text.Table(["hyp", *columns], cells),
            f"Marginal likelihood: {evidence_text.factor(self._log_marginal)}.",
        ]
        if not isinstance(self.hyps, tuple):
            blocks.append(text.estimates_table([self.posterior]))
        return text.Page("Bayes box", blocks)

    def _name(self, i: int) -> str:
        hyp = self.hyps[i]
        return hyp if isinstance(hyp, str) else text.exact(hyp)


def _box(hyps: Floats | tuple[str, ...], log_prior: Floats, liks: Column, log: bool) -> BayesBox:
    log_lik = _read_logs(liks, "liks", hyps, check_flag("log", log))
    if np.isneginf(log_prior + log_lik).all():
        raise ValueError(
            "liks is 0 for every hypothesis that has prior mass: the data are impossible under "
            "the prior, so there is no posterior."
        )
    return BayesBox(hyps, log_prior, log_lik)


def _read_hypotheses(hyps: Column) -> Floats | tuple[str, ...]:
    cells = as_array(hyps, "hyps")
    if not len(cells):
        raise ValueError("hyps must hold at least one hypothesis, but is empty.")
    if pd.isna(cells).any():
        raise ValueError(f"hyps has a missing value at position {pd.isna(cells).argmax()}.")
    named = all(isinstance(cell, str) for cell in cells)
    values = tuple(map(tidy, cells)) if named else read_numbers(cells, "hyps")
    repeated = pd.Index(values).duplicated()
    if repeated.any():
        raise ValueError(f"hyps holds {tidy(values[repeated.argmax()])} more than once.")
    return values


def _read_logs(given: Column, name: str, hyps: Floats | tuple[str, ...], are_logs: bool) -> Floats:
    """The logs of a column of weights, which are neither missing, negative nor all 0."""
    cells = as_array(given, name)
    check_same_length(**{"hyps": hyps, name: cells})
    impossible = pd.Series(cells).isin([-np.inf]).to_numpy() if are_logs else False
    values = read_numbers(np.where(impossible, 0, cells) if np.any(impossible) else cells, name)
    refuse(name, values, np.isnan(values), "a number")
    if not are_logs:
        refuse(name, values, values < 0, "at least 0")
    with np.errstate(divide="ignore"):
        logs = np.where(impossible, -np.inf, values) if are_logs else np.log(values)
    if np.isneginf(logs).all():
        hint = " If the likelihoods underflowed, pass their logs with log=True." * (name == "liks")
        raise ValueError(f"{name} is zero for every hypothesis, so there is no posterior.{hint}")
    return np.asarray(logs)


def _prior_on_grid(prior: Prior, hyps: Floats | tuple[str, ...]) -> Floats:
    """The log of the prior's mass around each value, up to a constant."""
    if isinstance(hyps, tuple):
        raise TypeError(f"the prior {prior} needs numbers for hyps. Give names their weights.")
    order = hyps.argsort()
    x = hyps[order]
    spacing = np.gradient(x) if len(x) > 1 else np.ones(1)
    nearest = np.clip(x, *prior.support)
    on_bound = np.abs(x - nearest) <= np.maximum(1e-9 * spacing, 4 * np.spacing(np.abs(x)))
    x = np.where(on_bound, nearest, x)
    logs = prior.logpdf(x) + np.log(spacing)
    # A density can be infinite at a bound, while the mass beside it is not.
    peak = np.isposinf(logs)
    if peak.any():
        logs[peak] = prior.log_prob((x - spacing / 2)[peak], (x + spacing / 2)[peak])
    if np.isneginf(logs).all():
        raise ValueError(f"the prior {prior} has no mass at any of hyps ({x[0]:g} to {x[-1]:g}).")
    return np.asarray(logs[order.argsort()])
