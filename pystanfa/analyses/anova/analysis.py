"""The ANOVA's entry point."""

import math
from collections.abc import Iterable

from pystanfa.analyses.anova.checks import checked_strata
from pystanfa.analyses.anova.reading import read_study
from pystanfa.analyses.anova.result import LEAST_SCALE, MOST_SCALE, Anova
from pystanfa.analyses.anova.terms import read_terms
from pystanfa.evidence.anova.layout import Scales
from pystanfa.evidence.anova.marginal import weigh_models
from pystanfa.inputs import options
from pystanfa.inputs.columns import Frame
from pystanfa.storage.cache import Folder, cached

_COVARIATE_SCALE = math.sqrt(2) / 4


def anova(
    formula: str,
    data: Frame,
    *,
    subject: str | None = None,
    covariates: str | Iterable[str] = (),
    within: str | Iterable[str] | None = None,
    random_slopes: bool = True,
    scale_fixed: float = 0.5,
    scale_random: float = 1,
    scale_covariate: float = _COVARIATE_SCALE,
    seed: int = options.DEFAULT_SEED,
    cache: Folder = None,
    progress: bool | None = None,
) -> Anova:
    """Compare every model that the formula's terms allow, by their Bayes factors.

    A model is ``y = mu + sum of X_t theta_t + Normal(0, sigma^2)``, with a flat prior on ``mu``
    and Jeffreys's on ``sigma^2``. A term's effects are ``Normal(0, g_t sigma^2)`` in an orthonormal
    sum-to-zero basis, with ``g_t ~ InvGamma(1/2, scale^2 / 2)``. The covariates share one ``g``,
    with the covariance ``g sigma^2 (X'X / n)^-1``.

    Parameters
    ----------
    formula : str
        Such as ``"rt ~ group * time"``. Every predictor is a factor unless `covariates` names it.
    data : DataFrame
        One row for each observation. Rows with missing values are dropped and counted.
    subject : str, optional
        The column of subject labels, for repeated measures. Every model then holds the subjects.
    covariates : list of str
        The predictors that are continuous.
    within : list of str, optional
        The factors that vary within subjects. By default the data tell; naming them turns subject
        labels that are reused across groups into an error.
    random_slopes : bool
        Whether every model also lets each within-subject term but the highest vary by subject.
    scale_fixed, scale_random, scale_covariate : float
        The priors' scales, from 0.001 to 1000.
    seed : int
        For the quasi-Monte Carlo points of an unbalanced design, and for posterior draws.
    cache : path, optional
        A folder in which to keep the result, under these data and options.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds.

    References
    ----------
    Rouder, Morey, Speckman and Province (2012). Default Bayes factors for ANOVA designs. Journal
    of Mathematical Psychology 56.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> teeth = sfa.anova("len ~ supp * dose", sfa.load_example("toothgrowth"))
    >>> round(teeth.bf("supp * dose", against="supp + dose").bf10, 2)
    2.73
    """
    given = {"fixed": scale_fixed, "random": scale_random, "covariate": scale_covariate}
    scales = Scales(
        *(
            options.check_number(f"scale_{k}", r, LEAST_SCALE, MOST_SCALE, ends=True)
            for k, r in given.items()
        )
    )
    seed = options.check_seed(seed)
    random_slopes = options.check_flag("random_slopes", random_slopes)
    options.check_choice("progress", progress, (None, True, False))
    parsed, terms, models = read_terms(formula)
    study = read_study(parsed, terms, data, subject, covariates, within, random_slopes)

    def compute() -> Anova:
        found = weigh_models(checked_strata(study, models), models, scales, seed, progress)
        return Anova(study, scales, seed, models, *found)

    return cached(cache, ("anova", study, scales, seed), compute)
