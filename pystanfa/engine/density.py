"""A Stan program's log density and transforms, through BridgeStan."""

import ctypes
from functools import cached_property
from typing import Any

import numpy as np
import stanio

from pystanfa.engine.programs import Problem, library
from pystanfa.records import Floats


class Density:
    """The unnormalised posterior of `u`, with every constant and Jacobian."""

    def __init__(self, problem: Problem) -> None:
        import bridgestan

        self._model = bridgestan.StanModel(
            library(problem.program), problem.json(), capture_stan_prints=False, warn=False
        )
        self.size: int = self._model.param_unc_num()

    def log_density(self, u: Floats) -> Floats:
        """The log density at each row of `u`; minus infinity where Stan rejects it."""
        return self._loop("sfa_log_density_many", u, 1)[..., 0]

    def constrain(self, u: Floats) -> dict[str, Floats]:
        """The program's transformed parameters by name, for each row of `u`."""
        values = self._loop("sfa_constrain_many", u, self._model.param_num(include_tp=True))
        return {name: v.extract_reshape(values) for name, v in self._variables.items()}

    def gradient(self, u: Floats) -> tuple[float, Floats]:
        """The log density at one point, up to a constant, and its gradient."""
        try:
            value, slope = self._model.log_density_gradient(np.ascontiguousarray(u))
        except RuntimeError:
            return -np.inf, np.zeros(self.size)
        finite = np.isfinite(value) and np.isfinite(slope).all()
        return (value, np.asarray(slope)) if finite else (-np.inf, np.zeros(self.size))

    @cached_property
    def _variables(self) -> Any:
        return stanio.parse_header(",".join(self._model.param_names(include_tp=True)))

    def _loop(self, function: str, u: Floats, width: int) -> Floats:
        points = np.ascontiguousarray(u, dtype=float)
        if points.shape[-1] != self.size:
            raise ValueError(f"the program has {self.size} parameters, not {points.shape[-1]}.")
        out = np.empty((*points.shape[:-1], width))
        getattr(self._model.stanlib, function)(
            ctypes.c_void_p(self._model.model),
            ctypes.c_size_t(out.size // width),
            ctypes.c_void_p(points.ctypes.data),
            ctypes.c_void_p(out.ctypes.data),
        )
        return out


def foreign_log_density(model: Any, u: Floats) -> Floats:
    """The log density of anyone's `bridgestan.StanModel` at each row of `u`, constants kept."""
    values = np.full(len(u), -np.inf)
    for i, point in enumerate(np.ascontiguousarray(u)):
        try:
            values[i] = model.log_density(point, propto=False, jacobian=True)
        except RuntimeError:  # Stan rejects the point: the density is 0 there.
            continue
    return np.where(np.isnan(values), -np.inf, values)
