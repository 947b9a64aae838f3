"""From a model to draws that passed their checks."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pystanfa.engine.density import Density
from pystanfa.engine.errors import ConvergenceError
from pystanfa.engine.modes import NEGLIGIBLE, Mode, find_modes, nearest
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

    def _modes(self) -> list[Mode]:
        """Where the chains start, with the model checked there. Empty if anywhere will do."""
        size, starts = self.density.size, self.problem.starts
        if self.problem.geometry not in ("smooth", "skewed"):
            centres = [np.zeros(size), *np.array(starts)] if starts else []
            return [Mode(centre, np.eye(size), 0.0) for centre in centres]
        modes = find_modes(self.density.gradient, size, starts)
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
        plans, may_mix = self._plans(modes), len(modes) > 1
        start = _first_guess(self.problem, self.density, modes, self.rng)
        for plan in plans:
            chains = self._chains(plan, start)
            found, fault = self._judged(chains, plan)
            if not fault:
                return found
            # Divergences call for shorter steps, unless no chain would cross even then.
            if may_mix and not (chains.divergences and np.diff(nearest(modes, chains.u)).any()):
                if mixed := self._mix(modes):
                    return mixed
                may_mix = False
        raise ConvergenceError(
            f"the sampler gave no trustworthy draws in {len(plans)} ever more careful runs: "
            f"{fault}. The data may be too few for the model, or in conflict with its priors. "
            "More informative priors often help."
        )

    def _mix(self, modes: list[Mode]) -> Sampled | None:
        """Draws from the cell around each mode, as often as its mass, by bridge, warrants."""
        runs, logs = [], []
        for k in range(len(modes)):

            def log_density(u: Floats, k: int = k) -> Floats:
                return np.where(nearest(modes, u) == k, self.density.log_density(u), -np.inf)

            if (u := self._within(modes, k)) is None:
                return None
            # A cell that chains soon leave has fewer draws, and as few are needed of it.
            runs.append(np.resize(u, (CHAINS, max(self.length, _LEAST_LENGTH), u.shape[-1])))
            logs.append(bridge(log_density, u, self.rng).log)
        shares = special.softmax(logs)
        if 1 - shares.max() < math.exp(-NEGLIGIBLE):
            return self._sampled(runs[shares.argmax()])
        chosen = self.rng.choice(len(runs), (1, *runs[0].shape[:2], 1), p=shares)
        note = (
            f"The posterior has {len(runs)} separate modes, with "
            f"{' and '.join(map(text.percent_in_words, shares))} of its mass. Each was sampled "
            "on its own. One interval may describe them poorly, so look at the figure."
        )
        model = replace(self.model, notes=(*self.model.notes, note))
        return self._sampled(np.take_along_axis(np.array(runs), chosen, 0)[0], model)

    def _within(self, modes: list[Mode], k: int) -> Floats | None:
        """Sound draws of the cell around mode `k`; None if chains hardly stay there.

        A chain that is watched only while it is in the cell samples the cell's own posterior.
        """
        for plan in self._plans([modes[k]]):
            start = _first_guess(self.problem, self.density, [modes[k]], self.rng)
            inside, divergences = np.empty((0, self.density.size)), 0
            for turn in range(1, _MOST_RUNS + 1):
                u, more = self._chains(plan, start)
                inside = np.vstack([inside, u[nearest(modes, u) == k]])
                length, divergences = min(len(inside) // CHAINS, u.shape[1]), divergences + more
                if length < _LEAST_LENGTH * (turn / _MOST_RUNS) ** 2:
                    return None
                if length == u.shape[1]:
                    break
            watched = Chains(inside[: CHAINS * length].reshape(CHAINS, length, -1), divergences)
            if not self._judged(watched, plan)[1]:
                return watched.u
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
    covariance = ones if is_diagonal else modes[0].root @ modes[0].root.T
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
    if chains.divergences:
        return f"{chains.divergences} draws were divergent"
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
