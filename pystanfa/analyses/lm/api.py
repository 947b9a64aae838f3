"""Linear and mixed models from a formula."""

from collections.abc import Mapping
from typing import Literal

import pandas as pd

from pystanfa.analyses.lm.fit import LinearFit
from pystanfa.analyses.lm.model import LinearModel
from pystanfa.analyses.lm.parameters import CLASSES, choose_priors, default_priors, list_parameters
from pystanfa.analyses.lm.statistics import column_centres
from pystanfa.inputs.columns import Frame
from pystanfa.inputs.design import read_design
from pystanfa.inputs.options import DEFAULT_SEED, check_choice
from pystanfa.priors import Prior
from pystanfa.results.fit import Run, SamplePrior, fit_model
from pystanfa.storage.cache import Folder

Family = Literal["gaussian", "student"]
_FAMILIES = ("gaussian", "student")


def lm(
    formula: str,
    data: Frame,
    *,
    family: Family = "gaussian",
    priors: Mapping[str, Prior] | None = None,
    cred_mass: float = 0.95,
    draws: int = 10_000,
    seed: int = DEFAULT_SEED,
    sample_prior: SamplePrior = False,
    cache: Folder = None,
    progress: bool | None = None,
) -> LinearFit:
    """Fit a linear or mixed model, with brms's names and default priors.

    The model is y ~ Normal(X beta + Z b, sigma), or Student t. The effects b of each level of a
    grouping factor are multivariate normal, with SDs and correlations of their own.

    Parameters
    ----------
    formula : str
        Such as ``"rt ~ a * b + (1 + a | subject) + (1 | item)"``. It names columns and `log`,
        `sqrt`, `center`, `scale` and `C` (a factor). It is parsed, never run.
    data : DataFrame or dict of columns
        Rows with a missing value in a column of the formula are dropped and counted.
    family : {"gaussian", "student"}
        The distribution of the residuals.
    priors : dict, optional
        By parameter, or by class: `"b"`, `"sd"` or `"cor"`. `get_prior` lists the defaults. The
        prior of `"Intercept"` is on the intercept at the predictors' means.
    cred_mass : float
        The probability inside each credible interval.
    draws : int
        The number of draws, over 4 chains.
    seed : int
        The same seed gives the same numbers.
    sample_prior : bool or "only"
        Whether to sample the prior as well, or alone. It must be proper.
    cache : path, optional
        A folder in which to keep the result for the next identical call.
    progress : bool, optional
        Whether to show a progress bar. By default it appears after two seconds.

    References
    ----------
    Bürkner (2017), Journal of Statistical Software 80(1).

    Examples
    --------
    >>> import pystanfa as sfa
    >>> fit = sfa.lm("Reaction ~ Days + (1 + Days | Subject)", sfa.load_example("sleepstudy"))
    >>> round(fit["Days"].median())
    10
    """
    run = Run(cred_mass, draws, seed, sample_prior, cache, progress)
    check_choice("family", family, _FAMILIES)
    design = read_design(formula, data)
    parameters = list_parameters(design, family == "student")
    chosen, vague = choose_priors(design, parameters, priors)
    notes = tuple(
        f"The key {key!r} of priors set its whole class. For that column alone, use 'b_{key}'."
        for key in CLASSES
        if key in (priors or {})
        and key in chosen
        and any(one.kind == key != one.name for one in parameters)
    )
    model = LinearModel(
        design, family, column_centres(design), priors=chosen, vague=vague, notes=notes
    )
    return fit_model(model if sample_prior == "only" else model.prepared(), run, LinearFit)


def get_prior(formula: str, data: Frame, *, family: Family = "gaussian") -> pd.DataFrame:
    """The parameters of a model, each with its default `prior` and its `class`.

    With s = max(2.5, MAD scale of y), the intercept at the predictors' means is StudentT(3,
    median, s), and sigma and each SD are half StudentT(3, 0, s). Slopes are flat, correlations
    LKJ(1), and nu is Gamma(2, 0.1) above 1.

    References
    ----------
    Bürkner (2017), Journal of Statistical Software 80(1).

    Examples
    --------
    >>> import pystanfa as sfa
    >>> sfa.get_prior("IQ ~ Group", sfa.load_example("smartdrug")).prior["Intercept"]
    StudentT(3, 101, 2.5)
    """
    check_choice("family", family, _FAMILIES)
    design = read_design(formula, data)
    parameters = list_parameters(design, family == "student")
    priors = default_priors(design, parameters)
    columns = {
        "prior": list(priors.values()),
        "class": [one.kind for one in parameters],
        "group": [one.group.label if one.group else "" for one in parameters],
    }
    return pd.DataFrame(columns, index=pd.Index(list(priors), name="parameter"))
