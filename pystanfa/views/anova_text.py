"""An ANOVA in words and tables."""

from collections.abc import Callable, Sequence

import numpy as np

from pystanfa.evidence.anova.model_space import log_posterior_odds
from pystanfa.evidence.anova.record import ModelEvidence, Study
from pystanfa.evidence.record import labels
from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Bools, Floats, Ints, __version__
from pystanfa.views import text
from pystanfa.views.evidence_text import factor

_SHOWN_MODELS = 10
_SHOWN_PARAMETERS = 60
_LONGEST_LABEL = 48
_ROUGH = 0.005


def notes(evidence: ModelEvidence) -> list[str]:
    """What was decided for the user, and a word if sampling fell short of its usual accuracy."""
    study, worst = evidence.study, evidence.errors.max()
    rough = f"Some models were hard to integrate: the largest error is {_error(worst)}."
    return [*text.dropped_note(study.n_dropped), *study.notes, *[rough] * bool(worst > _ROUGH)]


def model_phrase(evidence: ModelEvidence, position: int) -> str:
    """A model as a formula, with the random terms that all models share."""
    study, model = evidence.study, evidence.included[position]
    fixed = study.model_label(model) if model.any() else "1"
    random = f", with random effects of {_series(study.random_terms)}" if study.subject else ""
    return f"{study.outcome} ~ {fixed}{random}"


def page(evidence: ModelEvidence) -> text.Page:
    """The design, the best models and the terms."""
    study, count = evidence.study, len(evidence.included)
    models = f"The {_SHOWN_MODELS} best of {count:,} models" if count > _SHOWN_MODELS else "Models"
    return text.Page(
        f"Bayesian ANOVA of {study.outcome}",
        [
            "\n".join(_design_lines(study)),
            f"{models}, with BF10 against the best:",
            _model_table(evidence),
            "Terms, by the models that hold each against those that do not:",
            _terms_table(evidence),
            f"Prior scales: {_scales(evidence)}. Method: {evidence.method}.",
            text.notes_block(notes(evidence)),
        ],
    )


def report(evidence: ModelEvidence) -> str:
    """A paragraph for a paper."""
    study = evidence.study
    best, second = evidence.ranking[:2]
    lead, errors = evidence.against(best)

    def named(position: int) -> str:
        model = evidence.included[position]
        return f"the model with {study.model_label(model)}" if model.any() else "the null model"

    rivals = [f"{factor(-lead[second])} over the next best, {named(second)}"]
    rivals += [f"{factor(-lead[0])} over the null model"] * (0 not in (best, second))
    inclusion = evidence.inclusion(matched=False).log_bf
    terms = [
        f"{factor(log)} for {term} ({verdict})"
        for term, log, verdict in zip(study.terms, inclusion, _verdicts(inclusion), strict=True)
    ]
    return " ".join(
        [
            f"We analysed {study.outcome} with a Bayesian ANOVA (Rouder et al., 2012).",
            *_design_lines(study),
            *notes(evidence),
            f"The scales of the Cauchy priors were {_scales(evidence)}, and the "
            f"{len(evidence.included):,} models were equally likely beforehand.",
            f"The data favoured {named(best)} (posterior probability "
            f"{text.percent(evidence.probabilities[best])}), with a Bayes factor of "
            f"{', and of '.join(rivals)}.",
            f"Across all models, the inclusion Bayes factor was {_series(terms)}.",
            f"Bayes factors were computed by {evidence.method}, with errors of at most "
            f"{max(errors.max(), 1e-4):.2%} (pystanfa {__version__}).",
        ]
    )


def source_phrase(evidence: ModelEvidence, positions: Ints) -> str:
    """Which models a posterior comes from."""
    if len(positions) == 1:
        return f"in the model {model_phrase(evidence, positions[0])}"
    return f"averaged over {len(positions):,} models"


def posterior_page(
    evidence: ModelEvidence, positions: Ints, names: list[str], get: Callable[[str], Distribution]
) -> text.Page:
    """A row for each parameter; of very many, the first and the last."""
    hidden = max(len(names) - _SHOWN_PARAMETERS, 0)
    shown = [
        get(name) for name in (names[: _SHOWN_PARAMETERS - 5] + names[-5:] if hidden else names)
    ]
    header = ["", "median", f"{text.mass_label(shown[0].cred_mass)} HDI"]
    rows = [[one.name, *_estimate(one)] for one in shown]
    if hidden:
        rows.insert(-5, [f"... and {hidden:,} more in summary()", "", ""])
    explained = "Effects are deviations from mu, and sum to zero over each factor."
    if len(positions) > 1:
        explained += " In a model without their term they are exactly 0."
    if evidence.study.layout.continuous.any():
        explained += " Effects and means are taken at the mean of each covariate."
    return text.Page(
        f"Posterior of the ANOVA of {evidence.study.outcome}, {source_phrase(evidence, positions)}",
        [text.Table(header, rows), explained, text.notes_block(notes(evidence))],
    )


def posterior_report(
    evidence: ModelEvidence, positions: Ints, n_draws: int, shown: Sequence[Distribution]
) -> str:
    """Estimates for a paper."""
    estimates = "; ".join(" ".join([one.label, "=", *_estimate(one)]) for one in shown)
    return (
        f"We estimated the effects on {evidence.study.outcome}, as deviations from the grand mean, "
        f"from {n_draws:,} posterior draws {source_phrase(evidence, positions)} (prior scales: "
        f"{_scales(evidence)}; pystanfa {__version__}). The posterior medians, with "
        f"{text.mass_label(shown[0].cred_mass)} HDIs, were: {estimates}."
    )


def _estimate(one: Distribution) -> tuple[str, str]:
    """Digits by the HDI alone: draws that are exactly 0 can make the quartiles nearly meet."""
    low, high = one.hdi()
    median, start, end = (text.number(x, (high - low) / 4) for x in (one.median(), low, high))
    return median, f"[{start}, {end}]"


def _design_lines(study: Study) -> list[str]:
    layout = study.layout
    size = text.plural(len(layout.y), "observation")
    factors = layout.n_levels > 0
    kinds = {"factor": factors}
    if layout.subject is not None:
        size += f" of {text.plural(layout.subject.max() + 1, 'subject')} ({study.subject})"
        kinds = {
            "between-subjects factor": factors & ~layout.within,
            "within-subjects factor": layout.within,
        }
    lines = [f"There were {size}."]
    for kind, chosen in (kinds | {"covariate": ~factors}).items():
        names = [
            study.predictors[i] + (f" ({k:,} levels)" if (k := layout.n_levels[i]) else "")
            for i in np.flatnonzero(chosen)
        ]
        if names:
            lines.append(f"The {kind}{'s were' if len(names) > 1 else ' was'} {_series(names)}.")
    if study.subject is not None:
        lines.append(
            f"Every model, the null too, held random effects of {_series(study.random_terms)}."
        )
    return lines


def _model_table(evidence: ModelEvidence) -> text.Table:
    count = len(evidence.included)
    logs, errors = evidence.against(evidence.ranking[0])
    log_bf_m, probabilities = log_posterior_odds(logs) + np.log(count - 1), evidence.probabilities
    rows = [
        [
            _short_label(evidence.study, evidence.included[i]),
            text.number(1 / count),
            _probability(probabilities[i]),
            factor(log_bf_m[i]),
            factor(logs[i]),
            _error(errors[i]) if errors[i] else "",
        ]
        for i in evidence.ranking[:_SHOWN_MODELS]
    ]
    return text.Table(["", "P(M)", "P(M|data)", "BF_M", "BF10", "error"], rows)


def _short_label(study: Study, model: Bools) -> str:
    """A long model by its highest terms: ``a*b`` stands for ``a + b + a:b``."""
    if len(label := study.model_label(model)) <= _LONGEST_LABEL:
        return label
    terms = study.layout.terms[model]
    highest = terms[(terms[:, None] >= terms).all(axis=2).sum(axis=0) == 1]
    return " + ".join("*".join(study.names(term)) for term in highest)


def _terms_table(evidence: ModelEvidence) -> text.Table:
    found = evidence.inclusion(matched=False)
    columns = (evidence.study.terms, _verdicts(found.log_bf), *found[:3])
    rows = [
        [term, verdict, _probability(prior), _probability(posterior), factor(log)]
        for term, verdict, prior, posterior, log in zip(*columns, strict=True)
    ]
    return text.Table(["", "", "P(incl)", "P(incl|data)", "BF_incl"], rows, labels=2)


def _verdicts(logs: Floats) -> list[str]:
    return [one.replace("for H1", "for it").replace("for H0", "against it") for one in labels(logs)]


def _scales(evidence: ModelEvidence) -> str:
    layout, scales = evidence.study.layout, evidence.scales
    parts = [f"{scales.fixed:.3g} for fixed effects"] * (not layout.continuous.all())
    parts += [f"{scales.random:.3g} for random effects"] * (layout.subject is not None)
    return _series(
        parts + [f"{scales.covariate:.3g} for covariates"] * bool(layout.continuous.any())
    )


def _probability(share: float) -> str:
    return "< 0.001" if share < 0.0005 else "> 0.999" if share > 0.9995 else f"{share:.3f}"


def _error(error: float) -> str:
    return "< 0.01%" if error < 1e-4 else f"{error:.2%}"


def _series(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
