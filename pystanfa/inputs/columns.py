"""Finding a column in a user's table, and saying what went wrong where it is not there."""

import difflib
import unicodedata
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Frame: TypeAlias = Any
"""A pandas or Polars DataFrame, or a dict of columns."""

Column: TypeAlias = Any
"""A list, tuple, array or Series; or, with `data=`, a column's name."""


def tidy(label: object) -> str:
    """A label as it looks to a reader: no outer spaces, and one spelling of each accent."""
    if (
        isinstance(label, float | np.floating)
        and float(label) % 1 == 0
        and abs(float(label)) < 1e15
    ):
        label = int(label)  # A blank row turns a column of 1 and 2 into 1.0 and 2.0.
    text = str(label)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\ufeff", "")
    return text.strip()


def is_polars(value: object) -> bool:
    """Whether `value` comes from Polars, which need not be installed."""
    return type(value).__module__.startswith("polars.")


def column_names(data: Frame) -> list[Any]:
    """The names of the columns of `data`, as it spells them."""
    if isinstance(data, Mapping):
        return list(data)
    if isinstance(data, pd.DataFrame) or (is_polars(data) and hasattr(data, "get_column")):
        return list(data.columns)
    raise TypeError(
        f"data must be a pandas or Polars DataFrame, or a dict, not a {type(data).__name__}."
    )


def find_column(data: Frame, name: object) -> Any:
    """The key under which `data` holds the column that the user calls `name`."""
    if not isinstance(name, str | int):
        raise TypeError(f"with data=, name columns as text; got a {type(name).__name__}.")
    wanted = tidy(name)
    matches = [key for key in column_names(data) if tidy(key) == wanted]
    if len(matches) > 1:
        raise ValueError(f"data has {len(matches)} columns called {wanted!r}. Rename all but one.")
    if not matches:
        raise ValueError(f"data has no column {wanted!r}. {_why_missing(data, wanted)}")
    return matches[0]


def get_column(data: Frame, name: object) -> Column:
    """The column `name` of `data`, whatever the spaces around either name."""
    return data[find_column(data, name)]


def _why_missing(data: Frame, wanted: str) -> str:
    keys = column_names(data)
    names = [tidy(key) for key in keys]
    listing = f"Its columns are {', '.join(map(repr, names[:12]))}{', ...' * (len(names) > 12)}."
    if isinstance(data, pd.DataFrame) and wanted in data.index.names:
        return "It is in the index: pass data.reset_index()."
    for separator in (";", "\t", ",", "|"):
        if any(wanted in _cells(name, separator) for name in names):
            decimal = " (and decimal=',' for numbers such as 1,5)" * (separator == ";")
            return f"{listing} Read the file with pd.read_csv(..., sep={separator!r}){decimal}."
    if isinstance(data, pd.DataFrame) and not isinstance(data.index, pd.RangeIndex):
        top = data.head(20).to_records().tolist()  # Under a title, pandas puts cells in the index.
    else:
        top = list(zip(*(list(data[key][:20]) for key in keys), strict=False))
    for number, row in enumerate(top, start=1):
        cells = [tidy(cell) for cell in row]
        separators = [
            s for s in ";\t" if any(wanted in _cells(cell, s) and s in cell for cell in cells)
        ]
        if wanted in cells or separators:
            sep = f", sep={separators[0]!r}" if separators else ""
            return (
                f"{listing} The names seem to stand lower down, under a title: read the file with "
                f"pd.read_csv(..., header={number}{sep}), or skip the title with skiprows=."
            )
    if not wanted.isascii() and any(mark in name for name in names for mark in "ÃÂ\ufffd"):
        return f"{listing} Their accents look garbled: check encoding= in pd.read_csv."
    folded = {name.casefold(): name for name in names}
    close = difflib.get_close_matches(wanted.casefold(), folded, n=1)
    return f"Did you mean {folded[close[0]]!r}? {listing}" if close else listing


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip(' "') for cell in line.split(separator)]
