"""Group effects and fitted values for a set of draws, made on demand and in chunks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pystanfa.analyses.lm.parameters import CENTRED, group_parameters
from pystanfa.analyses.lm.statistics import Regression, Statistics, level_blocks
from pystanfa.inputs.design import GroupFactor, Rows
from pystanfa.records import Floats, Ints

CHUNK = 1_000_000
"""Cells, such as rows times draws, to hold at a time."""


class Fitted(NamedTuple):
    """The fitted values of some `rows`, by row and draw.

    Where the effects of an integrated factor are left undrawn, `mean` holds their conditional
    mean, and `leverage` is their conditional variance over sigma^2.
    """

    rows: Ints
    mean: Floats
    leverage: Floats | float


@dataclass(frozen=True)
class Effects:
    """Draws of a model's parameters, each a vector, and the group effects that go with them.

    `sampled_effects` are those that Stan sampled, by effect and draw. `statistics` give the
    others: the first factor's, drawn here from their normal conditional posterior. Without
    either, and for levels beyond the fitted ones, effects are drawn from their population.
    """

    regression: Regression
    sampled: Mapping[str, Floats]
    seed: tuple[int, ...]
    sampled_effects: Floats | None = None
    statistics: Statistics | None = None

    @property
    def count(self) -> int:
        """The number of draws."""
        return len(self.sampled["sigma"])

    @cached_property
    def coefficients(self) -> Floats:
        """The coefficients of the centred predictors, by column and draw."""
        fixed = self.regression.design.fixed
        names = [
            name if product else CENTRED
            for name, product in zip(fixed.names, fixed.products, strict=True)
        ]
        return np.array([self.sampled[name] for name in names]).reshape(-1, self.count)

    def fitted(self, rows: Rows, *, draw_first: bool = True) -> Iterator[Fitted]:
        """Fitted values in chunks, with the effects of the grouping factors that `rows` name."""
        groups = [group for group in self.regression.groups if group.label in rows.levels]
        # In this order each level of the first factor falls into few chunks.
        order = (
            np.argsort(rows.levels[groups[0].label], kind="stable")
            if groups
            else np.arange(rows.count)
        )
        width = max(
            [self.count * group.width for group in groups] + [self.count, len(self.coefficients)]
        )
        size = max(CHUNK // width, 1)
        for start in range(0, rows.count, size):
            chosen = order[start : start + size]
            part = rows.take(chosen)
            x = self.regression.design.fixed.matrix(part) - self.regression.x_centre
            mean, leverage = x @ self.coefficients, np.zeros((1, 1))
            for group in groups:
                levels, where = np.unique(part.levels[group.label], return_inverse=True)
                z = group.columns.matrix(part)
                if draw_first or not self._is_integrated(group):
                    effects = self.of(group, levels)
                else:
                    effects, spread = self._conditional(levels)
                    reach = (np.einsum("ik,kis->is", z, column[:, where]) for column in spread)
                    leverage = sum(each**2 for each in reach) / self.sampled["sigma"] ** 2
                mean += np.einsum("ik,kis->is", z, effects[:, where])
            yield Fitted(chosen, mean, leverage)

    def errors(self, count: int, rng: np.random.Generator) -> Floats:
        """New residuals for `count` rows, by row and draw."""
        nu, shape = self.sampled.get("nu"), (count, self.count)
        noise = rng.standard_normal(shape) if nu is None else rng.standard_t(nu, shape)
        return noise * self.sampled["sigma"]

    def simulate(self, rows: Rows, rng: np.random.Generator) -> Floats:
        """New observations, by row and draw."""
        values = np.empty((rows.count, self.count))
        for part in self.fitted(rows):
            values[part.rows] = part.mean + self.errors(len(part.rows), rng)
        return values

    def of(self, group: GroupFactor, levels: Ints) -> Floats:
        """The effects of a factor's `levels`, which ascend, by effect, level and draw."""
        g, count = self.regression.groups.index(group), len(group.levels)
        known = 0 if self.sampled_effects is None else int(np.searchsorted(levels, count))
        effects = np.empty((group.width, len(levels), self.count))
        if known and self._is_integrated(group):
            mean, spread = self._conditional(levels[:known])
            noise = self._noise(g, levels[:known])
            effects[:, :known] = mean + np.einsum("ckls,cls->kls", spread, noise)
        elif known and self.sampled_effects is not None:
            start = (
                len(self.sampled_effects) - self.regression.starts[-1] + self.regression.starts[g]
            )
            at = start + count * np.arange(group.width)[:, None] + levels[:known]
            effects[:, :known] = self.sampled_effects[at]
        if known < len(levels):
            noise = self._noise(g, levels[known:])
            effects[:, known:] = np.einsum("kcs,cls->kls", self._roots[g], noise)
        return effects

    def _is_integrated(self, group: GroupFactor) -> bool:
        return self.statistics is not None and group is self.regression.groups[0]

    def _noise(self, g: int, levels: Ints) -> Floats:
        """Standard normals. Each level has its own stream, so chunks do not change its draws."""
        shape = (self.regression.groups[g].width, self.count)
        streams = (np.random.default_rng([*self.seed, g, level]) for level in levels.tolist())
        return np.stack([rng.standard_normal(shape) for rng in streams], axis=1)

    @cached_property
    def _roots(self) -> list[Floats]:
        """A root of each factor's covariance matrix, by row, column and draw."""
        roots = []
        for group in self.regression.groups:
            correlation = np.tile(np.eye(group.width), (self.count, 1, 1))
            parameters = group_parameters(group)
            for one in parameters[group.width :]:
                correlation[:, one.effects[1], one.effects[0]] = self.sampled[one.name]
            sds = np.array([self.sampled[one.name] for one in parameters[: group.width]])
            # The small ridge lets through a correlation that rounds to 1.
            root = np.linalg.cholesky(correlation + 1e-12 * np.eye(group.width))
            roots.append(np.ascontiguousarray(sds[:, None] * root.transpose(1, 2, 0)))
        return roots

    def _conditional(self, levels: Ints) -> tuple[Floats, Floats]:
        """The conditional posterior of the first factor's effects, given all the rest.

        Its covariance is F F' = (Sigma^-1 + Z'Z / sigma^2)^-1, and its mean F F' Z'r / sigma^2,
        for the residuals r of the rest. Returns the means, and F by column.
        """
        assert self.statistics and self.sampled_effects is not None
        found, group, sigma = self.statistics, self.regression.groups[0], self.sampled["sigma"]
        at = (len(group.levels) * np.arange(group.width)[:, None] + levels).ravel()
        step = self.coefficients - (found.estimate + self.regression.offsets)[:, None]
        score = found.cross[at, -1:] - found.cross[at, :-1] @ step
        if len(self.sampled_effects):
            score -= found.gram[at][:, self.regression.starts[1] :] @ self.sampled_effects
        score = score.reshape(group.width, len(levels), self.count) / sigma**2

        # With L L' = I + root' Z'Z root / sigma^2, F is root L'^-1, a column at a time.
        root, information = self._roots[0], self._information[levels]
        factor: dict[tuple[int, int], Floats] = {}
        spread = np.empty((group.width, *score.shape))
        for c in range(group.width):
            for k in range(c, group.width):
                pairs = (root[:, None, k] * root[:, c]).reshape(-1, self.count) / sigma**2
                rest = information.reshape(len(levels), -1) @ pairs
                rest -= sum(factor[k, b] * factor[c, b] for b in range(c))
                factor[k, c] = np.sqrt(1 + rest) if k == c else rest / factor[c, c]
            spread[c] = root[:, c, None] - sum(spread[b] * factor[c, b] for b in range(c))
            spread[c] /= factor[c, c]
        return np.einsum("ckls,cls->kls", spread, np.einsum("ckls,kls->cls", spread, score)), spread

    @cached_property
    def _information(self) -> Floats:
        assert self.statistics
        return level_blocks(self.statistics.gram, 0, self.regression.groups[0])
