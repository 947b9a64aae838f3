"""CmdStan through cmdstanpy: silent, interruptible, and with no process left behind."""

import contextlib
import logging
import threading
from collections.abc import Callable
from concurrent import futures
from functools import cache, partial
from pathlib import Path
from typing import Any

from pystanfa.engine.errors import ConvergenceError
from pystanfa.engine.programs import executable

_THREAD = "pystanfa-sampler"

# On a standard normal a path of length T gives successive draws the correlation cos(T). A little
# past a quarter turn, the centre gains what the tails do not yet lose. Jitter breaks any period.
_PATH = 2.1
_STATIC = ("engine=static", f"int_time={_PATH * 1.001}", "stepsize_jitter=0.2")


def fixed_paths(steps: int) -> dict[str, Any]:
    """The options for static HMC with this many leapfrog steps, which runs a process a chain."""
    return {"adapt_engaged": False, "step_size": _PATH / steps, "force_one_process_per_chain": True}


def stan_version(program: str) -> str:
    """The version of Stan that compiled `program`."""
    info = _model(program).exe_info()
    return ".".join(info[f"stan_version_{part}"] for part in ("major", "minor", "patch"))


def run(program: str, options: dict[str, Any], report: Callable[[int], None]) -> None:
    """Have cmdstanpy's `sample` write its files. `report` gets the number of rows so far.

    It works in a thread, so that this one can report progress and answer Ctrl-C.
    """
    model, folder = _model(program), options["output_dir"]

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
    """cmdstanpy keeps its processes to itself, so find them by the folder in their commands."""
    import psutil

    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if any(folder.name in word for word in child.cmdline()):
                child.kill()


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
            if runset.one_process_per_chain:
                runset.cmd = partial(_static_command, runset)
            super()._run_cmdstan(runset, *args, **kwargs)
            # Next, `sample` would parse the draws just to validate them. That takes a sixth of a
            # small fit, and uses Polars where it is installed, which hangs in a forked process.
            if runset._check_retcodes():
                runset.raise_for_timeouts = finish

    return Compiled(exe_file=executable(program))


def _static_command(runset: Any, chain: int) -> list[str]:
    """cmdstanpy's command for one chain, with the engine that it has no option for."""
    words: list[str] = []
    for word in type(runset).cmd(runset, chain):
        if word.startswith("init="):  # CmdStan numbers this file only when it runs several chains.
            words.append(f"{word.removesuffix('.json')}_{chain + 1}.json")
        else:
            words += [word, *_STATIC] if word == "algorithm=hmc" else [word]
    return words


def _is_not_ours(entry: logging.LogRecord) -> bool:
    """Silence cmdstanpy about our runs, and leave it alone about the user's own."""
    return not str(entry.threadName).startswith(_THREAD)
