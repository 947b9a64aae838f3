"""An ANOVA's formula as a table of terms by predictor, and its models as choices of terms."""

from itertools import combinations

import numpy as np

from pystanfa.evidence.anova.model_space import contained, enumerate_models
from pystanfa.evidence.anova.record import NULL, Study
from pystanfa.inputs.columns import tidy
from pystanfa.inputs.formula import Formula, Terms, Variable, parse_formula, parse_terms, term_label
from pystanfa.inputs.values import listing
from pystanfa.records import Bools

MOST_MODELS = 10_000


def predictor_name(variable: Variable) -> str:
    """The variable as written, but a factor without its ``C()``."""
    return Variable(variable.column, tuple(t for t in variable.transforms if t != "C")).label


def read_terms(text: str) -> tuple[Formula, Bools, Bools]:
    """The formula, its terms by predictor, and the models by term."""
    formula = parse_formula(text)
    _check_plain(formula, text)
    if not formula.terms:
        raise ValueError(f"formula {text!r} needs a predictor, as in 'outcome ~ group'.")
    variables = formula.variables
    names = [predictor_name(variable) for variable in variables]
    if len(set(names)) < len(names):
        raise ValueError(f"formula {text!r} has a column both inside and outside C().")
    terms = np.array([[v in term for v in variables] for term in formula.terms])
    models = enumerate_models(terms, MOST_MODELS)
    if models is None:
        raise ValueError(
            f"formula {text!r} has {len(terms):,} terms, which make more than {MOST_MODELS:,} "
            "models. Drop a predictor, or leave out interactions: 'y ~ a * b * c + d + e + f' has "
            "152 models. To estimate one large model, use sfa.lm."
        )
    present = set(formula.terms)
    for term in formula.terms:
        for part in combinations(term, len(term) - 1):
            if part and part not in present:
                raise _lacks_part(text, term_label(term), term_label(part))
    return formula, terms, models


def find_model(study: Study, models: Bools, text: str | None) -> int:
    """The position of the model that a formula, or a label of the model table, stands for."""
    if text is None or (text == NULL and NULL not in study.terms):
        return 0
    # A label has no backticks, so one with unusual names would not parse.
    wanted = text.split(" + ") if isinstance(text, str) else []
    if not wanted or not set(wanted) <= set(study.terms):
        wanted = _parse_model(study, text)
    model = np.isin(study.terms, wanted)
    lacking = contained(study.layout.terms) & model[:, None] & ~model
    if lacking.any():
        raise _lacks_part(text, *(study.terms[i] for i in np.argwhere(lacking)[0]))
    return int((models == model).all(axis=1).argmax())


def find_term(study: Study, text: str) -> int:
    """The position of one term, with its predictors in any order."""
    labels = [text] if text in study.terms else _parse_model(study, text)
    if len(labels) != 1:
        raise ValueError(f"{text!r} is not one term. The terms are {listing(study.terms, 16)}.")
    return study.terms.index(labels[0])


def find_factor(study: Study, argument: str, name: str) -> int:
    """The position among the predictors of the factor that an argument names."""
    factors = study.names(study.layout.n_levels > 0)
    wanted = tidy(name).strip("`")
    if wanted not in factors:
        known = f"Its factors are {listing(factors)}." if factors else "It has only covariates."
        raise ValueError(f"{argument} must be a factor of this ANOVA, not {name!r}. {known}")
    return study.predictors.index(wanted)


def _parse_model(study: Study, text: str) -> list[str]:
    if not isinstance(text, str):
        raise TypeError(f"a model must be text such as {study.terms[0]!r}, not {text!r}.")
    parsed = parse_formula(text) if "~" in text.strip()[1:] else parse_terms(text)
    _check_plain(parsed, text)
    if isinstance(parsed, Formula) and parsed.outcome.label != study.outcome:
        raise ValueError(f"model {text!r} has another outcome than {study.outcome!r}.")
    known = {frozenset(study.names(t)): i for i, t in enumerate(study.layout.terms)}
    labels = []
    for term in parsed.terms:
        position = known.get(frozenset(map(predictor_name, term)))
        if position is None:
            raise ValueError(
                f"model {text!r} has the term {term_label(term)!r}, which this ANOVA lacks. "
                f"Its terms are {listing(study.terms, 16)}."
            )
        labels.append(study.terms[position])
    return labels


def _check_plain(terms: Terms, text: str) -> None:
    if terms.groups:
        raise ValueError(
            f"formula {text!r}: an ANOVA takes no grouping terms. Leave it out, and pass "
            f"subject={terms.groups[0].label!r} to sfa.anova; or use sfa.lm."
        )
    if not terms.intercept:
        raise ValueError(f"formula {text!r}: every model of an ANOVA holds the intercept.")


def _lacks_part(text: str, term: str, part: str) -> ValueError:
    return ValueError(
        f"formula {text!r} has {term!r} without {part!r}. A model holds the parts of each of its "
        "interactions: write '*' in place of ':'."
    )
