"""Default Bayes factors for a Pearson correlation."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pystanfa.analyses.default_tests import shared
from pystanfa.analyses.default_tests.result import DefaultBayesFactor, Width, Wording, run
from pystanfa.evidence import correlation
from pystanfa.evidence.quadrature import error_bound
from pystanfa.evidence.record import Curve, Effect, Evidence, Number, plain
from pystanfa.evidence.running import running_line, running_varies
from pystanfa.inputs.columns import Column, Frame
from pystanfa.inputs.options import Alternative, check_alternative, check_number
from pystanfa.inputs.samples import ROUNDING, Samples, read_pairs
from pystanfa.inputs.statistics import check_sizes, read_statistics, refuse
from pystanfa.records import Bools, Floats, fingerprint, record
from pystanfa.storage.cache import Folder
from pystanfa.views import text

_LEAST_PAIRS = 4


def cor_test_bf(
    x: Column,
    y: Column,
    *,
    data: Frame | None = None,
    kappa: float = 1,
    alternative: Alternative = "two-sided",
    cache: Folder = None,
) -> DefaultBayesFactor:
    """Test whether a Pearson correlation is 0.

    The pairs are bivariate normal. Under H1, ``(rho + 1) / 2 ~ Beta(1 / kappa, 1 / kappa)``.

    Parameters
    ----------
    x, y
        The two variables or, with `data`, their column names.
    data
        A pandas or Polars DataFrame.
    kappa
        The prior's width: 1 is uniform, and smaller values expect smaller correlations.
    alternative
        "two-sided", or "greater" or "less" for an H1 with correlations on that side only.
    cache
        A folder in which to keep the result, and to look for it first.

    Returns
    -------
    BayesFactor
        With the correlation's `posterior`, `robustness()` and `sequential()`.

    References
    ----------
    Ly, Verhagen and Wagenmakers (2016). Harold Jeffreys's default Bayes factor hypothesis tests.
    Journal of Mathematical Psychology 72.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> round(sfa.cor_test_bf("wt", "hp", data=sfa.load_example("mtcars")).bf10)
    673
    """
    check_alternative(alternative)
    kappa = check_number("kappa", kappa, 0)
    pairs = read_pairs(x, y, data, at_least=_LEAST_PAIRS)
    z = _fisher_z(*running_line(*pairs.columns))
    return run(CorrelationTest(float(z[-1]), len(z), kappa, alternative, pairs), cache)


def cor_stat_bf(
    r: ArrayLike, n: ArrayLike, *, kappa: float = 1, alternative: Alternative = "two-sided"
) -> DefaultBayesFactor:
    """The Bayes factor of `cor_test_bf`, from Pearson's r and the number of pairs alone.

    ``BF10 = integral of p(r | rho) prior(rho) / p(r | 0)``.

    Parameters
    ----------
    r, n
        Numbers, or arrays that broadcast. A missing element gives NaN.
    kappa, alternative
        As in `cor_test_bf`.

    Returns
    -------
    BayesFactor
        Its fields are arrays where the arguments are.

    References
    ----------
    Ly, Marsman and Wagenmakers (2018). Analytic posteriors for Pearson's correlation coefficient.
    Statistica Neerlandica 72.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> round(sfa.cor_stat_bf(0.083, 100).bf01, 2)
    5.74
    """
    check_alternative(alternative)
    kappa = check_number("kappa", kappa, 0)
    statistic, size = read_statistics(r=r, n=n)
    refuse("r", statistic, abs(statistic) >= 1, "strictly between -1 and 1")
    check_sizes("n", size, _LEAST_PAIRS)
    return run(CorrelationTest(plain(np.arctanh(statistic)), size, kappa, alternative))


@record("default_correlation_test")
class CorrelationTest:
    """Fisher's z of `n` pairs, and the pairs where they are known."""

    z: Number
    n: Number
    kappa: float
    alternative: str
    pairs: Samples | None = None

    @property
    def n_dropped(self) -> int:
        return self.pairs.n_dropped if self.pairs else 0

    @property
    def _side(self) -> int:
        return shared.SIDES[self.alternative]

    @property
    def _subject(self) -> str:
        return f"correlation of {' and '.join(self.pairs.names)}" if self.pairs else "correlation"

    def weigh(self) -> Evidence:
        log = plain(correlation.log_bf_z(self.z, self.n, self.kappa, self._side))
        prior = f"a stretched beta prior of width {self.kappa:.6g}"
        return Evidence(
            log=log,
            error=plain(error_bound(log)),
            method="quadrature",
            h1=f"the {self._subject} {shared.RELATIONS[self.alternative]} 0, with {prior}",
            h0=f"the {self._subject} is 0",
            notes=text.dropped_note(self.n_dropped),
            models=(f"correlation {self.kappa} {self.alternative}", "correlation 0"),
            data_id=fingerprint(self.z, self.n),
        )

    def wording(self) -> Wording:
        if np.ndim(self.z + self.n):
            data = text.plural(np.size(self.z + self.n), "correlation")
        else:
            r = np.tanh(self.z)
            names = f"{' and '.join(self.pairs.names)}, " if self.pairs else ""
            shown = text.number(r, min(0.01, 1 - abs(r))) if self.pairs else text.exact(r)
            data = f"{names}{text.plural(self.n, 'pair')}; r = {shown}"
        model = "a bivariate normal likelihood (Ly, Verhagen and Wagenmakers 2016)"
        return Wording("Bayesian test of Pearson's correlation", data, model)

    def effect(self, evidence: Evidence) -> Effect:
        kappa, side = self.kappa, self._side
        bounds = (0.0 if side > 0 else -1.0, 0.0 if side < 0 else 1.0)

        def log_prior(rho: Floats) -> Floats:
            return correlation.log_prior_rho(rho, kappa, side)

        def log_posterior(rho: Floats) -> Floats:
            ratio = correlation.log_likelihood_ratio_z(np.arctanh(rho), self.z, np.asarray(self.n))
            return np.asarray(log_prior(rho) + ratio - evidence.log)

        grid = correlation.posterior_grid_rho(self.z, self.n, kappa, side)
        labels = {"name": "rho", "label": self._subject, "comp": 0.0, "bounds": bounds}
        posterior = shared.on_grid(grid, log_posterior, **labels)
        quantiles = 2 * special.betaincinv(1 / kappa, 1 / kappa, shared.PRIOR_SHARES) - 1
        prior = shared.on_grid(np.union1d(np.clip(quantiles, *bounds), bounds), log_prior, **labels)
        height = float(log_prior(np.zeros(())))
        return shared.point_effect(posterior, prior, 0.0, height, evidence.log)

    def width(self) -> Width:
        return Width("Width of the stretched beta prior (kappa)", self.kappa)

    def robustness(self, evidence: Evidence) -> Curve:
        kappas = shared.width_grid(self.kappa, 1 / 32, 2)
        logs = correlation.log_bf_z(self.z, self.n, kappas, self._side)
        return Curve(kappas, logs, error_bound(logs))

    def sequential(self, evidence: Evidence) -> Curve:
        if self.pairs is None:
            raise shared.no_observations("sfa.cor_test_bf(x, y)")
        squares, slope, residual = running_line(*self.pairs.columns)
        z = _fisher_z(squares, slope, residual)
        usable = _has_correlation(self.pairs, slope, residual)
        n = np.flatnonzero(usable).astype(float) + 1
        logs = correlation.log_bf_z(z[usable], n, self.kappa, self._side)
        return Curve(n, logs, error_bound(logs))


def _fisher_z(squares: Floats, slope: Floats, residual: Floats) -> Floats:
    """From the sum of squares of x, the least-squares slope, and the residual sum of squares."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.arcsinh(slope * np.sqrt(squares) / np.sqrt(residual)))


def _has_correlation(pairs: Samples, slope: Floats, residual: Floats) -> Bools:
    """Whether the first 1, 2, ... pairs are enough, vary, and lie off a line beyond rounding."""
    x, y = pairs.columns
    rounding_x, rounding_y = ROUNDING * np.abs(x), ROUNDING * np.abs(y)
    rounding = np.median(rounding_y) + np.abs(slope) * np.median(rounding_x)
    usable = running_varies(x, rounding_x) & running_varies(y, rounding_y)
    usable &= np.sqrt(residual / np.arange(1, len(x) + 1)) > rounding
    usable[: _LEAST_PAIRS - 1], usable[-1] = False, True
    return usable
