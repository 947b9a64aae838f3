"""`batch` itself: groups and outcomes in, one table out."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from pystanfa.batch.calls import TAKES_LISTS, Call, read_calls
from pystanfa.batch.rows import Rows, layout, stack
from pystanfa.batch.tasks import Job, compute
from pystanfa.engine.progress import progress_bar
from pystanfa.inputs.columns import Frame
from pystanfa.inputs.groups import Groups, Table, group_digests, read_groups
from pystanfa.inputs.options import check_choice, check_flag, check_integer
from pystanfa.storage.cache import Folder, digest, open_cache


def batch(
    analysis: Callable[..., Any],
    /,
    *args: Any,
    data: Frame,
    by: str | Sequence[str] | None = None,
    n_jobs: int | None = -1,
    cache: Folder = None,
    progress: bool | None = None,
    notes: bool = False,
    **kwargs: Any,
) -> pd.DataFrame:
    """Run ``analysis(*args, data=rows, **kwargs)`` on each group's rows, and stack the results.

    A group's numbers are those of the single call, whatever the order or the number of workers.

    Parameters
    ----------
    analysis
        Any analysis that takes `data`, such as `sfa.t_test`; or a function of your own that does,
        and returns a result, a DataFrame or a dict of numbers.
    *args, **kwargs
        The analysis's arguments. A list in place of a formula or a column runs each in turn, and
        adds the column `outcome`. Two lists are taken side by side.
    data
        A pandas or Polars DataFrame.
    by
        The column, or columns, whose levels make the groups. None takes all rows together.
    n_jobs
        The number of cores to use, as in joblib: -1 is all of them.
    cache
        A folder that keeps each group's result as it comes, so that a rerun does only what is new.
    progress
        Whether to show a bar. By default one appears after two seconds.
    notes
        Add the column `notes`: what was decided for each group, such as dropped rows.

    Returns
    -------
    DataFrame
        The `by` columns; then `parameter` and the summary of a fit, or `log_bf10`, `bf10` and
        `error` for a Bayes factor, or `term` and the effects of an ANOVA; then `failure`, which
        is the message where a group could not be analysed and is otherwise missing.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> teeth = sfa.load_example("toothgrowth")
    >>> table = sfa.batch(sfa.t_test_bf, "len ~ supp", data=teeth, by="dose", n_jobs=1)
    >>> table[["dose", "bf10"]].round(1)
       dose  bf10
    0   0.5   8.3
    1   1.0  36.5
    2   2.0   0.4
    """
    check_choice("progress", progress, (None, True, False))
    notes = check_flag("notes", notes)
    if n_jobs is not None and (n_jobs := check_integer("n_jobs", n_jobs, -(2**16), 2**16)) == 0:
        raise ValueError("n_jobs must be a number of cores, or -1 for all of them, not 0.")
    table = Table(data)
    calls = read_calls(analysis, args, kwargs, table, cache)
    groups = _read_by(by, table, calls)
    keep = cache if calls[0].is_ours else None
    found: dict[Job, Rows] = {}
    with ExitStack() as context:
        names: dict[Job, str] = {}
        if keep is not None:
            store, names = context.enter_context(open_cache(keep)), _cache_names(calls, groups)
            found = {job: Rows(*kept) for job, name in names.items() if (kept := store.get(name))}
        total = len(calls) * len(groups.rows)
        bar = progress_bar(progress, total=total, initial=len(found), unit=" analyses")
        context.enter_context(bar)
        for done in context.enter_context(closing(compute(calls, groups, set(found), n_jobs))):
            if keep is not None:  # A failure may be the machine's, so it is tried again next time.
                store.put({names[job]: rows for job, rows in done.items() if not rows.failure})
            found.update(done)
            bar.update(len(done))
    _raise_if_an_option_is_wrong(list(found.values()), kwargs)
    return _assemble(calls, groups, found, notes)


def _read_by(by: Any, table: Table, calls: list[Call]) -> Groups:
    names = [] if by is None else list(by) if is_list_like(by) else [by]
    if isinstance(by, pd.Series) or not all(isinstance(name, str | int) for name in names):
        raise TypeError(
            f"by must be a column's name or a list of names, not a {type(by).__name__}."
        )
    taken = {*layout(calls[0].run.func), "failure", *["outcome"] * bool(calls[0].outcome)}
    if clash := taken.intersection(names):
        raise ValueError(f"by names {min(clash)!r}, which is a column of the result. Rename it.")
    sources = calls if calls[0].is_ours else calls[:1]
    used = {str(name): values for call in sources for name, values in call.columns.items()}
    columns = {name: table.column(name) for name in names}
    return read_groups(columns, {name: getattr(v, "array", v) for name, v in used.items()})


def _cache_names(calls: list[Call], groups: Groups) -> dict[Job, str]:
    names = {}
    for at, call in enumerate(calls):
        key = _plain(
            (call.run.func.__name__, call.run.args, dict(sorted(call.run.keywords.items())))
        )
        prefix = digest(("batch", key))
        for group, rows in enumerate(group_digests(call.columns, groups.rows)):
            names[Job(at, group)] = prefix + rows
    return names


def _plain(value: Any) -> object:
    """An argument in the types that a cache key may hold."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return tuple(map(_plain, value)) if is_list_like(value) else value


def _raise_if_an_option_is_wrong(found: list[Rows], options: dict[str, Any]) -> None:
    """Where nothing worked and a message is about an option, the call is at fault, not a group."""
    if all(rows.failure for rows in found):
        for rows in found:
            if re.split(r"\W", rows.failure, maxsplit=1)[0] in options.keys() - TAKES_LISTS:
                raise ValueError(rows.failure)


def _assemble(
    calls: list[Call], groups: Groups, found: dict[Job, Rows], notes: bool
) -> pd.DataFrame:
    jobs = sorted(found, key=lambda job: (job.group, job.call))
    labels = groups.labels.iloc[[job.group for job in jobs]].reset_index(drop=True)
    if calls[0].outcome is not None:
        labels["outcome"] = [calls[job.call].outcome for job in jobs]
    results = [found[job] for job in jobs]
    if count := len(groups.unlabelled):
        by = " or ".join(map(repr, groups.labels))
        results.append(
            Rows(failure=f"rows with a missing {by} belong to no group: {count} left out.")
        )
        labels = labels.reindex(range(len(results)))
    return stack(labels, results, layout(calls[0].run.func), notes)
