"""The summary table of a set of posteriors."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from pystanfa.posterior.diagnostics import Diagnostics, diagnose, mean_ess
from pystanfa.posterior.distribution import Distribution
from pystanfa.records import Floats

COLUMNS = (
    *("mean", "sd", "hdi_low", "hdi_high", "comp", "p_above", "p_below"),
    *("q2.5", "q25", "median", "q75", "q97.5", "mcse", "r_hat", "ess_bulk", "ess_tail"),
)


def summarise(
    posteriors: Iterable[Distribution], known: Mapping[str, Diagnostics] | None = None
) -> pd.DataFrame:
    """A row for each posterior, unrounded. `known` holds diagnostics already computed."""
    rows = {one.name: _row(one, (known or {}).get(one.name)) for one in posteriors}
    index = pd.Index(list(rows), name="parameter")
    return pd.DataFrame(np.array(list(rows.values())), index=index, columns=list(COLUMNS))


def _row(one: Distribution, diagnostics: Diagnostics | None) -> list[float]:
    sd = one.sd()
    shares = [math.nan] * 3
    if one.comp is not None:
        shares = [one.comp, one.prob(above=one.comp), one.prob(below=one.comp)]
    sampling = [0.0 if one.weights is not None else math.nan, *[math.nan] * 3]
    if one.weights is None and (chains := np.atleast_2d(one.values)).shape[1] >= 8:
        sampling = [sd / math.sqrt(mean_ess(chains)), *(diagnostics or diagnose(chains))]
    quantiles = one.quantile([0.025, 0.25, 0.5, 0.75, 0.975])
    return [one.mean(), sd, *one.hdi(), *shares, *quantiles, *sampling]


def draws_frame(draws: Mapping[str, Floats]) -> pd.DataFrame:
    """Arrays by chain and iteration as the columns of a table indexed by chain and draw."""
    chains, length = next(iter(draws.values())).shape
    index = pd.MultiIndex.from_product([range(chains), range(length)], names=["chain", "draw"])
    return pd.DataFrame({name: values.ravel() for name, values in draws.items()}, index=index)
