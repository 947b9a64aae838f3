"""From a model to draws that passed their checks."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pystanfa.engine.cells import Traffic, cell_of, masses, settled
from pystanfa.engine.density import Density
from pystanfa.engine.errors import ConvergenceError
from pystanfa.engine.modes import NEGLIGIBLE, Mode, find_modes
from pystanfa.engine.programs import Problem
from pystanfa.engine.progress import progress_bar
from pystanfa.engine.sampler import CHAINS, Chains, Plan, sample
from pystanfa.evidence.bridge import bridge
from pystanfa.posterior.diagnostics import Diagnostics, diagnose
from pystanfa.posterior.draws import spaced
from pystanfa.records import Floats
from pystanfa.results.model import Model
from pystanfa.views import text

LEAST_ESS = 400
MOST_R_HAT = 1.01

_LEAST_LENGTH = 500  # Shorter chains cannot pass the checks, so they are run long and thinned.
_MOST_MODES = 8  # A search that finds more may not have found them all.
_MOST_RUNS = 12  # From one mode, to fill its cell with draws.
_CAREFUL = (Plan(1000, 0.99, thin=2), Plan(2000, 0.999, thin=8, max_treedepth=12))
_PLANS = {
    "smooth": (Plan(30, None), Plan(400, 0.95), *_CAREFUL),
    "skewed": (Plan(400, 0.95), *_CAREFUL),
    "hierarchical": (Plan(400, 0.85), Plan(600, 0.96), *_CAREFUL),
    "large": (Plan(500, 0.85), Plan(1000, 0.96), *_CAREFUL),
    "standard": (Plan(100, 0.75, learns_metric=False), Plan(1000, 0.96), *_CAREFUL),
}


class Sampled(NamedTuple):
    """Draws by chain and iteration, with the model as refined for them."""

    model: Model
    u: Floats
    parameters: dict[str, Floats]
    diagnostics: dict[str, Diagnostics]
    program: str


def sample_model(
    model: Model, draws: int, seed: int, prior_only: bool = False, progress: bool | None = None
) -> Sampled:
    """Sample until the diagnostics pass and any fast path agrees with the full likelihood."""
    with _progress_bar(progress) as report:
        while True:
            try:
                return _Sampler(model, -(-draws // CHAINS), seed, prior_only, report).run()
            except _Improved as better:
                (model,) = better.args


class _Improved(Exception):
    """Start again with the better model that this holds."""


class _Sampler:
    """The runs of one model, `length` draws a chain."""

    def __init__(
        self,
        model: Model,
        length: int,
        seed: int,
        prior_only: bool,
        report: Callable[[float], None],
    ) -> None:
        self.model, self.length, self.prior_only, self.report = model, length, prior_only, report
        self.problem = model.problem(prior_only)
        self.density = Density(self.problem)
        self.rng = np.random.default_rng(seed)

    def run(self) -> Sampled:
        """`length` draws a chain that passed their checks."""
        if self.density.size == 0:
            if self.density.log_density(np.empty(0)) == -math.inf:
                raise ValueError("the data are impossible under these Point priors.")
            found = self._sampled(np.empty((CHAINS, self.length, 0)))
            self._check(found.parameters)
            return found
        found = self._until_sound(self._modes())
        kept = spaced(found.u.shape[1], self.length)
        return (
            found if len(kept) == found.u.shape[1] else self._sampled(found.u[:, kept], found.model)
        )

    @property
    def _has_true_modes(self) -> bool:
        """Whether Newton's method finds and weighs the modes. Else they are only starts."""
        return self.problem.geometry in ("smooth", "skewed")

    def _modes(self) -> list[Mode]:
        """Where the chains start, with the model checked there. Empty if anywhere will do."""
        size, starts = self.density.size, self.problem.starts
        if not self._has_true_modes:
            return [Mode(np.array(centre), np.eye(size), 0.0) for centre in starts]
        modes = find_modes(self.density.gradient, size, starts)
        if len(modes) > _MOST_MODES and masses(modes)[_MOST_MODES:].sum() < 0.01:
            modes = modes[:_MOST_MODES]
        if modes and not self.prior_only:
            if better := self.model.recentred(self._named(modes[0].centre)):
                raise _Improved(better)
            for mode in modes:
                probes = mode.draw(3, self.rng, 2.5)
                self._check(self._named(np.concatenate([probes, 2 * mode.centre - probes])))
        return modes

    def _named(self, u: Floats) -> dict[str, Floats]:
        return self.model.parameters(self.density.constrain(u), self.prior_only)

    def _sampled(self, u: Floats, model: Model | None = None) -> Sampled:
        return Sampled(model or self.model, u, self._named(u), {}, self.problem.program)

    def _check(self, parameters: Mapping[str, Floats]) -> None:
        if not self.prior_only and (better := self.model.refined(_extremes(parameters))):
            raise _Improved(better)

    def _plans(self, modes: list[Mode]) -> list[Plan]:
        geometry = self.problem.geometry
        plans = _PLANS["skewed" if geometry == "smooth" and len(modes) != 1 else geometry]
        # With so few directions to turn in, draws by NUTS follow each other closely.
        return [
            replace(plan, thin=2 * plan.thin)
            if plan.adapt_delta and self.density.size <= 2
            else plan
            for plan in plans
        ]

    def _chains(self, plan: Plan, start: tuple[Floats, Floats]) -> Chains:
        length, seed = max(self.length, _LEAST_LENGTH), int(self.rng.integers(2**31))
        return sample(self.problem, plan, *start, length, seed, self.report)

    def _judged(self, chains: Chains, plan: Plan) -> tuple[Sampled, str]:
        """A run's draws with their diagnostics, and what is wrong with them, if anything."""
        found = self._sampled(chains.u)
        self._check(found.parameters)
        found.diagnostics.update({name: diagnose(v) for name, v in found.parameters.items()})
        # Fixed paths mix worse than this only where the mode misdescribes the posterior.
        usual = 0 if plan.adapt_delta else chains.u[..., 0].size // 10
        return found, _fault(chains, found.diagnostics, max(LEAST_ESS, usual))

    def _until_sound(self, modes: list[Mode]) -> Sampled:
        plans, may_mix = self._plans(modes), len(modes) <= _MOST_MODES
        start = _first_guess(self.problem, self.density, modes, self.rng)
        for plan in plans:
            chains = self._chains(plan, start)
            found, fault = self._judged(chains, plan)
            traffic = self._traffic(modes, chains)
            # Chains can also agree because they have all left a mode for good.
            if traffic and (fault or (self._has_true_modes and not traffic.covers)):
                if len(modes) > _MOST_MODES and (traffic.is_split or not fault):
                    raise ConvergenceError(
                        f"the posterior has over {_MOST_MODES} separate modes, too many to weigh: "
                        "the data do not say which values are the outliers. Look for mistyped "
                        "values, above all in small groups, or fit fewer parameters."
                    )
                # Divergences call for shorter steps, unless no chain would cross even then.
                if may_mix and not (chains.divergent.any() and traffic.crosses):
                    if mixed := self._mix(traffic.cells()):
                        return mixed
                    may_mix = len(traffic.cells()) == 1
            if not fault:
                return found
        raise ConvergenceError(
            f"the sampler gave no trustworthy draws in {len(plans)} ever more careful runs: "
            f"{fault}. The data may be too few for the model, or in conflict with its priors. "
            "More informative priors often help."
        )

    def _traffic(self, modes: list[Mode], chains: Chains) -> Traffic | None:
        """The chains' way between several modes. Mere starts count where their chains settled."""
        if len(modes) < 2:
            return None
        places = modes if self._has_true_modes else [settled(u) for u in chains.u[: len(modes)]]
        return Traffic(places, chains.u)

    def _mix(self, cells: list[list[Mode]]) -> Sampled | None:
        """Draws from each cell, as often as its mass, by bridge, warrants."""
        draws: list[Floats] = []
        for k in reversed(range(len(cells))):
            if len(cells) == 1 or (u := self._within(cells, k)) is None:
                return None
            if not u.size:  # Chains slide off it, so the cells around it can take it over.
                return self._mix(cells[:k] + cells[k + 1 :])
            draws.insert(0, u)
        shares = self._shares(cells, draws)
        # A cell that chains soon leave has fewer draws, and as few are needed of it.
        shape = (CHAINS, max(self.length, _LEAST_LENGTH), self.density.size)
        runs = np.array([np.resize(u, shape) for u in draws])
        if 1 - shares.max() < math.exp(-NEGLIGIBLE):
            return self._sampled(runs[shares.argmax()])
        chosen = self.rng.choice(len(runs), (1, *shape[:2], 1), p=shares)
        *most, last = map(text.percent_in_words, shares)
        note = (
            f"The posterior has {len(runs)} separate modes, with {', '.join(most)} and {last} of "
            "its mass. Each was sampled on its own. One interval may describe them poorly, so look "
            "at the figure."
        )
        model = replace(self.model, notes=(*self.model.notes, note))
        return self._sampled(np.take_along_axis(runs, chosen, 0)[0], model)

    def _shares(self, cells: list[list[Mode]], draws: list[Floats]) -> Floats:
        """Each cell's share of the posterior, from its own draws."""

        def log_density(k: int, u: Floats) -> Floats:
            return np.where(cell_of(cells, u) == k, self.density.log_density(u), -np.inf)

        found = [bridge(partial(log_density, k), u, self.rng) for k, u in enumerate(draws)]
        logs, errors = np.array(found).T
        shares = special.softmax(logs)
        if np.abs(special.softmax(logs + 2 * np.diag(errors), axis=1) - shares).max() > 0.05:
            raise ConvergenceError(
                f"the posterior has {len(cells)} separate modes, and too many parameters to weigh "
                "them accurately. Look for a cluster of mistyped values, or use more draws."
            )
        return np.asarray(shares)

    def _within(self, cells: list[list[Mode]], k: int) -> Floats | None:
        """Sound draws of cell `k`, if any can be had. Empty if chains hardly stay there.

        A chain that is watched only while it is in the cell samples the cell's own posterior.
        """
        for plan in self._plans(cells[k]):
            start = _first_guess(self.problem, self.density, cells[k], self.rng)
            inside, most = np.empty((0, self.density.size)), -(-_MOST_RUNS // plan.thin)
            for turn in range(1, most + 1):
                u, divergent = self._chains(plan, start)
                is_inside = cell_of(cells, u) == k
                inside, diverged = np.vstack([inside, u[is_inside]]), divergent[is_inside]
                length = min(len(inside) // CHAINS, u.shape[1])
                # Of many cells, one that chains mostly leave is better left to its neighbours.
                is_minor = len(cells) > 2 and len(inside) < turn * is_inside.size / 3
                if is_minor or length < _LEAST_LENGTH * (turn / most) ** 2:
                    return np.empty(0)
                if diverged.any() or length == u.shape[1]:
                    break
            watched = inside[: CHAINS * length].reshape(CHAINS, length, -1)
            if not self._judged(Chains(watched, diverged), plan)[1]:
                return watched
        return None


def _first_guess(
    problem: Problem, density: Density, modes: list[Mode], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A start for each chain, and the inverse metric. Chains start in every mode that matters."""
    ones = np.ones(density.size)
    is_diagonal = problem.geometry in ("large", "standard")
    if not modes:
        return rng.uniform(-1, 1, (CHAINS, density.size)), ones if is_diagonal else np.diag(ones)
    homes = [modes[chain % len(modes)] for chain in range(CHAINS)]
    inits = np.concatenate([mode.draw(1, rng) for mode in homes])
    # Where the approximation is poor, a draw from it can land far out on a cliff.
    centres = np.array([mode.centre for mode in homes])
    lost = density.log_density(inits) < density.log_density(centres) - 10 - 2 * density.size
    root = modes[0].root
    covariance = np.diag(root) ** 2 if is_diagonal else root @ root.T
    return np.where(lost[:, None], centres, inits), (covariance + covariance.T) / 2


def _extremes(parameters: Mapping[str, Floats]) -> dict[str, Floats]:
    """A few draws, or else those at which some parameter is near either end of its range."""
    rows = set(range(size if (size := next(iter(parameters.values())).size) < 10 else 1))
    for values in list(parameters.values())[:8]:
        ranks = [values.size // 200, -1 - values.size // 200]
        rows.update(np.argpartition(values, ranks, axis=None)[ranks].tolist())
    return {name: values.ravel()[sorted(rows)] for name, values in parameters.items()}


def _fault(chains: Chains, diagnostics: Mapping[str, Diagnostics], least_ess: int) -> str:
    """What is wrong with a run, in words; empty if nothing is."""
    if chains.divergent.any():
        return f"{chains.divergent.sum()} draws were divergent"
    if not np.ptp(chains.u, axis=1).all():
        return "a chain never moved"
    for name, found in diagnostics.items():
        if found.r_hat > MOST_R_HAT:
            return f"the chains disagree on {name} (R-hat {found.r_hat:.3f})"
        if (least := min(found.ess_bulk, found.ess_tail)) < least_ess:
            return f"{name} has only {least:.0f} effective draws"
    return ""


@contextmanager
def _progress_bar(progress: bool | None) -> Iterator[Callable[[float], None]]:
    """The bar is made at the first report, so that short runs never pay for it."""
    bars: list[Any] = []

    def report(done: float) -> None:
        if not bars:
            layout = "Sampling {percentage:3.0f}%|{bar}| {elapsed}"
            bars.append(progress_bar(progress, total=1.0, bar_format=layout, miniters=0))
        bars[0].update(min(done, 1.0) - bars[0].n)

    try:
        if progress:
            report(0.0)
        yield report
    finally:
        for bar in bars:
            bar.close()
