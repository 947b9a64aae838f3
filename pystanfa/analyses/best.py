"""BEST, the model behind the t test: Student t groups that share their degrees of freedom."""

import itertools
import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import stats

from pystanfa.analyses import robust
from pystanfa.engine.nodes import line_nodes, student_log_likelihood
from pystanfa.engine.prior_rows import Guess, place, rival_starts, start_at
from pystanfa.engine.programs import Problem
from pystanfa.inputs.samples import Samples
from pystanfa.inputs.ties import heavy_tie, tied_group
from pystanfa.priors import Prior
from pystanfa.records import Floats, fingerprint, record
from pystanfa.results.classical import Classical
from pystanfa.results.fit import Fit
from pystanfa.results.model import Description, Quantity
from pystanfa.views.curves import Curves

if TYPE_CHECKING:
    from pystanfa.views.style import Figure


def _suffixes(samples: Samples) -> tuple[str, ...]:
    return ("_diff",) if samples.paired else ("",) if len(samples.columns) == 1 else ("_x", "_y")


def _spreads(samples: Samples) -> list[robust.Spread]:
    rounding = float(np.median(samples.magnitudes[0])) if samples.paired else 0.0
    return [robust.Spread.of(np.sort(values), rounding) for values in samples.groups]


class _Group(NamedTuple):
    """One group as Stan sees it: `(values - shift) / scale`, stood for by weighted nodes."""

    mu: str
    sigma: str
    shift: float
    scale: float
    standard: Floats
    nodes: Floats
    weights: Floats


@record("t_test")
class Best(robust.RobustModel):
    """Kruschke's model, compared with `mu`. Heavily `tied` data can collapse it."""

    samples: Samples
    mu: float
    tied: bool = False

    prior_advice = "Use sfa.t_test_bf, or give priors that say what you expect, with priors=."

    @classmethod
    def of(cls, samples: Samples, mu: float, given: object, likelihood: str) -> "Best":
        """The model with its likelihood and priors settled."""
        is_robust, notes = robust.choose_likelihood(likelihood, tied_group(samples))
        suffixes = _suffixes(samples)
        defaults: dict[str, Prior] = {}
        for suffix, spread in zip(suffixes, _spreads(samples), strict=True):
            defaults |= spread.priors(f"mu{suffix}", f"sigma{suffix}")
        defaults = {**dict(sorted(defaults.items())), "nu": robust.NU_PRIOR}
        classes = {kind: [kind + suffix for suffix in suffixes] for kind in ("mu", "sigma")}
        priors, vague = robust.settle_priors(defaults, given, classes, likelihood, is_robust)
        return cls(
            samples, mu, bool(notes), priors=priors, vague=vague, notes=notes, robust=is_robust
        )

    @cached_property
    def _groups(self) -> list[_Group]:
        groups = []
        described = zip(
            _suffixes(self.samples), self.samples.groups, _spreads(self.samples), strict=True
        )
        for suffix, values, spread in described:
            shift, scale = spread[:2] if self.robust else spread[2:]
            if self.robust and self.tied:  # Forced onto ties, the mean may collapse onto them.
                shift = tie if (tie := heavy_tie(values)) is not None else shift
            standard = (np.sort(values) - shift) / scale
            if self.robust:
                nodes, weights = line_nodes(standard, self.level)
            else:  # Two points carry the normal likelihood's sufficient statistics.
                nodes = standard.mean() + standard.std() * np.array([-1.0, 1.0])
                weights = np.full(2, len(values) / 2)
            groups.append(
                _Group(f"mu{suffix}", f"sigma{suffix}", shift, scale, standard, nodes, weights)
            )
        return groups

    @property
    def _node_data(self) -> dict[str, Any]:
        """The likelihood as Stan reads it. The shorter group is padded with weights of 0."""
        width = max(len(g.nodes) for g in self._groups)
        return {
            "G": len(self._groups),
            "M": width,
            "y": [np.pad(g.nodes, (0, width - len(g.nodes))) for g in self._groups],
            "weight": [np.pad(g.weights, (0, width - len(g.nodes))) for g in self._groups],
            "robust": int(self.robust),
        }

    @property
    def _is_small(self) -> bool:
        return min(len(g.standard) for g in self._groups) < 10

    def problem(self, prior_only: bool) -> Problem:
        """The data for t_test.stan."""
        means, scales = [], []
        for g in self._groups:
            error = 1 / math.sqrt(len(g.standard))
            mean = None if prior_only else Guess(g.shift, g.scale * error)
            means.append(place(self.priors[g.mu], mean, g.shift, g.scale))
            scale = None if prior_only else Guess(g.scale, g.scale * error)
            scales.append(place(self.priors[g.sigma], scale, 0, g.scale))

        placed = means + scales + self.placed_nu(prior_only)
        starts = rival_starts(placed)
        if self.robust and not prior_only:
            starts += [start_at(placed, values) for values in self._rival_fits()]
        data = self._node_data | {
            "log_constant": -sum(len(g.standard) * math.log(g.scale) for g in self._groups),
            "priors": [one.row for one in placed],
            "pull": [one.pull for one in means],
            "prior_only": int(prior_only),
        }
        is_skewed = self._is_small or prior_only
        return Problem("t_test", data, "skewed" if is_skewed else "smooth", starts)

    def _rival_fits(self) -> list[list[float]]:
        """Means, scales and nu at which there may be other modes.

        A cluster of outliers can be left to heavy tails, or taken in by a wide and normal fit.
        """
        sds = [float(g.standard.std()) for g in self._groups]
        centres = [0.0] * len(sds)
        fits = [
            [*centres, *scales, 1.2]
            for scales in itertools.product([0.002, 1], repeat=len(sds))
            if self.tied
        ]
        if max(sds) > 1.4 or min(sds) < 0.85:
            fits += [[*centres, *[0.6] * len(sds), 1.2], [*centres, *sds, 50]]
        return fits

    def parameters(self, stan: Mapping[str, Floats], prior_only: bool) -> dict[str, Floats]:
        """Each mean, each scale and nu, in the user's units."""
        units = [(g.shift, g.scale) for g in self._groups] + [(0, g.scale) for g in self._groups]
        return robust.in_user_units(stan["parameter"], self.priors, units)

    def node_error(self, draw: Mapping[str, float]) -> float:
        """The log likelihood of the nodes, less that of the data."""
        error = 0.0
        for g in self._groups:
            if len(g.nodes) < len(g.standard):
                mu, sigma = (draw[g.mu] - g.shift) / g.scale, draw[g.sigma] / g.scale
                error += student_log_likelihood(
                    ((g.nodes - mu) / sigma) ** 2, g.weights, draw["nu"], 1
                )
                error -= student_log_likelihood(
                    ((g.standard - mu) / sigma) ** 2, None, draw["nu"], 1
                )
        return error

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """The means and scales, their differences, nu and the effect size."""
        direction, null = self.samples.direction, self.mu
        nu = {"nu": robust.NU} if self.robust else {}
        if len(self._groups) == 1:
            mu, sigma = self._groups[0][:2]
            what = f"difference ({direction})" if self.samples.paired else f"of {direction}"
            effect = Quantity(
                "effect size", 0, inputs=(mu, sigma), formula=lambda m, s: (m - null) / s
            )
            return {
                mu: Quantity(f"mean {what}", null),
                sigma: Quantity(f"scale of {direction}", bounds=robust.POSITIVE),
                **nu,
                "eff_size": effect,
            }
        x, y = self.samples.names
        return {
            "mu_x": Quantity(f"mean of {x}"),
            "mu_y": Quantity(f"mean of {y}"),
            "sigma_x": Quantity(f"scale of {x}", bounds=robust.POSITIVE),
            "sigma_y": Quantity(f"scale of {y}", bounds=robust.POSITIVE),
            "mu_diff": Quantity(
                f"difference of means ({direction})", null, terms={"mu_x": 1, "mu_y": -1}
            ),
            "sigma_diff": Quantity(
                f"difference of scales ({direction})", 0, terms={"sigma_x": 1, "sigma_y": -1}
            ),
            **nu,
            "eff_size": Quantity(
                f"effect size ({direction})",
                0,
                inputs=("mu_diff", "sigma_x", "sigma_y"),
                formula=lambda d, sx, sy: (d - null) * math.sqrt(2) / np.hypot(sx, sy),
            ),
        }

    @property
    def origins(self) -> dict[str, float]:
        """The null puts the first mean at `mu`."""
        return {self._groups[0].mu: self.mu}

    @property
    def data_id(self) -> str:
        """A fingerprint of the values, in any order or grouping."""
        return fingerprint(np.sort(self.observed()))

    @property
    def n_dropped(self) -> int:
        """The number of values, or pairs, left out."""
        return self.samples.n_dropped

    def observed(self) -> Floats:
        """The groups one after the other, or the differences."""
        return np.concatenate(self.samples.groups)

    def replicate(self, draw: Mapping[str, float], rng: np.random.Generator) -> Floats:
        """Simulated groups of the same sizes."""
        return np.concatenate([_simulate(g, draw, g.standard.shape, rng) for g in self._groups])

    def predictive(
        self, sampled: Mapping[str, Floats], rng: np.random.Generator
    ) -> dict[str, Floats]:
        """A new value of each group, or a new difference."""
        groups = zip(self._group_names, self._groups, strict=True)
        return {name: _simulate(g, sampled, sampled[g.mu].shape, rng) for name, g in groups}

    @property
    def _group_names(self) -> tuple[str, ...]:
        return (self.samples.direction,) if self.samples.paired else self.samples.names

    def classical(self, alternative: str, level: float) -> Classical:
        """Student's t test, or Welch's for two samples."""
        first, *second = self.samples.groups
        if second:
            test = stats.ttest_ind(
                first - self.mu, second[0], equal_var=False, alternative=alternative
            )
        else:
            test = stats.ttest_1samp(first - self.mu, 0, alternative=alternative)
        low, high = (float(end) + self.mu for end in test.confidence_interval(level))
        kind = "Welch" if second else self.samples.design.capitalize()
        name = f"{kind} t test of {self.samples.direction}"
        numbers = float(test.statistic), float(test.df), float(test.pvalue)
        return Classical(name, "t", *numbers, (low, high), level, alternative)

    def describe(self) -> Description:
        """The samples and the model in words."""
        sizes = [
            f"{name} (n = {len(g.standard):,})"
            for name, g in zip(self._group_names, self._groups, strict=True)
        ]
        data = " and ".join(sizes)
        if self.samples.outcome and len(self.samples.names) == 2:
            data = (
                f"{self.samples.outcome}, {data}"
                if self.samples.paired
                else f"{self.samples.outcome} for {data}"
            )
        each = ", each group with its own mean and scale" * (len(sizes) == 2)
        what = "the paired differences in " * self.samples.paired
        return Description(
            f"Bayesian {self.samples.design} t test (BEST)",
            f"Data: {data}",
            f"We modelled {what}{data} with a {self.family} likelihood{each} (Kruschke, 2013).",
            list(self.quantities),
            self._headline,
        )

    @property
    def _headline(self) -> list[str]:
        return ["mu_diff" if "mu_diff" in self.quantities else "mu", "eff_size"]

    def _curves(self, fit: Fit) -> list[Curves]:
        draws = fit.spaced_draws(400)
        named = zip(self.samples.groups, self._group_names, self._groups, strict=True)
        return [robust.curves(values, name, draws, g.mu, g.sigma) for values, name, g in named]

    def plot(self, fit: Fit) -> "Figure":
        """The mean or difference, the effect size, two further posteriors, and the data."""
        from pystanfa.views import predictive_figure, style
        from pystanfa.views.posterior_figure import plot_posteriors

        further = ["mu_x", "mu_y"] if len(self._groups) == 2 else list(self.priors)[1:]
        rows = [plot_posteriors([fit[name] for name in row]) for row in (self._headline, further)]
        return style.stack(
            [*rows, predictive_figure.plot_curves(self._curves(fit), self.samples.outcome)], 7.0
        )

    def plot_predictive(self, fit: Fit) -> "Figure":
        """Each group's histogram, against those of replicated groups."""
        from pystanfa.views.predictive_figure import plot_replicated_histograms

        return plot_replicated_histograms(self._curves(fit), self.samples.outcome, fit.rng())


def _simulate(
    group: _Group,
    draw: Mapping[str, Floats] | Mapping[str, float],
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> Floats:
    standard = rng.standard_normal(shape) * robust.noise(draw, shape, rng)
    return np.asarray(draw[group.mu] + draw[group.sigma] * standard)
