"""The arguments of a batch, as one call for each outcome."""

import functools
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pandas.api.types import is_list_like

from pystanfa.inputs.groups import Table
from pystanfa.storage.cache import Folder

_NAMES_COLUMNS = ("x", "y", "formula", "table", "n", "t", "subject", "covariates")
TAKES_LISTS = ("x", "y", "formula", "table", "n", "t")


@dataclass(frozen=True)
class Call:
    """An analysis with all its arguments but the data, and the columns that it reads.

    Our own analyses get just the columns that they name, as arrays. A user's function may read any
    column, so it gets a whole DataFrame.
    """

    run: "functools.partial[Any]"
    is_ours: bool
    outcome: str | None
    columns: Any


def read_calls(
    analysis: Any, args: tuple[Any, ...], kwargs: dict[str, Any], table: Table, cache: Folder
) -> list[Call]:
    """One call for each outcome. A wrong argument or column name is refused here, at once."""
    if not callable(analysis):
        raise TypeError(f"analysis must be a function such as sfa.t_test, not {analysis!r:.60}.")
    whole = functools.partial(analysis, *args, **kwargs)  # This also unwraps a user's partial.
    function, signature = whole.func, inspect.signature(whole.func)
    # Not __module__, which functools.wraps copies to a user's wrapper.
    is_ours = getattr(function, "__globals__", {}).get("__name__", "").startswith("pystanfa.")
    if is_ours and "data" not in signature.parameters:
        raise TypeError(
            f"batch needs an analysis that takes data=, and {function.__name__} does not."
        )
    extra: dict[str, Any] = {"progress": False} if "progress" in signature.parameters else {}
    if cache is not None and not is_ours:
        extra["cache"] = cache  # What a user's function depends on is unknown, so it must cache.
    try:
        signature.bind(*whole.args, **{**whole.keywords, **extra, "data": None})
    except TypeError as error:
        hint = " With cache=, your function must take cache= and pass it on." * ("cache" in extra)
        raise TypeError(f"batch cannot call the analysis: {error}.{hint}") from None

    given: dict[Any, Any] = {**dict(enumerate(whole.args)), **whole.keywords, **extra}
    given = {
        key: list(value) if isinstance(value, Iterator) else value for key, value in given.items()
    }
    calls, frame = [], None if is_ours else table.frame()
    for outcome, choice in _outcomes(given, (str, int) if is_ours else (str,)):
        named = given | choice
        positional = [named.pop(at) for at in range(len(whole.args))]
        run = functools.partial(function, *positional, **named)
        columns = table.columns_in(_texts(run, signature)) if is_ours else frame
        calls.append(Call(run, is_ours, outcome, columns))
    return calls


def _outcomes(
    given: dict[Any, Any], name_types: tuple[type, ...]
) -> list[tuple[str | None, dict[Any, Any]]]:
    """Each outcome's label, and the items that stand in for the lists among the arguments."""
    lists = {
        key: list(value)
        for key, value in given.items()
        if (isinstance(key, int) or key in TAKES_LISTS)
        and is_list_like(value)
        and not isinstance(value, Mapping)
        and all(isinstance(item, name_types) for item in value)
    }
    if not lists:
        return [(None, {})]
    lengths = {len(items) for items in lists.values()}
    if len(lengths) > 1 or 0 in lengths:
        raise ValueError(
            "lists of formulas or columns are taken side by side, so they must have one length, "
            f"and not be empty; got {' and '.join(str(len(items)) for items in lists.values())}."
        )
    rows = zip(*lists.values(), strict=True)
    return [(", ".join(map(str, row)), dict(zip(lists, row, strict=True))) for row in rows]


def _texts(run: "functools.partial[Any]", signature: inspect.Signature) -> list[object]:
    """The formulas and column names among the arguments of one of our analyses."""
    texts: list[object] = []
    for name, value in signature.bind_partial(*run.args, **run.keywords).arguments.items():
        if name in _NAMES_COLUMNS and value is not None:
            if name == "covariates" and is_list_like(value):
                texts += value
            elif isinstance(value, str) or (isinstance(value, int) and name not in ("n", "t")):
                texts.append(value)
            elif name not in ("n", "t"):
                raise TypeError(
                    f"in a batch, {name} must be a formula or a column's name, or a list of them; "
                    f"got a {type(value).__name__}."
                )
    return texts
