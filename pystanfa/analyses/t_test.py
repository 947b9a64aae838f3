"""BEST: the robust estimation of one mean, a paired difference, or two means."""

from collections.abc import Mapping

from pystanfa.analyses import robust
from pystanfa.analyses.best import Best
from pystanfa.inputs.columns import Column, Frame
from pystanfa.inputs.options import DEFAULT_SEED, check_number
from pystanfa.inputs.samples import read_samples
from pystanfa.priors import Prior
from pystanfa.results.fit import Fit, Run, SamplePrior, fit_model
from pystanfa.storage.cache import Folder


def t_test(
    x: Column,
    y: Column | None = None,
    *,
    data: Frame | None = None,
    paired: bool = False,
    subject: str | None = None,
    mu: float = 0,
    priors: Mapping[str, Prior] | None = None,
    likelihood: robust.Likelihood = "auto",
    cred_mass: float = 0.95,
    draws: int = 10_000,
    seed: int = DEFAULT_SEED,
    sample_prior: SamplePrior = False,
    cache: Folder = None,
    progress: bool | None = None,
) -> Fit:
    """Estimate a mean, or a difference of means, with a Student t that outliers do not drag.

    Each group is `StudentT(nu, mu, sigma)`, with its own `mu` and `sigma` and a shared `nu`.

    Parameters
    ----------
    x, y
        The samples. With `data`, column names; or `x` is a formula such as `"IQ ~ Group"`, whose
        difference is the first level minus the second.
    paired, subject
        Model the differences `x - y`. A paired formula pairs its rows by the column `subject`.
    mu
        The value that the mean, or the difference, is compared with.
    priors
        Priors by parameter, in your units. With two samples, "mu" and "sigma" set both groups'.
    likelihood
        "auto" takes the normal likelihood where ties would make a Student t collapse.
    cred_mass, draws, seed
        The mass of credible intervals, the draws over four chains, and the seed.
    sample_prior
        True also samples the prior; "only" returns that alone.
    cache
        A folder in which to keep the result, and to look for it.
    progress
        True or False to show a bar always or never. By default it appears after two seconds.

    References
    ----------
    Kruschke (2013), Bayesian estimation supersedes the t test.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> fit = sfa.t_test("IQ ~ Group", data=sfa.load_example("smartdrug"))
    >>> round(fit["mu_diff"].median(), 1)
    -1.0
    """
    run = Run(cred_mass, draws, seed, sample_prior, cache, progress)
    samples = read_samples(x, y, data, paired=paired, subject=subject, at_least=3)
    return fit_model(Best.of(samples, check_number("mu", mu), priors, likelihood), run)
