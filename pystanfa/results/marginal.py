"""Marginal likelihoods."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pystanfa.engine.density import Density, foreign_log_density
from pystanfa.evidence.bridge import bridge
from pystanfa.inputs.options import DEFAULT_SEED, check_seed
from pystanfa.records import Floats, record
from pystanfa.results.base import Result
from pystanfa.results.model import Model
from pystanfa.views import text

BRIDGE = "bridge sampling"


@record("marginal_likelihood")
class MarginalLikelihood(Result):
    """The natural `log` of the data's probability under a model, and its standard `error`."""

    log: float
    error: float
    method: str
    vague: tuple[str, ...] = ()

    def report(self) -> str:
        """The estimate as a sentence."""
        error = f", standard error {self.error:.1g}" * (self.method == BRIDGE)
        return f"The log marginal likelihood was {self.log:.4f} ({self.method}{error})."

    def _page(self) -> text.Page:
        note = (
            f"It depends on the vague default priors of {', '.join(self.vague)}. "
            "Compare it only with models that share them."
        )
        return text.Page(
            "Marginal likelihood", [self.report(), text.notes_block([note] * bool(self.vague))]
        )


def exact_marginal(model: Model) -> MarginalLikelihood | None:
    """The marginal likelihood in closed form or by quadrature, where the model has that."""
    parts = model.exact_posteriors.values()
    if not parts:
        return None
    is_closed = all(part.is_closed_form for part in parts)
    log = sum(part.log_evidence for part in parts)
    return MarginalLikelihood(
        log, 0.0 if is_closed else 1e-7, "exact" if is_closed else "quadrature", model.vague
    )


def bridged_marginal(model: Model, u: Floats, rng: np.random.Generator) -> MarginalLikelihood:
    """The marginal likelihood by bridge sampling from draws of the program's vector `u`."""
    estimate = bridge(Density(model.problem(False)).log_density, u, rng)
    return MarginalLikelihood(*estimate, BRIDGE, model.vague)


def bridge_sample(
    model: Any, draws: Any, *, unconstrained: bool = False, seed: int = DEFAULT_SEED
) -> MarginalLikelihood:
    """The marginal likelihood of your own Stan model, by bridge sampling.

    The program must keep every constant: write `target += normal_lpdf(y | mu, sigma)`, not
    `y ~ normal(mu, sigma)`, and renormalise truncated priors.

    Parameters
    ----------
    model
        A `bridgestan.StanModel` with its data.
    draws
        Posterior draws of its parameters: a cmdstanpy fit, a DataFrame with a column for each, or
        an array by (draw, parameter) or (chain, draw, parameter) in `model.param_names()` order.
    unconstrained
        Whether an array is already on Stan's unconstrained scale.

    References
    ----------
    Meng and Wong (1996), Simulating ratios of normalizing constants via a simple identity.
    """
    if not hasattr(model, "param_unconstrain"):
        raise TypeError(f"model must be a bridgestan.StanModel, not a {type(model).__name__}.")
    values = _as_chains(draws, model.param_unc_names() if unconstrained else model.param_names())
    if not unconstrained:
        try:
            values = np.array([[model.param_unconstrain(row) for row in chain] for chain in values])
        except RuntimeError as error:
            raise ValueError(
                "draws holds values outside the model's constraints. If they are on the "
                "unconstrained scale, pass unconstrained=True."
            ) from error
    rng = np.random.default_rng(check_seed(seed))
    return MarginalLikelihood(*bridge(lambda u: foreign_log_density(model, u), values, rng), BRIDGE)


def _as_chains(draws: Any, names: list[str]) -> Floats:
    chains = 1
    if hasattr(draws, "draws_pd"):
        chains, draws = draws.chains, draws.draws_pd()
    table: ArrayLike = draws
    if hasattr(draws, "columns"):
        # BridgeStan writes beta.1.2 for the column that CmdStanPy calls beta[1,2].
        dotted = str.maketrans({"[": ".", ",": ".", "]": None, " ": None})
        columns = {str(column).translate(dotted): column for column in draws.columns}
        if missing := [name for name in names if name not in columns]:
            raise ValueError(f"draws has no column for the model's parameter {missing[0]!r}.")
        table = np.column_stack([draws[columns[name]] for name in names]).reshape(
            chains, -1, len(names)
        )
    values = np.asarray(table, dtype=float)
    if len(names) == 1 and values.ndim < 3 and values.shape[-1:] != (1,):
        values = values[..., None]
    if values.ndim not in (2, 3) or values.shape[-1] != len(names):
        raise ValueError(
            f"draws must have a column for each of the model's {len(names)} parameters, "
            f"but its shape is {values.shape}."
        )
    if not np.isfinite(values).all() or values.shape[-2] < 50 or not np.ptp(values, axis=-2).all():
        raise ValueError("draws must be finite and vary, with at least 50 in each chain.")
    return np.ascontiguousarray(values.reshape(-1, *values.shape[-2:]))
