"""The parameters of a linear model, with brms's names and default priors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import stats

from pystanfa.inputs.design import Design, GroupFactor
from pystanfa.inputs.options import assign_priors
from pystanfa.inputs.predictors import parameter_name
from pystanfa.posterior.distribution import MAD_TO_SD
from pystanfa.priors import Flat, Gamma, Point, Prior, StudentT
from pystanfa.records import record

Kind = Literal["Intercept", "b", "sd", "cor", "sigma", "nu"]

BOUNDS: dict[str, tuple[float, float]] = {
    "Intercept": (-np.inf, np.inf),
    "b": (-np.inf, np.inf),
    "sd": (0.0, np.inf),
    "cor": (-1.0, 1.0),
    "sigma": (0.0, np.inf),
    "nu": (1.0, np.inf),
}
CLASSES = ("b", "sd", "cor")
CENTRED = "Intercept_centred"
"""The intercept at the predictors' means: the one that is sampled, and that has the prior."""


@record("lkj", eq=True)
class LKJ(Prior):
    """One element of a correlation matrix of `size` rows that is uniform over all such matrices."""

    size: float

    def __format__(self, spec: str) -> str:
        return "LKJ(1)"

    def _scipy(self) -> tuple[Any, tuple[float, ...]]:
        return stats.beta, (self.size / 2, self.size / 2, -1.0, 2.0)

    def _natural_support(self) -> tuple[float, float]:
        return -1.0, 1.0


@dataclass(frozen=True)
class Parameter:
    """A parameter that takes a prior. `effects` are the one or two of its `group` that it is of."""

    name: str
    kind: Kind
    label: str
    group: GroupFactor | None = None
    effects: tuple[int, ...] = ()

    @property
    def sampled(self) -> str:
        """Its name among the sampled parameters."""
        return CENTRED if self.kind == "Intercept" else self.name

    @property
    def block(self) -> range:
        """The effects of its group that correlate with its own."""
        assert self.group
        return next(block for block in self.group.blocks if self.effects[0] in block)


def list_parameters(design: Design, robust: bool) -> tuple[Parameter, ...]:
    """Coefficients, each factor's SDs and correlations, sigma and nu: the summary's order."""
    found = [
        Parameter(name, "b", f"coefficient of {name}")
        if product
        else Parameter(name, "Intercept", "intercept")
        for name, product in zip(design.fixed.names, design.fixed.products, strict=True)
    ]
    for group in design.groups:
        found += group_parameters(group)
    found.append(Parameter("sigma", "sigma", "residual scale" if robust else "residual SD"))
    found += [Parameter("nu", "nu", "degrees of freedom")] * robust
    seen = {CENTRED}
    for one in found:
        if one.name in seen:
            raise ValueError(
                f"two parameters of {design.text!r} would both be called {one.name!r}. "
                "Rename the column or the level that gives this name."
            )
        seen.add(one.name)
    return tuple(found)


def group_parameters(group: GroupFactor) -> list[Parameter]:
    """A factor's SDs, then its correlations row by row of the lower triangle."""
    factor, names = parameter_name(group.label), group.columns.names
    words = ["intercept" if name == "Intercept" else name for name in names]
    found = []
    for k, name in enumerate(names):
        full = f"sd_{factor}" if name == "Intercept" else f"sd_{factor}_{name}"
        found.append(Parameter(full, "sd", f"SD of {words[k]} by {group.label}", group, (k,)))
    for block in group.blocks:
        for a, b in ((i, j) for j in block for i in range(block.start, j)):
            label = f"correlation of {words[a]} and {words[b]} by {group.label}"
            found.append(
                Parameter(f"cor_{factor}_{names[a]}_{names[b]}", "cor", label, group, (a, b))
            )
    return found


def default_priors(design: Design, parameters: tuple[Parameter, ...]) -> dict[str, Prior]:
    """brms's defaults, which take their location and scale from the outcome."""
    median = float(np.median(design.y))
    scale = max(2.5, round(MAD_TO_SD * float(np.median(np.abs(design.y - median))), 1))
    spread = StudentT(3, 0, scale, lower=0)
    by_kind = {
        "Intercept": StudentT(3, round(median, 1) + 0.0, scale),
        "b": Flat(),
        "sd": spread,
        "sigma": spread,
        "nu": Gamma(2, 0.1, lower=1),
    }
    return {
        one.name: LKJ(len(one.block)) if one.kind == "cor" else by_kind[one.kind]
        for one in parameters
    }


def choose_priors(
    design: Design, parameters: tuple[Parameter, ...], given: Mapping[str, Prior] | None
) -> tuple[dict[str, Prior], tuple[str, ...]]:
    """The priors in force, and the sampled parameters whose priors are too vague for evidence."""
    keys = {one.name: [one.name] for one in parameters}
    for kind in CLASSES:
        if members := [one.name for one in parameters if one.kind == kind]:
            if kind in keys:  # A column has the class's name: its own key is spelt as in brms.
                keys[f"b_{kind}"] = [kind]
            keys[kind] = members
    assign_priors(given, keys)
    classes_first = sorted((given or {}).items(), key=lambda item: item[0] not in CLASSES)
    chosen = {name: prior for key, prior in classes_first for name in keys[key]}
    priors = default_priors(design, parameters)
    for one in parameters:
        if one.name in chosen:
            priors[one.name] = _checked(one, chosen[one.name], priors[one.name])
    vague = (
        one.sampled
        for one in parameters
        if isinstance(priors[one.name], Flat)
        or (one.name not in chosen and one.kind in ("Intercept", "sd", "sigma"))
    )
    return priors, tuple(vague)


def _checked(one: Parameter, prior: Prior, default: Prior) -> Prior:
    if prior == default or (isinstance(prior, Flat) and one.kind in ("b", "Intercept")):
        return prior
    if isinstance(prior, Flat | LKJ):
        raise ValueError(f"{one.name} cannot take the prior {prior}: give one such as {default}.")
    if one.kind == "cor" and len(one.block) > 2:
        raise ValueError(
            f"{one.name} is one of several correlations that share the prior LKJ(1). Only a "
            "grouping term with two effects takes another prior; write || to fix them all at 0."
        )
    if one.kind == "sigma" and prior == Point(0):
        raise ValueError("sigma cannot be fixed at 0.")
    return prior.truncated(*BOUNDS[one.kind], name=one.name)
