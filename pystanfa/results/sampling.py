"""From a model to draws that passed their checks."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pystanfa.engine.density import Density
from pystanfa.engine.errors import ConvergenceError
from pystanfa.engine.modes import Mode, find_modes
from pystanfa.engine.programs import Problem
from pystanfa.engine.sampler import CHAINS, Chains, Plan, sample
from pystanfa.posterior.diagnostics import Diagnostics, diagnose
from pystanfa.records import Floats
from pystanfa.results.model import Model

LEAST_ESS = 400
MOST_R_HAT = 1.01

_LEAST_LENGTH = 500  # Shorter chains cannot pass the checks, so they are run long and thinned.
_CAREFUL = (Plan(1000, 0.99, thin=2), Plan(2000, 0.999, thin=8, max_treedepth=12))
# A posterior that its mode describes well takes long steps: three a draw, where 0.8 takes six.
_PLANS = {
    "smooth": (Plan(60, 0.62, learns_metric=False), Plan(400, 0.95), *_CAREFUL),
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
            outcome = _sample_or_refine(model, -(-draws // CHAINS), seed, prior_only, report)
            if isinstance(outcome, Sampled):
                return outcome
            model = outcome


def _sample_or_refine(
    model: Model, length: int, seed: int, prior_only: bool, report: Callable[[float], None]
) -> Sampled | Model:
    problem = model.problem(prior_only)
    density = Density(problem)
    rng = np.random.default_rng(seed)

    def named(u: Floats) -> dict[str, Floats]:
        return model.parameters(density.constrain(u), prior_only)

    if density.size == 0:
        _check_possible(density)
        u = np.empty((CHAINS, length, 0))
        return (None if prior_only else model.refined(named(u[0, :1]))) or Sampled(
            model, u, named(u), {}, problem.program
        )
    modes = []
    if problem.geometry in ("smooth", "skewed"):
        modes = find_modes(density.gradient, density.size, problem.starts)
    if modes and not prior_only:
        probes = modes[0].draw(3, rng, 2.5)
        around = named(np.concatenate([probes, 2 * modes[0].centre - probes]))
        if better := model.recentred(named(modes[0].centre)) or model.refined(around):
            return better

    plans = _PLANS[
        "skewed" if problem.geometry == "smooth" and len(modes) != 1 else problem.geometry
    ]
    inits, metric = _first_guess(problem, density, modes, rng)
    run_length = max(length, _LEAST_LENGTH)
    for plan in plans:
        if density.size <= 2:  # With so few directions to turn in, draws follow each other closely.
            plan = replace(plan, thin=2 * plan.thin)
        chains = sample(problem, plan, inits, metric, run_length, int(rng.integers(2**31)), report)
        parameters = named(chains.u)
        if not prior_only and (better := model.refined(_extremes(parameters))):
            return better
        diagnostics = {name: diagnose(values) for name, values in parameters.items()}
        fault = _fault(chains, diagnostics)
        if not fault and run_length == length:
            return Sampled(model, chains.u, parameters, diagnostics, problem.program)
        if not fault:
            u = chains.u[:, np.linspace(0, run_length - 1, length).astype(int)]
            return Sampled(model, u, named(u), {}, problem.program)
    raise ConvergenceError(
        f"the sampler gave no trustworthy draws in {len(plans)} ever more careful runs: {fault}. "
        "The data may be too few for the model, or in conflict with its priors. "
        "More informative priors often help."
    )


def _check_possible(density: Density) -> None:
    if density.log_density(np.empty(0)) == -math.inf:
        raise ValueError(
            "the data are impossible under these Point priors, so there is no posterior."
        )


def _first_guess(
    problem: Problem, density: Density, modes: list[Mode], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A start for each chain, and the inverse metric. Chains start in every mode that matters."""
    if not modes:
        ones = np.ones(density.size)
        inits = rng.uniform(-1, 1, (CHAINS, density.size))
        return inits, ones if problem.geometry in ("large", "standard") else np.diag(ones)
    homes = [modes[chain % len(modes)] for chain in range(CHAINS)]
    inits = np.concatenate([mode.draw(1, rng) for mode in homes])
    # Where the approximation is poor, a draw from it can land far out on a cliff.
    centres = np.array([mode.centre for mode in homes])
    lost = density.log_density(inits) < density.log_density(centres) - 10 - 2 * density.size
    covariance = modes[0].root @ modes[0].root.T
    return np.where(lost[:, None], centres, inits), (covariance + covariance.T) / 2


def _extremes(parameters: Mapping[str, Floats]) -> dict[str, Floats]:
    """The first draw, and those at which some parameter is near either end of its range."""
    rows = {0}
    for values in list(parameters.values())[:8]:
        ranks = [values.size // 200, -1 - values.size // 200]
        rows.update(np.argpartition(values, ranks, axis=None)[ranks].tolist())
    return {name: values.ravel()[sorted(rows)] for name, values in parameters.items()}


def _fault(chains: Chains, diagnostics: Mapping[str, Diagnostics]) -> str:
    """What is wrong with a run, in words; empty if nothing is."""
    if chains.divergences:
        return f"{chains.divergences} draws were divergent"
    if not np.ptp(chains.u, axis=1).all():
        return "a chain never moved"
    for name, found in diagnostics.items():
        if found.r_hat > MOST_R_HAT:
            return f"the chains disagree on {name} (R-hat {found.r_hat:.3f})"
        if (least := min(found.ess_bulk, found.ess_tail)) < LEAST_ESS:
            return f"{name} has only {least:.0f} effective draws"
    return ""


@contextmanager
def _progress_bar(progress: bool | None) -> Iterator[Callable[[float], None]]:
    """By default, the bar appears once sampling has taken two seconds."""
    bars: list[Any] = []

    def report(done: float) -> None:
        if not bars:
            from tqdm import tqdm

            layout = "Sampling {percentage:3.0f}%|{bar}| {elapsed}"
            delay = 2 if progress is None else 0
            options = {"disable": progress is False, "delay": delay, "leave": False, "miniters": 0}
            bars.append(tqdm(total=1.0, bar_format=layout, **options))
        bars[0].update(min(done, 1.0) - bars[0].n)

    try:
        if progress:
            report(0.0)
        yield report
    finally:
        for bar in bars:
            bar.close()
