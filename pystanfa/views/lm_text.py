"""The words and tables of linear models."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from pystanfa.inputs.design import Design
from pystanfa.records import Floats
from pystanfa.views import text

_WAIC_LIMIT = 0.4  # Vehtari, Gelman and Gabry 2017


class Effect(NamedTuple):
    """The expected outcome along one to three `columns`, with the others `held` fixed.

    `labels` name each column's settings, and are empty for a number along the axis. `curves` has
    `x median low high`, `points` has `x y`, and both number their `colour` and `panel`, if any.
    """

    columns: Sequence[str]
    labels: Sequence[Sequence[str]]
    curves: pd.DataFrame
    points: pd.DataFrame
    held: Sequence[str]


def describe(design: Design, robust: bool) -> tuple[str, str, str]:
    """A model's title, its data in a few lines, and the opening of its report."""
    kind = "linear mixed model" if design.groups else "linear model"
    errors = "Student t" if robust else "normal"
    sizes = [f"{len(group.levels):,} levels of {group.label}" for group in design.groups]
    size = text.plural(design.rows.count, "row") + (f" ({', '.join(sizes)})" if sizes else "")
    shown = {(one.variable, level) for product in design.fixed.products for one, level in product}
    references = ", ".join(
        f"{one.variable.column} = {one.levels[0]}"
        for one in design.predictors.values()
        if (one.variable, 1) in shown and (one.variable, 0) not in shown
    )
    data = f"{size}, {errors} errors." + (f" Reference levels: {references}." if references else "")
    method = f"We fitted the Bayesian {kind} {design.text} with {errors} errors to {size}."
    if references:
        method += f" Factors were treatment-coded against {references}."
    if design.formula.intercept and design.formula.terms:
        method += " The intercept had its prior at the predictors' means."
    return f"Bayesian {kind}: {design.text}", data, method


def coefficient_table(names: Sequence[str], table: Floats, level: float) -> text.Table:
    """Least-squares estimates, from rows of estimate, SE, t, p and the interval's ends."""
    rows = [
        [
            name,
            text.number(estimate, se),
            text.number(se, se),
            f"{t:.2f}",
            f"{p:.3g}" if p >= 1e-300 else "< 1e-300",
            f"[{text.number(low, se)}, {text.number(high, se)}]",
        ]
        for name, (estimate, se, t, p, low, high) in zip(names, table, strict=True)
    ]
    return text.Table(["", "estimate", "SE", "t", "p", f"{text.mass_label(level)} CI"], rows)


def loo_sentences(pareto_k: Floats | None, n_refitted: int) -> list[str]:
    """How well importance sampling did, and what was done where it failed."""
    if pareto_k is None:
        return []
    refitted = f"The model was fitted again for the worst {text.plural(n_refitted, 'row')}."
    return [f"The largest Pareto k was {pareto_k.max():.2f}."] + [refitted] * bool(n_refitted)


def loo_note(n_bad: int, most_refits: int, limit: float) -> tuple[str, ...]:
    """The note on rows on which importance sampling failed, and that were not refitted."""
    note = (
        f"This may be too optimistic: it rests on {text.plural(n_bad - most_refits, 'row')} "
        f"with a Pareto k above {limit:.2g}. loo(refit={n_bad}) fits the model again for each."
    )
    return (note,) * (n_bad > most_refits)


def waic_note(penalties: Floats) -> tuple[str, ...]:
    """The note on rows whose penalty is too large for WAIC to be trusted."""
    count = int((penalties > _WAIC_LIMIT).sum())
    note = f"The penalty is above {_WAIC_LIMIT} for {text.plural(count, 'row')}: prefer loo()."
    return (note,) * bool(count)
