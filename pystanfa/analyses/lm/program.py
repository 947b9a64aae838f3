"""The data of stan/lm.stan, and the way back from its parameters to the user's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse, special

from pystanfa.analyses.lm.guide import Guide, Peak
from pystanfa.analyses.lm.levels import Kinds, factor_data
from pystanfa.analyses.lm.parameters import BOUNDS, LKJ, Parameter, group_parameters
from pystanfa.analyses.lm.rivals import MOST_DENSE
from pystanfa.analyses.lm.statistics import Regression, Statistics, level_blocks
from pystanfa.analyses.robust import NU_KNEE
from pystanfa.engine.prior_rows import Guess, Placed, free_elements, place, rival_starts
from pystanfa.engine.programs import Problem
from pystanfa.priors import Beta, Cauchy, Point, Prior, StudentT
from pystanfa.records import Floats

_ARRAYS = (
    "J K T first kind X e link link_column information count score turn plane origin response "
    "basis noise_share drift prior_precision prior_mean"
)
_SIZES = "robust G integrated Q B P F M n_links R few_levels"
_NO_DATA: dict[str, Any] = {
    **{name: [] for name in _ARRAYS.split()},
    **dict.fromkeys(_SIZES.split(), 0),
    "N": 1,
    "link_start": [1],
    "rough_sigma": 1.0,
}


@dataclass(frozen=True)
class Program:
    """A model as Stan gets it. Without a `guide`, the likelihood is off."""

    regression: Regression
    parameters: Sequence[Parameter]
    priors: Mapping[str, Prior]
    robust: bool
    guide: Guide | None

    @cached_property
    def _columns(self) -> list[int]:
        """The coefficients in Stan's order: the free ones last."""
        free = self.guide.free if self.guide else np.zeros(len(self.regression.x_centre))
        return sorted(range(len(free)), key=lambda column: bool(free[column]))

    @cached_property
    def _order(self) -> list[Parameter]:
        spreads = [one for group in self.regression.groups for one in group_parameters(group)]
        return [
            *(one for one in self.parameters if one.kind in ("sigma", "nu")),
            *sorted(spreads, key=lambda one: one.kind == "cor"),
            *(self.parameters[column] for column in self._columns),
        ]

    @cached_property
    def _units(self) -> dict[str, tuple[float, float]]:
        """The shift and scale of each coefficient: Stan's are about standard normal."""
        if not self.guide:
            return {}
        shifts = self.guide.coefficients + self.regression.offsets
        units = {}
        for one, shift, spread in zip(self.parameters, shifts, self.guide.spreads, strict=False):
            prior = self.priors[one.name]
            units[one.name] = (prior.value, 1.0) if isinstance(prior, Point) else (shift, spread)
        return units

    def named(self, theta: Floats) -> dict[str, Floats]:
        """The sampled parameters in the user's units, from Stan's `theta`."""
        values = {}
        for i, one in enumerate(self._order):
            shift, scale = self._units.get(one.name, (0.0, 1.0))
            values[one.name] = np.clip(
                shift + scale * theta[..., i], *self.priors[one.name].support
            )
        for group in self.regression.groups:
            pairs = [one for one in group_parameters(group) if one.kind == "cor"]
            root = np.zeros((group.width, group.width, *theta.shape[:-1]))
            root[np.diag_indices(group.width)] = 1
            for one in pairs:  # From partial correlations, as in stan/include/levels.stan.
                a, b = one.effects
                root[b, a] = root[b, b] * values[one.name]
                root[b, b] *= np.sqrt(1 - values[one.name] ** 2)
                values[one.name] = np.clip((root[a] * root[b]).sum(axis=0), *BOUNDS["cor"])
        return {one.sampled: values[one.name] for one in self.parameters}

    def problem(self, statistics: Statistics | None) -> Problem:
        """The program with its data."""
        guide, placed = self.guide, [self._place(one) for one in self._order]
        free = int(guide.free.sum()) if guide else 0
        mapped = len(placed) - free
        bend, knee = zip(*map(self._bend, self._order[:mapped]), strict=True)
        data = _NO_DATA | {"S": len(placed), "priors": [one.row for one in placed]}
        data |= {"bend": list(bend), "knee": list(knee), "prior_only": int(not guide)}
        if not (guide and statistics):
            return Problem("lm", data, "smooth" if len(placed) <= MOST_DENSE else "large")

        data |= self._coefficient_data(guide) | self._likelihood_data(guide, statistics)
        size = len(placed) + sum(len(level.score) for level in guide.levels)
        starts = [
            self._start(guide, placed[:mapped], peak, bool(data["few_levels"]))
            for peak in guide.peaks
        ]
        if guide.slabs.any() and size <= MOST_DENSE:
            # Each of these may have a mode at its prior and another at its data.
            sides = [
                np.sign(b) * (one.group is None) for one, b in zip(self._order, bend, strict=False)
            ]
            data_side = np.array(free_elements(placed[:mapped], sides))
            corners = [data_side, -data_side, *(2 * np.diag(data_side) - data_side)[data_side != 0]]
            starts += [[*corner, *[0.0] * (size - len(placed) + free)] for corner in corners]
            return Problem("lm", data, "skewed", starts)
        if size == len(placed) <= MOST_DENSE:
            starts += [[*start, *[0.0] * free] for start in rival_starts(placed[:mapped])]
            return Problem("lm", data, "smooth", starts)
        # The guide leaves little correlation, except among coefficients that move one by one.
        if not guide.spreads[~guide.free].any():
            return Problem("lm", data, "standard", starts)
        return Problem("lm", data, "hierarchical" if size <= MOST_DENSE else "large", starts)

    def _place(self, one: Parameter) -> Placed:
        prior, guide = self.priors[one.name], self.guide
        if guide and one.name in self._units:
            shift, scale = self._units[one.name]
            if guide.slabs[1, self.parameters.index(one)] > 0:
                return place(prior, None, shift, scale)
            # The guess is of the posterior. Kept clear of the bounds, it outranks a wide prior.
            low, high = prior.support
            room = min(0.7 * scale, (high - low) / 2)
            value = min(max(shift, low + room), high - room)
            spread = min(scale, 0.7 * (value - low), 0.7 * (high - value))
            return place(prior, Guess(value, spread or scale), shift, scale)
        guess = self._guess(one, guide) if guide else None
        if isinstance(prior, LKJ):
            # Under LKJ(1) the partial correlations are independent stretched betas.
            shape = (one.block.stop - one.effects[0]) / 2
            halved = guess and Guess((guess.value + 1) / 2, guess.spread / 2)
            return place(Beta(shape, shape), halved, shift=0.5, scale=0.5)
        return place(prior, guess, knee=NU_KNEE * (one.kind == "nu"))

    def _guess(self, one: Parameter, guide: Guide) -> Guess:
        n = self.regression.design.rows.count
        if one.kind == "nu":
            return Guess(guide.nu, guide.nu * min(0.5, (2 + guide.nu) / math.sqrt(n)))
        if one.group is None:
            return Guess(guide.sigma, guide.sigma / math.sqrt(2 * n))
        g, count = self.regression.groups.index(one.group), len(one.group.levels)
        sds = np.sqrt(np.diag(guide.variances[g]))[list(one.effects)]
        blur = 1 + (guide.noise_sds[g][list(one.effects)] / sds) ** 2
        if one.kind == "sd":
            return Guess(sds[0], sds[0] * min(blur[0] / math.sqrt(2 * count), 0.8))
        correlation = guide.variances[g][one.effects] / sds.prod()
        spread = min(math.sqrt(blur.prod() / count), 0.7)
        return Guess(0.9 * correlation, spread * (1 - (0.9 * correlation) ** 2))

    def _bend(self, one: Parameter) -> tuple[float, float]:
        """Stan's `bend` and `knee`."""
        prior, guide = self.priors[one.name], self.guide
        if guide and one.group and one.kind == "sd" and prior.support == BOUNDS["sd"]:
            noise = guide.noise_sds[self.regression.groups.index(one.group)][one.effects[0]]
            return 0.7 * len(one.group.levels) ** -0.25, float(noise)
        if guide and one.name in self._units and isinstance(prior, StudentT | Cauchy):
            distance, error = guide.slabs[:, self.parameters.index(one)]
            if error > 0:
                knee = max(0.5 * error, abs(distance) / 30, prior.scale) / prior.scale
                return _unbent(distance / prior.scale, knee), float(knee)
        return 0.0, 0.0

    def _start(self, guide: Guide, placed: list[Placed], peak: Peak, follow: bool) -> list[float]:
        """The `u` of a mode, with the group effects at their conditional means.

        So are the free coefficients, if Stan makes them `follow` the variances.
        """
        z = [self._z_at(one, row, peak) for one, row in zip(self._order, placed, strict=False)]
        moves, bounded = peak.coefficients - guide.coefficients, ~guide.free
        # A coefficient that is fixed, or would pass a bound, stays where it is.
        held = moves[bounded] * (np.array(z[len(z) - bounded.sum() :]) != 0)
        rest = moves[guide.free] - guide.response[:, : len(held)] @ held
        ratio = (guide.sigma / peak.sigma) ** 2
        precision = 1 - guide.noise_share + ratio * guide.noise_share
        steps = np.linalg.solve(guide.basis, rest) + (ratio - 1) * guide.drift / precision
        effects = np.zeros(sum(len(level.score) for level in guide.levels))
        return [*free_elements(placed, z), *effects, *steps * np.sqrt(precision) * (not follow)]

    def _z_at(self, one: Parameter, placed: Placed, peak: Peak) -> float:
        """Where a parameter that moves by itself is at a mode: the inverse of its map in Stan."""
        prior, (bend, knee) = self.priors[one.name], self._bend(one)
        if one.kind in ("sigma", "nu"):
            return placed.z_at(peak.sigma if one.kind == "sigma" else peak.nu)
        if one.group:
            variance = peak.variances[self.regression.groups.index(one.group)]
            sds = np.sqrt(np.diag(variance))[list(one.effects)]
            if one.kind == "cor":
                return placed.z_at(variance[one.effects] / sds.prod())
            if not knee:
                return placed.z_at(sds[0])
            angles = np.arcsinh(np.array([math.exp(placed.row[1]), sds[0]]) / knee)
            start, v = angles / bend + np.log(-np.expm1(-angles / bend))
            return float(
                (v - start) * bend * special.expit(start) / placed.row[2] / math.tanh(angles[0])
            )
        shift, scale = self._units[one.name]
        value = (peak.coefficients + self.regression.offsets)[self.parameters.index(one)]
        if knee and isinstance(prior, StudentT | Cauchy):
            return (_unbent((value - prior.mu) / prior.scale, knee) - bend / 2) / (
                1 + abs(bend) / 2
            )
        return placed.z_at((value - shift) / scale)

    @cached_property
    def _scales(self) -> Floats:
        return np.array([self._units[self.parameters[i].name][1] for i in self._columns])

    def _coefficient_data(self, guide: Guide) -> dict[str, Any]:
        p, f = len(guide.free), int(guide.free.sum())
        own = self._scales[p - f :]
        response = guide.response / own[:, None]
        response[:, : p - f] *= self._scales[: p - f]
        return {
            "P": p,
            "F": f,
            "origin": guide.origin / own,
            "response": response,
            "basis": guide.basis / own[:, None],
            "noise_share": guide.noise_share,
            "drift": guide.drift,
            "rough_sigma": guide.sigma,
            "prior_precision": guide.prior_precision * own**2,
            "prior_mean": guide.prior_mean / own,
        }

    def _likelihood_data(self, guide: Guide, found: Statistics) -> dict[str, Any]:
        regression = self.regression
        data: dict[str, Any] = {"N": regression.design.rows.count, "robust": int(self.robust)}
        kinds = [Kinds.distinct(level.information) for level in guide.levels]
        sampled = sum(len(level.score) for level in guide.levels)
        if self.robust:
            y, x, links = regression.matrices()
            table = np.column_stack([x, y - x @ guide.coefficients])
        else:
            step = np.append(found.estimate - guide.coefficients, 1)
            table = linalg.block_diag(found.root, math.sqrt(found.rss))
            cross, links = found.cross, found.gram[:, len(found.cross) - sampled :]
            if regression.groups:
                own = Kinds.shared(level_blocks(found.gram, 0, regression.groups[0]))
                # With this few levels, their SDs are uncertain enough to make a funnel.
                count, p = len(own.of_level), len(found.estimate)
                data["few_levels"] = int(count < 10 or (count < 12 + p and p <= 20))
                if not sampled:
                    own, cross = own.merged(cross)
                    links = sparse.csr_array((len(cross), 0))
                kinds.insert(0, own)
            table = np.vstack([cross, table])
            table[:, -1] = table @ step
        data |= {"M": len(table), "X": table[:, self._columns] * self._scales, "e": table[:, -1]}
        data |= {"n_links": links.nnz, "link": links.data, "link_column": links.indices + 1}
        data |= {"link_start": links.indptr + 1, "B": sampled}
        return data | (factor_data(regression.groups, kinds, guide.levels) if kinds else {})


def _unbent(scales: float, knee: float) -> float:
    """Stan's v for a coefficient this many prior scales from the peak of its narrow prior."""
    return math.asinh(knee * math.sinh(np.clip(scales / knee, -600, 600)))
