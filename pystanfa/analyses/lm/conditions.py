"""Made-up rows at which to show a model: some predictors vary, and the others stay put."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pystanfa.inputs.design import Design, Rows
from pystanfa.inputs.formula import parse_terms
from pystanfa.inputs.values import listing
from pystanfa.records import Floats, Ints
from pystanfa.views import text
from pystanfa.views.lm_text import Effect

_POINTS = 50
_MOST_CELLS = 100
_MOST_POINTS = 1_500
_MOST_COLUMNS = 3


@dataclass(frozen=True)
class Axis:
    """A column of the data, as numbers or as positions in its `levels`."""

    name: str
    observed: Floats
    levels: tuple[str, ...]

    def settings(self, leading: bool) -> tuple[Floats, tuple[str, ...]]:
        """Values to show, with labels: every level; a fine grid; or a few typical numbers."""
        if self.levels:
            return np.arange(len(self.levels), dtype=float), self.levels
        low, high = self.observed.min(), self.observed.max()
        if leading:
            return np.linspace(low, high, _POINTS), ()
        values = np.unique(self.observed)
        if len(values) > 4:
            values = np.clip(
                self.observed.mean() + self.observed.std(ddof=1) * np.arange(-1, 2), low, high
            )
            return values, tuple(text.number(value, values[2] - values[0]) for value in values)
        return values, tuple(map(text.exact, values))

    @property
    def typical(self) -> float:
        """The first level, or the mean."""
        return 0.0 if self.levels else float(self.observed.mean())


def axes(design: Design) -> dict[str, Axis]:
    """The predictors' columns. One that enters both as a number and in C() is a factor."""
    found = {}
    for label, one in sorted(design.predictors.items(), key=lambda item: bool(item[1].levels)):
        column = one.variable.column
        found[column] = Axis(column, np.asarray(design.rows.values[label]), one.levels)
    return found


def rows_at(design: Design, settings: Mapping[str, Floats | Ints], count: int) -> Rows:
    """`count` rows with some columns at `settings`, and the others at their typical values."""
    columns, values = axes(design), {}
    for label, one in design.predictors.items():
        axis = columns[one.variable.column]
        at = np.broadcast_to(settings.get(axis.name, axis.typical), count)
        if axis.levels and not one.levels:
            at = np.array(axis.levels, dtype=float)[at.astype(np.intp)]
        values[label] = at
    return Rows(count, values, {})


def grid(design: Design, columns: Sequence[str]) -> Rows:
    """Rows at every combination of the columns' settings; the last column changes fastest."""
    known = axes(design)
    values = [known[name].settings(leading=i == 0)[0] for i, name in enumerate(columns)]
    table = np.array(list(itertools.product(*values)))
    return rows_at(design, dict(zip(columns, table.T, strict=True)), len(table))


def choose_effects(design: Design, effects: str | Sequence[str] | None) -> list[tuple[str, ...]]:
    """The columns of each effect to show; by default, the terms that no larger one holds."""
    known, formula = axes(design), design.formula
    if effects is None:
        terms = [tuple(dict.fromkeys(v.column for v in term)) for term in formula.terms]
        terms = list({frozenset(t): t for t in terms if len(t) <= _MOST_COLUMNS}.values())
        largest = [t for t in terms if not any(set(t) < set(other) for other in terms)]
        if not largest:
            raise ValueError(f"{design.text!r} has no predictor whose effect could be shown.")
        # A number suits the horizontal axis, and few levels suit the colours.
        return [tuple(sorted(t, key=lambda c: -(len(known[c].levels) or np.inf))) for t in largest]
    chosen = []
    for effect in [effects] if isinstance(effects, str) else effects:
        terms = (
            [(effect,)]
            if effect in known
            else [
                tuple(dict.fromkeys(v.column for v in term)) for term in parse_terms(effect).terms
            ]
        )
        if len(terms) != 1 or len(terms[0]) > _MOST_COLUMNS or not set(terms[0]) <= set(known):
            raise ValueError(
                f"an effect is 1 to {_MOST_COLUMNS} of the predictors {listing(known)}, joined by "
                f"':'; got {effect!r}."
            )
        chosen.append(terms[0])
    if not chosen:
        raise ValueError("effects must name at least one predictor.")
    return chosen


def held_fixed(design: Design, columns: Sequence[str]) -> list[str]:
    """The other predictors with the values at which they are held, in words."""
    others = {v.column for term in design.formula.terms for v in term} - set(columns)
    return [
        f"{name} = {(axis.levels or [text.number(axis.typical, axis.observed.std())])[0]}"
        for name, axis in axes(design).items()
        if name in others
    ]


def typical_cells(design: Design) -> tuple[list[str], Rows]:
    """The factors' combinations that occur, with numbers at their means and a level each."""
    factors = [axis for axis in axes(design).values() if axis.levels]
    cells = np.zeros((1, 0), dtype=np.intp)
    if factors:
        cells = np.unique(np.column_stack([axis.observed for axis in factors]), axis=0)
    if len(cells) > _MOST_CELLS:
        raise ValueError(
            f"the factors have {len(cells):,} combinations, and predictive() takes {_MOST_CELLS}. "
            "Choose some with predict(newdata, summary=False)."
        )
    labels = [
        ", ".join(axis.levels[i] for axis, i in zip(factors, cell, strict=True))
        or design.formula.outcome.label
        for cell in cells
    ]
    rows = rows_at(design, {a.name: c for a, c in zip(factors, cells.T, strict=True)}, len(cells))
    levels = {label: np.arange(len(cells)) for label in design.levels}
    return labels, Rows(rows.count, rows.values, levels)


def effect(design: Design, columns: Sequence[str], estimates: Floats, points: bool) -> Effect:
    """What a figure needs of one effect, from the median and HDI at each row of its grid."""
    known = axes(design)
    chosen = [known[name] for name in columns]
    settings = [axis.settings(leading=i == 0) for i, axis in enumerate(chosen)]
    keys = ["x", "colour", "panel"][: len(columns)]
    cells = itertools.product(settings[0][0], *(range(len(values)) for values, _ in settings[1:]))
    curves = pd.DataFrame(list(cells), columns=keys)
    curves[["median", "low", "high"]] = estimates
    rows = np.arange(0, design.rows.count * points, -(-design.rows.count // _MOST_POINTS))
    data = pd.DataFrame({"x": chosen[0].observed[rows], "y": design.y[rows]})
    for key, axis, (values, _) in zip(keys[1:], chosen[1:], settings[1:], strict=True):
        data[key] = np.abs(axis.observed[rows, None] - values).argmin(axis=1)
    labels = [labels for _, labels in settings]
    return Effect(columns, labels, curves, data, held_fixed(design, columns))
