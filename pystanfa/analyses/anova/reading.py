"""A user's table as the arrays of an ANOVA, in an order that does not depend on its rows'."""

from collections.abc import Iterable

import numpy as np

from pystanfa.analyses.anova.subjects import find_within
from pystanfa.analyses.anova.terms import predictor_name
from pystanfa.evidence.anova.layout import Layout, run_starts
from pystanfa.evidence.anova.record import Study
from pystanfa.inputs.columns import Frame, get_column, tidy
from pystanfa.inputs.formula import Formula, Variable
from pystanfa.inputs.predictors import Predictor, is_constant, read_predictor
from pystanfa.inputs.values import Factor, check_same_length, listing, read_factor, read_numbers
from pystanfa.records import Bools, Floats, Ints
from pystanfa.views.text import plural

_MOST_NUMERIC_LEVELS = 20


def read_study(
    formula: Formula,
    terms: Bools,
    data: Frame,
    subject: str | None,
    covariates: str | Iterable[str],
    within: str | Iterable[str] | None,
    random_slopes: bool,
) -> Study:
    """Drop incomplete rows, sort the others, and average each subject's replicates."""
    variables = formula.variables
    names = tuple(map(predictor_name, variables))
    continuous = _named("covariates", covariates, variables)
    declared = None if within is None else _named("within", within, variables)
    if declared is not None and subject is None:
        raise ValueError("within= needs subject=, the column that says whose each row is.")

    columns: dict[str, Floats | Factor] = {
        formula.outcome.label: _numbers(formula.outcome.column, data)
    }
    for name, variable, is_covariate in zip(names, variables, continuous, strict=True):
        columns[name] = _read_column(variable, data, is_covariate)
    if subject is not None:
        labels, subject = get_column(data, subject), tidy(subject)
        if subject in [variable.column for variable in (formula.outcome, *variables)]:
            raise ValueError(f"subject={subject!r} is also in the formula. Leave it out there.")
        columns[subject] = read_factor(labels, f"column {subject!r}")
    complete = _complete_rows(columns)
    kept = {
        n: c.take(complete) if isinstance(c, Factor) else c[complete] for n, c in columns.items()
    }

    y, _ = _settle(formula.outcome, kept[formula.outcome.label], "outcome")
    settled = [
        _settle(variable, kept[name], "covariate" if is_covariate else "factor")
        for name, variable, is_covariate in zip(names, variables, continuous, strict=True)
    ]
    values = np.column_stack([column for column, _ in settled])
    levels = tuple(found for _, found in settled)
    n_levels = np.array([len(found) for found in levels])

    notes: list[str] = []
    is_within, ids = np.zeros(len(names), dtype=bool), None
    if subject is not None and isinstance(who := kept[subject], Factor):
        is_within = find_within(who, values, names, levels, declared, subject)
        y, values, codes, notes = _average(y, values, who, n_levels)
        if is_within.any():
            ids = codes.astype(np.intp)
            notes += _missing_cells_note(
                np.bincount(ids), float(n_levels[is_within].prod(dtype=float))
            )
        else:
            notes.append(
                f"No factor varies within {subject}, so each subject gives one observation and "
                "the models hold no subject term."
            )
    if ids is None:
        order = np.lexsort((y, *values.T[::-1]))
        y, values, subject = y[order], values[order], None
    slopes = terms[
        random_slopes & (terms <= is_within).all(axis=1) & (terms != is_within).any(axis=1)
    ]
    layout = Layout(y, values, n_levels, terms, ids, is_within, slopes)
    dropped = int((~complete).sum())
    return Study(layout, formula.outcome.label, names, levels, subject, dropped, tuple(notes))


def _named(argument: str, given: str | Iterable[str], variables: tuple[Variable, ...]) -> Bools:
    """Which predictors an argument names, by column or as written in the formula."""
    if not isinstance(given, Iterable):
        raise TypeError(f"{argument} must be a list of column names, not {given!r}.")
    wanted = {tidy(name).strip("`") for name in ([given] if isinstance(given, str) else given)}
    spellings = [{variable.column, variable.label} for variable in variables]
    if unknown := sorted(wanted.difference(*spellings)):
        raise ValueError(
            f"{argument} names {unknown[0]!r}, which is not a predictor in the formula. Add it "
            f"there; the predictors are {listing(map(predictor_name, variables))}."
        )
    return np.array([bool(spelling & wanted) for spelling in spellings])


def _numbers(column: str, data: Frame) -> Floats:
    return read_numbers(get_column(data, column), f"column {column!r}")


def _read_column(variable: Variable, data: Frame, is_covariate: bool) -> Floats | Factor:
    if is_covariate and "C" in variable.transforms:
        raise ValueError(f"{variable.label} is a factor, so covariates cannot name it.")
    if is_covariate:
        return _numbers(variable.column, data)
    if variable.transforms not in ((), ("C",)):
        raise ValueError(
            f"{variable.label} is a number, and a predictor is a factor unless covariates names "
            f"it: pass covariates=[{variable.column!r}]."
        )
    return read_predictor(variable, get_column(data, variable.column))


def _complete_rows(columns: dict[str, Floats | Factor]) -> Bools:
    present = {
        f"column {name!r}": column.codes >= 0 if isinstance(column, Factor) else ~np.isnan(column)
        for name, column in columns.items()
    }
    check_same_length(**present)
    complete: Bools = np.logical_and.reduce(list(present.values()))
    if complete.sum() < 3:
        emptiest = min(present, key=lambda name: present[name].sum())
        raise ValueError(
            f"an ANOVA needs at least 3 complete rows, but data has {complete.sum()}: {emptiest} "
            f"holds {plural(present[emptiest].sum(), 'value')}."
        )
    return complete


def _settle(
    variable: Variable, column: Floats | Factor, role: str
) -> tuple[Floats, tuple[str, ...]]:
    """A complete column as numbers, or as level numbers with their labels."""
    name = predictor_name(variable)
    if not isinstance(column, Factor):
        if role != "factor":
            numbers = Predictor.fit(variable, column).transformed(column)
            if is_constant(numbers):
                raise ValueError(f"the {role} {name!r} is constant: every value is {numbers[0]:g}.")
            return numbers + 0.0, ()
        distinct = len(np.unique(column))
        if distinct > min(len(column) / 2, _MOST_NUMERIC_LEVELS):
            raise ValueError(
                f"the predictor {name!r} looks continuous: it has {distinct:,} distinct values in "
                f"{len(column):,} rows. If it is, pass covariates=[{name!r}]. If it is a factor, "
                f"give it a categorical dtype or write C({name})."
            )
        column = read_factor(column, f"column {name!r}")
    if len(column.levels) < 2:
        raise ValueError(
            f"the factor {name!r} has only one level, {column.levels[0]!r}, in the complete rows. "
            "It needs at least two; or leave it out of the formula."
        )
    return column.codes.astype(float), column.levels


def _average(
    y: Floats, values: Floats, who: Factor, n_levels: Ints
) -> tuple[Floats, Floats, Floats, list[str]]:
    """One row for each cell of each subject, in order of subject and cell."""
    factors = n_levels > 0
    table = np.column_stack([who.codes, values, y])
    keys = np.concatenate([[True], factors, [False]])
    table = table[np.lexsort((*table[:, ~keys].T, *table[:, keys].T[::-1]))]
    starts = run_starts(table[:, keys])
    counts = np.diff(starts, append=len(table))
    first = table[starts]
    # Sums of differences keep level numbers, and covariates that are constant, exact.
    shifts = np.add.reduceat(table - np.repeat(first, counts, axis=0), starts)
    means = first + shifts / counts[:, None]
    notes = [
        f"Replicates of a subject's cell were averaged: {len(table):,} rows gave {len(means):,} "
        f"means, of up to {counts.max():,} rows each."
    ]
    return means[:, -1], means[:, 1:-1], means[:, 0], notes * (len(means) < len(table))


def _missing_cells_note(counts: Ints, cells: float) -> list[str]:
    missing = cells - counts
    if not missing.any():
        return []
    cells_of = f"{plural(missing.sum(), 'cell')} of {plural(np.sign(missing).sum(), 'subject')}"
    return [f"{cells_of} had no value; the other cells of such a subject were kept."]
