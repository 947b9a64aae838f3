"""The observations of a t test: their t statistic, their order and their description."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pystanfa.evidence.running import running_moments, running_varies
from pystanfa.inputs.samples import ROUNDING, Samples
from pystanfa.records import Floats, Ints, fingerprint, record
from pystanfa.views import text

LEAST_VALUES = 2


@record("t_observations")
class Observations:
    """One or two samples, and the mean or difference `mu` that counts as no effect."""

    samples: Samples
    mu: float

    @property
    def sizes(self) -> list[int]:
        """The size of each group."""
        return (
            [len(self.samples.columns[0])]
            if self.samples.paired
            else [*map(len, self.samples.columns)]
        )

    @property
    def subject(self) -> str:
        """What the effect size is of, in the user's names."""
        against = f" against {text.exact(self.mu)}" if self.mu else ""
        return f"effect size of {self.samples.direction}{against}"

    def digest(self) -> str:
        """Identifies the data."""
        return fingerprint(*self.samples.groups, self.mu)

    def words(self) -> str:
        """The groups and their sizes."""
        samples = self.samples
        if samples.paired:
            groups = f"{samples.direction}, {text.plural(self.sizes[0], 'pair')}"
        else:
            named = zip(samples.names, self.sizes, strict=True)
            groups = " and ".join(f"{text.plural(n, 'value')} of {name}" for name, n in named)
        named_outcome = samples.outcome and samples.outcome not in samples.names
        return f"{samples.outcome}, {groups}" if named_outcome else groups

    def t(self, sizes: Sequence[Any]) -> Floats:
        """Student's t, with pooled variance, for the first `sizes` values of each group."""
        groups = self.samples.groups
        centres = [values[0] for values in groups]
        difference = centres[0] - sum(centres[1:]) - self.mu
        squares = 0.0
        for values, centre, n, sign in zip(groups, centres, sizes, (1, -1), strict=False):
            means, steps = running_moments(values - centre)
            difference += sign * means[n - 1]
            squares += (steps * steps).cumsum()[n - 1]
        variance = squares / (sum(sizes) - len(sizes)) * sum(1 / n for n in sizes)
        return np.asarray(difference / np.sqrt(variance))

    def first(self, sizes: list[int]) -> "Observations":
        """Only the first `sizes` values of each group, none of which may be constant."""
        counts = sizes * 2 if self.samples.paired else sizes
        columns = tuple(c[:n] for c, n in zip(self.samples.columns, counts, strict=True))
        samples = replace(self.samples, columns=columns, membership=None)
        for values, magnitudes in zip(samples.groups, samples.magnitudes, strict=True):
            if not running_varies(values, ROUNDING * magnitudes)[-1]:
                raise ValueError(f"the first {len(values)} values of a group are constant.")
        return Observations(samples, self.mu)

    def growing_sizes(self) -> list[Ints]:
        """Each group's size as the rows come in, from when there is a t statistic.

        Two separate columns come in turn, a value from each.
        """
        membership = self.samples.membership
        if membership is None:
            rows = np.concatenate([np.arange(n) for n in self.sizes])
            membership = np.repeat(np.arange(len(self.sizes)), self.sizes)[
                rows.argsort(stable=True)
            ]
        sizes = [(membership == group).cumsum() for group in range(len(self.sizes))]
        parts = zip(self.samples.groups, self.samples.magnitudes, sizes, strict=True)
        varies = [running_varies(values, ROUNDING * size)[n - 1] for values, size, n in parts]
        usable = np.any(varies, axis=0) & (np.min(sizes, axis=0) >= LEAST_VALUES)
        return [n[usable] for n in sizes]
