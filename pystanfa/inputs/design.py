"""A formula and a table as the validated rows and treatment-coded columns of a linear model."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pystanfa.inputs.columns import Frame, column_names, get_column, tidy
from pystanfa.inputs.formula import Formula, Grouping, Term, Variable, parse_formula
from pystanfa.inputs.predictors import (
    Predictor,
    is_constant,
    parameter_name,
    read_predictor,
    refuse_missing,
)
from pystanfa.inputs.values import Factor, check_same_length, read_factor, read_numbers
from pystanfa.records import Bools, Floats, Ints, record

MOST_COEFFICIENTS = 500
MOST_EFFECTS_PER_LEVEL = 16

Product = tuple[tuple[Predictor, int | None], ...]
"""A column of the design: a product of numbers (None) and of indicators of a level."""


@record("design_rows")
class Rows:
    """Predictors by label, untransformed or as level numbers; level numbers by grouping factor."""

    count: int
    values: dict[str, Floats | Ints]
    levels: dict[str, Ints]

    def take(self, rows: Ints | Bools | slice) -> "Rows":
        """The chosen rows."""
        count = len(np.broadcast_to(False, self.count)[rows])
        values = {label: column[rows] for label, column in self.values.items()}
        return Rows(count, values, {label: codes[rows] for label, codes in self.levels.items()})


@dataclass(frozen=True)
class Columns:
    """The columns that a list of terms expands to. The intercept is the empty product."""

    products: tuple[Product, ...]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each column's name, as brms spells it."""
        return tuple(
            ":".join(
                parameter_name(one.variable.label + ("" if level is None else one.levels[level]))
                for one, level in product
            )
            or "Intercept"
            for product in self.products
        )

    def matrix(self, rows: Rows) -> Floats:
        """The columns' values on `rows`."""
        matrix = np.ones((rows.count, len(self.products)), order="F")
        for column, product in zip(matrix.T, self.products, strict=True):
            for predictor, level in product:
                values = rows.values[predictor.variable.label]
                is_number = level is None
                column *= (
                    predictor.transformed(np.asarray(values)) if is_number else values == level
                )
        return matrix


@dataclass(frozen=True)
class GroupFactor:
    """A grouping factor with the effects of all its terms, which correlate within `blocks`."""

    label: str
    levels: tuple[str, ...]
    columns: Columns
    blocks: tuple[range, ...]

    @property
    def width(self) -> int:
        """The number of effects of each level."""
        return len(self.columns.products)


@record("design")
class Design:
    """The complete rows of a model's data. `dropped` holds the positions of the others."""

    text: str
    y: Floats
    rows: Rows
    predictors: dict[str, Predictor]
    levels: dict[str, tuple[str, ...]]
    dropped: Ints

    @property
    def formula(self) -> Formula:
        """The parsed formula."""
        return parse_formula(self.text)

    @property
    def positions(self) -> Ints:
        """Where each row stands in the user's table."""
        return np.delete(np.arange(len(self.y) + len(self.dropped)), self.dropped)

    @cached_property
    def fixed(self) -> Columns:
        """The population-level columns."""
        return Columns(self._products(self.formula.intercept, self.formula.terms))

    @cached_property
    def groups(self) -> tuple[GroupFactor, ...]:
        """The grouping factors, in the formula's order."""
        factors = []
        for label, levels in self.levels.items():
            products: tuple[Product, ...] = ()
            blocks = []
            for term in (term for term in self.formula.groups if term.label == label):
                start = len(products)
                products += self._products(term.intercept, term.terms)
                step = len(products) - start if term.correlated else 1
                blocks += [range(i, i + step) for i in range(start, len(products), step)]
            factors.append(GroupFactor(label, levels, Columns(products), tuple(blocks)))
        return tuple(factors)

    def _products(self, intercept: bool, terms: tuple[Term, ...]) -> tuple[Product, ...]:
        """R's rule: a factor loses its first level where an earlier term holds the rest."""
        products: list[Product] = [()] * intercept
        spans_constant = intercept
        for at, term in enumerate(terms):
            choices: list[list[tuple[Predictor, int | None]]] = []
            for variable in term:
                one, rest = self.predictors[variable.label], set(term) - {variable}
                if not one.levels:
                    choices.append([(one, None)])
                    continue
                reduced = spans_constant and (not rest or any(rest <= set(t) for t in terms[:at]))
                spans_constant = True
                choices.append([(one, level) for level in range(reduced, len(one.levels))])
            if len(products) + math.prod(map(len, choices)) > MOST_COEFFICIENTS:
                raise ValueError(
                    f"formula {self.text!r} has more than {MOST_COEFFICIENTS} coefficients. "
                    "Drop interactions, or make a factor with many levels a grouping term: (1 | g)."
                )
            products += [product[::-1] for product in itertools.product(*choices[::-1])]
        return tuple(products)

    def read_new(self, newdata: Frame, *, groups: bool) -> tuple[Rows, dict[str, list[str]]]:
        """New rows, and their unseen group labels, which are numbered after the fitted ones."""
        formula = self.formula
        used = formula.variables if groups else {v for term in formula.terms for v in term}
        values = {
            label: one.read_new(get_column(newdata, one.variable.column))
            for label, one in self.predictors.items()
            if one.variable in used
        }
        levels, unseen = {}, {}
        for term in formula.groups if groups else ():
            if absent := set(map(tidy, term.columns)) - set(map(tidy, column_names(newdata))):
                raise ValueError(
                    f"newdata has no column {min(absent)!r}. To predict without the group "
                    "effects, pass groups=False."
                )
            factor = _read_grouping(term, newdata)
            refuse_missing(np.flatnonzero(factor.codes < 0), f"newdata's {term.label!r}")
            position = {level: i for i, level in enumerate(self.levels[term.label])}
            unseen[term.label] = [level for level in factor.levels if level not in position]
            codes = [position.setdefault(level, len(position)) for level in factor.levels]
            levels[term.label] = np.array(codes, dtype=np.intp)[factor.codes]
        columns = {**values, **levels}
        check_same_length(**columns)
        any_column = [
            *columns.values(),
            *(newdata[name] for name in column_names(newdata)),
            newdata,
        ]
        return Rows(len(any_column[0]), values, levels), unseen


def read_design(text: str, data: Frame) -> Design:
    """Read the columns that the formula `text` names, and drop the rows that lack one."""
    formula = parse_formula(text)
    outcome = formula.outcome
    y = read_numbers(get_column(data, outcome.column), f"column {outcome.column!r}")
    columns = {v: read_predictor(v, get_column(data, v.column)) for v in formula.variables}
    factors = {term.label: _read_grouping(term, data) for term in formula.groups}
    named = {outcome.column: y, **{v.column: c for v, c in columns.items()}, **factors}
    gaps = {k: c.codes < 0 if isinstance(c, Factor) else np.isnan(c) for k, c in named.items()}
    check_same_length(**gaps)
    missing = np.logical_or.reduce(list(gaps.values()))
    if (count := int((~missing).sum())) < 2:
        worst = max(gaps, key=lambda name: gaps[name].sum())
        cause = f" {worst!r} is missing in {gaps[worst].sum()}." if gaps[worst].any() else ""
        raise ValueError(f"a model needs 2 complete rows; data has {count} of {len(y)}.{cause}")

    kept = ~missing
    y = Predictor.fit(outcome, y[kept]).transformed(y[kept])
    if is_constant(y):
        raise ValueError(f"the outcome {outcome.label!r} is constant: every value is {y[0]:g}.")
    columns = {v: c.take(kept) if isinstance(c, Factor) else c[kept] for v, c in columns.items()}
    factors = {label: factor.take(kept) for label, factor in factors.items()}
    _check_levels(columns, factors)
    values = {v.label: c.codes if isinstance(c, Factor) else c for v, c in columns.items()}
    design = Design(
        text=" ".join(text.split()) if "`" not in text else text.strip(),
        y=y,
        rows=Rows(count, values, {label: factor.codes for label, factor in factors.items()}),
        predictors={v.label: Predictor.fit(v, column) for v, column in columns.items()},
        levels={label: factor.levels for label, factor in factors.items()},
        dropped=np.flatnonzero(missing),
    )
    _check_groups(design)
    return design


def _read_grouping(term: Grouping, data: Frame) -> Factor:
    """The combinations of the term's columns that occur, labelled as in brms: "north_3"."""
    parts = [read_factor(get_column(data, name), f"column {name!r}") for name in term.columns]
    if len(parts) == 1:
        return parts[0]
    check_same_length(**{name: part.codes for name, part in zip(term.columns, parts, strict=True)})
    table = np.column_stack([part.codes for part in parts])
    complete = (table >= 0).all(axis=1)
    cells, where = np.unique(table[complete], axis=0, return_inverse=True)
    labels = ["_".join(p.levels[i] for p, i in zip(parts, cell, strict=True)) for cell in cells]
    if len(set(labels)) < len(labels):
        raise ValueError(f"two levels of {term.label!r} read the same when joined by '_'.")
    codes = np.full(len(table), -1, dtype=np.intp)
    codes[complete] = where
    return Factor(codes, tuple(labels))


def _check_levels(columns: dict[Variable, Floats | Factor], factors: dict[str, Factor]) -> None:
    named = {f"factor {v.column!r}": c for v, c in columns.items() if isinstance(c, Factor)}
    named |= {f"grouping factor {label!r}": factor for label, factor in factors.items()}
    for name, factor in named.items():
        if len(factor.levels) < 2:
            raise ValueError(
                f"the {name} has only one level, {factor.levels[0]!r}, in the complete rows. "
                "It needs at least two: drop it from the formula."
            )


def _check_groups(design: Design) -> None:
    for group in design.groups:
        names = group.columns.names
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(
                f"the formula lets {twice[0]!r} vary by {group.label!r} twice. To add a slope "
                f"without a second intercept, write (0 + x | {group.label})."
            )
        if len(names) > MOST_EFFECTS_PER_LEVEL:
            raise ValueError(
                f"each level of {group.label!r} has {len(names)} effects, and the limit is "
                f"{MOST_EFFECTS_PER_LEVEL}. Let fewer terms vary by it."
            )
