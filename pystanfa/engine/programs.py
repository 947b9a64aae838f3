"""The compiled Stan programs that ship with the package, and a job for one of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import stanio

_FOLDER = Path(__file__).parent / "bin"


@dataclass(frozen=True)
class Problem:
    """A program with its data. Its one parameter, the vector `u`, is roughly standard normal.

    `geometry` says how to warm up. "smooth": the curvature at the mode is a good metric.
    "skewed": it is only a first guess. "hierarchical": the mode misleads, so a dense metric is
    learnt from draws. "large": so is a diagonal one. "standard": `u` is so nearly standard normal
    that it needs none. `starts` are places near which there may be a mode. The first two geometries
    try `u = 0` as well; the others start their chains at these alone, if there are any.
    """

    program: str
    data: Mapping[str, Any]
    geometry: Literal["smooth", "skewed", "hierarchical", "large", "standard"] = "smooth"
    starts: Sequence[Sequence[float]] = ()

    def json(self, report: bool = True) -> str:
        """The data as Stan reads them, and `report`: whether transformed parameters are wanted."""
        return f'{{"report": {int(report)}, {self._json.removeprefix("{")}'

    @cached_property
    def _json(self) -> str:
        return str(stanio.dump_stan_json(self.data))


def executable(program: str) -> Path:
    """The program as CmdStan's executable."""
    return _built(program)


def library(program: str) -> Path:
    """The program as a library for BridgeStan."""
    return _built(f"{program}_model.so")


def source(program: str) -> str:
    """The program's Stan text, with its includes expanded."""
    return _built(f"{program}.stan").read_text(encoding="utf-8")


def _built(name: str) -> Path:
    path = _FOLDER / name
    if not path.exists():
        raise FileNotFoundError(
            f"{path} is missing. In a checkout, run `make models` to compile it."
        )
    return path
