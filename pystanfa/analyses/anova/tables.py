"""An ANOVA's results as DataFrames."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pystanfa.evidence.anova.groups import pairwise_t, unit_means
from pystanfa.evidence.anova.layout import units
from pystanfa.evidence.anova.marginal import weigh_models
from pystanfa.evidence.anova.model_space import log_posterior_odds
from pystanfa.evidence.anova.record import ModelEvidence, Study
from pystanfa.evidence.record import from_log
from pystanfa.evidence.t_statistic import log_bf_t
from pystanfa.priors import Prior


def model_table(evidence: ModelEvidence) -> pd.DataFrame:
    """By model, best first."""
    count = len(evidence.included)
    log_bf10, errors = evidence.against(evidence.ranking[0])
    log_bf_m = log_posterior_odds(log_bf10) + np.log(count - 1)
    columns = {
        "prior_prob": 1 / count,
        "posterior_prob": evidence.probabilities,
        "bf_m": from_log(log_bf_m),
        "bf10": from_log(log_bf10),
        "error": errors,
        "log_bf_m": log_bf_m,
        "log_bf10": log_bf10,
    }
    labels = pd.Index(map(evidence.study.model_label, evidence.included), name="model")
    return pd.DataFrame(columns, index=labels).iloc[evidence.ranking]


def effects_table(evidence: ModelEvidence, matched: bool) -> pd.DataFrame:
    """By term."""
    found = evidence.inclusion(matched)
    columns = {
        "prior_incl": found.prior,
        "posterior_incl": found.posterior,
        "bf_incl": from_log(found.log_bf),
        "log_bf_incl": found.log_bf,
        "error": found.error,
    }
    return pd.DataFrame(columns, index=pd.Index(evidence.study.terms, name="term"))


def post_hoc_table(study: Study, factor: int, prior: Prior) -> pd.DataFrame:
    """By pair of levels, with the prior odds of Westfall, Johnson and Utts (1997)."""
    levels = study.levels[factor]
    log_bf10 = log_bf_t(*pairwise_t(study.layout, factor), prior)
    prior_odds = 2 ** (2 / len(levels)) - 1
    return pd.DataFrame(list(combinations(levels, 2)), columns=["level_1", "level_2"]).assign(
        prior_odds=prior_odds,
        bf10=from_log(log_bf10),
        posterior_odds=prior_odds * from_log(log_bf10),
        log_bf10=log_bf10,
    )


def robustness_table(
    evidence: ModelEvidence,
    scales: Iterable[float],
    model: int,
    against: int,
    matched: bool,
    progress: bool | None,
) -> pd.DataFrame:
    """By scale of the fixed effects; that of the covariates changes in proportion."""
    study, used, rows = evidence.study, evidence.scales, []
    for scale in scales:
        other = evidence
        if scale != used.fixed:
            prior = replace(used, fixed=scale, covariate=used.covariate * scale / used.fixed)
            logs, errors, _ = weigh_models(
                study.strata, evidence.included, prior, evidence.seed, progress
            )
            other = replace(evidence, scales=prior, log_marginals=logs, errors=errors)
        logs, errors = other.against(against)
        best = study.model_label(other.included[other.ranking[0]])
        compared = logs[model], from_log(logs)[model], errors[model]
        rows.append([scale, *compared, best, *other.inclusion(matched).log_bf])
    inclusion = (f"log_bf_incl[{term}]" for term in study.terms)
    return pd.DataFrame(
        rows, columns=["scale", "log_bf10", "bf10", "error", "best_model", *inclusion]
    )


def descriptives_table(study: Study, factors: list[int], mass: float) -> pd.DataFrame:
    """By level numbers: each cell's own mean, with its interval under Jeffreys's prior."""
    centre, unit = units(study.layout.y)
    means = unit_means(study.layout, (study.layout.y - centre) / unit, factors)
    cells = means.groupby(level=list(range(len(factors))))
    n, mean, sd = cells.size(), centre + unit * cells.mean(), unit * cells.std()
    reach = stdtrit(n - 1, (1 + mass) / 2) * sd / np.sqrt(n)
    return pd.DataFrame({"n": n, "mean": mean, "sd": sd, "low": mean - reach, "high": mean + reach})
