"""The programs that pystanfa is compared with, installed at pinned versions in the build cache.

`python -m benchmarks.peers` installs them ahead of time. A peer that cannot be had raises
`MissingPeer`, which the harness reports.
"""

import functools
import importlib
import json
import logging
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from rattler import exceptions

from toolchain.cmdstan import CmdStan
from toolchain.conda import environment
from toolchain.programs import compile_program
from toolchain.store import BuildError, built, run

HERE = Path(__file__).parent

R_PACKAGES = [
    *("r-base 4.5.*", "r-jsonlite 2.0.*", "r-bayesfactor ==0.9.12_4.8"),
    *(
        "r-brms ==2.23.0",
        "r-rstan ==2.32.7",
        "r-bh",
        "r-rcppeigen",
        "tbb-devel",
        "gxx_linux-64 14.*",
    ),
    *("jags ==4.3.2", "r-rjags ==4_17"),
]
NUTPIE = "nutpie==0.16.8"

_R_FRAME = """
input <- jsonlite::fromJSON("input.json")
for (name in input$.tables) input[[name]] <- read.csv(paste0(name, ".csv"), stringsAsFactors = TRUE)
output <- eval(parse("script.R"))
jsonlite::write_json(output, "output.json", auto_unbox = TRUE, digits = NA)
"""


class MissingPeer(Exception):
    """A peer is not installed, and could not be."""


def module(name):
    """Import a Python peer, such as pingouin."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise MissingPeer(f"{name} is not installed") from error


@functools.cache
def _r_prefix():
    try:
        return environment("r", R_PACKAGES)
    except (exceptions.GatewayError, exceptions.SolverError, exceptions.InstallerError) as error:
        raise MissingPeer(f"R could not be installed from conda-forge: {error}") from error


def _to_json(values):
    return json.dumps(values, default=lambda value: np.asarray(value).tolist())


def run_r(script, **inputs):
    """Run R code, and return the value of its last expression, through JSON.

    BayesFactor, brms and rjags are installed. The code finds each keyword in the list `input`; a
    DataFrame arrives as a data.frame with its text as factors. Time the work inside R, so that
    R's start is not counted against it.
    """
    prefix = _r_prefix()
    tables = [name for name, value in inputs.items() if isinstance(value, pd.DataFrame)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in tables:
            inputs.pop(name).to_csv(folder / f"{name}.csv", index=False)
        (folder / "input.json").write_text(_to_json({**inputs, ".tables": tables}))
        (folder / "script.R").write_text(script)
        (folder / "frame.R").write_text(_R_FRAME)
        (folder / "Makevars").write_text("CXX17FLAGS += -DTBB_INTERFACE_NEW\n")
        path = f"PATH={prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
        makevars = f"R_MAKEVARS_USER={folder / 'Makevars'}"
        run("env", path, makevars, "Rscript", "--vanilla", "frame.R", cwd=folder)
        return json.loads((folder / "output.json").read_text())


@functools.cache
def _plain_files(name):
    return compile_program(CmdStan.find(), HERE / "plain" / f"{name}.stan")


def plain_stan(name):
    """The `CmdStanModel` of `plain/<name>.stan`, compiled with the same flags as our programs."""
    import cmdstanpy

    cmdstanpy.utils.get_logger().setLevel(logging.ERROR)
    return cmdstanpy.CmdStanModel(exe_file=_plain_files(name)[0])


@functools.cache
def _nutpie_python():
    def install(folder):
        run(sys.executable, "-m", "venv", ".", cwd=folder)
        run(folder / "bin/pip", "install", NUTPIE, "stanio", cwd=folder)

    try:
        return built("nutpie", [NUTPIE, sys.version], install) / "bin/python"
    except BuildError as error:
        raise MissingPeer(f"{NUTPIE} could not be installed") from error


def run_nutpie(name, data, parameter, **options):
    """Sample `plain/<name>.stan` with nutpie: one parameter's draws by chain, and the seconds.

    `options` go to `nutpie.sample`. It runs in an environment of its own, once to warm up and once
    on the clock, which covers setting the data and sampling.
    """
    job = {"library": str(_plain_files(name)[1]), "data": data, "parameter": parameter}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "input.json").write_text(_to_json({**job, "options": options}))
        run(_nutpie_python(), HERE / "plain/sample_nutpie.py", cwd=folder)
        with np.load(folder / "output.npz") as output:
            return output["draws"], float(output["seconds"])


if __name__ == "__main__":
    print(_r_prefix(), _nutpie_python(), sep="\n")
