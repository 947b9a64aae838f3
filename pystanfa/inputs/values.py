"""One column of a user's data, as numbers or as the levels of a factor."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pystanfa.inputs.columns import Column, is_polars, tidy
from pystanfa.records import Bools, Floats, Ints, record

_LARGEST = 1e150  # Squares of larger numbers overflow.
_DECIMAL_COMMA = re.compile(r"[-+]?[\d. ]*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?\d{1,3}(([,. '])\d{3})+([.,]\d+)?")


@record("factor")
class Factor:
    """A categorical column: each row's position in `levels`, or -1 where it is missing."""

    codes: Ints
    levels: tuple[str, ...]

    def take(self, rows: Bools | Ints) -> "Factor":
        """The factor on `rows` only, without the levels that no longer occur."""
        codes = self.codes[rows]
        used = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        if used.all():
            return Factor(codes, self.levels)
        renumbered = np.append(np.cumsum(used) - 1, -1)
        levels = tuple(level for level, kept in zip(self.levels, used, strict=True) if kept)
        return Factor(renumbered[codes], levels)


def as_array(values: Column, name: str) -> Any:
    """A column as a one-dimensional NumPy or pandas array, of whatever type it has."""
    if isinstance(values, pd.Series | pd.Index):
        return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values
    if is_polars(values) and hasattr(values, "dtype") and hasattr(values.dtype, "base_type"):
        if values.dtype.base_type().__name__ == "Enum":
            return pd.Categorical(values.to_list(), values.dtype.categories.to_list())
        return values.to_numpy()
    if isinstance(values, str | bytes):
        raise TypeError(f"{name} is the text {values!r}. To name a column, also pass data=.")
    if isinstance(values, Mapping | set | frozenset) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, array or Series of values, not {values!r}.")
    if isinstance(values, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    elif hasattr(values, "__array__"):
        array = np.asarray(values)
    else:
        array = np.array(list(values), dtype=object)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one column of values, but its shape is {array.shape}.")
    return array


def is_numeric(values: Column) -> bool:
    """Whether a column holds numbers as such, rather than text, booleans or categories."""
    array = as_array(values, "a column")
    if array.dtype == object:
        kinds = ("integer", "floating", "mixed-integer-float", "decimal")
        return pd.api.types.infer_dtype(array[~pd.isna(array)]) in kinds
    return array.dtype.kind in "iuf"


def read_numbers(values: Column, name: str) -> Floats:
    """A column as finite floats in a new array, with NaN where a value is missing.

    `name` says in errors which column this is: "x", or "column 'rt'".
    """
    array = as_array(values, name)
    kind = array.dtype.kind
    if kind in "mMc":
        hint = " Convert it to numbers first, as with .dt.total_seconds()." * (kind != "c")
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}.{hint}")
    if kind not in "iufb":
        numbers = _parse(np.asarray(array, dtype=object), name)
    elif isinstance(array, np.ndarray):
        numbers = array.astype(float)
    else:
        numbers = array.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if kind == "f" and array.dtype.itemsize == 4:
        numbers = _as_typed(numbers)
    huge = np.abs(numbers) > _LARGEST
    if huge.any():
        at = int(huge.argmax())
        raise ValueError(
            f"{name} holds {numbers[at]} at position {at}: values must be finite, and below "
            f"{_LARGEST:g} in size. If it stands for a missing value, replace it with NaN."
        )
    return numbers


def _as_typed(numbers: Floats) -> Floats:
    """Single-precision values as the decimals that they stand for, so that ties stay ties."""
    with np.errstate(all="ignore"):
        power = 10.0 ** np.maximum(6 - np.floor(np.log10(np.abs(numbers))), 0)
        short = np.round(numbers * power) / power
        return np.where(short.astype(np.float32) == numbers, short, numbers)


def _parse(cells: Any, name: str) -> Floats:
    numbers = np.full(len(cells), np.nan)
    present = np.flatnonzero(~pd.isna(cells))
    if is_numeric(cells):
        numbers[present] = cells[present].astype(float)
        return numbers
    for at in present:
        cell = cells[at]
        if isinstance(cell, Real | Decimal | np.bool_):
            numbers[at] = float(cell)
        elif not isinstance(cell, str):
            raise TypeError(f"{name} must hold numbers, but holds {cell!r} at position {at}.")
        elif text := tidy(cell).replace("\N{MINUS SIGN}", "-"):
            try:
                numbers[at] = float(text.replace("_", "?"))  # Python alone reads 1_000.
            except ValueError:
                raise ValueError(f"{name} holds text such as {text!r}. {_cure(text)}") from None
    return numbers


def _cure(text: str) -> str:
    thousands = _THOUSANDS.fullmatch(text)
    cures = []
    if _DECIMAL_COMMA.fullmatch(text):
        cures.append(
            "If the comma is a decimal mark, read the file with pd.read_csv(..., decimal=',')."
        )
    if thousands:
        cures.append(
            f"If {thousands[2]!r} groups thousands, read it with thousands={thousands[2]!r}."
        )
    return " ".join(cures) or (
        f"It must hold numbers. If that marks a missing value, read the file with "
        f"pd.read_csv(..., na_values=[{text!r}]); if it is a row of units, use skiprows=."
    )


def read_factor(values: Column, name: str) -> Factor:
    """A column as a factor: levels in a categorical's own order, else sorted as R sorts them."""
    array = as_array(values, name)
    own_order = isinstance(array, pd.Categorical)
    codes, distinct = (array.codes, array.categories) if own_order else pd.factorize(array)
    used = np.bincount(codes.astype(np.intp) + 1, minlength=len(distinct) + 1)[1:] > 0
    labels = [tidy(v) if kept else "" for v, kept in zip(distinct.tolist(), used, strict=True)]
    levels = [label for label in dict.fromkeys(labels) if label]
    _refuse_case_twins(levels, name)
    if not own_order:
        levels = _sort(levels)
    position = {level: i for i, level in enumerate(levels)}
    recode = np.array([position.get(label, -1) for label in labels] + [-1], dtype=np.intp)
    return Factor(recode[codes], tuple(levels))


def _sort(levels: list[str]) -> list[str]:
    try:
        return sorted(levels, key=float)
    except ValueError:
        return sorted(levels, key=lambda level: unicodedata.normalize("NFD", level.casefold()))


def _refuse_case_twins(levels: list[str], name: str) -> None:
    seen: dict[str, str] = {}
    for level in levels:
        twin = seen.setdefault(level.casefold(), level)
        if twin != level:
            raise ValueError(
                f"{name} has the levels {twin!r} and {level!r}, which differ only in case. "
                "If they are one level, spell them alike, as with .str.lower(); if not, rename one."
            )


def check_same_length(**columns: Any) -> None:
    """Refuse columns, given by name, whose lengths differ."""
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        found = " and ".join(f"{name} has {n}" for name, n in lengths.items())
        raise ValueError(f"{' and '.join(lengths)} must have the same length, but {found}.")


def check_same_order(x: Column, y: Column) -> None:
    """Refuse two Series that would pair one way by position and another way by label."""
    if not (isinstance(x, pd.Series) and isinstance(y, pd.Series)) or x.index.equals(y.index):
        return
    if x.index.nlevels == y.index.nlevels and x.index.isin(y.index).all():
        raise ValueError(
            "the two Series have the same index labels in another order, so position and label "
            "disagree on the pairs. To pair by label, reindex one by the other's index; to pair by "
            "position, pass .to_numpy()."
        )


def listing(labels: Iterable[str], most: int = 8) -> str:
    """The first few labels, quoted, for an error message."""
    quoted = [repr(label) for label in labels]
    return ", ".join(quoted[:most]) + (", ..." if len(quoted) > most else "")
