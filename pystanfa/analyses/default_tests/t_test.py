"""Default Bayes factors for a mean, or a difference of means."""

from numpy.typing import ArrayLike

from pystanfa.analyses.default_tests.effect_size import DEFAULT_PRIOR, read_hypotheses
from pystanfa.analyses.default_tests.result import DefaultBayesFactor, run
from pystanfa.analyses.default_tests.t_data import LEAST_VALUES, Observations
from pystanfa.analyses.default_tests.t_exact import ExactTTest
from pystanfa.analyses.default_tests.t_sampled import SampledTTest
from pystanfa.inputs.columns import Column, Frame
from pystanfa.inputs.options import (
    DEFAULT_SEED,
    Alternative,
    check_flag,
    check_number,
    check_seed,
)
from pystanfa.inputs.samples import read_samples
from pystanfa.inputs.statistics import check_sizes, read_statistics
from pystanfa.priors import Prior
from pystanfa.storage.cache import Folder
from pystanfa.views import text


def t_test_bf(
    x: Column,
    y: Column | None = None,
    *,
    data: Frame | None = None,
    paired: bool = False,
    subject: str | None = None,
    mu: float = 0,
    alternative: Alternative = "two-sided",
    prior: Prior = DEFAULT_PRIOR,
    null_interval: tuple[float, float] | None = None,
    equal_var: bool = True,
    robust: bool = False,
    seed: int = DEFAULT_SEED,
    cache: Folder = None,
) -> DefaultBayesFactor:
    """Test whether a mean, or a difference of means, equals `mu`.

    The effect size is ``delta = (mean - mu) / sigma``, and
    ``BF10 = integral of p(t | delta) prior(delta) / p(t | 0)``.

    Parameters
    ----------
    x, y
        One sample or two. With `data`, column names, or `x` is a formula such as "IQ ~ Group".
        The difference is first minus second.
    data
        A pandas or Polars DataFrame.
    paired, subject
        Test the differences of pairs. A paired formula pairs rows by the column `subject`.
    mu
        The mean or difference under H0, in the data's units.
    alternative
        "two-sided", or "greater" or "less" for an H1 with effects on that side only.
    prior
        The effect size's prior under H1: a `Normal`, `StudentT` or `Cauchy`, centred anywhere.
    null_interval
        Effect sizes that count as no effect. H0 is then the prior inside, and H1 outside.
    equal_var, robust
        ``equal_var=False`` gives each group its own variance, and ``robust=True`` a Student t
        likelihood that outliers do not drag. Either one samples with Stan, from `seed`.
    cache
        A folder in which to keep the result, and to look for it first.

    Returns
    -------
    BayesFactor
        With the effect size's `posterior`, `robustness()` and `sequential()`.

    References
    ----------
    Rouder, Speckman, Sun, Morey and Iverson (2009). Bayesian t tests for accepting and rejecting
    the null hypothesis. Psychonomic Bulletin & Review 16.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> sleep = sfa.load_example("sleep")
    >>> round(sfa.t_test_bf("extra ~ group", data=sleep, paired=True, subject="ID").bf10, 2)
    17.26
    """
    hypotheses = read_hypotheses(prior, alternative, null_interval)
    equal_var, robust = check_flag("equal_var", equal_var), check_flag("robust", robust)
    seed = check_seed(seed)
    samples = read_samples(x, y, data, paired=paired, subject=subject, at_least=LEAST_VALUES)
    observations = Observations(samples, check_number("mu", mu))
    sizes, notes = observations.sizes, text.dropped_note(samples.n_dropped)
    if len(sizes) == 1 and not equal_var:
        equal_var = True
        notes += (f"A {samples.design} test has one variance, so equal_var has no effect.",)
    if robust or not equal_var:
        return run(SampledTTest(observations, hypotheses, equal_var, robust, seed, notes), cache)
    t = float(observations.t(sizes))
    return run(ExactTTest(t, tuple(sizes), hypotheses, observations, notes), cache)


def t_stat_bf(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    prior: Prior = DEFAULT_PRIOR,
    alternative: Alternative = "two-sided",
    null_interval: tuple[float, float] | None = None,
) -> DefaultBayesFactor:
    """The Bayes factor of `t_test_bf`, from Student's t and the sample sizes alone.

    ``BF10 = integral of p(t | delta) prior(delta) / p(t | 0)``, where t is noncentral with
    noncentrality ``delta sqrt(n1)``, or ``delta sqrt(n1 n2 / (n1 + n2))`` for two samples.

    Parameters
    ----------
    t, n1, n2
        Numbers, or arrays that broadcast. Leave `n2` out for one sample, or for `n1` pairs.
        A missing element gives NaN.
    prior, alternative, null_interval
        As in `t_test_bf`.

    Returns
    -------
    BayesFactor
        Its fields are arrays where the arguments are.

    References
    ----------
    Gronau, Ly and Wagenmakers (2020). Informed Bayesian t-tests. The American Statistician 74.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> sfa.t_stat_bf([0.5, 3.0], 20).bf10.round(2)
    array([0.26, 6.62])
    """
    hypotheses = read_hypotheses(prior, alternative, null_interval)
    given = {"n1": n1} if n2 is None else {"n1": n1, "n2": n2}
    statistic, *sizes = read_statistics(t=t, **given)
    for name, n in zip(given, sizes, strict=True):
        check_sizes(name, n, LEAST_VALUES)
    return run(ExactTTest(statistic, tuple(sizes), hypotheses))
