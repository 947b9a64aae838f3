"""A result as a few rows of plain values, which are cheap to send back, to cache and to stack."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pystanfa.analyses.anova import Anova
from pystanfa.posterior.summary import COLUMNS
from pystanfa.results.bayes_factor import BayesFactor
from pystanfa.results.fit import Fit

_LAYOUTS: dict[type, tuple[str, ...]] = {
    Fit: ("parameter", *COLUMNS),
    BayesFactor: ("log_bf10", "bf10", "error"),
    Anova: ("term", "prior_incl", "posterior_incl", "bf_incl", "log_bf_incl", "error"),
}


class Rows(NamedTuple):
    """One analysis's part of the table, or else its `failure`."""

    columns: tuple[str, ...] = ()
    values: tuple[tuple[Any, ...], ...] = ()
    notes: str = ""
    failure: str = ""


def rows_of(result: Any) -> Rows:
    """The rows that stand for whatever an analysis returned."""
    if isinstance(result, BayesFactor) and not np.ndim(result.log):
        columns = _LAYOUTS[BayesFactor]
        return Rows(columns, (tuple(getattr(result, c) for c in columns),), " ".join(result.notes))
    if isinstance(result, Fit | Anova):
        table = result.summary() if isinstance(result, Fit) else result.effects()
        return rows_of(table)._replace(notes=" ".join(result.notes))
    if isinstance(result, pd.DataFrame):
        table = result.reset_index(drop=not any(result.index.names))
        return Rows(tuple(table.columns), tuple(map(tuple, table.to_numpy(object).tolist())))
    if isinstance(result, Mapping):
        return Rows(tuple(result), (tuple(result.values()),))
    raise TypeError(
        "the analysis must return a fit, one Bayes factor, an ANOVA, a DataFrame or a dict, "
        f"not {type(result).__name__}."
    )


def layout(analysis: Callable[..., Any]) -> tuple[str, ...]:
    """The columns that `analysis` promises, which the table has even if every group fails."""
    ancestors = getattr(inspect.signature(analysis).return_annotation, "__mro__", ())
    return next((_LAYOUTS[kind] for kind in ancestors if kind in _LAYOUTS), ())


def stack(
    labels: pd.DataFrame, results: list[Rows], promised: tuple[str, ...], with_notes: bool
) -> pd.DataFrame:
    """One table, with each row of `labels` beside its result. A failure takes one empty row."""
    returned = dict.fromkeys([*promised, *(name for one in results for name in one.columns)])
    columns = [name for name in returned if name not in labels]
    cells, owners = [], []
    for at, one in enumerate(results):
        for row in one.values or [()]:
            named = dict(zip(one.columns, row, strict=False))
            cells.append([named.get(name, np.nan) for name in columns])
            owners.append(at)
    remarks = {
        field: pd.Series([getattr(results[at], field) or np.nan for at in owners], dtype=object)
        for field in ("notes",) * with_notes + ("failure",)
    }
    parts = [labels.iloc[owners].reset_index(drop=True), pd.DataFrame(cells, columns=columns)]
    return pd.concat([*parts, pd.DataFrame(remarks)], axis=1)
