"""One run of CmdStan's sampler, in a folder and a process that do not outlive it."""

import contextlib
import json
import logging
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pystanfa.engine.errors import ConvergenceError
from pystanfa.engine.programs import Problem, executable
from pystanfa.records import Floats

CHAINS = 4

_LIMITS: ContextVar[tuple[int | None, str | None]] = ContextVar("limits", default=(None, None))
_THREAD = "pystanfa-sampler"
_DIVERGENT, _FIRST_PARAMETER = 5, 7  # Columns of CmdStan's output.


@dataclass(frozen=True)
class Plan:
    """How carefully to sample. Unless it `learns_metric`, warm-up tunes the step size alone."""

    warmup: int
    adapt_delta: float
    learns_metric: bool = True
    thin: int = 1
    max_treedepth: int = 10


class Chains(NamedTuple):
    """Draws of `u` by chain and iteration, and how many of them ended a divergent trajectory."""

    u: Floats
    divergences: int


@contextlib.contextmanager
def cores(limit: int, scratch: str | None = None) -> Iterator[None]:
    """Within this block, a fit runs at most `limit` chains at a time. Its draws are the same.

    Its temporary folder is made in `scratch`, so that another process can clean up after a kill.
    """
    token = _LIMITS.set((limit, scratch))
    try:
        yield
    finally:
        _LIMITS.reset(token)


def stan_version(program: str) -> str:
    """The version of Stan that compiled `program`."""
    info = _model(program).exe_info()
    return ".".join(info[f"stan_version_{part}"] for part in ("major", "minor", "patch"))


def sample(
    problem: Problem,
    plan: Plan,
    inits: Floats,
    inverse_metric: Floats,
    length: int,
    seed: int,
    report: Callable[[float], None],
) -> Chains:
    """`length` draws from a chain for each row of `inits`. `report` gets the share done so far."""
    limit, scratch = _LIMITS.get()
    options: dict[str, Any] = {
        "chains": CHAINS,
        "parallel_chains": min(limit or _available_cores(), CHAINS),
        "metric": "dense_e" if inverse_metric.ndim == 2 else "diag_e",
        "iter_warmup": plan.warmup,
        "iter_sampling": length * plan.thin,
        "thin": plan.thin,
        "adapt_delta": plan.adapt_delta,
        "max_treedepth": plan.max_treedepth,
        "seed": seed,
        "save_warmup": True,  # Its rows show the progress of the warm-up.
        "sig_figs": 8,
        "refresh": 10**9,
        "show_progress": False,
    }
    if not plan.learns_metric:
        # Stan never closes a window of length 0, so it keeps the metric that it was given.
        options |= {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": 0}
    rows = length + -(-plan.warmup // plan.thin)
    with tempfile.TemporaryDirectory(prefix="pystanfa-", dir=scratch) as name:
        folder = Path(name)
        # cmdstanpy would write these in a folder of its own, which a killed process leaves behind.
        # CmdStan finds each chain's start beside the empty file that it is given.
        texts = {
            "data": problem.json(report=False),
            "inits": "{}",
            "inv_metric": json.dumps({"inv_metric": inverse_metric.tolist()}),
        }
        options |= {key: str(folder / f"{key}.json") for key in texts} | {"output_dir": folder}
        texts |= {f"inits_{k + 1}": json.dumps({"u": u.tolist()}) for k, u in enumerate(inits)}
        for stem, text in texts.items():
            (folder / f"{stem}.json").write_text(text)
        _run(_model(problem.program), options, folder, lambda done: report(done / (CHAINS * rows)))
        columns = [_DIVERGENT, *range(_FIRST_PARAMETER, _FIRST_PARAMETER + inits.shape[1])]
        kept = np.stack(
            [_read_draws(path, columns, length) for path in sorted(folder.glob("*.csv"))]
        )
    return Chains(np.ascontiguousarray(kept[..., 1:]), int(kept[..., 0].sum()))


def _read_draws(path: Path, columns: list[int], length: int) -> Floats:
    """Some columns of a chain's last `length` rows."""
    lines = [line for line in path.read_text().splitlines() if line and line[0] != "#"]
    return np.loadtxt(lines[-length:], delimiter=",", comments=None, usecols=columns)


def _run(model: Any, options: dict[str, Any], folder: Path, report: Callable[[int], None]) -> None:
    """Sample in a thread, so that this one can report progress and answer Ctrl-C."""

    def work() -> None:
        # Caught here: passed on, its traceback would keep the caller's data alive in a cycle.
        with contextlib.suppress(_Finished):
            model.sample(**options)

    pool = futures.ThreadPoolExecutor(1, thread_name_prefix=_THREAD)
    job = None
    try:
        job = pool.submit(work)
        read: dict[Path, int] = {}
        rows = 0
        while not futures.wait([job], timeout=0.25).done:
            for path in folder.glob("*.csv"):
                with path.open("rb") as file:
                    file.seek(read.get(path, 0))
                    text = file.read()
                    read[path] = file.tell()
                rows += text.count(b"\n") - text.count(b"#")
            report(rows)
        job.result()
    except RuntimeError as error:
        raise ConvergenceError(
            "Stan stopped before it finished sampling. Priors that rule the data out can cause "
            "this, and so can a lack of memory or temporary disk. Its own message is shown above."
        ) from error
    finally:
        while job and not job.done():
            _kill_children_in(folder)
            futures.wait([job], timeout=0.02)
        pool.shutdown()


def _kill_children_in(folder: Path) -> None:
    """cmdstanpy keeps its process to itself, so find it by the folder in its command line."""
    import psutil

    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if any(folder.name in word for word in child.cmdline()):
                child.kill()


@cache
def _available_cores() -> int:
    import joblib

    return int(joblib.cpu_count())


class _Finished(Exception):
    """CmdStan has written its draws."""


@cache
def _model(program: str) -> Any:
    from cmdstanpy import CmdStanModel

    logging.getLogger("cmdstanpy").addFilter(_is_not_ours)

    def finish() -> None:
        raise _Finished

    class Compiled(CmdStanModel):
        exe_info = cache(CmdStanModel.exe_info)  # Otherwise each run starts a second process.

        def _run_cmdstan(self, runset: Any, *args: Any, **kwargs: Any) -> None:
            threading.current_thread().name = _THREAD
            super()._run_cmdstan(runset, *args, **kwargs)
            # Next, `sample` would parse the draws just to validate them. That takes a sixth of a
            # small fit, and uses Polars where it is installed, which hangs in a forked process.
            if runset._check_retcodes():
                runset.raise_for_timeouts = finish

    return Compiled(exe_file=executable(program))


def _is_not_ours(entry: logging.LogRecord) -> bool:
    """Silence cmdstanpy about our runs, and leave it alone about the user's own."""
    return not str(entry.threadName).startswith(_THREAD)
