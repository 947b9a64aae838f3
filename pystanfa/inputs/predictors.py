"""One variable of a formula: how it was read from the data, and how new values are read alike."""

import re

import numpy as np
import pandas as pd

from pystanfa.inputs.columns import Column
from pystanfa.inputs.formula import Variable
from pystanfa.inputs.values import Factor, as_array, is_numeric, listing, read_factor, read_numbers
from pystanfa.records import Floats, Ints, record

_NUMBER_LIKE = re.compile(r"[-+\N{MINUS SIGN}]?[\d.,]*\d([eE][-+]?\d+)?")
_MOST_NUMERALS = 20  # levels of a factor whose labels are all numbers written as text
_SPELLED = str.maketrans(
    {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ"} | dict.fromkeys(" ()[],\"'?$")
)


def parameter_name(label: str) -> str:
    """A label as brms spells it in a parameter's name.

    >>> parameter_name("log(wt)"), parameter_name("age18-25")
    ('logwt', 'age18M25')
    """
    return label.translate(_SPELLED)


@record("predictor")
class Predictor:
    """A factor with its `levels`, or a number with the shift and scale of each transform."""

    variable: Variable
    levels: tuple[str, ...] = ()
    constants: tuple[tuple[float, float], ...] = ()

    @classmethod
    def fit(cls, variable: Variable, column: Floats | Factor) -> "Predictor":
        """Learn the levels, or the means and SDs that `center` and `scale` use, from `column`."""
        if isinstance(column, Factor):
            return cls(variable, levels=column.levels)
        constants = []
        for transform in variable.transforms:
            shift = float(column.mean()) if transform in ("center", "scale") else 0.0
            if transform == "scale" and is_constant(column):
                raise ValueError(f"{variable.label} needs {variable.column!r} to vary.")
            scale = float(column.std(ddof=1)) if transform == "scale" else 1.0
            constants.append((shift, scale))
            column = _step(variable, transform, column, shift, scale)
        return cls(variable, constants=tuple(constants))

    def transformed(self, values: Floats) -> Floats:
        """A numeric column's values on the model's scale."""
        for transform, constants in zip(self.variable.transforms, self.constants, strict=True):
            values = _step(self.variable, transform, values, *constants)
        return values

    def read_new(self, column: Column) -> Floats | Ints:
        """A column of new data, as numbers or as positions in the fitted levels."""
        name = f"newdata's column {self.variable.column!r}"
        if not self.levels:
            numbers = read_numbers(column, name)
            refuse_missing(np.flatnonzero(np.isnan(numbers)), name)
            return numbers
        factor = read_factor(column, name)
        refuse_missing(np.flatnonzero(factor.codes < 0), name)
        position = {level: i for i, level in enumerate(self.levels)}
        if unknown := [level for level in factor.levels if level not in position]:
            raise ValueError(
                f"{name} has the unknown level {unknown[0]!r}. "
                f"The model was fitted to {listing(self.levels)}."
            )
        return np.array([position[level] for level in factor.levels], dtype=np.intp)[factor.codes]


def refuse_missing(positions: Ints, name: str) -> None:
    """Refuse new data with missing values at `positions`."""
    if len(positions):
        raise ValueError(f"{name} has a missing value at position {positions[0]}.")


def is_constant(values: Floats) -> bool:
    """Whether `values` differ by no more than rounding."""
    low, high = values.min(), values.max()
    return bool(high - low <= 64 * np.spacing(max(abs(low), abs(high))))


def read_predictor(variable: Variable, column: Column) -> Floats | Factor:
    """Numbers stay numbers; text, booleans, categoricals and anything in `C()` are factors."""
    name = f"column {variable.column!r}"
    if variable.transforms[-1:] == ("C",):
        return read_factor(column, name)
    array = as_array(column, name)
    if variable.transforms or array.dtype.kind in "mMc" or is_numeric(array):
        return read_numbers(array, name)
    factor = read_factor(array, name)
    if not isinstance(array, pd.Categorical):
        _refuse_numbers_as_text(factor.levels, variable.column)
    return factor


def _refuse_numbers_as_text(levels: tuple[str, ...], column: str) -> None:
    """One "n/a" turns a column of numbers into text, which must not pass for a factor."""
    if 2 * sum(bool(_NUMBER_LIKE.fullmatch(level)) for level in levels) <= len(levels):
        return
    cure = f"If it is a factor, write C({column}) in the formula."
    try:
        read_numbers(levels, f"column {column!r}")
    except ValueError as error:
        raise ValueError(f"{error} {cure}") from None
    if len(levels) > _MOST_NUMERALS:
        raise ValueError(
            f"column {column!r} holds numbers as text, such as {levels[0]!r}. "
            f"Convert it with pd.to_numeric. {cure}"
        )


def _step(variable: Variable, transform: str, values: Floats, shift: float, scale: float) -> Floats:
    if transform in ("center", "scale"):
        return (values - shift) / scale
    lowest = values.min()
    if lowest < 0 or (lowest == 0 and transform == "log"):
        rule = "above 0" if transform == "log" else "of 0 or more"
        raise ValueError(f"{variable.label}: {transform}() needs values {rule}, not {lowest:g}.")
    return np.log(values) if transform == "log" else np.sqrt(values)
