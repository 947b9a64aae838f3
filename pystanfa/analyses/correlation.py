"""A correlation that outliers do not drag."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import stats

from pystanfa.analyses import robust
from pystanfa.analyses.whitening import Rough, Whitened, decorrelate, rough_fits
from pystanfa.engine.nodes import plane_nodes, student_log_likelihood
from pystanfa.engine.prior_rows import Guess, place, rival_starts, start_at
from pystanfa.engine.programs import Problem
from pystanfa.inputs.columns import Column, Frame
from pystanfa.inputs.options import DEFAULT_SEED
from pystanfa.inputs.samples import Samples, read_pairs
from pystanfa.inputs.ties import mostly_on_a_line, tied_column
from pystanfa.priors import Prior, Uniform
from pystanfa.records import Floats, fingerprint, record
from pystanfa.results.classical import Classical
from pystanfa.results.fit import Fit, Run, SamplePrior, fit_model
from pystanfa.results.model import Description, Quantity
from pystanfa.storage.cache import Folder

if TYPE_CHECKING:
    from pystanfa.views.style import Figure

_MEANS, _SCALES = ("mu[1]", "mu[2]"), ("sigma[1]", "sigma[2]")


def cor_test(
    x: Column,
    y: Column,
    *,
    data: Frame | None = None,
    priors: Mapping[str, Prior] | None = None,
    likelihood: robust.Likelihood = "auto",
    cred_mass: float = 0.95,
    draws: int = 10_000,
    seed: int = DEFAULT_SEED,
    sample_prior: SamplePrior = False,
    cache: Folder = None,
    progress: bool | None = None,
) -> Fit:
    """Estimate a correlation with a bivariate Student t, which outliers do not drag.

    `x` and `y` are columns, or with `data` their names. `priors` takes "rho", "nu", "mu[1]",
    "sigma[2]" and so on, or "mu" and "sigma" for both variables. The other options are those of
    `t_test`.

    Examples
    --------
    >>> import pystanfa as sfa
    >>> fit = sfa.cor_test("wt", "hp", data=sfa.load_example("mtcars"))
    >>> round(fit["rho"].median(), 1)
    0.7
    """
    run = Run(cred_mass, draws, seed, sample_prior, cache, progress)
    pairs = read_pairs(x, y, data, at_least=4)
    return fit_model(RobustCorrelation.of(pairs, priors, likelihood), run)


def _tie_hazard(pairs: Samples) -> str:
    if tie := tied_column(pairs):
        return tie
    return "Over half of the pairs lie on one line" * mostly_on_a_line(*pairs.columns[:2])


@record("correlation")
class RobustCorrelation(robust.RobustModel):
    """A bivariate Student t, or normal, distribution for pairs.

    `centres` are the modes found so far, in the order of `priors`. The pairs are
    whitened by the last, or by a rough fit.
    """

    pairs: Samples
    centres: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, pairs: Samples, given: object, likelihood: str) -> "RobustCorrelation":
        """The model with its likelihood and priors settled."""
        is_robust, notes = robust.choose_likelihood(likelihood, _tie_hazard(pairs))
        defaults: dict[str, Prior] = {}
        for values, mu, sigma in zip(pairs.columns, _MEANS, _SCALES, strict=True):
            defaults |= robust.Spread.of(np.sort(values)).priors(mu, sigma)
        defaults = {"rho": Uniform(-1, 1), **dict(sorted(defaults.items())), "nu": robust.NU_PRIOR}
        classes = {"mu": _MEANS, "sigma": _SCALES}
        priors, vague = robust.settle_priors(defaults, given, classes, likelihood, is_robust)
        return cls(pairs, priors=priors, vague=vague, notes=notes, robust=is_robust)

    @cached_property
    def _ordered(self) -> Floats:
        """The pairs in an order of their own, so that the order of the rows changes nothing."""
        both = np.sort(self.pairs.columns[0] + 1j * self.pairs.columns[1])
        return np.stack([both.real, both.imag])

    @cached_property
    def _rough(self) -> list[Rough]:
        if not self.centres:
            return rough_fits(self._ordered, self.robust)
        centre = self.centres[-1]
        return [Rough(decorrelate(self._ordered, centre[1:3], centre[3:5], centre[0]), centre[5])]

    @property
    def _white(self) -> Whitened:
        return self._rough[0].white

    def recentred(self, mode: Mapping[str, Floats]) -> Self | None:
        """Whitened at the mode, where the nodes are exact and the sampler's units fit.

        Of two modes the narrower keeps the nodes, with enough of them to show the other too.
        """
        if len(self._rough) > 1:
            rival, nu, _ = self._rough[1]
            values = np.array([rival.tilt, *rival.shift, *rival.scale, nu])
            return self.refined(dict(zip(self.priors, values[:, None], strict=True)))
        shift, scale, tilt, x, _ = self._white
        centre = np.array(list(mode.values()))
        gaps = [
            np.arctanh(centre[:1]) - math.atanh(tilt),
            (centre[1:3] - shift) / scale,
            np.log(centre[3:5] / scale),
        ]
        is_near = np.abs(np.concatenate(gaps)).max() < max(0.05, 3 / math.sqrt(len(x)))
        if is_near or not self.robust or len(self.centres) == 3:
            return None
        return replace(self, centres=(*self.centres, centre), level=0)

    @cached_property
    def _nodes(self) -> tuple[Floats, Floats, Floats]:
        if self.robust:
            return plane_nodes(self._white.x, self._white.e, self.level)
        # Four points carry the sufficient statistics: means of 0, variances of 1, no covariance.
        x, e = np.array([[1.0, 1, -1, -1], [1, -1, 1, -1]])
        return x, e, np.full(4, len(self._white.x) / 4)

    def problem(self, prior_only: bool) -> Problem:
        """The data for correlation.stan."""
        shift, scale, tilt = self._white[:3]
        n = len(self._white.x)
        error = 1 / math.sqrt(n)
        guesses = [
            Guess(tilt, (1 - tilt) * (1 + tilt) * error),
            *(Guess(m, s * error) for m, s in zip(shift, scale, strict=True)),
            *(Guess(s, s * error) for s in scale),
        ]
        described = zip(self.priors.values(), guesses, self._units, strict=False)
        placed = [
            place(prior, None if prior_only else guess, *unit) for prior, guess, unit in described
        ]
        placed += self.placed_nu(prior_only, self._rough[0].nu)
        x, e, weight = self._nodes
        data = {
            "M": len(x),
            "x": x,
            "e": e,
            "tilt": tilt,
            "weight": weight,
            "log_constant": -n * float(np.log(scale).sum()),
            "robust": int(self.robust),
            "priors": [one.row for one in placed],
            "conditional": int(not prior_only and all(one.pull > 0.8 for one in placed[1:5])),
            "prior_only": int(prior_only),
        }
        starts = rival_starts(placed)
        for white, nu, _ in [] if prior_only else self._rough[1:]:
            starts.append(start_at(placed, [white.tilt, 0, 0, *white.scale / scale, nu]))
        return Problem("correlation", data, "skewed" if n < 15 or prior_only else "smooth", starts)

    @property
    def _units(self) -> list[tuple[float, float]]:
        shift, scale = self._white[:2]
        return [(0, 1), *zip(shift, scale, strict=True), *((0, s) for s in scale)]

    def parameters(self, stan: Mapping[str, Floats], prior_only: bool) -> dict[str, Floats]:
        """The correlation, each mean and scale, and nu, in the user's units."""
        return robust.in_user_units(stan["theta"], self.priors, self._units)

    def node_error(self, draw: Mapping[str, float]) -> float:
        """The log likelihood of the nodes, less that of the data."""
        shift, scale, tilt, *data = self._white
        *nodes, weight = self._nodes
        if len(weight) == len(data[0]):
            return 0.0
        mu = (np.array([draw[name] for name in _MEANS]) - shift) / scale
        sigma, rho = np.array([draw[name] for name in _SCALES]) / scale, draw["rho"]

        def distances(x: Floats, e: Floats) -> Floats:
            first = (x - mu[0]) / sigma[0]
            second = (tilt * x + math.sqrt((1 - tilt) * (1 + tilt)) * e - mu[1]) / sigma[1]
            return np.asarray(first**2 + (second - rho * first) ** 2 / ((1 - rho) * (1 + rho)))

        full = student_log_likelihood(distances(*data), None, draw["nu"], 2)
        return student_log_likelihood(distances(*nodes), weight, draw["nu"], 2) - full

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """The correlation, the means and scales, and nu."""
        x, y = self.pairs.names
        return {
            "rho": Quantity(f"correlation of {x} and {y}", 0, (-1, 1)),
            "mu[1]": Quantity(f"mean of {x}"),
            "mu[2]": Quantity(f"mean of {y}"),
            "sigma[1]": Quantity(f"scale of {x}", bounds=robust.POSITIVE),
            "sigma[2]": Quantity(f"scale of {y}", bounds=robust.POSITIVE),
            **({"nu": robust.NU} if self.robust else {}),
        }

    @property
    def data_id(self) -> str:
        """A fingerprint of the pairs, in any order."""
        return fingerprint(self._ordered)

    @property
    def n_dropped(self) -> int:
        """The number of incomplete pairs."""
        return self.pairs.n_dropped

    def observed(self) -> Floats:
        """The pairs as rows."""
        return np.column_stack(self.pairs.columns)

    def replicate(self, draw: Mapping[str, float], rng: np.random.Generator) -> Floats:
        """As many simulated pairs."""
        return np.column_stack(_simulate(draw, self.pairs.columns[0].shape, rng))

    def predictive(
        self, sampled: Mapping[str, Floats], rng: np.random.Generator
    ) -> dict[str, Floats]:
        """A new pair."""
        return dict(
            zip(self.pairs.names, _simulate(sampled, sampled["rho"].shape, rng), strict=True)
        )

    def classical(self, alternative: str, level: float) -> Classical:
        """Pearson's test, with Fisher's interval."""
        test = stats.pearsonr(
            *(v - np.median(v) for v in self.pairs.columns), alternative=alternative
        )
        r, df = float(test.statistic), len(self.pairs.columns[0]) - 2
        t = r * math.sqrt(df / ((1 - r) * (1 + r))) if abs(r) < 1 else math.copysign(math.inf, r)
        low, high = map(float, test.confidence_interval(level))
        name = f"Pearson correlation of {' and '.join(self.pairs.names)}, r = {r:.3f}"
        return Classical(name, "t", t, df, float(test.pvalue), (low, high), level, alternative)

    def describe(self) -> Description:
        """The pairs and the model in words."""
        data = f"{' and '.join(self.pairs.names)} (n = {len(self.pairs.columns[0]):,})"
        method = f"We modelled {data} with a bivariate {self.family} likelihood."
        return Description(
            "Bayesian correlation", f"Data: {data}", method, list(self.quantities), ["rho"]
        )

    def plot(self, fit: Fit) -> "Figure":
        """The correlation's posterior, and the pairs with ellipses for a new one."""
        from pystanfa.views import style
        from pystanfa.views.posterior_figure import plot_posteriors
        from pystanfa.views.scatter_figure import plot_scatter

        centre, scale = (
            np.array([fit[name].median() for name in both]) for both in (_MEANS, _SCALES)
        )
        new = decorrelate(fit.predictive().to_numpy().T, centre, scale, rho := fit["rho"].median())
        angles = np.linspace(0, 2 * np.pi, 200)
        circle = np.stack([np.cos(angles), np.cos(angles - math.acos(rho))])
        radii = np.quantile(np.hypot(new.x, new.e), [0.5, 0.95])
        ellipses = [centre[:, None] + scale[:, None] * radius * circle for radius in radii]
        scatter = plot_scatter(self.pairs, dict(zip(("50%", "95%"), ellipses, strict=True)))
        return style.beside([plot_posteriors([fit["rho"]], width=40), scatter], 3.6)

    def plot_predictive(self, fit: Fit) -> "Figure":
        """Each variable's histogram, against those of replicated data."""
        from pystanfa.views.predictive_figure import plot_replicated_histograms

        draws = fit.spaced_draws(400)
        named = zip(self.pairs.columns, self.pairs.names, _MEANS, _SCALES, strict=True)
        curves = [
            robust.curves(values, name, draws, mu, sigma) for values, name, mu, sigma in named
        ]
        return plot_replicated_histograms(curves, "", fit.rng(), same_axis=False)


def _simulate(
    draw: Mapping[str, Floats] | Mapping[str, float],
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> list[Floats]:
    first, other = rng.standard_normal((2, *shape)) * robust.noise(draw, shape, rng)
    second = draw["rho"] * first + np.sqrt(1 - draw["rho"] ** 2) * other
    return [
        draw[mu] + draw[sigma] * z
        for mu, sigma, z in zip(_MEANS, _SCALES, (first, second), strict=True)
    ]
