"""The t test's model with unequal variances or Student t data, as effect_size.stan takes it."""

import math
from collections.abc import Mapping
from dataclasses import field, replace
from typing import NamedTuple, Self

import numpy as np

from pystanfa.analyses.best import Best
from pystanfa.engine.density import Density
from pystanfa.engine.errors import ConvergenceError
from pystanfa.engine.modes import NEGLIGIBLE, Mode, find_modes
from pystanfa.engine.prior_rows import place
from pystanfa.engine.programs import Problem
from pystanfa.priors import Point
from pystanfa.records import Floats, record

_SAME_MODE = 3.0  # Chains cross between modes that are fewer standard deviations apart.
_HEAVY_NU = 1.05
_WALL = 25.0  # The log weight that a cell takes off at the nearest other mode.


class _Peak(NamedTuple):
    """A mode, with the mean and SD there of the coordinates in which cells are drawn."""

    model: "EffectSizeModel"
    mode: Mode
    place: Floats
    spread: Floats


@record("effect_size_model")
class EffectSizeModel(Best):
    """BEST's likelihood and nodes, under priors on "eff_size" and "nu" that suit a Bayes factor.

    The other fields are effect_size.stan's: `held` names the groups that anchor the grand mean,
    `start` and `root` make one mode round, and `cell` picks that mode's row of `places`.
    """

    equal_var: bool = field(kw_only=True)
    held: tuple[int, ...] = field(default=(0, 1), kw_only=True)
    start: Floats | None = field(default=None, kw_only=True)
    root: Floats | None = field(default=None, kw_only=True)
    places: Floats | None = field(default=None, kw_only=True)
    cell: int = field(default=0, kw_only=True)

    @property
    def _units(self) -> Floats:
        """Each group's scale over their root mean square, which is Stan's unit."""
        scales = np.array([g.scale for g in self._groups])
        return np.asarray(scales / math.hypot(*scales) * math.sqrt(len(scales)))

    @property
    def _observed(self) -> float:
        first, *second = self._groups
        difference = first.shift - sum(g.shift for g in second) - self.mu
        return float(difference / first.scale * self._units[0])

    @property
    def _has_effect(self) -> bool:
        return not isinstance(self.priors["eff_size"], Point)

    @property
    def _size(self) -> int:
        return self._has_effect + self.robust + len(self._groups) + (not self.equal_var)

    def problem(self, prior_only: bool = False) -> Problem:
        """The data for effect_size.stan. Its density omits a constant that all priors share."""
        groups, size = self._groups, self._size
        placed = [place(self.priors["eff_size"], None), *self.placed_nu(False)]
        places = np.zeros((1, 2 * len(groups))) if self.places is None else self.places
        distances = np.square(places[:, None] - places).sum(axis=-1)
        sharpness = 2 * _WALL / distances[distances > 0].min(initial=math.inf)
        data = self._node_data | {
            "unit": self._units,
            "observed": self._observed,
            "anchor": [len(g.standard) * (i in self.held) for i, g in enumerate(groups)],
            "unequal": int(not self.equal_var),
            "priors": [one.row for one in placed],
            "K": size,
            "start": np.zeros(size) if self.start is None else self.start,
            "root": np.eye(size) if self.root is None else self.root,
            "C": len(places),
            "cell": self.cell + 1,
            "cell_slopes": sharpness * places,
            "cell_offsets": -sharpness / 2 * np.square(places).sum(axis=1),
        }
        return Problem("effect_size", data, "skewed" if self._is_small else "smooth")

    def parameters(self, stan: Mapping[str, Floats], prior_only: bool = False) -> dict[str, Floats]:
        """The effect size, nu, and each group's mean and scale in the user's units."""
        named = {name: stan["theta"][..., k] for k, name in enumerate(self.priors)}
        for k, g in enumerate(self._groups):
            named[g.mu] = g.shift + g.scale * stan["mu"][..., k]
            named[g.sigma] = g.scale * stan["sigma"][..., k]
        return named

    def cells(self, rng: np.random.Generator) -> list[Self]:
        """A model for each mode that matters. Their marginal likelihoods add up to this one's.

        Where the prior keeps two distant means together, either group's spread can grow to cover
        the gap, or either group can pass for outliers. No chain crosses between such modes.
        """
        anchors = [self.held]
        if self.robust and self.equal_var and len(self._groups) == 2:
            anchors += [(0,), (1,)]
        found = [peak for held in anchors for peak in replace(self, held=held)._peaks(rng)]
        if not found:
            raise ConvergenceError(
                "the posterior has no mode that could be found. The data may be too few for the "
                "model, or too far from its prior. The default t_test_bf needs no sampling."
            )
        for peak in found:
            at_mode = Density(peak.model.problem()).constrain(peak.mode.centre[None])
            if better := self.refined(self.parameters(at_mode)):
                return better.cells(rng)
        least = max(peak.mode.log_mass for peak in found) - NEGLIGIBLE
        kept: list[_Peak] = []
        for peak in found:
            apart = (np.abs(peak.place - k.place) / np.maximum(peak.spread, k.spread) for k in kept)
            if peak.mode.log_mass > least and all(gap.max() > _SAME_MODE for gap in apart):
                kept.append(peak)
        places = np.array([peak.place for peak in kept])
        return [
            replace(self, held=model.held, start=mode.centre, root=mode.root, places=places, cell=i)
            for i, (model, mode, _, _) in enumerate(kept)
        ]

    def _peaks(self, rng: np.random.Generator) -> list[_Peak]:
        density = Density(self.problem())
        peaks = []
        for mode in find_modes(density.gradient, density.size, self._starts(density)):
            stan = density.constrain(np.vstack([mode.centre, mode.draw(200, rng)]))
            places = np.hstack([np.arcsinh(stan["mu"]), np.log(stan["sigma"])])
            spread = np.quantile(np.abs(places - places[0]), 0.68, axis=0)
            peaks.append(_Peak(self, mode, places[0], spread))
        return peaks

    def _starts(self, density: Density) -> list[list[float]]:
        """The fit to the data, and each way in which scales or tails can grow to cover a misfit."""
        units, gap = self._units, abs(self._observed)
        sds = units * [max(g.standard.std(), 1) for g in self._groups]
        # The scales, whether the effect size fits the data, and whether the tails are heavy.
        choices = [(units, True, False), (sds, True, False), (np.hypot(units, gap), False, False)]
        if not self.equal_var:
            choices += [(np.hypot(units, gap * one), False, False) for one in np.eye(2)]
        if self.robust:
            choices += [(units, False, True), (units, self._has_effect, True)]
        starts = []
        for scales, fits, heavy in choices:
            pooled = math.hypot(*scales) / math.sqrt(len(scales))
            start = []
            if self._has_effect:
                start += [_free(density, 0, 0, self._observed / pooled) if fits else 0.0]
            if self.robust:
                start += [_free(density, len(start), 1, _HEAVY_NU) if heavy else 0.0]
            start += [math.log(pooled), *[0.0] * (len(scales) - 1)]
            if not self.equal_var:
                start += [2 * math.log(scales[0] / scales[1])]
            starts += [start] * (start not in starts)
        return starts


def _free(density: Density, axis: int, parameter: int, target: float) -> float:
    """Where on an axis of `u` an element of `theta` is `target`; 0 if its prior rules that out."""
    low, high = -100.0, 100.0
    for _ in range(6):
        u = np.zeros((65, density.size))
        u[:, axis] = np.linspace(low, high, len(u))
        at = int(np.searchsorted(density.constrain(u)["theta"][:, parameter], target))
        if at in (0, len(u)):
            return 0.0
        low, high = u[at - 1 : at + 1, axis]
    return float(low)
