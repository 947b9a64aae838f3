"""One run of CmdStan's sampler, in a folder that does not outlive it."""

import contextlib
import json
import math
import tempfile
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pystanfa.engine import cmdstan
from pystanfa.engine.programs import Problem
from pystanfa.records import Bools, Floats

CHAINS = 4

_LIMITS: ContextVar[tuple[int | None, str | None]] = ContextVar("limits", default=(None, None))


@dataclass(frozen=True)
class Plan:
    """How carefully to sample. Unless it `learns_metric`, warm-up tunes the step size alone.

    With no `adapt_delta` nothing is tuned: the metric is taken to make the posterior standard
    normal, and paths of a fixed length replace those of the no-U-turn sampler.
    """

    warmup: int
    adapt_delta: float | None
    learns_metric: bool = True
    thin: int = 1
    max_treedepth: int = 10


class Chains(NamedTuple):
    """Draws of `u` by chain and iteration, and which of them ended a divergent trajectory."""

    u: Floats
    divergent: Bools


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
        "seed": seed,
        "save_warmup": True,  # Its rows show the progress of the warm-up.
        "sig_figs": 8,
        "refresh": 10**9,
        "show_progress": False,
        **_tuning(plan, inits.shape[1]),
    }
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
        cmdstan.run(problem.program, options, lambda done: report(done / (CHAINS * rows)))
        u, divergent = zip(
            *(_read_chain(path, length) for path in sorted(folder.glob("*.csv"))), strict=True
        )
    return Chains(np.stack(u), np.stack(divergent))


def _tuning(plan: Plan, size: int) -> dict[str, Any]:
    """cmdstanpy's options for the paths, in `size` dimensions."""
    if plan.adapt_delta is None:
        # Nine in ten are accepted with 3 steps in 5 dimensions, and the error grows as size^(1/4).
        return cmdstan.fixed_paths(max(3, math.ceil(2 * size**0.25)))
    options = {"adapt_delta": plan.adapt_delta, "max_treedepth": plan.max_treedepth}
    if not plan.learns_metric:
        # Stan never closes a window of length 0, so it keeps the metric that it was given.
        options |= {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": 0}
    return options


def _read_chain(path: Path, length: int) -> tuple[Floats, Bools]:
    """A chain's last `length` draws of `u`, and which of them were divergent."""
    header, *lines = (line for line in path.read_text().splitlines() if line and line[0] != "#")
    names = header.split(",")
    is_flagged = "divergent__" in names
    columns = [names.index("divergent__" if is_flagged else "accept_stat__")]
    columns += [i for i, name in enumerate(names) if name.startswith("u.")]
    table = np.loadtxt(lines[-length:], delimiter=",", comments=None, usecols=columns)
    # Fixed paths have no flag. Stan's is an energy error over 1000, and exp(-746) is already 0.
    return table[:, 1:], table[:, 0] == (1 if is_flagged else 0)


@cache
def _available_cores() -> int:
    import joblib

    return int(joblib.cpu_count())
