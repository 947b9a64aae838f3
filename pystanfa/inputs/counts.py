"""Counts: successes out of trials, events in exposures, and tables."""

from typing import Any

import numpy as np
import pandas as pd

from pystanfa.inputs.columns import Column, Frame, get_column, is_polars, tidy
from pystanfa.inputs.formula import split_simple
from pystanfa.inputs.values import (
    Factor,
    check_same_length,
    check_same_order,
    is_numeric,
    listing,
    read_factor,
    read_numbers,
)
from pystanfa.records import Bools, Floats, record

_LARGEST_COUNT = 1e12
_BINARY = {"1": True, "0": False, "true": True, "false": False}


@record("counts")
class Counts:
    """A count for each group, out of a total: its trials, or its exposure.

    `success` names what was counted, or is empty. `outcomes` holds one group's trials in row
    order, where the user gave them.
    """

    counts: Floats
    totals: Floats
    names: tuple[str, ...]
    success: str = ""
    n_dropped: int = 0
    outcomes: Bools | None = None


@record("table")
class Table:
    """A two-way table of counts."""

    counts: Floats
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    n_dropped: int = 0


def read_binomial(x: Column, n: Column | None, data: Frame | None, success: object) -> Counts:
    """One count of successes with its trials, or the trials' outcomes."""
    if n is not None:
        counts = _read_successes(x, n, data, success)
        if len(counts.counts) != 1:
            raise ValueError(
                f"x must be one count, but holds {len(counts.counts)}. "
                "Add them up, or compare them with sfa.prop_test."
            )
        return counts
    if data is None and np.isscalar(x) and not isinstance(x, str):
        raise ValueError(f"the count x={x!r} needs n, the number of trials.")
    column, label = _resolve(x, data, "x")
    factor = read_factor(column, label)
    present = factor.codes >= 0
    outcomes, word = _find_successes(factor.take(present), success, label)
    name = tidy(x) if data is not None else "x"
    total = np.array([float(len(outcomes))])
    return Counts(
        np.array([float(outcomes.sum())]), total, (name,), word, int((~present).sum()), outcomes
    )


def read_proportions(x: Column, n: Column | None, data: Frame | None, success: object) -> Counts:
    """Successes and trials by group, from counts, a k x 2 table or a formula."""
    if n is not None:
        return _read_successes(x, n, data, success)
    if isinstance(x, str):
        if data is None or "~" not in x:
            raise ValueError(
                f"x={x!r} must be a formula 'answer ~ group' with data=, or come with n."
            )
        return _count_by_group(x, data, success)
    if data is not None:
        raise TypeError("with data=, x must be a formula or the name of a column of counts.")
    if np.ndim(x) < 2 and not hasattr(x, "columns"):
        raise ValueError("counts x need n, the trials of each group. Or pass a k x 2 table.")
    table = read_table(x, "x")
    if len(table.columns) != 2:
        raise ValueError(
            "a table must have 2 columns, successes and failures, and a row for each group; "
            f"this one has {len(table.columns)} ({listing(table.columns)})."
        )
    first = 0 if success is None else _find_level(table.columns, success)
    if first is None:
        raise ValueError(
            f"success={success!r} is not a column of the table ({listing(table.columns)})."
        )
    word = table.columns[first] if hasattr(x, "columns") else f"column {first + 1}"
    totals = table.counts.sum(axis=1)
    _refuse(totals == 0, totals, table.rows, "the table's row total", "above 0")
    return Counts(table.counts[:, first], totals, table.rows, word, table.n_dropped)


def read_events(x: Column, t: Column, data: Frame | None) -> Counts:
    """Counts of events with their exposures."""
    events = _read_with_totals(x, t, data, "t")
    _refuse(events.totals <= 0, events.totals, events.names, "the exposure t", "above 0")
    return events


def read_table(table: Any, name: str = "table") -> Table:
    """A table from lists, an array, or a frame with labels in its index or its first column."""
    if is_polars(table):
        table = pd.DataFrame(table.to_dict(as_series=False))
    if isinstance(table, pd.DataFrame):
        first = table.iloc[:, 0] if table.shape[1] > 2 else None
        if (
            first is not None
            and not is_numeric(first)
            and pd.to_numeric(first, errors="coerce").isna().all()
        ):
            table = table.iloc[:, 1:].set_axis(first)
        cells, rows, columns = (
            table.to_numpy(),
            _names(table, len(table)),
            tuple(map(tidy, table.columns)),
        )
    else:
        cells = np.array(table, dtype=object)
        if cells.ndim != 2:
            raise ValueError(
                f"{name} must be a table with rows of equal length, not shape {cells.shape}."
            )
        rows, columns = _names(None, len(cells)), _names(None, cells.shape[1])
    counts = read_numbers(cells.ravel(), name).reshape(cells.shape)
    filled = ~np.isnan(counts).all(axis=1)
    counts, rows = counts[filled], tuple(np.array(rows)[filled].tolist())
    for column, label in zip(counts.T, columns, strict=True):
        _check_counts(column, rows, f"{name}'s column {label!r}")
    if (
        rows
        and rows[-1].casefold() in ("all", "total", "sum")
        and (2 * counts[-1] == counts.sum(axis=0)).all()
    ):
        raise ValueError(f"{name}'s last row, {rows[-1]!r}, is a total. Leave the margins out.")
    return Table(counts, rows, columns, int((~filled).sum()))


def _resolve(values: Column, data: Frame | None, name: str) -> tuple[Column, str]:
    if data is not None and (name == "x" or isinstance(values, str)):
        return get_column(data, values), f"column {tidy(values)!r}"
    return values, name


def _names(labelled: object, k: int) -> tuple[str, ...]:
    """Groups are named by an index that is more than row numbers, and else numbered from 1."""
    if isinstance(labelled, pd.Series | pd.DataFrame):
        index = labelled.index
        if index.name is not None or index.dtype.kind not in "iu":
            return tuple(
                ", ".join(map(tidy, at)) if isinstance(at, tuple) else tidy(at) for at in index
            )
    return tuple(str(i + 1) for i in range(k))


def _read_with_totals(x: Column, totals: Column, data: Frame | None, name: str) -> Counts:
    (x, x_label), (totals, label) = _resolve(x, data, "x"), _resolve(totals, data, name)
    single = np.isscalar(totals) and not isinstance(totals, str)
    counts = read_numbers([x] if np.isscalar(x) and not isinstance(x, str) else x, x_label)
    sizes = read_numbers([totals] * len(counts) if single else totals, label)
    check_same_length(**{"x": counts, name: sizes})
    check_same_order(x, totals)
    present = ~np.isnan(counts + sizes)
    if not present.any():
        raise ValueError(f"x and {name} hold no count with its total: they are empty or missing.")
    names = tuple(np.array(_names(x, len(counts)))[present].tolist())
    _check_counts(counts[present], names, x_label)
    return Counts(counts[present], sizes[present], names, "", int((~present).sum()))


def _read_successes(x: Column, n: Column, data: Frame | None, success: object) -> Counts:
    if success is not None:
        raise ValueError("success= picks one of two outcomes; with counts and n, leave it out.")
    read = _read_with_totals(x, n, data, "n")
    _check_counts(read.totals, read.names, "n")
    _refuse(read.totals == 0, read.totals, read.names, "n", "at least 1")
    _refuse(read.counts > read.totals, read.counts, read.names, "x", "at most n")
    return read


def _check_counts(counts: Floats, names: tuple[str, ...], label: str) -> None:
    _refuse(counts < 0, counts, names, label, "at least 0")
    _refuse(
        counts != np.round(counts), counts, names, label, "a whole number (a count, not a share)"
    )
    _refuse(counts > _LARGEST_COUNT, counts, names, label, f"at most {_LARGEST_COUNT:g}")


def _refuse(bad: Bools, values: Floats, names: tuple[str, ...], label: str, rule: str) -> None:
    if bad.any():
        at = int(bad.argmax())
        where = f" in group {names[at]!r}" if len(names) > 1 else ""
        raise ValueError(f"{label} must be {rule}, but is {values[at]:.15g}{where}.")


def _count_by_group(formula: str, data: Frame, success: object) -> Counts:
    answer, group = split_simple(formula)
    answers = read_factor(get_column(data, answer), f"column {answer!r}")
    groups = read_factor(get_column(data, group), f"column {group!r}")
    check_same_length(**{answer: answers.codes, group: groups.codes})
    present = (answers.codes >= 0) & (groups.codes >= 0)
    outcomes, word = _find_successes(answers.take(present), success, f"column {answer!r}")
    groups = groups.take(present)
    counts = np.bincount(groups.codes, outcomes).astype(float)
    totals = np.bincount(groups.codes).astype(float)
    return Counts(counts, totals, groups.levels, f"{answer} = {word}", int((~present).sum()))


def _find_level(levels: tuple[str, ...], success: object) -> int | None:
    wanted = tidy(success)
    if wanted in levels:
        return levels.index(wanted)
    truths = [_BINARY.get(level.casefold()) for level in levels]
    truth = _BINARY.get(wanted.casefold())
    return truths.index(truth) if truth is not None and truth in truths else None


def _find_successes(factor: Factor, success: object, label: str) -> tuple[Bools, str]:
    """Which trials are successes, and the word for one."""
    levels = factor.levels
    if not levels:
        raise ValueError(f"{label} holds no outcomes: it is empty, or every value is missing.")
    if len(levels) > 2:
        raise ValueError(
            f"{label} must hold at most 2 different outcomes, but holds {len(levels)} "
            f"({listing(levels)}). Recode it, or mark missing values with na_values= in "
            "pd.read_csv. If these are counts, pass n too."
        )
    if success is None:
        if any(level.casefold() not in _BINARY for level in levels):
            raise ValueError(
                f"{label} holds {listing(levels)}: say which is a success, as in "
                f"success={levels[-1]!r}. If these are counts, pass n too."
            )
        success = "1" if levels[0].isdigit() else "True"
    code = _find_level(levels, success)
    # With one level every trial may be a failure, unless `success` is that level misspelt.
    if code is None and (len(levels) == 2 or tidy(success).casefold() == levels[0].casefold()):
        raise ValueError(
            f"success={success!r} is not among the outcomes in {label} ({listing(levels)})."
        )
    return factor.codes == (-1 if code is None else code), tidy(success)
