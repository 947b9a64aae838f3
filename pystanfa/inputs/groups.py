"""A table cut down to the columns that a call names, and cut up into groups of rows."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pystanfa.inputs.columns import Frame, column_names, find_column, tidy
from pystanfa.inputs.formula import parse_formula
from pystanfa.inputs.values import as_array, check_same_length, read_factor
from pystanfa.records import Ints


class Table:
    """A user's table, whose columns are found in constant time however wide it is."""

    def __init__(self, data: Frame) -> None:
        self.data = data
        self._keys: dict[str, list[Any]] = {}
        for key in column_names(data):
            self._keys.setdefault(tidy(key), []).append(key)

    def __contains__(self, name: object) -> bool:
        return tidy(name) in self._keys

    def column(self, name: object) -> Any:
        """The column as an array. A missing or doubled name raises the usual error."""
        keys = self._keys.get(tidy(name), [])
        key = keys[0] if len(keys) == 1 else find_column(self.data, name)
        array = as_array(self.data[key], f"column {tidy(name)!r}")
        # Slices of NumPy's arrays are much quicker to make and to read than pandas' own.
        plain = isinstance(array, pd.arrays.NumpyExtensionArray)
        return np.asarray(array) if plain or isinstance(array.dtype, pd.StringDtype) else array

    def columns_in(self, texts: Iterable[object]) -> dict[str, Any]:
        """The columns that `texts` name, each outright or in a formula."""
        names = []
        for text in texts:
            if isinstance(text, str) and "~" in text and text not in self:
                formula = parse_formula(text)
                names += [variable.column for variable in (formula.outcome, *formula.variables)]
                names += [name for group in formula.groups for name in group.columns]
            else:
                names.append(tidy(text))
        return {name: self.column(name) for name in names}

    def frame(self) -> pd.DataFrame:
        """The whole table in pandas."""
        if isinstance(self.data, pd.DataFrame):
            return self.data
        return pd.DataFrame({keys[0]: self.column(name) for name, keys in self._keys.items()})


@dataclass(frozen=True)
class Groups:
    """Each group's rows in their own order, and its labels. `unlabelled` rows are in no group."""

    rows: list[Ints]
    labels: pd.DataFrame
    unlabelled: Ints


def read_groups(by: dict[str, Any], used: dict[str, Any]) -> Groups:
    """Group by the columns `by`, in the order of their levels; with none, all rows are one group.

    A row with no label counts as `unlabelled` only if a `used` column has a value in it.
    """
    check_same_length(**{**by, **used})
    length = len(next(iter({**by, **used}.values())))
    if not by:
        return Groups([np.arange(length)], pd.DataFrame(index=[0]), np.arange(0))
    codes = np.array([read_factor(values, f"column {name!r}").codes for name, values in by.items()])
    has_label = codes.min(axis=0) >= 0
    order = np.lexsort(codes[::-1])
    order = order[has_label[order]]
    starts = np.flatnonzero(np.diff(codes[:, order], prepend=-1).any(axis=0))
    labels = pd.DataFrame({name: _shown(values[order[starts]]) for name, values in by.items()})
    rest = np.flatnonzero(~has_label)
    filled = np.zeros(len(rest), bool)
    for values in used.values():
        filled |= ~pd.isna(values[rest])
    return Groups(np.split(order, starts)[1:], labels, rest[filled])


def _shown(labels: Any) -> Any:
    """Labels in their own type, but text without its stray spaces."""
    if labels.dtype.kind not in "OU":
        return labels
    tidied = [tidy(label) if isinstance(label, str) else label for label in labels]
    return labels if isinstance(labels, pd.Categorical) and tidied == list(labels) else tidied


def group_digests(columns: dict[str, Any], groups: Sequence[Ints]) -> list[str]:
    """For each group, a digest that changes with the name, type or any value of `columns`."""
    kinds, hashes = hashlib.sha256(), []
    for name, values in columns.items():
        levels = values.categories.tolist() if isinstance(values, pd.Categorical) else None
        kinds.update(repr((name, str(values.dtype), levels)).encode())
        if values.dtype.kind in "OU" and levels is None:  # pandas would hash 1 and "1" alike.
            values = np.array([repr(value) for value in values], dtype=object)
        hashes.append(pd.util.hash_array(values))
    cells = np.column_stack(hashes)
    return [hashlib.sha256(kinds.digest() + cells[rows].tobytes()).hexdigest() for rows in groups]
