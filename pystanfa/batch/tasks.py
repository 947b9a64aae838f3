"""Handing groups to joblib's workers."""

import tempfile
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pystanfa.batch.calls import Call
from pystanfa.batch.rows import Rows, rows_of
from pystanfa.engine.sampler import cores
from pystanfa.inputs.groups import Groups


class Job(NamedTuple):
    """One call on one group, by their positions."""

    call: int
    group: int


@dataclass(frozen=True)
class _Task:
    """A few groups for one worker: their rows only, one group after the other."""

    run: Callable[..., Any]
    jobs: list[Job]
    columns: Any
    edges: list[int]
    scratch: str

    def __call__(self) -> dict[Job, Rows]:
        # The scratch folder is on the caller's machine, which a cluster's worker may not be.
        with cores(1, self.scratch if Path(self.scratch).is_dir() else None):
            spans = zip(self.jobs, pairwise(self.edges), strict=True)
            return {job: self._attempt(slice(*span)) for job, span in spans}

    def _attempt(self, rows: slice) -> Rows:
        try:
            return rows_of(self.run(data=_take(self.columns, rows)))
        except Exception as error:
            is_ours = isinstance(error, TypeError | ValueError | RuntimeError) and str(error)
            return Rows(failure=str(error) if is_ours else repr(error))


def _take(columns: Any, rows: Any) -> Any:
    if isinstance(columns, pd.DataFrame):
        return columns.iloc[rows]
    return {name: values[rows] for name, values in columns.items()}


def compute(
    calls: list[Call], groups: Groups, known: set[Job], n_jobs: int | None
) -> Generator[dict[Job, Rows], None, None]:
    """The results that are not yet `known`, a few at a time, as they come."""
    import joblib

    left = len(calls) * len(groups.rows) - len(known)
    if not left:
        return
    # Enough tasks to share the work evenly and lose little to a crash; joblib joins quick ones.
    size = min(max(left // (64 * joblib.effective_n_jobs(n_jobs)), 1), 64)

    def tasks(scratch: str) -> Iterator[Any]:
        for at, call in enumerate(calls):
            jobs = [
                job for group in range(len(groups.rows)) if (job := Job(at, group)) not in known
            ]
            for start in range(0, len(jobs), size):
                some = jobs[start : start + size]
                rows = [groups.rows[job.group] for job in some]
                edges = np.cumsum([0, *map(len, rows)]).tolist()
                columns = _take(call.columns, np.concatenate(rows))
                yield joblib.delayed(_Task.__call__)(_Task(call.run, some, columns, edges, scratch))

    # joblib kills its workers on Ctrl-C, so their fits write into a folder that is removed here.
    with tempfile.TemporaryDirectory(prefix="pystanfa-", ignore_cleanup_errors=True) as scratch:
        parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None)
        yield from parallel(tasks(scratch))
